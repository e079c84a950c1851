"""From an app's settings to its rendered objects, at a commit or in the working copy."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from dulwich.errors import NoIndexPresent, NotGitRepository
from dulwich.repo import Repo

from kubeplan.config.loading import Deployment
from kubeplan.config.schema import ChartConfig
from kubeplan.workspace import Workspace
from planner.model.errors import KubeplanError
from planner.model.objects import PinnedChart, Rendering
from planner.model.record import Source
from providers.cluster.client import HttpCluster
from providers.cluster.helm_access import helm_environment
from providers.git.remote import local_path
from providers.git.repository import Repository
from providers.git.settings import RepositorySettings
from providers.git.trees import WorkTree
from providers.render.helm import Capabilities, HelmSettings
from providers.render.source import Recipe, RenderCache, render_source


@dataclass(frozen=True)
class Choice:
    """Which files to render."""

    ref: str | None = None
    worktree: bool = False
    preview: str | None = None

    @property
    def is_preview(self) -> bool:
        return self.worktree or self.preview is not None


def repository_of(workspace: Workspace, deployment: Deployment) -> Repository:
    config, base = workspace.config.settings.repositories[deployment.repository], workspace.config.folder
    settings = RepositorySettings(
        name=deployment.repository,
        url=config.url,
        base=base,
        cache_dir=workspace.config.path(config.cache_dir) or workspace.state_folder / "git",
        ref=deployment.config.ref or config.ref,
        allowed_refs=tuple(config.allowed_refs),
        ref_override=config.ref_override,
        ref_ttl=config.ref_ttl,
        max_age=config.max_age,
        username=config.username,
        password_ref=config.password_ref,
        ssh_key_ref=config.ssh_key_ref,
        known_hosts=workspace.config.path(config.known_hosts),
        ca_file=workspace.config.path(config.ca_file),
        require_signed=config.require_signed,
        ssh_allowed_signers=workspace.config.path(config.signers.ssh_allowed_signers),
        openpgp_keyring=workspace.config.path(config.signers.openpgp_keyring),
    )
    return Repository(settings, workspace.references, workspace.run.warn)


def render_app(
    workspace: Workspace,
    deployment: Deployment,
    choice: Choice,
    cluster: HttpCluster | None,
    *,
    is_upgrade: bool,
    cached: bool = True,
    fresh: bool = False,
) -> tuple[Source, Rendering]:
    repository, recipe = (
        repository_of(workspace, deployment),
        _recipe(workspace, deployment, choice, cluster, is_upgrade),
    )
    name = f"git:{repository.settings.url}//{deployment.config.path}"
    if choice.worktree:
        workspace.run.stage("Rendering the working copy")
        rendering = render_source(_working_copy(repository.settings), recipe, None)
        return Source(name, None, None, charts=rendering.charts), rendering
    cache = (
        RenderCache(workspace.state_folder / "renders" / deployment.app.id, workspace.keys.current) if cached else None
    )

    def at_commit() -> tuple[Source, Rendering]:
        workspace.run.stage(f"Fetching {repository.settings.name}")
        revision = repository.resolve(choice.ref) if choice.preview is None else repository.preview(choice.preview)
        workspace.run.stage(f"Rendering {deployment.config.path} at {revision.sha[:12]}")
        rendering = render_source(revision.tree, recipe, cache, fresh=fresh)
        return Source(
            name, revision.ref, revision.sha, revision.subject, revision.author, revision.signer, rendering.charts
        ), rendering

    return repository.mending(at_commit)


def _recipe(
    workspace: Workspace, deployment: Deployment, choice: Choice, cluster: HttpCluster | None, is_upgrade: bool
) -> Recipe:
    app, helm = deployment.app, deployment.config.helm

    def capabilities() -> Capabilities:
        if cluster is None:
            return Capabilities(is_upgrade=is_upgrade)
        served = {name for version, kind in cluster.catalog().by_version for name in (version, f"{version}/{kind}")}
        return Capabilities(cluster.version(), tuple(sorted(served)), is_upgrade)

    def archive(pin: PinnedChart) -> bytes:
        from providers.render.chart_store import ChartSource, ChartStore

        config = next(config for config in (helm.chart, *helm.dependencies) if config and _pin(config) == pin)
        key = "helm.chart" if config is helm.chart else f"helm.dependencies[name={pin.name}]"
        source = ChartSource(pin, key, config.username, config.password_ref, workspace.config.path(config.ca_file))
        return ChartStore(workspace.state_folder / "charts", workspace.references).archive(source)

    chart, dependencies = _pin(helm.chart) if helm.chart else None, tuple(map(_pin, helm.dependencies))
    settings = HelmSettings(
        helm.release or app.name, app.namespace, tuple(helm.values_files), helm.values, chart, dependencies
    )
    access = partial(helm_environment, cluster.transport) if cluster and helm.lookup and not choice.is_preview else None
    return Recipe(deployment.config.path, settings, capabilities, archive, access)


def _pin(config: ChartConfig) -> PinnedChart:
    return PinnedChart(config.repo, config.name, config.version, config.digest)


def _working_copy(settings: RepositorySettings) -> WorkTree:
    """The repository itself if it is a local one with files; otherwise the clone that the command runs in."""
    for start in filter(None, (local_path(settings), Path.cwd())):
        with suppress(NotGitRepository, NoIndexPresent), Repo.discover(start) as repository:
            return WorkTree(repository)
    raise KubeplanError(
        f"found no working copy of the repository `{settings.name}`", hint="Run this inside a clone of it."
    )
