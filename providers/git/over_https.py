"""Git's smart HTTP."""

from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from dulwich.client import GitClient, Urllib3HttpGitClient

from planner.model.errors import KubeplanError
from providers.git.settings import RepositorySettings
from providers.network.origins import basic_login, origin_of
from providers.network.web import Web, trusting
from providers.secrets.references import References


class _Pool:
    """What dulwich uses of a pool manager. Its own would follow a redirect to plain HTTP."""

    def __init__(self, settings: RepositorySettings, web: Web) -> None:
        self.headers = {"User-Agent": "git/kubeplan"}  # some servers speak the smart protocol only to `git/`
        self._settings = settings
        self._web = web

    def request(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str],
        body: bytes | Iterator[bytes] | None = None,
        **_: Any,
    ) -> urllib3.BaseHTTPResponse:
        response = self._web.request(
            method, url, headers, body if body is None or isinstance(body, bytes) else b"".join(body)
        )
        settings, status = self._settings, response.status
        if status in (401, 403) and origin_of(response.url or url) != origin_of(settings.url):
            raise KubeplanError(
                f"{self._web.what} redirects to another server, which gets no credentials",
                hint=f"Set {settings.key('url')} to the new address.",
            )
        if status in (401, 403):
            problem = "refused the credentials" if settings.password_ref else "asks for credentials"
            raise KubeplanError(
                f"{self._web.what} {problem} (HTTP {status})",
                hint=f"Check {settings.key('username')} and `password_ref`.",
            )
        if status != 200:
            raise KubeplanError(
                f"{self._web.what} has no such repository (HTTP {status})",
                hint=f"Check {settings.key('url')} and its credentials.",
            )
        return response


def https_client(settings: RepositorySettings, references: References) -> tuple[GitClient, str]:
    parts = urlsplit(settings.url)
    address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    web = Web(
        f"the Git server at {address}",
        trusting(settings.ca_file),
        f"Name its authority in {settings.key('ca_file')}.",
        next_hop=settings.next_hop,
    )
    if settings.password_ref:
        username = settings.username or unquote(parts.username or "") or "git"
        web.authorise(address, basic_login(username, references.resolve(settings.password_ref)))
    pool: Any = _Pool(settings, web)
    return Urllib3HttpGitClient(address, pool_manager=pool), parts.path
