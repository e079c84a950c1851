"""From an app's settings to a release: its sources and its environment file, rendered together."""

from collections.abc import Callable
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.config.source_list import source_faults
from kubeplan.sources.artifacts import open_archive
from kubeplan.sources.chart_inputs import ChartInputs, chart_inputs
from kubeplan.sources.chart_settings import chart_context
from kubeplan.sources.choice import Choice
from kubeplan.sources.cluster_data import ClusterData
from kubeplan.sources.combined import combined
from kubeplan.sources.commits import Commits
from kubeplan.sources.declaring_apps import DeclaringApps
from kubeplan.sources.environment import environment_values
from kubeplan.sources.fetcher import Fetcher
from kubeplan.sources.own_namespace import with_own_namespace
from kubeplan.sources.own_paths import own_paths
from kubeplan.sources.render_inputs import (
    RenderInputs,
    configured_inputs,
    default_release,
    first_install,
    is_same_install,
    recorded_inputs,
    sealed_inputs,
)
from kubeplan.sources.render_options import as_rendered, render_options
from kubeplan.sources.source_files import OpenSource, open_source
from kubeplan.workspace.wiring import Workspace
from planner.model.catalog import Resource
from planner.model.errors import InvalidInputError, KubeplanError, Problem, RefusedError, UnavailableError
from planner.model.objects import Doc, Rendering
from planner.model.paths import format_path
from planner.model.record import ARCHIVE, UPSTREAM, Artifact, Origin, Record, Source, revisions_of
from providers.cluster.client import HttpCluster
from providers.render.cache import RenderCache
from providers.render.dispatch import Recipe, render_source
from providers.render.live_values import with_live_values_marked
from providers.secrets.content import ContentSecrets

__all__ = ["Build", "Choice"]


