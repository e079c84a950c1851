"""One app's own loop, which surveys it, heals it and applies what it is handed, so that no app can stall another."""

import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec import Struct, field
from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.drift.survey import Survey, survey
from kubeplan.watch.automation import backoff
from kubeplan.watch.declared_settings import as_applied
from kubeplan.watch.fights import Fights
from kubeplan.watch.heartbeat import Heartbeat
from kubeplan.watch.lanes import Alarms, Lane
from kubeplan.watch.report import Report, log
from kubeplan.watch.sync import Release, Sync
from kubeplan.watch.watched_secrets import WatchedSecrets
from kubeplan.workspace.wiring import Workspace
from planner.model.errors import LockedError, StalePlanError
from planner.model.record import Record
from planner.model.run import Event
from planner.model.unexpected import one_line
from planner.policy.windows import ClosedError
from providers.system.once import Once

_SOON, _WHILE_HELD = 2.0, 5.0
_END_TURN_AFTER = 2.0  # after this long, an apply that waits for health lets the next app start


class Shared(Struct, frozen=True):
    """What all the reconcilers of one watcher have in common."""

    interval: float
    timeout: float
    on_survey: Callable[[AppInstance, Record], None]
    on_release: Callable[[], None]  # however it ended
    secrets: WatchedSecrets
    alarms: Alarms = field(default_factory=Alarms)
    lanes: Once = field(default_factory=Once)

    def lane_for(self, instance: AppInstance, *, is_an_event: bool) -> Lane:
        """Apart, so that healing never queues behind a round of releases, nor any app behind a cluster that is down."""
        return self.lanes.get((instance.config.context, is_an_event), Lane)


class Setback(Struct, frozen=True):
    """A release that did not succeed. It may have left no trace in the record."""

    declared: str
    error: str | None  # None if it lost a race to another applier
    until: float


