"""What goes with a Namespace or a CustomResourceDefinition when it is deleted."""

from msgspec import Struct

from planner.diff.managers import Ownership
from planner.model.catalog import Resource, kind_defined_by
from planner.model.errors import ApiError
from planner.model.objects import CRD, NAMESPACE, PART_OF_LABEL, Doc, ObjectKey, dig, key_of
from planner.ports import World

_DERIVED_KINDS = {"Event", "Endpoints", "EndpointSlice", "PodMetrics"}
_IN_EVERY_NAMESPACE = {("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default")}


class Contents(Struct, frozen=True):
    """Objects that the app does not own, leaving out those that follow from others."""

    foreign: list[str]
    of_other_apps: list[str]
    unreadable: list[str]


def needs(user: ObjectKey, holder: Doc) -> bool:
    key = key_of(holder)
    if key.group_kind == NAMESPACE:
        return user.namespace == key.name
    return key.group_kind == CRD and user.group_kind == kind_defined_by(holder)


def listable_in_namespaces(world: World) -> list[Resource]:
    resources = world.cluster.catalog().preferred.values()
    return [each for each in resources if each.namespaced and each.listable and each.kind not in _DERIVED_KINDS]


def follows_from_others(item: Doc) -> bool:
    return (
        bool(item["metadata"].get("ownerReferences")) or (item["kind"], item["metadata"]["name"]) in _IN_EVERY_NAMESPACE
    )


def contents_of(world: World, holder: Doc) -> Contents:
    key, catalog = key_of(holder), world.cluster.catalog()
    contents = Contents([], [], [])
    if key.group_kind == NAMESPACE:
        resources = listable_in_namespaces(world)
        contents.unreadable.extend(catalog.broken)
    else:
        resources = [
            resource
            for kind, resource in catalog.preferred.items()
            if key.group_kind == CRD and kind == kind_defined_by(holder)
        ]

    def look(resource: Resource) -> None:
        try:
            items = world.cluster.list(
                resource, key.name if key.group_kind == NAMESPACE else "", metadata_only=True
            ).items
        except ApiError:
            contents.unreadable.append(resource.kind)
            return
        for item in items:
            _sort_in(world, item, contents)

    world.run.map(look, resources)
    return Contents(sorted(contents.foreign), sorted(contents.of_other_apps), sorted(contents.unreadable))


def _sort_in(world: World, item: Doc, contents: Contents) -> None:
    key, ownership = key_of(item), Ownership(world.app, item)
    in_record = ownership.is_bookkeeping
    own_record = key.name.partition(".part-")[0] == world.app.record_name
    if (ownership.other_app and dig(item, "metadata", "labels", PART_OF_LABEL)) or _is_living_record(
        item, in_record and not own_record
    ):
        contents.of_other_apps.append(str(key))
    elif not (ownership.is_ours or in_record or follows_from_others(item)):
        contents.foreign.append(str(key))


def _is_living_record(item: Doc, is_other_record: bool) -> bool:
    return is_other_record and bool(dig(item, "metadata", "annotations", "applyset.kubernetes.io/contains-group-kinds"))
