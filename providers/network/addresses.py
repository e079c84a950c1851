"""Compares addresses by their parts, so that no spelling of one passes for another."""

import ipaddress
import re
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import unquote

_URL = re.compile(
    r"(?P<scheme>[a-zA-Z]+)://(?:(?P<user>[^/@?#]*)@)?(?P<host>[\w.*-]*|\[[\da-fA-F:]+\])(?::(?P<port>\d+|\*))?"
    r"(?P<path>/[^?#]*)?(?P<query>\?[^#]*)?",
    re.ASCII,
)
# `git@host/path` is a slip for `git@host:path` that Argo CD accepts.
_SCP = re.compile(r"(?:([\w.-]+@)([\w.-]+)[:/]|([\w.-]+):(?!//))/?(.*)", re.ASCII)
_USUAL_PORTS = {"https": "443", "http": "80", "ssh": "22", "git": "9418", "oci": "443"}


class Address(NamedTuple):
    scheme: str
    host: str  # in lowercase, with its port unless that is the usual one
    path: str  # empty, or with a slash in front and none behind
    user: str = ""
    query: str = ""

    def __str__(self) -> str:
        return f"{self.scheme}://{self.user}{self.user and '@'}{self.host}{self.path}{self.query}"


def parse_address(url: str) -> Address | None:
    """None for a local path, and for whatever a server might read otherwise than it looks."""
    if "://" not in url and (scp := _SCP.fullmatch(url)):
        url = f"ssh://{scp[1] or ''}{scp[2] or scp[3]}/{scp[4]}"
    found = _URL.fullmatch(url)
    if not found or not url.isprintable() or " " in url:
        return None
    scheme, path, port = found["scheme"].lower(), (found["path"] or "").rstrip("/"), found["port"]
    if scheme not in _USUAL_PORTS or {".", ".."} & set(re.split(r"[/\\;]", unquote(unquote(path)))):
        return None
    host = found["host"].lower() + (f":{port}" if port not in (None, _USUAL_PORTS[scheme]) else "")
    return Address(scheme, host, path, found["user"] or "", found["query"] or "")


def without_password(url: str) -> str:
    """An address that is safe to print."""
    return re.sub(r"^(?!ssh://[^:/]*@)(\w+://)[^/]*@", r"\1***@", url)


def repository_identity(url: str) -> str | None:
    """What the addresses of one Git repository have in common, whatever the transport."""
    address = parse_address(url.strip())
    return address and f"{address.host}{address.path.removesuffix('.git')}"


def matches(pattern: str, address: Address) -> bool:
    """Whether an address is at or below one that fits the pattern. A `*` in the host never reaches the path."""
    wanted = parse_address(pattern)
    if (
        wanted is None
        or wanted.scheme != address.scheme
        or not fnmatchcase(address.host, wanted.host.replace("[", "[[]"))
    ):
        return False
    paths = (address.path, address.path.removesuffix(".git"))
    top = wanted.path.removesuffix("/*").removesuffix(".git")
    return any(fnmatchcase(path, top) or fnmatchcase(path, f"{top}/*") for path in paths)


def below(prefix: str, address: Address) -> str | None:
    """The rest of an address after a prefix, which ends only where a part of the path does. None if it is elsewhere."""
    start = parse_address(prefix)
    if start is None or start.scheme != address.scheme:
        return None
    if not start.host:
        return f"/{address.host}{address.path}{address.query}"
    if start.host != address.host:
        return None
    if start.path.removesuffix(".git") == address.path.removesuffix(".git"):
        return address.query
    is_below = address.path.startswith(f"{start.path}/")
    return address.path.removeprefix(start.path) + address.query if is_below else None


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback
