"""Tells when a refused dry run says nothing against the object."""

from collections.abc import Collection

from msgspec import Struct
from msgspec.structs import replace

from planner.cluster.rejections import explain, in_one_line
from planner.gate.replacement import check_creatable, replacement_body
from planner.model.errors import ApiError, KubeplanError
from planner.model.objects import ObjectKey
from planner.plan.decisions import Blocked
from planner.plan.obstacles import Obstacles
from planner.plan.options import Options
from planner.plan.prediction import Prediction
from planner.ports import World
from planner.target.desired import Desired

_PREREQUISITES = {"Role", "ClusterRole", "ServiceAccount", "PriorityClass", "RuntimeClass"}


class Upcoming(Struct, frozen=True):
    """What this plan brings that a dry run cannot count on yet."""

    new: Collection[ObjectKey]
    changing_kinds: Collection[tuple[str, str]]
    changing_schemas: Collection[tuple[str, str]]  # those of the kinds whose objects must then fit another schema
    services: Collection[ObjectKey]
    obstacles: Obstacles


class Excuses:
    def __init__(self, world: World, upcoming: Upcoming, options: Options) -> None:
        self._world = world
        self._upcoming = upcoming
        self._options = options

    def excused(self, guess: Prediction, error: KubeplanError, desired: Desired) -> Prediction:
        """The guess, with why the refusal says nothing against the object. If it does, it is raised."""
        if why := self._why_unvalidated(error, desired):
            return replace(guess, unvalidated=why)
        if isinstance(error, ApiError) and (obstacles := self._upcoming.obstacles.behind(error, desired.body)):
            problems = [desired.problem(message, name) for name, message in explain(error)]
            why = f"as the cluster stands, it is refused ({in_one_line(error)})"
            if "already allocated" in error.message and (further := self._behind_the_ports(guess, desired)):
                obstacles = sorted({*obstacles, *further.by})
            return replace(guess, unvalidated=why, blocked=Blocked(obstacles, problems))
        raise error

    def _behind_the_ports(self, guess: Prediction, desired: Desired) -> Blocked | None:
        """Tries a Service without the ports that others give up. Raises if anything else is wrong with it.

        The server allocates ports before it validates, and their holders may be deleted to make way.
        """
        obstacles = self._upcoming.obstacles
        trial = obstacles.without_freed_ports(desired.body)
        try:
            if guess.immutable:
                live = obstacles.live[desired.key]
                check_creatable(self._world, desired.resource, replacement_body(self._world.app, trial, live), live)
            else:
                self._world.cluster.apply(desired.resource, trial, self._world.app.manager, dry_run=True)
        except ApiError as error:
            if "already allocated" in error.message:
                raise
            return self.excused(guess, error, desired).blocked
        return None

    def _why_unvalidated(self, error: KubeplanError, desired: Desired) -> str | None:
        if isinstance(error, ApiError):
            if error.lacks_permission:
                return "these credentials may not write it"
            if desired.key.group_kind in self._upcoming.changing_kinds:
                return "its CustomResourceDefinition changes in this plan"
            for key in self._upcoming.new if error.status in (403, 404) else ():
                if (
                    key.kind in _PREREQUISITES
                    and key.name in error.message
                    and key.kind.lower() in error.message.lower()
                ):
                    return f"it needs the {key}, which comes with this plan"
            if self._options.report_only:
                return f"the server would refuse it: {in_one_line(error)}"
        elif any(f"//{key.name}.{key.namespace}.svc" in error.message for key in self._upcoming.services):
            return "a webhook of this app does not answer"
        return None
