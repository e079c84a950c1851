"""How an apply ended."""

from collections.abc import Sequence

from msgspec import Struct

from planner.apply.journal import Journal
from planner.apply.waiter import UnhealthyError
from planner.apply.writer import OutcomeUnknownError, WriteRefusedError
from planner.model.errors import (
    KubeplanError,
    RefusedError,
    StalePlanError,
)
from planner.model.plan import Change, naming
from planner.model.record import Attempt
from planner.model.steps import Delete, Step


class Outcome(Struct, frozen=True):
    attempt: Attempt
    resumed: bool
    done: list[Step]
    not_done: list[Step]
    surprises: list[str]
    not_assessed: list[Step] = []  # those whose objects were awaited, and got no verdict


class ApplyFailedError(KubeplanError):
    """Anything that goes wrong after the first write."""

    def __init__(self, cause: KubeplanError, outcome: Outcome, *, can_roll_back: bool) -> None:
        super().__init__(cause.message, details=cause.details, hint=cause.hint)
        self.outcome = outcome
        self.can_roll_back = can_roll_back
        self.was_refused = isinstance(cause, WriteRefusedError)
        self.can_resume = not (
            isinstance(cause, StalePlanError | RefusedError | OutcomeUnknownError)
            or (isinstance(cause, UnhealthyError) and cause.final)
        )


def done_and_not_done(journal: Journal, steps: Sequence[Step]) -> tuple[list[Step], list[Step]]:
    """Splits the steps of a failed apply by whether they happened.

    A delete that happened is done, even where it was only the first half of its step.
    """
    done: list[Step] = []
    not_done: list[Step] = []
    for step in steps:
        deleted = journal.deleted.get(step.id, [])
        if step.id in journal.done or (isinstance(step, Delete) and deleted):
            done.append(step)
            continue
        version, phase = step.work.api_version, step.work.phase
        done += (Delete(Change(**naming(key, version), phase=phase, action="delete")) for key in deleted)
        not_done.append(step)
    return done, not_done
