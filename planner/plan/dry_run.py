"""What an apply will make of one object. The server is asked wherever it can be."""

from msgspec.structs import replace

from planner.cluster.rejections import unknown_fields
from planner.diff import fieldsets
from planner.diff.fieldsets import Member
from planner.diff.ignored_fields import keep_ignored
from planner.diff.managers import Role
from planner.diff.merge import merged
from planner.diff.projection import Projection
from planner.diff.takeover import claims_around
from planner.diff.whole_updates import empties_a_map, misfits_its_schema, with_served_versions
from planner.gate.replacement import check_creatable, forbids_the_change, replacement_body
from planner.model.errors import ApiError, UnavailableError
from planner.model.objects import Doc, dig, namespace_key, with_metadata
from planner.model.paths import MISSING, put, without
from planner.plan.excuses import Excuses, Upcoming
from planner.plan.options import Options
from planner.plan.prediction import Prediction
from planner.ports import Reply, World
from planner.target.desired import Desired

_MOST_ROUNDS = 10


class Predictor:
    """Predicts creates and updates by dry runs. Raises ApiError where the object is at fault."""

    def __init__(self, world: World, upcoming: Upcoming, options: Options) -> None:
        self._world = world
        self._options = options
        self._cluster = world.cluster
        self._app = world.app
        self._upcoming = upcoming
        self._excuses = Excuses(world, upcoming, options)

    def of_creation(self, desired: Desired) -> Prediction:
        if not desired.served:
            return Prediction(desired.body, exact=False, unvalidated="the cluster does not serve its kind yet")
        if namespace_key(desired.key.namespace) in self._upcoming.new:
            self._validate_elsewhere(desired)
            return Prediction(desired.body, exact=False, unvalidated="its namespace comes with this plan")
        try:
            reply = self._cluster.apply(desired.resource, desired.body, self._app.manager, dry_run=True)
        except (ApiError, UnavailableError) as error:
            return self._excuses.excused(Prediction(desired.body, exact=False), error, desired)
        if holders := self._upcoming.obstacles.holders(desired.body):  # a dry run misses an address that is taken
            refusal = ApiError(422, f"spec.clusterIP: it is already allocated to {holders[0]}")
            return self._excuses.excused(Prediction(desired.body, exact=False), refusal, desired)
        return self._with_its_definition_in_mind(Prediction(reply.doc, warnings=reply.warnings), desired)

    def _with_its_definition_in_mind(self, prediction: Prediction, desired: Desired) -> Prediction:
        """A new definition may bring new defaults, and new rules."""
        kind = desired.key.group_kind
        if kind not in self._upcoming.changing_kinds:
            return prediction
        return replace(prediction, exact=False, by_old_schema=kind in self._upcoming.changing_schemas)

    def _validate_elsewhere(self, desired: Desired) -> None:
        """Tries an object whose namespace is still to come in `default`.

        Faults in the object itself show in any namespace, and are better found before the first write.
        """
        try:
            body = with_metadata(desired.body, namespace="default", name=desired.key.name)
            self._cluster.apply(
                desired.resource, with_metadata(body, resourceVersion="1"), self._app.manager, dry_run=True
            )
        except ApiError as error:
            invalid = error.status == 500 or (error.status == 422 and any(name for name, _ in error.causes))
            if invalid and desired.key.group_kind not in self._upcoming.changing_kinds:
                raise
        except UnavailableError:
            pass

    def of_update(
        self, desired: Desired, projection: Projection, taken: set[Member], last_body: Doc | None
    ) -> Prediction:
        body = keep_ignored(self._app, desired.body, projection.live)
        try:
            if not desired.served:
                why = "the cluster does not serve its version yet"
                return Prediction(merged(projection, body, taken), exact=False, unvalidated=why, taken=taken)
            prediction = self._ask_about_update(desired, projection, body, taken)
        except (ApiError, UnavailableError) as error:
            guess = merged(projection, body, taken)
            return self._excuses.excused(Prediction(guess, exact=False, taken=taken), error, desired)
        # The server accepts this removal and then ignores it.
        addresses = [dig(doc, "spec", "clusterIP") for doc in (last_body, prediction.doc, body)]
        if desired.key.group_kind == ("", "Service") and addresses == ["None", "None", None]:
            refusal = ApiError(422, "spec.clusterIP: a headless Service cannot be given an address")
            return self._replacement(desired, projection, merged(projection, body, taken), refusal)
        return self._with_its_definition_in_mind(prediction, desired)

    def _ask_about_update(self, desired: Desired, projection: Projection, body: Doc, taken: set[Member]) -> Prediction:
        if self._is_beyond_apply(projection, body, taken) and (whole := self._put(desired, projection, body, taken)):
            return whole
        dropped = fieldsets.undeclared(taken, projection.live, body)
        try:
            reply = self._cluster.apply(desired.resource, body, self._app.manager, dry_run=True)
        except ApiError as error:
            return self._after_refusal(desired, projection, body, taken, error)
        if dropped and (prediction := self._put(desired, projection, body, taken)):
            return prediction
        return Prediction(reply.doc, taken=taken - dropped, warnings=reply.warnings, stuck=dropped)

    def _is_beyond_apply(self, projection: Projection, body: Doc, taken: set[Member]) -> bool:
        live = projection.live
        return with_served_versions(live, self._cluster.catalog) != live or empties_a_map(projection, body, taken)

    def _after_refusal(
        self, desired: Desired, projection: Projection, body: Doc, taken: set[Member], refusal: ApiError
    ) -> Prediction:
        """Predicts a refused update by taking more fields, or else as a replacement.

        The clash may be with a default or with another manager's field, and taking that field settles it.
        """
        everything = projection.visible(
            projection.ownership.members(*(role for role in Role if role is not Role.CONTROLLER))
        )
        if misfits_its_schema(refusal) and (whole := self._put(desired, projection, body, taken)):
            return whole
        if refusal.status == 422:
            tried: list[set[Member]] = []
            for claimed in (set(), *claims_around(projection, body, [name for name, _ in refusal.causes]), everything):
                if (attempt := taken | claimed) and attempt not in tried:
                    tried.append(attempt)
                    if prediction := self._put(desired, projection, body, attempt):
                        return prediction
        if not self._calls_for_replacement(desired, projection, body, refusal):
            raise refusal
        return self._replacement(desired, projection, merged(projection, body, everything), refusal)

    def _calls_for_replacement(self, desired: Desired, projection: Projection, body: Doc, refusal: ApiError) -> bool:
        if not forbids_the_change(refusal, desired.key):
            return False
        if desired.key.group_kind in self._upcoming.changing_kinds:  # the new definition may allow the change
            return any(map(desired.key.is_named_by, self._options.replace))
        # If the body can overwrite the old object, nothing immutable is in the way.
        whole = with_metadata(body, resourceVersion=projection.live["metadata"]["resourceVersion"])
        return refusal.status != 422 or not self._dry_put(desired, whole)

    def _replacement(self, desired: Desired, projection: Projection, doc: Doc, refusal: ApiError) -> Prediction:
        """Predicts a replacement, after a trial create.

        A trial that cannot be made is safe here, because apply asks again before it deletes.
        """
        live, prediction = projection.live, Prediction(doc, exact=False, immutable=refusal)
        try:
            check_creatable(self._world, desired.resource, replacement_body(self._app, desired.body, live), live)
        except (ApiError, UnavailableError) as error:
            return self._excuses.excused(prediction, error, desired)
        return prediction

    def _put(self, desired: Desired, projection: Projection, body: Doc, taken: set[Member]) -> Prediction | None:
        """Predicts an update that takes fields; None if the server finds it invalid.

        Dry runs do not chain, so taking fields and then applying is tried as one replacement of the whole object.
        """
        reply = self._dry_put(desired, merged(projection, body, taken))
        return Prediction(reply.doc, taken=taken, warnings=reply.warnings) if reply else None

    def _dry_put(self, desired: Desired, doc: Doc) -> Reply | None:
        """The reply to a dry run of a PUT, or None if the server finds the update invalid."""
        doc = put(doc, ("metadata", "managedFields"), MISSING)
        for _ in range(5):
            try:
                return self._cluster.update(desired.resource, doc, self._app.manager, dry_run=True)
            except ApiError as error:
                if error.status == 422:
                    return None
                if error.status != 409:
                    raise
            # Status writes move the resourceVersion. Any other change makes the plan stale when it is applied.
            fresh = self._cluster.get(desired.resource, desired.key.namespace, desired.key.name)
            doc = with_metadata(doc, resourceVersion=dig(fresh, "metadata", "resourceVersion"))
        raise UnavailableError(f"{desired.key} keeps changing while it is being planned")

    def with_further_faults(self, desired: Desired, error: ApiError) -> list[ApiError]:
        """The error, and those that it hid.

        The server stops reading a map at its first unknown field, so it is asked again without those it named.
        """
        errors, body = [error], desired.body
        while len(errors) < _MOST_ROUNDS:
            trimmed = without(body, unknown_fields(errors[-1]))
            if trimmed == body:
                break
            body = trimmed
            try:
                self._cluster.apply(
                    desired.resource, with_metadata(body, resourceVersion="1"), self._app.manager, dry_run=True
                )
            except ApiError as further:
                if further.status == 500:
                    errors.append(further)
            except UnavailableError:
                break
        return errors