class Reconciler:
    def __init__(self, workspace: Workspace, instance: AppInstance, shared: Shared) -> None:
        self.setting = workspace, instance  # replaced whole when the config changes
        self.report = Report(Survey(instance.app))
        self.release: Release | None = None  # from when it is handed over until it has ended
        self.setback: Setback | None = None
        self.retired = self._ended = False
        self._shared = shared
        self._fights = Fights()
        self._mutex, self._passing = threading.Lock(), threading.Lock()
        self._has_a_turn = False  # it waits in a lane, or is at work
        self._is_woken = False  # since its turn began
        self._due = 0.0
        self._failures = 0  # releases in a row
        self._crashes = 0  # passes in a row that an exception cut short
        self._heartbeat = Heartbeat()
        self._told: object = None
        self._health = "healthy"  # as last logged; a healthy start needs no line
        self._telling = threading.Lock()

    def wake(self) -> None:
        with self._mutex:
            self._is_woken = True
            if self._is_wanted and not self._has_a_turn:
                is_an_event = time.monotonic() < self._due and not self.release
                self._shared.lane_for(self.setting[1], is_an_event=is_an_event).add(self._take_turn)
                self._has_a_turn = True

    def mask_again(self) -> None:
        """There are more secrets to hide, and what the last survey quotes from the cluster may hold one."""
        found = self.report.survey
        if found.changes or found.held_changes or (found.objects and found.health != "healthy"):
            self.wake()

    def wait_for_its_pass(self, seconds: float) -> None:
        if self._passing.acquire(timeout=seconds):
            self._passing.release()

    def hand(self, release: Release) -> None:
        self.release = release
        self.wake()

    @property
    def has_work(self) -> bool:
        """Whether it has a release that is queued or being written. One that has come to a wait costs nothing."""
        return bool(self.release and not self.report.applying)

    def tell(self) -> None:
        """Logs the app's state and its health, where they have changed."""
        with self._telling:
            name, report = self.setting[1].app.id, replace(self.report)
            if self.retired:
                return
            if report.is_complete and report.gist != self._told:
                self._told = report.gist
                log(f"{name}: {'; '.join([report.sync, *report.messages])}")
            if report.survey.objects is not None and report.survey.health != self._health:
                self._health = report.survey.health
                log(f"{name}: its health is now {report.health_in_words}")

    def stall(self) -> str | None:
        """Why the loop is not running, if it is stuck or dead."""
        if self._ended and self._is_wanted:
            return "its loop has ended"
        return self._heartbeat.stall(self.setting[0].config.settings.watch.stuck_after)

    @property
    def _is_wanted(self) -> bool:
        return not self.retired and not self.setting[0].run.cancellation.is_set()

    def _take_turn(self, turn_ended: threading.Event) -> None:
        with self._mutex:
            self._is_woken = False
        try:
            self._try_a_pass(turn_ended)
            self.tell()
        except BaseException:
            self._ended = True
            raise
        finally:
            turn_ended.set()
        with self._mutex:
            self._has_a_turn, is_woken = False, self._is_woken
        if is_woken:
            self.wake()
        elif self._is_wanted:
            self._shared.alarms.set(self.wake, self._due)

    def _try_a_pass(self, turn_ended: threading.Event) -> None:
        try:
            with self._passing, self._heartbeat.working():
                self._run_pass(turn_ended)
        except Exception as error:  # whatever it is, the loop must go on
            if self._is_wanted:
                self._note_crash(error)

    def _note_crash(self, error: Exception) -> None:
        self.report.note_crash(one_line(error))
        self._crashes += 1
        self._due = time.monotonic() + min(backoff(self._crashes), self._shared.interval)

    def _run_pass(self, turn_ended: threading.Event) -> None:
        workspace, instance = self.setting
        started = time.monotonic()
        if started >= self._due:
            self._due = started + self._shared.interval

        def observe(event: Event) -> None:
            self._heartbeat.beat()
            if event.kind == "waiting" and self.release:
                self.report.applying = f"its apply waits for {event.message}"
            if event.kind == "waiting" and time.monotonic() - started > _END_TURN_AFTER:
                turn_ended.set()
            workspace.run.observer(event)

        if self._is_wanted:
            pool = self._shared.secrets.pool
            observed = workspace.reporting_to(replace(workspace.run, observer=observe))
            self._reconcile(observed.with_secret_pool(pool), instance)
            if self._shared.secrets.pool is not pool:
                self.mask_again()

    def _reconcile(self, workspace: Workspace, instance: AppInstance) -> None:
        report = self.report
        sync = Sync(workspace, instance, report, self._shared.timeout)
        if report.survey.error:  # someone may have logged in again
            workspace.clusters.refresh_credentials()
        if release := self.release:
            self._apply(sync, release)
        # A discovered app is judged by the settings in its record, which only the survey reads.
        latest = instance
        instance = as_applied(workspace.config, latest, report.survey.record)
        found = survey(workspace, instance, health=True)
        if (applied := as_applied(workspace.config, latest, found.record)) != instance:
            instance, found = applied, survey(workspace, applied, health=True)
        sync, unhealed = replace(sync, instance=instance), None
        if found.changes and instance.config.sync.self_heal and not self.release:  # one just handed over goes first
            unhealed = self._guarded(lambda: sync.heal(found, self._fights))[1]
            found = survey(workspace, instance, health=True)
        self._shared.secrets.note(workspace, instance, found)
        if not found.error:
            self._shared.on_survey(instance, found.record)
        report.survey, report.checked_at, report.unhealed, report.crash = found, datetime.now(UTC), unhealed, None
        report.fight = report.fight if found.changes else None
        report.counts["reconciled"] += 1
        if found.error:
            self._due_in(backoff(1))
        if found.holds:  # nothing tells of their end
            self._due_in(_WHILE_HELD)
        self._crashes = 0

    def _apply(self, sync: Sync, release: Release) -> None:
        try:
            has_worked, error = self._guarded(lambda: sync.release(release))
            self._failures = self._failures + 1 if error else 0
            pause = min(backoff(self._failures) if error else _SOON, self._shared.interval)
            self.setback = None if has_worked else Setback(release.declared, error, time.monotonic() + pause)
            if error:
                log(f"{sync.instance.app.id}: {release.plan.operation} failed: {error}")
        finally:
            self.release = self.report.applying = None
            self._shared.on_release()

    def _due_in(self, seconds: float) -> None:
        self._due = min(self._due, time.monotonic() + seconds)

    def _guarded(self, work: Callable[[], None]) -> tuple[bool, str | None]:
        """Runs the work, and returns whether it worked and what went wrong. To lose a race is no failure."""
        try:
            work()
        except (LockedError, StalePlanError, ClosedError):
            self._due_in(_SOON)
            return False, None
        except Exception as error:  # whatever it is, the loop must go on
            self.setting[0].run.check()
            self.report.counts["failed"] += 1
            return False, one_line(error)
        return True, None
