"""The commands that make a plan."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperCommand

from kubeplan.commands.options import (
    All,
    AppName,
    ArtifactFile,
    BranchRepository,
    ConfigRef,
    Environment,
    FleetNames,
    Full,
    Ref,
    RichFormat,
    RichFormatOption,
    Selectors,
    Worktree,
    working,
)

if TYPE_CHECKING:
    from kubeplan.workspace.wiring import Workspace
    from planner.model.fleet import AnyPlan

Output = Annotated[
    Path | None,
    typer.Option(
        "--output", "--out", "-o", metavar="FILE", help="Where to save the plan. Default: in the state folder."
    ),
]
AllowDataLoss = Annotated[
    bool, typer.Option("--allow-data-loss", help="Allow changes that delete volumes, a Namespace or a CRD.")
]
ReplaceOption = Annotated[
    list[str] | None,
    typer.Option(
        "--replace", metavar="KIND/NAME", help="Allow deleting and creating this object, if it cannot be updated."
    ),
]
TakeOver = Annotated[bool, typer.Option("--take-over", help="Allow taking objects that another app owns.")]
NoHooks = Annotated[bool, typer.Option("--no-hooks", help="Leave hooks out of the plan.")]
DetailedExitcode = Annotated[bool, typer.Option("--detailed-exitcode", help="Exit 2 if the plan changes anything.")]


class PlanCommand(TyperCommand):
    """Takes a `--forget` that names no object for `--forget all`. Typer has no option whose value may be left out."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        pairs = zip(args, [*args[1:], "--"], strict=False)
        words = ["--forget=all" if word == "--forget" and after.startswith("-") else word for word, after in pairs]
        return super().parse_args(ctx, words)


