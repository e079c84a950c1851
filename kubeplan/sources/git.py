"""From the config to a repository that enforces its policy."""

from contextlib import suppress
from pathlib import Path

from dulwich.errors import NoIndexPresent, NotGitRepository
from dulwich.repo import Repo, UnsupportedExtension

from kubeplan.workspace.wiring import Workspace
from planner.model.errors import KubeplanError, RefusedError, did_you_mean
from providers.git.commit_files import WorkTree
from providers.git.local_clone import remote_urls, unsupported
from providers.git.remote import local_path
from providers.git.repository import Repository, Revision
from providers.git.settings import RepositorySettings
from providers.network.addresses import repository_identity, without_password
from providers.network.upstreams import Upstreams


class UnlistedRepositoryError(RefusedError):
    def __init__(self, url: str) -> None:
        self.url = without_password(url)
        super().__init__(
            f"Git names the repository {self.url}, which is not under `repositories`",
            hint="List it there or, if it is one of those, add the address to its `aliases`.",
        )


def listed_repository(workspace: Workspace, name: str, ref: str | None = None) -> Repository:
    """`ref` takes the place of the default ref, so it must come from kubeplan.yaml and never from Git."""
    key = ("repository", name, ref, workspace.is_keyless)  # with no key, its cache is in another folder
    settings = workspace.for_this_look(key, lambda: _settings(workspace, name, ref))
    return Repository(settings, workspace.references, workspace.run.warn, workspace.snapshot_of(name))


def upstream_repository(workspace: Workspace, upstreams: Upstreams, url: str) -> Repository:
    """A repository that is not listed, and that `upstream` has been found to allow."""
    mirrored = upstreams.mirrored(url)
    login = upstreams.login_for(mirrored)
    settings = RepositorySettings(
        name=url,
        url=mirrored,
        base=workspace.config.folder,
        cache_dir=workspace.state_folder / "git" / "upstream",
        username=login.username,
        password_ref=login.password_ref,
        ssh_key_ref=login.ssh_key_ref,
        known_hosts=login.known_hosts,
        ca_file=login.ca_file,
        section="upstream.credentials",
        next_hop=lambda target: upstreams.next_hop(target, f"the Git server at {url}"),
    )
    return Repository(settings, workspace.references, workspace.run.warn)


def revision_at(workspace: Workspace, name: str, ref: str | None) -> Revision:
    """The commit, with its `tree`, of a ref that Git names. Raises RefusedError unless the policy allows it."""
    repository = listed_repository(workspace, name)
    return repository.with_cache_repair(lambda: repository.declared(ref))


def repository_at(workspace: Workspace, url: str) -> str:
    """The name of the listed repository that has this address. Raises RefusedError."""
    if name := find_repository(workspace, url):
        return name
    raise UnlistedRepositoryError(url)


def find_repository(workspace: Workspace, url: str) -> str | None:
    """The same, or None. What the config says wins over a clone's remotes."""
    listed = workspace.config.settings.repositories

    def is_among(addresses: list[str]) -> bool:
        return _identity(url) in map(_identity, addresses)

    for name, config in listed.items():
        if is_among([config.url, *config.aliases]):
            return name
    for name in listed:
        if (path := local_path(_settings(workspace, name))) and is_among([str(path), *remote_urls(path)]):
            return name
    return None


def address_of(workspace: Workspace, name: str) -> str:
    """What tells a listed repository from others on any machine. Empty for a clone with no alias and no remote."""
    config, path = workspace.config.settings.repositories[name], local_path(_settings(workspace, name))
    urls = [*config.aliases, *remote_urls(path)] if path else [config.url]
    return next(filter(None, (repository_identity(url) for url in urls if not url.startswith("file:"))), "")


def _identity(url: str) -> str:
    """Argo CD and the big hosts take no notice of case. What is fetched is always the listed address."""
    return (repository_identity(url) or "").lower() or url.removeprefix("file://").rstrip("/")


def _settings(workspace: Workspace, name: str, ref: str | None = None) -> RepositorySettings:
    repositories, path = workspace.config.settings.repositories, workspace.config.path
    if name not in repositories:
        raise RefusedError(f"`{name}` is not under `repositories`.{did_you_mean(name, repositories)}")
    config = repositories[name]
    return RepositorySettings(
        name=name,
        url=config.url,
        base=workspace.config.folder,
        cache_dir=path(config.cache_dir) or workspace.state_folder / "git",
        ref=ref or config.ref,
        allowed_refs=(*config.allowed_refs, *filter(None, [config.ref])),
        ref_override=config.ref_override,
        ref_ttl=config.ref_ttl,
        max_age=config.max_age,
        username=config.username,
        password_ref=config.password_ref,
        ssh_key_ref=config.ssh_key_ref,
        known_hosts=path(config.known_hosts),
        ca_file=path(config.ca_file),
        require_signed=config.require_signed,
        ssh_allowed_signers=path(config.signers.ssh_allowed_signers),
        openpgp_keyring=path(config.signers.openpgp_keyring),
    )


def working_copy(settings: RepositorySettings) -> WorkTree:
    """Returns the files on disk of a repository.

    The repository itself if it is a local one with files; otherwise the clone that the command runs in.
    """
    for start in filter(None, (local_path(settings), Path.cwd())):
        try:
            with suppress(NotGitRepository, NoIndexPresent), Repo.discover(start) as repository:
                return WorkTree(repository)
        except UnsupportedExtension as error:
            raise unsupported(start, error) from None
    raise KubeplanError(
        f"found no working copy of the repository `{settings.name}`", hint="Run this inside a clone of it."
    )
