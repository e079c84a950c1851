"""Keeps the pods and warnings behind unhealthy objects at hand, so that no request for a page reaches a cluster."""

import threading
import time
from typing import NamedTuple

from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.watch.declared_settings import as_applied
from kubeplan.watch.loop import Watcher
from kubeplan.watch.report import Report
from planner.drift.troubles import Trouble, find_troubles
from planner.model.objects import ObjectKey
from planner.model.record import Attempt
from planner.model.unexpected import one_line
from planner.record.reader import load_record

_TICK = 0.5
_SHORTEST_PAUSE, _LONGEST_PAUSE = 1.5, 60.0
_PAUSE_FOR_EACH_SECOND = 0.25  # that the symptoms have been the same, so an app that stays ill costs little


class Diagnosis(NamedTuple):
    troubles: dict[ObjectKey, Trouble]
    error: str | None = None
    attempts: list[Attempt] | None = None  # as the record has them now


class _Case(NamedTuple):
    symptoms: object
    since: float
    due: float
    diagnosis: Diagnosis


class Diagnoser:
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher
        self._cases: dict[str, _Case] = {}
        self.thread = threading.Thread(target=self._loop, daemon=True)

    def of(self, name: str) -> Diagnosis:
        case = self._cases.get(name)
        return case.diagnosis if case else Diagnosis({})

    def _loop(self) -> None:
        while not self._watcher.workspace.run.cancellation.wait(_TICK):
            watched = self._watcher.watched
            ill = {each.app.id: symptoms for each, report in watched if (symptoms := _symptoms(report))}
            self._cases = {name: case for name, case in self._cases.items() if name in ill}
            for instance, report in watched:
                if symptoms := ill.get(instance.app.id):
                    self._attend(instance, report, (symptoms, self._watcher.secrets.pool))  # more to hide is news too

    def _attend(self, instance: AppInstance, report: Report, symptoms: object) -> None:
        case, now = self._cases.get(instance.app.id), time.monotonic()
        since = case.since if case and case.symptoms == symptoms else now
        if case and case.symptoms == symptoms and now < case.due:
            return
        diagnosis = self._diagnose(instance, report)
        pause = min(max(_SHORTEST_PAUSE, (now - since) * _PAUSE_FOR_EACH_SECOND), _LONGEST_PAUSE)
        self._cases[instance.app.id] = _Case(symptoms, since, time.monotonic() + pause, diagnosis)

    def _diagnose(self, instance: AppInstance, report: Report) -> Diagnosis:
        workspace = self._watcher.workspace.with_secret_pool(self._watcher.secrets.pool)
        quiet = workspace.reporting_to(replace(workspace.run, observer=lambda event: None))
        try:
            world = quiet.world(as_applied(workspace.config, instance, report.survey.record))
            record = load_record(world)
            return Diagnosis(find_troubles(world, record), attempts=record.head.attempts)
        except Exception as error:  # whatever it is, the other apps go on
            return Diagnosis({}, one_line(error))


def _symptoms(report: Report) -> object:
    """Why an app is worth a closer look, or None."""
    survey = report.survey
    unsettled = [(item.entry.key, item.state) for item in survey.objects or () if item.health]
    unsettled = [each for each in unsettled if each[1] not in ("healthy", "suspended")]
    if survey.error or not (unsettled or report.applying or survey.record.unfinished):
        return None
    return unsettled, bool(report.applying), survey.record.latest
