"""From rendered manifests to the objects that the app should have on this cluster."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from planner.diff.compare import same
from planner.diff.sealing import Sealer, unmoving
from planner.model import limits
from planner.model.app import App
from planner.model.catalog import Catalog, Resource, defined_by
from planner.model.errors import KubeplanError, Problem, did_you_mean
from planner.model.objects import CRD, PART_OF_LABEL, Doc, Manifest, ObjectKey, content_hash, key_of, with_metadata
from planner.model.paths import Path, format_path, parse_path
from planner.model.record import Entry
from planner.plan.directives import BadDirectiveError, HookRule, has_sync_option, hook_rule, wave_of
from planner.plan.tidying import faults, tidy, tidy_path

GENERATED_NAME: Path = ("metadata", "name")


@dataclass(frozen=True)
class Wanted:
    key: ObjectKey
    resource: Resource
    served: bool  # false while its CustomResourceDefinition is still to come
    body: Doc
    manifest: Manifest
    sealer: Sealer
    wave: int = 0
    hook: HookRule | None = None
    generated: tuple[Path, ...] = ()
    sensitive: tuple[Path, ...] = ()

    @cached_property
    def to_seal(self) -> list[Path]:
        return [unmoving(path) for path in (*self.generated, *self.sensitive) if path != GENERATED_NAME]

    @cached_property
    def sealed(self) -> Doc:
        return self.sealer.seal(self.body, self.to_seal)

    @cached_property
    def hash(self) -> str:
        return content_hash(self.sealed)

    def entry(self) -> Entry:
        generated = tuple(map(format_path, self.generated))
        return Entry(self.key, self.resource.api_version, self.hash, self.manifest.file, generated=generated)

    def problem(self, message: str, field: str = "") -> Problem:
        return Problem(self.manifest.where, message, str(self.key), field)

    def renamed(self, name: str) -> "Wanted":
        return replace(self, key=self.key._replace(name=name), body=with_metadata(self.body, name=name))


@dataclass
class Target:
    objects: dict[ObjectKey, Wanted] = field(default_factory=dict)
    hooks: list[Wanted] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)


def build_target(app: App, manifests: list[Manifest], catalog: Catalog, sealer: Sealer) -> Target:
    if len(manifests) > limits.OBJECTS:
        raise KubeplanError(
            f"{app.id} has more than {limits.OBJECTS:,} objects, which is the limit", hint="Split the app."
        )
    target = Target()
    sound = []
    for manifest in manifests:
        found = [
            Problem(manifest.where, message, _subject(manifest.body), format_path(path))
            for path, message in faults(manifest.body)
        ]
        target.problems += found
        if not found:
            sound.append(manifest)
    crds = (manifest.body for manifest in sound if key_of(manifest.body).group_kind == CRD)
    coming = Catalog(resource for crd in crds for resource in defined_by(crd))
    seen: dict[ObjectKey, Wanted] = {}
    for manifest in sound:
        wanted = _wanted(app, manifest, catalog, coming, sealer)
        if isinstance(wanted, Problem):
            target.problems.append(wanted)
        elif wanted is not None:
            _add(target, seen, wanted)
    return target


def _subject(doc: Doc) -> str:
    name = doc["metadata"].get("name") if isinstance(doc.get("metadata"), dict) else None
    return " ".join(part for part in (doc.get("kind"), name) if isinstance(part, str))


def _add(target: Target, seen: dict[ObjectKey, Wanted], wanted: Wanted) -> None:
    first = seen.setdefault(wanted.key, wanted) if wanted.body["metadata"].get("name") else wanted
    # Two hooks may share a name if no plan runs both.
    apart = first.hook and wanted.hook and not dict(first.hook.runs).keys() & dict(wanted.hook.runs).keys()
    if first is not wanted and not apart:
        if not same(first.body, wanted.body):
            target.problems.append(wanted.problem(f"is also declared, differently, at {first.manifest.where}"))
    elif wanted.hook:
        target.hooks.append(wanted)
    else:
        target.objects[wanted.key] = wanted


def _wanted(app: App, manifest: Manifest, catalog: Catalog, coming: Catalog, sealer: Sealer) -> Wanted | Problem | None:
    def problem(field: str, message: str) -> Problem:
        return Problem(manifest.where, message, _subject(manifest.body), field)

    body = tidy(manifest.body)
    try:
        wave, hook = wave_of(body), hook_rule(body)
    except BadDirectiveError as error:
        return problem(format_path(("metadata", "annotations", error.annotation)), str(error))
    if hook and not hook.runs:
        return None
    api_version, kind, metadata = body["apiVersion"], body["kind"], body["metadata"]
    served = catalog.exact(api_version, kind)
    resource = served or coming.exact(api_version, kind)
    if resource is None and has_sync_option(body, "SkipDryRunOnMissingResource=true"):
        resource = Resource(api_version, kind, plural="")
    if resource is None:
        return problem("kind", _unknown_kind(api_version, kind, [*catalog.by_version, *coming.by_version]))
    if not metadata.get("name") and not hook:
        return problem("metadata.generateName", "is for hooks only; any other object needs a `name`")
    namespace = metadata.pop("namespace", None) or app.namespace
    if resource.namespaced:
        metadata["namespace"] = namespace
    metadata["labels"] = {**metadata.get("labels", {}), PART_OF_LABEL: app.applyset_id}
    key = key_of(body)
    if key.kind in ("ConfigMap", "Lease") and (key.namespace, key.name) == (app.record_namespace, app.record_name):
        return problem("metadata.name", "is the name of this app's own record")
    generated, sensitive = (
        tuple(tidy_path(body, parse_path(path)) for path in paths) for paths in (manifest.generated, manifest.sensitive)
    )
    return Wanted(key, resource, served is not None, body, manifest, sealer, wave, hook, generated, sensitive)


def _unknown_kind(api_version: str, kind: str, known: list[tuple[str, str]]) -> str:
    versions = [version for version, known_kind in known if known_kind == kind]
    if versions:
        return f"the cluster does not serve {kind} as {api_version}; it does as {', '.join(versions)}"
    nearest = did_you_mean(kind, (name for version, name in known if version == api_version))
    return (
        f"the cluster has no kind {kind} in {api_version}, and no CustomResourceDefinition in this app"
        f" adds it.{nearest}"
    )
