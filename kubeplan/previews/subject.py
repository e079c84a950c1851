"""Which repository a preview merges in, and which of its commits."""

import tempfile
from collections.abc import Collection
from contextlib import ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from dulwich.repo import Repo

from kubeplan.sources.git import find_repository, listed_repository
from kubeplan.workspace.wiring import Workspace
from planner.model.errors import KubeplanError
from providers.git.clone_refs import clone_around, commit_named, find_commit, trunk_of
from providers.git.local_clone import remote_urls
from providers.git.merges import Merges
from providers.git.remote import local_path
from providers.git.repository import Repository, Revision

Tip = tuple[str, str]  # a name, and its commit


class Subject(NamedTuple):
    name: str | None  # under `repositories`; None for a clone that holds only the config
    clone: Repo | None


class Merge(NamedTuple):
    subject: Subject
    base: Revision
    head: Revision  # with the files of the merge
    refs: Collection[str | None]  # the names by which a source follows the base
    merges: Merges


def find_subject(workspace: Workspace, cleanup: ExitStack, name: str | None) -> Subject:
    """The named repository, or else the one that the command runs in, or the only one."""

    def opened(path: Path) -> list[Repo]:
        return [cleanup.enter_context(clone)] if (clone := clone_around(path)) else []

    listed = workspace.config.settings.repositories
    here, beside_the_config = opened(Path.cwd()), opened(workspace.config.folder)
    known = [Subject(_listed_as(workspace, clone), clone) for clone in (*here, *beside_the_config)]
    if found := next((each for each in known if each.name and name in (None, each.name)), None):
        return found
    only = name or (next(iter(listed)) if len(listed) == 1 else None)
    path = local_path(listed_repository(workspace, only).settings) if only else None
    if path and not path.exists():
        raise KubeplanError(f"there is no Git repository at {path}", hint=f"Check `repositories.{only}.url`.")
    local = opened(path) if path else []
    if local and not (local[0].bare and name and here):
        return Subject(only, local[0])
    if name:
        return Subject(name, next((each.clone for each in known if not each.name), None))
    if beside_the_config:
        if listed:
            workspace.run.warn(
                f"the clone at {beside_the_config[0].path} is not under `repositories`, so only its kubeplan.yaml is"
                " compared. If it is one of those, name it with --repository"
            )
        return Subject(None, beside_the_config[0])
    if only:
        return Subject(only, None)
    raise KubeplanError("say which repository the branch is in", details=list(listed), hint="Pass --repository NAME.")


def _listed_as(workspace: Workspace, clone: Repo) -> str | None:
    path = Path(clone.path).resolve()
    addresses = (str(path), str(Path(clone.commondir()).resolve().parent), *remote_urls(path))
    return next(filter(None, (find_repository(workspace, address) for address in addresses)), None)


def merge_in(
    workspace: Workspace, cleanup: ExitStack, subject: Subject, base: str | None, head: str | None, *, planning: bool
) -> Merge:
    """With no `head`, the files on disk. When `planning`, the server's refs count before those of its clone."""
    name, clone = subject
    repository = listed_repository(workspace, name) if name else None
    default = repository.settings.ref if repository else None
    server = repository if repository and local_path(repository.settings) is None else None
    if head is None and (clone is None or clone.bare):
        raise KubeplanError(f"found no working copy of the repository `{name}`", hint="Run this inside a clone of it.")
    lenders, tips = [clone] if clone else [], None
    if server and (planning or not clone):
        try:
            tips = _on_the_server(workspace, server, base or default or "HEAD", head)
            lenders.append(cleanup.enter_context(Repo(server.cache_folder, bare=True)))
        except KubeplanError as error:
            if head:
                raise
            workspace.run.warn(f"merging into the clone's own copy of the default ref: {error.message}")
    if tips is None:
        assert clone
        # A CI's clone may hold only the branch, and its diff with itself would be "No changes".
        default = trunk_of(clone, may_guess=planning or bool(base)) if default in (None, "HEAD") else default
        start = _base_in(clone, base or default, is_tracking=bool(server and (planning or not base)))
        if planning and not (start and find_commit(clone, start)):
            workspace.run.warn(f"the clone lacks {start or 'a default branch'}, so nothing is merged")
            ours = None
        else:
            ours = _tip(clone, start)
        tips = ours, _tip(clone, head) if head else None
    programs = workspace.programs()
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kubeplan-")))
    merges = cleanup.enter_context(closing(Merges(folder, lenders, programs)))
    after = merges.revision(*tips[1]) if tips[1] else merges.on_disk(lenders[0])
    before = merges.revision(*tips[0]) if tips[0] else after
    # A source that is pinned to a tag stays there, unless it is the very app that is planned.
    is_a_tag = bool(
        base and not planning and (find_commit(clone, f"refs/tags/{base}") if clone else "/tags/" in str(before.ref))
    )
    followed = (default, *(() if is_a_tag else (base, tips[0][0] if tips[0] else None)))
    branches = {_branch(each) for each in followed if each}
    refs = {None, "", "HEAD", *followed, *branches, *(f"refs/heads/{each}" for each in branches)}
    return Merge(subject, before, merges.merged(before, after), refs, merges)


def _on_the_server(
    workspace: Workspace, server: Repository, base: str, head: str | None
) -> tuple[Tip | None, Tip | None]:
    def fetched(ref: str) -> Tip:
        found = server.with_cache_repair(lambda: server.preview(ref))
        return found.ref or ref, found.sha

    workspace.run.stage(f"Fetching {server.settings.name}")
    return fetched(base), fetched(head) if head else None


def _base_in(clone: Repo, name: str | None, *, is_tracking: bool) -> str | None:
    """Where plans read a server, the clone's copy of its branch is nearer to it than the local branch."""
    tracking = f"origin/{_branch(name or '')}"
    return tracking if name and is_tracking and find_commit(clone, tracking) else name


def _tip(clone: Repo, name: str | None) -> Tip:
    if name is None:
        raise KubeplanError(
            "cannot tell which branch to compare with, as the clone has no `main` or `master`",
            hint="Run `git fetch origin main:refs/remotes/origin/main`, or name another: `kubeplan diff BASE`."
            " The repository's `ref` names it for good.",
        )
    return name, commit_named(clone, name)


def _branch(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("refs/remotes/").removeprefix("origin/")
