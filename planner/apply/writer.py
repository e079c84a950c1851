"""Carries out one change. Every write is conditional, so a race or a lost reply can never make it twice."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from msgspec import Struct

from planner.apply.clearance import Clearance
from planner.apply.journal import Journal
from planner.apply.updater import Updater
from planner.apply.verifier import Verifier, WriteState, is_ours, manager_of
from planner.apply.waiter import Waiter
from planner.cluster.rejections import in_one_line
from planner.diff import fieldsets
from planner.diff.managers import NEUTRAL_MANAGER
from planner.gate.replacement import check_creatable, replacement_body
from planner.model.catalog import Resource
from planner.model.errors import ApiError, KubeplanError, UnavailableError
from planner.model.objects import (
    PART_OF_LABEL,
    Doc,
    ObjectKey,
    deletes_itself,
    dig,
    is_terminating,
    key_of,
    with_metadata,
)
from planner.model.record import JobRun
from planner.model.steps import Delete, Forget, Replace, RunHook, Step, Update, Write
from planner.ports import World

T = TypeVar("T")

# With this resourceVersion, server-side apply creates the object or fails; it never updates one.
CREATE_ONLY = "1"
_PAUSES = (0.0, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 4.0)
_FURTHER_PAUSES = (4.0,) * 6
_MOST_CONFLICTS = 50


class OutcomeUnknownError(KubeplanError):
    def __init__(self, step: Step) -> None:
        super().__init__(f"{step.key} may already have run, and it is gone, so its outcome cannot be known")


class WriteRefusedError(KubeplanError):
    """The fault may be the cluster's, which someone can mend before the apply carries on, or that of the object."""

    def __init__(self, step: Step, refusal: ApiError) -> None:
        super().__init__(f"the server refused to {step.task}", details=[in_one_line(refusal)])


