"""The order that the config gives its apps: stages, and dependencies between instances."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from msgspec import Struct

from kubeplan.config.fleet import StageConfig
from kubeplan.config.instance import AppInstance
from kubeplan.config.validation import Fault
from planner.model.errors import did_you_mean
from planner.model.fleet import Stage


class OrderFault(Struct, frozen=True):
    """What is wrong with one entry of an instance's `depends_on`."""

    instance: AppInstance
    position: int
    message: str


class Rollout:
    def __init__(self, stages: Sequence[StageConfig], instances: Sequence[AppInstance]) -> None:
        self.stages = [*stages, _last_stage(stages)]
        self._by_name: dict[str, list[AppInstance]] = defaultdict(list)
        for instance in instances:
            self._by_name[instance.app.name].append(instance)
        self.faults: list[OrderFault] = []
        self._by_id = {each.app.id: each for each in instances}
        self._positions = {each.app.id: self._position(each) for each in instances}
        self._dependencies = {each.app.id: dict(self._resolved(each)) for each in instances}
        self._after = self._graph()
        self._break_cycles()

    def position_of(self, instance: AppInstance) -> int:
        """Which of `stages` holds the instance."""
        return self._positions[instance.app.id] if instance.app.id in self._positions else self._position(instance)

    def _position(self, instance: AppInstance) -> int:
        environment = instance.app.environment
        matching = (
            position for position, stage in enumerate(self.stages) if environment and _holds(stage, environment)
        )
        return next(matching, len(self.stages) - 1)

    def empty_stages(self) -> list[Stage]:
        """The stages as a fleet plan has them, before it gives them members."""
        return [
            Stage(
                name=each.stage, soak_seconds=math.ceil(each.soak.total_seconds()), parallel=each.parallel, members=[]
            )
            for each in self.stages
        ]

    def stage_of(self, instance: AppInstance) -> StageConfig:
        return self.stages[self.position_of(instance)]

    def dependencies_of(self, instance: AppInstance) -> list[AppInstance]:
        """The apps that come before this one. One that is left alone gives way to those that come before it."""
        found = dict.fromkeys(self._after[instance.app.id])
        pending = list(found)
        for name in pending:
            if self._by_id[name].is_left_alone:
                pending += [each for each in self._after[name] if each not in found]
                found |= self._after[name]
        return [self._by_id[name] for name in found if not self._by_id[name].is_left_alone]

    def named_by(self, instance: AppInstance) -> list[AppInstance]:
        """The apps that its own `depends_on` names."""
        return list({each.app.id: each for each in self._dependencies[instance.app.id].values()}.values())

    def predecessors_of(self, instance: AppInstance) -> list[AppInstance]:
        """The same app's instances in the nearest earlier stage that has any."""
        position = self.position_of(instance)
        same = (each for each in self._by_name[instance.app.name] if not each.is_left_alone)
        earlier = [each for each in same if self.position_of(each) < position]
        nearest = max(map(self.position_of, earlier), default=None)
        return [each for each in earlier if self.position_of(each) == nearest]

    def _resolved(self, instance: AppInstance) -> Iterator[tuple[int, AppInstance]]:
        for position, written in enumerate(instance.config.depends_on):
            found = self._named(instance, written)
            if isinstance(found, AppInstance) and self.position_of(found) > self.position_of(instance):
                found = (
                    f"{instance.app.id} is in the stage `{self.stage_of(instance).stage}`, so it cannot wait for"
                    f" {found.app.id}, which comes later, in `{self.stage_of(found).stage}`"
                )
            if isinstance(found, str):
                self.faults.append(OrderFault(instance, position, found))
            else:
                yield position, found

    def _named(self, instance: AppInstance, written: str) -> AppInstance | str:
        """The instance that an entry of `depends_on` means, or why there is none."""
        name, _, environment = written.partition(".")
        if name not in self._by_name:
            return f"there is no app `{name}`.{did_you_mean(name, self._by_name)}"
        candidates = {each.app.environment: each for each in self._by_name[name]}
        wanted = environment or instance.app.environment
        if found := candidates.get(wanted) or (None if environment else candidates.get(None)):
            return found
        cluster = instance.config.cluster
        beside = [each for each in candidates.values() if cluster and each.config.cluster == cluster]
        if not environment and len(beside) == 1:
            return beside[0]
        known = ", ".join(f"{name}.{each}" if each else name for each in candidates)
        lacks = f"has no environment `{wanted}`" if wanted else "has environments, and this app has none"
        return f"`{name}` {lacks}; name one of: {known}"

    def _graph(self) -> dict[str, dict[str, None]]:
        """Each app comes after those that it names, after all that they declare, and after its own parent."""
        below: dict[str, list[str]] = defaultdict(list)
        for name, instance in self._by_id.items():
            for parent in instance.parents:
                below[parent].append(name)
        graph = {}
        for name, instance in self._by_id.items():
            named = [each.app.id for each in self._dependencies[name].values()]
            implied = [child for each in named if each not in instance.parents for child in below[each]]
            implied += [parent for parent in instance.parents[-1:] if parent in self._by_id]
            graph[name] = dict.fromkeys([*named, *(e for e in implied if self._positions[e] <= self._positions[name])])
        return graph

    def _break_cycles(self) -> None:
        """Drops an implied dependency from each cycle. One with none is a fault of every app in it."""
        while cycle := _cycle_in(self._after):
            steps = list(pairwise(cycle))
            implied = [step for step in steps if self._position_in_depends_on(*step) is None]
            if implied:
                # That a child comes after its parent is the last thing to give up.
                name, other = min(implied, key=lambda step: step[1] in self._by_id[step[0]].parents)
                del self._after[name][other]
                continue
            for index, (name, other) in enumerate(steps):
                del self._after[name][other]
                if not index or self._by_id[name].entry:
                    position = self._position_in_depends_on(name, other) or 0
                    self.faults.append(OrderFault(self._by_id[name], position, f"makes a cycle: {' -> '.join(cycle)}"))

    def _position_in_depends_on(self, name: str, other: str) -> int | None:
        return next((at for at, each in self._dependencies[name].items() if each.app.id == other), None)


