"""Spreads work over as many threads as help it.

Python runs one thread at a time, so more of them help only work that waits, for a cluster or for a program. Work that
does not wait, as when a fleet is planned from its caches, is a quarter slower on eight threads than on one.
"""

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Generic, TypeVar

WORKERS = 8
_LOOK_SECONDS = 0.015  # the kernel counts a running thread's time in steps of a few milliseconds
_IDLE, _BUSY = 0.5, 0.75  # shares of the time that the process spends computing

T = TypeVar("T")
R = TypeVar("R")


class Workers(Generic[T, R]):
    """Calls in all the threads whenever the process is idle, and lets them go while it is busy.

    It begins with one, unless the work is known to wait.
    """

    def __init__(self, work: Callable[[T], R], items: Sequence[T], *, waits: bool = False) -> None:
        self._work, self._items = work, items
        self._mutex = threading.Lock()
        self._taken = 0
        self._none_to_start = threading.Event()
        self._wanted = min(WORKERS, len(items)) if waits else 1
        self._results: dict[int, R] = {}
        self._failures: list[BaseException] = []

    def results(self) -> list[R]:
        """After a failure no new item starts; those under way finish, and then it is raised."""
        with ThreadPoolExecutor(WORKERS) as pool:
            try:
                self._supervise(pool)
            finally:
                self._none_to_start.set()
        if self._failures:
            raise self._failures[0]
        return [self._results[index] for index in range(len(self._items))]

    def _supervise(self, pool: ThreadPoolExecutor) -> None:
        running: dict[int, Future[None]] = {}
        while True:
            began, computed = time.perf_counter(), time.process_time()
            for rank in range(self._wanted):
                if rank not in running or running[rank].done():
                    running[rank] = pool.submit(self._drain, rank)
            if self._none_to_start.wait(_LOOK_SECONDS):
                return
            share = (time.process_time() - computed) / (time.perf_counter() - began)
            wanted = WORKERS if share < _IDLE else self._wanted * 2 if share < _BUSY else self._wanted // 4
            self._wanted = max(1, min(wanted, WORKERS, len(self._items)))

    def _drain(self, rank: int) -> None:
        while rank < self._wanted and (index := self._take()) is not None:
            try:
                self._results[index] = self._work(self._items[index])
            except BaseException as failure:
                self._failures.append(failure)
                self._none_to_start.set()

    def _take(self) -> int | None:
        with self._mutex:
            if self._none_to_start.is_set():
                return None
            self._taken += 1
            if self._taken == len(self._items):
                self._none_to_start.set()
            return self._taken - 1
