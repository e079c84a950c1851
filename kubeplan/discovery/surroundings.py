"""What one reading of an entry may see: the listed repositories, at the files that the command chose."""

import threading
from collections.abc import Mapping
from contextlib import suppress

from msgspec.structs import replace

from kubeplan.config.entries import Entry
from kubeplan.config.fleet import ClusterConfig
from kubeplan.config.instance import AppInstance
from kubeplan.sources.commits import follows_flags
from kubeplan.sources.git import listed_repository, repository_at, revision_at, working_copy
from kubeplan.sources.origin import Build, Choice
from kubeplan.sources.reads import objects_once
from kubeplan.workspace.wiring import Workspace
from planner.model.errors import InvalidInputError, KubeplanError
from planner.model.objects import Manifest
from planner.model.record import Record
from providers.git.repository import Repository, Revision
from providers.source_files.tree import Tree


class EntrySurroundings:
    def __init__(self, workspace: Workspace, entry: Entry, cluster: str | None, choice: Choice) -> None:
        self.repository = entry.repository
        self.cluster = cluster
        self.clusters: Mapping[str, ClusterConfig] = workspace.config.settings.clusters
        self.programs = workspace.programs()
        self._workspace = workspace
        self._choice = choice
        self._ref: str | None = entry.defaults_for(entry.name, cluster).get("ref")
        self._mutex = threading.Lock()
        self._trees: dict[tuple[str, str | None], Tree] = {}
        self.revision = ""  # of the entry's repository, once it has been read
        self._names: dict[str, str] = {}

    def repository_at(self, url: str) -> str:
        if url not in self._names:
            self._names[url] = repository_at(self._workspace, url)
        return self._names[url]

    def tree(self, repository: str, ref: str | None) -> Tree:
        with self._mutex:
            if (repository, ref) not in self._trees:
                self._trees[repository, ref] = self._tree(repository, ref)
            return self._trees[repository, ref]

    def _tree(self, name: str, ref: str | None) -> Tree:
        side = self._workspace.side
        if side and side.replaces(name, ref or (self._ref if name == self.repository else None)):
            self.revision = side.revision.sha if side.revision else ""
            return side.tree
        repository, choice = listed_repository(self._workspace, name, self._ref), self._choice
        if name != self.repository or not repository.with_cache_repair(lambda: follows_flags(repository, ref, choice)):
            return revision_at(self._workspace, name, ref).tree
        if choice.worktree:
            return working_copy(repository.settings)
        revision = repository.with_cache_repair(lambda: _chosen(repository, choice))
        self.revision = revision.sha
        return revision.tree


def _chosen(repository: Repository, choice: Choice) -> Revision:
    if choice.preview is not None:
        return repository.preview(choice.preview)
    return repository.promoted(choice.promoted) if choice.promoted else repository.resolve(choice.ref)


def all_objects(workspace: Workspace, instance: AppInstance, choice: Choice, cached: bool) -> list[Manifest]:
    """All that an app renders to, its tool's own objects included. It needs no key and takes no secret."""
    if workspace.side and not choice.connected:
        return objects_once(workspace, instance, lambda watching: _render(watching, instance, choice, cached))
    return _render(workspace, instance, choice, cached)


def _render(workspace: Workspace, instance: AppInstance, choice: Choice, cached: bool) -> list[Manifest]:
    whole, choice = replace(instance, leaves_out=None), replace(choice, discovering=True)
    _, rendering = Build(workspace, whole, choice, None, Record(), for_display=not cached).run()
    if choice.connected and any(manifest.unknown for manifest in rendering.manifests):
        with suppress(KubeplanError):  # the values stay unknown, and each app that needs one says so
            cluster = workspace.cluster(instance)
            _, rendering = Build(workspace, whole, choice, cluster, Record(), for_display=True).run()
    if rendering.problems:
        raise InvalidInputError(rendering.problems)
    return rendering.manifests


def can_use_the_cache(workspace: Workspace, choice: Choice) -> bool:
    """The cache is encrypted. No key is made for it, and none is fetched by a command that does without."""
    with suppress(KubeplanError):
        return choice.connected and not choice.is_preview and workspace.keys.at_hand() is not None
    return False
