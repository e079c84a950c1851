"""One watched app, as the status page tells of it."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from kubeplan.views.findings import headline_of
from kubeplan.views.layout import Spot
from kubeplan.views.page_parts.grid import Badge
from kubeplan.views.terminal import count, short
from kubeplan.watch.diagnoser import Diagnosis
from kubeplan.watch.report import Report
from kubeplan.watch.under_way import health_now
from planner.drift.troubles import Trouble
from planner.model.errors import UnavailableError
from planner.model.objects import ObjectKey
from planner.model.record import Attempt
from planner.model.unexpected import one_line

_MOST_NAMED = 3


class Note(NamedTuple):
    tone: str
    text: str


class AppView:
    def __init__(self, report: Report, spot: Spot, diagnosis: Diagnosis) -> None:
        self.report, self.spot, self.diagnosis = report, spot, diagnosis
        self.survey, self.pending = report.survey, report.pending
        self.id = self.survey.app.id
        self.sync = report.sync

    @property
    def release(self) -> Attempt | None:
        record = self.survey.record
        return record.head.release if record.installed else None

    @property
    def is_applying(self) -> bool:
        attempt = self.survey.record.unfinished
        return not self.survey.error and bool(self.report.applying or (attempt and attempt.status == "running"))

    @cached_property
    def troubles(self) -> dict[ObjectKey, Trouble]:
        """The survey says what is unhealthy, but it does not see what an apply that is under way has written."""
        found = self.diagnosis.troubles
        if self.report.applying:
            return found
        unsettled = {
            item.entry.key: found.get(item.entry.key) or Trouble(item.health)
            for item in self.survey.objects or ()
            if item.health and not item.health.is_settled
        }
        return found | unsettled if self.survey.record.unfinished and not self.survey.error else unsettled

    @cached_property
    def health(self) -> str:
        return health_now(self.report, self.troubles)

    @property
    def rollout(self) -> str | None:
        """Where its newer commit stands, if it has one."""
        pending = self.pending
        if self.is_applying:
            return "applying"
        if pending.error:
            return "blocked" if pending.revision or pending.plan else None
        if pending.file:
            return "to review"
        return "waiting" if pending.waits or pending.held else None

    @cached_property
    def badges(self) -> list[Badge]:
        """For the grid, where what is well takes one word."""
        health = [Badge(self.health, self.health)] if self.health not in ("healthy", "unknown") else []
        return [Badge(self.sync, self.sync), *health, *self.marks]

    @property
    def marks(self) -> list[Badge]:
        rollout = [Badge(self.rollout, "bad" if self.rollout == "blocked" else "info")] if self.rollout else []
        return rollout + ([Badge("held", "held")] if self.survey.holds and self.sync != "held" else [])

    @property
    def filters(self) -> list[str]:
        """The choices of the page's filter that show it."""
        words = [f"sync-{self.sync}", f"health-{self.health}", self.rollout and self.rollout.replace(" ", "-")]
        words += ["holds" if self.survey.holds else None, "attention" if self.needs_attention else None]
        return list(filter(None, words))

    @property
    def needs_attention(self) -> bool:
        """What only waits its turn, or is held on purpose, does not."""
        is_unwell = self.sync in ("drifted", "unknown") or self.health not in ("healthy", "suspended")
        return is_unwell or bool(self.faults or self.pending.file)

    @cached_property
    def notes(self) -> list[Note]:
        """What is wrong or under way, the worst first."""
        return [*self.faults, *self._findings(), *self._ill_health(), *self.circumstances]

    @cached_property
    def faults(self) -> list[Note]:
        report, error, pending = self.report, self.survey.error, self.pending
        texts = []
        if error:
            is_down = isinstance(error, UnavailableError)
            what = f"The cluster {self.spot.column.cluster} cannot be read" if is_down else "It could not be checked"
            texts.append(f"{what}: {one_line(error)}")
        if pending.error and not (error and error.message in pending.error):
            commit = f"Commit {short(pending.revision)}" if pending.revision else "What Git asks for"
            what = f"{commit} was not applied" if pending.plan else f"{commit} cannot be planned"
            texts.append(f"{what}: {pending.error}")
        attempt = self.survey.record.unfinished
        if attempt and attempt.status != "running" and not report.applying:
            ending = "failed" if attempt.status == "failed" else "was interrupted"
            why = f": {attempt.error}" if attempt.error not in (None, attempt.status) else ""
            texts.append(f"Apply {attempt.serial} {ending}{why}")
        if self.diagnosis.error and not error:  # an apply that is under way keeps the survey from noticing
            texts.append(f"Its objects cannot be read: {self.diagnosis.error}")
        return [Note("bad", text) for text in texts]

    @cached_property
    def circumstances(self) -> list[Note]:
        report, pending, attempt = self.report, self.pending, self.survey.record.unfinished
        is_others = attempt and attempt.status == "running" and not report.applying
        toned = (
            ("warn", report.unhealed),
            ("warn", report.fight),
            ("info", attempt and is_others and f"Apply {attempt.serial}, by {attempt.applied_by}, has not ended"),
            ("info", report.applying),
            ("info", pending.held),
            ("info", not self.survey.error and pending.waiting),
            ("info", pending.kept),
            *(("held", str(hold)) for hold in self.survey.holds),
            ("plain", not report.checked_at and not self.survey.error and "It has not been checked yet"),
        )
        return [Note(tone, text) for tone, text in toned if text]

    def _findings(self) -> Iterator[Note]:
        changes = self.survey.changes
        for change in changes[:_MOST_NAMED]:
            yield Note("bad" if change.action == "create" else "warn", headline_of(change, self.survey.record))
        if rest := changes[_MOST_NAMED:]:
            yield Note("warn", f"and {count(len(rest), 'more object')} drifted")

    def _ill_health(self) -> Iterator[Note]:
        troubles = [] if self.report.applying else list(self.troubles.items())  # the apply says what it waits for
        for key, trouble in troubles[:_MOST_NAMED]:
            health = trouble.health
            why = "; ".join(filter(None, (health.message, *(pod.reasons[0] for pod in trouble.pods[:1]))))
            yield Note(health.state, f"{key} is {health.state}: {why}".removesuffix(": "))
        if rest := troubles[_MOST_NAMED:]:
            yield Note("warn", f"and {count(len(rest), 'more unhealthy object')}")

    @property
    def gist(self) -> object:
        """It differs whenever the app's pages would."""
        plan = self.pending.plan
        parts = (self.report.checked_at, self.pending.revision, self.pending.file, plan and plan.digest)
        return self.id, self.spot, self.sync, self.health, self.rollout, self.notes, self.diagnosis, parts
