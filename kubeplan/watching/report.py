"""What the loop knows of one app, and its log."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct, field

from kubeplan.surveying import Survey
from kubeplan.views.terminal import print_lines
from planner.model.plan import Plan


class Report(Struct):
    survey: Survey
    pending: Plan | None = None  # what Git asks for and is not applied
    plan_file: Path | None = None
    held: str | None = None  # why the pending plan is not applied
    fight: str | None = None
    error: str | None = None
    checked_at: datetime | None = None
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def sync(self) -> str:
        return (
            "out-of-sync"
            if (self.pending or self.survey.pending_revision) and self.survey.sync != "drifted"
            else self.survey.sync
        )

    @property
    def messages(self) -> list[str]:
        held = self.held and f"{self.held}; its plan is {self.plan_file}"
        return list(filter(None, (self.error, self.fight, held)))


def log(message: str) -> None:
    print_lines([[f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ} {message}"]], error=True)
