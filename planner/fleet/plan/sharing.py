"""What the apps of one cluster have to do with one another: definitions, namespaces, and who has which object."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial

from planner.diff.managers import Ownership
from planner.model.catalog import Catalog, Resource, defined_by
from planner.model.errors import Problem
from planner.model.fleet import Move
from planner.model.objects import CRD, Doc, ObjectKey, group_of, namespace_key
from planner.model.plan import Plan, naming
from planner.plan.context import unstored_secrets
from planner.plan.namespaces import missing_namespaces
from planner.plan.neighbours import Neighbours
from planner.plan.preparation import Prepared
from planner.plan.request import Request
from planner.target.desired import Desired
from planner.target.validation import faults


def definitions_in(request: Request) -> list[Doc]:
    bodies = (manifest.body for manifest in request.rendering.manifests if manifest.body.get("kind") == CRD[1])
    return [body for body in bodies if not any(faults(body)) and group_of(body["apiVersion"]) == CRD[0]]


def not_yet_served(definitions: Collection[Doc], catalog: Catalog) -> tuple[Resource, ...]:
    resources = (resource for definition in definitions for resource in defined_by(definition))
    return tuple(each for each in resources if (each.api_version, each.kind) not in catalog.by_version)


def leaves_something(prepared: Prepared, apps: Mapping[str, Prepared]) -> bool:
    """Whether the app has a live object that no app in the plan declares."""
    had = (key for key, entry in prepared.baseline.entries.items() if entry.role != "hook" and key in prepared.live)
    gone = [key for key in had if key not in prepared.target.objects]
    return any(all(key not in other.target.objects for other in apps.values()) for key in gone)


def neighbours_of(
    apps: Mapping[str, Prepared], managers: Mapping[str, str], outsiders: Mapping[str, Prepared]
) -> tuple[Neighbours, dict[str, list[Problem]]]:
    """What one cluster's apps need to know of one another, and for each the objects that another declares too.

    `apps` are in the order in which they would be applied.
    """
    claims: dict[ObjectKey, dict[str, Desired]] = defaultdict(dict)
    for name, prepared in apps.items():
        hooks = (hook for hook in prepared.target.hooks if hook.body["metadata"].get("name"))
        for desired in (*prepared.target.objects.values(), *hooks):
            claims[desired.key][name] = desired
    declared: dict[ObjectKey, str] = {}
    clashes: dict[str, list[Problem]] = defaultdict(list)
    for key, claimants in claims.items():
        owner, *rivals = _by_right(claimants, apps)
        if not claimants[owner].hook:
            declared[key] = owner
        for rival in (name for name in rivals if not _yields(apps[name], claimants[name])):
            message = f"is also declared by {owner}, at {claimants[owner].manifest.where}"
            clashes[rival].append(claimants[rival].problem(message))
    on_request = {key for prepared in apps.values() for key in _made_on_request(prepared)} - claims.keys()
    neighbours = Neighbours(
        declared=declared,
        declared_outside={key: name for name, prepared in outsiders.items() for key in prepared.target.objects},
        held=_held(apps),
        new=on_request.union(*(prepared.new_objects() for prepared in apps.values())),
        made_on_request=on_request,
        changing_kinds=_changing_kinds(apps, declared),
        changing_schemas={kind for prepared in apps.values() for kind in prepared.changing_schemas()},
        managers=managers,
        baselines={name: prepared.baseline for name, prepared in apps.items()},
    )
    return neighbours, clashes


def _held(apps: Mapping[str, Prepared]) -> dict[ObjectKey, str]:
    """What an app with a hold has or declares, and so neither gives up nor takes."""
    return {
        key: f"it moves between apps, and in {name} {why}"
        for name, prepared in apps.items()
        for key in (prepared.known_objects() if prepared.reach.holds else ())
        if (why := prepared.reach.why_held(key)) and _is_at_stake(key, name, apps)
    }


def _is_at_stake(key: ObjectKey, name: str, apps: Mapping[str, Prepared]) -> bool:
    """Whether the object passes from or to the app, as opposed to one that two charts both have under crds/."""
    has_it, declares_it = key in apps[name].baseline.entries, key in apps[name].target.objects
    recorded_by_another = any(
        key in other.baseline.entries and key not in other.target.objects for other in apps.values()
    )
    return (has_it and not declares_it) or (declares_it and not has_it and recorded_by_another)


def _yields(prepared: Prepared, desired: Desired) -> bool:
    """Whether it is a definition under a chart's crds/, which Helm leaves to whoever has it."""
    return desired.is_under_crds and "helm" in prepared.request.rendering.programs


def _by_right(claimants: Mapping[str, Desired], apps: Mapping[str, Prepared]) -> list[str]:
    def rank(name: str) -> tuple[bool, bool]:
        return _yields(apps[name], claimants[name]), claimants[name].key not in apps[name].baseline.entries

    return sorted(claimants, key=rank) if len(claimants) > 1 else list(claimants)


def _made_on_request(prepared: Prepared) -> set[ObjectKey]:
    app = prepared.world.app
    if not app.create_namespace or prepared.request.operation == "destroy":
        return set()
    own = {namespace_key(app.namespace), namespace_key(app.record_namespace)}
    return own.intersection(missing_namespaces(prepared.world, prepared.within_reach(), prepared.live))


def _changing_kinds(apps: Mapping[str, Prepared], declared: Mapping[ObjectKey, str]) -> set[tuple[str, str]]:
    return {
        kind
        for name, prepared in apps.items()
        for key, kind in prepared.changing_definitions().items()
        if declared.get(key, name) == name
    }


def share_secrets(apps: Iterable[Prepared]) -> None:
    """Adds to the pool what the state file may not hold yet: new values from Git, and those of live Secrets."""
    for app in apps:
        if app.world.secret_pool:
            app.world.secret_pool.add(partial(unstored_secrets, app.target, app.live))


def moves_into(plan: Plan, prepared: Prepared, neighbours: Neighbours) -> Iterator[Move]:
    for change in plan.changes:
        live = prepared.live.get(change.key) if change.action in ("adopt", "replace") else None
        if live and (giver := neighbours.giver_of(Ownership(prepared.world.app, live))):
            yield Move(**naming(change.key, change.api_version), from_app=giver, to_app=plan.id)
