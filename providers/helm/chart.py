"""A Helm chart. It may be rendered more than once, to learn which fields it makes up, or makes from secrets."""

import posixpath
from functools import reduce
from pathlib import Path

from msgspec.structs import replace

from planner.model.errors import KubeplanError
from planner.model.generated_shapes import Shape, mapped
from planner.model.objects import Doc, Manifest, Rendering, content_hash, overlaid
from providers.helm.assignments import assigned
from providers.helm.dependencies import export_chart, refuse_outside_schemas
from providers.helm.passes import ChartRenderer
from providers.helm.program_runner import Helm
from providers.helm.rewritten_charts import ChartCopies, drop_default_values, set_build
from providers.helm.settings import Capabilities, ChartContext, ChartExtras, HelmSettings
from providers.helm.unavailable_apis import render_unless_unanswered
from providers.helm.values import beside, parse_values, read_values, secret_defaults, tokenised_defaults
from providers.helm.varying_fields import mark_sensitive, output_digest
from providers.secrets.content import ContentSecrets, escaped, filled
from providers.source_files.tree import Reader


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
    extras = context.extras
    warnings: list[str] = []
    defaults: Doc = {}
    layers: dict[str, Doc] = {}
    if settings.chart:
        location = workspace / "chart.tgz"
        label = f"{settings.chart.name}-{settings.chart.version}"
        charts = [settings.chart]
        location.write_bytes(context.archive(settings.chart))
        own = path if is_file else posixpath.join(path, "values.yaml")
        if reader.tree.kind(own):
            layers[own] = read_values(reader, own, content, warnings)
    else:
        location, label = workspace / "chart", path
        charts = export_chart(reader, path, location, settings.dependencies, context.archive)
        if not context.skip_schema_validation:
            refuse_outside_schemas(reader)
        defaults = secret_defaults(reader, path, content, warnings)
    if extras.build:
        set_build(location, extras.build)
    if extras.skip_default_values:
        drop_default_values(location)
        defaults = {}
    # These may differ between environments, so they are read apart from the artifact.
    values_reader = Reader(reader.tree)
    for name in settings.values_files:
        if name in extras.files:
            layers[name] = parse_values(extras.files[name], name, content, warnings)
        else:
            file = beside(reader.tree, path, name)
            layers[file] = read_values(values_reader, file, content, warnings)
    if extras.literal_files:
        layers = escaped(layers)
    # What the cluster holds is not from Git, so it has no references.
    layers |= {f"`helm.values_from[{at}]`": escaped(layer) for at, layer in enumerate(extras.values_from)}
    layers |= {"`helm.values`": settings.values, "the environment file": environment or {}}
    # Argo CD users often list the chart's own file again.
    own_file = None if settings.chart else posixpath.join(path, "values.yaml")
    tokenised = (
        tokenised_defaults(layer, name, content, warnings) if name == own_file else content.tokenise(layer, name)
        for name, layer in layers.items()
    )
    values = reduce(overlaid, tokenised, defaults)
    for name, value in extras.assigned:
        values = assigned(values, name, value)
    read = Rendering([], charts=charts, files=reader.files | values_reader.files)
    input_digest = content_hash([read.digest, settings, environment, *([extras] if extras != ChartExtras() else [])])
    helm = Helm(
        content.programs,
        location,
        label=label,
        release=settings.release,
        namespace=settings.namespace,
        flags=_flags(settings, context, workspace),
        access=context.access,
    )
    renderer = ChartRenderer(helm, ChartCopies(location, values), input_digest, context.takes_shortcuts)

    def render(capabilities: Capabilities) -> Rendering:
        marked = _with_secrets(renderer, values, content, capabilities)
        return renderer.with_lookups_marked(marked, filled(values, content.values), capabilities)

    capabilities = context.capabilities()
    if capabilities.api_versions:
        capabilities = replace(
            capabilities, api_versions=tuple(sorted({*capabilities.api_versions, *extras.api_versions}))
        )
    rendering = render_unless_unanswered(render, capabilities, helm=helm, values=values)
    manifests = [_with_references(manifest, helm, content, warnings) for manifest in rendering.manifests]
    return Rendering(
        manifests,
        rendering.skipped,
        charts=charts,
        warnings=list(dict.fromkeys(warnings + rendering.warnings)),
        input_digest=input_digest,
        output_digest=output_digest(rendering.manifests),
    )


def _flags(settings: HelmSettings, context: ChartContext, workspace: Path) -> list[str]:
    """Returns helm's flags, and writes the files that they name."""
    extras = context.extras
    switches = {
        "--include-crds": not extras.skip_crds,
        "--no-hooks": extras.skip_hooks,
        "--skip-schema-validation": context.skip_schema_validation,
    }
    flags = [*settings.set_flags, *(switch for switch, is_on in switches.items() if is_on)]
    if not context.capabilities().api_versions:
        flags += [f"--api-versions={name}" for name in extras.api_versions]
    for position, (name, data) in enumerate(extras.set_files):
        (workspace / f"value-{position}").write_bytes(data)
        flags.append(f"--set-file={name}=value-{position}")
    return flags


def _with_secrets(
    renderer: ChartRenderer, values: Doc, content: ContentSecrets, capabilities: Capabilities
) -> Rendering:
    """Renders with the secret values filled in, and marks the fields that are made from them.

    Stand-ins go first: helm's errors may quote values, in forms that could not be recognised and removed.
    """
    stand_ins = filled(values, content.stand_ins())
    real = filled(values, content.values)
    if real == stand_ins or not content.resolves:
        return renderer.marked(real, capabilities, again=stand_ins)
    try:
        blind, capabilities = renderer.unmarked(stand_ins, capabilities)
    except KubeplanError as error:
        error.message += " (with stand-ins for its secret values, which it must also accept)"
        raise
    try:
        rendering = renderer.marked(real, capabilities, again=real)
    except KubeplanError:
        raise KubeplanError(
            "the chart renders with stand-ins for its secret values, and fails with the real ones",
            hint="helm's message is withheld, as it could quote them. Look for a value that a template"
            " leaves unquoted.",
        ) from None
    return replace(rendering, manifests=mark_sensitive(rendering.manifests, blind.manifests))


def _with_references(manifest: Manifest, helm: Helm, content: ContentSecrets, warnings: list[str]) -> Manifest:
    """Resolves the references that a template writes into a Secret, in the shapes of its fields too."""

    def is_written(text: str) -> bool:
        return text.encode() in helm.templates and content.is_meant(text, manifest.file, warnings)

    def resolved(shape: Shape) -> Shape:
        return mapped(
            shape, text=lambda text: filled(content.tokenise(text, manifest.where, is_written), content.values)
        )

    tokenised = content.tokenise_secret(manifest, is_written)
    if tokenised is manifest:
        return manifest
    shapes = {
        path: resolved(shape) if path.startswith(("data", "stringData")) else shape
        for path, shape in manifest.shapes.items()
    }
    if not content.resolves:
        shapes = {path: shape for path, shape in shapes.items() if shape == manifest.shapes[path]}
    return replace(content.reveal(tokenised), shapes=shapes)
