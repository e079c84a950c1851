"""Copies of a chart that call substitutes for some functions, in its templates, its subcharts and what `tpl` reads."""

import io
import posixpath
import re
import tarfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from planner.model.errors import KubeplanError
from planner.model.objects import Doc
from providers.documents.reader import read_documents
from providers.helm.steadiness import template_name, varying_templates
from providers.helm.substitutes import CORRECTED, RANDOM, Mode, definitions
from providers.helm.template_calls import API_VERSIONS, calls_in, redirected
from providers.source_files.archive import ArchiveTree

_HELPERS = "templates/_kubeplan.tpl"
_DEEPEST = 10

# A packed subchart is the files in it.
Files = dict[str, "bytes | Files"]


class ChartCopies:
    def __init__(self, chart: Path, values: Doc) -> None:
        """Writes no copy until one is asked for.

        `values` must hold no secret, since their actions are written to disk.
        """
        self._chart, self._values = chart, values
        self._made: dict[Mode, Path] = {}

    @cached_property
    def functions(self) -> set[str]:
        """Which of the functions that have substitutes the chart may call."""
        texts = (*(_text(data) for name, data in _every_file(self._files) if _is_template(name)), *self._tpl_texts)
        return set().union(*map(_substituted_in, texts))

    @cached_property
    def varying_templates(self) -> set[str] | None:
        """The names of the templates whose output may vary, or None if any may."""
        templates: dict[str, list[str]] = {}
        others = list(_strings(self._values, holding=""))
        for name, data in _every_file(self._files):
            if _is_template(name):
                templates.setdefault(template_name(name), []).append(_text(data))
            elif name.endswith(".tgz"):  # helm may read what could not be unpacked here
                return None
            elif posixpath.basename(name) == "values.yaml":
                others.append(_text(data))
        return varying_templates(templates, others) if templates else None

    def path(self, mode: Mode) -> Path:
        """Returns the chart to render in a mode, and writes that copy on first use."""
        if mode is Mode.SORTED and self.functions.isdisjoint(CORRECTED):
            return self._chart
        if mode not in self._made:
            self._made[mode] = self._write(mode)
        return self._made[mode]

    @cached_property
    def _files(self) -> Files:
        if self._chart.is_file():
            with suppress(KubeplanError):  # helm may still read it, and its fields are then untraced
                return _unpacked(self._chart.read_bytes(), depth=0)
            return {}
        files = (file for file in self._chart.rglob("*") if file.is_file())
        return _with_subcharts({file.relative_to(self._chart).as_posix(): file.read_bytes() for file in files}, depth=0)

    @cached_property
    def _tpl_texts(self) -> list[str]:
        """Every text that the chart could give to `tpl`."""
        texts = list(_strings(self._values))
        for name, data in _every_file(self._files):
            if _is_template(name) or b"{{" not in data or name.endswith(".md"):
                continue
            texts.append(_text(data))
            # Quotes in YAML hide an action's own. Reading it is slow, so only where there may be one.
            if posixpath.basename(name) == "values.yaml" and calls_in(
                texts[-1].replace('\\"', '"'), (*RANDOM, API_VERSIONS, "lookup")
            ):
                with suppress(KubeplanError):
                    texts += _strings([document.value for document in read_documents(data, name)])
        return texts

    def _write(self, mode: Mode) -> Path:
        functions = mode.functions
        # The texts themselves stay as they are, because a chart may also print one as it stands.
        if any(calls_in(text, functions) for text in self._tpl_texts):
            functions = (*functions, "tpl")
        actions = {
            action: redirected(action, functions) for text in self._tpl_texts for action in calls_in(text, functions)
        }

        def rewritten(name: str, content: bytes | Files) -> bytes:
            if isinstance(content, dict):
                return _packed(content, rewritten)
            if _is_template(name) and name != _HELPERS:
                return redirected(_text(content), functions).encode(errors="surrogateescape")
            return content

        files = self._files | {_HELPERS: definitions(mode, actions).encode(errors="surrogateescape")}
        copy = self._chart.with_name(f"{mode.value}-{self._chart.name}")
        if self._chart.is_file():
            copy.write_bytes(_packed(files, rewritten))
            return copy
        for name, content in files.items():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            (copy / name).write_bytes(rewritten(name, content))
        return copy


def drop_default_values(chart: Path) -> None:
    """Takes values.yaml out of a chart's folder or archive."""
    _edit(chart, "values.yaml", lambda data: None)


def set_build(chart: Path, build: str) -> None:
    """Makes `1.2.3+BUILD` of a chart's version, as Flux writes it."""

    def edited(data: bytes) -> bytes:
        version = re.compile(rb"""^(\xef\xbb\xbf)?version:\s*["']?v?([\w.-]+)[\w.+-]*["']?""", re.MULTILINE)
        return version.sub(rb"version: \2+" + build.encode(), data, count=1)

    _edit(chart, "Chart.yaml", edited)


def _edit(chart: Path, name: str, edited: Callable[[bytes], bytes | None]) -> None:
    """Changes or removes one file at the top of a chart's folder or archive, if it is there."""
    if chart.is_dir():
        if (file := chart / name).is_file():
            data = edited(file.read_bytes())
            file.unlink()
            if data is not None:
                file.write_bytes(data)
        return

    def content_of(name: str, content: bytes | Files) -> bytes:
        return _packed(content, content_of) if isinstance(content, dict) else content

    files = _unpacked(chart.read_bytes(), depth=0)
    if isinstance(old := files.pop(name, None), bytes) and (data := edited(old)) is not None:
        files[name] = data
    chart.write_bytes(_packed(files, content_of))


def _is_template(name: str) -> bool:
    parts = name.split("/")
    while len(parts) > 2 and parts[0] == "charts":
        parts = parts[2:]
    return parts[0] == "templates"


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _strings(value: Any, *, holding: str = "{{") -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _strings(child, holding=holding)
    elif isinstance(value, str) and holding in value:
        yield value


@lru_cache(maxsize=1024)  # many apps share a chart
def _substituted_in(text: str) -> frozenset[str]:
    return frozenset().union(*calls_in(text, (*RANDOM, *CORRECTED, "lookup")).values())


def _every_file(files: Files) -> Iterator[tuple[str, bytes]]:
    for name, content in files.items():
        if isinstance(content, dict):
            yield from _every_file(content)
        else:
            yield name, content


def _unpacked(data: bytes, depth: int) -> Files:
    tree = ArchiveTree(data)
    files = {posixpath.relpath(name, tree.root or "."): tree.read(name) for name in tree.files(tree.root)}
    return _with_subcharts(files, depth)


def _with_subcharts(files: dict[str, bytes], depth: int) -> Files:
    opened: Files = dict(files)
    for name, data in files.items():
        if name.endswith(".tgz") and name.split("/")[-2:-1] == ["charts"] and depth < _DEEPEST:
            with suppress(KubeplanError):
                opened[name] = _unpacked(data, depth + 1)
    return opened


def _packed(files: Files, content_of: Callable[[str, bytes | Files], bytes]) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as archive:
        for name, content in files.items():
            data, member = content_of(name, content), tarfile.TarInfo(f"chart/{name}")
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return packed.getvalue()
