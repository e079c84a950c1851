"""Makes a plan: the target against the cluster, given what was last applied."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from planner.generated.kept_values import keep_generated_values
from planner.model.errors import RefusedError
from planner.model.objects import Doc, ObjectKey, select_one
from planner.model.plan import Awaited, Plan, naming
from planner.model.record import Record
from planner.plan.assembly import assemble
from planner.plan.changes import decide_change
from planner.plan.context import Context, known_secrets
from planner.plan.decisions import Changed, Decision, Invalid, Kept, Proposal, Refused, Released
from planner.plan.deletes import decide_removals
from planner.plan.deprecations import deprecated_apis
from planner.plan.draft import Draft, collect
from planner.plan.dry_run import Predictor
from planner.plan.excuses import Upcoming
from planner.plan.hooks import decide_hook, earlier_runs
from planner.plan.namespaces import decide_namespaces, missing_namespaces
from planner.plan.neighbours import Neighbours
from planner.plan.obstacles import Obstacles
from planner.plan.order import in_order
from planner.plan.preparation import Prepared, prepare
from planner.plan.prerequisites import with_prerequisites
from planner.plan.proposals import pass_the_gate
from planner.plan.renaming import with_rename
from planner.plan.request import Request, occasion_of, runs_hooks
from planner.plan.unchanged import as_last_applied
from planner.plan.withholding import check_selectors, decide_left_out, decide_skipped_hooks, held_by_their_owners
from planner.plan.without_dry_run import misfits
from planner.planfile.codec import finish_plan
from planner.policy.judgement import judged
from planner.ports import World
from planner.record.baseline import Baseline
from planner.target.desired import Target


def make_plan(world: World, record: Record, request: Request) -> Plan:
    return plan_with_context(world, record, request)[0]


def plan_with_context(world: World, record: Record, request: Request) -> tuple[Plan, Context]:
    """The plan, and what it was made from."""
    prepared = prepare(world, record, request)
    check_selectors([prepared])
    return plan_from(prepared, Neighbours())


def plan_from(prepared: Prepared, neighbours: Neighbours) -> tuple[Plan, Context]:
    world, request, baseline, live = prepared.world, prepared.request, prepared.baseline, prepared.live
    record, options = baseline.record, request.options
    # A copy, as generated values go into it, and a fleet may decide on an app twice.
    target = replace(prepared.target, objects=dict(prepared.target.objects), hooks=list(prepared.target.hooks))
    if request.is_rendered:
        _refuse_an_empty_render(prepared, neighbours)
    for selector in () if target.problems else options.replace:
        select_one(selector, target.objects, "the declared objects")
    generated = keep_generated_values(target, baseline, live, options.regenerate) if request.is_rendered else []
    secrets = known_secrets(world, baseline, target, live)
    context = Context(
        world=world,
        baseline=baseline,
        live=live,
        options=options,
        secrets=secrets,
        is_chart="helm" in request.rendering.programs,
        neighbours=neighbours,
    )

    prepared = replace(prepared, target=target, reach=prepared.reach.beside(neighbours, prepared.known_objects))
    draft = collect(_decide(context, prepared), secrets, target.problems)
    generated = [item for item in generated if not prepared.reach.why_left_out(item.key)]
    draft = replace(draft, awaited=_unfinished(record, target, live, draft))
    draft = in_order(draft, target.objects, world.app.record_namespace)
    warnings = deprecated_apis(world, live) if options.refresh else []
    if world.health_rules and request.is_rendered:
        warnings += world.health_rules.unused([*target.objects, *(hook.key for hook in target.hooks)])
    request = replace(request, warnings=[*request.warnings, *warnings])
    plan = with_rename(assemble(world, baseline, request, target, draft, generated), world, record, live)
    if not plan.declared and (plan.operation == "destroy" or world.configured.is_unclaimed):
        plan = replace(plan, configured=world.configured)
    return finish_plan(plan if options.report_only else judged(world.policy, plan), world.keys), context


def _decide(context: Context, prepared: Prepared) -> list[Decision]:
    world, record, request = context.world, context.baseline.record, prepared.request
    target = prepared.within_reach()
    destroying = request.operation == "destroy"
    missing = [] if destroying else missing_namespaces(world, target, context.live)
    upcoming = _upcoming(context, prepared, missing)
    predictor = Predictor(world, upcoming, context.options)
    staying = _staying(prepared.target, context.baseline, request)
    left_out = decide_left_out(context, prepared, staying)
    staying |= {decision.key for decision in left_out}

    outcomes = [*decide_namespaces(context, target, missing), *_decide_declared(context, target, predictor)]
    outcomes += misfits(context, target.objects.values(), outcomes, upcoming.changing_kinds, prepared.target.unread)
    outcomes += [*left_out, *held_by_their_owners(context, target)]
    is_sound = not target.problems and not any(isinstance(outcome, Invalid) for outcome in outcomes)
    if is_sound and (request.operation != "repair" or record.is_unconfirmed):
        outcomes += decide_removals(
            context, staying, _spared(target, context.baseline, request), request.let_go, destroying=destroying
        )
    decisions = pass_the_gate(context, outcomes, staying, destroying=destroying)

    changes = [decision.change for decision in decisions if isinstance(decision, Changed)]
    if context.options.hooks and runs_hooks(record, request, prepared.target, changes):
        occasion = occasion_of(record, request, changes)
        decisions += decide_skipped_hooks(prepared, occasion)
        hooks = world.run.map(lambda hook: decide_hook(context, predictor, hook, occasion), target.hooks)
        decisions += misfits(context, target.hooks, filter(None, hooks), upcoming.changing_kinds)
        staying |= {decision.key for decision in decisions if isinstance(decision, Kept | Released)}
        decisions += pass_the_gate(context, list(filter(None, hooks)), staying, destroying=destroying)
    return [*with_prerequisites(decisions), *_outside_the_scope(context, target, decisions)]


def _refuse_an_empty_render(prepared: Prepared, neighbours: Neighbours) -> None:
    target, baseline, request = prepared.target, prepared.baseline, prepared.request
    if target.objects or target.unread or target.problems or request.options.report_only:
        return
    objects = [key for key, entry in baseline.entries.items() if entry.role == "object"]
    if neighbours.managers and baseline.record.installed and all(key in neighbours.declared for key in objects):
        return  # all that it had has gone to other apps
    if objects or not target.hooks:
        raise RefusedError(
            f"{request.origin.source.source} declares no objects{' but hooks' if target.hooks else ''}",
            hint="To empty the app, plan with --destroy.",
        )


def _upcoming(context: Context, prepared: Prepared, missing: list[ObjectKey]) -> Upcoming:
    target, neighbours = prepared.target, context.neighbours
    return Upcoming(
        new={*missing, *prepared.new_objects(), *neighbours.new},
        changing_kinds={*prepared.changing_definitions().values(), *neighbours.changing_kinds},
        changing_schemas={*prepared.changing_schemas(), *neighbours.changing_schemas},
        obstacles=Obstacles(context.world.cluster.catalog(), target.objects, context.live),
        services=[key for key in target.objects if key.kind == "Service"],
    )


def _decide_declared(context: Context, target: Target, predictor: Predictor) -> list[Decision | Proposal]:
    unchanged = {key: as_last_applied(context, desired) for key, desired in target.objects.items()}
    rest = [target.objects[key] for key, decision in unchanged.items() if decision is None]
    if rest:
        context.world.run.stage("Comparing", total=len(rest))
    decided = context.world.run.map(lambda desired: decide_change(context, predictor, desired), rest, counted=True)
    return [*filter(None, unchanged.values()), *decided]


def _staying(target: Target, baseline: Baseline, request: Request) -> set[ObjectKey]:
    """The keys of the objects that this plan must not remove.

    What hooks left stays until their next run, or until the app goes.
    """
    hooks = [
        hook for hook in target.hooks if request.operation != "destroy" or (hook.hook and hook.hook.phases("destroy"))
    ]
    earlier = {entry.key for hook in hooks for entry in earlier_runs(hook, baseline)}
    return target.objects.keys() | {hook.key for hook in hooks} | earlier


def _spared(target: Target, baseline: Baseline, request: Request) -> dict[ObjectKey, str]:
    """The objects that are not to be deleted, each with the reason."""
    if request.is_rendered:
        return dict.fromkeys(target.skipped, "Git still has it, marked never to be applied")
    if request.operation == "destroy":
        return {}
    # A recorded release does not say why an object was kept, and that reason may still hold.
    kept = (key for key, entry in baseline.entries.items() if entry.role == "kept" and key not in baseline.intents)
    return dict.fromkeys(kept, "an earlier release kept it")


def _outside_the_scope(context: Context, target: Target, decisions: list[Decision]) -> Iterator[Refused]:
    for decision in decisions:
        key = decision.key
        is_let_go = isinstance(decision, Changed | Released) and key in context.live and key not in target.objects
        if is_let_go and (why := context.world.app.scope.violation(key)):
            yield Refused(key=key, api_version=decision.api_version, why=why)


def _unfinished(record: Record, target: Target, live: Mapping[ObjectKey, Doc], draft: Draft) -> list[Awaited]:
    """The unchanged objects whose health is still to be awaited.

    What a failed apply wrote may now match Git, but it is in service only once it is healthy.
    """
    if not record.unfinished:
        return []
    in_service = {entry.key: entry.body for entry in record.index.release_objects()}
    return [
        Awaited(**naming(key, live[key]["apiVersion"]), uid=live[key]["metadata"]["uid"])
        for key in draft.unchanged
        if key in live and in_service.get(key) != target.objects[key].hash
    ]
