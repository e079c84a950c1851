"""What each part of planning works from, and the draft that it adds to."""

from collections.abc import Mapping

from msgspec import Struct

from planner.diff.fieldsets import Member
from planner.diff.projection import Projection
from planner.model.objects import Doc, ObjectKey
from planner.plan import remarks
from planner.plan.baseline import Baseline
from planner.plan.draft import Draft, Options
from planner.plan.target import Wanted
from planner.ports import World


class Drafter(Struct, frozen=True):
    world: World
    baseline: Baseline
    live: Mapping[ObjectKey, Doc]
    options: Options
    draft: Draft

    def note_additions(self, wanted: Wanted, projection: Projection, taken: set[Member]) -> None:
        for message in remarks.about_additions(projection, taken):
            self.draft.note(wanted.key, wanted.resource.api_version, message)
