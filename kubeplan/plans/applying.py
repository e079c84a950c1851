"""Applies a plan of either kind under the rules that the config has now."""

import copy
from collections.abc import Sequence

from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.discovery.lookup import add_from_plan
from kubeplan.workspace.wiring import Workspace
from planner.apply.eligibility import is_resume
from planner.apply.pipeline import ApplyOptions
from planner.fleet.apply.outcome import FleetOutcome
from planner.fleet.apply.pipeline import apply_fleet
from planner.fleet.previous import check_previous, needs_proof
from planner.model.errors import KubeplanError
from planner.model.fleet import FleetPlan, Stage
from planner.model.plan import Plan
from planner.ports import World
from planner.record.reader import load_record
from providers.system.processes import allow_many_open_files


def with_rules(workspace: Workspace, instance: AppInstance, options: ApplyOptions) -> ApplyOptions:
    """The options for one app's plan, with its approval policy and `require_previous`."""

    def admit(plan: Plan) -> None:
        required = _required_before(workspace, instance) if needs_proof(plan) else []
        if required and not is_resume(plan, load_record(workspace.world(instance))):
            for earlier in required:
                check_previous(plan, replace(workspace.world_in_place(earlier), run=workspace.run.only_warnings()))

    def approvers(plan: Plan) -> list[str]:
        planned = workspace.config.including_planned(plan).of_plan(plan.app, plan.environment)
        return workspace.config.approval_policy(planned, plan)(plan)

    return replace(options, approvers=approvers, admit=admit)


def _required_before(workspace: Workspace, instance: AppInstance) -> Sequence[AppInstance]:
    rollout = workspace.config.rollout
    return rollout.predecessors_of(instance) if rollout.stage_of(instance).require_previous else []


def apply_fleet_plan(
    workspace: Workspace, fleet: FleetPlan, options: ApplyOptions, stage: str | None = None
) -> FleetOutcome:
    workspace = copy.copy(workspace)  # the apps of a plan cannot be rendered, so the caller keeps its own
    add_from_plan(workspace, fleet)
    allow_many_open_files()  # each lock takes one
    return apply_fleet(fleet, _Settings(workspace, fleet), workspace.keys, options, workspace.run, stage=stage)


class _Settings:
    def __init__(self, workspace: Workspace, fleet: FleetPlan) -> None:
        self._fleet = fleet
        self._instances = {instance.app.id: instance for instance in workspace.config.instances}
        members = [each for name, each in self._instances.items() if name in fleet.members]
        workspace.refuse_one_context_for(members)
        self._workspace = workspace.pooling_secrets([each for each in members if fleet.members[each.app.id].writes])

    def _instance(self, app: str) -> AppInstance:
        if app not in self._instances:
            raise KubeplanError(f"{self._workspace.config.file} no longer has {app}")
        return self._instances[app]

    def world(self, app: str) -> World:
        instance = self._instance(app)
        return (
            self._workspace.world(instance) if app in self._fleet.members else self._workspace.world_in_place(instance)
        )

    def approvers(self, app: str, plan: FleetPlan) -> list[str]:
        return self._workspace.config.approval_policy(self._instance(app), plan.plan_of[app])(plan)

    def stages(self) -> list[Stage]:
        return self._workspace.config.rollout.empty_stages()

    def position_of(self, app: str) -> int:
        return self._workspace.config.rollout.position_of(self._instance(app))

    def required_before(self, app: str) -> list[str]:
        return [each.app.id for each in _required_before(self._workspace, self._instance(app))]
