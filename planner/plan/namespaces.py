"""Makes sure that every namespace a plan writes to exists or comes with it."""

from collections.abc import Mapping

from planner.model.errors import Problem
from planner.model.objects import Doc, ObjectKey, namespace_key
from planner.model.plan import Change, Sides, naming
from planner.plan.draft import Draft
from planner.plan.target import Target
from planner.ports import World
from planner.record.reading import namespace_uid


def plan_namespaces(world: World, target: Target, live: Mapping[ObjectKey, Doc], draft: Draft) -> set[ObjectKey]:
    """Returns the namespaces that do not exist yet."""
    app = world.app
    everything = [*target.objects.values(), *target.hooks]
    inhabited = {key.namespace for key in live}
    declared = {wanted.key for wanted in everything}
    used = ({wanted.key.namespace for wanted in everything} | {app.record_namespace}) - inhabited - {""}
    undeclared = sorted(name for name in used if namespace_key(name) not in declared)
    uids = world.run.map(lambda name: namespace_uid(world.cluster, name), undeclared)
    missing = [name for name, uid in zip(undeclared, uids, strict=True) if uid == ""]
    for name in missing:
        if app.create_namespace and name in (app.namespace, app.record_namespace):
            draft.changes.append(_creation(name, draft))
            continue
        remedy = (
            "set `create_namespace: true`, or declare it"
            if name in (app.namespace, app.record_namespace)
            else "declare it"
        )
        message = f"the namespace {name} does not exist and nothing creates it; {remedy}"
        user = next((wanted for wanted in everything if wanted.key.namespace == name), None)
        draft.problems.append(user.problem(message) if user else Problem(f"the record of {app.id}", message))
    return set(map(namespace_key, missing))


def _creation(name: str, draft: Draft) -> Change:
    body = draft.store({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
    return Change(
        **naming(namespace_key(name), "v1"),
        action="create",
        notes=["made for `create_namespace`; the app will not own it, and never deletes it"],
        exact=False,
        tracked=False,
        sides=Sides(body, body),
    )
