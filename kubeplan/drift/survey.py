"""Looks at apps without changing them. One that cannot be checked does not stop the rest."""

from contextlib import ExitStack, suppress

from msgspec import Struct, field

from kubeplan.config.instance import AppInstance
from kubeplan.drift.pending import InGit, compare_with_git, newest_commit
from kubeplan.workspace.wiring import Workspace
from planner.drift.detection import Drift, find_drift
from planner.drift.status import ObjectStatus, object_statuses, overall_health
from planner.drift.unmanaged import find_unmanaged
from planner.model.app import App
from planner.model.errors import KubeplanError, MissingKeyError
from planner.model.holds import Hold, hold_on
from planner.model.objects import ObjectKey
from planner.model.plan import Change
from planner.model.record import Entry, Index, Record
from planner.model.unexpected import as_failure
from planner.ports import World
from planner.record.holds import holds_of
from planner.record.namespaces import check_not_terminating
from planner.record.reader import load_record
from state.store import SqliteStore

NO_RELEASE = "it has no release in service"


class Survey(Struct):
    """What a check of one app found: its record, drift and health, or the error that stopped it."""

    app: App
    record: Record = field(default_factory=Record)
    drift: Drift | None = None
    objects: list[ObjectStatus] | None = None
    unmanaged: list[tuple[ObjectKey, str]] | None = None
    pending_revision: str | None = None  # a commit that changes the app, or may
    git: InGit = field(default_factory=InGit)
    holds: list[Hold] = []  # those in force
    error: KubeplanError | None = None
    health_under_way: str | None = None  # during an apply, which may have written objects that the release lacks

    @property
    def changes(self) -> list[Change]:
        """The drift. What differs under a hold is none."""
        return [change for change in self._differences if not hold_on(change.key, self.holds)]

    @property
    def held_changes(self) -> list[Change]:
        return [change for change in self._differences if hold_on(change.key, self.holds)]

    @property
    def _differences(self) -> list[Change]:
        return self.drift.plan.changes if self.drift else []

    @property
    def sync(self) -> str:
        if self.changes:
            return "drifted"
        if self.error or not self.drift:
            return "unknown"
        return "held" if self.held_changes else "synced"

    @property
    def health(self) -> str:
        return self.health_under_way or ("unknown" if self.objects is None else overall_health(self.objects))

    @property
    def not_assessed(self) -> list[Entry]:
        return [item.entry for item in self.objects or () if item.is_unassessed]


def survey(
    workspace: Workspace, instance: AppInstance, *, health: bool = False, unmanaged: bool = False, git: bool = False
) -> Survey:
    """Checks one instance for drift and, with `git`, for what Git would change. A failure is kept in the result."""
    found = Survey(instance.app)
    world, has_key = None, True
    with ExitStack() as cleanup:
        try:
            world, found.record, has_key = _open_record(workspace, instance, cleanup)
            found.holds = holds_of(world, found.record)
            if found.record.installed:
                _check_namespace(world, found.record)
                found.drift = find_drift(world, found.record, has_key=has_key, with_health=health)
                found.objects = object_statuses(found.drift) if health else None
                found.unmanaged = find_unmanaged(world, found.record) if unmanaged else None
                if not found.drift.complete:
                    raise KubeplanError("these credentials may not read all of its objects")
        except (KubeplanError, OSError) as error:
            workspace.run.check()
            found.error = as_failure(error)
            if not found.record.uid:
                found.record = _last_known(workspace, instance.app)
        if git and (found.record.installed or not found.error):
            found.git = compare_with_git(workspace, instance, found.record, world, has_key=has_key)
            found.pending_revision = found.git.pending
    return found


def _open_record(workspace: Workspace, instance: AppInstance, cleanup: ExitStack) -> tuple[World, Record, bool]:
    """The app's world and record, and whether its key is at hand."""
    world = workspace.world(instance)
    try:
        return world, load_record(world), True
    except MissingKeyError:
        workspace.run.warn(f"the key of {instance.app.id} is not at hand, so its record is taken on trust")
        world = cleanup.enter_context(workspace.keyless_world(instance))
        return world, load_record(world, verify=False), False


def _check_namespace(world: World, record: Record) -> None:
    """Raises if the app's objects are going with a namespace that does not hold the record."""
    name = world.app.namespace
    if name != world.app.record_namespace and any(
        entry.key.namespace == name for entry in record.index.release_objects()
    ):
        check_not_terminating(world.cluster, name)


def with_pending_revision(workspace: Workspace, instance: AppInstance, found: Survey) -> Survey:
    """Notes in the survey a commit that is newer than the release, whatever it changes, and returns the survey."""
    if found.record.installed or not found.error:
        found.pending_revision = newest_commit(workspace, instance, found.record).pending
    return found


def exit_code_of(surveys: list[Survey]) -> int:
    """Returns the exit code for the surveys' failures: 0 for none, 75 if all may pass on a retry, or else 1."""
    codes = {found.error.exit_code for found in surveys if found.error}
    if not codes:
        return 0
    return 75 if codes == {75} else 1


def best_known_record(workspace: Workspace, instance: AppInstance) -> Record:
    """Returns the cluster's record or, failing that, the state file's copy.

    Reading the cluster's also brings the state file up to date.
    """
    try:
        return load_record(workspace.world(instance))
    except KubeplanError as error:
        record = _last_known(workspace, instance.app)
        if not record.uid:
            raise
        workspace.run.warn(f"showing {instance.app.id} as the state file last saw it: {error.message}")
        return record


def _last_known(workspace: Workspace, app: App) -> Record:
    with suppress(KubeplanError):
        store = SqliteStore(workspace.state, app)
        if known := max(store.known_records(), key=lambda known: known.head.attempts[-1].started_at, default=None):
            return Record(known.uid, "", known.head, store.known_index(known.uid, known.head.index) or Index())
    return Record()
