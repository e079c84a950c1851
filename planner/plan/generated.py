"""Values that a chart makes anew at every render are set once and then kept."""

from collections.abc import Mapping, Sequence
from typing import Any

from planner.diff.compare import same
from planner.diff.texts import as_stored, text_of, with_parts_replaced
from planner.model.errors import KubeplanError
from planner.model.objects import Doc, ObjectKey, canonical_json, select_one
from planner.model.paths import MISSING, Path, format_path, get, parse_path, put
from planner.model.plan import Change, Generated, naming
from planner.model.record import Entry
from planner.plan.baseline import Baseline
from planner.plan.target import GENERATED_NAME, Target, Wanted
from planner.plan.tidying import tidy_path


def keep_generated_names(target: Target, baseline: Baseline) -> None:
    """An object with a random name is recognised by its template and kind."""
    earlier = [entry for entry in baseline.entries.values() if format_path(GENERATED_NAME) in entry.generated]
    for wanted in [wanted for wanted in target.objects.values() if GENERATED_NAME in wanted.generated]:
        entry = next((entry for entry in earlier if same_declaration(entry, wanted)), None)
        if entry:
            earlier.remove(entry)
            del target.objects[wanted.key]
            target.objects[entry.key] = wanted.renamed(entry.key.name)


def same_declaration(entry: Entry, wanted: Wanted) -> bool:
    return (entry.file, entry.key[:3]) == (wanted.manifest.file, wanted.key[:3])


def keep_generated_values(
    target: Target, baseline: Baseline, live: Mapping[ObjectKey, Doc], regenerate: Sequence[str]
) -> list[Generated]:
    """Puts the earlier values into the target, and lists every generated field."""
    entries = baseline.entries | {entry.key: entry for entry in baseline.record.index.hooks}
    everything = [*target.objects.values(), *target.hooks]
    fields = [(wanted, path) for wanted in everything for path in wanted.generated if path != GENERATED_NAME]
    anew = _chosen(regenerate, [(wanted.key, path) for wanted, path in fields])
    # Equal fresh values came from one random source, so they are kept or made anew together.
    renewed = {canonical_json(get(wanted.body, path)) for wanted, path in fields if (wanted.key, path) in anew}
    own: dict[tuple[ObjectKey, Path], Any] = {}
    shared: dict[bytes, Any] = {}
    for wanted, path in fields:
        fresh, earlier = canonical_json(get(wanted.body, path)), _earlier(wanted.key, path, entries, baseline, live)
        if fresh not in renewed and earlier is not MISSING:
            own[wanted.key, path] = earlier
            shared.setdefault(fresh, earlier)
    derived = {
        (wanted.key, tidy_path(wanted.body, parse_path(path)))
        for wanted in everything
        for path in wanted.manifest.derived
    }
    swaps = {
        text_of(wanted.body, path, get(wanted.body, path)): text_of(wanted.body, path, own[wanted.key, path])
        for wanted, path in fields
        if (wanted.key, path) in own and (wanted.key, path) not in derived
    }
    # Such as a URL with the password in it: the password is kept, and the rest follows Git.
    for wanted, path in (field for field in fields if (field[0].key, field[1]) in derived):
        text = text_of(wanted.body, path, get(wanted.body, path))
        own[wanted.key, path] = as_stored(wanted.body, path, with_parts_replaced(text, swaps))
    listed = []

    def settled(wanted: Wanted) -> Wanted:
        entry = entries.get(wanted.key)
        if not wanted.generated and not (entry and entry.generated):
            return wanted
        body = wanted.body
        for path in (path for path in wanted.generated if path != GENERATED_NAME):
            kept = own.get((wanted.key, path), shared.get(canonical_json(get(body, path)), MISSING))
            body = body if kept is MISSING else put(body, path, kept)
            name = naming(wanted.key, wanted.resource.api_version)
            if (wanted.key, path) not in derived:
                listed.append(Generated(**name, path=format_path(path), kept=kept is not MISSING))
        # A chart that reads its old password with `lookup` renders it the same each time, and it is still secret.
        looked_up = [
            path
            for path in map(parse_path, entry.generated if entry else ())
            if entry and path not in wanted.generated and same(get(body, path), get(baseline.body(entry.body), path))
        ]
        return wanted.rewritten(body, (*wanted.generated, *looked_up))

    target.objects = {key: settled(wanted) for key, wanted in target.objects.items()}
    target.hooks = [settled(wanted) for wanted in target.hooks]
    return listed


def stale_checksums(generated: list[Generated], changes: list[Change]) -> list[str]:
    """A checksum over a random value is kept too, so it no longer restarts pods when what it covers changes."""
    if not any(change.kind in ("Secret", "ConfigMap") and change.fields for change in changes):
        return []
    return [
        f"{item.key} keeps its generated {item.path}; to restart its pods too, add --regenerate"
        f" '{item.kind}/{item.name}#{item.path}'"
        for item in generated
        if item.kept and item.path.startswith("spec.template.metadata.annotations")
    ]


def _earlier(
    key: ObjectKey, path: Path, entries: Mapping[ObjectKey, Entry], baseline: Baseline, live: Mapping[ObjectKey, Doc]
) -> Any:
    """What an unfinished apply wrote counts as applied. With nothing recorded, as on adoption, the live value does."""
    in_cluster = get(live.get(key), path)
    intent, entry = baseline.intents.get(key), entries.get(key)
    intended = get(baseline.body(intent.body), path) if intent and intent.body else MISSING
    applied = get(baseline.body(entry.body), path) if entry else MISSING
    if intended is not MISSING and same(intended, in_cluster):
        return intended
    return next((value for value in (applied, in_cluster, intended) if value is not MISSING), MISSING)


def _chosen(selectors: Sequence[str], fields: list[tuple[ObjectKey, Path]]) -> set[tuple[ObjectKey, Path]]:
    chosen = set()
    for selector in selectors:
        if selector == "all":
            return set(fields)
        name, _, wanted_path = selector.partition("#")
        key = select_one(name, (key for key, _ in fields), "the objects with generated values")
        paths = {format_path(path): path for owner, path in fields if owner == key}
        if wanted_path and wanted_path not in paths:
            raise KubeplanError(f"{key} has no generated field `{wanted_path}`; it has", details=list(paths))
        chosen |= {(key, path) for text, path in paths.items() if wanted_path in ("", text)}
    return chosen
