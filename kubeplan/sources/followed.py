"""Questions about the refs that an app follows, which need no render."""

from kubeplan.config.instance import AppInstance
from kubeplan.sources.choice import Choice
from kubeplan.sources.commits import Commits
from kubeplan.sources.render_inputs import has_files
from kubeplan.sources.source_files import refs_of
from kubeplan.workspace.wiring import Workspace
from planner.model.record import Attempt


def _followed(instance: AppInstance, commits: Commits) -> list[tuple[str, str | None]]:
    """Each repository and ref, in the order of the app's sources."""
    sources = (each for each in instance.sources if has_files(instance, each))
    refs = [ref for source in sources for ref in refs_of(source, instance.repository)]
    return list(dict.fromkeys([*refs, *([(commits.home, None)] if instance.is_from_git else [])]))


def newer_commit(workspace: Workspace, instance: AppInstance, release: Attempt | None) -> str | None:
    """The first commit that a plan would take and the release does not have: a source's, or the environment file's."""
    commits, file = Commits(workspace, instance, Choice()), instance.environment_file

    def find() -> str | None:
        running = {each.revision for each in release.source.commits} if release else set()
        places = [] if release and release.source.is_archive else _followed(instance, commits)
        expected = [(place, running) for place in places]
        if file and release and release.config:
            expected.append(((file.repository, commits.config_ref), {release.config.revision}))
        tips = ((commits.at(*place).revision, known) for place, known in expected)
        return next((tip.sha for tip, known in tips if tip and tip.sha not in known), None)

    return commits.with_cache_repair(find)


def latest_commit(workspace: Workspace, instance: AppInstance) -> str | None:
    """The commit at the first ref that the app follows."""
    commits = Commits(workspace, instance, Choice())
    places = _followed(instance, commits)[:1]
    tips = commits.with_cache_repair(lambda: [commits.at(*place).revision for place in places])
    return next((tip.sha for tip in tips if tip), None)


def has_commit(workspace: Workspace, instance: AppInstance, sha: str) -> bool:
    """Whether an earlier fetch of one of the app's repositories brought a commit."""
    if workspace.side and workspace.side.has_commit(sha):
        return True
    commits = Commits(workspace, instance, Choice())
    places = _followed(instance, commits) or [(instance.repository, None)]
    return commits.with_cache_repair(lambda: any(commits.repository(*at).has_commit(sha) for at in places if at[0]))


def expire(workspace: Workspace, instance: AppInstance) -> None:
    """Makes the next plan fetch each of the app's repositories, whatever `ref_ttl` says."""
    commits = Commits(workspace, instance, Choice())
    for place in _followed(instance, commits):
        commits.repository(*place).expire()
