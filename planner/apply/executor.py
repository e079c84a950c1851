"""Runs a plan's steps: wave after wave, tier after tier, and within a tier in parallel."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import groupby
from typing import assert_never

from planner.apply.hooks import HookRunner
from planner.apply.later_steps import held_up, helm_hooks_are_next
from planner.apply.waiter import UnhealthyError
from planner.apply.writer import Writer, WriteRefusedError
from planner.diff.compare import differences, same
from planner.diff.projection import Projection
from planner.diff.surprises import describe, surprises
from planner.health.rules import health_of
from planner.model.catalog import Resource
from planner.model.errors import ApiError, KubeplanError
from planner.model.objects import CRD, Doc, ObjectKey, content_hash, deletes_itself
from planner.model.paths import get
from planner.model.plan import Change, Plan
from planner.model.record import Entry
from planner.model.run import Event
from planner.model.steps import (
    AFTER_HEALTH_TIER,
    Await,
    Create,
    Delete,
    Forget,
    Replace,
    RunHook,
    Step,
    Update,
    Write,
    creates_namespace,
)
from planner.record.stamps import stamp_after_write
from planner.secrets.redactor import Redactor

# For a moment the server still admits objects by a definition's old schema, and nothing tells when that ends.
_NEW_SCHEMA_SECONDS = 0.5


def _changes_a_definition(step: Step) -> bool:
    is_a_definition = step.key.group_kind == CRD
    return is_a_definition and isinstance(step, Update) and any(f.path.startswith("spec") for f in step.work.fields)


class Executor:
    def __init__(self, plan: Plan, writer: Writer, live: dict[ObjectKey, Doc], *, resuming: bool, wait: bool) -> None:
        self._plan = plan
        self._writer = writer
        self._world = writer.world
        self._journal = writer.journal
        self._hooks = HookRunner(plan, writer)
        self._live = live
        self._resuming = resuming
        self._wait = wait
        self.surprises: list[str] = []
        self.not_assessed: list[Step] = []

    def run(self, steps: list[Step]) -> None:
        main = [step for step in steps if step.work.phase != "sync-fail"]
        self._world.run.stage("Applying", total=sum(step.id not in self._journal.done for step in main))
        started = 0
        unchecked: list[Step] = []
        for _, in_wave in groupby(main, lambda step: (step.work.phase, step.work.wave)):
            for tier, in_tier in groupby(in_wave, lambda step: step.work.tier):
                batch = list(in_tier)
                if tier == AFTER_HEALTH_TIER:
                    unchecked = self._await_health(unchecked, main[started:])
                self._run_batch(batch)
                started += len(batch)
                unchecked += batch
            if not helm_hooks_are_next(main[started:], self._plan.bodies):
                unchecked = self._await_health(unchecked, main[started:])
        self._clean_up(steps)

    def run_ahead(self, steps: list[Step]) -> None:
        """Writes a few objects out of turn, and waits for no health."""
        for _, in_tier in groupby(sorted(steps, key=lambda step: step.work.tier), lambda step: step.work.tier):
            self._run_batch(list(in_tier))

    def after_failure(self, steps: list[Step]) -> None:
        """Runs the `sync-fail` hooks, and follows the delete policies of the hooks that failed.

        Nothing here may hide the failure that led to it.
        """
        for step in (step for step in steps if step.work.phase == "sync-fail"):
            try:
                self._writer.clearance.look_again([step])
                self._perform(step)
            except KubeplanError as error:
                self._world.run.warn(f"the {step} did not succeed: {error.message}")
        with suppress(KubeplanError):
            runs = ((step, self._journal.run_of(step)) for step in steps)
            self._clean_up([step for step, run in runs if run and run.outcome == "failed"])

    def _clean_up(self, steps: list[Step]) -> None:
        hooks = [step for step in steps if isinstance(step, RunHook) and self._journal.run_of(step)]
        self._writer.clearance.look_again(hooks)
        for step in reversed(hooks):
            if resource := self._world.cluster.catalog().any_version(step.work.api_version, step.key.kind):
                self._hooks.clean_up(step, resource)

    def _resource(self, step: Step) -> Resource:
        return self._writer.waiter.for_kind(step.work.api_version, step.key)

    def _run_batch(self, batch: list[Step]) -> None:
        pending = [step for step in batch if step.id not in self._journal.done]
        self._writer.clearance.look_again(pending)
        self._world.run.map(self._perform, (step for step in pending if not isinstance(step, Replace | RunHook)))
        # One at a time, so that no other step takes the port or the quota that a delete has just freed.
        for replacement in (step for step in pending if isinstance(step, Replace)):
            self._perform(replacement)
        self._await_deletes(
            [step for step in pending if isinstance(step, Delete) and step.id not in self._journal.done]
        )
        definitions = [step for step in batch if step.key.group_kind == CRD and not isinstance(step, Delete | Forget)]
        # No rule of the app's applies here: later steps cannot be sent until the kind is served.
        self._writer.waiter.until_healthy(self._written(definitions), rule=health_of)
        if any(map(_changes_a_definition, pending)):
            self._world.run.sleep(_NEW_SCHEMA_SECONDS)
        # Helm runs the hooks of one weight one after another, and charts rely on it.
        for hook in (step for step in pending if isinstance(step, RunHook)):
            self._writer.clearance.look_again([hook])
            self._perform(hook)

    def _await_deletes(self, deletes: list[Delete]) -> None:
        by_key = {step.key: step for step in deletes}
        going = {step.key: (self._resource(step), step.work.uid or "") for step in deletes}
        self._writer.waiter.until_gone(going, lambda key: self._finished(by_key[key]), once=not self._wait)
        for step in deletes:
            if step.id not in self._journal.done:  # still terminating, so it stays in the inventory
                self._finished(step, self._journal.kept(step.key))

    def _perform(self, step: Step) -> None:
        live = self._live.get(step.key)
        with self._errors_of(step):
            match step:
                case Create() | Update() | Replace():
                    resuming = self._resuming or creates_namespace(step, self._world.app.record_namespace)
                    self._live[step.key] = self._writer.write(step, self._resource(step), live, resuming=resuming)
                    self._record(step, self._live[step.key])
                case Delete() if live:
                    self._writer.remove(step, self._resource(step), live)
                case Forget() if live:
                    self._writer.forget(step, self._resource(step), live)
                    self._finished(step)
                case RunHook():
                    self._hooks.run(step, self._resource(step))
                    self._world.run.observer(Event("step", str(step)))
                case Delete() | Forget() | Await():
                    self._finished(step)
                case _:
                    assert_never(step)

    @contextmanager
    def _errors_of(self, step: Step) -> Iterator[None]:
        """Makes errors name their step, and masks its secrets in them."""
        try:
            yield
        except KubeplanError as cause:
            error = WriteRefusedError(step, cause) if isinstance(cause, ApiError) else cause
            if not isinstance(step, Forget | Await):
                error.mask(self._writer.verifier.redactor(step.work, self._live.get(step.key)).text)
            raise error from None

    def _record(self, step: Write, written: Doc) -> None:
        """Checks the result against the prediction, and journals it."""
        if not step.is_tracked:
            self._finished(step)
            return
        change, verifier = step.work, self._writer.verifier
        projection = Projection(self._world.app, written, verifier.body(change))
        redactor = verifier.redactor(change)
        for surprise in self._surprises(change, projection, redactor):
            self.surprises.append(f"{step.key}: {surprise}")
            self._world.run.warn(
                f"{step.key} differs from the plan at {surprise}; a mutating webhook may have changed it"
            )
        result = redactor.seal_result(projection.seen)
        entry = Entry(
            key=step.key,
            api_version=change.api_version,
            body=change.sides.body or "",
            file=change.file,
            uid=written["metadata"]["uid"],
            result=content_hash(result),
            fingerprint=projection.fingerprint(self._world.keys),
            generated=change.generated,
            declared=change.declared,
            stamp=stamp_after_write(self._world.app, projection.ownership),
            basis=change.basis,
        )
        self._finished(step, entry, {entry.result: result})

    def _surprises(self, change: Change, projection: Projection, redactor: Redactor) -> list[str]:
        predicted = self._writer.verifier.sealer.unseal(self._plan.bodies[change.sides.predicted or ""])
        # A local guess holds defaults of the old object, so then only what was sent can be held against the result.
        expected = projection.of(predicted if change.exact else projection.body)
        found = [
            surprise.path
            for surprise in surprises(expected, projection.seen, exact=change.exact)
            if not projection.is_free_scale(surprise.path)
            and (change.exact or not same(get(predicted, surprise.path), surprise.after))
        ]
        if not found:
            return []
        before, after = redactor.seal(expected, projection.seen)
        # A sealed list stands for every field in it.
        return [
            describe(difference)
            for difference in differences(before, after)
            if any(path[: len(difference.path)] == difference.path for path in found)
        ]

    def _finished(self, step: Step, entry: Entry | None = None, bodies: dict[str, Doc] | None = None) -> None:
        self._journal.finished(step, entry, bodies)
        self._world.run.observer(Event("tick") if isinstance(step, Await) else Event("step", str(step)))

    def _await_health(self, steps: list[Step], later: list[Step]) -> list[Step]:
        """Waits until what the steps wrote is healthy. Returns the steps whose wait is put off for a later one."""
        if not self._wait:
            return []
        waiter = self._writer.waiter
        assessor = waiter.assessor
        steps = [step for step in steps if isinstance(step, Write | Await) and not assessor.skips(step.key)]
        written = self._written(steps)
        put_off = held_up({key: doc for key, (_, doc) in written.items()}, later)
        unjudged = waiter.until_healthy(
            {key: item for key, item in written.items() if key not in put_off},
            needed_groups={step.key.group for step in later},
            rule=assessor.health,
            gives_way=True,
        )
        unassessed = set(filter(assessor.expects_verdict, unjudged))
        self.not_assessed += (step for step in steps if step.key in unassessed)
        return [step for step in steps if step.key in put_off]

    def _written(self, steps: Sequence[Step]) -> dict[ObjectKey, tuple[Resource, Doc]]:
        for step in steps:
            if step.key not in self._live and isinstance(step, Write):
                self._live[step.key] = self._find_again(step)
        return {step.key: (self._resource(step), self._live[step.key]) for step in steps if step.key in self._live}

    def _find_again(self, step: Write) -> Doc:
        """Recovers the last state of an object that an earlier run of this apply wrote, and that is gone."""
        body = self._writer.verifier.body(step.work)
        if not (deletes_itself(body) and self._journal.run_of(step)):
            raise UnhealthyError(f"{step.key} was deleted after this apply wrote it", [], final=True)
        return self._writer.create_once(step, self._resource(step), body, unsure=True)
