"""The kinds that a cluster serves."""

from collections.abc import Iterable
from functools import cached_property

from msgspec import Struct

from planner.model.errors import UnavailableError
from planner.model.objects import Doc, dig, group_of


class Resource(Struct, frozen=True):
    api_version: str
    kind: str
    plural: str
    namespaced: bool = True
    listable: bool = True
    has_status: bool = False

    @property
    def group_kind(self) -> tuple[str, str]:
        return group_of(self.api_version), self.kind


CONFIG_MAPS = Resource("v1", "ConfigMap", "configmaps")
DEFINITIONS = Resource(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False
)
ENDPOINTS = Resource("v1", "Endpoints", "endpoints")
EVENTS = Resource("v1", "Event", "events")
LEASES = Resource("coordination.k8s.io/v1", "Lease", "leases")
NAMESPACES = Resource("v1", "Namespace", "namespaces", namespaced=False)
PERSISTENT_VOLUMES = Resource("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
PODS = Resource("v1", "Pod", "pods")
RESOURCE_QUOTAS = Resource("v1", "ResourceQuota", "resourcequotas")


class Catalog:
    def __init__(
        self, resources: Iterable[Resource], broken: Iterable[str] = (), subresources: Iterable[tuple[str, str]] = ()
    ) -> None:
        """Takes the resources, preferred version first, and the API versions whose backend does not answer."""
        self.broken = sorted(broken)
        self.subresources = set(subresources)  # the parent's API version and the kind, such as `Scale`, for charts
        self.by_version = {(resource.api_version, resource.kind): resource for resource in resources}
        self.preferred: dict[tuple[str, str], Resource] = {}
        for resource in self.by_version.values():
            self.preferred.setdefault(resource.group_kind, resource)

    @cached_property
    def api_versions(self) -> frozenset[str]:
        return api_versions_of([*self.by_version, *self.subresources])

    def exact(self, api_version: str, kind: str) -> Resource | None:
        """The resource in just this API version, or None. Raises if that API does not answer."""
        resource = self.by_version.get((api_version, kind))
        if resource is None and api_version in self.broken:
            raise _unknown(api_version, kind)
        return resource

    def any_version(self, api_version: str, kind: str) -> Resource | None:
        """A way to reach an object that was written under a version which may no longer be served."""
        group = group_of(api_version)
        resource = self.by_version.get((api_version, kind)) or self.preferred.get((group, kind))
        if resource is None and group in map(group_of, self.broken):
            raise _unknown(api_version, kind)
        return resource


def api_versions_of(kinds: Iterable[tuple[str, str]]) -> frozenset[str]:
    """As a chart asks about them: each API version alone, and with each of its kinds."""
    return frozenset(name for version, kind in kinds for name in (version, f"{version}/{kind}"))


def _unknown(api_version: str, kind: str) -> UnavailableError:
    return UnavailableError(
        f"the API {api_version} does not answer, so this app's {kind} objects cannot be read",
        hint="See why with `kubectl get apiservices`.",
    )


def defined_by(crd: Doc) -> list[Resource]:
    """The resources that a CustomResourceDefinition will serve."""
    group = dig(crd, "spec", "group")
    kind = dig(crd, "spec", "names", "kind")
    plural = dig(crd, "spec", "names", "plural")
    versions = dig(crd, "spec", "versions")
    return [
        Resource(f"{group}/{version.get('name')}", str(kind), str(plural), dig(crd, "spec", "scope") != "Cluster")
        for version in (versions if isinstance(versions, list) else [])
        if dig(version, "served")
    ]


def schemas_of(crd: Doc) -> list[object]:
    """The schema of each version that a definition has."""
    return [dig(version, "schema") for version in dig(crd, "spec", "versions") or ()]


def kind_defined_by(crd: Doc) -> tuple[str, str]:
    return str(dig(crd, "spec", "group")), str(dig(crd, "spec", "names", "kind"))