class Build(Struct, frozen=True, dict=True):
    """One render of an instance, from fetching its files to its manifests."""

    workspace: Workspace
    instance: AppInstance
    choice: Choice
    cluster: HttpCluster | None
    record: Record
    fresh: bool = False
    for_display: bool = False  # uses no key and no cache
    coming: tuple[Resource, ...] = ()  # kinds that other apps of the plan bring, which a chart sees as served
    needed_by: tuple[str, ...] = ()  # the apps whose renders wait for a ConfigMap or a Secret of this one
    lists_commits: bool = True  # those since the release, which only a plan shows

    def run(self) -> tuple[Origin, Rendering]:
        """Fetches and renders, and returns where the result came from with the result.

        What the instance `leaves_out` is not in it.
        """
        instance = self.instance
        if instance.is_stored:
            raise KubeplanError(f"Git no longer declares {instance.app.id}, or what declares it cannot be read")
        if faults := dict(source_faults(instance.config, self.workspace.config.settings.repositories)):
            raise InvalidInputError(
                [Problem(instance.origin, why, instance.app.name, format_path(at)) for at, why in faults.items()]
            )
        origin, rendering = self._commits.with_cache_repair(self._build)
        if leaves_out := instance.leaves_out:
            unseen = [] if instance.is_searched else [each for each in rendering.manifests if leaves_out(each.body)]
            warnings = [
                f"{each.where}: this {each.body['kind']} is not applied, and no app is read from it" for each in unseen
            ]
            kept = [each for each in rendering.manifests if not leaves_out(each.body)]
            rendering = replace(rendering, manifests=kept, warnings=rendering.warnings + warnings)
        return origin, with_own_namespace(rendering, instance)

    @cached_property
    def _commits(self) -> Commits:
        return Commits(self.workspace, self.instance, self.choice)

    @cached_property
    def _declaring(self) -> DeclaringApps:
        def build(
            other: AppInstance, choice: Choice, cluster: HttpCluster | None, chain: tuple[str, ...]
        ) -> tuple[Origin, Rendering]:
            return replace(self, instance=other, choice=choice, cluster=cluster, record=Record(), needed_by=chain).run()

        return DeclaringApps(self.workspace, self.instance, self.choice, bool(self.cluster), self.needed_by, build)

    @cached_property
    def _fetcher(self) -> Fetcher:
        data = ClusterData(self.instance, self.cluster, not self.choice.is_preview, self._declaring.objects_of)
        return Fetcher(self.workspace, self.instance, self.choice, self.record, self._commits, data)

    @cached_property
    def _content(self) -> ContentSecrets:
        workspace = self.workspace
        references = None if self.choice.is_preview else workspace.references
        return ContentSecrets(references, self.instance.allowed_references, workspace.programs())

    def _build(self) -> tuple[Origin, Rendering]:
        instance, content, warnings = self.instance, self._content, list[str]()
        sources = self._sources()
        config, environment = environment_values(instance, self.choice, self._commits, content, warnings)
        named = {each.config.name: each.tree for each in sources if each.config.name}
        charts = [chart_inputs(each, named, instance.app, self._fetcher, content) for each in sources]
        warnings += [warning for chart in charts for warning in chart.warnings]
        versions = {"sops": content.programs.version("sops")} if content.decrypted else {}

        each = [replace(source.inputs, helm=chart.settings) for source, chart in zip(sources, charts, strict=True)]

        def render(is_upgrade: bool) -> Rendering:
            renderings = {
                position: self._render(position, source, charts[position], environment, is_upgrade)
                for position, source in enumerate(sources)
                if not source.config.files_only
            }
            for position, rendered in renderings.items():
                options = as_rendered(sources[position].inputs.options, rendered)
                each[position] = replace(each[position], options=options)
            return combined(list(renderings.values()), instance.app.namespace)

        inputs = replace(each[0], others=tuple(each[1:]))
        is_chart = any(source.is_chart for source in sources)
        if is_chart and (rendering := self._as_installed(inputs, render, sources, config)):
            inputs = replace(inputs, is_upgrade=False)
        else:
            rendering = render(inputs.is_upgrade)
        rendering = replace(rendering, warnings=warnings + rendering.warnings, programs=rendering.programs | versions)
        inputs = replace(inputs, options=each[0].options, others=tuple(each[1:]))
        inputs = replace(inputs, input_digest=rendering.input_digest, output_digest=rendering.output_digest)
        sealed = "" if self.for_display else sealed_inputs(inputs, self.workspace.keys, instance.app)
        release = self.record.head.release
        in_service = release.source.revision if release and self.record.installed and self.lists_commits else None
        commits = self._commits.since(in_service, own_paths(instance, sources, rendering, config))
        return Origin(self._source(sources, rendering), config, self._artifact(rendering), sealed, commits), rendering

    def _sources(self) -> list[OpenSource]:
        instance, choice = self.instance, self.choice
        if choice.rebuilt and choice.rebuilt.inputs:
            listed = recorded_inputs(choice.rebuilt, self.workspace.keys, instance)
        else:
            release = default_release(instance.app, self.record, self.workspace.keys)
            listed = configured_inputs(instance, is_upgrade=self.record.installed, release=release)
        if choice.archive:
            if not (instance.config.artifacts.allow or choice.rebuilt) or len(listed) > 1:
                why = "it has several sources" if len(listed) > 1 else "`artifacts.allow` is false"
                raise RefusedError(f"{instance.app.id} takes no archive in place of a commit: {why}")
            (inputs, config), tree = listed[0], open_archive(self.workspace, choice.archive)
            inputs = replace(inputs, helm=replace(inputs.helm, chart=None), has_files=True)
            return [OpenSource(inputs, config, tree, tree.root)]
        sources = [open_source(*each, instance.repository, self._commits, self._fetcher) for each in listed]
        self._commits.use_declaring_commit()
        if choice.ref and not (self._commits.used or instance.is_from_git):
            raise KubeplanError(f"{instance.app.id} has no files in Git, so there is no ref to choose")
        return sources

    def _render(
        self, position: int, source: OpenSource, chart: ChartInputs, environment: Doc | None, is_upgrade: bool
    ) -> Rendering:
        workspace, app = self.workspace, self.instance.app
        what = chart.settings.chart.name if chart.settings.chart and not source.at else source.path or "."
        workspace.run.stage(f"Rendering {what}" + (f" at {source.at[:12]}" if source.at else ""))
        cache = None
        if not (self.for_display or workspace.is_keyless):
            folder = workspace.state_folder / "renders" / (f"{app.id}+{position}" if position else app.id)
            cache = RenderCache(folder, workspace.keys.current, self._content.programs)
        context = chart_context(
            source.config.helm,
            self.cluster,
            self._fetcher.archive,
            chart.extras,
            is_upgrade=is_upgrade,
            trusted=not self.choice.is_preview,
            account=self.instance.config.service_account,
            coming=self.coming,
        )
        recipe = Recipe(
            path=source.path,
            helm=chart.settings,
            environment=environment,
            context=context,
            content=self._content,
            cache=cache,
            fresh=self.fresh,
            versions=workspace.state_folder / "versions" if (cache or workspace.side) and not self.fresh else None,
            options=source.inputs.options or render_options(source.config, app.namespace),
            outside=self._fetcher,
        )
        rendering = with_live_values_marked(render_source(source.tree, recipe), source.tree, recipe, chart.blind)
        if not source.config.copies:
            return rendering
        manifests = [replace(each, file=source.tree.origin_of(each.file)) for each in rendering.manifests]
        return replace(rendering, manifests=manifests)

    def _source(self, sources: list[OpenSource], rendering: Rendering) -> Source:
        pins = list(dict.fromkeys([*rendering.charts, *self._fetcher.pins.taken]))
        used = self._commits.used
        if used:
            first = used[0]
        elif self.choice.archive:
            first = Source(f"{ARCHIVE}{self.instance.artifact}", None, None)
        else:
            first = Source(f"{UPSTREAM}{pins[0].repo.rstrip('/')}/{pins[0].name}//{sources[0].path}", None, None)
        known = {each.revision for each in used}
        lent = {each.revision: each for each in self._declaring.commits if each.revision not in known}
        return replace(first, charts=pins, others=[*used[1:], *lent.values()])

    def _artifact(self, rendering: Rendering) -> Artifact:
        return Artifact(self.instance.artifact, self.choice.archive.sha256 if self.choice.archive else rendering.digest)

    def _as_installed(
        self,
        inputs: RenderInputs,
        render: Callable[[bool], Rendering],
        sources: list[OpenSource],
        config: Source | None,
    ) -> Rendering | None:
        """The charts rendered as an install, if they were never upgraded and these files would not do so."""
        installed = None if self.choice.rebuilt else first_install(self.record, self.workspace.keys, self.instance.app)
        if installed is None:
            return None
        try:
            rendering = render(False)
        except UnavailableError:
            raise
        except KubeplanError:  # it may be sound as an upgrade; if not, that render says why
            return None
        revisions, artifact = revisions_of(self._source(sources, rendering), config), self._artifact(rendering).sha256
        same = is_same_install(
            self.record, installed, inputs=inputs, rendering=rendering, artifact=artifact, revisions=revisions
        )
        return rendering if same else None
