"""The first half of a plan: the target and the live objects, before anything is decided."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from planner.cluster.live import read_as
from planner.generated.kept_names import keep_generated_names
from planner.model.catalog import kind_defined_by, schemas_of
from planner.model.errors import ApiError, RefusedError
from planner.model.objects import CRD, Doc, ObjectKey
from planner.model.record import Record
from planner.model.wording import some
from planner.plan.declarations import refuse_anothers_record
from planner.plan.hooks import earlier_runs
from planner.plan.limited_access import leave_out, record_within_reach, with_hooks_compared_blind
from planner.plan.placement import refuse_a_second_copy
from planner.plan.reach import Reach, reach_of
from planner.plan.renaming import check_previously
from planner.plan.request import Request
from planner.ports import World
from planner.record.baseline import Baseline
from planner.record.on_trust import unreadable_among
from planner.record.renamed_cluster import as_renamed
from planner.secrets.sealer import Sealer
from planner.target.builder import build_target
from planner.target.desired import Target
from planner.target.digests import ManifestDigests

_FEW_OBJECTS = 50


class Prepared(Struct, frozen=True):
    world: World
    request: Request
    baseline: Baseline
    target: Target
    live: dict[ObjectKey, Doc]
    reach: Reach

    def within_reach(self) -> Target:
        """The part of the target that the plan may write."""
        target, reach = self.target, self.reach
        if reach.is_whole:
            return target
        objects = {key: desired for key, desired in target.objects.items() if not reach.why_left_out(key)}
        return replace(
            target, objects=objects, hooks=[each for each in target.hooks if not reach.why_left_out(each.key)]
        )

    def known_objects(self) -> set[ObjectKey]:
        """Those that are declared or recorded."""
        return {
            *self.target.objects,
            *(hook.key for hook in self.target.hooks),
            *self.baseline.entries,
            *self.baseline.intents,
        }

    def new_objects(self) -> set[ObjectKey]:
        target = self.within_reach()
        return {each.key for each in (*target.objects.values(), *target.hooks)} - self.live.keys()

    def changing_definitions(self) -> dict[ObjectKey, tuple[str, str]]:
        """The definitions that are not as they were last applied, each with its kind."""
        entries, target = self.baseline.entries, self.within_reach()
        crds = (each for each in (*target.objects.values(), *target.hooks) if each.key.group_kind == CRD)
        return {
            crd.key: kind_defined_by(crd.body)
            for crd in crds
            if crd.key not in entries or entries[crd.key].body != crd.hash
        }

    def changing_schemas(self) -> set[tuple[str, str]]:
        """The kinds whose live definitions get another schema."""
        return {
            kind_defined_by(each.body)
            for key, each in self.within_reach().objects.items()
            if key.group_kind == CRD and key in self.live and schemas_of(each.body) != schemas_of(self.live[key])
        }


def prepare(world: World, record: Record, request: Request, definitions: Sequence[Doc] = ()) -> Prepared:
    """Builds the target and reads the live objects. `definitions` are those that other apps of the plan declare.

    The server lists what the record names while the target is built. What is new in it is read afterwards.
    """
    check_previously(world, record, request)
    refuse_a_second_copy(world, record, request)
    refuse_anothers_record(world.app, record, request)
    world = as_renamed(world, record)
    world.run.stage("Reading the cluster")
    try:
        return _prepare(world, record, request, definitions, ())
    except ApiError as error:
        if not (request.preview and error.lacks_permission):
            raise
    target = _target(world, Baseline(world, Record()), request, definitions)
    entries = (*record.index.inventory, *record.index.release_objects(), *record.index.hooks)
    recorded = {entry.key: entry.api_version for entry in entries}
    recorded |= {each.key: each.api_version for each in record.index.intents}
    unreadable = sorted(unreadable_among(world, recorded | _versions_of(target)))
    warning = f"not compared, as these credentials may not read them: {some(list(map(str, unreadable)))}"
    return _prepare(
        world, record, replace(request, warnings=[*request.warnings, warning]), definitions, set(unreadable)
    )


def _versions_of(target: Target) -> dict[ObjectKey, str]:
    named = [*target.objects.values(), *(hook for hook in target.hooks if hook.body["metadata"].get("name"))]
    return {desired.key: desired.resource.api_version for desired in named}


def _prepare(
    world: World, record: Record, request: Request, definitions: Sequence[Doc], unreadable: Collection[ObjectKey]
) -> Prepared:
    reach = reach_of(world, record, request)
    if unreadable or world.is_keyless:
        record = record_within_reach(world, record, unreadable)
    baseline = Baseline(world, record)
    recorded = {key: known.api_version for key, known in (baseline.intents | baseline.entries).items()}
    world.cluster.catalog()  # once, before two threads want it
    with ThreadPoolExecutor(1) as background:
        # A thread costs a small app more than it saves.
        is_large = len(recorded) > _FEW_OBJECTS
        early = background.submit(read_as, world, recorded).result if is_large else partial(read_as, world, recorded)
        target = _target(world, baseline, request, definitions)
    if unreadable:
        leave_out(target, unreadable)
    if unreadable or world.is_keyless:
        baseline = Baseline(world, with_hooks_compared_blind(world, record, target))
    declared = _versions_of(target)
    rest = {key: version for key, version in declared.items() if recorded.get(key) != version}
    # Under the version that Git has left, they may not even be readable.
    has_new_versions = rest.keys() & recorded.keys()
    live = read_as(world, recorded | declared) if has_new_versions else early() | read_as(world, rest)
    return Prepared(world, request, baseline, target, live, _less_the_held_hooks(reach, target, baseline))


def _less_the_held_hooks(reach: Reach, target: Target, baseline: Baseline) -> Reach:
    """A hook deletes what its earlier runs left, which may have another name."""
    earlier = ((hook, entry) for hook in target.hooks if reach.holds for entry in earlier_runs(hook, baseline))
    return replace(
        reach, held_with_others={hook.key: why for hook, entry in earlier if (why := reach.why_held(entry.key))}
    )


def _target(world: World, baseline: Baseline, request: Request, definitions: Sequence[Doc]) -> Target:
    cluster, sealer = world.cluster, Sealer(world.app, world.keys)
    digests = ManifestDigests(world, baseline.record, refresh=request.options.refresh)
    target = build_target(
        world.app, request.rendering.manifests, cluster.catalog(), sealer, digests, cluster.schema_of, definitions
    )
    target.problems += request.rendering.problems
    if request.is_rendered:
        keep_generated_names(target, baseline)
    violations = (world.app.scope.violation(desired.key) for desired in (*target.objects.values(), *target.hooks))
    if outside := list(filter(None, violations)):
        raise RefusedError(f"{world.app.id} declares objects outside its scope", details=outside)
    return target
