"""One applier at a time, by a Lease that is renewed while it works."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta

from planner.diff.managers import NEUTRAL_MANAGER
from planner.model.catalog import LEASES
from planner.model.errors import ApiError, KubeplanError, LockedError, UnavailableError
from planner.model.objects import Doc, dig
from planner.ports import World
from planner.record.writes import write_own

LEASE_SECONDS = 30
_RENEW_SECONDS = 1.0
# A holder that cannot renew stops writing well before anyone may replace it.
_TRUSTED_SECONDS = 20


class LockLostError(KubeplanError):
    def __init__(self, app: str) -> None:
        super().__init__(f"this run lost the lock on {app} and stopped writing")


def holder_of_lock(world: World) -> str | None:
    return _living_holder(world, _read(world))


def _read(world: World) -> Doc | None:
    return world.cluster.get(LEASES, world.app.record_namespace, world.app.record_name)


def _identity(lease: Doc | None) -> str:
    return dig(lease, "spec", "holderIdentity") or ""


def _token(identity: str) -> str:
    return identity.rpartition("#")[2]


def _living_holder(world: World, lease: Doc | None) -> str | None:
    identity, renewed = _identity(lease), dig(lease, "spec", "renewTime")
    if not identity or not renewed:
        return None
    seconds = dig(lease, "spec", "leaseDurationSeconds") or LEASE_SECONDS
    if world.cluster.now() > datetime.fromisoformat(renewed) + timedelta(seconds=seconds):
        return None
    return None if world.processes.died_here(_token(identity)) else identity.rpartition("#")[0] or identity


class Lock:
    def __init__(self, world: World, token: str) -> None:
        self._world = world
        self._identity = f"{world.operator}#{token}"
        self._stop = threading.Event()
        self._lost = False
        self._renewed = time.monotonic()
        self._lease = self._acquire()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)
        self._renewer.start()

    def check(self) -> None:
        """Call before every write."""
        if self._lost or time.monotonic() - self._renewed > _TRUSTED_SECONDS:
            raise LockLostError(self._world.app.id)

    def release(self) -> None:
        self._stop.set()
        self._renewer.join()
        with suppress(ApiError, UnavailableError):
            lease = _read(self._world)
            if lease and _identity(lease) == self._identity:
                self._world.cluster.delete(LEASES, lease)
            self._world.processes.forget(_token(self._identity))

    def _acquire(self) -> Doc:
        app, processes = self._world.app, self._world.processes
        lease = _read(self._world)
        holder = _living_holder(self._world, lease)
        if holder is None:
            try:
                name = {"name": app.record_name, "namespace": app.record_namespace}
                acquired = self._write(lease["metadata"] if lease else name)
                if processes.died_here(dead := _token(_identity(lease))):
                    processes.forget(dead)
                return acquired
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
        processes.forget(_token(self._identity))
        raise LockedError(
            f"{app.id} is locked by {holder or 'another apply'}",
            hint="Try again when it has finished. The lock of a run that died elsewhere ends within"
            f" {LEASE_SECONDS} seconds.",
        )

    def _write(self, metadata: Doc) -> Doc:
        cluster = self._world.cluster
        now = cluster.now().strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": self._identity, "leaseDurationSeconds": LEASE_SECONDS, "renewTime": now}
        body = {"apiVersion": LEASES.api_version, "kind": LEASES.kind, "metadata": metadata, "spec": spec}
        return write_own(cluster, LEASES, body, NEUTRAL_MANAGER, lambda live: _identity(live) == self._identity)

    def _keep_renewing(self) -> None:
        while not self._stop.wait(_RENEW_SECONDS):
            started = time.monotonic()
            try:
                self._lease = self._write(self._lease["metadata"])
                self._renewed = started
            except ApiError:
                self._lost = True
                return
            except KubeplanError:
                continue


@contextmanager
def locked(world: World) -> Iterator[Lock]:
    token = secrets.token_hex(16)
    with world.processes.alive_as(token):
        lock = Lock(world, token)
        try:
            yield lock
        finally:
            lock.release()
