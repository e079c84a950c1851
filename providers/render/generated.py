"""Finds the fields in which two renders of one chart differ."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace as changed

from planner.model.errors import KubeplanError
from planner.model.lists import item_names
from planner.model.objects import Manifest
from planner.model.paths import Path, Segment, format_path


def mark_generated(first: list[Manifest], second: list[Manifest]) -> list[Manifest]:
    if [(manifest.file, manifest.body.get("kind")) for manifest in first] != [
        (other.file, other.body.get("kind")) for other in second
    ]:
        raise KubeplanError("the chart makes different objects each time it is rendered, so no plan of it would hold")
    return [
        changed(manifest, generated=tuple(map(format_path, differing_fields(manifest.body, other.body))))
        for manifest, other in zip(first, second, strict=True)
    ]


def differing_fields(left: Any, right: Any, path: Path = ()) -> Iterator[Path]:
    if left == right:
        return
    if isinstance(left, dict) and isinstance(right, dict):
        if left.keys() != right.keys():
            raise KubeplanError(f"the chart makes different keys under `{format_path(path)}` each time it is rendered")
        for key in left:
            yield from differing_fields(left[key], right[key], (*path, key))
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        named = item_names(path, left, right)
        names: Sequence[Segment] = named[0] if named and named[0] == named[1] else range(len(left))
        for name, item, other in zip(names, left, right, strict=True):
            yield from differing_fields(item, other, (*path, name))
    else:
        yield path
