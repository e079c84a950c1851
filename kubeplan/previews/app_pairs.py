"""Each app as the two sides of a merge have it, and the objects that it has on each."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec import Struct, field

from kubeplan.config.instance import AppInstance
from kubeplan.config.source_list import reads_git
from kubeplan.discovery.lookup import add_from_git
from kubeplan.previews.renders import PREVIEW, Renders, render
from kubeplan.previews.sides import Sides
from kubeplan.sources.masked_target import target_of
from planner.generated.steady import Place, differing_by_chance, steady
from planner.model.errors import CancelledError, KubeplanError, RefusedError, as_one
from planner.model.objects import ObjectKey, Rendering
from planner.model.record import Source
from planner.model.run import Run
from planner.secrets.sealer import Sealer
from planner.target.desired import Desired
from providers.source_files.tree import within


class Pair(NamedTuple):
    old: AppInstance | None
    new: AppInstance | None

    @property
    def instance(self) -> AppInstance:
        found = self.new or self.old
        assert found
        return found


class Compared(Struct):
    """With a failure on either side, or if the merge does not touch the app, it has no objects."""

    pair: Pair
    is_untouched: bool = False
    before: dict[ObjectKey, Desired] = field(default_factory=dict)
    after: dict[ObjectKey, Desired] = field(default_factory=dict)
    source: Source = Source("", None, None)
    warnings: list[str] = field(default_factory=list)
    failure_before: KubeplanError | None = None
    failure_after: KubeplanError | None = None


def pairs_of(sides: Sides, names: Sequence[str], environment: str | None, selectors: Sequence[str]) -> list[Pair]:
    """The apps that fit on either side."""
    for side in (sides.before, sides.after):
        add_from_git(side, names, environment, PREVIEW, offline=True)
    old, new = ({each.app.id: each for each in side.config.instances} for side in (sides.before, sides.after))
    config = sides.after.config.including([*old.values(), *new.values()])
    chosen = config.listed(names, environment, selectors) if config.instances or names else []
    # An app that could not be read may be the one that declares a chosen app.
    parents = {parent for each in chosen for parent in each.parents}
    for each in config.instances:
        is_near = not (names or selectors) and environment in (None, each.app.environment)
        if each.is_unread and each.problems and (is_near or each.app.id in parents or not each.parents):
            chosen.append(each)
    if sides.is_first_config:
        old = {name: each for name, each in old.items() if not _lacks_its_path(sides, each)}
    pairs = (Pair(old.get(name), new.get(name)) for name in sorted({each.app.id for each in chosen}))
    return [pair for pair in pairs if any(pair) and not _is_left_out(pair, sides)]


def _lacks_its_path(sides: Sides, instance: AppInstance) -> bool:
    side = sides.before.side
    assert side
    paths = [
        each.path
        for each in instance.sources
        if reads_git(each) and side.replaces(each.repository or instance.repository, each.ref)
    ]
    is_a_root = bool(instance.entry and instance.is_unread and not instance.parents)
    try:
        return is_a_root or any(side.tree.kind(within("", path)) is None for path in paths)
    except KubeplanError:  # its render says the same
        return False


def _is_left_out(pair: Pair, sides: Sides) -> bool:
    """An app that is left alone is, and so is one whose absence from a side may come from a failure there."""
    instance = pair.instance
    if instance.state in ("excluded", "suspended"):
        return True
    if all(pair) or not instance.entry or instance.problems:
        return False
    if pair.new and sides.is_first_config:
        return False
    lacking = sides.before if pair.new else sides.after
    return any(
        each.entry == instance.entry and each.is_unread and (each.app.id in instance.parents or not each.parents)
        for each in lacking.config.instances
    )


def compare_all(run: Run, sides: Sides, renders: Renders, pairs: Sequence[Pair]) -> list[Compared]:
    run.stage("Comparing", total=len(pairs))
    are_untouched = run.map(lambda pair: renders.is_untouched(pair.instance.app.id), pairs, counted=True)
    touched = [pair for pair, is_untouched in zip(pairs, are_untouched, strict=True) if not is_untouched]
    _render_side_by_side(run, renders, touched)
    compared = iter(run.map(lambda pair: _compare(sides, renders, pair), touched))
    return [
        Compared(pair, is_untouched=True) if is_untouched else next(compared)
        for pair, is_untouched in zip(pairs, are_untouched, strict=True)
    ]


def _render_side_by_side(run: Run, renders: Renders, pairs: Sequence[Pair]) -> None:
    """A branch often touches one app, whose two renders need not wait for each other. `renders` keeps the results."""
    wanted = [
        partial(render_on_side, instance)
        for pair in pairs
        for render_on_side, instance in zip((renders.before, renders.after), pair, strict=True)
        if instance and not instance.problems
    ]

    def attempt(work: Callable[[], object]) -> None:
        with suppress(KubeplanError):  # the comparison reports it
            work()

    if wanted:
        run.stage("Rendering", total=len(wanted))
        run.map(attempt, wanted, counted=True)


def _compare(sides: Sides, renders: Renders, pair: Pair) -> Compared:
    found, (old, new) = Compared(pair), pair
    before = after = Rendering([])
    try:
        if old and (failure := _failure_of(old)):
            raise failure
        found.source, before = renders.before(old) if old else (found.source, before)
    except KubeplanError as error:
        found.failure_before = _unless_cancelled(error)
    try:
        if new and (failure := _failure_of(new)):
            raise failure
        found.source, after = renders.after(new) if new else (found.source, after)
        by_chance = differing_by_chance(
            before.manifests, after.manifests, lambda: render(sides.after, pair.instance)[1].manifests
        )
        objects = _objects(sides, new, after, by_chance)
        if outside := list(filter(None, map(pair.instance.app.scope.violation, objects))):
            raise RefusedError(f"{pair.instance.app.id} declares objects outside its scope", details=outside)
    except KubeplanError as error:
        found.failure_after = _unless_cancelled(error)
        return found
    try:
        if not found.failure_before:
            found.before, found.after = _objects(sides, old, before, by_chance), objects
            found.warnings = after.warnings
    except KubeplanError as error:
        found.failure_before = _unless_cancelled(error)
    return found


def _failure_of(instance: AppInstance) -> KubeplanError | None:
    return as_one(f"it has {len(instance.problems)} problems", instance.problems) if instance.problems else None


def _unless_cancelled(error: KubeplanError) -> KubeplanError:
    if isinstance(error, CancelledError):
        raise error
    return error


def _objects(
    sides: Sides, instance: AppInstance | None, rendering: Rendering, by_chance: set[Place]
) -> dict[ObjectKey, Desired]:
    if instance is None:
        return {}
    manifests = [steady(each, by_chance) for each in rendering.manifests]
    target = target_of(instance, Rendering(manifests), None, Sealer(instance.app, sides.after.keys))
    return {hook.key: hook for hook in target.hooks} | target.objects
