"""Reaches a repository."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from dulwich.client import GitClient, LocalGitClient
from dulwich.errors import NotGitRepository

from planner.model.errors import KubeplanError
from providers.git.settings import RepositorySettings
from providers.secrets.references import References

T = TypeVar("T")


def local_path(settings: RepositorySettings) -> Path | None:
    url = settings.url
    if url.startswith("file://"):
        return Path(unquote(urlsplit(url).path))
    return None if ":" in url.split("/")[0] else (settings.base / Path(url).expanduser()).resolve()


def talk_to(settings: RepositorySettings, references: References, conversation: Callable[[GitClient, str], T]) -> T:
    path = local_path(settings)
    try:
        return conversation(LocalGitClient(), str(path))
    except NotGitRepository:
        raise KubeplanError(f"there is no Git repository at {path}", hint=f"Check {settings.key('url')}.") from None
