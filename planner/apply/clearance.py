"""Asks the gate again, and holds its verdict against what the plan showed."""

from collections.abc import Iterable

from planner.diff import fieldsets
from planner.diff.ignored_fields import keep_ignored
from planner.diff.merge import merged
from planner.diff.projection import Projection
from planner.gate.check import Gate
from planner.gate.fallout import Destruction
from planner.gate.losses import Losses
from planner.gate.rules import Allowed, Consent, Forbidden
from planner.gate.updates import loses_data, own_claims
from planner.model.data_kinds import holds_data
from planner.model.errors import RefusedError, StalePlanError
from planner.model.objects import Doc, ObjectKey
from planner.model.plan import Plan
from planner.model.record import Record
from planner.model.steps import Delete, Replace, RunHook, Step, Update, steps_of
from planner.model.wording import some
from planner.ports import World

# Deletes that run together share one census. A step that comes later than this gets a new one.
_FRESH_SECONDS = 2.0

Destructive = Update | Replace | Delete | RunHook


class NotClearedError(StalePlanError):
    """The cluster has changed so that a reviewed step may no longer run."""

    def __init__(self, key: ObjectKey, why: str) -> None:
        super().__init__("the cluster changed after this plan was made", details=[f"{key}: {why}"])


class Clearance:
    """Checks each destructive step against the gate just before it is written."""

    def __init__(self, world: World, plan: Plan, record: Record) -> None:
        self._world = world
        self._plan = plan
        steps = steps_of(plan)
        owned = {entry.key for entry in (*record.index.inventory, *plan.record.restate)} - set(plan.record.drop)
        leaving = {step.key for step in steps if isinstance(step, Delete)}
        self._staying = (owned | {step.key for step in steps if step.is_tracked}) - leaving
        self._gate = Gate(world, ())

    def look_again(self, steps: Iterable[Step]) -> None:
        """Starts a new gate, with a new census, for these steps.

        Call it before each batch of steps, so that they are judged by what the earlier ones left.
        """
        around = {step.key for step in steps if isinstance(step, Replace | Delete | RunHook) or _may_shrink(step)}
        self._gate = Gate(self._world, around, fresh_for=_FRESH_SECONDS)

    def of_update(self, step: Update, live: Doc, body: Doc, takes: Doc) -> None:
        """Raises unless the update loses only what the plan said."""
        if not _may_shrink(step):
            return
        app = self._world.app
        after = merged(Projection(app, live, body), keep_ignored(app, body, live), set(fieldsets.members(takes)))
        if loses_data(live, after):
            self._check(step, Destruction("update", live, after=after))

    def of_delete(self, step: Replace | Delete | RunHook, live: Doc, body: Doc | None) -> Losses:
        """Raises unless the delete is allowed and loses only what the plan said."""
        match step:
            case Delete():
                return self._check(step, Destruction("delete", live, body))
            case Replace():
                return self._check(step, Destruction("replace", live, body))
            case RunHook():
                return self._check(step, Destruction("hook", live))

    def _check(self, step: Destructive, destruction: Destruction) -> Losses:
        # The flags were checked when the plan was made. What they allowed is what the plan lists.
        consent = Consent(
            data_loss=True,
            take_over=True,
            replacement=isinstance(step, Replace) and step.work.requested,
            destroying=self._plan.operation == "destroy",
        )
        key = destruction.key
        doing = "updating" if isinstance(step, Update) else "deleting"
        match self._gate.decide(destruction, consent, self._staying):
            case Allowed(losses):
                if more := self._not_reviewed(step, destruction.live, losses):
                    raise NotClearedError(key, f"{doing} it would now also delete {some(more)}")
                return losses
            case Forbidden(why, for_others=True):
                raise NotClearedError(key, why)
            case verdict:
                assert not isinstance(verdict, Allowed)
                raise RefusedError(f"the plan may not {step.task}: {verdict.why}", hint="Make a new plan.")

    def _not_reviewed(self, step: Destructive, live: Doc, losses: Losses) -> list[str]:
        """What would be lost now that the plan did not list."""
        work = step.work
        more = sorted(set(losses.names) - set(work.contents))
        # A plan of the first release has no `loss`, and shows it by the stored object.
        stored = None if isinstance(step, RunHook | Update) else self._plan.bodies[step.work.sides.live or ""]
        if stored and holds_data(stored):
            return [name for name in more if not own_claims(live).fullmatch(name)]
        if not more and losses.data and not work.loss:
            return ["data that the plan does not mention"]
        return more


def _may_shrink(step: Step) -> bool:
    return isinstance(step, Update) and step.key.kind in ("StatefulSet", "PersistentVolume", "CustomResourceDefinition")
