"""All the apps that the config's entries declare, as Git has them."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from kubeplan.config.entries import Entry
from kubeplan.config.instance import AppInstance
from kubeplan.config.loader import Config
from kubeplan.config.schema import ConfigFile
from kubeplan.discovery.declarations import Declaration, Surroundings, Translator
from kubeplan.discovery.duplicates import one_for_each_name
from kubeplan.discovery.folders import folder_apps
from kubeplan.discovery.nodes import node_of, with_problem
from kubeplan.discovery.surroundings import EntrySurroundings, all_objects, can_use_the_cache
from kubeplan.discovery.walk import Outcome, Walk
from kubeplan.sources.choice import Choice
from kubeplan.sources.git import address_of
from kubeplan.sources.upstreams import upstreams_of
from kubeplan.workspace.wiring import Workspace
from planner.model.errors import CancelledError, KubeplanError
from planner.model.objects import PinnedChart
from planner.model.run import Run
from providers.helm.upstream import address_of as chart_address
from providers.network.upstreams import UpstreamNotAllowedError


def declared_apps(workspace: Workspace, choice: Choice) -> list[AppInstance]:
    """It raises nothing that Git could cause: each fault is a problem of an app, or of its entry's root."""
    found = []
    for entry in workspace.config.entries.values():
        workspace.run.stage(f"Reading the apps of {entry.name}")
        for cluster in entry.clusters:
            surroundings = EntrySurroundings(workspace, entry, cluster, choice)
            apps, url = _apps_of(workspace, entry, surroundings, choice), address_of(workspace, entry.repository)
            found += [_noting(each, read_for=cluster, url=url, revision=surroundings.revision) for each in apps]
    apps = one_for_each_name([_with_upstreams_checked(workspace, each) for each in found], workspace.config.written)
    clusters: dict[str, list[str]] = defaultdict(list)
    for each in apps:
        clusters[each.app.name] += filter(None, [each.app.environment] if not each.is_left_alone else [])
    return [
        _noting(each, also_on=tuple(other for other in clusters[each.app.name] if other != each.app.environment))
        for each in apps
    ]


def _apps_of(workspace: Workspace, entry: Entry, surroundings: Surroundings, choice: Choice) -> list[AppInstance]:
    settings, cluster = workspace.config.settings, surroundings.cluster
    try:
        if entry.config.folders:
            return folder_apps(settings, entry, surroundings)
        render = partial(_render_all, workspace, choice, can_use_the_cache(workspace, choice))
        return Walk(settings, entry, surroundings, _translator(entry, surroundings), render).apps()
    except CancelledError:
        raise
    except KubeplanError as error:
        return [replace(_bare_root(settings, entry, cluster), state="present", problems=(error,), is_unread=True)]


def entry_roots(config: Config) -> list[AppInstance]:
    """For each reading of each entry, an app with nothing but the config's settings."""
    return [
        _bare_root(config.settings, entry, cluster) for entry in config.entries.values() for cluster in entry.clusters
    ]


def _bare_root(settings: ConfigFile, entry: Entry, cluster: str | None) -> AppInstance:
    return node_of(settings, entry, Declaration(name=entry.name, cluster=cluster, origin=entry.origin), None).instance


def _noting(instance: AppInstance, **facts: object) -> AppInstance:
    declared = instance.app.declared
    return replace(instance, app=replace(instance.app, declared=replace(declared, **facts))) if declared else instance


def _with_upstreams_checked(workspace: Workspace, instance: AppInstance) -> AppInstance:
    """An upstream chart is not rendered to list it, and whether it may be is told without."""
    if instance.is_from_git and not instance.problems:
        for url in named_upstreams(instance):
            if not upstreams_of(workspace).allows(url):
                instance = with_problem(instance, UpstreamNotAllowedError(url))
    return instance


def named_upstreams(instance: AppInstance) -> list[str]:
    sources = instance.sources
    charts = (PinnedChart(chart.repo, chart.name, "", "") for chart in (each.helm.chart for each in sources) if chart)
    artifacts = (oci.url for each in sources for oci in (each.oci, *(copy.oci for copy in each.copies)) if oci)
    return list(dict.fromkeys([*map(chart_address, charts), *artifacts]))


def _translator(entry: Entry, surroundings: Surroundings) -> Translator:
    if entry.config.argocd:
        from kubeplan.discovery.argocd.translator import ArgoTranslator

        return ArgoTranslator(surroundings)
    from kubeplan.discovery.flux.translator import FluxTranslator

    return FluxTranslator(surroundings)


def _render_all(
    workspace: Workspace, choice: Choice, cached: bool, instances: Sequence[AppInstance], known: Sequence[AppInstance]
) -> list[Outcome]:
    # A plan of the app warns again of whatever its render has to say.
    quiet = workspace.reporting_to(Run(cancellation=workspace.run.cancellation))
    quiet.config = workspace.config.including(known)

    def render(instance: AppInstance) -> Outcome:
        try:
            return all_objects(quiet, instance, choice, cached)
        except CancelledError:
            raise
        except KubeplanError as error:
            return error

    return workspace.run.map(render, instances)
