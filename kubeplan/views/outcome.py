"""How an apply ended."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from kubeplan.views.health import not_assessed_lines
from kubeplan.views.json_reports import Receipt, shaped
from kubeplan.views.plan.changes import counts
from kubeplan.views.provenance import attempt_json
from kubeplan.views.terminal import Line, Span, count, short
from planner.apply.outcome import ApplyFailedError, Outcome
from planner.model.app import App
from planner.model.plan import naming
from planner.model.steps import Forget, RunHook, Step

_MOST_LISTED = 50


def receipt_of(app: App, cluster: str, outcome: Outcome) -> Receipt:
    def listed(steps: list[Step]) -> list[dict[str, Any]]:
        return [{"id": step.id, "action": step.verb, **naming(step.key, step.work.api_version)} for step in steps]

    extra = {
        "resumed": outcome.resumed,
        "done": listed(outcome.done),
        "not_done": listed(outcome.not_done),
        "surprises": outcome.surprises,
        "not_assessed": listed(outcome.not_assessed),
    }
    receipt: Receipt = shaped(Receipt, attempt_json(app, outcome.attempt) | extra | {"cluster": cluster})
    return receipt


def success_lines(app: App, outcome: Outcome, *, waited: bool) -> Iterator[Line]:
    attempt = outcome.attempt
    if outcome.surprises:
        yield [Span("The result differs from what was reviewed:", "yellow")]
        yield from ([f"  {surprise}"] for surprise in outcome.surprises)
    hooks = sum(isinstance(step, RunHook) for step in outcome.done)
    ran = f"; {count(hooks, 'hook')} ran" if hooks else ""
    forgets = sum(isinstance(step, Forget) for step in outcome.done)
    left = f"; {forgets:,} forgotten and left running" if forgets else ""
    yield [Span("Applied:", "green"), f" {counts(attempt.summary, done=True)}{left}{ran}."]
    if attempt.is_release:
        at = "its archive" if attempt.source.is_archive else attempt.source.source
        at = f"commit {short(attempt.source.revision)}" if attempt.source.revision else at
        yield [f"Release {attempt.serial} of {app.id} is in service, from {at}."]
    if attempt.is_release and not waited:
        yield ["Health was not assessed, as --no-wait was given. `kubeplan status` shows it."]
    yield from not_assessed_lines([step.key for step in outcome.not_assessed])


def failure_lines(outcome: Outcome) -> Iterator[Line]:
    for title, steps in (("Done", outcome.done), ("Not done", outcome.not_done)):
        yield [Span(f"{title}: {count(len(steps), 'step')}", "bold")]
        yield from ([f"  {step}"] for step in steps[:_MOST_LISTED])
        if len(steps) > _MOST_LISTED:
            yield [f"  and {len(steps) - _MOST_LISTED:,} more; --format json lists them all"]


def next_steps(app: App, file: Path, failure: ApplyFailedError, command: Callable[..., str]) -> str:
    """Returns the hint after a failed apply: how to go on, and how to go back."""
    named = app.arguments.split()
    destroying = failure.outcome.attempt.operation == "destroy"
    anew = command("plan", *named, *(["--destroy"] if destroying else []))
    onward = f"To carry on:  {command('apply', file)}" if failure.can_resume else f"To plan anew: {anew}"
    back = command("rollback", *named) if failure.can_roll_back else command("plan", *named, "--destroy")
    if not failure.can_resume and any(isinstance(step, RunHook) for step in failure.outcome.not_done[:1]):
        onward += "  (--no-hooks leaves hooks out)"
    if failure.was_refused:
        onward += f"\nTo plan anew: {anew}  # if the fault is in Git, after you mend it"
    return f"{onward}\nTo go back:   {back} -o rollback.json"
