"""Bounds the state file."""

import zlib
from sqlite3 import Connection
from typing import get_args

import msgspec

from planner.model.app import App
from planner.model.plan import Action
from planner.model.record import Entry, Head, Index
from state.database import OF_APP, StateFile, as_json

_CHANGES = " + ".join(f"json_extract(attempt, '$.summary.{action}')" for action in get_args(Action))
# Each sort is counted by itself, so that self-healing, or a run of commits to other apps, pushes out no change.
_SORT_OF_APPLY = (
    f"CASE WHEN operation = 'repair' THEN 'repair' WHEN status = 'succeeded' AND {_CHANGES} = 0 THEN 'no change' END"
)


def retain(file: StateFile, app: App, record_uid: str) -> None:
    """Deletes old history, keeping the latest applies and always the release in service.

    Call it while holding the app's lock.
    """
    with file.writing() as db:
        (head,) = db.execute("SELECT head FROM records WHERE uid = ?", [record_uid]).fetchone()
        release = msgspec.json.decode(head, type=Head).release
        # Only an unfinished apply needs its journal.
        db.execute(
            "DELETE FROM journal WHERE record_uid = ?1 AND serial < (SELECT max(serial) FROM applies WHERE"
            " record_uid = ?1)",
            [record_uid],
        )
        db.execute(
            "DELETE FROM applies WHERE id IN (SELECT id FROM (SELECT id, row_number() OVER"
            f" (PARTITION BY {_SORT_OF_APPLY} ORDER BY started_at DESC, serial DESC) AS place"
            f" FROM applies WHERE {OF_APP}) WHERE place > ?)"
            " AND NOT (record_uid = ? AND serial = ?)",
            [app.name, app.environment, app.keep_history, record_uid, release.serial if release else 0],
        )
        db.execute("DELETE FROM changes WHERE (record_uid, serial) NOT IN (SELECT record_uid, serial FROM applies)")
        ended = db.execute(
            "DELETE FROM release_objects AS o WHERE until IS NOT NULL AND NOT EXISTS"
            " (SELECT 1 FROM applies a WHERE a.record_uid = o.record_uid AND a.snapshot AND a.serial >="
            " o.first AND a.serial < o.until)"
        )
        if ended.rowcount:
            _drop_unused_bodies(db, app)
    with file.reading() as db:
        db.execute("PRAGMA incremental_vacuum").fetchall()


def _drop_unused_bodies(db: Connection, app: App) -> None:
    used: set[str] = set()
    for (index,) in db.execute(f'SELECT "index" FROM records WHERE {OF_APP}', [app.name, app.environment]).fetchall():
        used |= msgspec.json.decode(zlib.decompress(index), type=Index).body_hashes()
    unfinished = (
        "SELECT entry FROM journal JOIN applies USING (record_uid, serial) WHERE status !="
        " 'succeeded' AND entry IS NOT NULL"
    )
    for (text,) in db.execute(unfinished).fetchall():
        entry = msgspec.json.decode(text, type=Entry)
        used |= {entry.body, entry.result}
    db.execute(
        "DELETE FROM bodies WHERE app_id = ?"
        " AND hash NOT IN (SELECT body FROM release_objects) AND hash NOT IN (SELECT value FROM json_each(?))",
        [app.id, as_json(list(used))],
    )
