"""How the apply of a fleet plan ended."""

from msgspec import Struct

from planner.apply.outcome import ApplyFailedError, Outcome
from planner.fleet.problems import exit_code_of
from planner.model.app import App
from planner.model.errors import KubeplanError, StalePlanError
from planner.model.record import Attempt
from planner.model.run import AppState


class AppOutcome(Struct, frozen=True, kw_only=True):
    id: str
    stage: str
    state: AppState
    why: str = ""  # for an app that was not started
    error: KubeplanError | None = None
    app: App | None = None  # these two, if this run or an earlier one wrote to it
    attempt: Attempt | None = None
    outcome: Outcome | None = None  # if this run did


class FleetOutcome(Struct, frozen=True):
    apps: list[AppOutcome]  # every member, and any app outside the plan whose health stopped it
    error: KubeplanError | None = None  # what stopped it, other than one app: a soak, a later check or a signal

    @property
    def errors(self) -> list[KubeplanError]:
        return [error for error in (*(each.error for each in self.apps), self.error) if error]

    @property
    def exit_code(self) -> int:
        """Any failure after this run's first write is 1, since the other codes promise that nothing was written."""
        return 1 if self.errors and any(each.outcome for each in self.apps) else exit_code_of(self.errors)

    @property
    def has_written(self) -> bool:
        """Whether this run or an earlier one has, so that there is something to go back from."""
        return any(each.attempt for each in self.apps)

    @property
    def was_refused(self) -> bool:
        return any(isinstance(error, ApplyFailedError) and error.was_refused for error in self.errors)

    @property
    def can_resume(self) -> bool:
        return all(
            error.can_resume if isinstance(error, ApplyFailedError) else error.exit_code != StalePlanError.exit_code
            for error in self.errors
        )
