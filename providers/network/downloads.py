"""Downloads from an upstream, one hop at a time, and keeps what has a digest."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from planner.model import limits
from planner.model.errors import KubeplanError, UnavailableError
from providers.network.origins import MOST_REDIRECTS, origin_of, redirect_target
from providers.network.upstreams import Login, Upstreams
from providers.system.files import private_folder, write_whole

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

    from providers.network.web import Web


def digest_of(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def is_digest(text: object) -> bool:
    return isinstance(text, str) and bool(re.fullmatch(r"sha256:[0-9a-f]{64}", text))


class Blobs:
    """A folder of files, each named by its digest."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def get(self, digest: str) -> bytes | None:
        with suppress(OSError):
            if is_digest(digest) and digest_of(data := self._file(digest).read_bytes()) == digest:
                return data
        return None

    def put(self, data: bytes) -> None:
        private_folder(self.folder)
        write_whole(self._file(digest_of(data)), data)

    def _file(self, digest: str) -> Path:
        return self.folder / digest.removeprefix("sha256:")


class Downloader:
    """A client for one upstream, which messages call `what`.

    If `confined`, it follows a redirect only to an allowed address, but for content whose digest is known.
    """

    def __init__(self, upstreams: Upstreams, what: str, login: Login, *, confined: bool = True) -> None:
        self.upstreams, self.what, self.login = upstreams, what, login
        self.is_confined = confined
        self._granted: dict[object, Mapping[str, str]] = {}
        self._webs: dict[Login, Web] = {}

    def authorise(self, url: str, headers: Mapping[str, str]) -> None:
        """Sets the credentials for this URL's origin, in place of any under `upstream.credentials`."""
        self._granted[origin_of(url)] = headers

    def next_hop(self, url: str, *, is_verified: bool) -> str:
        return self.upstreams.next_hop(url, self.what, anywhere=is_verified or not self.is_confined)

    def get(
        self,
        url: str,
        headers: Mapping[str, str] | None = None,
        limit: int = limits.FILE_BYTES,
        *,
        is_verified: bool = False,
    ) -> tuple["BaseHTTPResponse", bytes]:
        for _ in range(MOST_REDIRECTS + 1):
            response, data = self._web_for(url).get(url, headers, limit, follow=False)
            if not (location := response.get_redirect_location()):
                return response, data
            url = self.next_hop(redirect_target(self.what, url, location), is_verified=is_verified)
        raise KubeplanError(f"{self.what} redirects more than {MOST_REDIRECTS} times")

    def answers(self, url: str) -> bool:
        """Whether one try gets an answer."""
        with suppress(UnavailableError), self._web_for(url).request("GET", url, follow=False):
            return True
        return False

    def read(self, url: str, name: str, limit: int = limits.FILE_BYTES, *, is_verified: bool = False) -> bytes:
        response, data = self.get(url, limit=limit, is_verified=is_verified)
        self.check_status(response, name)
        return data

    def check_status(self, response: "BaseHTTPResponse", name: str) -> None:
        if response.status in (401, 403):
            raise KubeplanError(
                f"{self.what} does not let these credentials read {name}",
                hint=f"Check `username` and `password_ref` in `{self.login.key}`.",
            )
        if response.status != 200:
            raise KubeplanError(f"{self.what} has no {name} (HTTP {response.status})")

    def _web_for(self, url: str) -> "Web":
        from providers.network.web import Web, trusting

        try:
            granted = self._granted.get(origin_of(url))
        except ValueError:
            raise KubeplanError(f"the address of {self.what} is not a valid URL") from None
        login = self.upstreams.login_for(url)
        if login not in self._webs:
            tls = trusting(login.ca_file or self.login.ca_file)
            self._webs[login] = Web(self.what, tls, f"Name its authority in `{self.login.key}.ca_file`.")
        if headers := granted or self.upstreams.headers_of(login):
            self._webs[login].authorise(url, headers)
        return self._webs[login]
