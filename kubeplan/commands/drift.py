"""The `drift` command."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kubeplan.commands.options import All, AppNames, Environment, RichFormat, RichFormatOption, Selectors, working
from planner.model.errors import KubeplanError
from planner.model.wording import some

if TYPE_CHECKING:
    from kubeplan.config.instance import AppInstance
    from kubeplan.drift.survey import Survey
    from kubeplan.workspace.wiring import Workspace


def drift(
    context: typer.Context,
    apps: AppNames = None,
    every: All = False,
    selectors: Selectors = None,
    environment: Environment = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the plan that repairs the drift.")
    ] = None,
    unmanaged: Annotated[
        bool, typer.Option("--unmanaged", help="Also list ownerless objects. They are never deleted.")
    ] = False,
    metrics_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Write Prometheus metrics here.")] = None,
    output_format: RichFormatOption = RichFormat.TEXT,
) -> None:
    """Compare the cluster with the release in service. Exit 2 is drift, and 0 is none.

    It needs only get and list rights, and no state folder. An app that cannot be checked makes the exit 1 or 75.
    With --all, -l or several apps, -o saves one fleet plan for those that drifted. With no app named,
    it also lists the records that no app claims, which never change the exit code.

    \b
      kubeplan drift --metrics-file /var/lib/node_exporter/kubeplan.prom
      kubeplan drift shop -o repair.json
      kubeplan drift -l tier=prod -o repair.json
    """
    from kubeplan.discovery.lookup import add_from_both
    from kubeplan.discovery.unclaimed import Search, telling_of_unclaimed
    from kubeplan.drift.look import look_through
    from kubeplan.drift.survey import NO_RELEASE, exit_code_of, survey
    from kubeplan.drift.unclaimed import unclaimed_beside
    from kubeplan.plans.storage import save_plan
    from kubeplan.views.drift_report import Check, print_drift
    from kubeplan.views.layout import layout_of

    with working(context, quiet=True) as workspace:
        settings = workspace.config.settings.drift
        workspace.do_without_state(remembering=bool(settings.webhook_ref))
        add_from_both(workspace, apps or (), environment, uninstalled=False)
        with telling_of_unclaimed(workspace):
            instances = workspace.config.select(apps or (), environment, selectors or ())
        if output:
            workspace.refuse_one_context_for(instances)
        shared = workspace.reading_once(instances)
        surveys = look_through(shared, instances, partial(survey, unmanaged=unmanaged, git=True))
        search = Search() if apps or selectors else unclaimed_beside(shared, environment, instances, surveys)
        for found in surveys:
            if not found.record.installed and not found.error:
                found.error = KubeplanError(NO_RELEASE)
        check = Check(surveys, search, layout_of(workspace, instances), context.obj.command, datetime.now(UTC))
        if output_format is RichFormat.HTML:
            from kubeplan.views.drift_page import drift_html

            print(drift_html(check), end="")
        else:
            print_drift(check, output_format)
        if metrics_file:
            from kubeplan.views.metrics import metrics_text

            save_plan(metrics_text(surveys), metrics_file)
        if output:
            as_fleet = every or bool(selectors) or len(instances) > 1
            _save_repair(context, workspace, list(zip(instances, surveys, strict=True)), output, as_fleet=as_fleet)
        if settings.webhook_ref:
            from kubeplan.views.drift_webhook import notify

            workspace.run.map(lambda found: notify(workspace, settings, found), surveys)
    raise typer.Exit(exit_code_of(surveys) or (2 if any(found.changes for found in surveys) else 0))


def _save_repair(
    context: typer.Context,
    workspace: "Workspace",
    apps: list[tuple["AppInstance", "Survey"]],
    file: Path,
    *,
    as_fleet: bool,
) -> None:
    """Saves the repair of the apps that could be checked.

    If none drifted, the plan is empty, so that the file does not go on holding an earlier repair.
    """
    from kubeplan.plans.app import plan_repair
    from kubeplan.plans.fleet import plan_fleet_repair
    from kubeplan.plans.storage import encoded, save_plan
    from kubeplan.views.terminal import print_lines
    from planner.model.fleet import FleetPlan
    from planner.model.steps import steps_of

    checked = [(instance, found) for instance, found in apps if not found.error]
    drifted = [instance for instance, found in checked if found.changes]
    # The repair of an app whose last apply failed is a rollback, which nothing but drift may bring about here.
    members = drifted or [instance for instance, found in checked if not (as_fleet and found.record.unfinished)]
    if not members:
        workspace.run.warn(f"{file} was not written: there is no app to plan a repair for")
        return
    plan = plan_fleet_repair(workspace, members) if as_fleet else plan_repair(workspace, members[0])
    save_plan(encoded(plan), file)
    if left_out := [found.app.id for _, found in apps if found.error]:
        workspace.run.warn(f"{file} leaves out what could not be checked: {some(left_out)}")
    for member in plan.plans if isinstance(plan, FleetPlan) else [plan]:
        if member.operation == "rollback":
            steps = [str(step) for step in steps_of(member)]
            workspace.run.warn(f"the last apply of {member.id} failed, so {file} rolls it back: {some(steps)}")
    if drifted:
        print_lines([[f"To repair it, run: {context.obj.command('apply', file)}"]], error=True)
