"""HTTP to the API server: TLS, credentials, bounded retries, and refusals as typed errors."""

import hashlib
import ssl
import tempfile
import threading
import time
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from urllib.parse import urlencode, urlsplit

import msgspec
import urllib3

from planner.model.errors import ApiError, KubeplanError, UnavailableError
from planner.model.objects import Doc, dig
from planner.model.run import WORKERS
from providers.cluster.credentials import Credentials, CredentialSource
from providers.cluster.kubeconfig import Context, pem
from providers.cluster.throttle import Throttle
from providers.network import connection_failure, is_loopback, pool_for, proxy_from_environment

_PAUSES = (0.1, 0.3, 0.8, 1.5)
_MOST_THROTTLES, _LONGEST_THROTTLE = 8, 30.0
# The server answers 500 to these, though they are faults of the object and will never pass.
_NOT_TEMPORARY = ("failed to create typed", "failed to convert new object", "failed to prune fields")
_IMPERSONATION = {"as": "Impersonate-User", "as-uid": "Impersonate-Uid", "as-groups": "Impersonate-Group"}


class NotServedError(ApiError):
    """A 404 that does not say the object is absent: the kind is unknown, or a proxy answered."""


class Transport:
    def __init__(self, context: Context) -> None:
        self.context = context
        server = context.cluster["server"].rstrip("/")
        self.server: str = server if "://" in server else f"https://{server}"
        self._authority = pem(context.cluster, "certificate-authority")
        self.ca_digest = hashlib.sha256(b"".join(self._authority.split())).hexdigest() if self._authority else None
        self.credentials = CredentialSource(context)
        self._pools: dict[bytes | None, urllib3.PoolManager | urllib3.HTTPConnectionPool] = {}
        self._turn = threading.Lock()
        self._throttle = Throttle()
        self._clock_offset = timedelta()
        self._headers = urllib3.HTTPHeaderDict({"User-Agent": "kubeplan"})
        self._is_local = is_loopback(urlsplit(self.server).hostname or "")
        # As in kubectl, the proxy variables do not apply to this machine itself.
        self._proxy = context.cluster.get("proxy-url") or (
            None if self._is_local else proxy_from_environment(self.server)
        )
        # Only a proxy needs the whole URL, which is slow to parse for each of many requests.
        self._prefix = self.server if self._proxy else urlsplit(self.server).path
        if not context.cluster.get("disable-compression") and not self._is_local:
            self._headers["Accept-Encoding"] = "gzip"
        for setting, header in _IMPERSONATION.items():
            values = context.user.get(setting) or []
            for value in values if isinstance(values, list) else [values]:
                self._headers.add(header, str(value))

    def now(self) -> datetime:
        """By the server's clock, so that machines whose own clocks differ agree on when a lock or a plan ends."""
        return datetime.now(UTC) + self._clock_offset

    def request(
        self,
        method: str,
        path: str,
        query: Doc | None = None,
        body: bytes | None = None,
        *,
        content_type: str = "application/json",
        accept: str = "application/json",
        stream: bool = False,
    ) -> urllib3.BaseHTTPResponse:
        """A write is sent again only after an answer that says it did not happen."""
        query = {name: value for name, value in (query or {}).items() if value}
        pauses = iter(_PAUSES if method == "GET" or "dryRun" in query else ())
        target = f"{self._prefix}{path}{'?' if query else ''}{urlencode(query)}"
        credentials, renewed, throttles = self.credentials.current(), False, 0
        while True:
            try:
                with self._throttle.turn() as began:
                    response = self._send(
                        method, target, body, {"Accept": accept, "Content-Type": content_type}, credentials, stream
                    )
                    wait = response.headers.get("Retry-After", "") if response.status in (429, 503) else ""
                    if wait or response.status == 429:
                        self._throttle.back_off(min(float(wait) if wait.isdigit() else 0.5, _LONGEST_THROTTLE), began)
                if response.status < 300:
                    return response
                if response.status == 401 and not renewed:
                    credentials, renewed = self.credentials.current(rejected=credentials), True
                    continue
                if response.status == 429 and (throttles := throttles + 1) <= _MOST_THROTTLES:
                    continue
                raise self._refusal(response)
            except UnavailableError:
                if (pause := next(pauses, None)) is None:
                    raise
                time.sleep(pause)

    def _send(
        self, method: str, target: str, body: bytes | None, extra: Doc, credentials: Credentials, stream: bool
    ) -> urllib3.BaseHTTPResponse:
        headers = self._headers | extra
        if credentials.authorization and (self.server.startswith("https:") or self._is_local):
            headers["Authorization"] = credentials.authorization
        try:
            response = self._pool(credentials.certificate).urlopen(
                method, target, body=body, headers=headers, redirect=False, preload_content=not stream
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
        with self._turn:
            if certificate not in self._pools:
                cluster = self.context.cluster
                tls = {"ssl_context": self._tls(certificate), "server_hostname": cluster.get("tls-server-name")}
                tls["cert_reqs"] = ssl.CERT_NONE if cluster.get("insecure-skip-tls-verify") else ssl.CERT_REQUIRED
                pools = pool_for(self._proxy, maxsize=2 * WORKERS, **tls)
                self._pools[certificate] = pools if self._proxy else pools.connection_from_url(self.server)
            return self._pools[certificate]

    def _tls(self, certificate: bytes | None) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(
                cadata=self._authority.decode("utf-8-sig") if self._authority else None
            )
            context.verify_flags &= (
                ~ssl.VERIFY_X509_STRICT
            )  # older clusters' certificates fail it, and kubectl accepts them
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

    def _refusal(self, response: urllib3.BaseHTTPResponse) -> KubeplanError:
        try:
            status = msgspec.json.decode(response.data)
        except msgspec.DecodeError:
            status = None
        message = dig(status, "message") or f"HTTP {response.status} {response.reason}"
        if response.status == 401:
            return KubeplanError(
                f"the cluster at {self.server} rejected the credentials of the context `{self.context.name}`",
                hint="Log in again.",
            )
        if response.status in (408, 429) or (
            response.status >= 500 and not any(text in message for text in _NOT_TEMPORARY)
        ):
            return UnavailableError(f"the cluster at {self.server} cannot answer now: {message}")
        if response.status == 404 and not dig(status, "details", "name"):
            return NotServedError(404, message)
        causes = [
            (cause.get("field", ""), cause.get("message", "")) for cause in dig(status, "details", "causes") or ()
        ]
        return ApiError(response.status, message, causes if response.status == 422 else ())
