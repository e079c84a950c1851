"""JSON requests to one host's API. None goes to another origin, whatever a redirect or a `Link` header says."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar
from urllib.parse import urlencode, urlsplit

import msgspec
import urllib3

from planner.model import limits
from planner.model.errors import KubeplanError, UnavailableError
from providers.forges.rate_limits import Patience, pause_asked
from providers.network.origins import MOST_REDIRECTS, origin_of, redirect_target
from providers.network.pools import connection_failure
from providers.network.web import Web, trusting

T = TypeVar("T")

_HEADERS = {"User-Agent": "kubeplan", "Accept": "application/json", "Content-Type": "application/json"}
_NEXT_QUERY = re.compile(r'<[^<>?]*\?([^<>#]*)>\s*;\s*rel="?next\b')
_TRUST_HINT = "Name its authority with --ca-file."
_LONGEST_MESSAGE = 300


class ForgeError(KubeplanError):
    """The host understood a request and said no."""

    def __init__(self, what: str, method: str, status: int, reason: str) -> None:
        super().__init__(f"{what} answered HTTP {status}" + (f": {reason}" if reason else ""))
        self.status = status
        self.was_write = method != "GET"


class Api:
    def __init__(self, name: str, url: str, token: str, patience: Patience, ca_file: str | None = None) -> None:
        self.url = url
        self.what = f"{name} at {urlsplit(url).netloc}"
        self._token = token
        self._patience = patience
        self._web = Web(self.what, trusting(ca_file), _TRUST_HINT)
        self._web.authorise(url, {"Authorization": f"Bearer {token}"})

    def call(self, method: str, url: str, shape: type[T], body: Any = None) -> T:
        _, data = self.send(method, url, body)
        return self._decoded(data, shape)

    def pages(self, url: str, query: Mapping[str, object], shape: type[list[T]]) -> Iterator[T]:
        """Only the query of a link is used, since a host behind a proxy often links to another of its names."""
        following = urlencode(query)
        asked: set[str] = set()
        while following not in asked and len(asked) < limits.COMMENT_PAGES:
            asked.add(following)
            headers, data = self.send("GET", f"{url}?{following}")
            yield from self._decoded(data, shape)
            if link := _NEXT_QUERY.search(headers.get("Link", "")):
                following = link[1]
            elif page := headers.get("X-Next-Page"):
                following = urlencode({**query, "page": page})
            else:
                return
        raise KubeplanError(f"the comments on {self.what} repeat a page, or run past {limits.COMMENT_PAGES:,} pages")

    def send(self, method: str, url: str, body: Any = None) -> tuple[Mapping[str, str], bytes]:
        """Returns a successful reply. Only a request that a rate limit turned away is repeated."""
        content = None if body is None else msgspec.json.encode(body)
        while True:
            response, data = self._follow(method, url, content)
            if response.status < 300:
                return response.headers, data
            reason = self._reason(data)
            if pause := pause_asked(response.status, response.headers, reason):
                self._patience.wait(self.what, pause)
            elif response.status == 408 or response.status >= 500:
                raise UnavailableError(f"{self.what} cannot answer now (HTTP {response.status})")
            else:
                raise ForgeError(self.what, method, response.status, reason)

    def _follow(self, method: str, url: str, content: bytes | None) -> tuple[urllib3.BaseHTTPResponse, bytes]:
        for _ in range(MOST_REDIRECTS + 1):
            response, data = self._exchange(method, url, content)
            if not (location := response.get_redirect_location()):
                return response, data
            url = redirect_target(self.what, url, location)
            if origin_of(url) != origin_of(self.url):
                raise KubeplanError(
                    f"{self.what} redirects to another address, where the token is not sent",
                    hint="If the host has moved, name it with --api-url.",
                )
        raise KubeplanError(f"{self.what} redirects more than {MOST_REDIRECTS} times")

    def _exchange(self, method: str, url: str, content: bytes | None) -> tuple[urllib3.BaseHTTPResponse, bytes]:
        try:
            with self._web.send(method, url, dict(_HEADERS), content) as response:
                try:
                    data = response.read(limits.COMMENT_PAGE_BYTES + 1)
                except urllib3.exceptions.HTTPError as error:
                    raise connection_failure(error, self.what, _TRUST_HINT) from None
        except KubeplanError as error:
            error.mask(self._masked)  # it may quote a reply that was not HTTP
            raise
        if len(data) > limits.COMMENT_PAGE_BYTES:
            raise KubeplanError(f"{self.what} sent more than the limit of {limits.in_mib(limits.COMMENT_PAGE_BYTES)}")
        return response, data

    def _decoded(self, data: bytes, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(data, type=shape)
        except (ValueError, RecursionError):
            raise KubeplanError(
                f"{self.what} did not answer as its API does", hint="Check --forge and --api-url."
            ) from None

    def _reason(self, data: bytes) -> str:
        try:
            reply = msgspec.json.decode(data, type=dict[str, Any])
        except (ValueError, RecursionError):
            return ""
        parts = (reply.get(key) for key in ("message", "error", "error_description", "errors"))
        return self._masked(" ".join(" ".join(str(part) for part in parts if part).split()))[:_LONGEST_MESSAGE]

    def _masked(self, text: str) -> str:
        return text.replace(self._token, "(the token)")
