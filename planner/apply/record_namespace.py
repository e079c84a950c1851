"""The two writes that cannot be made under the lock, because the lock lives in the namespace that they touch."""

from planner.apply.admission import check_turn
from planner.apply.preflight import preflight
from planner.apply.standing import Judge, manager_of
from planner.apply.waiting import Waiter
from planner.apply.writer import CREATE_ONLY
from planner.model.catalog import NAMESPACES
from planner.model.errors import ApiError, StalePlanError, UnavailableError
from planner.model.objects import Doc, dig, is_terminating, with_metadata
from planner.model.plan import Change, Plan
from planner.model.record import Record
from planner.model.run import Event
from planner.model.steps import Step
from planner.ports import World
from planner.record.reading import load_record, namespace_uid


def _read(world: World) -> Doc | None:
    return world.cluster.get(NAMESPACES, "", world.app.record_namespace)


def create_record_namespace(world: World, plan: Plan, steps: list[Step]) -> None:
    name = world.app.record_namespace
    if plan.cluster.record_uid or namespace_uid(world.cluster, name) != "":
        return
    change = next((step.work for step in steps if step.does_to_namespace("create", name)), None)
    if not isinstance(change, Change):
        raise StalePlanError(f"the namespace {name} was deleted after this plan was made")
    judge = Judge(world, plan)
    check_turn(world, plan, Record())
    try:
        preflight(world, judge, steps, (), resuming=False)
        body = with_metadata(judge.body(change), resourceVersion=CREATE_ONLY)
        world.cluster.apply(NAMESPACES, body, manager_of(world, change))
    except (ApiError, StalePlanError, UnavailableError):
        # Another applier may have won the race, or the reply was lost. The checks under the lock tell which.
        if _read(world) is None:
            raise


def left_to_delete(world: World, plan: Plan, step: Step) -> bool:
    """The destroy itself succeeded, and the run ended before it deleted the namespace."""
    live = _read(world)
    if live is None or is_terminating(live) or live["metadata"]["uid"] != getattr(step.work, "uid", None):
        return False
    latest = load_record(world).latest
    if latest is None or (latest.plan_digest, latest.status) != (plan.digest, "succeeded"):
        return False
    preflight(world, Judge(world, plan), [step], (), resuming=True)
    return True


def delete_record_namespace(world: World, step: Step, timeout: float | None) -> None:
    uid, live = getattr(step.work, "uid", ""), _read(world)
    if live and dig(live, "metadata", "uid") == uid and not is_terminating(live):
        world.cluster.delete(NAMESPACES, live)
    if timeout is not None:
        Waiter(world, None, timeout).until_gone({step.key: (NAMESPACES, uid)}, lambda key: None)
    world.run.observer(Event("step", str(step)))
