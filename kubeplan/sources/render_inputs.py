"""What each release remembers of its render, and whether a new render upgrades it."""

from contextlib import suppress

import msgspec
from msgspec import Struct

from kubeplan.config.instance import AppInstance
from kubeplan.config.source_list import reads_git
from kubeplan.config.sources import ListedSourceConfig
from kubeplan.sources.chart_settings import helm_settings
from kubeplan.sources.render_options import render_options
from planner.model.annotations import is_hook
from planner.model.app import App
from planner.model.errors import MissingKeyError
from planner.model.objects import Doc, Rendering, overlaid
from planner.model.record import Attempt, Record
from planner.ports import Keys
from planner.target.validation import faults
from providers.helm.settings import HelmSettings
from providers.render.options import RenderOptions


class RenderInputs(Struct, frozen=True):
    """What went into a render besides the artifact and the environment file. Each release keeps it, sealed."""

    path: str
    helm: HelmSettings
    is_upgrade: bool
    input_digest: str = ""  # these two as in its rendering; 0.1.0 recorded neither
    output_digest: str = ""
    options: RenderOptions | None = None  # earlier versions recorded none
    settings: Doc | None = None  # the source's keys that neither `helm` nor `options` holds
    has_files: bool = True  # false for an upstream chart that has none in Git
    others: "tuple[RenderInputs, ...]" = ()  # of the sources after the first


# These are in `helm`, or else are logins, for which the config of the day is asked.
_HELM_APART = {"chart", "dependencies", "release", "namespace", "values", "values_files", "set", "set_string", "lookup"}

SourceInputs = tuple[RenderInputs, ListedSourceConfig]


def default_release(app: App, record: Record, keys: Keys) -> str:
    """The name of Helm's release, where the config gives none. A rename leaves it, as charts name objects after it."""
    if record.head.first_name:
        return record.head.first_name
    if app.previously is None:
        return app.name
    with suppress(MissingKeyError):
        if (release := record.head.release) and release.inputs:
            inputs = opened_inputs(release, keys, app)
            if app.previously.name not in (each.helm.release for each in (inputs, *inputs.others)):
                return app.name
    return app.previously.name


def configured_inputs(instance: AppInstance, *, is_upgrade: bool, release: str = "") -> list[SourceInputs]:
    app, is_single = instance.app, not instance.config.sources
    kept = {"oci", "copies", "name", "files_only", "helm", *(() if is_single else ("repository",))}
    return [
        (
            RenderInputs(
                path=source.path,
                helm=helm_settings(app, source.helm, release or app.name),
                is_upgrade=is_upgrade,
                options=render_options(source, app.namespace, is_from_git=instance.is_from_git),
                settings=source.model_dump(include=kept, exclude={"helm": _HELM_APART}, exclude_unset=True),
                has_files=has_files(instance, source),
            ),
            source,
        )
        for source in instance.sources
    ]


def has_files(instance: AppInstance, source: ListedSourceConfig) -> bool:
    # An app in kubeplan.yaml has always had its chart's values at `path`, which is the top of its repository if unset.
    has_path = not instance.config.sources and bool(instance.repository) and not instance.is_from_git
    return has_path or reads_git(source) or bool(source.oci or source.copies)


def recorded_inputs(release: Attempt, keys: Keys, instance: AppInstance) -> list[SourceInputs]:
    """Each source as a release had it. Whether a chart may read the cluster is for today's config to say."""
    first, today = opened_inputs(release, keys, instance.app), instance.sources
    lookup = {"helm": {"lookup": any(source.helm.lookup for source in today)}}
    return [
        (
            each,
            today[0] if each.settings is None else ListedSourceConfig.model_validate(overlaid(each.settings, lookup)),
        )
        for each in (first, *first.others)
    ]


def sealed_inputs(inputs: RenderInputs, keys: Keys, app: App) -> str:
    return keys.seal(msgspec.json.encode(inputs), app.id.encode())


def opened_inputs(release: Attempt, keys: Keys, app: App) -> RenderInputs:
    return msgspec.json.decode(keys.unseal(release.inputs, app.id.encode()), type=RenderInputs)


def first_install(record: Record, keys: Keys, app: App) -> RenderInputs | None:
    """The inputs of the release in service, if it was rendered as an install."""
    release = record.head.release
    if release is None or not record.installed or not release.inputs:
        return None
    try:
        inputs = opened_inputs(release, keys, app)
    except MissingKeyError:  # a rollback brought back inputs that were sealed under a key since retired
        return None
    return None if inputs.is_upgrade else inputs


def is_same_install(
    record: Record,
    installed: RenderInputs,
    *,
    inputs: RenderInputs,
    rendering: Rendering,
    artifact: str,
    revisions: str,
) -> bool:
    """Whether a render as an install has the files and values of the release in service, or else its objects."""
    release = record.head.release
    assert release
    # `recover` renders as an install whatever came before, so only the objects that it found can tell.
    if release.operation == "recover" and (record.is_unconfirmed or not _has_the_recorded_objects(record, rendering)):
        return False
    if installed.input_digest:
        return installed.input_digest == rendering.input_digest or installed.output_digest == rendering.output_digest
    same_chart = release.artifact is not None and release.artifact.sha256 == artifact
    has_other_files = bool(inputs.helm.values_files or release.config)
    same_values = installed.helm == inputs.helm and (release.revisions == revisions or not has_other_files)
    return same_chart and same_values


def _has_the_recorded_objects(record: Record, rendering: Rendering) -> bool:
    bodies = [manifest.body for manifest in rendering.manifests if not any(faults(manifest.body))]
    declared = {(body["kind"], body["metadata"].get("name")) for body in bodies if not is_hook(body)}
    return declared == {(entry.key.kind, entry.key.name) for entry in record.index.release_objects()}
