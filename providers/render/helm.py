"""A Helm chart. It is rendered more than once, to learn which fields it makes up and which it makes from secrets."""

import posixpath
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import reduce
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace as changed

from planner.model.catalog import defined_by
from planner.model.errors import KubeplanError
from planner.model.objects import CRD, Doc, PinnedChart, Rendering, overlaid
from providers.render.dependencies import export_chart
from providers.render.generated import mark_generated, mark_sensitive
from providers.render.helm_program import Capabilities, ClusterAccess, Helm
from providers.render.tree import Reader, within
from providers.render.values import read_values, secret_defaults
from providers.secrets.content import ContentSecrets, filled


class HelmSettings(Struct, frozen=True):
    release: str
    namespace: str
    values_files: tuple[str, ...] = ()
    values: Doc = field(default_factory=dict)
    chart: PinnedChart | None = None
    dependencies: tuple[PinnedChart, ...] = ()


class ChartContext(Struct, frozen=True):
    """What a chart needs from outside the commit."""

    capabilities: Callable[[], Capabilities]
    archive: Callable[[PinnedChart], bytes]
    access: ClusterAccess | None = None  # only for a chart that may look things up


def render_chart(
    reader: Reader,
    path: str,
    settings: HelmSettings,
    environment: Doc | None,
    context: ChartContext,
    content: ContentSecrets,
    workspace: Path,
) -> Rendering:
    is_file = reader.tree.kind(path) == "file"
    files = [within(posixpath.dirname(path) if is_file else path, file) for file in settings.values_files]
    if settings.chart:
        location, label, charts = (
            workspace / "chart.tgz",
            f"{settings.chart.name}-{settings.chart.version}",
            [settings.chart],
        )
        location.write_bytes(context.archive(settings.chart))
        own = path if is_file else posixpath.join(path, "values.yaml")
        layers = {own: read_values(reader, own, content)} if reader.tree.kind(own) else {}
    else:
        location, label = workspace / "chart", path
        charts = export_chart(reader, path, location, settings.dependencies, context.archive)
        layers = {f"the values of {path or 'the chart'}": secret_defaults(reader, path, content)}
    # These may differ between environments, so they are read apart from the artifact.
    layers |= {file: read_values(Reader(reader.tree), file, content) for file in files}
    layers |= {"`helm.values`": settings.values, "the environment file": environment or {}}
    values = reduce(overlaid, (content.tokenise(layer, name) for name, layer in layers.items()))
    helm = Helm(location, label, settings.release, settings.namespace, context.access)
    rendering = _with_secrets(helm, values, context.capabilities(), content)
    written = [
        content.tokenise_secret(manifest, lambda text: text.encode() in helm.templates)
        for manifest in rendering.manifests
    ]
    manifests = [
        new if new is old else content.reveal(new) for new, old in zip(written, rendering.manifests, strict=True)
    ]
    return Rendering(manifests, rendering.skipped, charts=charts)


def _with_secrets(helm: Helm, values: Doc, capabilities: Capabilities, content: ContentSecrets) -> Rendering:
    """Stand-ins go first: helm's errors may quote values, in forms that could not be recognised and removed."""
    stand_ins = filled(values, content.stand_ins())
    real = filled(values, content.values)
    if real == stand_ins or not content.resolves:
        return _twice(helm, real, stand_ins, capabilities)[0]
    try:
        blind, capabilities = _twice(helm, stand_ins, None, capabilities)
    except KubeplanError as error:
        error.message += " (with stand-ins for its secret values, which it must also accept)"
        raise
    try:
        rendering, _ = _twice(helm, real, real, capabilities)
    except KubeplanError:
        raise KubeplanError(
            "the chart renders with stand-ins for its secret values, and fails with the real ones",
            hint="helm's message is withheld, as it could quote them. Look for a value that a template"
            " leaves unquoted.",
        ) from None
    return changed(rendering, manifests=mark_sensitive(rendering.manifests, blind.manifests))


def _twice(helm: Helm, values: Doc, again: Doc | None, capabilities: Capabilities) -> tuple[Rendering, Capabilities]:
    """A field that differs in the second render is generated."""
    if again is None:
        first = second = helm.template(values, capabilities)
    elif helm.calls("now"):  # two renders within one second would agree on the time
        first = helm.template(values, capabilities)
        time.sleep(1.01 - time.time() % 1)
        second = helm.template(again, capabilities)
    else:
        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(helm.template, (values, again), [capabilities] * 2)
    # The chart's own definitions will be served once it is applied, and it must render the same then.
    served = {*capabilities.api_versions, *(name for manifest in first.manifests for name in _defined(manifest.body))}
    if len(served) > len(set(capabilities.api_versions)):
        return _twice(helm, values, again, changed(capabilities, api_versions=tuple(sorted(served))))
    return changed(first, manifests=mark_generated(first.manifests, second.manifests)), capabilities


def _defined(body: Doc) -> list[str]:
    resources = defined_by(body) if body.get("kind") == CRD[1] else []
    return [
        name for resource in resources for name in (resource.api_version, f"{resource.api_version}/{resource.kind}")
    ]
