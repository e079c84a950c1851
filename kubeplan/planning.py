"""Plans one app from its source."""

from kubeplan.config.loading import Deployment
from kubeplan.sources import Choice, render_app
from kubeplan.workspace import Workspace
from planner.model.plan import Plan
from planner.plan.draft import Options
from planner.plan.planning import Request, make_plan
from planner.plan.releases import destroy_request
from planner.record.reading import load_record


def plan_app(
    workspace: Workspace, deployment: Deployment, choice: Choice, options: Options, *, destroy: bool = False
) -> Plan:
    world = workspace.world(deployment)
    record = load_record(world)
    if destroy:
        return make_plan(world, record, destroy_request(world, record, options))
    fresh = options.refresh or bool(options.regenerate)
    source, rendering = render_app(
        workspace, deployment, choice, workspace.cluster(deployment), is_upgrade=record.installed, fresh=fresh
    )
    return make_plan(world, record, Request("apply", source, rendering, options, choice.is_preview))
