"""How an app stands: the cluster against the release in service, and the health of each object."""

from dataclasses import dataclass
from typing import Literal

from planner.health.rules import health_of
from planner.health.verdict import Health, State
from planner.model.plan import Change, Plan
from planner.model.record import Entry, Record
from planner.plan.draft import Options
from planner.plan.live import read_live
from planner.plan.planning import make_plan
from planner.plan.releases import repair_request
from planner.ports import World

_WORST_FIRST: tuple[State | Literal["missing"], ...] = ("degraded", "missing", "progressing", "suspended")


@dataclass(frozen=True)
class ObjectStatus:
    entry: Entry
    change: Change | None  # what would mend it
    health: Health | None

    @property
    def is_missing(self) -> bool:
        return self.change is not None and self.change.action == "create"

    @property
    def state(self) -> str | None:
        return "missing" if self.is_missing else self.health and self.health.state


def drift_of(world: World, record: Record) -> Plan:
    """For looking only: the guards that would refuse a repair are off."""
    return make_plan(world, record, repair_request(world, record, Options(allow_data_loss=True, take_over=True)))


def object_statuses(world: World, record: Record, drift: Plan) -> list[ObjectStatus]:
    entries, catalog = record.index.release_objects(), world.cluster.catalog()
    resources = {
        entry.key: resource for entry in entries if (resource := catalog.any_version(entry.api_version, entry.key.kind))
    }
    live = read_live(world, resources)
    changes = {change.key: change for change in drift.changes}
    return [
        ObjectStatus(entry, changes.get(entry.key), health_of(live[entry.key]) if entry.key in live else None)
        for entry in entries
    ]


def overall_health(objects: list[ObjectStatus]) -> str:
    states = {item.state for item in objects}
    return next((state for state in _WORST_FIRST if state in states), "healthy")
