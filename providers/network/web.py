"""HTTP to Git servers, Vault and chart repositories. Credentials go only to the origin that they are for."""

import ssl
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

import urllib3

from planner.model import limits
from planner.model.errors import KubeplanError, RefusedError, UnavailableError
from planner.model.retries import with_retries
from providers.network.addresses import is_loopback
from providers.network.origins import MOST_REDIRECTS, origin_of, redirect_target
from providers.network.pools import connection_failure, pool_for
from providers.network.proxies import proxy_from_environment


def trusting(ca_file: Path | str | None, ca_folder: str | None = None) -> ssl.SSLContext:
    """Returns a TLS context that trusts these authorities, or else the system's."""
    try:
        return _lenient(ssl.create_default_context(cafile=ca_file, capath=ca_folder))
    except OSError as error:
        raise KubeplanError(
            f"cannot load certificates from {ca_file or ca_folder}: {error.strerror or error}"
        ) from None


def trusting_pem(authorities: bytes | None, what: str) -> ssl.SSLContext:
    """Returns a TLS context that trusts the authorities in this text, or else the system's."""
    try:
        # ssl takes only ASCII. Anything else is a byte-order mark, or a comment between the certificates.
        # The line break keeps the text from being empty, which would mean the system's authorities.
        text = "\n" + authorities.decode("ascii", errors="ignore") if authorities else None
        return _lenient(ssl.create_default_context(cadata=text))
    except ssl.SSLError as error:
        raise KubeplanError(f"cannot load the certificates of {what}: {error}") from None


def _lenient(tls: ssl.SSLContext) -> ssl.SSLContext:
    """Makes a context accept what Go and curl do: an intermediate as the authority, and older certificates."""
    tls.verify_flags = (tls.verify_flags | ssl.VERIFY_X509_PARTIAL_CHAIN) & ~ssl.VERIFY_X509_STRICT
    return tls


class Web:
    """An HTTP client for one service, which messages call `what`."""

    def __init__(
        self,
        what: str,
        tls: ssl.SSLContext,
        trust_hint: str,
        server_name: str | None = None,
        *,
        proxy_for: Callable[[str], str | None] = proxy_from_environment,
        next_hop: Callable[[str], str] | None = None,
    ) -> None:
        """`next_hop` is given the target of each redirect, and refuses it or returns where to go."""
        self.what = what
        self._next_hop = next_hop or str
        self._proxy_for = proxy_for
        self._settings = {"ssl_context": tls, "cert_reqs": tls.verify_mode, "server_hostname": server_name}
        self._trust_hint = trust_hint
        self._pools: dict[str | None, urllib3.PoolManager] = {}
        self._credentials: dict[tuple[str, str | None, int], Mapping[str, str]] = {}

    def authorise(self, url: str, headers: Mapping[str, str]) -> None:
        """Sets the credentials to send to this URL's origin."""
        if urlsplit(url).scheme != "https" and not is_loopback(urlsplit(url).hostname or ""):
            raise RefusedError(
                f"credentials for {self.what} would travel over plain HTTP", hint="Use an https:// address."
            )
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise KubeplanError(f"the credentials for {self.what} hold characters that no token has")
        self._credentials[origin_of(url)] = headers

    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
        *,
        follow: bool = True,
    ) -> urllib3.BaseHTTPResponse:
        """Sends a request and, with `follow`, follows its redirects.

        The body of the response is still to be read.
        """
        for _ in range(MOST_REDIRECTS + 1):
            response = self.send(method, url, {"User-Agent": "kubeplan", **(headers or {})}, body)
            location = response.get_redirect_location()
            if not location or not follow:
                response.url = url
                if response.status in (408, 429) or response.status >= 500:
                    raise UnavailableError(f"{self.what} cannot answer now (HTTP {response.status})")
                return response
            response.close()
            url = self._next_hop(redirect_target(self.what, url, location))
        raise KubeplanError(f"{self.what} redirects more than {MOST_REDIRECTS} times")

    def send(self, method: str, url: str, headers: dict[str, str], body: bytes | None) -> urllib3.BaseHTTPResponse:
        """Sends one request, and returns the response whatever its status."""
        try:
            proxy = self._proxy_for(url)
            pool = self._pools.get(proxy) or self._pools.setdefault(proxy, pool_for(proxy, **self._settings))
            headers |= self._credentials.get(origin_of(url), {})
            return pool.urlopen(method, url, headers=headers, body=body, redirect=False, preload_content=False)
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise connection_failure(error, self.what, self._trust_hint) from None
        except ValueError:
            raise KubeplanError(f"the address of {self.what} is not a valid URL") from None

    def get(
        self, url: str, headers: Mapping[str, str] | None = None, limit: int = limits.FILE_BYTES, *, follow: bool = True
    ) -> tuple[urllib3.BaseHTTPResponse, bytes]:
        def once() -> tuple[urllib3.BaseHTTPResponse, bytes]:
            with self.request("GET", url, headers, follow=follow) as response:
                try:
                    return response, response.read(limit + 1)
                except urllib3.exceptions.HTTPError as error:
                    raise connection_failure(error, self.what, self._trust_hint) from None

        response, data = with_retries(once)
        if len(data) > limit:
            raise KubeplanError(f"{self.what} sent more than the limit of {limits.in_mib(limit)}")
        return response, data
