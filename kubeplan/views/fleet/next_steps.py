"""The commands that follow the apply of a fleet plan."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kubeplan.views.terminal import Line, Span
from planner.fleet.apply.outcome import FleetOutcome
from planner.fleet.problems import FleetError
from planner.model.app import App
from planner.model.errors import KubeplanError
from planner.model.fleet import FleetPlan


class Invocation(NamedTuple):
    """How `apply` was called."""

    command: Callable[..., str]  # words a command, with the global options that this one had
    file: Path
    stage: str | None
    flags: Sequence[str] = ()  # those that a further apply of the same file should have too

    def apply(self, stage: str | None) -> str:
        return self.command("apply", self.file, *(["--stage", stage] if stage else []), *self.flags)


def next_stage_lines(outcome: FleetOutcome, called: Invocation) -> Iterator[Line]:
    if called.stage is None or outcome.errors:
        return
    if following := next((each.stage for each in outcome.apps if each.state == "not started"), None):
        yield [f"To apply the next stage, {following}, run:"]
        yield ["  ", Span(called.apply(following), "bold")]
    else:
        yield ["No later stage has anything left to apply."]


def failure_of(
    fleet: FleetPlan, outcome: FleetOutcome, called: Invocation, configured: Sequence[App]
) -> KubeplanError | None:
    """The error that ends a failed apply, with the commands that carry on or go back."""
    if not outcome.errors:
        return None
    failed = {each.id: each.error for each in outcome.apps if each.error}
    first, *others = filter(None, (outcome.error, FleetError("the apply failed", failed) if failed else None))
    details = [*first.details, *(detail for other in others for detail in other.details)]
    hints = [error.hint for error in (first, *others) if error.hint]
    steps = [*_onward(fleet, outcome, called, configured), _back(fleet, outcome, called)]
    failure = KubeplanError(first.message, details=details, hint="\n".join([*hints, *steps]))
    failure.exit_code = outcome.exit_code
    return failure


def _onward(fleet: FleetPlan, outcome: FleetOutcome, called: Invocation, configured: Sequence[App]) -> Iterator[str]:
    may_just_pass = outcome.can_resume and not outcome.was_refused
    if not may_just_pass:
        yield "The same apply will fail again until the cause is mended. If that takes a change, make a new plan."
    yield f"To carry on:  {called.apply(called.stage)}"
    if may_just_pass:
        return
    if fleet.undoes:
        again = called.command("rollback", "--undo", "FILE", "-o", _beside(called.file, "new"))
        yield f"To plan anew: {again}  # FILE is the plan {fleet.undoes[:19]}"
        return
    selections = _selections(fleet, configured)
    for number, selection in enumerate(selections, start=1):
        planner = "restore" if fleet.operation == "rollback" else "plan"
        words = ["drift", *selection] if fleet.operation == "repair" else [planner, *selection, "--all"]
        words += ["--destroy"] if fleet.operation == "destroy" else []
        output = _beside(called.file, f"new-{number}" if selections[1:] else "new")
        yield f"To plan anew: {called.command(*words, '-o', output)}"


def _back(fleet: FleetPlan, outcome: FleetOutcome, called: Invocation) -> str:
    if fleet.operation == "repair":
        return f"A repair makes no release to go back from. To see what is left to repair: {called.command('drift')}"
    back = f"To go back:   {called.command('rollback', '--undo', called.file, '-o', _beside(called.file, 'undo'))}"
    if not outcome.has_written:
        return f"{back}  # nothing has been written so far"
    return f"{back}  # to what ran before this undo" if fleet.undoes else back


def _beside(file: Path, word: str) -> str:
    return f"{file.stem}.{word}.json"


def _selections(fleet: FleetPlan, configured: Sequence[App]) -> list[list[str]]:
    """Arguments that select the plan's apps and no other, which matters most to a destroy."""
    names = {plan.app for plan in fleet.plans}
    every = {app.name for app in configured}

    def named(chosen: set[str]) -> list[str]:
        return [] if chosen == every else sorted(chosen)

    if all(app.id in fleet.members for app in configured if app.name in names):
        return [named(names)]
    return [
        [*named({plan.app for plan in fleet.plans if plan.environment == env}), *(["-e", env] if env else [])]
        for env in dict.fromkeys(plan.environment for plan in fleet.plans)
    ]
