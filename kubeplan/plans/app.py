"""Plans one app: from its source, from what runs in another of its environments, or to repair drift."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.discovery.lookup import add_from_git, ignored_settings
from kubeplan.sources import followed
from kubeplan.sources.artifacts import Archive
from kubeplan.sources.origin import Build, Choice
from kubeplan.workspace.wiring import Workspace
from planner.model.catalog import Resource
from planner.model.errors import KubeplanError, RefusedError
from planner.model.objects import ObjectKey
from planner.model.plan import Plan
from planner.model.record import Record
from planner.plan.options import Options
from planner.plan.pipeline import make_plan
from planner.plan.request import Request
from planner.ports import World
from planner.record.holds import holds_of
from planner.record.reader import load_record
from planner.rollback.requests import destroy_request, repair_request, rollback_request


def from_descriptor(
    workspace: Workspace, file: Path, app: str | None, environment: str | None, choice: Choice
) -> tuple[str, str | None, Choice]:
    """The app, the environment and the files that a descriptor asks for. It may not contradict the command line."""
    from kubeplan.config.descriptor import read_descriptor

    descriptor = read_descriptor(file)
    archive, config_ref = descriptor.artifact, descriptor.config.ref
    for given, written in (
        (app, descriptor.application),
        (environment, descriptor.environment),
        (choice.config_ref, config_ref),
    ):
        if given and written and given != written:
            raise RefusedError(f"{file} says `{written}` where the command line says `{given}`")
    environment = environment or descriptor.environment
    if archive:
        add_from_git(workspace, [descriptor.application], environment, Choice())
        artifact = workspace.config.one(descriptor.application, environment).artifact
        if archive.name not in (None, artifact):
            raise RefusedError(
                f"{file} names the artifact `{archive.name}`, and that of {descriptor.application} is `{artifact}`"
            )
        if choice.ref or choice.is_preview:
            raise KubeplanError(f"{file} names an archive, so there is no ref to choose")
        choice = replace(choice, archive=Archive(archive.sha256.removeprefix("sha256:"), file.parent / archive.file))
    return descriptor.application, environment, replace(choice, config_ref=choice.config_ref or config_ref)


def plan_app(
    workspace: Workspace, instance: AppInstance, choice: Choice, options: Options, *, destroy: bool = False
) -> Plan:
    if not destroy:
        workspace.config.check(instance)
    world = workspace.world(instance)
    record = load_record(world)
    if destroy:
        return make_plan(world, record, destroy_request(world, record, options))
    request = source_request(workspace, instance, record, choice, options)
    return make_plan(world, record, replace(request, warnings=[*request.warnings, *ignored_settings([instance])]))


def source_request(
    workspace: Workspace,
    instance: AppInstance,
    record: Record,
    choice: Choice,
    options: Options,
    coming: tuple[Resource, ...] = (),
) -> Request:
    """Renders the app. `coming` are the kinds that other apps of the plan bring."""
    workspace.config.check(instance)
    fresh = options.refresh or bool(options.regenerate)
    origin, rendering = Build(
        workspace, instance, choice, workspace.cluster(instance), record, fresh, coming=coming
    ).run()
    has_commit = partial(followed.has_commit, workspace, instance)
    request = Request("apply", origin, rendering, options, choice.is_preview, has_commit=has_commit)
    if side := workspace.side:
        request = replace(request, rendering=side.finish(instance, rendering), warnings=list(side.warnings))
    lineage, sources = record.head.lineage, instance.sources
    is_named_by_default = "helm" in rendering.programs and not any(each.helm.release for each in sources)
    if record.is_renaming and lineage and lineage.first_name != instance.app.name and is_named_by_default:
        advice = f"set `helm.release: {lineage.first_name}` before you remove `previously`, for what reads no record"
        request = replace(request, warnings=[*request.warnings, f"Helm's release keeps its name; {advice}"])
    return request


def departure_request(world: World, record: Record, options: Options) -> Request:
    """Deletes an app that has left Git or, where its tool would have left its objects running, lets go of them."""
    if record.installed and holds_of(world, record):  # the rest of the fleet still ships
        idle = repair_request(world, record, options, {entry.key for entry in record.index.release_objects()})
        return replace(idle, warnings=["it has left Git, and stays as it is for as long as it has a hold"])
    if world.app.declared and world.app.declared.deletes_objects:
        return replace(destroy_request(world, record, options), warnings=["it has left Git, and is deleted"])
    request = destroy_request(world, record, replace(options, forget_all=True, hooks=False))
    return replace(request, warnings=["it has left Git; its objects keep running, and are no longer kubeplan's"])


def plan_promotion(
    workspace: Workspace,
    tested: AppInstance,
    destination: AppInstance,
    config_ref: str | None,
    archive_file: Path | None,
    options: Options,
) -> Plan:
    """Plans the release in service in `tested` for `destination`."""
    from kubeplan.plans.promotion_health import health_at_source

    workspace.config.check(destination)
    tested_world = workspace.world(tested)
    proven = load_record(tested_world)
    release = proven.head.release
    if release is None or release.artifact is None or not proven.installed:
        raise KubeplanError(f"{tested.app.id} has no release in service, so there is nothing to promote")
    if proven.is_unconfirmed:
        raise RefusedError(
            f"{tested.app.id} was recovered, and does not run the commit that its record names",
            hint="Plan and apply it first.",
        )
    if release.partial:
        raise RefusedError(
            f"release {release.serial} of {tested.app.id} is partial, so its commit has not run there as a whole",
            hint="Plan and apply the rest there first, once nothing is held.",
        )
    if archive_file and not release.source.is_archive:
        raise KubeplanError(f"{tested.app.id} runs a commit and no archive, so --artifact does not apply")
    archive = Archive(release.artifact.sha256, archive_file) if release.source.is_archive else None
    choice = Choice(config_ref=config_ref, archive=archive, promoted=release.source.revision, proven=release.source)
    world = workspace.world(destination)
    record = load_record(world)
    origin, rendering = Build(workspace, destination, choice, workspace.cluster(destination), record).run()
    # Environments with paths of their own, such as overlays, share the commit and not every file.
    if (
        origin.source.names == release.source.names
        and origin.artifact
        and origin.artifact.sha256 != release.artifact.sha256
    ):
        raise RefusedError(
            f"{destination.app.id} would not get the artifact that runs in {tested.app.id}",
            hint="Pin the same charts for both.",
        )
    risks, warnings = health_at_source(tested_world, proven, destination.app)
    return make_plan(world, record, Request("promote", origin, rendering, options, warnings=warnings, risks=risks))


def plan_repair(workspace: Workspace, instance: AppInstance, leaving: Collection[ObjectKey] = ()) -> Plan:
    world = workspace.world(instance)
    record = load_record(world)
    return make_plan(world, record, restoring_request(world, record, leaving))


def restoring_request(world: World, record: Record, leaving: Collection[ObjectKey] = ()) -> Request:
    """Asks for the return to the release in service.

    After a failed apply that is a rollback, since what the apply made has to go too.
    """
    if record.is_renaming:  # a repair, which `watch` applies unreviewed, would carry it out
        raise KubeplanError(
            f"{world.app.id} is not repaired while its rename is pending",
            hint=f"Apply the plan of `kubeplan plan {world.app.arguments}`, which undoes drift too.",
        )
    if record.unfinished and record.unfinished.operation != "repair":
        return rollback_request(world, record, None, Options())
    return repair_request(world, record, Options(), leaving)
