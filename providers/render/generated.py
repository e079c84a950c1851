"""Finds the fields in which two renders of one chart differ."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace as changed

from planner.diff.texts import text_of, with_parts_replaced
from planner.model.errors import KubeplanError
from planner.model.lists import item_names
from planner.model.objects import Manifest
from planner.model.paths import Path, Segment, format_path, get, parse_path

_SECRET_DATA = (("data",), ("stringData",))


def mark_generated(first: list[Manifest], second: list[Manifest]) -> list[Manifest]:
    marked = [
        changed(manifest, generated=paths) for manifest, paths in _compared(first, second, "each time it is rendered")
    ]
    texts = [
        {path: (_text(manifest, path), _text(other, path)) for path in manifest.generated}
        for manifest, other in zip(marked, second, strict=True)
    ]
    swaps = dict(pair for fields in texts for pair in fields.values())
    return [
        changed(
            manifest,
            derived=tuple(path for path, (one, two) in fields.items() if with_parts_replaced(one, swaps) == two),
        )
        for manifest, fields in zip(marked, texts, strict=True)
    ]


def _text(manifest: Manifest, path: str) -> str:
    return text_of(manifest.body, parse_path(path), get(manifest.body, parse_path(path)))


def mark_sensitive(real: list[Manifest], blind: list[Manifest]) -> list[Manifest]:
    """`blind` was rendered with stand-ins for the secrets. This also finds a secret that was encoded or hashed."""
    marked = []
    for manifest, paths in _compared(real, blind, "for different secret values"):
        sensitive = tuple(path for path in paths if path not in manifest.generated)
        if {"metadata.name", "metadata.namespace"}.intersection(sensitive):
            raise KubeplanError(f"{manifest.where} makes a name from a secret value, and a name cannot be hidden")
        marked.append(changed(manifest, sensitive=sensitive))
    return marked


def _compared(first: list[Manifest], second: list[Manifest], when: str) -> Iterator[tuple[Manifest, tuple[str, ...]]]:
    left, right = ([(manifest.file, manifest.body.get("kind")) for manifest in side] for side in (first, second))
    if left != right:
        raise KubeplanError(f"the chart makes different objects {when}, so no plan of it would hold")
    for manifest, other in zip(first, second, strict=True):
        paths = list(_differing(manifest.body, other.body))
        if manifest.body.get("kind") == "Secret":  # sealed anyway, key by key
            paths = [path for path in paths if path not in _SECRET_DATA]
        if unstable := [path for path in paths if isinstance(get(manifest.body, path), dict)]:
            raise KubeplanError(f"{manifest.where} makes different keys under `{format_path(unstable[0])}` {when}")
        yield manifest, tuple(map(format_path, paths))


def _differing(left: Any, right: Any, path: Path = ()) -> Iterator[Path]:
    if left == right:
        return
    if isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
        for key in left:
            yield from _differing(left[key], right[key], (*path, key))
    elif isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        named = item_names(path, left, right)
        names: Sequence[Segment] = named[0] if named and named[0] == named[1] else range(len(left))
        for name, item, other in zip(names, left, right, strict=True):
            yield from _differing(item, other, (*path, name))
    else:
        yield path
