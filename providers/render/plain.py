"""A folder of YAML and JSON manifests."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from planner.model.errors import InvalidInputError, Problem
from planner.model.objects import Manifest, Rendering
from providers.render.tree import Reader
from providers.secrets.content import ContentSecrets
from providers.secrets.sops import read_opened
from providers.yaml_values import Document

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
SUFFIXES = (".yaml", ".yml", ".json")
_MARKS = {"apiVersion", "kind", "metadata"}


def render_plain(reader: Reader, path: str, content: ContentSecrets, earlier: Rendering | None) -> Rendering:
    rendering, problems = Rendering([], []), []
    files = reader.tree.files(path)
    if nested := [file for file in files if posixpath.basename(file) in ("Chart.yaml", *KUSTOMIZATIONS)]:
        message = (
            "makes its folder a chart or a kustomization, which cannot be read as plain manifests;"
            " point `path` at that folder"
        )
        raise InvalidInputError([Problem(file, message) for file in nested])
    known: dict[str, list[Manifest]] = defaultdict(list)
    for manifest in earlier.manifests if earlier else ():
        known[manifest.file].append(manifest)
    for file in (file for file in files if file == path or file.lower().endswith(SUFFIXES)):
        if earlier and file in known and earlier.files[file][0] == reader.tree.id_of(file):
            reader.files[file] = earlier.files[file]
            rendering.manifests.extend(known[file])
            rendering.skipped.extend(name for name in earlier.skipped if name.startswith(f"{file}:"))
            continue
        try:
            found = Rendering([], rendering.skipped)
            collect(read_opened(reader.read(file), file, content), file, found)
            rendering.manifests.extend(map(content.reveal, found.manifests) if content.values else found.manifests)
        except InvalidInputError as error:
            problems += error.problems
    return Rendering(rendering.manifests, rendering.skipped, problems)


def collect(documents: list[Document], file: str, rendering: Rendering) -> None:
    for document in documents:
        value = document.value
        if looks_like_an_object(value):
            rendering.manifests.extend(_objects(document, file))
        elif isinstance(value, list) and any(
            isinstance(item, dict) and {"apiVersion", "kind"} <= item.keys() for item in value
        ):
            raise InvalidInputError(
                [Problem(f"{file}:{document.line}", "is a bare list of objects; separate them with `---`")]
            )
        elif isinstance(value, dict | list):
            rendering.skipped.append(file if len(documents) == 1 else f"{file}:{document.line}")
        else:  # what a damaged file looks like; skipping it would delete its objects
            raise InvalidInputError([Problem(f"{file}:{document.line}", "holds plain text where a manifest should be")])


def looks_like_an_object(value: Any) -> bool:
    return isinstance(value, dict) and bool(_MARKS & value.keys())


def _objects(document: Document, file: str) -> Iterator[Manifest]:
    value, kind = document.value, document.value.get("kind")
    if not (
        isinstance(kind, str)
        and kind.endswith("List")
        and isinstance(value.get("items", 0) or [], list)
        and "items" in value
    ):
        yield Manifest(value, file, document.line)
        return
    implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")} if kind != "List" else {}
    for index, item in enumerate(value["items"] or ()):
        line = document.lines.get(("items", index), document.line)
        if not isinstance(item, dict):
            raise InvalidInputError([Problem(f"{file}:{line}", f"an item of a {kind} must be an object")])
        yield from _objects(Document(implied | item, line, {}), file)