class Writer(Struct, frozen=True):
    world: World
    verifier: Verifier
    journal: Journal
    waiter: Waiter
    clearance: Clearance

    def persist(
        self, key: ObjectKey, resource: Resource, live: Doc | None, attempt: Callable[[Doc | None, bool], T]
    ) -> T:
        """Calls `attempt` with the live object, and whether an earlier try may have landed, until it gets through."""
        # A quota or a policy that an earlier step changed takes a while to count.
        is_patient = key in self.verifier.dependants
        pauses = iter(_PAUSES + _FURTHER_PAUSES if is_patient else _PAUSES)
        conflicts = 0
        unsure = False
        while True:
            try:
                return attempt(live, unsure)
            except (ApiError, UnavailableError) as error:
                seen, live = live, self.world.cluster.get(resource, key.namespace, key.name)
                unsure = unsure or isinstance(error, UnavailableError)
                lost_a_race = isinstance(error, ApiError) and error.status in (404, 409, 422) and live != seen
                if lost_a_race and conflicts < _MOST_CONFLICTS:
                    conflicts += 1
                    continue
                if isinstance(error, ApiError) and not (is_patient or self._may_be_too_early(key, error)):
                    raise
                pause = next(pauses, None)
                if pause is None:
                    raise
                self.world.run.sleep(pause)

    def _may_be_too_early(self, key: ObjectKey, refusal: ApiError) -> bool:
        """Whether the server may not yet go by something that was just written.

        It learns of a new namespace, account, role or class, and of a changed definition, a moment after the write.
        What it could not validate for the plan may depend on any of these, and may then be refused in any words.
        """
        return key in self.verifier.unvalidated or refusal.status in (404, 409) or "not found" in refusal.message

    def write(self, step: Write, resource: Resource, live: Doc | None, *, resuming: bool) -> Doc:
        """Creates, updates or replaces the object, and returns it as written."""
        change, body = step.work, self._body(step, live)

        def attempt(live: Doc | None, unsure: bool) -> Doc:
            attempted = resuming or unsure or step.id in self.journal.deleted
            if self.verifier.state_of(change, resource, live, attempted=attempted) is WriteState.DONE and live:
                return live
            match step:
                case Update() if live:
                    return self._update(step, resource, live, body)
                case Replace():
                    return self._replace(step, resource, live, body, unsure=unsure or resuming)
                case _:
                    return self._create(step, resource, body, unsure=unsure or resuming)

        return self.persist(step.key, resource, live, attempt)

    def _body(self, step: Write, live: Doc | None) -> Doc:
        """What to send. A replacement keeps the old object's ignored values, even if it is cut short."""
        app, sealer, declared = self.world.app, self.verifier.sealer, self.verifier.body(step.work)
        if isinstance(step, Replace) and live and live["metadata"]["uid"] == step.work.uid:
            body = replacement_body(app, declared, live)
            if body != declared:
                self.journal.carry(step.key, sealer.seal_whole(body, declared))
            return body
        if not live and (carried := self.journal.carried(step.key)):
            return replacement_body(app, declared, sealer.unseal_whole(carried, declared))
        return declared

    def remove(self, step: Delete, resource: Resource, live: Doc | None) -> None:
        """Sends the delete. The caller waits for the object to go."""

        def attempt(live: Doc | None, unsure: bool) -> None:
            # It may also have gone with an owner that an earlier step deleted.
            if self.verifier.state_of(step.work, resource, live, attempted=True) is WriteState.PENDING and live:
                self.delete(step, resource, live, self.verifier.body(step.work))
            self.journal.note_deleted(step, step.key)

        self.persist(step.key, resource, live, attempt)

    def _replace(self, step: Replace, resource: Resource, live: Doc | None, body: Doc, *, unsure: bool) -> Doc:
        if live:
            if not is_terminating(live):
                check_creatable(self.world, resource, body, live)
            self.delete(step, resource, live, body)
            self.waiter.until_gone({step.key: (resource, live["metadata"]["uid"])}, lambda key: None)
        self.journal.note_deleted(step, step.key)
        return self.waiter.for_quota(step.key, lambda: self._create(step, resource, body, unsure=unsure))

    def _create(self, step: Write, resource: Resource, body: Doc, *, unsure: bool) -> Doc:
        if deletes_itself(body):
            return self.create_once(step, resource, body, unsure=unsure)
        return self.create(step, resource, body, manager_of(self.world, step.work))

    def _update(self, step: Update, resource: Resource, live: Doc, body: Doc) -> Doc:
        takes = self.verifier.takes(step.work)
        self.clearance.of_update(step, live, body, takes)
        updater = Updater(self.world, self.journal, step, resource, body, partial(self.persist, step.key, resource))
        return updater.update(live, set(fieldsets.members(takes)))

    def create(self, step: Step, resource: Resource, body: Doc, manager: str) -> Doc:
        self.journal.about_to(step, "create")
        return self.world.cluster.apply(resource, with_metadata(body, resourceVersion=CREATE_ONLY), manager).doc

    def create_once(self, step: Step, resource: Resource, body: Doc, *, unsure: bool) -> Doc:
        """Creates an object whose absence does not prove that it never ran, and returns its latest known state."""
        cluster, key = self.world.cluster, step.key
        run = self.journal.run_of(step)
        if run is None:
            since = cluster.list(resource, key.namespace, fields=f"metadata.name={key.name}").resource_version
            run = JobRun(since)
            self.journal.mark(step, run)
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
        self.journal.mark(step, JobRun(run.since, created["metadata"]["uid"]))
        return created

    def delete(self, step: Replace | Delete | RunHook, resource: Resource, live: Doc, body: Doc | None = None) -> None:
        """Deletes the object once the gate clears it. This is the only delete of an app's object."""
        if not is_terminating(live):
            losses = self.clearance.of_delete(step, live, body)
            self.journal.about_to(step, "delete")
            self.world.cluster.delete(resource, live, orphan=losses.orphans)
        self.journal.note_deleted(step, key_of(live))

    def forget(self, step: Forget, resource: Resource, live: Doc | None) -> None:
        """Leaves the object as it is, less the marks that make it this app's."""
        forgotten, app = step.work, self.world.app

        def attempt(live: Doc | None, unsure: bool) -> None:
            if dig(live, "metadata", "uid") != forgotten.uid or not live or not is_ours(self.world, live):
                return
            entries = [
                entry | {"manager": NEUTRAL_MANAGER} if entry.get("manager") == app.manager else entry
                for entry in live["metadata"]["managedFields"]
            ]
            self.journal.about_to(step, "forget")
            self.world.cluster.patch_metadata(
                resource, live, {"managedFields": entries, "labels": {PART_OF_LABEL: None}}, NEUTRAL_MANAGER
            )

        self.persist(step.key, resource, live, attempt)
