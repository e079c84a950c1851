"""What was applied, by whom, and what it changed."""

import zlib
from dataclasses import dataclass

import msgspec
from sqlite_utils import Database

from planner.model.app import App
from planner.model.objects import ObjectKey, group_of
from planner.model.plan import Action, Cause, Field
from planner.model.record import Attempt
from state.database import OF_APP, StateFile


@dataclass(frozen=True)
class PastChange:
    key: ObjectKey
    api_version: str
    action: Action
    cause: Cause
    fields: list[Field]


@dataclass(frozen=True)
class PastApply:
    attempt: Attempt
    changes: list[PastChange] | None  # None if another machine applied it


def applies_of(file: StateFile, app: App) -> list[PastApply]:
    """Newest first."""
    with file.reading() as db:
        query = f"SELECT record_uid, attempt FROM applies WHERE {OF_APP} ORDER BY started_at DESC, serial DESC"
        rows = db.execute(query, [app.name, app.environment]).fetchall()
        attempts = [(uid, msgspec.json.decode(text, type=Attempt)) for uid, text in rows]
        return [PastApply(attempt, _changes(db, uid, attempt)) for uid, attempt in attempts]


def _changes(db: Database, record_uid: str, attempt: Attempt) -> list[PastChange] | None:
    rows = db.query(
        "SELECT * FROM changes WHERE record_uid = ? AND serial = ? ORDER BY rowid", [record_uid, attempt.serial]
    )
    changes = [
        PastChange(
            ObjectKey(group_of(row["api_version"]), row["kind"], row["namespace"] or "", row["name"]),
            row["api_version"],
            row["action"],
            row["cause"],
            msgspec.json.decode(zlib.decompress(row["fields"]), type=list[Field]),
        )
        for row in rows
    ]
    return changes if changes or not attempt.summary.changes else None
