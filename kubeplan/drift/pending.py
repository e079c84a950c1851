"""Tells whether Git changes an app. A fleet plan records no commit in an app that it leaves as it is."""

from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.discovery.lookup import as_in_git
from kubeplan.sources.followed import latest_commit, newer_commit
from kubeplan.sources.origin import Build, Choice
from kubeplan.sources.render_inputs import configured_inputs, default_release, opened_inputs
from kubeplan.workspace.wiring import Workspace
from planner.drift.pending import Comparison, compare_with_release
from planner.model.errors import InvalidInputError, KubeplanError, MissingKeyError
from planner.model.record import Attempt, Origin, Record, Source, Summary
from planner.model.unexpected import as_failure
from planner.model.wording import some
from planner.plan.rolled_back import why_kept_out
from planner.ports import World


class InGit(Struct, frozen=True):
    """What Git holds for an app, beside its release."""

    latest: str | None = None  # the commit at its ref
    pending: str | None = None  # the commit that changes it, or may: its own, or else its environment file's
    changes: Summary | None = None  # None where they could not be counted
    reason: str | None = None  # why it is pending, where no count shows that


def newest_commit(workspace: Workspace, instance: AppInstance, record: Record) -> InGit:
    """Takes any commit but the release's for pending. The app's own counts first, and then its environment file's."""
    release = record.head.release if record.installed else None
    try:
        latest = None if release and release.source.is_archive else latest_commit(workspace, instance)
        return InGit(latest, pending=newer_commit(workspace, instance, release))
    except (KubeplanError, OSError) as error:
        why = as_failure(error).message
        workspace.run.warn(f"cannot tell whether Git has a newer commit for {instance.app.id}: {why}")
    return InGit()


def compare_with_git(
    workspace: Workspace, instance: AppInstance, record: Record, world: World | None, *, has_key: bool
) -> InGit:
    """Renders the app if its commit or its settings are not the release's. `world` is None if its record is unread."""
    workspace, instance = as_in_git(workspace, instance)
    found = newest_commit(workspace, instance, record)
    release = record.head.release
    if release is None or not record.installed:
        return found
    if world is None:
        return replace(found, reason=found.pending and "its record could not be read")
    if release.source.is_archive:
        return replace(found, reason=found.pending and "it runs an archive, which only a plan can compare")
    if release.partial:
        found = replace(found, pending=found.pending or found.latest)
    if not found.pending and not (
        found.latest and has_key and not instance.is_stored and _has_other_settings(world, instance, record, release)
    ):
        return found
    found = replace(found, pending=found.pending or found.latest)
    try:
        comparison = _compare(workspace, instance, record, world, has_key)
    except (KubeplanError, OSError) as error:
        workspace.run.check()
        return replace(found, reason=f"it could not be rendered: {_in_short(as_failure(error))}")
    if comparison.differs:
        reason = None if comparison.summary.changes else "its hooks are declared otherwise, so a plan runs them"
        return replace(found, changes=comparison.summary, reason=comparison.kept_out or reason)
    if comparison.has_hidden_values:
        return replace(found, reason="its secret values cannot be compared without the key")
    return replace(found, pending=None, changes=comparison.summary)


def _has_other_settings(world: World, instance: AppInstance, record: Record, release: Attempt) -> bool:
    """Whether kubeplan.yaml, which need not be in the commit, now has the app rendered otherwise."""
    with suppress(MissingKeyError):  # a rollback brought back inputs that were sealed under a key since retired
        if release.inputs:
            inputs = opened_inputs(release, world.keys, world.app)
            now, _ = configured_inputs(
                instance, is_upgrade=False, release=default_release(world.app, record, world.keys)
            )[0]
            return (inputs.path, inputs.helm) != (now.path, now.helm)
    return False


def _compare(workspace: Workspace, instance: AppInstance, record: Record, world: World, has_key: bool) -> Comparison:
    cluster = workspace.cluster(instance)
    build = Build(workspace, instance, Choice(), cluster, record, for_display=not has_key, lists_commits=False)
    origin, rendering = build.run()
    comparison = compare_with_release(world, record, rendering, has_key=has_key)
    if comparison.differs:
        comparison = replace(comparison, kept_out=why_kept_out(world, record, origin, rendering))
    if has_key:
        return comparison
    if "helm" not in rendering.programs:
        assert record.head.release
        is_the_same = _has_the_same_files(origin, record.head.release)
        return replace(comparison, has_hidden_values=comparison.has_hidden_values and not is_the_same)
    if comparison.differs:  # only the key tells whether the release was rendered as an install
        as_install = compare_with_release(world, record, replace(build, record=Record()).run()[1], has_key=False)
        return comparison if as_install.differs else as_install
    return comparison


def _has_the_same_files(origin: Origin, release: Attempt) -> bool:
    def version(config: Source | None) -> tuple[str, str | None] | None:
        return (config.source, config.revision) if config else None

    return origin.artifact == release.artifact and version(origin.config) == version(release.config)


def _in_short(error: KubeplanError) -> str:
    """The error with none of its details, which may quote a manifest, while this goes to logs and webhooks."""
    if isinstance(error, InvalidInputError):
        return f"{error.message}, in {some(sorted({problem.where for problem in error.problems}))}"
    return error.message.partition("\n")[0].rstrip(".:")
