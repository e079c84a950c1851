"""Reads many live objects in few requests: one listing for each kind, and single reads only for the odd ones."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from planner.model.catalog import Resource
from planner.model.errors import ApiError
from planner.model.objects import PART_OF_LABEL, Doc, ObjectKey
from planner.ports import World

_WORTH_A_LABELLED_LISTING = 3
# Objects without the app's label are new or not yet adopted. Listing everything pays off only for many.
_WORTH_A_FULL_LISTING = 25


class _Query(NamedTuple):
    resource: Resource
    namespace: str
    labels: str


def read_live(world: World, wanted: Mapping[ObjectKey, Resource]) -> dict[ObjectKey, Doc]:
    """An object that is left out of the result is known to be absent."""
    found: dict[ObjectKey, Doc] = {}
    unknown = dict(wanted)
    labelled = f"{PART_OF_LABEL}={world.app.applyset_id}"
    rounds = (
        (labelled, True, _WORTH_A_LABELLED_LISTING),
        (labelled, False, _WORTH_A_LABELLED_LISTING),
        ("", False, _WORTH_A_FULL_LISTING),
    )
    listed: set[Resource] = set()
    for labels, across_namespaces, least in rounds:
        groups: dict[_Query, list[ObjectKey]] = defaultdict(list)
        for key, resource in unknown.items():
            if resource.listable and not (labels and resource in listed):
                groups[_Query(resource, "" if across_namespaces else key.namespace, labels)].append(key)
        queries = [
            query
            for query, keys in groups.items()
            if len(keys) >= least and (not across_namespaces or len({key.namespace for key in keys}) > 1)
        ]
        for query, items in zip(queries, world.run.map(lambda query: _list(world, query), queries), strict=True):
            if items is None:
                continue
            listed.add(query.resource)
            for key in groups[query]:
                if (key.namespace, key.name) in items:
                    found[key] = items[key.namespace, key.name]
                if key in found or not labels:
                    del unknown[key]
    singles = world.run.map(lambda key: world.cluster.get(unknown[key], key.namespace, key.name), unknown)
    return found | {key: doc for key, doc in zip(unknown, singles, strict=True) if doc is not None}


def _list(world: World, query: _Query) -> dict[tuple[str, str], Doc] | None:
    try:
        items = world.cluster.list(query.resource, query.namespace, labels=query.labels).items
    except ApiError as error:
        if error.lacks_permission:
            return None
        raise
    return {(item["metadata"].get("namespace", ""), item["metadata"]["name"]): item for item in items}
