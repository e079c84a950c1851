"""A Helm chart, rendered by `helm template`."""

import gzip
import json
import posixpath
import re
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from planner.model import limits
from planner.model.catalog import defined_by
from planner.model.errors import InvalidInputError
from planner.model.objects import CRD, Doc, Manifest, PinnedChart, Rendering
from providers.documents import read_documents, read_one_map
from providers.render.dependencies import export_chart
from providers.render.generated import mark_generated
from providers.render.plain import collect
from providers.render.programs import OFFLINE, ProgramFailedError, run_program
from providers.render.tree import Reader, within

_SOURCE = re.compile(rb"^---\n# Source: [^/\n]*/(.*)\n", re.MULTILINE)
_UNKNOWN_KIND = "ensure CRDs are installed first"
_USES_CLOCK = re.compile(rb"\{\{[^}]*\bnow\b")
_USES_LOOKUP = re.compile(rb"\{\{[^}]*\blookup\b")


@dataclass(frozen=True)
class HelmSettings:
    release: str
    namespace: str
    values_files: tuple[str, ...] = ()
    values: Doc = field(default_factory=dict)
    chart: PinnedChart | None = None
    dependencies: tuple[PinnedChart, ...] = ()


@dataclass(frozen=True)
class Capabilities:
    """What a chart may know of the cluster without reading it."""

    kube_version: str | None = None
    api_versions: tuple[str, ...] = ()
    is_upgrade: bool = False


# Writes what helm needs to reach the cluster into a folder, and returns the environment that points at it.
ClusterAccess = Callable[[Path], Mapping[str, str]]


class Chart:
    def __init__(
        self,
        reader: Reader,
        path: str,
        settings: HelmSettings,
        workspace: Path,
        access: ClusterAccess | None,
        archive: Callable[[PinnedChart], bytes],
    ) -> None:
        self._path = path
        self._settings = settings
        self._workspace = workspace
        self._environment = access(workspace) if access else OFFLINE
        self._lookup_flags = ["--dry-run=server"] if access else []
        if access and not run_program("helm", ["version", "--short"], workspace).startswith(b"v3."):
            # Helm 4 cannot look things up without also judging the result, which is the plan's job.
            self._lookup_flags += ["--take-ownership", "--disable-openapi-validation"]
        is_file = reader.tree.kind(path) == "file"
        self._values_files = [
            within(posixpath.dirname(path) if is_file else path, file) for file in settings.values_files
        ]
        if settings.chart:
            self._location, self._charts = workspace / "chart.tgz", [settings.chart]
            self._location.write_bytes(archive(settings.chart))
            self._path = f"{settings.chart.name}-{settings.chart.version}"
            own = path if is_file else posixpath.join(path, "values.yaml")
            self._values_files[:0] = [own] if reader.tree.kind(own) else []
        else:
            self._location = workspace / "chart"
            self._charts = export_chart(reader, path, self._location, settings.dependencies, archive)
        for file in self._values_files:
            read_one_map(reader.read(file), file)  # for errors that name a line, and for the limits
            reader.export(file, workspace / "source")

    def render(self, capabilities: Capabilities) -> Rendering:
        """Renders twice, since a field that differs between two renders is generated."""
        try:
            first, second = self._twice(capabilities)
        except ProgramFailedError as error:
            if capabilities.is_upgrade or _UNKNOWN_KIND not in error.details:
                raise
            # Not even the chart's own kinds exist yet, so it has nothing of its own to look up.
            self._lookup_flags, self._environment = [], OFFLINE
            first, second = self._twice(capabilities)
        # The chart's own definitions will be served once it is applied, and it must render the same then.
        own = {name for manifest in first.manifests for name in _api_versions_defined_by(manifest.body)}
        if not own <= set(capabilities.api_versions):
            first, second = self._twice(
                replace(capabilities, api_versions=tuple(sorted({*capabilities.api_versions, *own})))
            )
        return Rendering(mark_generated(first.manifests, second.manifests), first.skipped, charts=self._charts)

    def _twice(self, capabilities: Capabilities) -> tuple[Rendering, Rendering]:
        if self._uses(_USES_CLOCK):  # two renders within one second would agree on the time
            first = self._template(capabilities)
            time.sleep(1.01 - time.time() % 1)
            return first, self._template(capabilities)
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(self._template, [capabilities] * 2)
        return first, second

    def _uses(self, function: re.Pattern[bytes]) -> bool:
        return any(function.search(text) for text in _template_texts(self._location))

    def _template(self, capabilities: Capabilities) -> Rendering:
        settings = self._settings
        arguments = ["template", f"--namespace={settings.namespace}", "--include-crds", "--skip-tests"]
        # helm reads each --values as a line of CSV.
        arguments += ['--values="./source/{}"'.format(file.replace('"', '""')) for file in self._values_files]
        arguments += ["--values=-", *(f"--api-versions={name}" for name in capabilities.api_versions)]
        arguments += [f"--kube-version={capabilities.kube_version}"] if capabilities.kube_version else []
        arguments += ["--is-upgrade"] if capabilities.is_upgrade else []
        arguments += self._lookup_flags
        try:
            values = json.dumps(
                settings.values, ensure_ascii=False
            ).encode()  # as YAML, `y` and `1e3` would change type
            output = run_program(
                "helm",
                [*arguments, "--", settings.release, f"./{self._location.name}"],
                self._workspace,
                environment=self._environment,
                stdin=values,
            )
        except ProgramFailedError as error:
            if self._lookup_flags and _UNKNOWN_KIND in error.details:
                error.hint = "With `lookup`, Helm 4 needs each kind to exist. Add the definition in a commit before."
            elif not self._lookup_flags and self._uses(_USES_LOOKUP):
                error.hint = (
                    "The chart calls `lookup`. If it needs to read the cluster, set `helm.lookup: true` for this app."
                )
            raise
        return self._parse(output)

    def _parse(self, output: bytes) -> Rendering:
        rendering, problems = Rendering([], []), []
        parts = _SOURCE.split(output)[1:]
        for source, text in zip(parts[::2], parts[1::2], strict=True):
            template = source.decode(errors="replace")
            file, found = posixpath.join(self._path, template), Rendering([], rendering.skipped)
            try:
                collect(read_documents(text, f"{file} (as rendered)"), file, found)
            except InvalidInputError as error:
                problems += error.problems
            rendering.manifests.extend(
                Manifest(item.body, file, self._line_of(template, item.body)) for item in found.manifests
            )
        if problems:
            raise InvalidInputError(problems)
        return rendering

    def _line_of(self, template: str, body: Doc) -> int:
        """Where the template names the object's kind; the nearest that a rendered object has to a line."""
        file = self._location / template
        text = file.read_bytes() if file.is_file() else b""
        match = re.search(rb"^kind: *[\"']?" + re.escape(str(body.get("kind")).encode()) + rb"\b", text, re.MULTILINE)
        return text.count(b"\n", 0, match.start()) + 1 if match else 1


def _template_texts(chart: Path) -> Iterator[bytes]:
    for file in (chart, *chart.rglob("*")):
        if file.is_file():
            with suppress(OSError, EOFError), gzip.open(file) if file.suffix == ".tgz" else file.open("rb") as stream:
                yield stream.read(limits.FILE_BYTES)


def _api_versions_defined_by(body: Doc) -> list[str]:
    resources = defined_by(body) if body.get("kind") == CRD[1] else []
    return [
        name for resource in resources for name in (resource.api_version, f"{resource.api_version}/{resource.kind}")
    ]
