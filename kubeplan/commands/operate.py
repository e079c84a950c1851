"""The commands that keep an eye on the cluster between applies."""

from pathlib import Path
from typing import Annotated

import typer

from kubeplan.commands.common import AppNames, Environment, RichFormat, RichFormatOption, seconds, working
from planner.model.errors import KubeplanError


def drift(
    context: typer.Context,
    apps: AppNames = None,
    environment: Environment = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the plan that repairs one app.")
    ] = None,
    unmanaged: Annotated[
        bool, typer.Option("--unmanaged", help="Also list ownerless objects. They are never deleted.")
    ] = False,
    metrics_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Write Prometheus metrics here.")] = None,
    output_format: RichFormatOption = RichFormat.TEXT,
) -> None:
    """Compare the cluster with the release in service. Exit 2 is drift, and 0 is none.

    It needs only get and list rights, and no state folder. An app that cannot be checked makes the exit 1 or 75.

    \b
      kubeplan drift --metrics-file /var/lib/node_exporter/kubeplan.prom
      kubeplan drift shop -o repair.json
    """
    from kubeplan.plan_files import save_plan
    from kubeplan.planning import plan_repair
    from kubeplan.surveying import exit_code_of, look_at_git, survey
    from kubeplan.views.drift import print_drift
    from kubeplan.views.terminal import print_lines
    from planner.plan.file import encode_plan

    with working(context, quiet=True) as workspace:
        settings = workspace.config.settings.drift
        workspace.do_without_state(remembering=bool(settings.webhook_ref))
        deployments = workspace.config.select(apps or (), environment)
        if output and len(deployments) > 1:
            raise KubeplanError("-o saves the repair of one app", hint="Name the app, and its environment with -e.")
        surveys = [look_at_git(workspace, each, survey(workspace, each, unmanaged=unmanaged)) for each in deployments]
        for found in (found for found in surveys if not found.record.installed and not found.error):
            found.error = KubeplanError("it has no release in service")
        print_drift(surveys, output_format)
        if metrics_file:
            from kubeplan.views.metrics import metrics_text

            save_plan(metrics_text(surveys), metrics_file)
        if output and not surveys[0].error:
            save_plan(encode_plan(plan_repair(workspace, deployments[0])), output)
            advice = f"To repair it, run: {context.obj.command('apply', output)}"
            print_lines([[advice]] if surveys[0].changes else [], error=True)
        if settings.webhook_ref:
            from kubeplan.notifying import notify

            workspace.run.map(lambda found: notify(workspace, settings, found), surveys)
    raise typer.Exit(exit_code_of(surveys) or (2 if any(found.changes for found in surveys) else 0))


def watch(
    context: typer.Context,
    apps: AppNames = None,
    environment: Environment = None,
    interval: Annotated[str, typer.Option(metavar="DURATION", help="How often to look at Git.")] = "180s",
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="[HOST:]PORT",
            help="Serve the status page, metrics and the Git webhook. The default host is loopback.",
        ),
    ] = None,
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="The longest wait for one wave, hook or delete.")
    ] = "5m",
) -> None:
    """Reconcile until stopped, with nothing installed in the cluster.

    It acts at start, at each interval, on a Git webhook, when a managed object changes and when the config does.
    It writes only what an app's `sync` settings allow; otherwise it saves the plan for review.

    \b
      kubeplan watch --listen 8080
    """
    from kubeplan.watching.loop import Watcher

    if seconds(interval) <= 0:
        raise typer.BadParameter("--interval must be more than 0")
    with working(context, quiet=True) as workspace:
        watcher = Watcher(workspace, apps or (), environment, seconds(interval), seconds(timeout))
        if listen is None:
            watcher.run()
            return
        from kubeplan.watching.server import serving

        with serving(watcher, listen):
            watcher.run()
