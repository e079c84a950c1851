"""Values that a chart makes anew at every render are set once and then kept."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from planner.diff.compare import same
from planner.model.errors import KubeplanError
from planner.model.objects import Doc, ObjectKey, canonical_json, select_one
from planner.model.paths import MISSING, Path, format_path, get, parse_path, put
from planner.model.plan import Generated, naming
from planner.model.record import Entry
from planner.plan.baseline import Baseline
from planner.plan.target import GENERATED_NAME, Target, Wanted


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
            listed.append(Generated(**name, path=format_path(path), kept=kept is not MISSING))
        # A chart that reads its old password with `lookup` renders it the same each time, and it is still secret.
        looked_up = [
            path
            for path in map(parse_path, entry.generated if entry else ())
            if entry and path not in wanted.generated and same(get(body, path), get(baseline.body(entry.body), path))
        ]
        return replace(wanted, body=body, generated=(*wanted.generated, *looked_up))

    target.objects = {key: settled(wanted) for key, wanted in target.objects.items()}
    target.hooks = [settled(wanted) for wanted in target.hooks]
    return listed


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
