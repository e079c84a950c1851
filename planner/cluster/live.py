"""Reads many live objects in few requests: one listing for each kind, and single reads only for the odd ones."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from planner.model.catalog import Resource
from planner.model.errors import ApiError
from planner.model.objects import PART_OF_LABEL, Doc, ObjectKey
from planner.ports import Listing, World

_WORTH_A_LISTING = 3
_READ_IN_TURN = 2
# Objects without the app's label are new or not yet adopted. Looking for them, it reads only so many of others'.
_OTHERS_FOR_EACH = 4


class _Query(NamedTuple):
    resource: Resource
    namespace: str
    labels: str


def read_as(world: World, versions: Mapping[ObjectKey, str]) -> dict[ObjectKey, Doc]:
    """Reads each object under its API version, or another if that is no longer served.

    A kind that is not served has no objects.
    """
    any_version = cache(world.cluster.catalog().any_version)
    resources = {key: any_version(version, key.kind) for key, version in versions.items()}
    return read_live(world, {key: resource for key, resource in resources.items() if resource})


def read_live(world: World, wanted: Mapping[ObjectKey, Resource]) -> dict[ObjectKey, Doc]:
    """Reads the live objects of these keys.

    An object that is left out of the result is known to be absent.
    """
    found: dict[ObjectKey, Doc] = {}
    unknown = dict(wanted)
    labelled = f"{PART_OF_LABEL}={world.app.applyset_id}"
    listed: set[Resource] = set()
    for labels, across_namespaces in ((labelled, True), (labelled, False), ("", False)):
        groups: dict[_Query, list[ObjectKey]] = defaultdict(list)
        for key, resource in unknown.items():
            if resource.listable and not (labels and resource in listed):
                groups[_Query(resource, "" if across_namespaces else key.namespace, labels)].append(key)
        asked = [
            (query, keys)
            for query, keys in groups.items()
            if len(keys) >= _WORTH_A_LISTING and (not across_namespaces or len({key.namespace for key in keys}) > 1)
        ]
        listings = world.run.map(lambda each: _list(world, *each), asked, waits=True)
        for (query, keys), listing in zip(asked, listings, strict=True):
            if listing is None:
                continue
            listed.add(query.resource)
            items = {(item["metadata"].get("namespace", ""), item["metadata"]["name"]): item for item in listing.items}
            for key in keys:
                if item := items.get(key[2:]):
                    found[key] = item
                if item or (listing.complete and not labels):
                    del unknown[key]

    def read(key: ObjectKey) -> Doc | None:
        return world.cluster.get(unknown[key], key.namespace, key.name)

    # In a fleet these come from shared listings, and threads would cost each small app more than the reads.
    singles = world.run.map(read, unknown) if len(unknown) > _READ_IN_TURN else list(map(read, unknown))
    return found | {key: doc for key, doc in zip(unknown, singles, strict=True) if doc is not None}


def _list(world: World, query: _Query, keys: list[ObjectKey]) -> Listing | None:
    most = None if query.labels else len(keys) * (1 + _OTHERS_FOR_EACH)
    try:
        return world.cluster.list(query.resource, query.namespace, labels=query.labels, most=most)
    except ApiError as error:
        if error.lacks_permission:
            return None
        raise
