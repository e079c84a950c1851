"""The command that changes the cluster."""

from typing import Annotated

import typer

from kubeplan.commands.common import Format, FormatOption, PlanFile, seconds, working


def apply(
    context: typer.Context,
    file: PlanFile,
    digest: Annotated[
        str | None, typer.Option(metavar="SHA256", help="Refuse any file but the one with this digest.")
    ] = None,
    ticket: Annotated[str | None, typer.Option(metavar="TEXT", help="A change ticket, for the history.")] = None,
    no_wait: Annotated[
        bool, typer.Option("--no-wait", help="Do not wait for health or deletes. Hooks are still awaited.")
    ] = False,
    timeout: Annotated[
        str, typer.Option(metavar="DURATION", help="The longest wait for one wave, hook or delete.")
    ] = "5m",
    output_format: FormatOption = Format.TEXT,
) -> None:
    """Do exactly what a plan file says, or nothing.

    It reads no Git. If an object in the plan has changed since, it stops before its first write, with exit 3.
    After an interruption, the same command finishes the job, here or on another machine with the key.

    \b
      kubeplan apply shop.plan.json --ticket CHG-1042
    """
    from kubeplan.plan_files import load_plan
    from kubeplan.views.outcome import failure_lines, outcome_json, success_lines
    from kubeplan.views.terminal import print_json, print_lines
    from planner.apply.applying import ApplyFailedError, ApplyOptions, apply_plan

    options = ApplyOptions(not no_wait, seconds(timeout), digest, ticket)
    plan = load_plan(file)
    try:
        with working(context) as workspace:
            deployment = workspace.config.of_plan(plan.app, plan.environment)
            outcome = apply_plan(workspace.world(deployment), plan, options)
    except ApplyFailedError as failure:
        if output_format is Format.JSON:
            print_json(outcome_json(deployment.app, failure.outcome))
        else:
            print_lines(failure_lines(failure.outcome))
        app, command = deployment.app.arguments.split(), context.obj.command
        onward = (
            f"To carry on:  {command('apply', file)}"
            if failure.can_resume
            else f"To plan anew: {command('plan', *app)}"
        )
        back = command("rollback", *app) if failure.can_roll_back else command("plan", *app, "--destroy")
        failure.hint = f"{onward}\nTo go back:   {back} -o rollback.json"
        raise
    if output_format is Format.JSON:
        print_json(outcome_json(deployment.app, outcome))
    else:
        print_lines(success_lines(deployment.app, outcome))
