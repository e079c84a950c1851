"""What a merge would change in every app's objects, with no cluster and no key."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.discovery.lookup import ignored_settings
from kubeplan.previews.app_pairs import Compared, compare_all, pairs_of
from kubeplan.previews.judging import with_verdicts
from kubeplan.previews.renders import Renders
from kubeplan.previews.sides import Sides, sides_of
from kubeplan.previews.subject import find_subject, merge_in
from kubeplan.workspace.wiring import Workspace
from planner.model.errors import KubeplanError
from planner.model.fleet import Move
from planner.model.objects import CRD, ObjectKey
from planner.model.plan import Plan, RuleVerdict, naming
from planner.model.wording import some
from planner.plan.between_targets import plan_between
from planner.secrets.sealer import Sealer
from providers.git.repository import Revision

Status = Literal["added", "removed", "changed", "unchanged", "failed"]


class AppDiff(Struct, frozen=True, kw_only=True):
    instance: AppInstance  # as the merge leaves it, with the running config's rules
    stage: str
    status: Status
    plan: Plan
    failure_before: KubeplanError | None = None
    failure_after: KubeplanError | None = None


class Diff(Struct, frozen=True, kw_only=True):
    base: Revision
    head: Revision
    apps: list[AppDiff]  # in the order of their stages
    moves: list[Move]
    trusted_keys: list[str]
    warnings: list[str]

    @property
    def is_empty(self) -> bool:
        return all(each.status == "unchanged" for each in self.apps)

    @property
    def failures(self) -> dict[str, KubeplanError]:
        """Of the apps that could not be planned after the merge. One that the branch mends is not among them."""
        return {each.plan.id: each.failure_after for each in self.apps if each.failure_after}

    @property
    def verdicts(self) -> dict[str, list[RuleVerdict]]:
        return {each.plan.id: each.plan.judgement.verdicts for each in self.apps}


class Wanted(Struct, frozen=True, kw_only=True):
    base: str | None
    head: str | None
    repository: str | None
    names: Sequence[str]
    environment: str | None
    selectors: Sequence[str]


def make_diff(running: Workspace, wanted: Wanted) -> Diff:
    with running.without_key() as workspace, ExitStack() as cleanup:
        subject = find_subject(workspace, cleanup, wanted.repository)
        merge = merge_in(workspace, cleanup, subject, wanted.base, wanted.head, planning=False)
        workspace.fix_refs(workspace.config.written)
        sides = sides_of(workspace, merge)
        pairs = pairs_of(sides, wanted.names, wanted.environment, wanted.selectors)
        for side in (sides.before, sides.after):
            side.run = side.run.only_warnings()
        renders = Renders(sides)
        compared = compare_all(workspace.run, sides, renders, pairs)
    moves = _move_objects(compared)
    twice = sorted(_declared_twice(compared, renders))
    moving = {name for move in moves for name in (move.from_app, move.to_app)}
    compared.sort(key=lambda each: sides.after.config.rollout.position_of(each.pair.instance))
    apps = [_app_diff(sides, each, is_moving=each.pair.instance.app.id in moving) for each in compared]
    affected = [each.instance for each in apps if each.status != "unchanged"]
    suspended = [each.app.id for each in sides.after.config.instances if each.state == "suspended"]
    left_out = [f"suspended in Git, and not compared: {some(suspended)}"] if suspended and not wanted.names else []
    return Diff(
        base=merge.base,
        head=merge.head,
        apps=apps,
        moves=moves,
        trusted_keys=sides.trusted_keys,
        warnings=[*sides.warnings, *twice, *left_out, *ignored_settings(affected)],
    )


def _move_objects(compared: list[Compared]) -> list[Move]:
    """Hands each object that leaves one app and enters another on the same cluster to the second."""
    leaving: dict[object, list[Compared]] = defaultdict(list)
    for each in compared:
        for key in each.before.keys() - each.after.keys():
            leaving[_cluster_of(each.pair.old), key].append(each)
    moves = []
    for taker in compared:
        for key in sorted(taker.after.keys() - taker.before.keys()):
            if givers := leaving[_cluster_of(taker.pair.new), key]:
                giver = givers.pop()
                taker.before[key] = giver.before.pop(key)
                names = {"from_app": giver.pair.instance.app.id, "to_app": taker.pair.instance.app.id}
                moves.append(Move(**naming(key, taker.after[key].resource.api_version), **names))
    return moves


def _declared_twice(compared: list[Compared], renders: Renders) -> Iterator[str]:
    """Of the objects that the merge adds to an app, those that another on the same cluster has too."""
    added: dict[object, list[tuple[ObjectKey, str]]] = defaultdict(list)
    for each in compared:
        for key in each.after.keys() - each.before.keys():
            if key.group_kind != CRD:  # charts may share those under their crds/
                added[_cluster_of(each.pair.new), key.group_kind, key.name].append((key, each.pair.instance.app.id))
    owners: dict[tuple[object, ObjectKey], set[str]] = defaultdict(set)
    for each in compared:
        app, cluster = each.pair.instance.app, _cluster_of(each.pair.new)
        for own in renders.keys_before[app.id] if each.is_untouched else each.after:
            for key, adder in added.get((cluster, own.group_kind, own.name), ()):
                if adder != app.id and key.namespace in ("", own.namespace or app.namespace):
                    owners[cluster, key] |= {adder, app.id}
    for (_, key), apps in owners.items():
        yield f"after the merge, {some(sorted(apps))} each declare {key}, and an object can belong to only one app"


def _cluster_of(instance: AppInstance | None) -> tuple[str | None, str | None] | None:
    return (instance.config.cluster, instance.config.context) if instance else None


def _app_diff(sides: Sides, compared: Compared, *, is_moving: bool) -> AppDiff:
    instance, (old, new) = compared.pair.instance, compared.pair
    sealer = Sealer(instance.app, sides.after.keys)
    notes = [] if new else _about_leaving(instance)
    plan = plan_between(sealer, compared.source, compared.before, compared.after, notes=notes)
    status: Status = "changed" if plan.changes or plan.kept or is_moving else "unchanged"
    if compared.failure_before or compared.failure_after:
        status = "failed"
    elif not (old and new):
        status = "added" if new else "removed"
    return AppDiff(
        instance=instance,
        stage=sides.after.config.rollout.stage_of(instance).stage,
        status=status,
        plan=with_verdicts(sides.after.config, compared, replace(plan, warnings=compared.warnings)),
        failure_before=compared.failure_before,
        failure_after=compared.failure_after,
    )


def _about_leaving(instance: AppInstance) -> list[str]:
    if not instance.app.declared:
        return ["its app leaves kubeplan.yaml; it keeps running unless `plan --destroy` is applied first"]
    return [] if instance.app.declared.deletes_objects else ["its app leaves Git, and its tool leaves it running"]
