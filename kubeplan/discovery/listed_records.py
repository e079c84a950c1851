"""Lists the records of a cluster. Anyone may make a ConfigMap, so nothing here is verified."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import msgspec

from planner.model.catalog import CONFIG_MAPS
from planner.model.errors import ApiError
from planner.model.objects import Doc, dig
from planner.model.record import Head, Record
from providers.cluster.client import HttpCluster

_RECORD_NAME = re.compile(r"kubeplan-([a-z0-9-]{1,63})(?:\.([a-z0-9-]{1,63}))?")


class ListedRecord(NamedTuple):
    name: str
    environment: str | None
    namespace: str
    record: Record  # its head alone


class RecordListing(NamedTuple):
    records: list[ListedRecord]
    only_in: list[str] | None = None  # the namespaces that were read, where not all may be


def list_records(cluster: HttpCluster, labels: str, namespaces: Iterable[str]) -> RecordListing:
    """One request. Credentials that may not make it ask in each of `namespaces`, and raise if none may be listed."""
    try:
        return RecordListing(list(records_among(cluster.list(CONFIG_MAPS, "", labels=labels).items)))
    except ApiError as error:
        if not error.lacks_permission:
            raise
        refusal = error
    found: dict[str, list[Doc]] = {}
    for namespace in sorted(set(namespaces)):
        try:
            found[namespace] = cluster.list(CONFIG_MAPS, namespace, labels=labels).items
        except ApiError as error:
            if not error.lacks_permission:
                raise
            refusal = error
    if not found:
        raise refusal
    return RecordListing([each for parents in found.values() for each in records_among(parents)], list(found))


def records_among(parents: list[Doc]) -> Iterator[ListedRecord]:
    for parent in parents:
        metadata = parent["metadata"]
        with suppress(msgspec.DecodeError):
            if named := _RECORD_NAME.fullmatch(metadata["name"]):
                head = msgspec.json.decode(dig(parent, "data", "head") or "", type=Head)
                yield ListedRecord(named[1], named[2], metadata["namespace"], Record(metadata["uid"], head=head))
