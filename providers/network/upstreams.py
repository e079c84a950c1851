"""Which addresses outside the listed repositories may be fetched, from where, and with what credentials."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from msgspec import Struct

from planner.model.errors import RefusedError
from providers.network.addresses import below, matches, parse_address, without_password
from providers.network.origins import basic_login


class UpstreamNotAllowedError(RefusedError):
    def __init__(self, url: str, message: str = "", hint: str = "If you trust it, add it there.") -> None:
        self.url = without_password(url)  # what to add to `upstream.allow`
        super().__init__(message or f"`upstream.allow` does not match {self.url}", hint=hint)


class Login(Struct, frozen=True):
    key: str = "upstream.credentials"  # where the config has it
    username: str | None = None
    password_ref: str | None = None
    ca_file: Path | None = None
    ssh_key_ref: str | None = None
    known_hosts: Path | None = None


class Upstreams(Struct, frozen=True):
    allow: list[str]
    mirrors: Mapping[str, str]
    logins: Mapping[str, Login]
    resolve: Callable[[str], str]  # a reference to a secret

    def allows(self, url: str) -> bool:
        address = parse_address(url)
        if address is None or not address.host or "*" in address.host or (address.user and address.scheme != "ssh"):
            return False
        return any(pattern == "*" or matches(pattern, address) for pattern in self.allow)

    def check(self, url: str) -> None:
        if not self.allows(url):
            raise UpstreamNotAllowedError(url)

    def mirrored(self, url: str) -> str:
        """The address to contact in place of this one."""
        found = _longest_prefix(self.mirrors, url)
        return self.mirrors[found[0]].rstrip("/") + found[1] if found else url

    def next_hop(self, url: str, what: str, *, anywhere: bool = False) -> str:
        """The address to contact when a server points at this one. Unless `anywhere`, it too must be allowed."""
        if _longest_prefix(self.mirrors.values(), url):
            return url
        if not (anywhere or self.allows(url)):
            shown = without_password(url.partition("?")[0])  # the query may be a signature
            raise UpstreamNotAllowedError(shown, f"{what} points to {shown}, which `upstream.allow` does not match")
        return self.mirrored(url)

    def login_for(self, url: str) -> Login:
        """The credentials for an address that is about to be contacted, so for a mirror and not what it mirrors."""
        found = _longest_prefix(self.logins, url)
        return self.logins[found[0]] if found else Login()

    def headers_of(self, login: Login) -> dict[str, str]:
        return basic_login(login.username or "", self.resolve(login.password_ref)) if login.password_ref else {}


def _longest_prefix(prefixes: Iterable[str], url: str) -> tuple[str, str] | None:
    """The longest prefix of an address, and the rest."""
    address = parse_address(url)
    found = [(prefix, rest) for prefix in prefixes if address and (rest := below(prefix, address)) is not None]
    return min(found, key=lambda pair: len(pair[1]), default=None)
