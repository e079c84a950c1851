"""How an apply ended."""

from collections.abc import Iterator
from typing import Any

from kubeplan.views.changes import counts
from kubeplan.views.reports import attempt_json
from kubeplan.views.terminal import Line, Span, count, short
from planner.apply.applying import Outcome
from planner.model.app import App
from planner.model.plan import naming
from planner.model.steps import Step

_MOST_LISTED = 50


def outcome_json(app: App, outcome: Outcome) -> dict[str, Any]:
    def listed(steps: list[Step]) -> list[dict[str, Any]]:
        return [{"id": step.id, "action": step.verb, **naming(step.key, step.work.api_version)} for step in steps]

    extra = {
        "resumed": outcome.resumed,
        "done": listed(outcome.done),
        "not_done": listed(outcome.not_done),
        "surprises": outcome.surprises,
    }
    return attempt_json(app, outcome.attempt) | extra


def success_lines(app: App, outcome: Outcome) -> Iterator[Line]:
    attempt = outcome.attempt
    if outcome.surprises:
        yield [Span("The result differs from what was reviewed:", "yellow")]
        yield from ([f"  {surprise}"] for surprise in outcome.surprises)
    hooks = sum(step.verb == "hook" for step in outcome.done)
    ran = f"; {count(hooks, 'hook')} ran" if hooks else ""
    yield [Span("Applied:", "green"), f" {counts(attempt.summary, done=True)}{ran}."]
    if attempt.is_release:
        yield [f"Release {attempt.serial} of {app.id} is in service, at commit {short(attempt.source.revision)}."]


def failure_lines(outcome: Outcome) -> Iterator[Line]:
    for title, steps in (("Done", outcome.done), ("Not done", outcome.not_done)):
        yield [Span(f"{title}: {count(len(steps), 'step')}", "bold")]
        yield from ([f"  {step}"] for step in steps[:_MOST_LISTED])
        if len(steps) > _MOST_LISTED:
            yield [f"  and {len(steps) - _MOST_LISTED:,} more; --format json lists them all"]
