"""One repository of an OCI registry: its tags, manifests and layers."""

import json
import re
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode, urljoin, urlsplit

from planner.model import limits
from planner.model.errors import KubeplanError, RefusedError
from planner.model.objects import dig
from providers.network.addresses import is_loopback
from providers.network.downloads import Downloader, digest_of, is_digest

CHART_LAYER = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
_MANIFESTS = "application/vnd.oci.image.manifest.v1+json, application/vnd.docker.distribution.manifest.v2+json"
_MOST_PAGES = 1000


class Layer(NamedTuple):
    media_type: str
    digest: str


def layers_of(manifest: bytes) -> list[Layer]:
    layers = dig(_parsed(manifest), "layers")
    return [
        Layer(str(layer.get("mediaType")), layer["digest"])
        for layer in (layers if isinstance(layers, list) else ())
        if is_digest(dig(layer, "digest"))
    ]


def _parsed(data: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(data)
    return None


class Registry:
    def __init__(self, downloader: Downloader, url: str, *, trusts_realm: bool = False) -> None:
        """`url` is `oci://HOST/NAME`. If `trusts_realm`, the login goes to whichever token server it names."""
        self._downloader, self._trusts_realm = downloader, trusts_realm
        parts = urlsplit(url)
        self._host = "registry-1.docker.io" if parts.netloc in ("docker.io", "index.docker.io") else parts.netloc
        self._name = parts.path.strip("/")

    def tags(self) -> list[str]:
        url, tags = f"{self._root}/tags/list", list[str]()
        for _ in range(_MOST_PAGES):
            response, data = self._downloader.get(url)
            self._downloader.check_status(response, f"tags of {self._name}")
            page = dig(_parsed(data), "tags")
            tags += map(str, page) if isinstance(page, list) else ()
            following = re.search(r'<[^>?]*(\?[^>]*)>;\s*rel="?next', response.headers.get("Link", ""))
            if not following:
                return tags
            url = urljoin(url, following[1])
        raise KubeplanError(f"{self._downloader.what} lists its tags on more than {_MOST_PAGES:,} pages")

    def manifest(self, reference: str) -> bytes:
        """The manifest of a tag or a digest."""
        url = f"{self._root}/manifests/{quote(reference.replace('+', '_'), safe=':')}"
        response, data = self._downloader.get(url, {"Accept": _MANIFESTS}, is_verified=is_digest(reference))
        self._downloader.check_status(response, f"{self._name.rpartition('/')[2]} {reference}")
        return self._verified(data, reference) if is_digest(reference) else data

    def blob(self, digest: str, limit: int = limits.FILE_BYTES) -> bytes:
        data = self._downloader.read(
            f"{self._root}/blobs/{digest}", f"archive of {self._name}", limit, is_verified=True
        )
        return self._verified(data, digest)

    def _verified(self, data: bytes, digest: str) -> bytes:
        if digest_of(data) != digest:
            raise RefusedError(f"{self._downloader.what} sent a part of {self._name} that does not match its digest")
        return data

    @cached_property
    def _root(self) -> str:
        """Logs in, and returns the address of the repository's API."""
        downloader, base = self._downloader, f"https://{self._host}"
        if is_loopback(urlsplit(base).hostname or "") and not downloader.answers(f"{base}/v2/"):
            base = f"http://{self._host}"  # as with Docker, a registry on this machine may go without TLS
        response, _ = downloader.get(f"{base}/v2/")
        scheme, _, parameters = response.headers.get("WWW-Authenticate", "").partition(" ")
        if scheme.lower() == "bearer":
            token = self._token(dict(re.findall(r'(\w+)="([^"]*)"', parameters)))
            downloader.authorise(base, {"Authorization": f"Bearer {token}"})
        else:
            downloader.authorise(base, downloader.upstreams.headers_of(downloader.login))
        return f"{base}/v2/{quote(self._name)}"

    def _token(self, challenge: dict[str, str]) -> Any:
        downloader, realm = self._downloader, challenge.get("realm", "")
        own_hosts = (self._host, "auth.docker.io" if self._host == "registry-1.docker.io" else None)
        if self._trusts_realm or realm.partition("://")[2].partition("/")[0] in own_hosts:
            downloader.authorise(realm, downloader.upstreams.headers_of(downloader.login))
        query = urlencode({"service": challenge.get("service", ""), "scope": f"repository:{self._name}:pull"})
        answer = _parsed(downloader.read(f"{realm}{'&' if '?' in realm else '?'}{query}", self._name))
        if token := dig(answer, "token") or dig(answer, "access_token"):
            return token
        raise KubeplanError(f"{downloader.what} gave no token")
