"""Which proxy the environment gives an address. Loopback has none, since credentials may go there in clear."""

import ipaddress
import os
import re
import urllib.request
from urllib.parse import urlsplit

from providers.network.addresses import is_loopback

_HOST_AND_PORT = re.compile(r"(?:\[(?P<bracketed>.*)\]|(?P<plain>[^:]*)):(?P<port>[^:]*)")


def proxy_as_in_go(url: str) -> str | None:
    """The proxy that kubectl would use: upper-case variables come first, and ALL_PROXY means nothing."""
    proxy = _variable(f"{urlsplit(url).scheme}_proxy")
    return None if not proxy or _is_exempt(url, _variable("no_proxy")) else proxy


def proxy_from_environment(url: str) -> str | None:
    """The proxy that Git would use: lower-case variables come first, and ALL_PROXY counts."""
    parts = urlsplit(url)
    proxies = urllib.request.getproxies_environment()
    proxy: str | None = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(parts.netloc) or _is_exempt(url, proxies.get("no", "")):
        return None
    return proxy


def _variable(name: str) -> str:
    return os.environ.get(name.upper()) or os.environ.get(name, "")


def _is_exempt(url: str, no_proxy: str) -> bool:
    parts = urlsplit(url)
    host = parts.hostname or ""
    port = _split_port(parts.netloc.rpartition("@")[2])[1] or ("443" if parts.scheme == "https" else "80")
    return is_loopback(host) or any(_matches(entry.strip(), host, port) for entry in no_proxy.lower().split(","))


def _matches(entry: str, host: str, port: str) -> bool:
    """Whether one entry of NO_PROXY covers a host, by the rules of Go's httpproxy. A malformed one covers nothing."""
    if entry == "*":
        return True
    name, only_port = _split_port(entry)
    if not name or only_port not in ("", port):
        return False
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        if name.startswith((".", "*.")):
            return host.endswith(name.removeprefix("*"))
        return host == name or host.endswith(f".{name}")
    try:
        return address in ipaddress.ip_network(entry if "/" in entry else name, strict=False)
    except ValueError:
        return False


def _split_port(text: str) -> tuple[str, str]:
    found = _HOST_AND_PORT.fullmatch(text)
    return (found["bracketed"] or found["plain"] or "", found["port"]) if found else (text, "")
