"""A new render against the release in service. The cluster has no say, so drift is not taken for a change."""

from collections import Counter
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from planner.cluster.live import read_as
from planner.diff.compare import same
from planner.diff.ignored_fields import keep_ignored
from planner.diff.managers import Ownership
from planner.generated.kept_names import hook_values_changed, keep_generated_names
from planner.generated.kept_values import keep_generated_values
from planner.generated.map_order import unordered_paths
from planner.model.catalog import Catalog, Resource, defined_by
from planner.model.errors import InvalidInputError
from planner.model.objects import GENERATED_NAME, Rendering
from planner.model.paths import has, without
from planner.model.record import Record, Summary
from planner.model.sealed_values import holds_sealed, sealed_paths
from planner.plan.hooks import hooks_digest
from planner.ports import World
from planner.record.baseline import Baseline
from planner.secrets.sealer import Sealer
from planner.target.builder import build_target
from planner.target.desired import Desired, Target
from planner.target.digests import ManifestDigests
from planner.target.validation import faults

_Verdict = Literal["create", "update", "unchanged", "hidden"]


class Comparison(Struct, frozen=True):
    summary: Summary
    hooks_differ: bool = False  # they are declared otherwise, which makes a plan run them
    has_hidden_values: bool = False  # that only the key could compare; their objects are counted as unchanged
    kept_out: str | None = None  # why, if it is what a rollback undid

    @property
    def differs(self) -> bool:
        return bool(self.summary.changes) or self.hooks_differ


def compare_with_release(world: World, record: Record, rendering: Rendering, *, has_key: bool) -> Comparison:
    release = record.head.release
    assert release
    record = replace(record, index=replace(record.index, inventory=record.index.release_objects(), intents=[]))
    baseline = Baseline(world, record)
    target = _target(world, baseline, rendering, has_key)
    verdicts = Counter(_verdict(world, baseline, desired, has_key) for desired in target.objects.values())
    summary = Summary(
        create=verdicts["create"],
        update=verdicts["update"],
        delete=len(baseline.entries.keys() - target.objects.keys()),
        unchanged=verdicts["unchanged"] + verdicts["hidden"],
    )
    if not has_key and any(holds_sealed(baseline.sealed_body(entry.body)) for entry in record.index.hooks):
        return Comparison(summary, has_hidden_values=True)
    hooks_differ = hooks_digest(target.hooks) != (release.hooks_digest or hooks_digest([]))
    return Comparison(summary, hooks_differ or hook_values_changed(target, record), bool(verdicts["hidden"]))


def _target(world: World, baseline: Baseline, rendering: Rendering, has_key: bool) -> Target:
    catalog = _with_unserved_kinds(world.cluster.catalog(), baseline, rendering)
    digests = ManifestDigests(world, baseline.record, refresh=False) if has_key else None
    sealer = Sealer(world.app, world.keys)
    target = build_target(world.app, rendering.manifests, catalog, sealer, digests, world.cluster.schema_of)
    if problems := rendering.problems + target.problems:
        raise InvalidInputError(problems)
    keep_generated_names(target, baseline)
    if has_key:
        keep_generated_values(target, baseline, {}, ())
    if "helm" in rendering.programs:
        _drop_the_definitions_of_others(world, baseline, target)
    return target


def _with_unserved_kinds(catalog: Catalog, baseline: Baseline, rendering: Rendering) -> Catalog:
    """The catalog with every kind that the app uses, since another app may be about to define it."""
    bodies = [manifest.body for manifest in rendering.manifests if not any(faults(manifest.body))]
    used = [
        *(Resource(body["apiVersion"], body["kind"], "") for body in bodies),
        *(Resource(entry.api_version, key.kind, "", bool(key.namespace)) for key, entry in baseline.entries.items()),
        *(resource for body in bodies for resource in defined_by(body)),
    ]
    if all((each.api_version, each.kind) in catalog.by_version for each in used):
        return catalog
    return Catalog([*used, *catalog.by_version.values()])


def _drop_the_definitions_of_others(world: World, baseline: Baseline, target: Target) -> None:
    """A plan leaves what a chart has under crds/ to the app that owns it, so no release ever holds that."""
    unrecorded = {
        key: desired.resource.api_version
        for key, desired in target.objects.items()
        if desired.is_under_crds and key not in baseline.entries
    }
    for key, live in read_as(world, unrecorded).items():
        if Ownership(world.app, live).other_app:
            del target.objects[key]


def _verdict(world: World, baseline: Baseline, desired: Desired, has_key: bool) -> _Verdict:
    entry = baseline.entries.get(desired.key)
    if entry is None:
        return "create"
    if entry.body == desired.hash:
        return "unchanged"
    before = baseline.body(entry.body) if has_key else baseline.sealed_body(entry.body)
    after = keep_ignored(world.app, desired.body, before, by_rule_only=True)
    if has_key:
        return "unchanged" if same(before, after) else "update"
    generated = (path for path in desired.generated if path != GENERATED_NAME)
    hidden = [*sealed_paths(before), *generated, *unordered_paths(desired)]
    has_the_same_fields = all(has(before, path) == has(after, path) for path in hidden)
    if not has_the_same_fields or not same(without(before, hidden), without(after, hidden)):
        return "update"
    return "hidden" if hidden else "unchanged"
