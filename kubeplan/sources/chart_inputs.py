"""Gathers what a chart takes from outside its own files. It comes before the render cache, whose key it is part of."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from kubeplan.sources.fetcher import Fetcher
from kubeplan.sources.source_files import OpenSource
from kubeplan.sources.values_from import values_from
from planner.model.app import App
from planner.model.errors import KubeplanError, RefusedError, did_you_mean
from providers.helm.settings import ChartExtras, HelmSettings
from providers.helm.values import beside
from providers.secrets.content import ContentSecrets
from providers.source_files.archive import ArchiveTree
from providers.source_files.memory import Subtree
from providers.source_files.tree import Tree, within


class ChartInputs(NamedTuple):
    settings: HelmSettings  # with each chart pinned
    extras: ChartExtras = ChartExtras()
    warnings: tuple[str, ...] = ()
    blind: tuple[ChartExtras, ...] = ()  # ways to render it without the values of the cluster's ConfigMaps


def chart_inputs(
    source: OpenSource, named: Mapping[str, Tree], app: App, fetcher: Fetcher, content: ContentSecrets
) -> ChartInputs:
    """`named` holds the files of the sources that have a `name`."""
    helm = source.config.helm
    if not source.is_chart:
        if helm.values_from or helm.set_file:
            raise KubeplanError(f"the app has Helm values, but {source.path} holds no Chart.yaml")
        return ChartInputs(source.inputs.helm)
    settings = _pinned(source, fetcher)
    files = _Files(source, settings, named, fetcher)
    present = [name for name in settings.values_files if not helm.ignore_missing_values_files or files.has(name)]
    set_files = (item.partition("=") for item in helm.set_file)
    found = values_from(helm.values_from, app.namespace, fetcher, content)
    extras = ChartExtras(
        skip_default_values=helm.skip_default_values and bool(present),
        build=_short_digest(source, settings, fetcher) if helm.digest_in_version else "",
        skip_crds=helm.skip_crds,
        skip_hooks=helm.skip_hooks,
        literal_files=helm.literal_values_files,
        api_versions=tuple(helm.api_versions),
        files={name: files.read(name) for name in present if files.is_outside(name)},
        set_files=tuple((name, files.read(file)) for name, _, file in set_files),
    )
    real, *blind = (
        replace(extras, values_from=tuple(each.layers), assigned=tuple(each.assigned))
        for each in (found.real, found.with_stand_ins, found.without_live)
    )
    settings = replace(settings, values_files=tuple(present))
    return ChartInputs(settings, real, tuple(found.warnings), tuple(blind) if found.real != found.without_live else ())


def _short_digest(source: OpenSource, settings: HelmSettings, fetcher: Fetcher) -> str:
    """Of the chart's manifest in its registry. Empty for a chart from anywhere else."""
    pin = fetcher.pin_of(source.config.oci) if source.config.oci else settings.chart
    return pin.digest.partition(":")[2][:12] if pin and pin.repo.startswith("oci://") else ""


def _pinned(source: OpenSource, fetcher: Fetcher) -> HelmSettings:
    from providers.helm.dependencies import needed_charts

    settings = source.inputs.helm
    if settings.chart:
        return replace(settings, chart=fetcher.pin_chart(settings.chart))
    pins = list(settings.dependencies)
    for wanted, listed in needed_charts(source.tree, within("", source.path), settings.dependencies).items():
        if listed:
            pins[settings.dependencies.index(listed)] = fetcher.pin_chart(listed)
        elif fetcher.allows(wanted):  # the render refuses any other, and says how to pin it
            pins.append(fetcher.pin_chart(wanted))
    return replace(settings, dependencies=tuple(dict.fromkeys(pins)))


class _Files:
    """Finds the files that `values_files` and `set_file` name."""

    def __init__(self, source: OpenSource, settings: HelmSettings, named: Mapping[str, Tree], fetcher: Fetcher) -> None:
        self._source, self._chart, self._named, self._fetcher = source, settings.chart, named, fetcher

    def is_outside(self, name: str) -> bool:
        return "://" in name or self._is_lent(name) or not self._source.inputs.has_files

    def has(self, name: str) -> bool:
        if "://" in name:
            return True
        tree, path = self._place(name)
        return tree.kind(path) == "file"

    def read(self, name: str) -> bytes:
        if "://" in name:
            return self._fetcher.file(name)[0]
        tree, path = self._place(name)
        if tree.kind(path) != "file":
            where = "at this revision" if self._source.inputs.has_files or self._is_lent(name) else "in the chart"
            raise RefusedError(f"there is no file {name} {where}")
        return tree.read(path)

    def _is_lent(self, name: str) -> bool:
        return name.startswith("$") and "/" in name and bool(self._named or not self._source.inputs.has_files)

    def _place(self, name: str) -> tuple[Tree, str]:
        source = self._source
        if self._is_lent(name):
            lender, _, path = name[1:].partition("/")
            if lender not in self._named:
                raise KubeplanError(f"{name} needs a source named `{lender}`.{did_you_mean(lender, self._named)}")
            return self._named[lender], within("", path.lstrip("/"))
        if self._chart and not source.inputs.has_files:
            packed = ArchiveTree(self._fetcher.archive(self._chart))
            return Subtree(packed, packed.root), within("", name.lstrip("/"))
        return source.tree, beside(source.tree, within("", source.path), name)
