"""Makes a plan: the target against the cluster, given what was last applied."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor

from planner.diff.sealing import Sealer
from planner.model.catalog import kind_defined_by
from planner.model.errors import RefusedError
from planner.model.objects import CRD, Doc, ObjectKey
from planner.model.plan import Awaited, Bookkeeping, ClusterIdentity, Generated, Plan, naming
from planner.model.record import Entry, Record
from planner.plan.baseline import Baseline
from planner.plan.contents import needs
from planner.plan.draft import Draft
from planner.plan.examining import Examiner
from planner.plan.file import finish_plan, summarise
from planner.plan.generated import keep_generated_names, keep_generated_values, stale_checksums
from planner.plan.hooks import HookPlanner, hooks_digest, remains_of
from planner.plan.live import read_as
from planner.plan.namespaces import plan_namespaces
from planner.plan.ordering import put_in_order
from planner.plan.prediction import Predictor, Upcoming
from planner.plan.recall import Recall
from planner.plan.removal import Remover
from planner.plan.request import Request, occasion_of, runs_hooks
from planner.plan.target import Target, build_target
from planner.ports import World
from planner.record.reading import namespace_uid


def make_plan(world: World, record: Record, request: Request) -> Plan:
    baseline = Baseline(world, record)
    target, live = _target_and_live(world, baseline, request)
    draft = Draft(problems=target.problems)
    generated = keep_generated_values(target, baseline, live, request.options.regenerate) if request.is_rendered else []
    missing = set() if request.operation == "destroy" else plan_namespaces(world, target, live, draft)
    predictor = Predictor(world, _upcoming(target, baseline, live, missing))

    _plan_declared(world, target, Examiner(world, baseline, live, predictor, request.options, draft))
    if not draft.problems and request.operation != "repair":
        Remover(world, baseline, live, request.options, draft, request.operation == "destroy").plan(
            _staying(target, baseline, request)
        )
    if request.options.hooks and runs_hooks(record, request, target, draft):
        planner, occasion = (
            HookPlanner(world, baseline, live, predictor, request.options, draft),
            occasion_of(record, request, draft),
        )
        world.run.map(lambda hook: planner.plan(hook, occasion), target.hooks)
    _await_unfinished(record, target, live, draft)
    _guard(world, target, live, draft)
    draft.raise_if_unsound()
    put_in_order(draft, target.objects, world.app.record_namespace)
    return finish_plan(_assemble(world, baseline, request, target, draft, generated), world.keys)


def _target_and_live(world: World, baseline: Baseline, request: Request) -> tuple[Target, dict[ObjectKey, Doc]]:
    """The server lists what the record names while the target is built. What is new in it is read afterwards."""
    world.run.stage("Reading the cluster")
    recorded = {key: known.api_version for key, known in (baseline.intents | baseline.entries).items()}
    world.cluster.catalog()
    with ThreadPoolExecutor(1) as background:
        early = background.submit(read_as, world, recorded)
        target = _target(world, baseline, request)
    named = [*target.objects.values(), *(hook for hook in target.hooks if hook.body["metadata"].get("name"))]
    declared = {wanted.key: wanted.resource.api_version for wanted in named}
    rest = {key: version for key, version in declared.items() if recorded.get(key) != version}
    return target, {key: doc for key, doc in early.result().items() if key not in rest} | read_as(world, rest)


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


def _plan_declared(world: World, target: Target, examiner: Examiner) -> None:
    unsettled = [wanted for wanted in target.objects.values() if not examiner.is_settled(wanted)]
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


def _assemble(
    world: World, baseline: Baseline, request: Request, target: Target, draft: Draft, generated: list[Generated]
) -> Plan:
    app, cluster, record = world.app, world.cluster, baseline.record
    now = cluster.now().replace(microsecond=0)
    hooks = [] if request.operation == "destroy" else target.hooks
    restate = sorted(
        (entry for entry in draft.restate if entry != baseline.entries.get(entry.key)), key=lambda entry: entry.key
    )
    bodies = draft.bodies | {hook.hash: hook.sealed for hook in hooks}
    return Plan(
        app=app.name,
        environment=app.environment,
        operation=request.operation,
        preview=request.preview,
        returns_to=request.returns_to,
        source=request.origin.source,
        config=request.origin.config,
        artifact=request.origin.artifact,
        commits=request.origin.commits,
        summary=summarise(draft.changes, len(draft.unchanged)),
        created_at=now,
        created_by=world.operator,
        expires_at=now + app.plan_ttl if app.plan_ttl else None,
        cluster=cluster_identity(world, record.uid),
        serial=record.serial,
        warnings=[*_warnings(world, record), *stale_checksums(generated, draft.changes)],
        changes=draft.changes,
        hooks=draft.hooks,
        forgotten=draft.forgotten,
        awaited=draft.awaited,
        kept=draft.kept,
        notes=sorted(draft.notes, key=lambda note: (note.key, note.message)),
        generated=generated,
        skipped=request.rendering.skipped,
        record=Bookkeeping(
            restate, draft.drop, [hook.entry() for hook in hooks], hooks_digest(hooks), request.origin.inputs
        ),
        bodies={
            name: bodies[name]
            for name in sorted(_named_bodies(draft, [*restate, *(hook.entry() for hook in hooks)]) & bodies.keys())
        },
    )


def _named_bodies(draft: Draft, entries: list[Entry]) -> set[str]:
    names = {name for entry in entries for name in (entry.body, entry.result)} | {hook.body for hook in draft.hooks}
    return names | {name for change in draft.changes for name in change.sides.names()}


def cluster_identity(world: World, record_uid: str) -> ClusterIdentity:
    cluster = world.cluster
    kube_system = None if record_uid else namespace_uid(cluster, "kube-system")
    return ClusterIdentity(
        cluster.server, cluster.ca_digest, kube_system, world.app.record_namespace, record_uid or None
    )


def _warnings(world: World, record: Record) -> list[str]:
    warnings = [
        f"the API {version} does not answer; this app does not need it" for version in world.cluster.catalog().broken
    ]
    if attempt := record.unfinished:
        how = {"running": "is still running", "failed": "failed"}.get(attempt.status, "was interrupted")
        warnings.append(f"apply {attempt.serial} {how}; applying this plan takes its place")
    return warnings
