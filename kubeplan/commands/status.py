"""The `status` command."""

from functools import partial

import typer

from kubeplan.commands.options import All, AppNames, Environment, Format, FormatOption, Selectors, working


def status(
    context: typer.Context,
    apps: AppNames = None,
    every: All = False,
    selectors: Selectors = None,
    environment: Environment = None,
    output_format: FormatOption = Format.TEXT,
) -> None:
    """Show each app's release, whether the cluster still matches it, its health, and whether Git changes it.

    For one app it lists every object; for several, those that need attention. With no app named, it also
    lists the records that no app claims.

    \b
      kubeplan status -l team=web
    """
    from kubeplan.discovery.lookup import add_from_both
    from kubeplan.discovery.unclaimed import Search, telling_of_unclaimed
    from kubeplan.drift.look import look_through
    from kubeplan.drift.survey import exit_code_of, survey
    from kubeplan.drift.unclaimed import unclaimed_beside
    from kubeplan.views.json_reports import StatusReport, print_report
    from kubeplan.views.status import status_json, status_lines
    from kubeplan.views.terminal import print_lines
    from kubeplan.views.unclaimed import unclaimed_json, unclaimed_lines

    with working(context) as workspace:
        add_from_both(workspace, apps or (), environment, uninstalled=True)
        with telling_of_unclaimed(workspace):
            instances = workspace.config.select(apps or (), environment, selectors or ())
        shared = workspace.reading_once(instances)
        surveys = look_through(shared, instances, partial(survey, health=True, git=True))
        search = Search() if apps or selectors else unclaimed_beside(shared, environment, instances, surveys)
    if output_format is Format.JSON:
        print_report(StatusReport, {"apps": list(map(status_json, surveys))} | unclaimed_json(search))
    else:
        print_lines([*status_lines(surveys), *unclaimed_lines(search)])
    raise typer.Exit(exit_code_of(surveys))
