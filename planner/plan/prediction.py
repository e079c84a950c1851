"""What an apply is expected to make of one object."""

from msgspec import Struct, field

from planner.diff.fieldsets import Member
from planner.model.errors import ApiError
from planner.model.objects import Doc
from planner.plan.decisions import Blocked


class Prediction(Struct, frozen=True):
    doc: Doc
    exact: bool = True  # the document is the server's
    unvalidated: str | None = None  # why the server could not be asked
    by_old_schema: bool = False  # the server accepted it under a definition that the plan replaces
    taken: set[Member] = field(default_factory=set)
    immutable: ApiError | None = None  # the refusal that leaves replacement as the only way
    warnings: list[str] = field(default_factory=list)
    stuck: set[Member] = field(default_factory=set)  # added by hand, and the server will not let them go
    blocked: Blocked | None = None