def plan(
    context: typer.Context,
    names: FleetNames = None,
    every: All = False,
    selectors: Selectors = None,
    environment: Environment = None,
    output: Output = None,
    ref: Ref = None,
    config_ref: ConfigRef = None,
    descriptor: Annotated[
        Path | None, typer.Option("--file", "-f", metavar="DESCRIPTOR", help="What CI wants deployed.")
    ] = None,
    worktree: Worktree = False,
    preview: Annotated[
        str | None,
        typer.Option(metavar="REF", help="Show what merging any ref, such as a pull request's, would change."),
    ] = None,
    repository: BranchRepository = None,
    target: Annotated[
        list[str] | None, typer.Option(metavar="KIND/NAME", help="Plan only this object. The rest stays pending.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="KIND/NAME", help="Plan all but this object, which stays pending.")
    ] = None,
    destroy: Annotated[bool, typer.Option("--destroy", help="Delete everything that the app owns.")] = False,
    forget: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[KIND/NAME|all]", help="Let go of an object instead of deleting it. With no name, of every one."
        ),
    ] = None,
    record_namespace: Annotated[
        str | None,
        typer.Option(metavar="NAMESPACE", help="With --destroy: where the record is, of an app that left the config."),
    ] = None,
    regenerate: Annotated[
        list[str] | None, typer.Option(metavar="KIND/NAME[#PATH]|all", help="Make a chart's generated values anew.")
    ] = None,
    allow_data_loss: AllowDataLoss = False,
    replace: ReplaceOption = None,
    take_over: TakeOver = False,
    no_hooks: NoHooks = False,
    new_copy: Annotated[
        bool, typer.Option("--new-copy", help="Allow a first install beside this app's copy in another namespace.")
    ] = False,
    refresh: Annotated[
        bool, typer.Option("--refresh", help="Use no cache, and ask the server about every object.")
    ] = False,
    detailed_exitcode: DetailedExitcode = False,
    full: Full = False,
    output_format: RichFormatOption = RichFormat.TEXT,
) -> None:
    """Compare Git with the cluster, and save the difference as a plan.

    It changes nothing. The file holds no readable secret, so it can go on a ticket. With --all, -l or several names,
    it is one fleet plan for all those apps on all their clusters.

    \b
      kubeplan plan shop -o shop.plan.json
      kubeplan plan --all -o fleet.json
      kubeplan plan -l team=web -e staging
      kubeplan plan --worktree              preview uncommitted edits; cannot be applied
      kubeplan plan --all --preview refs/pull/7/head
      kubeplan plan --destroy -o gone.json
      kubeplan plan old --destroy --forget  retire an app, and leave its objects running
    """
    from kubeplan.discovery.lookup import add_from_git, fleet_from_git
    from kubeplan.plans.app import from_descriptor, plan_app
    from kubeplan.sources.origin import Choice
    from planner.plan.options import Options

    if sum(map(bool, (ref, worktree, preview, destroy))) > 1:
        raise typer.BadParameter("--ref, --worktree, --preview and --destroy exclude one another")
    if destroy and (target or exclude):
        raise typer.BadParameter("--destroy is of a whole app; to delete one object, remove it from Git")
    is_fleet = every or bool(selectors) or len(names or ()) > 1
    if is_fleet and descriptor:
        raise typer.BadParameter("a descriptor names one app, so it excludes --all, -l and several names")
    if record_namespace and not (destroy and names):
        raise typer.BadParameter("--record-namespace goes with --destroy and an app's name")
    forgets_all = "all" in (forget or ())
    options = Options(
        forget=tuple(each for each in forget or () if each != "all"),
        forget_all=forgets_all,
        target=tuple(target or ()),
        exclude=tuple(exclude or ()),
        regenerate=tuple(regenerate or ()),
        replace=tuple(replace or ()),
        allow_data_loss=allow_data_loss,
        take_over=take_over,
        new_copy=new_copy,
        refresh=refresh,
        hooks=not (no_hooks or (destroy and forgets_all)),
    )
    if repository and not (worktree or preview):
        raise typer.BadParameter("--repository goes with --preview or --worktree")
    choice = Choice(ref=ref, worktree=worktree, preview=preview, config_ref=config_ref)
    with working(context) as workspace, ExitStack() as cleanup:
        app = names[0] if names else None
        if descriptor:
            app, environment, choice = from_descriptor(workspace, descriptor, app, environment, choice)
            names = [app]
        if choice.is_preview:
            from kubeplan.previews.planning import previewing

            workspace, choice = cleanup.enter_context(
                previewing(workspace, choice, names or (), environment, repository)
            )
        if destroy:
            from kubeplan.discovery.retiring import add_to_destroy

            add_to_destroy(workspace, names or (), environment, record_namespace, take_over=take_over)
        made: AnyPlan
        if is_fleet:
            from kubeplan.discovery.unclaimed import telling_of_unclaimed, unclaimed_records
            from kubeplan.plans.fleet import plan_fleet, plan_fleet_destroy

            if destroy:
                instances = workspace.config.select(names or (), environment, selectors or ())
                made = plan_fleet_destroy(workspace, instances, options)
            else:
                is_whole = not (names or selectors or choice.is_preview)
                with telling_of_unclaimed(workspace):
                    instances = fleet_from_git(workspace, names or (), environment, selectors or (), choice)

                def unclaimed(shared: "Workspace") -> Sequence[object]:
                    return unclaimed_records(shared, environment).found if is_whole else []

                made = plan_fleet(workspace, instances, choice, options, unclaimed)
        else:
            if not destroy:
                add_from_git(workspace, [app], environment, choice)
            instance = workspace.config.one(app, environment, hint="For one plan of them all, add --all.")
            made = plan_app(workspace, instance, choice, options, destroy=destroy)
    present(context, workspace, made, output, output_format, full=full, detailed_exitcode=detailed_exitcode)


