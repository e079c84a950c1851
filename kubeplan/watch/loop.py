"""Keeps the follower of Git, and one reconciler for each app."""

import gc
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from kubeplan.config.instance import AppInstance
from kubeplan.watch.follower import Follower
from kubeplan.watch.heartbeat import Heartbeat
from kubeplan.watch.informers import Informers
from kubeplan.watch.reconciler import Reconciler, Shared
from kubeplan.watch.report import Report, log
from kubeplan.watch.roster import Roster
from kubeplan.watch.selection import Selection
from kubeplan.watch.watched_secrets import WatchedSecrets
from kubeplan.workspace.wiring import Workspace
from planner.model.catalog import CONFIG_MAPS
from planner.model.errors import InvalidInputError
from planner.model.record import Record
from planner.model.unexpected import one_line
from planner.record.writer import ID_LABEL

_CONFIG_SECONDS = 1.0
_STOP_SECONDS = 20.0


class Watcher:
    """The main loop of `watch`: it reloads the config, and wakes the reconcilers."""

    def __init__(self, workspace: Workspace, selection: Selection, interval: float, timeout: float) -> None:
        self.config_error: str | None = None
        self.secrets = WatchedSecrets(lambda: [each.setting for each in self._reconcilers.values()], self._mask_again)
        shared = Shared(interval, timeout, on_survey=self._surveyed, on_release=self._released, secrets=self.secrets)
        self._roster = Roster(workspace, selection, shared)
        self._follower = Follower(self._roster, interval)
        self._stop = workspace.run.cancellation
        self._informers = Informers(self._object_changed, self._stop)
        self._heartbeat = Heartbeat()
        self._missed = self._reload_again = False

    @property
    def workspace(self) -> Workspace:
        return self._roster.workspace

    @property
    def _reconcilers(self) -> Mapping[str, Reconciler]:
        return self._roster.reconcilers

    @property
    def watched(self) -> list[tuple[AppInstance, Report]]:
        def shown(reconciler: Reconciler) -> Report:
            report = reconciler.report
            if stall := reconciler.stall() or self._follower.stall():
                return report.unchecked(stall)
            return report if report.is_complete else replace(report, checked_at=None)

        return [(each.setting[1], shown(each)) for each in self._reconcilers.values()]

    @property
    def reports(self) -> list[Report]:
        return [report for _, report in self.watched]

    @property
    def fleet_file(self) -> Path | None:
        """The fleet plan that waits for approvals."""
        return self._follower.fleet_file

    def stalls(self) -> list[str]:
        """A line for each loop that is stuck or dead."""
        stalls = {name: reconciler.stall() or self._follower.stall() for name, reconciler in self._reconcilers.items()}
        stalls = stalls or {"the look at Git": self._follower.stall()}
        stalls["the config"] = self._heartbeat.stall(self.workspace.config.settings.watch.stuck_after)
        return [f"{name}: {stall}" for name, stall in stalls.items() if stall]

    def run(self) -> None:
        gc.set_threshold(20_000)  # a short command can leave its garbage, and this one cannot
        gc.freeze()  # the modules stay, so no collection needs to go through them
        text = self._config_text()
        self._adopt(self.workspace)
        self._follower.thread.start()
        while not (self._stop.wait(_CONFIG_SECONDS) or self._roster.refusal):
            with self._heartbeat.working():
                previous, text = text, self._config_text()
                if text != previous or self._reload_again:
                    self._reload()
            if self._missed:  # many streams catch up at once, and one look serves them all
                self._missed = False
                self.wake_all()
        self._stop.set()
        self._follower.wake()
        deadline = time.monotonic() + _STOP_SECONDS
        for wait in (*(each.wait_for_its_pass for each in self._reconcilers.values()), self._follower.thread.join):
            wait(max(0.0, deadline - time.monotonic()))
        if self._roster.refusal:
            raise self._roster.refusal
        log("stopped")

    def wake_all(self, *, git: bool = False) -> None:
        for reconciler in self._reconcilers.values():
            reconciler.wake()
        if git:
            self._follower.wake(fetch=True)

    def _config_text(self) -> bytes | None:
        with suppress(OSError):
            return self.workspace.config.file.read_bytes()
        return None

    def _reload(self) -> None:
        try:
            workspace = self.workspace.reloaded()
            workspace.clusters.refresh_credentials()
            self._adopt(workspace)
            self.config_error, self._reload_again = None, False
        except Exception as error:  # whatever it is, the apps must go on
            # Unlike a fault in the text, this may pass with no edit.
            self._reload_again = not isinstance(error, InvalidInputError)
            before, self.config_error = self.config_error, one_line(error)
            if self.config_error != before:
                log(f"the config is broken, so the last good one stays: {self.config_error}")

    def _adopt(self, workspace: Workspace) -> None:
        self._roster.take_up_config(workspace)
        self._follower.wake(fetch=True)

    def _mask_again(self) -> None:
        for reconciler in self._reconcilers.values():
            reconciler.mask_again()

    def _released(self) -> None:
        self._follower.note_release()

    def _surveyed(self, instance: AppInstance, record: Record) -> None:
        self._cover(instance, record)
        if reconciler := self._reconcilers.get(instance.app.id):
            before, pending = reconciler.report.survey.record, reconciler.report.pending
            # Someone else has applied, so what Git asks of the app has changed.
            if before.uid and before.head.release != record.head.release and (pending.held or not pending.plan):
                self._follower.wake()

    def _cover(self, instance: AppInstance, record: Record) -> None:
        cluster, entries = self.workspace.cluster(instance), record.index.release_objects()
        self._informers.cover(cluster, CONFIG_MAPS, [instance.app.record_namespace], ID_LABEL)  # for holds and applies
        for kind in {(entry.api_version, entry.key.kind) for entry in entries}:
            if resource := cluster.catalog().by_version.get(kind):
                self._informers.cover(
                    cluster, resource, {entry.key.namespace for entry in entries if entry.key.kind == kind[1]}
                )

    def _object_changed(self, applyset_id: str | None) -> None:
        self._missed |= applyset_id is None
        for reconciler in self._reconcilers.values():
            if reconciler.setting[1].app.applyset_id == applyset_id:
                reconciler.wake()
