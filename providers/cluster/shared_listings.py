"""Listings that all the apps of one look at a cluster share, so that requests grow with kinds and not with apps.

They prove only what exists. An object that they lack is asked for by name.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable
from typing import Any, TypeVar

from planner.model.app import App
from planner.model.catalog import CONFIG_MAPS, LEASES, NAMESPACES, Catalog, Resource
from planner.model.errors import ApiError, KubeplanError
from planner.model.objects import PART_OF_LABEL, Doc
from planner.ports import Listing, Reply
from planner.record.parts import PART_LABEL
from planner.record.writer import ID_LABEL
from providers.cluster.client import HttpCluster
from providers.cluster.fence import FencedCluster

T = TypeVar("T")

_MOST_NAMESPACES_ONE_BY_ONE = 3
_MOST_APPS_IN_A_SELECTOR = 50

_ByName = dict[tuple[str, str], Doc]


class SharedListings:
    def __init__(self, cluster: HttpCluster, apps: Collection[App]) -> None:
        self.cluster = cluster
        self.ids = {app.applyset_id for app in apps}
        self._is_wide = len({app.namespace for app in apps}) > _MOST_NAMESPACES_ONE_BY_ONE
        self._mutex = threading.Lock()
        self._locks: dict[Hashable, threading.Lock] = defaultdict(threading.Lock)
        self._results: dict[Hashable, Any] = {}

    def _once(self, key: Hashable, read: Callable[[], T]) -> T:
        with self._mutex:
            lock = self._locks[key]
        with lock:
            if key not in self._results:
                try:
                    self._results[key] = read()
                except KubeplanError as error:  # it stands for every app, or each would wait for it in turn
                    self._results[key] = error
            result: T | KubeplanError = self._results[key]
        if isinstance(result, KubeplanError):
            raise result
        return result

    def reach(self) -> None:
        """Raises if the cluster did not answer its discovery."""
        self._once("discovery", self.cluster.catalog)

    def of_app(self, resource: Resource, namespace: str, label: str, applyset_id: str) -> _ByName | None:
        """At least the objects in this namespace whose label has the app's id, or None if they may not be listed."""
        for place in dict.fromkeys(("" if self._is_wide else namespace, namespace)):
            if (by_app := self._by_app(resource, place if resource.namespaced else "", label)) is not None:
                return by_app.get(applyset_id, {})
        return None

    def _by_app(self, resource: Resource, namespace: str, label: str) -> dict[str, _ByName] | None:
        def read() -> dict[str, _ByName] | None:
            few = len(self.ids) <= _MOST_APPS_IN_A_SELECTOR
            items = self._listed(resource, namespace, f"{label} in ({','.join(sorted(self.ids))})" if few else label)
            by_app: dict[str, _ByName] = defaultdict(dict)
            for item in items or ():
                metadata = item["metadata"]
                by_app[metadata["labels"][label]][metadata.get("namespace", ""), metadata["name"]] = item
            return None if items is None else by_app

        return self._once((resource, namespace, label), read)

    def record_heads(self) -> list[Doc] | None:
        """Of every app on the cluster, or None if they may not be listed. A large fleet reads its own among them."""
        return self._listed(CONFIG_MAPS, "", ID_LABEL)

    def _listed(self, resource: Resource, namespace: str, labels: str) -> list[Doc] | None:
        def read() -> list[Doc] | None:
            try:
                return self.cluster.list(resource, namespace, labels=labels).items
            except ApiError:
                return None  # each app then asks for itself, and gets its own answer

        return self._once(("items", resource, namespace, labels), read)

    def namespace(self, name: str) -> Doc | None:
        def everything() -> dict[str, Doc]:
            return {item["metadata"]["name"]: item for item in self._listed(NAMESPACES, "", "") or ()}

        listed = self._once(NAMESPACES, everything).get(name) if self._is_wide else None
        return listed or self._once((NAMESPACES, name), lambda: self.cluster.get(NAMESPACES, "", name))


class ListedCluster(FencedCluster):
    """One app's view of the shared listings.

    It reads afresh what may be known to have moved on: a piece of its record that it asks for a second time, and an
    object that it has tried to update.
    """

    def __init__(self, listings: SharedListings, app: App) -> None:
        super().__init__(listings.cluster)
        self._listings = listings
        self._app = app
        self._outdated: set[tuple[Resource, str, str]] = set()

    def catalog(self, *, refresh: bool = False) -> Catalog:
        return super().catalog()

    def deprecation_of(self, api_version: str, kind: str) -> str | None:
        return super().deprecation_of(api_version, kind) or self._listings.cluster.deprecation_of(api_version, kind)

    def get(self, resource: Resource, namespace: str, name: str) -> Doc | None:
        if resource is NAMESPACES:  # as opposed to the catalog's, by which an app reads one that it declares
            return self._listings.namespace(name)
        if resource.listable and (resource, namespace, name) not in self._outdated:
            if resource is CONFIG_MAPS or resource is LEASES:
                self._outdated.add((resource, namespace, name))
            found = self._listings.of_app(resource, namespace, self._label_of(resource, name), self._app.applyset_id)
            if found and (namespace, name) in found:
                return found[namespace, name]
        return super().get(resource, namespace, name)

    def update(self, resource: Resource, body: Doc, manager: str, *, dry_run: bool = False) -> Reply:
        self._outdated.add((resource, body["metadata"].get("namespace", ""), body["metadata"]["name"]))
        return super().update(resource, body, manager, dry_run=dry_run)

    def _label_of(self, resource: Resource, name: str) -> str:
        if resource is not CONFIG_MAPS:
            return PART_OF_LABEL
        return ID_LABEL if name == self._app.record_name else PART_LABEL

    def list(self, resource: Resource, namespace: str, *, labels: str = "", **options: Any) -> Listing:
        own = self._app.applyset_id
        is_shared = labels == f"{PART_OF_LABEL}={own}" and not any(options.values())
        found = self._listings.of_app(resource, namespace, PART_OF_LABEL, own) if is_shared else None
        if found is None:
            return super().list(resource, namespace, labels=labels, **options)
        return Listing([item for place, item in found.items() if namespace in ("", place[0])], "")