def _cycle_in(graph: Mapping[str, Collection[str]]) -> list[str]:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return list(reversed(error.args[1]))
    return []


def _holds(stage: StageConfig, environment: str) -> bool:
    return any(fnmatchcase(environment, pattern) for pattern in stage.environments)


def _last_stage(stages: Sequence[StageConfig]) -> StageConfig:
    """The stage of the apps that are in no other."""
    name = "others" if stages else "all"
    while name in {stage.stage for stage in stages}:
        name += "-2"
    return StageConfig.model_construct(stage=name, environments=[])


def stage_faults(stages: Sequence[StageConfig], environments: Collection[str]) -> Iterator[Fault]:
    """A mistyped environment would quietly come last, and so after production."""
    for position, stage in enumerate(stages):
        if stage.stage in (earlier.stage for earlier in stages[:position]):
            yield ("rollout", position, "stage"), f"`{stage.stage}` is the name of an earlier stage too"
        if stage.require_previous and not position:
            yield ("rollout", position, "require_previous"), "cannot hold for the first stage, which has none before it"
        own = {each for each in environments if _holds(stage, each)}
        if own and all(any(_holds(earlier, each) for earlier in stages[:position]) for each in own):
            yield ("rollout", position, "environments"), "are all in earlier stages, so this one would never run"
        for index, pattern in enumerate(stage.environments):
            if not any(fnmatchcase(environment, pattern) for environment in environments):
                message = f"`{pattern}` matches no environment and no cluster.{did_you_mean(pattern, environments)}"
                yield ("rollout", position, "environments", index), message
