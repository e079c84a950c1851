"""Carries out one change. Every write is conditional, so a race or a lost reply can never make it twice."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct

from planner.apply.attempt import AttemptLog
from planner.apply.standing import Judge, Standing, is_ours, manager_of
from planner.apply.waiting import Waiter
from planner.diff import fieldsets
from planner.diff.ignoring import keep_ignored
from planner.diff.managers import NEUTRAL_MANAGER, Ownership, Role, fold
from planner.model.catalog import Resource
from planner.model.errors import ApiError, KubeplanError, UnavailableError
from planner.model.objects import PART_OF_LABEL, Doc, ObjectKey, deletes_itself, dig, is_terminating, with_metadata
from planner.model.paths import MISSING, get
from planner.model.plan import Change, Forgotten
from planner.model.record import JobRun
from planner.model.steps import Step
from planner.ports import World

T = TypeVar("T")

# With this resourceVersion, server-side apply creates the object or fails; it never updates one.
CREATE_ONLY = "1"
_PAUSES = (0.0, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 4.0)
_MOST_CONFLICTS = 50


class OutcomeUnknownError(KubeplanError):
    def __init__(self, step: Step) -> None:
        super().__init__(f"{step.key} may already have run, and it is gone, so its outcome cannot be known")


class Writer(Struct, frozen=True):
    world: World
    judge: Judge
    log: AttemptLog
    waiter: Waiter

    def persist(
        self, key: ObjectKey, resource: Resource, live: Doc | None, attempt: Callable[[Doc | None, bool], T]
    ) -> T:
        """Calls `attempt` with the live object, and whether an earlier try may have landed, until it gets through."""
        pauses, conflicts, unsure = iter(_PAUSES), 0, False
        while True:
            try:
                return attempt(live, unsure)
            except (ApiError, UnavailableError) as error:
                seen, live = live, self.world.cluster.get(resource, key.namespace, key.name)
                refused = isinstance(error, ApiError)
                unsure = unsure or not refused
                if (
                    isinstance(error, ApiError)
                    and error.status in (404, 409, 422)
                    and live != seen
                    and conflicts < _MOST_CONFLICTS
                ):
                    conflicts += 1
                    continue
                # A namespace, kind or account that was just written can take a moment to count.
                too_early = isinstance(error, ApiError) and (error.status in (404, 409) or "not found" in error.message)
                if (refused and not too_early) or (pause := next(pauses, None)) is None:
                    raise
                self.world.run.sleep(pause)

    def change(self, step: Step, resource: Resource, live: Doc | None, *, resuming: bool) -> Doc | None:
        """Returns the object as written; for a delete, nothing. A delete is sent here and awaited by the caller."""
        change = step.work
        assert isinstance(change, Change)
        body = self.judge.body(change)
        if change.action == "replace" and live:
            # What controllers filled in, such as a claim's volume, belongs to the old object.
            body = keep_ignored(self.world.app, body, live, by_rule_only=True)
        removed = False

        def attempt(live: Doc | None, unsure: bool) -> Doc | None:
            nonlocal removed
            standing = self.judge.standing(change, resource, live, attempted=resuming or unsure or removed)
            if standing is Standing.DONE:
                return None if change.action == "delete" else live
            if live and change.action in ("adopt", "update"):
                return self._update(step, change, resource, live, body)
            if live:
                self.delete(step, resource, live)
                if change.action == "delete":
                    return None
                removed = True
                self.waiter.until_gone({step.key: (resource, live["metadata"]["uid"])}, lambda key: None)
            if deletes_itself(body):
                return self.create_once(step, resource, body, unsure=unsure or resuming)
            return self.create(step, resource, body, manager_of(self.world, change))

        return self.persist(step.key, resource, live, attempt)

    def _update(self, step: Step, change: Change, resource: Resource, live: Doc, body: Doc) -> Doc:
        app, cluster = self.world.app, self.world.cluster
        taken, ownership = set(fieldsets.members(change.takes)), Ownership(app, live)
        if taken - ownership.members(Role.THIS_APP) or taken & ownership.not_ours:
            self.log.about_to(step, "take-fields")
            live = cluster.patch_metadata(
                resource, live, {"managedFields": fold(live, taken, app.manager)}, app.manager
            )
        written = self._send_update(step, resource, live, body)
        # Emptying a map removes it, though the body declares it as `{}`. Only a second apply puts it back.
        emptied = (fieldsets.path_of(member) for member in fieldsets.with_ancestors(taken))
        if any(get(body, path) == {} and get(written, path) in (None, MISSING) for path in emptied):
            return self.persist(
                step.key, resource, written, lambda now, _: self._send_update(step, resource, now or written, body)
            )
        return written

    def _send_update(self, step: Step, resource: Resource, live: Doc, body: Doc) -> Doc:
        app = self.world.app
        preconditions = {name: live["metadata"][name] for name in ("uid", "resourceVersion")}
        self.log.about_to(step, "update")
        return self.world.cluster.apply(
            resource, with_metadata(keep_ignored(app, body, live), **preconditions), app.manager
        ).doc

    def create(self, step: Step, resource: Resource, body: Doc, manager: str) -> Doc:
        self.log.about_to(step, "create")
        return self.world.cluster.apply(resource, with_metadata(body, resourceVersion=CREATE_ONLY), manager).doc

    def create_once(self, step: Step, resource: Resource, body: Doc, *, unsure: bool) -> Doc:
        """For an object whose absence does not prove that it never ran. Returns its latest known state."""
        cluster, key = self.world.cluster, step.key
        run = self.log.run_of(step)
        if run is None:
            since = cluster.list(resource, key.namespace, fields=f"metadata.name={key.name}").resource_version
            run = JobRun(since)
            self.log.mark(step, run)
        elif unsure:
            states = cluster.replay(resource, key.namespace, key.name, run.since)
            ours = [
                state
                for state in states or ()
                if is_ours(self.world, state) and run.uid in ("", state["metadata"]["uid"])
            ]
            if ours:
                return next((state for state in reversed(ours) if not is_terminating(state)), ours[-1])
            if run.uid or (states is None and deletes_itself(body)):
                raise OutcomeUnknownError(step)
        created = self.create(step, resource, body, self.world.app.manager)
        self.log.mark(step, JobRun(run.since, created["metadata"]["uid"]))
        return created

    def delete(self, step: Step, resource: Resource, live: Doc) -> None:
        if not is_terminating(live):
            self.log.about_to(step, "delete")
            self.world.cluster.delete(resource, live)

    def forget(self, step: Step, resource: Resource, live: Doc | None) -> None:
        """Leaves the object as it is, less the marks that make it this app's."""
        forgotten, app = step.work, self.world.app
        assert isinstance(forgotten, Forgotten)

        def attempt(live: Doc | None, unsure: bool) -> None:
            if dig(live, "metadata", "uid") != forgotten.uid or not live or not is_ours(self.world, live):
                return
            entries = [
                entry | {"manager": NEUTRAL_MANAGER} if entry.get("manager") == app.manager else entry
                for entry in live["metadata"]["managedFields"]
            ]
            self.log.about_to(step, "forget")
            self.world.cluster.patch_metadata(
                resource, live, {"managedFields": entries, "labels": {PART_OF_LABEL: None}}, NEUTRAL_MANAGER
            )

        self.persist(step.key, resource, live, attempt)
