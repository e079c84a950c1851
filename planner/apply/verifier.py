"""Where a live object stands against its planned change: as it was, already changed, or changed by someone else."""

from collections.abc import Iterable
from enum import Enum, auto
from functools import cached_property
from typing import Any

from planner.diff.compare import differences, same
from planner.diff.ignored_fields import keep_ignored
from planner.diff.managers import NEUTRAL_MANAGER, Ownership
from planner.diff.projection import Projection
from planner.diff.surprises import describe, surprises
from planner.diff.takeover import added_by_hand
from planner.model.catalog import Resource
from planner.model.errors import ApiError, StalePlanError
from planner.model.objects import SECRET, Doc, deletes_itself, is_built_in, is_terminating
from planner.model.paths import MISSING, Path
from planner.model.plan import Change, Hook, Plan
from planner.model.steps import steps_of
from planner.ports import World
from planner.secrets.known import KnownSecrets
from planner.secrets.matcher import SecretTexts
from planner.secrets.redactor import Redactor, fields_of_unknown_origin, mask

_MOST_DIFFERENCES = 5


class WriteState(Enum):
    """Whether a planned write is still to be made."""

    PENDING = auto()
    DONE = auto()


class ObjectMovedError(StalePlanError):
    """The live object is no longer as the plan found it."""

    def __init__(self, change: Change, *how: str) -> None:
        super().__init__(
            "the cluster changed after this plan was made", details=[f"{change.key}: {line}" for line in how]
        )


