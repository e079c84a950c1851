"""What a reviewer should know about a change beyond its fields."""

import json
from collections.abc import Iterator

from msgspec import UNSET

from planner.diff import fieldsets
from planner.diff.enforced_selectors import ENFORCER
from planner.diff.managers import Role
from planner.diff.projection import REPLICAS, Projection
from planner.diff.surprises import brief
from planner.gate.replacement import replacement_body
from planner.model.errors import ApiError
from planner.model.objects import Doc, ObjectKey, dig, key_of
from planner.model.paths import MISSING, format_path, get, has
from planner.model.plan import Action, Field
from planner.model.wording import some
from planner.plan.prediction import Prediction
from planner.ports import World

MOST_FIELDS = 4
# Each tool that syncs, with its field managers and the label or annotation by which it knows its objects.
_SYNCING_TOOLS = {
    "Argo CD": (
        ("argocd-controller", "argocd-application-controller"),
        ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance"),
    ),
    "Flux": (
        ("kustomize-controller", "helm-controller"),
        ("kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"),
    ),
}


def about_prediction(prediction: Prediction) -> Iterator[str]:
    if prediction.unvalidated:
        yield f"not validated by the server: {prediction.unvalidated}"
    elif prediction.by_old_schema:
        yield "validated only against the old schema of its CustomResourceDefinition, which this plan changes"
    yield from (f"the server warns: {warning}" for warning in prediction.warnings)


def fields_named(members: set[fieldsets.Member]) -> str:
    outermost = sorted(member for member in members if not fieldsets.with_ancestors([member[:-1]]) & members)
    return some([format_path(fieldsets.path_of(member)) for member in outermost])


def about_additions(projection: Projection, taken: set[fieldsets.Member]) -> Iterator[str]:
    for manager in projection.ownership.having(Role.OTHER):
        if manager.name != ENFORCER and (added := projection.additions(manager.members - taken)):
            yield f"`{manager.name}` added {fields_named(added)}; left alone unless `managers.people` lists it"


def about_update(world: World, projection: Projection, action: Action, fields: list[Field]) -> Iterator[str]:
    ownership = projection.ownership
    if ownership.other_app:
        yield f"taken over from {ownership.other_app}"
    elif not ownership.is_ours:
        installers = list(dict.fromkeys(manager.name for manager in ownership.having(Role.INSTALLER)))
        if installers:
            yield f"adopted from {some(installers)}"
    for tool in _syncing_tools(projection):
        wrote = "has written to it again" if ownership.is_ours else "may still be syncing it"
        yield f"{tool} {wrote}; stop that controller from syncing it first, or the two will undo each other"
    if action == "replace":
        yield "it is deleted and then created again"
        replicas = get(projection.live, REPLICAS)
        if replicas not in (MISSING, 1) and not has(
            replacement_body(world.app, projection.body, projection.live), REPLICAS
        ):
            rule = ignore_rule(ownership.key, ["spec.replicas"])
            yield f"its {replicas} replicas go back to the default; to keep the count, add under `ignore`: {rule}"
    if any(field.path == "spec.replicas" for field in fields) and (autoscaler := _autoscaler(world, projection.live)):
        rule = ignore_rule(ownership.key, ["spec.replicas"])
        yield f"HorizontalPodAutoscaler {autoscaler} scales it; to leave the count to that, add under `ignore`: {rule}"


def _syncing_tools(projection: Projection) -> Iterator[str]:
    """An apply takes a tool's fields and removes its marks, so either shows that it has written since."""
    for tool, (managers, marks) in _SYNCING_TOOLS.items():
        written = (each.members for each in projection.ownership.having(Role.INSTALLER) if each.name in managers)
        paths = (("metadata", holder, mark) for holder in ("labels", "annotations") for mark in marks)
        is_marked = any(has(projection.seen, path) and not has(projection.body, path) for path in paths)
        if is_marked or any(map(projection.visible, written)):
            yield tool


def ignore_rule(key: ObjectKey, paths: list[str]) -> str:
    """The `ignore` rule for these fields, as it is written in kubeplan.yaml."""
    quoted = [json.dumps(path) if "[" in path else path for path in paths]
    return f"{{kind: {key.kind}, name: {key.name}, fields: [{', '.join(quoted)}]}}"


def live_against_git(field: Field) -> str:
    live, target = (brief(MISSING if side is UNSET else side) for side in (field.live, field.target))
    changed_by = f" (set by {field.changed_by})" if field.changed_by else ""
    return f"{field.path} is {live} in the cluster{changed_by}, and would become {target}"


def about_scale(world: World, projection: Projection, last_result: Doc | None) -> str | None:
    before, now = get(last_result, REPLICAS), get(projection.seen, REPLICAS)
    if (
        MISSING in (before, now)
        or before == now
        or not projection.is_free_scale(REPLICAS)
        or _autoscaler(world, projection.live)
    ):
        return None
    return f"it was scaled from {before} to {now} replicas; left alone, as Git sets no `replicas`"


def _autoscaler(world: World, live: Doc) -> str | None:
    key = key_of(live)
    resource = world.cluster.catalog().preferred.get(("autoscaling", "HorizontalPodAutoscaler"))
    try:
        autoscalers = world.cluster.list(resource, key.namespace).items if resource else []
    except ApiError:
        return None
    for autoscaler in autoscalers:
        target = dig(autoscaler, "spec", "scaleTargetRef")
        if (target["kind"], target["name"]) == (key.kind, key.name):
            return str(autoscaler["metadata"]["name"])
    return None
