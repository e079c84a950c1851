"""All that one render takes from outside its commits: each fetch is allowed, mirrored, and pinned in the plan."""

import posixpath
from collections.abc import Sequence

from msgspec.structs import replace

from kubeplan.config.helm import ChartConfig
from kubeplan.config.instance import AppInstance
from kubeplan.config.sources import OciConfig
from kubeplan.sources.choice import Choice
from kubeplan.sources.cluster_data import ClusterData
from kubeplan.sources.commits import Commits
from kubeplan.sources.git import find_repository, upstream_repository
from kubeplan.sources.pins import Pins
from kubeplan.sources.upstreams import blobs_of, upstreams_of
from kubeplan.workspace.wiring import Workspace
from planner.model.errors import RefusedError
from planner.model.objects import PinnedChart
from planner.model.record import Record
from providers.helm.upstream import ChartStore, address_of
from providers.network.downloads import Downloader, digest_of
from providers.network.upstreams import Login, UpstreamNotAllowedError
from providers.render.outside import Data, DeclaredField
from providers.source_files.oci import Wanted, artifact_files, pull_artifact
from providers.source_files.tree import Tree


class Fetcher:
    """The renderers' `Outside`, and what a source needs before it is rendered."""

    def __init__(
        self,
        workspace: Workspace,
        instance: AppInstance,
        choice: Choice,
        record: Record,
        commits: Commits,
        data: ClusterData,
    ) -> None:
        self._workspace, self._instance, self._commits, self._data = workspace, instance, commits, data
        self._is_rebuild = choice.rebuilt is not None
        self._upstreams = upstreams_of(workspace)
        self._archives: dict[PinnedChart, bytes] = {}
        self.pins = Pins(record, choice)

    def data(self, kind: str, namespace: str, name: str, declared_by: str | None) -> Data | None:
        return self._data.read(kind, namespace, name, declared_by)

    def field(self, kind: str, namespace: str, name: str, declared_by: str, path: str) -> DeclaredField:
        return self._data.field(kind, namespace, name, declared_by, path)

    def chart(self, repo: str, name: str, version: str) -> tuple[bytes, PinnedChart]:
        wanted = PinnedChart(repo, name, version, "")
        self._check(address_of(wanted))
        pin = self.pin_chart(wanted)
        return self.archive(pin), pin

    def allows(self, chart: PinnedChart) -> bool:
        return self._upstreams.allows(address_of(chart))

    def pin_chart(self, wanted: PinnedChart) -> PinnedChart:
        """Returns a chart with its exact version and its digest.

        One with a digest from kubeplan.yaml needs nothing under `upstream.allow`.
        """
        if self._is_unreviewed(wanted.repo):
            self._check(address_of(wanted))
        key, login = self._login_of(wanted)
        asked = wanted if wanted.digest else self.pins.recorded_chart(wanted) or wanted
        chart = ChartStore(blobs_of(self._workspace), self._upstreams, self._workspace.once).fetch(asked, login)
        pin = replace(asked, version=chart.version, digest=asked.digest or chart.digests[0])
        has = f"{pin.name} {pin.version} in {pin.repo} has the digest {chart.digests[0]}"
        hint = "Make sure that this is the chart you mean before you pin it."
        if pin.digest not in chart.digests:
            said = f"`{key}.digest` is" if wanted.digest else "the release has"
            raise RefusedError(f"{said} `{pin.digest}`, and {has}", hint=hint)
        if not wanted.digest and not self._is_rebuild:
            if not self.allows(wanted):
                hint += " Or list its repository under `upstream.allow`."
                raise UpstreamNotAllowedError(address_of(wanted), f"`{key}.digest` is missing, and {has}", hint)
            self.pins.check_unchanged(pin, chart.digests)
        self._archives[pin] = chart.archive
        return pin

    def _is_unreviewed(self, upstream: str) -> bool:
        side = self._workspace.side
        return self._instance.is_from_git or (side is not None and upstream not in side.pinned)

    def archive(self, pin: PinnedChart) -> bytes:
        return self._archives[pin if pin in self._archives else self.pin_chart(pin)]

    def _login_of(self, chart: PinnedChart) -> tuple[str, Login | None]:
        """Where the config names a chart, and its login: its own, or else the first of its repository."""
        sections = [source.helm for source in self._instance.sources]
        is_main = any(helm.chart and helm.chart.name == chart.name for helm in sections)
        key = "helm.chart" if is_main else f"helm.dependencies[name={chart.name}]"
        side = self._workspace.side
        named = side.logins if side else [entry for helm in sections for entry in (helm.chart, *helm.dependencies)]
        entries: Sequence[ChartConfig] = [
            entry for entry in named if entry and entry.repo == chart.repo and (entry.password_ref or entry.ca_file)
        ]
        entry = min(entries, key=lambda entry: entry.name != chart.name, default=None)
        path = self._workspace.config.path
        return key, Login(key, entry.username, entry.password_ref, path(entry.ca_file)) if entry else None

    def artifact(self, config: OciConfig) -> Tree:
        """The files of an OCI artifact."""
        if self._is_unreviewed(config.url) or not config.digest:
            self._check(config.url)
        repo, name = posixpath.split(config.url.rstrip("/"))
        wanted = Wanted(config.url.rstrip("/"), config.tag, config.version, config.digest, config.media_type)
        if not config.digest and (recorded := self.pins.recorded(repo, name, wanted.accepts)):
            wanted = wanted._replace(tag=recorded.version, versions=None, digest=recorded.digest)
        workspace = self._workspace
        pulled = workspace.once.get(
            ("artifact", wanted), lambda: pull_artifact(wanted, self._upstreams, blobs_of(workspace), workspace.once)
        )
        pin = PinnedChart(repo, name, pulled.tag, pulled.digest)
        if not config.digest:
            self.pins.check_unmoved(pin)
        self.pins.add(pin)
        return artifact_files(pulled)

    def pin_of(self, config: OciConfig) -> PinnedChart:
        """Of an artifact that has been pulled."""
        return next(pin for pin in reversed(self.pins.taken) if f"{pin.repo}/{pin.name}" == config.url.rstrip("/"))

    def repository(self, url: str, ref: str | None) -> tuple[Tree, PinnedChart]:
        recorded = self.pins.recorded(url, "", (ref or "HEAD").__eq__)
        name, side = find_repository(self._workspace, url), self._workspace.side
        if name and side and side.replaces(name, ref):
            return side.tree, self.pins.add(PinnedChart(url, "", ref or "HEAD", side.tree.commit or ""))
        if name:
            listed = self._commits.repository(name)
            take = listed.recorded if self._is_rebuild else listed.promoted
            revision = take(recorded.digest) if recorded else listed.declared(ref)
        else:
            self._check(url)
            remote = self._commits.opened(url, lambda: upstream_repository(self._workspace, self._upstreams, url))

            def tip() -> str:
                return remote.with_cache_repair(lambda: remote.preview(ref or "HEAD").sha)

            sha = recorded.digest if recorded else self._workspace.once.get(("commit", url, ref), tip)
            revision = remote.recorded(sha)
        pin = PinnedChart(url, "", ref or "HEAD", revision.sha)
        if not name:
            self.pins.check_unmoved(pin)
        return revision.tree, self.pins.add(pin)

    def file(self, url: str) -> tuple[bytes, PinnedChart]:
        self._check(url)
        blobs, recorded = blobs_of(self._workspace), self.pins.recorded(url, "", "".__eq__)

        def download() -> bytes:
            mirrored = self._upstreams.mirrored(url)
            downloader = Downloader(self._upstreams, f"the server of {url}", self._upstreams.login_for(mirrored))
            blobs.put(data := downloader.read(mirrored, "such file"))
            return data

        data = (recorded and blobs.get(recorded.digest)) or self._workspace.once.get(("file", url), download)
        if recorded and recorded.digest != digest_of(data):
            raise RefusedError(f"{url} has changed since the release, which has {recorded.digest}")
        return data, self.pins.add(PinnedChart(url, "", "", digest_of(data)))

    def _check(self, url: str) -> None:
        """A past release passed this when it was made, and is taken by its digests."""
        if not (self._is_rebuild and self.pins.has(url)):
            self._upstreams.check(url)
