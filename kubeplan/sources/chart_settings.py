"""From a source's settings to what helm needs."""

from collections.abc import Callable, Collection
from functools import cache, partial

from kubeplan.config.helm import ChartConfig, HelmConfig
from planner.model.app import App
from planner.model.catalog import Resource, api_versions_of
from planner.model.objects import PinnedChart
from providers.cluster.client import HttpCluster
from providers.cluster.helm_access import helm_environment
from providers.helm.settings import Capabilities, ChartContext, ChartExtras, HelmSettings


def _pin(config: ChartConfig) -> PinnedChart:
    return PinnedChart(config.repo, config.name, config.version, config.digest)


def helm_settings(app: App, helm: HelmConfig, default_release: str) -> HelmSettings:
    return HelmSettings(
        release=helm.release or default_release,
        namespace=helm.namespace or app.namespace,
        values_files=tuple(helm.values_files),
        values=helm.values,
        chart=_pin(helm.chart) if helm.chart else None,
        dependencies=tuple(map(_pin, helm.dependencies)),
        set_flags=(*(f"--set={item}" for item in helm.set), *(f"--set-string={item}" for item in helm.set_string)),
    )


def chart_context(
    helm: HelmConfig,
    cluster: HttpCluster | None,
    archive: Callable[[PinnedChart], bytes],
    extras: ChartExtras,
    *,
    is_upgrade: bool,
    trusted: bool,
    account: str | None,
    coming: Collection[Resource] = (),
) -> ChartContext:
    @cache
    def capabilities() -> Capabilities:
        if cluster is None:
            return Capabilities(helm.kube_version, is_upgrade=is_upgrade)
        catalog = cluster.catalog()
        served = catalog.api_versions | api_versions_of((each.api_version, each.kind) for each in coming)
        return Capabilities(
            kube_version=helm.kube_version or cluster.version(),
            api_versions=tuple(sorted(served)),
            is_upgrade=is_upgrade,
            unanswered=tuple(version for version in catalog.broken if version not in served),
        )

    access = partial(helm_environment, cluster.transport, account) if cluster and helm.lookup and trusted else None
    return ChartContext(
        capabilities=capabilities,
        archive=archive,
        access=access,
        skip_schema_validation=helm.skip_schema_validation,
        extras=extras,
    )
