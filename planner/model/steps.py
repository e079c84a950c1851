"""A plan as the ordered steps that the journal, resume and progress speak of."""

from msgspec import Struct

from planner.model.objects import ObjectKey, namespace_key
from planner.model.plan import PHASES, Awaited, Change, Forgotten, Hook, Placed, Plan

# Steps of this tier start only once the rest of their wave is healthy.
AFTER_HEALTH_TIER = 9


class Step(Struct, frozen=True):
    work: Change | Hook | Forgotten | Awaited

    @property
    def key(self) -> ObjectKey:
        return self.work.key

    @property
    def verb(self) -> str:
        if isinstance(self.work, Change):
            return self.work.action
        return "hook" if isinstance(self.work, Hook) else "forget" if isinstance(self.work, Forgotten) else "await"

    @property
    def id(self) -> str:
        return f"{self.work.phase}:{self.verb}:{self.key.id}"

    def does_to_namespace(self, verb: str, namespace: str) -> bool:
        return self.verb == verb and self.key == namespace_key(namespace)

    def __str__(self) -> str:
        return f"{self.work.phase} hook {self.key}" if self.verb == "hook" else f"{self.verb} {self.key}"


def execution_order(work: Placed) -> tuple[int, int, int, str, str, str]:
    direction = -1 if work.phase in ("delete", "delete-last") else 1
    key = work.key
    return PHASES.index(work.phase), direction * work.wave, direction * work.tier, key.kind, key.namespace, key.name


def steps_of(plan: Plan) -> list[Step]:
    work: list[Change | Hook | Forgotten | Awaited] = [*plan.changes, *plan.hooks, *plan.forgotten, *plan.awaited]
    return [Step(item) for item in sorted(work, key=execution_order)]
