"""Looks at apps without changing them. One that cannot be checked does not stop the rest."""

from contextlib import suppress
from dataclasses import dataclass, field

from kubeplan.config.loading import Deployment
from kubeplan.repositories import repository_of
from kubeplan.workspace import Workspace
from planner.model.app import App
from planner.model.errors import KubeplanError
from planner.model.plan import Plan
from planner.model.record import Index, Record
from planner.plan.status import ObjectStatus, drift_of, object_statuses, overall_health
from planner.record.reading import load_record
from state.store import SqliteStore


@dataclass
class Survey:
    app: App
    record: Record = field(default_factory=Record)
    drift: Plan | None = None
    objects: list[ObjectStatus] | None = None
    pending_revision: str | None = None
    error: KubeplanError | None = None

    @property
    def sync(self) -> str:
        if self.drift and self.drift.changes:
            return "drifted"
        return "unknown" if self.error or not self.drift else "synced"

    @property
    def health(self) -> str:
        return "unknown" if self.objects is None else overall_health(self.objects)


def survey(workspace: Workspace, deployment: Deployment) -> Survey:
    found = Survey(deployment.app)
    try:
        world = workspace.world(deployment)
        found.record = load_record(world)
        if found.record.installed:
            found.drift = drift_of(world, found.record)
            found.objects = object_statuses(world, found.record, found.drift)
    except KubeplanError as error:
        workspace.run.check()
        found.error = error
        if not found.record.uid:
            found.record = _last_known(workspace, deployment.app)
    found.pending_revision = _pending_revision(workspace, deployment, found.record)
    return found


def _pending_revision(workspace: Workspace, deployment: Deployment, record: Record) -> str | None:
    try:
        repository = repository_of(workspace, deployment)
        latest = repository.mending(repository.resolve).sha
    except KubeplanError as error:
        workspace.run.warn(f"cannot tell whether Git has a newer commit for {deployment.app.id}: {error.message}")
        return None
    return (
        None if record.installed and record.head.release and record.head.release.source.revision == latest else latest
    )


def best_known_record(workspace: Workspace, deployment: Deployment) -> Record:
    """The cluster's, with which the state file catches up; failing that, the state file's copy."""
    try:
        return load_record(workspace.world(deployment))
    except KubeplanError as error:
        record = _last_known(workspace, deployment.app)
        if not record.uid:
            raise
        workspace.run.warn(f"showing {deployment.app.id} as the state file last saw it: {error.message}")
        return record


def _last_known(workspace: Workspace, app: App) -> Record:
    with suppress(KubeplanError):
        store = SqliteStore(workspace.state, app)
        for known in sorted(
            store.known_records(), key=lambda known: [attempt.started_at for attempt in known.head.attempts[-1:]]
        )[-1:]:
            return Record(known.uid, "", known.head, store.known_index(known.uid, known.head.index) or Index())
    return Record()
