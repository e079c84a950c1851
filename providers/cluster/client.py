"""The planner's Cluster, over HTTP."""

import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import msgspec

from planner.model.catalog import DEFINITIONS, Catalog, Resource
from planner.model.errors import ApiError, KubeplanError, UnavailableError
from planner.model.objects import Doc, dig
from planner.ports import Listing, Reply
from providers.cluster.discovery import discover
from providers.cluster.transport import NotServedError, Transport
from providers.documents.reader import escape_for_yaml
from providers.system.once import Once

if TYPE_CHECKING:
    from urllib3 import BaseHTTPResponse

_PAGE = 1000
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
_WARNING = re.compile(r'299 \S+ "((?:[^"\\]|\\.)*)"')


class HttpCluster:
    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.server = transport.server
        self.ca_digest = transport.ca_digest
        self._catalog: Catalog | None = None
        self._version: str | None = None
        self._discovering = threading.Lock()
        self._schemas = Once()
        self._deprecations: dict[tuple[str, str], str | None] = {}

    def catalog(self, *, refresh: bool = False) -> Catalog:
        if refresh:
            self._catalog, self._version, self._schemas = discover(self.transport), None, Once()
        if self._catalog is None:
            with self._discovering:
                self._catalog = self._catalog or discover(self.transport)
        return self._catalog

    def schema_of(self, api_version: str, kind: str) -> Doc | None:
        resource = self.catalog().by_version.get((api_version, kind))
        if resource is None:
            return None
        group, _, version = api_version.partition("/")
        with suppress(ApiError):
            definition = self.get(DEFINITIONS, "", f"{resource.plural}.{group}")
            versions = (each for each in dig(definition, "spec", "versions") or () if each["name"] == version)
            return next((each["schema"]["openAPIV3Schema"] for each in versions), None)
        # Everyone may read what is published, but it trails a new definition by a moment.
        schema: Doc | None = self._fetch_schemas(api_version).get(
            ".".join([*reversed(group.split(".")), version, kind])
        )
        return schema

    def published_schemas(self, api_version: str) -> Doc:
        return self._schemas.get(api_version, lambda: self._fetch_schemas(api_version))

    def _fetch_schemas(self, api_version: str) -> Doc:
        with suppress(ApiError):
            path = f"/openapi/v3/{'apis' if '/' in api_version else 'api'}/{api_version}"
            return dig(self._decoded(self.transport.request("GET", path)), "components", "schemas") or {}
        return {}

    def deprecation_of(self, api_version: str, kind: str) -> str | None:
        return self._deprecations.get((api_version, kind))

    def now(self) -> datetime:
        return self.transport.now()

    def version(self) -> str:
        """As it was when the catalog was last read."""
        with self._discovering:
            version = self._version or str(self._decoded(self.transport.request("GET", "/version"))["gitVersion"])
            self._version = version
        return version

    def user(self) -> str | None:
        review = b'{"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}'
        try:
            response = self.transport.request(
                "POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {"dryRun": "All"}, review
            )
        except KubeplanError:
            return None
        name: str | None = dig(self._decoded(response), "status", "userInfo", "username")
        return name

    def get(self, resource: Resource, namespace: str, name: str) -> Doc | None:
        try:
            return self._read(resource, self.transport.request("GET", _path(resource, namespace, name)))
        except NotServedError as error:
            raise UnavailableError(f"cannot read {resource.kind} {name}: {error.message}") from None
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def list(
        self,
        resource: Resource,
        namespace: str,
        *,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
        most: int | None = None,
    ) -> Listing:
        query = {"labelSelector": labels, "fieldSelector": fields, "limit": min(most or _PAGE, _PAGE), "continue": ""}
        accept = _METADATA_ONLY if metadata_only else "application/json"
        items = []
        while True:
            try:
                response = self.transport.request("GET", _path(resource, namespace), query, accept=accept)
                page = self._read(resource, response)
            except ApiError as error:
                if error.status == 410:
                    raise UnavailableError(f"listing {resource.plural} took longer than the server allows") from None
                raise
            # Some kinds leave `items` out of an empty list. Any other answer without it is not absence.
            if "items" not in page and not str(page.get("kind")).endswith("List"):
                raise UnavailableError(f"the cluster at {self.server} answered with no list of {resource.plural}")
            for item in page.get("items") or ():
                item["apiVersion"], item["kind"] = resource.api_version, resource.kind
                items.append(item)
            query["continue"] = page["metadata"].get("continue")
            if not query["continue"] or (most and len(items) >= most):
                return Listing(items, page["metadata"].get("resourceVersion", ""), complete=not query["continue"])

    def replay(self, resource: Resource, namespace: str, name: str, since: str) -> Sequence[Doc] | None:
        query = {
            "watch": "true",
            "resourceVersion": since,
            "fieldSelector": f"metadata.name={name}",
            "timeoutSeconds": 1,
        }
        try:
            lines = self.transport.request("GET", _path(resource, namespace), query).data.splitlines()
        except ApiError:
            return None
        events = [msgspec.json.decode(line) for line in lines]
        return None if any(event["type"] == "ERROR" for event in events) else [event["object"] for event in events]

    def follow(
        self, resource: Resource, namespace: str, *, labels: str = "", fields: str = ""
    ) -> Iterator[tuple[str, Doc]]:
        """Yields the objects that exist, as `LISTED`, then `CAUGHT_UP`, then every event.

        Raises once it cannot go on.
        """
        from urllib3.exceptions import HTTPError

        items, since, _ = self.list(resource, namespace, labels=labels, fields=fields)
        yield from (("LISTED", item) for item in items)
        yield "CAUGHT_UP", {}
        query = {
            "watch": "true",
            "labelSelector": labels,
            "fieldSelector": fields,
            "timeoutSeconds": 60,
            "allowWatchBookmarks": "true",
        }
        while True:
            response = self.transport.request(
                "GET", _path(resource, namespace), query | {"resourceVersion": since}, stream=True
            )
            try:
                for event in map(msgspec.json.decode, response):
                    if event["type"] == "ERROR":
                        raise UnavailableError(
                            f"the watch on {resource.plural} ended: {event['object'].get('message')}"
                        )
                    since = event["object"]["metadata"]["resourceVersion"]
                    if event["type"] != "BOOKMARK":
                        yield event["type"], event["object"]
            except (HTTPError, msgspec.DecodeError):
                raise UnavailableError(f"the watch on {resource.plural} broke off") from None
            finally:
                response.close()

    def apply(self, resource: Resource, body: Doc, manager: str, *, dry_run: bool = False) -> Reply:
        text = escape_for_yaml(msgspec.json.encode(body).decode())  # the server reads an apply body as YAML
        query = _write_query(manager, dry_run) | {"force": "true"}
        return self._reply("PATCH", _path_of(resource, body), query, text.encode(), "application/apply-patch+yaml")

    def create(self, resource: Resource, body: Doc, manager: str, *, dry_run: bool = False) -> Reply:
        path = _path(resource, body["metadata"].get("namespace", ""))
        return self._reply("POST", path, _write_query(manager, dry_run), msgspec.json.encode(body))

    def update(self, resource: Resource, body: Doc, manager: str, *, dry_run: bool = False) -> Reply:
        return self._reply("PUT", _path_of(resource, body), _write_query(manager, dry_run), msgspec.json.encode(body))

    def patch_metadata(self, resource: Resource, live: Doc, metadata: Doc, manager: str) -> Doc:
        patch = msgspec.json.encode({"metadata": metadata | _preconditions(live)})
        return self._reply(
            "PATCH", _path_of(resource, live), {"fieldManager": manager}, patch, "application/merge-patch+json"
        ).doc

    def patch_status(self, resource: Resource, live: Doc, status: Doc, manager: str) -> None:
        patch = msgspec.json.encode({"metadata": {"uid": live["metadata"]["uid"]}, "status": status})
        self._reply(
            "PATCH",
            f"{_path_of(resource, live)}/status",
            {"fieldManager": manager},
            patch,
            "application/merge-patch+json",
        )

    def delete(self, resource: Resource, live: Doc, *, orphan: bool = False) -> None:
        # With no policy, a Job's pods would be orphaned.
        options = {"preconditions": _preconditions(live), "propagationPolicy": "Orphan" if orphan else "Background"}
        self.transport.request("DELETE", _path_of(resource, live), body=msgspec.json.encode(options))

    def _reply(self, method: str, path: str, query: Doc, body: bytes, content_type: str = "application/json") -> Reply:
        response = self.transport.request(method, path, query, body, content_type=content_type)
        return Reply(self._decoded(response), _warnings(response))

    def _read(self, resource: Resource, response: "BaseHTTPResponse") -> Doc:
        self._deprecations[resource.api_version, resource.kind] = next(iter(_warnings(response)), None)
        return self._decoded(response)

    def _decoded(self, response: "BaseHTTPResponse") -> Doc:
        try:
            return msgspec.json.decode(response.data, type=dict[str, Any])
        except msgspec.DecodeError:
            raise UnavailableError(f"the cluster at {self.server} answered with something other than JSON") from None


def _warnings(response: "BaseHTTPResponse") -> list[str]:
    return [re.sub(r"\\(.)", r"\1", text) for text in _WARNING.findall(response.headers.get("Warning", ""))]


def _write_query(manager: str, dry_run: bool) -> Doc:
    return {"fieldManager": manager, "dryRun": "All" if dry_run else ""}


def _preconditions(live: Doc) -> Doc:
    return {name: live["metadata"][name] for name in ("uid", "resourceVersion")}


def _path(resource: Resource, namespace: str, name: str = "") -> str:
    root = f"/apis/{resource.api_version}" if "/" in resource.api_version else f"/api/{resource.api_version}"
    within = f"/namespaces/{quote(namespace, safe='')}" if resource.namespaced and namespace else ""
    return f"{root}{within}/{resource.plural}" + (f"/{quote(name, safe='')}" if name else "")


def _path_of(resource: Resource, doc: Doc) -> str:
    return _path(resource, doc["metadata"].get("namespace", ""), doc["metadata"]["name"])
