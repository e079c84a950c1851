"""The way to one API server: TLS, proxy, credentials and clock. Every app on that cluster shares it."""

import hashlib
import ssl
import tempfile
import threading
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import urllib3

from planner.model.errors import KubeplanError
from planner.model.objects import Doc
from planner.model.workers import WORKERS
from providers.cluster.credentials import Credentials, CredentialSource
from providers.cluster.impersonation import impersonation_headers
from providers.cluster.kubeconfig import Context, pem
from providers.cluster.throttle import Throttle
from providers.network.addresses import is_loopback
from providers.network.pools import TIMEOUT, connection_failure, pool_for
from providers.network.proxies import proxy_as_in_go
from providers.network.web import trusting_pem

_TLS_SETTINGS = ("certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify")


def _server_url(cluster: Doc) -> str:
    server: str = cluster["server"].rstrip("/")
    try:
        host = urlsplit(server if "://" in server else f"//{server}").hostname or ""
    except ValueError:
        raise KubeplanError("the kubeconfig's `server` is not a valid URL") from None
    if "://" in server:
        return server
    # kubectl takes a bare address for plain HTTP, which suits only `kubectl proxy` and its like.
    expects_tls = any(cluster.get(name) for name in _TLS_SETTINGS)
    return f"http://{server}" if is_loopback(host) and not expects_tls else f"https://{server}"


class Connection:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.server = _server_url(context.cluster)
        self.authority = pem(context.cluster, "certificate-authority")
        self.ca_digest = hashlib.sha256(b"".join(self.authority.split())).hexdigest() if self.authority else None
        self.credentials = CredentialSource(context)
        self._pools: dict[bytes | None, urllib3.PoolManager | urllib3.HTTPConnectionPool] = {}
        self._mutex = threading.Lock()
        self.throttle = Throttle()
        self._clock_offset = timedelta()
        self._headers = urllib3.HTTPHeaderDict({"User-Agent": "kubeplan"})
        self._is_local = is_loopback(urlsplit(self.server).hostname or "")
        self.proxy: str | None = context.cluster.get("proxy-url") or proxy_as_in_go(self.server)
        self._is_private = self.server.startswith("https:") or (self._is_local and not self.proxy)
        # Only a proxy needs the whole URL, which is slow to parse for each of many requests.
        self._prefix = self.server if self.proxy else urlsplit(self.server).path
        if not context.cluster.get("disable-compression") and not self._is_local:
            self._headers["Accept-Encoding"] = "gzip"
        self._with_impersonation = self._headers.copy()
        for header, value in impersonation_headers(context.user):
            self._with_impersonation.add(header, value)

    def now(self) -> datetime:
        """Returns the time by the server's clock.

        Machines whose own clocks differ then agree on when a lock or a plan ends.
        """
        return datetime.now(UTC) + self._clock_offset

    def send(
        self,
        method: str,
        target: str,
        body: bytes | None,
        extra: Doc,
        credentials: Credentials,
        *,
        stream: bool,
        seconds: float | None,
    ) -> urllib3.BaseHTTPResponse:
        """Sends one request, once. `seconds` takes the place of the usual timeouts."""
        # An app's account must not get the groups that the kubeconfig takes on.
        headers = (self._headers if "Impersonate-User" in extra else self._with_impersonation) | extra
        if credentials.authorization and self._is_private:
            headers["Authorization"] = credentials.authorization
        try:
            response = self._pool(credentials.certificate).urlopen(
                method,
                self._prefix + target,
                body=body,
                headers=headers,
                redirect=False,
                preload_content=not stream,
                timeout=TIMEOUT if seconds is None else urllib3.Timeout(total=seconds),
            )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise connection_failure(
                error, f"the cluster at {self.server}", "Check `certificate-authority` in the kubeconfig."
            ) from None
        if method == "GET" and (date := response.headers.get("Date")):
            offset = parsedate_to_datetime(date) - datetime.now(UTC)
            self._clock_offset = offset if abs(offset) > timedelta(seconds=3) else timedelta()
        return response

    def _pool(self, certificate: bytes | None) -> urllib3.PoolManager | urllib3.HTTPConnectionPool:
        with self._mutex:
            if certificate not in self._pools:
                cluster = self.context.cluster
                tls = {"ssl_context": self._tls(certificate), "server_hostname": cluster.get("tls-server-name") or None}
                tls["cert_reqs"] = ssl.CERT_NONE if cluster.get("insecure-skip-tls-verify") else ssl.CERT_REQUIRED
                if self.proxy and self.proxy.startswith("https:"):
                    # kubectl checks such a proxy against the cluster's authority.
                    tls["proxy_ssl_context"] = proxy_tls = self._tls(None)
                    proxy_tls.load_default_certs()
                pools = pool_for(self.proxy, maxsize=2 * WORKERS, **tls)
                self._pools[certificate] = pools if self.proxy else pools.connection_from_url(self.server)
            return self._pools[certificate]

    def _tls(self, certificate: bytes | None) -> ssl.SSLContext:
        context = trusting_pem(self.authority, f"the context `{self.context.name}`")
        try:
            if self.context.cluster.get("insecure-skip-tls-verify"):
                context.check_hostname = False
                urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
            if certificate:
                with tempfile.NamedTemporaryFile() as file:  # ssl loads a private key only from a file
                    file.write(certificate)
                    file.flush()
                    context.load_cert_chain(file.name, password="")
        except (ssl.SSLError, ValueError) as error:
            raise KubeplanError(f"cannot load the certificates of the context `{self.context.name}`: {error}") from None
        return context