def rollback(
    context: typer.Context,
    app: AppName = None,
    environment: Environment = None,
    to: Annotated[int | None, typer.Option(metavar="SERIAL", help="A release from `kubeplan history`.")] = None,
    undo: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take back every app that this plan touched, in reverse order.")
    ] = None,
    output: Output = None,
    allow_data_loss: AllowDataLoss = False,
    replace: ReplaceOption = None,
    take_over: TakeOver = False,
    no_hooks: NoHooks = False,
    detailed_exitcode: DetailedExitcode = False,
    full: Full = False,
    output_format: RichFormatOption = RichFormat.TEXT,
) -> None:
    """Plan the return to an earlier release.

    Without --to, that is the last healthy release whose objects differ; after a failed apply, the one still in service.
    It needs no Git, and works on any machine with the key.

    \b
      kubeplan rollback shop -o back.json && kubeplan apply back.json
      kubeplan rollback --undo fleet.json -o undo.json
    """
    from kubeplan.discovery.lookup import add_from_records
    from planner.plan.options import Options
    from planner.plan.pipeline import make_plan
    from planner.record.reader import load_record
    from planner.rollback.requests import rollback_request

    if undo and to is not None:
        raise typer.BadParameter("--undo and --to exclude one another")
    if undo and output and output.exists() and undo.exists() and output.samefile(undo):
        raise typer.BadParameter("-o would overwrite the plan that is to be undone")
    options = Options(
        replace=tuple(replace or ()), allow_data_loss=allow_data_loss, take_over=take_over, hooks=not no_hooks
    )
    with working(context) as workspace:
        made: AnyPlan
        if undo:
            from kubeplan.plans.storage import open_plan
            from kubeplan.plans.undo import plan_undo

            done = open_plan(undo).plan
            workspace.config = workspace.config.including_planned(done)
            chosen = workspace.config.select([app] if app else [], environment) if app or environment else None
            only = {each.app.id for each in chosen} if chosen else None
            made = plan_undo(workspace, done, options, only)
        else:
            add_from_records(workspace, [app], environment)
            world = workspace.world(workspace.config.one(app, environment))
            record = load_record(world)
            made = make_plan(world, record, rollback_request(world, record, to, options))
    present(context, workspace, made, output, output_format, full=full, detailed_exitcode=detailed_exitcode)


def promote(
    context: typer.Context,
    source: Annotated[str, typer.Option("--from", metavar="ENV", help="Where the release was tested.")],
    destination: Annotated[str, typer.Option("--to", metavar="ENV", help="Where it should run.")],
    app: AppName = None,
    output: Output = None,
    config_ref: ConfigRef = None,
    artifact: ArtifactFile = None,
    allow_data_loss: AllowDataLoss = False,
    replace: ReplaceOption = None,
    take_over: TakeOver = False,
    no_hooks: NoHooks = False,
    detailed_exitcode: DetailedExitcode = False,
    full: Full = False,
    output_format: RichFormatOption = RichFormat.TEXT,
) -> None:
    """Plan exactly the artifact that runs in one environment for another, with that one's environment file.

    \b
      kubeplan promote shop --from test --to prod -o prod.json
    """
    from kubeplan.discovery.lookup import add_as_promoted
    from kubeplan.plans.app import plan_promotion
    from planner.plan.options import Options

    with working(context) as workspace:
        tested = add_as_promoted(workspace, app, source)
        target = workspace.config.one(tested.app.name, destination)
        options = Options(
            replace=tuple(replace or ()), allow_data_loss=allow_data_loss, take_over=take_over, hooks=not no_hooks
        )
        made = plan_promotion(workspace, tested, target, config_ref, artifact, options)
    present(context, workspace, made, output, output_format, full=full, detailed_exitcode=detailed_exitcode)


def present(
    context: typer.Context,
    workspace: "Workspace",
    made: "AnyPlan",
    output: Path | None,
    output_format: RichFormat,
    *,
    full: bool,
    detailed_exitcode: bool,
) -> None:
    """Saves a plan, prints it, and says what comes next."""
    from kubeplan.plans.storage import encoded, save_plan
    from kubeplan.views.plan.formats import print_plan
    from kubeplan.views.terminal import Line, Span, print_lines
    from planner.fleet.denials import refuse_denied_in
    from planner.model.fleet import FleetPlan
    from planner.model.plan import Plan

    data = encoded(made)
    file = output or (None if made.preview else workspace.default_plan_file(made))
    if file:
        save_plan(data, file)
    next_step: list[Line] = [["This is a preview and cannot be applied."]]
    if isinstance(made, FleetPlan) and not made.preview and not any(each.writes for each in made.members.values()):
        next_step = [[f"Saved to {file}. There is nothing to apply."]]
    elif isinstance(made, Plan) and not made.preview and made.is_empty and made.pending and not made.awaited:
        next_step = [[f"Saved to {file}. It would write no object."]]
    elif file and not made.preview:
        purpose = "To record this commit as the release in service" if made.is_empty else "To apply exactly this"
        next_step = [[f"Saved to {file}. {purpose}, run:"], ["  ", Span(context.obj.command("apply", file), "bold")]]
    print_plan(made, data, output_format, full=full)
    print_lines([[], *next_step], error=output_format is not RichFormat.TEXT)
    refuse_denied_in(made)
    if detailed_exitcode and not made.is_empty:
        raise typer.Exit(2)
