"""A kustomization's `helmCharts`. kubeplan renders them, and so knows which of their fields are generated."""

import posixpath
from collections.abc import Callable, Iterator
from functools import reduce
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from planner.model.errors import InvalidInputError, KubeplanError, Problem, RefusedError
from planner.model.objects import Doc, Manifest, Rendering, annotations_of, overlaid, with_metadata
from planner.model.paths import format_path
from planner.target.validation import faults
from providers.documents.reader import read_one_map
from providers.helm.settings import Capabilities, ChartExtras, HelmSettings
from providers.helm.values import read_values, tokenised_defaults
from providers.render.outside import Outside
from providers.render.recipe import Recipe
from providers.render.remotes import is_web_address
from providers.secrets.content import escaped
from providers.source_files.memory import MemoryTree
from providers.source_files.tree import Reader, Tree, within

RenderChart = Callable[[Tree, str, Recipe], Rendering]
# From 5.8 on, kustomize leaves the namespace of an object with this annotation as its chart made it.
FROM_HELM = "internal.config.kubernetes.io/helm-generated"


class _Chart(Struct, frozen=True, rename="camel", forbid_unknown_fields=True):
    name: str
    version: str = ""
    repo: str = ""
    release_name: str = ""
    name_template: str = ""
    namespace: str = ""
    values_file: str = ""
    values_inline: Doc = {}
    values_merge: Literal["", "merge", "override", "replace"] = ""
    additional_values_files: list[str] = []
    include_crds: bool = msgspec.field(default=False, name="includeCRDs")
    skip_hooks: bool = False
    skip_tests: bool = False  # tests are never applied
    api_versions: list[str] = []
    kube_version: str = ""
    devel: bool = False
    debug: bool = False


class _Globals(Struct, frozen=True, rename="camel"):
    chart_home: str = ""


class _Settings(Struct, frozen=True, rename="camel"):
    helm_charts: list[_Chart]
    helm_globals: _Globals = _Globals()


class Inflater(Struct, frozen=True):
    """Renders the charts of one kustomization. Their pins, files and warnings go into `notes`."""

    recipe: Recipe
    render_chart: RenderChart
    reader: Reader
    file: str
    prefix: str  # what messages put before a path
    namespace: str
    outside: Callable[[str], Outside]
    notes: Rendering

    def manifests(self, kustomization: Doc) -> Iterator[Manifest]:
        charts = kustomization["helmCharts"]
        given = {
            "helmCharts": list(map(_without_nulls, charts)) if isinstance(charts, list) else charts,
            "helmGlobals": _without_nulls(kustomization.get("helmGlobals") or {}),
        }
        try:
            settings = msgspec.convert(given, _Settings)
        except msgspec.ValidationError as error:
            raise InvalidInputError([Problem(self.prefix + self.file, str(error).replace("`$.", "`"))]) from None
        for chart in settings.helm_charts:
            for manifest in self._rendered(chart, settings.helm_globals.chart_home or "charts"):
                if found := next(faults(manifest.body), None):
                    raise InvalidInputError([Problem(manifest.where, found[1], field=format_path(found[0]))])
                annotations = annotations_of(manifest.body) | {FROM_HELM: "true"}
                yield replace(manifest, body=with_metadata(manifest.body, annotations=annotations))

    def _rendered(self, chart: _Chart, home: str) -> list[Manifest]:
        recipe, tree = self.recipe, self.reader.tree
        if "{{" in chart.name_template and not chart.release_name:
            raise KubeplanError(f"{self.prefix}{self.file} has a `nameTemplate`", hint="Give a `releaseName` instead.")
        settings = HelmSettings(
            release=chart.release_name or chart.name_template or "release-name",
            namespace=chart.namespace or self.namespace or recipe.helm.namespace,
            values=self._values(chart),
        )
        capabilities = _capabilities(chart, recipe.context.capabilities())
        extras = ChartExtras(
            skip_crds=not chart.include_crds, skip_hooks=chart.skip_hooks, api_versions=tuple(chart.api_versions)
        )
        context = replace(recipe.context, capabilities=lambda: capabilities, access=None, extras=extras)
        # Where kustomize would have unpacked it. One that is there already is not fetched.
        unpacked = f"{chart.name}-{chart.version}" if chart.repo and chart.version else ""
        path, prefix = within(posixpath.dirname(self.file), posixpath.join(home, unpacked, chart.name)), self.prefix
        if tree.kind(path) != "folder":
            if not chart.repo:
                raise KubeplanError(
                    f"{prefix}{self.file} gives the chart {chart.name} no `repo`, and there is no {path}"
                )
            version = chart.version or (">0.0.0-0" if chart.devel else "")
            archive, pin = self.outside(chart.repo).chart(chart.repo, chart.name, version)
            settings, context = replace(settings, chart=pin), replace(context, archive=lambda _: archive)
            tree, path, prefix = MemoryTree("no files"), "", ""
        rendering = self.render_chart(tree, path, replace(recipe, helm=settings, environment=None, context=context))
        self.notes.charts.extend(rendering.charts)
        self.notes.warnings.extend(rendering.warnings)
        self.notes.programs.update(rendering.programs)
        self.notes.files.update({prefix + name: digests for name, digests in rendering.files.items()})
        return [replace(manifest, file=prefix + manifest.file) for manifest in rendering.manifests]

    def _values(self, chart: _Chart) -> Doc:
        inline = self._tokenised(chart.values_inline, self.prefix + self.file)
        own = self._values_file(chart.values_file) if chart.values_file else {}
        if chart.values_merge == "replace" and inline:
            layers = [inline]
        else:
            layers = [inline, own] if chart.values_merge == "merge" else [own, inline]
        # What still looks like a reference is text, for a program in a pod.
        values: Doc = escaped(reduce(overlaid, [*layers, *map(self._values_file, chart.additional_values_files)]))
        return values

    def _values_file(self, name: str) -> Doc:
        if is_web_address(name):
            data, pin = self.outside(name).file(name)
            self.notes.charts.append(pin)
            return self._tokenised(read_one_map(data, name, allow_repeats=True).value, name)
        folder = posixpath.dirname(self.file)
        path = within(folder, name)
        if folder and not path.startswith(f"{folder}/") and not self.recipe.options.kustomize.allow_outside_files:
            raise RefusedError(
                f"{self.prefix}{self.file} names {name}, which is not in or below its folder",
                hint="To let it read any file in the commit, set `kustomize.allow_outside_files: true` for this app.",
            )
        values = read_values(self.reader, path, self.recipe.content, self.notes.warnings)
        return self._tokenised(values, self.prefix + path)

    def _tokenised(self, values: Doc, file: str) -> Doc:
        return tokenised_defaults(values, file, self.recipe.content, self.notes.warnings)


def _without_nulls(value: object) -> object:
    return {key: child for key, child in value.items() if child is not None} if isinstance(value, dict) else value


def _capabilities(chart: _Chart, cluster: Capabilities) -> Capabilities:
    """Kustomize renders each chart as an install, and what the chart's entry says wins over the cluster."""
    return replace(
        cluster,
        kube_version=chart.kube_version or cluster.kube_version,
        is_upgrade=False,
    )
