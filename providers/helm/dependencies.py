"""Puts a chart's dependencies beside it: those in the commit, and those that have been pinned. No other is used."""

import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from planner.model.errors import KubeplanError, RefusedError
from planner.model.objects import PinnedChart, dig
from providers.documents.reader import check_aliases, read_documents
from providers.helm.program_runner import SKIP_SCHEMA_HINT
from providers.helm.upstream import address_of
from providers.network.upstreams import UpstreamNotAllowedError
from providers.source_files.tree import Reader, Tree, within
from providers.source_files.versions import is_exact, newest

_DEEPEST = 10
_NICKNAMES = ("@", "alias:")  # of a repository, from `helm repo add`
_OUTSIDE_SCHEMA = re.compile(rb'"\$ref"\s*:\s*"((?:\w+:|/|\.\.)[^"#]*)')


def export_chart(
    reader: Reader, path: str, folder: Path, pins: Sequence[PinnedChart], archive: Callable[[PinnedChart], bytes]
) -> list[PinnedChart]:
    """Copies a chart and its dependencies into `folder`, and returns the pinned charts that it used."""
    used: list[PinnedChart] = []
    for part in _parts(reader.tree, path):
        place = folder / part.place
        if part.wanted:
            used.append(pin := _pin_for(part.wanted, pins, part.path))
            (place / "charts").mkdir(exist_ok=True)
            (place / "charts" / f"{pin.name}-{pin.version}.tgz").write_bytes(archive(pin))
            continue
        for file in reader.tree.files(part.path):
            data = reader.read(file)
            copy = place / file.removeprefix(part.path).lstrip("/")
            if copy.name == "values.yaml":
                check_aliases(data, file)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(data)
    return list(dict.fromkeys(used))


def needed_charts(tree: Tree, path: str, pins: Sequence[PinnedChart]) -> dict[PinnedChart, PinnedChart | None]:
    """The charts that one needs from repositories, each with the pin that gives it. A version may be a range."""
    return {part.wanted: _matching_pin(part.wanted, pins) for part in _parts(tree, path) if part.wanted}


class _Part(NamedTuple):
    """A chart in the commit or, with `wanted`, one that it needs from a repository."""

    path: str
    place: str  # of the copy of the chart at `path`
    wanted: PinnedChart | None = None


def _parts(tree: Tree, path: str, place: str = "", depth: int = 0) -> Iterator[_Part]:
    if depth > _DEEPEST:
        raise KubeplanError(f"the `file://` dependencies of {path} lead in a circle")
    yield _Part(path, place)
    locked = _dependencies(tree, path, ("Chart.lock", "requirements.lock"))
    declared = _dependencies(tree, path, ("Chart.yaml", "requirements.yaml"))
    names = [dependency.name for dependency in declared]
    for position, dependency in enumerate(declared):
        # A chart that is listed under several aliases is locked once for each, in the same order.
        namesakes = [entry for entry in locked if entry.name == dependency.name]
        wanted = _as_locked(dependency, namesakes[names[:position].count(dependency.name) :])
        repo, vendored = dependency.repo, _vendored_versions(tree, path, dependency.name)
        if names.count(dependency.name) > 1 and is_exact(wanted.version):
            vendored &= {wanted.version.removeprefix("v")}
        if not repo or vendored:
            continue
        if repo.startswith("file://"):
            inner = posixpath.join(place, "charts", f"local-{position}")
            yield from _parts(tree, within(path, repo.removeprefix("file://")), inner, depth + 1)
        elif is_exact(dependency.version) and _release(dependency) != _release(wanted):
            raise KubeplanError(
                f"the chart at {path or '.'} needs {wanted.name} {dependency.version}, and locks {wanted.version}",
                hint="Run `helm dependency update`, and commit Chart.lock.",
            )
        else:
            yield _Part(path, place, wanted)


def refuse_outside_schemas(reader: Reader) -> None:
    """Refuses a values schema, among the files that were read, for which helm would fetch or open something else."""
    for file in reader.files:
        if posixpath.basename(file) == "values.schema.json" and (
            outside := _OUTSIDE_SCHEMA.search(reader.tree.read(file))
        ):
            raise RefusedError(
                f"{file} refers to {outside[1].decode(errors='replace')}, which is outside the commit",
                hint=SKIP_SCHEMA_HINT,
            )


def _metadata(tree: Tree, file: str) -> Any:
    return _parsed(tree.read(file), file) if tree.kind(file) == "file" else None


@lru_cache(maxsize=64)  # many apps share a chart
def _parsed(data: bytes, file: str) -> Any:
    documents = read_documents(data, file)
    return documents[0].value if documents else None


def _dependencies(tree: Tree, path: str, names: tuple[str, str]) -> list[PinnedChart]:
    listed = [dig(_metadata(tree, posixpath.join(path, name)), "dependencies") for name in names]
    return [
        PinnedChart(str(dig(entry, "repository") or ""), str(dig(entry, "name")), str(dig(entry, "version") or ""), "")
        for entries in listed
        if isinstance(entries, list)
        for entry in entries
    ]


def _as_locked(dependency: PinnedChart, locked: Sequence[PinnedChart]) -> PinnedChart:
    """Returns the lock's entry, which has an exact version and the address of a repository with a nickname."""
    for entry in locked:
        if dependency.repo.startswith(_NICKNAMES) or entry.repo.rstrip("/") == dependency.repo.rstrip("/"):
            return entry
    return dependency


def _release(chart: PinnedChart) -> str:
    return chart.version.removeprefix("v").partition("+")[0]


def _vendored_versions(tree: Tree, path: str, name: str) -> set[str]:
    """Returns the versions of a chart that lie in `charts/`, packed or not."""
    found = tree.locate(posixpath.join(path, "charts"))
    if not found or found[1] != "folder":
        return set()
    versions = set()
    for entry in tree.entries(found[0]):
        if packed := re.fullmatch(rf"{re.escape(name)}(?:-v?(\d.*))?\.tgz", entry):
            versions.add(packed[1] or "")
        elif dig(metadata := _metadata(tree, posixpath.join(found[0], entry, "Chart.yaml")), "name") == name:
            versions.add(str(metadata.get("version")).removeprefix("v"))
    return versions


def _matching_pin(wanted: PinnedChart, pins: Sequence[PinnedChart]) -> PinnedChart | None:
    has_nickname = wanted.repo.startswith(_NICKNAMES)
    versions = {
        pin.version: pin
        for pin in reversed(pins)
        if pin.name == wanted.name and (has_nickname or pin.repo.rstrip("/") == wanted.repo.rstrip("/"))
    }
    return versions.get(newest(versions, wanted.version) or "")


def _pin_for(wanted: PinnedChart, pins: Sequence[PinnedChart], path: str) -> PinnedChart:
    if pin := _matching_pin(wanted, pins):
        return pin
    has_nickname = wanted.repo.startswith(_NICKNAMES)
    repo = f"URL of {wanted.repo}" if has_nickname else wanted.repo
    entry = f'{{repo: "{repo}", name: {wanted.name}, version: "{wanted.version}"}}'
    why = (
        f"the chart at {path or '.'} needs {wanted.name} {wanted.version} from {wanted.repo}, which"
        " `helm.dependencies` does not pin"
    )
    hint = (
        f"To allow it, add {entry} there; the next plan prints its digest."
        if is_exact(wanted.version)
        else "Commit a Chart.lock that fixes its version."
    )
    if has_nickname:
        raise RefusedError(why, hint=hint)
    raise UpstreamNotAllowedError(address_of(wanted), why, f"{hint} Or list its repository under `upstream.allow`.")