class Verifier:
    """Opens a plan's sealed documents, and compares live objects with them."""

    def __init__(self, world: World, plan: Plan) -> None:
        self._world = world
        self._plan = plan
        self.secrets = KnownSecrets(world, [step.key for step in steps_of(plan)], self._values_in_the_plan)
        self.sealer = self.secrets.sealer
        work: list[Change | Hook] = [*plan.changes, *plan.hooks]
        self.dependants = {each.key for each in work if each.needs}
        self.unvalidated = {each.key for each in work if not each.validated}

    def _values_in_the_plan(self) -> list[Any]:
        return [value for body in self._plan.bodies.values() for value in self.secrets.opened_values(body)]

    def masked(self, message: str) -> str:
        """Masks the secrets in a message that may be about any of the plan's objects."""
        return mask(message, self.secrets, self._quotable)

    @cached_property
    def _quotable(self) -> SecretTexts:
        """The values that a controller may repeat in a status or an event. No controller does so for a Secret's."""
        bodies = (body for body in self._plan.bodies.values() if body["kind"] != SECRET[1])
        return SecretTexts(value for body in bodies for value in self.secrets.opened_values(body))

    def redactor(self, work: Change | Hook, live: Doc | None = None, unknown: Iterable[Path] = ()) -> Redactor:
        bodies = self._plan.bodies
        if isinstance(work, Hook):
            return Redactor(self.secrets, bodies[work.body], live=live)
        sides = work.sides
        declared = bodies[sides.body or sides.last_body or ""]
        earlier = [bodies[name] for name in (sides.predicted, sides.live) if name]
        return Redactor(self.secrets, declared, earlier=earlier, live=live, unknown=unknown)

    def takes(self, change: Change) -> Doc:
        """The FieldsV1 set that the change takes from other managers, unsealed."""
        return self.sealer.unseal_whole(change.takes, self._plan.bodies[change.sides.live or ""])

    def body(self, change: Change) -> Doc:
        """The body that the change sends, or for a delete the last one applied, unsealed."""
        return self.sealer.unseal(self._plan.bodies[change.sides.body or change.sides.last_body or ""])

    def state_of(self, change: Change, resource: Resource | None, live: Doc | None, *, attempted: bool) -> WriteState:
        """Whether the change is pending or done. Raises ObjectMovedError if it is neither.

        With `attempted`, the write may have happened without this run seeing the reply.
        """
        if live is None:
            return self._of_absent(change, attempted)
        if not change.tracked:
            return WriteState.DONE
        projection = Projection(self._world.app, live, self.body(change))
        is_original = live["metadata"]["uid"] == change.uid
        going = change.action in ("delete", "replace")
        if is_original and going and is_terminating(live):
            return WriteState.PENDING
        if is_terminating(live) and is_original:
            raise ObjectMovedError(change, "it is being deleted")
        moved = self._differences(change, projection) if is_original else []
        if is_original and not moved:
            return WriteState.PENDING
        if attempted and change.action == "delete" and not is_original:
            return WriteState.DONE
        makes_new_object = change.action in ("create", "replace")
        written = is_original != makes_new_object and change.action != "delete"
        if attempted and written and resource and self._is_written(change, resource, projection):
            return WriteState.DONE
        if moved:
            raise ObjectMovedError(change, *moved)
        if change.action == "create":
            raise ObjectMovedError(change, "someone else has created it")
        raise ObjectMovedError(change, "it was deleted and made again")

    def _of_absent(self, change: Change, attempted: bool) -> WriteState:
        if change.action == "create":
            return WriteState.PENDING
        if change.action in ("delete", "replace") and (attempted or deletes_itself(self.body(change))):
            return WriteState.DONE if change.action == "delete" else WriteState.PENDING
        raise ObjectMovedError(change, "it was deleted")

    def _differences(self, change: Change, projection: Projection) -> list[str]:
        ownership = projection.ownership
        if projection.ignore_rules != change.ignored:
            return ["its `ignore` rules changed"]
        if change.action in ("delete", "update") and (not ownership.is_ours or ownership.other_app):
            return [
                f"it now belongs to {ownership.other_app}" if ownership.other_app else "this app no longer manages it"
            ]
        if projection.fingerprint(self._world.keys, self._plan.key_id) == change.fingerprint:
            return []
        stored = self._plan.bodies[change.sides.live or ""]
        unknown = fields_of_unknown_origin(ownership, projection.seen, [stored]) if ownership.other_app else []
        redactor = self.redactor(change, projection.live, unknown)
        lines = []
        planned, found = redactor.seal(self.sealer.unseal(stored), projection.seen)
        for difference in differences(planned, found):
            # Kubernetes versions differ in which empty fields they print as null.
            is_only_spelling = all(side in (None, MISSING) for side in (difference.before, difference.after))
            if projection.is_free_scale(difference.path) or (is_only_spelling and is_built_in(change.key.group)):
                continue
            owner = ownership.owner(difference.path)
            is_tracked_custom = bool(ownership.managers) and not is_built_in(change.key.group)
            if is_tracked_custom and difference.before is MISSING and not owner:
                continue  # nobody wrote it: it is a default of a definition that has changed since
            lines.append(describe(difference) + (f" (by {owner.manager})" if owner else ""))
        more = len(lines) - _MOST_DIFFERENCES
        return lines[:_MOST_DIFFERENCES] + ([f"and {more} more fields"] if more > 0 else [])

    def _is_written(self, change: Change, resource: Resource, projection: Projection) -> bool:
        """Whether the live object already holds the change.

        It is as predicted; or, where the prediction could not be exact, applying again would change nothing.
        """
        if not projection.ownership.is_ours:
            return False
        predicted = self.sealer.unseal(self._plan.bodies[change.sides.predicted or ""])
        if change.action in ("create", "replace") and not surprises(predicted, projection.seen, exact=change.exact):
            return True
        if change.exact and not surprises(predicted, projection.seen, exact=True):
            return True
        body = keep_ignored(self._world.app, projection.body, projection.live)
        try:
            again = self._world.cluster.apply(resource, body, self._world.app.manager, dry_run=True).doc
        except ApiError:
            return False
        # A dry run cannot tell whether fields that were to be taken from others are gone.
        return same(projection.of(again), projection.seen) and not (change.takes and added_by_hand(projection))


def manager_of(world: World, change: Change) -> str:
    return world.app.manager if change.tracked else NEUTRAL_MANAGER


def is_ours(world: World, live: Doc) -> bool:
    return Ownership(world.app, live).is_ours
