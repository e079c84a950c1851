"""Requests to the API server: bounded retries, and refusals as typed errors."""

import itertools
from collections.abc import Callable
from datetime import datetime
from typing import TYPE_CHECKING
from urllib.parse import urlencode

import msgspec

from planner.model.errors import ApiError, KubeplanError, UnavailableError
from planner.model.objects import Doc, dig
from planner.model.retries import with_retries
from providers.cluster.credentials import Credentials
from providers.cluster.impersonation import account_name
from providers.cluster.kubeconfig import Context

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

    from providers.cluster.connection import Connection

_MOST_THROTTLES, _LONGEST_THROTTLE = 8, 30.0
# The server answers 500 to these, though they are faults of the object and will never pass.
_NOT_TEMPORARY = (
    "failed to create typed",
    "failed to convert new object",
    "failed to prune fields",
    "port is already allocated",
)


class NotServedError(ApiError):
    """A 404 that does not say the object is absent: the kind is unknown, or a proxy answered."""


class _Request(msgspec.Struct, frozen=True):
    method: str
    path: str
    query: Doc
    body: bytes | None
    headers: Doc
    is_write: bool
    stream: bool


class Transport:
    def __init__(self, context: Context, connection: "Connection | None" = None, account: str | None = None) -> None:
        """With `account`, as `NAMESPACE/NAME`, every request is made as that service account."""
        from providers.cluster.connection import Connection  # late, since it loads urllib3

        self.context = context
        self._acting_as = {"Impersonate-User": account_name(account)} if account else {}
        self.connection = connection or Connection(context)
        self.server = self.connection.server
        self.ca_digest = self.connection.ca_digest
        self.credentials = self.connection.credentials
        self.fence: Callable[[], float | None] = lambda: None

    def now(self) -> datetime:
        return self.connection.now()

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
    ) -> "BaseHTTPResponse":
        """Sends a request, and returns the successful response or raises a typed error.

        A write is sent again only after an answer that says it did not happen.
        """
        query = {name: value for name, value in (query or {}).items() if value}
        writes = method != "GET" and "dryRun" not in query
        headers = {"Accept": accept, "Content-Type": content_type, **self._acting_as}
        request = _Request(method, path, query, body, headers, is_write=writes, stream=stream)
        throttles = itertools.count(1)  # across retries, so that the two bounds do not multiply

        def exchange() -> "BaseHTTPResponse":
            credentials, renewed = self.credentials.current(), False
            while (response := self._send(request, credentials)).status >= 300:
                if response.status == 401 and not renewed:
                    credentials, renewed = self.credentials.current(rejected=credentials), True
                elif response.status != 429 or next(throttles) > _MOST_THROTTLES:
                    raise self._refusal(response)
            return response

        return exchange() if writes else with_retries(exchange, tries=5, first_pause=0.1, growth=2.5)

    def _send(self, request: _Request, credentials: Credentials) -> "BaseHTTPResponse":
        throttle = self.connection.throttle
        with throttle.slot() as began:
            # The fence is asked only now, since the slot may have been long in coming.
            seconds = self.fence() if request.is_write else None
            text = urlencode(request.query if seconds is None else request.query | {"timeout": f"{seconds:.1f}s"})
            target = f"{request.path}?{text}" if text else request.path
            response = self.connection.send(
                request.method,
                target,
                request.body,
                request.headers,
                credentials,
                stream=request.stream,
                seconds=seconds,
            )
            wait = response.headers.get("Retry-After", "") if response.status in (429, 503) else ""
            if wait or response.status == 429:
                throttle.back_off(min(float(wait) if wait.isdigit() else 0.5, _LONGEST_THROTTLE), began)
        return response

    def _refusal(self, response: "BaseHTTPResponse") -> KubeplanError:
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
