"""What the apps of one fleet plan do on one cluster, as each of them needs to know it."""

from collections.abc import Collection, Mapping

from msgspec import Struct

from planner.diff.managers import Ownership, Role
from planner.model.objects import ObjectKey
from planner.model.paths import Path
from planner.model.sealed_values import sealed_paths
from planner.record.baseline import Baseline


class Neighbours(Struct, frozen=True, kw_only=True):
    """Empty for an app that is planned alone. Apps are named by their ids."""

    declared: Mapping[ObjectKey, str] = {}  # every object, with the one app that has it
    declared_outside: Mapping[ObjectKey, str] = {}  # the same, for apps that the plan leaves out
    doubted: Mapping[ObjectKey, str] = {}  # what an app that cannot be planned may declare, with why it is kept
    held: Mapping[ObjectKey, str] = {}  # what no other app may take or give, with why
    new: Collection[ObjectKey] = ()  # what is created, with hooks and the namespaces of `create_namespace`
    made_on_request: Collection[ObjectKey] = ()  # those namespaces, where no app declares them
    changing_kinds: Collection[tuple[str, str]] = ()
    changing_schemas: Collection[tuple[str, str]] = ()
    managers: Mapping[str, str] = {}  # the app behind each field manager
    baselines: Mapping[str, Baseline] = {}

    def giver_of(self, ownership: Ownership) -> str | None:
        """The app in the plan that owns a live object which another now declares."""
        owners = [self.managers.get(manager.name) for manager in ownership.having(Role.OTHER_APP)]
        return owners[0] if owners and all(owners) else None

    def sealed_by_giver(self, ownership: Ownership) -> list[Path] | None:
        """The fields of a moving object that its old app knows to be secret, or None if that cannot be told."""
        baseline = self.baselines.get(self.giver_of(ownership) or "")
        entry = baseline.entries.get(ownership.key) if baseline else None
        if not (baseline and entry and entry.result) or entry.key in baseline.intents:
            return None
        return [path for name in (entry.body, entry.result) for path in sealed_paths(baseline.sealed_body(name))]
