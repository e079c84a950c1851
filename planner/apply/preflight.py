"""Reads everything that the plan will touch, so that a stale plan is refused before the first write."""

from collections.abc import Collection

from planner.apply.standing import Judge, ObjectMovedError, is_ours
from planner.model.errors import StalePlanError
from planner.model.objects import CRD, NAMESPACE, Doc, ObjectKey
from planner.model.plan import Change, Hook
from planner.model.steps import Step
from planner.model.wording import some
from planner.plan.contents import contents_of
from planner.plan.live import read_live
from planner.ports import World


def preflight(
    world: World, judge: Judge, steps: list[Step], done: Collection[str], *, resuming: bool
) -> dict[ObjectKey, Doc]:
    """Returns the live objects of all the steps."""
    world.run.stage("Checking the cluster against the plan")
    catalog = world.cluster.catalog()
    resources = {step.key: catalog.any_version(step.work.api_version, step.key.kind) for step in steps}
    live = read_live(world, {key: resource for key, resource in resources.items() if resource})

    def objections(step: Step) -> list[str]:
        work, doc = step.work, live.get(step.key)
        if isinstance(work, Change):
            # The record's namespace is written before there is a record to say so.
            attempted = resuming or step.does_to_namespace("create", world.app.record_namespace)
            try:
                judge.standing(work, resources[step.key], doc, attempted=attempted)
            except ObjectMovedError as moved:
                return moved.details
            return _new_contents(world, work, doc) if doc else []
        if isinstance(work, Hook):
            expected = (
                doc is None or is_ours(world, doc) or doc["metadata"]["uid"] in {old.uid for old in work.replaces}
            )
            return [] if expected else [f"{step.key}: someone else has created it"]
        if doc is None:
            return [f"{step.key}: it was deleted"] if step.verb == "await" and step.key.kind != "Job" else []
        return [] if doc["metadata"]["uid"] == work.uid else [f"{step.key}: it was deleted and made again"]

    found = world.run.map(objections, (step for step in steps if step.id not in done))
    if details := [line for lines in found for line in lines]:
        raise StalePlanError("the cluster changed after this plan was made; nothing was written", details=details)
    return live


def _new_contents(world: World, change: Change, live: Doc) -> list[str]:
    if change.action != "delete" or change.key.group_kind not in (NAMESPACE, CRD):
        return []
    contents = contents_of(world, live)
    new = sorted({*contents.foreign, *contents.of_other_apps} - set(change.contents))
    return [f"{change.key}: deleting it would now also delete {some(new)}"] if new else []
