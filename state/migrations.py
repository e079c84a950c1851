"""The schema, as the migrations that build it. A released migration is never edited.

Add another, and raise `SCHEMA_VERSION`.
"""

import sqlite3

from sqlite_utils import Database, Migrations

migrations = Migrations("kubeplan")


def migrate(connection: sqlite3.Connection) -> None:
    db = Database(connection, execute_plugins=False)
    db.execute("PRAGMA auto_vacuum = INCREMENTAL")
    db.enable_wal()
    migrations.apply(db)


@migrations(name="001_first")
def _first(db: Database) -> None:
    # Sealed documents by content hash, as zlib-compressed JSON.
    db.table("bodies").create({"app_id": str, "hash": str, "content": bytes}, pk=("app_id", "hash"))
    # The last seen copy of each record. An app has several if it has been on several clusters.
    db.table("records").create(
        {
            "uid": str,
            "app": str,
            "environment": str,
            "place": str,
            "generation": int,
            "head": str,
            "index_parts": str,
            "index": bytes,
        },
        pk="uid",
    )
    db.table("applies").create(
        {
            "id": int, "record_uid": str, "app": str, "environment": str, "serial": int, "operation": str,
            "status": str, "revision": str, "plan_digest": str, "started_at": str, "attempt": str, "snapshot": int,
        },
        pk="id",
    )  # fmt: skip
    db.table("applies").create_index(["record_uid", "serial"], unique=True)
    # An object is in every snapshot from `first` up to, not including, `until`: an unchanged one costs no row.
    db.table("release_objects").create({"record_uid": str, "first": int, "until": int, "body": str, "entry": str})
    db.table("release_objects").create_index(["record_uid", "until"])
    db.table("changes").create(
        {
            "record_uid": str,
            "serial": int,
            "api_version": str,
            "kind": str,
            "namespace": str,
            "name": str,
            "action": str,
            "cause": str,
            "fields": bytes,
        }
    )
    db.table("changes").create_index(["record_uid", "serial"])
    db.table("journal").create(
        {"id": int, "record_uid": str, "serial": int, "step": str, "event": str, "at": float, "entry": str}, pk="id"
    )
    db.table("journal").create_index(["record_uid", "serial"])
