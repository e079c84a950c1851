"""The one loop that follows Git for all apps: it looks, and hands each app its release when that may go."""

import gc
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.discovery.from_git import entry_roots
from kubeplan.sources.followed import expire
from kubeplan.watch.automation import backoff
from kubeplan.watch.finder import Finder
from kubeplan.watch.heartbeat import Heartbeat
from kubeplan.watch.look import Look, take_look
from kubeplan.watch.probes import Probes
from kubeplan.watch.readiness import Readiness
from kubeplan.watch.reconciler import Reconciler
from kubeplan.watch.report import Pending, log
from kubeplan.watch.roster import Roster
from kubeplan.watch.soaks import Soaks
from kubeplan.watch.step import Step
from kubeplan.watch.wakeups import Wakeups
from kubeplan.workspace.wiring import Workspace
from planner.model.errors import KubeplanError
from planner.model.run import Event
from planner.model.unexpected import one_line

_STEP_SECONDS, _PENDING_SECONDS = 1.0, 5.0
_REST_FOR_EACH_SECOND = 4  # of a step, so that a large fleet that waits does not keep the process busy
_LONGEST_REST = 15.0


class Follower:
    def __init__(self, roster: Roster, interval: float) -> None:
        self.fleet_file: Path | None = None
        self._interval = interval
        self._roster = roster
        self._finder = Finder(roster.selection, self.wake)
        self._probes = Probes(self.wake)
        self._soaks = Soaks()
        self._heartbeat = Heartbeat()
        self._wakeups = Wakeups()
        self._look: Look | None = None  # kept only while something waits
        self._look_due = 0.0
        self._failures = 0  # looks in a row that could not plan some app
        self._warnings: set[str] = set()  # of the latest look
        self._hinted = self._ended = self._has_looked = False
        self.thread = threading.Thread(target=self._loop, daemon=True)

    def wake(self, *, fetch: bool = False) -> None:
        """Asks for a new look. With `fetch`, it fetches whatever `ref_ttl` says."""
        self._hinted |= fetch
        self._wakeups.ask()

    def note_release(self) -> None:
        """Asks for a new look, which may wait a little for the other releases that are under way."""
        self._wakeups.note_release()

    def stall(self) -> str | None:
        workspace = self._roster.workspace
        if self._ended and not workspace.run.cancellation.is_set():
            return "its loop has ended"
        return self._heartbeat.stall(workspace.config.settings.watch.stuck_after)

    def _loop(self) -> None:
        stop = self._roster.workspace.run.cancellation
        try:
            while not stop.is_set():
                rest = self._interval
                try:
                    with self._heartbeat.working():
                        rest = self._run_pass()
                except Exception as error:  # whatever it is, the loop must go on
                    if stop.is_set() or self._roster.refusal:
                        return
                    self._note_crash(error)
                if self._has_looked:
                    self._has_looked = False
                    gc.collect()  # a look holds every app's objects in cycles, and Python would let several pile up
                self._wakeups.wait(max(0.0, min(rest, self._look_due - time.monotonic())))
        finally:
            self._ended = True

    def _note_crash(self, error: Exception) -> None:
        self._look = None
        self._failures += 1
        self._look_due = time.monotonic() + min(backoff(self._failures), self._interval)
        if not self._roster.reconcilers:
            log(f"cannot look at Git: {one_line(error)}")
        for reconciler in self._roster.reconcilers.values():
            reconciler.report.git = Pending(error=one_line(error))
            reconciler.report.counts["failed"] += 1
            reconciler.tell()

    def _run_pass(self) -> float:
        """Takes a step, after a new look if one is due. Returns the seconds until the next step."""
        reconcilers, started = self._roster.reconcilers, time.monotonic()
        put_off = min(self._wakeups.put_off_until(), self._look_due) - started
        if put_off > 0 and any(each.has_work for each in reconcilers.values()):
            return min(put_off, _STEP_SECONDS)
        is_woken, look = self._wakeups.take(), self._look
        if (
            look is None
            or is_woken
            or started >= self._look_due
            or {name for name, app in look.apps.items() if app.is_watched} != reconcilers.keys()
            or Readiness(look).has_any_moved(but=_busy(reconcilers))
        ):
            look = self._look = None
            self._has_looked = True
            if not (taken := self._new_look()):
                return self._interval
            look, reconcilers = taken
            self._wakeups.note_look(started, time.monotonic())
            started = time.monotonic()
        step = Step(look, reconcilers, self._soaks)
        step.take(self._roster.selection.fleet_name)
        self.fleet_file = step.fleet_file
        self._look = look if step.is_waiting or step.is_pending else None
        self._due_in(0 if step.readiness.is_outdated else step.look_in)
        if self._look is None:
            return self._interval
        least = _STEP_SECONDS if step.is_waiting else _PENDING_SECONDS
        return min(max(least, _REST_FOR_EACH_SECOND * (time.monotonic() - started)), _LONGEST_REST)

    def _new_look(self) -> tuple[Look, Mapping[str, Reconciler]] | None:
        """None if the config changed meanwhile, which has asked for another look."""
        workspace = self._roster.workspace
        hinted, self._hinted = self._hinted, False
        if hinted:
            watched = (reconciler.setting[1] for reconciler in self._roster.reconcilers.values())
            _expire(workspace, [*watched, *entry_roots(workspace.config)])
        if self._failures:  # someone may have logged in again
            workspace.clusters.refresh_credentials()
        found = self._finder.find(self._observed(workspace))
        reconcilers = self._roster.take_up_git(workspace, found)
        if reconcilers is None:
            return None
        look = take_look(found, reconcilers, self._probes, _busy(reconcilers))
        self._look_due = time.monotonic() + self._interval
        has_failed = look.unplannable or any(each.is_unread and each.problems for each in found.instances)
        self._failures = self._failures + 1 if has_failed else 0
        if self._failures:
            self._due_in(backoff(self._failures))
        for name, reconciler in reconcilers.items():
            if look.apps[name].error:
                reconciler.report.counts["failed"] += 1
            elif look.apps[name].record.latest != reconciler.report.survey.record.latest:
                reconciler.wake()
        return look, reconcilers

    def _observed(self, workspace: Workspace) -> Workspace:
        """A workspace for one look, whose events count as progress. The last look's warnings are not repeated."""
        before, self._warnings = self._warnings, set()

        def observe(event: Event) -> None:
            self._heartbeat.beat()
            if event.kind == "warning":
                self._warnings.add(event.message)
            if event.message not in before:
                workspace.run.observer(event)

        return workspace.reporting_to(replace(workspace.run, observer=observe))

    def _due_in(self, seconds: float) -> None:
        self._look_due = min(self._look_due, time.monotonic() + seconds)


def _busy(reconcilers: Mapping[str, Reconciler]) -> set[str]:
    return {name for name, reconciler in reconcilers.items() if reconciler.release}


def _expire(workspace: Workspace, instances: Sequence[AppInstance]) -> None:
    for instance in instances:
        with suppress(KubeplanError, OSError):  # the look reports it for the apps that it concerns
            expire(workspace, instance)
