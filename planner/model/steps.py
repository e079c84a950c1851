"""A plan as the ordered steps that the journal, resume and progress speak of."""

from typing import Generic, TypeVar

from msgspec import Struct

from planner.model.objects import ObjectKey, namespace_key
from planner.model.plan import PHASES, Action, Awaited, Change, Forgotten, Hook, Placed, Plan

W = TypeVar("W", bound=Placed)

# Steps of this tier start only once the rest of their wave is healthy.
AFTER_HEALTH_TIER = 9


class _Step(Struct, Generic[W], frozen=True):
    work: W

    @property
    def key(self) -> ObjectKey:
        return self.work.key

    @property
    def verb(self) -> str:
        """Its name in the journal and in receipts."""
        return type(self).__name__.lower()

    @property
    def id(self) -> str:
        return f"{self.work.phase}:{self.verb}:{self.key.id}"

    @property
    def is_tracked(self) -> bool:
        """Whether it writes an object that the record lists."""
        return True

    @property
    def task(self) -> str:
        """The step in words that can follow "refused to"."""
        return str(self)

    def __str__(self) -> str:
        return f"{self.verb} {self.key}"


class Create(_Step[Change], frozen=True):
    @property
    def is_tracked(self) -> bool:
        return self.work.tracked


class Update(_Step[Change], frozen=True):
    @property
    def verb(self) -> str:
        return self.work.action  # or `adopt`


class Replace(_Step[Change], frozen=True):
    pass


class Delete(_Step[Change], frozen=True):
    pass


class RunHook(_Step[Hook], frozen=True):
    @property
    def verb(self) -> str:
        return "hook"

    @property
    def task(self) -> str:
        return f"run the {self}"

    def __str__(self) -> str:
        return f"{self.work.phase} hook {self.key}"


class Forget(_Step[Forgotten], frozen=True):
    pass


class Await(_Step[Awaited], frozen=True):
    @property
    def is_tracked(self) -> bool:
        return False


Write = Create | Update | Replace
ChangeStep = Write | Delete
Step = ChangeStep | RunHook | Forget | Await

_STEP_OF: dict[Action, type[Create | Update | Replace | Delete]] = {
    "create": Create, "adopt": Update, "update": Update, "replace": Replace, "delete": Delete,
}  # fmt: skip


def execution_order(work: Placed) -> tuple[int, int, int, str, str, str]:
    direction = -1 if work.phase in ("delete", "delete-last") else 1
    key = work.key
    return PHASES.index(work.phase), direction * work.wave, direction * work.tier, key.kind, key.namespace, key.name


def steps_of(plan: Plan) -> list[Step]:
    steps: list[Step] = [
        *(_STEP_OF[change.action](change) for change in plan.changes),
        *map(RunHook, plan.hooks),
        *map(Forget, plan.forgotten),
        *map(Await, plan.awaited),
    ]
    return sorted(steps, key=lambda step: execution_order(step.work))


def creates_namespace(step: Step, name: str) -> bool:
    return isinstance(step, Create) and step.key == namespace_key(name)
