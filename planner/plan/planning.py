"""Makes a plan: the target against the cluster, given what was last applied."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from planner.diff.sealing import Sealer
from planner.model.catalog import kind_defined_by
from planner.model.errors import RefusedError
from planner.model.objects import CRD, Doc, ObjectKey
from planner.model.plan import Awaited, Plan, naming
from planner.model.record import Record
from planner.plan.assembling import assemble
from planner.plan.baseline import Baseline
from planner.plan.contents import needs
from planner.plan.draft import Draft
from planner.plan.examining import Examiner
from planner.plan.file import finish_plan
from planner.plan.generated import keep_generated_names, keep_generated_values
from planner.plan.hooks import HookPlanner, remains_of
from planner.plan.live import read_as
from planner.plan.namespaces import plan_namespaces
from planner.plan.ordering import put_in_order
from planner.plan.prediction import Predictor, Upcoming
from planner.plan.recall import Recall
from planner.plan.removal import Remover
from planner.plan.request import Request, occasion_of, runs_hooks
from planner.plan.settling import Settler
from planner.plan.target import Target, build_target
from planner.ports import World


def make_plan(world: World, record: Record, request: Request) -> Plan:
    return plan_with_live(world, record, request)[0]


def plan_with_live(world: World, record: Record, request: Request) -> tuple[Plan, dict[ObjectKey, Doc]]:
    """The plan, and the live objects that it was made from."""
    baseline = Baseline(world, record)
    target, live = _target_and_live(world, baseline, request)
    draft = Draft(problems=target.problems)
    generated = keep_generated_values(target, baseline, live, request.options.regenerate) if request.is_rendered else []
    missing = set() if request.operation == "destroy" else plan_namespaces(world, target, live, draft)
    predictor = Predictor(world, _upcoming(target, baseline, live, missing))

    shared = world, baseline, live, request.options, draft
    _plan_declared(world, target, Settler(*shared), Examiner(*shared, predictor))
    if not draft.problems and request.operation != "repair":
        Remover(*shared, request.operation == "destroy").plan(_staying(target, baseline, request))
    if request.options.hooks and runs_hooks(record, request, target, draft):
        planner, occasion = HookPlanner(*shared, predictor), occasion_of(record, request, draft)
        world.run.map(lambda hook: planner.plan(hook, occasion), target.hooks)
    _await_unfinished(record, target, live, draft)
    _guard(world, target, live, draft)
    draft.raise_if_unsound()
    put_in_order(draft, target.objects, world.app.record_namespace)
    return finish_plan(assemble(world, baseline, request, target, draft, generated), world.keys), live


def _target_and_live(world: World, baseline: Baseline, request: Request) -> tuple[Target, dict[ObjectKey, Doc]]:
    """The server lists what the record names while the target is built. What is new in it is read afterwards."""
    world.run.stage("Reading the cluster")
    recorded = {key: known.api_version for key, known in (baseline.intents | baseline.entries).items()}
    world.cluster.catalog()  # once, before two threads want it
    with ThreadPoolExecutor(1) as background:
        early = background.submit(read_as, world, recorded)
        target = _target(world, baseline, request)
    named = [*target.objects.values(), *(hook for hook in target.hooks if hook.body["metadata"].get("name"))]
    declared = {wanted.key: wanted.resource.api_version for wanted in named}
    rest = {key: version for key, version in declared.items() if recorded.get(key) != version}
    if rest.keys() & recorded.keys():  # under the version that Git has left, they may not even be readable
        return target, read_as(world, recorded | declared)
    return target, early.result() | read_as(world, rest)


def _target(world: World, baseline: Baseline, request: Request) -> Target:
    sealer, recall = Sealer(world.app, world.keys), Recall(world, baseline.record, refresh=request.options.refresh)
    target = build_target(world.app, request.rendering.manifests, world.cluster.catalog(), sealer, recall)
    target.problems += request.rendering.problems
    if request.is_rendered:
        if not target.objects and not target.hooks and not target.problems:
            raise RefusedError(
                f"{request.origin.source.source} declares no objects", hint="To empty the app, plan with --destroy."
            )
        keep_generated_names(target, baseline)
    outside = [
        why for wanted in (*target.objects.values(), *target.hooks) if (why := world.app.scope.violation(wanted.key))
    ]
    if outside:
        raise RefusedError(f"{world.app.id} declares objects outside its scope", details=outside)
    return target


def _upcoming(target: Target, baseline: Baseline, live: Mapping[ObjectKey, Doc], missing: set[ObjectKey]) -> Upcoming:
    everything = [*target.objects.values(), *target.hooks]
    crds = (wanted for wanted in everything if wanted.key.group_kind == CRD)
    changing = [crd for crd in crds if crd.key not in baseline.entries or baseline.entries[crd.key].body != crd.hash]
    return Upcoming(
        new=missing | {wanted.key for wanted in everything if wanted.key not in live},
        changing_kinds={kind_defined_by(crd.body) for crd in changing},
        services=[key for key in target.objects if key.kind == "Service"],
    )


def _plan_declared(world: World, target: Target, settler: Settler, examiner: Examiner) -> None:
    unsettled = [wanted for wanted in target.objects.values() if not settler.is_settled(wanted)]
    if unsettled:
        world.run.stage("Comparing", total=len(unsettled))
        world.run.map(examiner.examine, unsettled, counted=True)


def _staying(target: Target, baseline: Baseline, request: Request) -> set[ObjectKey]:
    """What hooks left stays until their next run, or until the app goes."""
    hooks = [
        hook for hook in target.hooks if request.operation != "destroy" or (hook.hook and hook.hook.phases("destroy"))
    ]
    remains = {entry.key for hook in hooks for entry in remains_of(hook, baseline)}
    return target.objects.keys() | {hook.key for hook in hooks} | remains


def _await_unfinished(record: Record, target: Target, live: Mapping[ObjectKey, Doc], draft: Draft) -> None:
    """What a failed apply wrote may now match Git, but it is in service only once it is healthy."""
    if not record.unfinished:
        return
    in_service = {entry.key: entry.body for entry in record.index.release_objects()}
    for key in draft.unchanged:
        if key in live and in_service.get(key) != target.objects[key].hash:
            draft.awaited.append(Awaited(**naming(key, live[key]["apiVersion"]), uid=live[key]["metadata"]["uid"]))


def _guard(world: World, target: Target, live: Mapping[ObjectKey, Doc], draft: Draft) -> None:
    for key in (work.key for work in (*draft.changes, *draft.forgotten) if work.key not in target.objects):
        if why := world.app.scope.violation(key) if key in live else None:
            draft.refusals.append(why)
    for key in (change.key for change in draft.changes if change.action == "replace" and change.key.group_kind == CRD):
        if any(needs(user, live[key]) for user in target.objects if user in live):
            draft.refusals.append(
                f"{key} can only be replaced, which would delete the app's objects of that kind; remove those first"
            )
