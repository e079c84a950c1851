"""Reaches a repository."""

import errno
import socket
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar
from urllib.parse import unquote, urlsplit

from dulwich.client import GitClient, TCPGitClient
from dulwich.errors import GitProtocolError, NotGitRepository

from planner.model.errors import KubeplanError
from planner.model.retries import with_retries
from providers.git.local_clone import LocalClient
from providers.git.settings import RepositorySettings
from providers.secrets.references import References

T = TypeVar("T")

_SILENT_SECONDS = 120


def local_path(settings: RepositorySettings) -> Path | None:
    url = settings.url
    if url.startswith("file://"):
        return Path(unquote(urlsplit(url).path))
    return None if ":" in url.split("/")[0] else (settings.base / Path(url).expanduser()).resolve()


def talk_to(settings: RepositorySettings, references: References, conversation: Callable[[GitClient, str], T]) -> T:
    """Connects to a repository and runs `conversation`, with retries.

    Credentials are resolved anew for each try.
    """

    def once() -> T:
        try:
            with ExitStack() as cleanup:
                return conversation(*_connect(settings, references, cleanup))
        except NotGitRepository:
            where = local_path(settings) or settings.url
            raise KubeplanError(
                f"there is no Git repository at {where}", hint=f"Check {settings.key('url')}."
            ) from None
        except (GitProtocolError, ConnectionError, TimeoutError, EOFError, socket.gaierror) as error:
            raise _failure(settings, error) from None
        except OSError as error:
            if error.errno in (errno.EHOSTUNREACH, errno.ENETUNREACH):
                raise _failure(settings, error) from None
            raise

    return with_retries(once)


def _failure(settings: RepositorySettings, error: Exception) -> KubeplanError:
    """Returns the error for a failed exchange: a refusal, or a failure to connect.

    A server that says why it hung up has been reached, and will say the same next time.
    """
    said = [line.decode(errors="replace") for line in getattr(error, "stderr_lines", None) or ()]
    if said or (type(error) is GitProtocolError and error.__cause__ is None):
        return KubeplanError(
            f"the Git server at {settings.url} refused",
            details=said or [str(error)],
            hint=f"Check {settings.key('url')} and its credentials.",
        )
    from providers.network.pools import connection_failure

    return connection_failure(
        error, f"the Git server at {settings.url}", f"Name its authority in {settings.key('ca_file')}."
    )


def _connect(settings: RepositorySettings, references: References, cleanup: ExitStack) -> tuple[GitClient, str]:
    if path := local_path(settings):
        return LocalClient(), str(path)
    parts = urlsplit(settings.url) if "://" in settings.url else None
    if parts and parts.scheme in ("http", "https"):
        from providers.git.over_https import https_client

        return https_client(settings, references)
    if parts and parts.scheme == "git":
        return TCPGitClient(parts.hostname or "", parts.port, timeout=_SILENT_SECONDS), unquote(parts.path)
    from providers.git.over_ssh import ssh_client

    if parts:
        client = ssh_client(settings, references, parts.hostname or "", parts.port, parts.username, cleanup)
        return client, unquote(parts.path)
    login, _, remote_path = settings.url.partition(":")
    user, _, host = login.rpartition("@")
    return ssh_client(settings, references, host, None, user, cleanup), remote_path
