"""A kustomization, built from a copy of just the files that it names."""

import json
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from planner.model.errors import InvalidInputError, RefusedError
from planner.model.objects import Manifest, Rendering, dig
from providers.documents import Document, read_documents, read_one_map
from providers.render.plain import KUSTOMIZATIONS, collect
from providers.render.programs import run_program
from providers.render.tree import Reader, Tree, within

_ORIGIN = "config.kubernetes.io/origin"
_NAMES_PLUGINS = ("generators", "transformers", "validators")
_NAMES_SOURCES = ("resources", "bases", "components", *_NAMES_PLUGINS)
_NAMES_FILES = (
    "crds",
    "configurations",
    "patchesStrategicMerge",
    "patches",
    "patchesJson6902",
    "replacements",
    "openapi",
)
_REMOTE = re.compile(r"\w[\w+.-]*://|git::|[\w.-]+@[\w.-]+[:/]|github\.com[/:]", re.IGNORECASE)


def kustomization_in(tree: Tree, folder: str) -> str | None:
    return next((path for name in KUSTOMIZATIONS if tree.kind(path := posixpath.join(folder, name)) == "file"), None)


def render_kustomization(reader: Reader, path: str, workspace: Path) -> Rendering:
    _export(reader, path, workspace / "source", set())
    # A kustomization around the app's own makes kustomize say which file each object came from.
    (workspace / "kustomization.yaml").write_text(
        json.dumps({"resources": [f"source/{path}"], "buildMetadata": ["originAnnotations"]})
    )
    built = Rendering([], [])
    collect(read_documents(run_program("kustomize", ["build", "."], workspace), "the output of kustomize"), "", built)

    @cache
    def documents_of(file: str) -> list[Document]:
        with suppress(InvalidInputError, RefusedError):
            return read_documents(reader.tree.read(file), file)
        return []

    manifests = []
    for manifest in built.manifests:
        origin = re.search(
            r"^(?:path|configuredIn): ['\"]?source/(.*?)['\"]?$",
            manifest.body["metadata"].get("annotations", {}).pop(_ORIGIN, ""),
            re.MULTILINE,
        )
        file = origin[1] if origin else kustomization_in(reader.tree, path) or path
        manifests.append(Manifest(manifest.body, file, _line_of(manifest.body, documents_of(file))))
    return Rendering(manifests)


def _line_of(body: dict[str, Any], documents: list[Document]) -> int:
    """Kustomize may have put a prefix or a suffix on the name."""
    names = [
        (len(name), document.line)
        for document in documents
        if dig(document.value, "kind") == body.get("kind")
        and (name := str(dig(document.value, "metadata", "name"))) in str(body["metadata"].get("name"))
    ]
    return max(names)[1] if names else 1


def _export(reader: Reader, folder: str, destination: Path, seen: set[str]) -> None:
    file = kustomization_in(reader.tree, folder)
    if file is None or folder in seen:
        return
    seen.add(folder)
    reader.export(file, destination)
    settings = read_one_map(reader.tree.read(file), file).value
    if settings.get("helmCharts") or settings.get("helmChartInflationGenerator"):
        raise RefusedError(
            f"{file} uses `helmCharts`, which runs a program and fetches charts",
            hint="Make the chart an app of its own.",
        )
    _export_named(reader, file, referenced_paths(settings), destination, seen)
    for plugin in (
        entry for section in _NAMES_PLUGINS for entry in _listed(settings.get(section)) if isinstance(entry, str)
    ):
        # A built-in plugin's config, inline or in a file, names files as a kustomization does.
        path = file if "\n" in plugin else within(folder, plugin)
        if reader.tree.kind(path) == "file":
            configs = [
                document.value
                for document in read_documents(plugin.encode() if "\n" in plugin else reader.tree.read(path), path)
            ]
            named = {"patches": configs, "configMapGenerator": configs}
            extra = [
                entry
                for config in configs
                for name in ("paths", "replacements", "targetFilePath")
                for entry in _listed(dig(config, name))
            ]
            _export_named(reader, file, referenced_paths(named | {"crds": extra}), destination, seen)


def _export_named(reader: Reader, file: str, names: Iterator[str], destination: Path, seen: set[str]) -> None:
    for name in names:
        path = within(posixpath.dirname(file), name)
        kind = reader.tree.kind(path)
        if _REMOTE.match(name) and (kind is None or "://" in name):
            raise RefusedError(f"{file} names {name}, which is outside the commit", hint="Copy it into the repository.")
        if kind == "folder":
            _export(reader, path, destination, seen)
        elif kind == "file":
            reader.export(path, destination)


def referenced_paths(settings: dict[str, Any]) -> Iterator[str]:
    for section in (*_NAMES_SOURCES, *_NAMES_FILES):
        for entry in _listed(settings.get(section)):
            name = entry.get("path") if isinstance(entry, dict) else entry
            if isinstance(name, str) and "\n" not in name:
                yield name
    for generator in (*_listed(settings.get("configMapGenerator")), *_listed(settings.get("secretGenerator"))):
        for name in (entry for section in ("files", "envs", "env") for entry in _listed(dig(generator, section))):
            yield str(name).split("=", 1)[-1]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]
