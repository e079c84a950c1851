"""Decides which hooks a plan runs."""

import re
import secrets
from functools import partial

from planner.diff.managers import Ownership
from planner.diff.sealing import scrub
from planner.model.errors import ApiError
from planner.model.objects import HOLDS_DATA, content_hash
from planner.model.paths import without
from planner.model.plan import Hook, Remains, naming
from planner.model.record import Entry
from planner.plan import remarks
from planner.plan.baseline import Baseline
from planner.plan.directives import Occasion, is_hook
from planner.plan.drafter import Drafter
from planner.plan.generated import same_declaration
from planner.plan.prediction import Predictor
from planner.plan.rejections import explain
from planner.plan.target import GENERATED_NAME, Wanted

_SUFFIX_LETTERS = "bcdfghjklmnpqrstvwxz2456789"


def hooks_digest(hooks: list[Wanted]) -> str:
    return content_hash(sorted(content_hash(without(hook.sealed, hook.generated)) for hook in hooks))


def has_fixed_name(hook: Wanted) -> bool:
    return bool(hook.body["metadata"].get("name")) and GENERATED_NAME not in hook.generated


def remains_of(hook: Wanted, baseline: Baseline) -> list[Entry]:
    """What this hook's earlier runs left under other names."""
    if has_fixed_name(hook):
        return []
    name = ".*" if hook.body["metadata"].get("name") else re.escape(hook.key.name[:58]) + ".{5}"
    remains = (
        entry for entry in baseline.entries.values() if entry.role == "hook" and re.fullmatch(name, entry.key.name)
    )
    return [entry for entry in remains if same_declaration(entry, hook) and entry.generated]


class HookPlanner(Drafter, frozen=True):
    predictor: Predictor

    def plan(self, declared: Wanted, occasion: Occasion) -> None:
        assert declared.hook
        phases = declared.hook.phases(occasion)
        if not phases:
            return
        replaces, notes = self._in_the_way(declared)
        for phase in phases:
            hook = declared if declared.body["metadata"].get("name") else declared.renamed(_unique(declared.key.name))
            remarked = self._validate(hook)
            self.draft.hooks.append(
                Hook(
                    **naming(hook.key, hook.resource.api_version),
                    phase=phase,
                    wave=hook.wave,
                    body=self.draft.store(hook.sealed),
                    file=hook.manifest.file,
                    line=hook.manifest.line,
                    fixed_name=has_fixed_name(declared),
                    delete_on=[] if hook.key.group_kind in HOLDS_DATA else list(declared.hook.delete_on),
                    replaces=replaces,
                    validated=not any(note.startswith(remarks.UNVALIDATED) for note in remarked),
                    notes=notes + remarked,
                )
            )

    def _in_the_way(self, hook: Wanted) -> tuple[list[Remains], list[str]]:
        remains = [Remains(entry.key.name, entry.uid) for entry in remains_of(hook, self.baseline)]
        live = self.live.get(hook.key)
        if live is None:
            return remains, []
        ownership, notes = Ownership(self.world.app, live), []
        if ownership.other_app and not self.options.take_over:
            self.draft.refusals.append(
                f"the hook {hook.key} belongs to {ownership.other_app}; pass --take-over to replace it"
            )
        elif not (ownership.is_ours or is_hook(live) or self.options.take_over):
            self.draft.refusals.append(
                f"the hook {hook.key} would replace an object that is no hook; pass --take-over to allow that"
            )
        elif not ownership.is_ours:
            notes.append("it takes the place of an object of this name that kubeplan did not make")
        return [*remains, Remains(hook.key.name, live["metadata"]["uid"])], notes

    def _validate(self, hook: Wanted) -> list[str]:
        """Under a name of its own if the last run's object is still there, since that may be immutable."""
        trial = (
            hook.renamed(_unique(f"{hook.key.name[:50].rstrip('-.')}-"))
            if hook.key in self.live and hook.key.group_kind not in HOLDS_DATA
            else hook
        )
        without_secrets = partial(scrub, docs=[hook.body], paths=hook.to_seal)
        try:
            return list(remarks.about_prediction(self.predictor.of_creation(trial), without_secrets))
        except ApiError as error:
            self.draft.problems.extend(
                [hook.problem(message, field) for field, message in explain(error, without_secrets)]
            )
            return []


def _unique(prefix: str) -> str:
    """Server-side apply refuses `generateName`, so the name is chosen here, as the server would."""
    return prefix[:58] + "".join(secrets.choice(_SUFFIX_LETTERS) for _ in range(5))
