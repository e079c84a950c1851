"""An error: what happened, the particulars, and what to do next."""

from collections.abc import Iterator

from kubeplan.views.terminal import Line, Span
from planner.model.errors import KubeplanError

_MOST_DETAILS = 200


def error_lines(error: KubeplanError) -> Iterator[Line]:
    first, *rest = error.message.split("\n")
    yield [Span("Error: ", "red"), first]
    details = [*rest, *(line for detail in error.details for line in detail.split("\n"))]
    yield from ([f"  {line}"] for line in details[:_MOST_DETAILS])
    if len(details) > _MOST_DETAILS:
        yield [f"  and {len(details) - _MOST_DETAILS:,} more"]
    yield from ([line] for line in (error.hint.split("\n") if error.hint else ()))
