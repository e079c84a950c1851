"""Plans many apps as one: from their sources, to repair their drift, or to destroy them."""

from collections.abc import Callable, Collection, Iterable, Sequence

from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.config.rollout import Rollout
from kubeplan.discovery.lookup import idle_patterns, ignored_settings
from kubeplan.plans.app import departure_request, restoring_request, source_request
from kubeplan.sources.origin import Choice
from kubeplan.workspace.wiring import Workspace
from planner.fleet.plan.apps import FleetApp, FleetRequest
from planner.fleet.plan.graph import reversed_dependencies
from planner.fleet.plan.pipeline import make_fleet_plan
from planner.model.catalog import Resource
from planner.model.fleet import Dependency, FleetPlan, Stage
from planner.model.record import Operation, Record
from planner.plan.options import Options
from planner.plan.request import Request
from planner.ports import World
from planner.rollback.requests import destroy_request

# As `FleetApp.request`, with the workspace and the instance before it.
Asking = Callable[[Workspace, AppInstance, World, Record, tuple[Resource, ...]], Request | None]


def plan_fleet(
    workspace: Workspace,
    instances: Sequence[AppInstance],
    choice: Choice,
    options: Options,
    warnings: Callable[[Workspace], Iterable[object]] = lambda shared: (),
) -> FleetPlan:
    """`warnings` is given the workspace whose listings the apps share."""

    def ask(
        workspace: Workspace, instance: AppInstance, world: World, record: Record, coming: tuple[Resource, ...]
    ) -> Request:
        if instance.state == "left":
            return replace(departure_request(world, record, options), preview=choice.is_preview)
        return source_request(workspace, instance, record, choice, options, coming)

    config, chosen = workspace.config, {instance.app.id for instance in instances}
    others = [each for each in config.instances if each.app.id not in chosen and not each.is_left_alone]
    failures = {
        each.app.id: failure for each in instances if each.state != "left" and (failure := config.failure_of(each))
    }
    instances = [each for each in instances if each.app.id not in failures]
    shared = workspace.reading_once(instances)
    proving = _asked_about_later(workspace, others)
    request = fleet_request(shared, "apply", instances, ask)
    unread = (each.app.id for each in others if each.is_unread)
    request = replace(
        request,
        apps=[replace(app, records_its_commit=app.id in proving) for app in request.apps],
        dependencies={**request.dependencies, **order_of_departures(workspace, instances)},
        outsiders=[fleet_app(shared, each, 0, ask) for each in others],
        failures=failures,
        warnings=[
            *map(str, warnings(shared)),
            *(workspace.side.warnings if workspace.side else ()),
            *ignored_settings(instances),
            *idle_patterns(config),
            *(f"{name} could not be read, and may declare more apps" for name in unread),
        ],
    )
    return make_fleet_plan(workspace.run, request)


def order_of_departures(workspace: Workspace, instances: Sequence[AppInstance]) -> dict[str, list[Dependency]]:
    """Of the apps that have left Git, each goes before those of its stage that it depended on."""
    left = [each for each in instances if each.state == "left"]
    rollout = Rollout(workspace.config.settings.rollout, left)
    before = {
        each.app.id: [
            Dependency(other.app.id, "depends_on")
            for other in rollout.dependencies_of(each)
            if rollout.position_of(other) == rollout.position_of(each)
        ]
        for each in left
    }
    return {name: [] for name in before} | reversed_dependencies(before)


def _asked_about_later(workspace: Workspace, left_out: Collection[AppInstance]) -> set[str]:
    """The instances whose records `require_previous` will read, when these get a plan of their own."""
    rollout = workspace.config.rollout
    later = (each for each in left_out if rollout.stage_of(each).require_previous)
    return {earlier.app.id for each in later for earlier in rollout.predecessors_of(each)}


def plan_fleet_repair(workspace: Workspace, instances: Sequence[AppInstance]) -> FleetPlan:
    def ask(workspace: Workspace, instance: AppInstance, world: World, record: Record, _: object) -> Request | None:
        return restoring_request(world, record) if record.installed else None

    request = fleet_request(workspace.reading_once(instances), "repair", instances, ask)
    return make_fleet_plan(workspace.run, replace(request, stages=list(map(without_soak, request.stages))))


def plan_fleet_destroy(workspace: Workspace, instances: Sequence[AppInstance], options: Options) -> FleetPlan:
    """Stages keep their order, so that staging goes first. Within one, an app goes before those that it depends on."""

    def ask(workspace: Workspace, instance: AppInstance, world: World, record: Record, _: object) -> Request | None:
        return destroy_request(world, record, options) if record.installed or record.unfinished else None

    request = fleet_request(workspace.reading_once(instances), "destroy", instances, ask)
    stage_of = {each.app.id: workspace.config.rollout.position_of(each) for each in workspace.config.instances}
    backwards = {
        name: [each for each in waits if stage_of[each.app] == stage_of[name]]
        for name, waits in reversed_dependencies(request.dependencies).items()
    }
    request = replace(request, stages=list(map(without_soak, request.stages)), dependencies=backwards)
    return make_fleet_plan(workspace.run, request)


def fleet_request(
    workspace: Workspace, operation: Operation, instances: Sequence[AppInstance], ask: Asking
) -> FleetRequest:
    workspace.refuse_one_context_for(instances)
    rollout = workspace.config.rollout
    return FleetRequest(
        operation=operation,
        apps=[fleet_app(workspace, each, rollout.position_of(each), ask) for each in instances],
        stages=rollout.empty_stages(),
        dependencies={
            each.app.id: [Dependency(other.app.id, "depends_on") for other in rollout.dependencies_of(each)]
            for each in workspace.config.instances
        },
    )


def fleet_app(workspace: Workspace, instance: AppInstance, stage: int, ask: Asking) -> FleetApp:
    return FleetApp(
        id=instance.app.id,
        cluster=workspace.cluster_name(instance),
        stage=stage,
        origin=instance.origin,
        world=lambda: workspace.world(instance),
        request=lambda world, record, coming: ask(workspace.reporting_to(world.run), instance, world, record, coming),
    )


def without_soak(stage: Stage) -> Stage:
    return replace(stage, soak_seconds=0, members=[], ahead=[])
