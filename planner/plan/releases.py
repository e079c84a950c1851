"""Plans whose target is a recorded release, and so need no Git: rollback, repair and destroy."""

from collections.abc import Iterable

from planner.diff.sealing import Sealer, sealed_paths
from planner.model.errors import KubeplanError
from planner.model.objects import Manifest, Rendering
from planner.model.paths import format_path
from planner.model.record import Attempt, Entry, Record
from planner.plan.draft import Options
from planner.plan.planning import Request
from planner.ports import World


def recorded_rendering(world: World, entries: Iterable[Entry]) -> Rendering:
    listed = list(entries)
    bodies = world.store.bodies({entry.body for entry in listed})
    sealer = Sealer(world.app, world.keys)
    manifests = []
    for entry in listed:
        sealed = bodies[entry.body]
        sensitive = tuple(map(format_path, sealed_paths(sealed)))
        manifests.append(Manifest(sealer.unseal(sealed), entry.file, 0, entry.generated, sensitive))
    return Rendering(manifests)


def destroy_request(world: World, record: Record, options: Options) -> Request:
    attempt = record.head.release or record.latest
    if attempt is None:
        raise KubeplanError(f"{world.app.id} has never been applied to this cluster, so there is nothing to destroy")
    return Request("destroy", attempt.source, recorded_rendering(world, record.index.hooks), options)


def repair_request(world: World, record: Record, options: Options) -> Request:
    """Back to the release in service, with no hooks, no deletes and no new release."""
    assert record.head.release
    entries = [*record.index.release_objects(), *record.index.hooks]
    return Request("repair", record.head.release.source, recorded_rendering(world, entries), options)


def rollback_request(world: World, record: Record, serial: int | None, options: Options) -> Request:
    release = _release_to_return_to(world, record, serial)
    if release == record.head.release:
        entries = [*record.index.release_objects(), *record.index.hooks]
    elif (stored := world.store.release_entries(record.uid, release.serial)) is not None:
        entries = stored
    else:
        raise KubeplanError(
            f"this state file does not hold the objects of release {release.serial}",
            hint=f"Roll back on the machine that applied it, or plan its commit: {release.source.revision}.",
        )
    return Request("rollback", release.source, recorded_rendering(world, entries), options, returns_to=release.serial)


def _release_to_return_to(world: World, record: Record, serial: int | None) -> Attempt:
    app, in_service = world.app, record.head.release
    releases = [attempt for attempt in world.store.attempts(record.uid) if attempt.is_release]
    if serial is not None:
        chosen = next((release for release in releases if release.serial == serial), None)
        if chosen is None:
            known = ", ".join(str(release.serial) for release in releases) or "none"
            raise KubeplanError(
                f"{app.id} has no release {serial}; the known ones are: {known}", hint="See `kubeplan history`."
            )
        return chosen
    if in_service and record.unfinished and record.installed:
        return in_service
    for release in releases if in_service else ():
        # An apply that changed nothing but the serial is not a release to return to.
        if (
            in_service
            and release.serial < in_service.serial
            and (release.content != in_service.content or release.source != in_service.source)
        ):
            return release
    raise KubeplanError(
        f"{app.id} has no earlier release to return to",
        hint=f"To remove what it has, run `kubeplan plan {app.arguments} --destroy`.",
    )
