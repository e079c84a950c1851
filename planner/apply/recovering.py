"""Rebuilds a record that cannot be verified, from Git and the live objects. It changes no object."""

from msgspec.structs import replace as changed

from planner.diff.merge import owned_part
from planner.diff.projection import Projection
from planner.diff.sealing import Sealer
from planner.model.catalog import CONFIG_MAPS, Resource
from planner.model.errors import ApiError, InvalidInputError, KubeplanError
from planner.model.objects import PART_OF_LABEL, Doc, ObjectKey, Rendering, annotations_of, content_hash, key_of
from planner.model.record import Attempt, Entry, Head, Index, Origin, Record, Summary
from planner.plan.directives import is_hook
from planner.plan.hooks import hooks_digest
from planner.plan.live import read_live
from planner.plan.target import Target, build_target
from planner.ports import World
from planner.record.lock import locked
from planner.record.reading import namespace_uid, read_parent
from planner.record.writing import RecordWriter


def recover(world: World, origin: Origin, rendering: Rendering) -> Attempt:
    app, sealer = world.app, Sealer(world.app, world.keys)
    target = build_target(app, rendering.manifests, world.cluster.catalog(), sealer)
    if problems := rendering.problems + target.problems:
        raise InvalidInputError(problems)
    if namespace_uid(world.cluster, app.record_namespace) == "":
        raise KubeplanError(f"the namespace {app.record_namespace} does not exist, so there is no record to rebuild")
    with locked(world) as lock:
        parent = read_parent(world)
        world.run.stage("Looking for the app's objects")
        found = [
            pair
            for live in _candidates(world, target, parent).values()
            if (pair := _entry(world, sealer, target, live))
        ]
        if parent is None and not found:
            raise KubeplanError(f"this cluster holds no record and no object of {app.id}", hint="Use `kubeplan plan`.")
        hooks = {hook.hash: hook.sealed for hook in target.hooks}
        world.store.put_bodies({entry.body: body for entry, body in found} | hooks)
        index = Index(
            sorted((entry for entry, _ in found), key=lambda entry: entry.key),
            hooks=[hook.entry() for hook in target.hooks],
        )
        attempt = _attempt(world, origin, target, index)
        lock.check()
        if parent:  # a record under a new uid is new to every state file, and fits no plan made before
            world.cluster.delete(CONFIG_MAPS, parent)
        writer = RecordWriter(world, Record())
        writer.save(Head(release=attempt, attempts=[attempt]), index)
        writer.sweep()
    return attempt


def _candidates(world: World, target: Target, parent: Doc | None) -> dict[ObjectKey, Doc]:
    """What Git declares, and whatever else carries the app's label. The old record is only a hint where to look."""
    catalog = world.cluster.catalog()
    declared = {wanted.key: wanted.resource for wanted in target.objects.values() if wanted.served}
    hinted = annotations_of(parent).get("applyset.kubernetes.io/additional-namespaces", "") if parent else ""
    namespaces = {world.app.record_namespace, *(key.namespace for key in declared), *hinted.split(",")} - {""}

    def labelled(resource: Resource, places: tuple[str, ...] = ("",)) -> list[Doc]:
        try:
            return [
                item
                for place in places
                for item in world.cluster.list(resource, place, labels=f"{PART_OF_LABEL}={world.app.applyset_id}").items
            ]
        except ApiError as error:
            if error.status not in (403, 405):
                raise
            narrower = resource.namespaced and places == ("",)
            return (
                [item for namespace in sorted(namespaces) for item in labelled(resource, (namespace,))]
                if narrower
                else []
            )

    listings = world.run.map(labelled, (resource for resource in catalog.preferred.values() if resource.listable))
    return {key_of(item): item for items in listings for item in items} | read_live(world, declared)


def _entry(world: World, sealer: Sealer, target: Target, live: Doc) -> tuple[Entry, Doc] | None:
    """Only what this app's field manager applied is the app's. What it owns there stands in for the lost config."""
    key = key_of(live)
    wanted = target.objects.get(key)
    projection = Projection(world.app, live, wanted.body if wanted else live)
    if not projection.ownership.is_ours or projection.ownership.other_app:
        return None
    body = sealer.seal(owned_part(projection), wanted.to_seal if wanted else ())
    entry = wanted.entry() if wanted else Entry(key, live["apiVersion"], "", role="hook" if is_hook(body) else "object")
    return changed(entry, body=content_hash(body), uid=live["metadata"]["uid"]), body


def _attempt(world: World, origin: Origin, target: Target, index: Index) -> Attempt:
    now = world.cluster.now().replace(microsecond=0)
    return Attempt(
        serial=world.store.last_serial() + 1,
        operation="recover",
        status="succeeded",
        source=origin.source,
        config=origin.config,
        artifact=origin.artifact,
        inputs=origin.inputs,
        plan_digest=None,
        summary=Summary(unchanged=len(index.release_objects())),
        planned_by=world.operator,
        applied_by=world.operator,
        cluster_user=world.cluster.user(),
        started_at=now,
        finished_at=now,
        hooks_digest=hooks_digest(target.hooks),
        content=index.release_digest(),
    )
