"""Yields to a server that is overloaded: every thread pauses, and fewer requests are then sent at once."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf

_SUCCESSES_FOR_ONE_MORE = 50


class Throttle:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._allowed = inf
        self._under_way = 0
        self._paused_until = 0.0

    @contextmanager
    def turn(self, *, urgent: bool) -> Iterator[None]:
        """An urgent request keeps to a pause, and does not queue."""
        with self._changed:
            while (pause := self._paused_until - time.monotonic()) > 0 or not (
                urgent or self._under_way + 1 <= self._allowed
            ):
                self._changed.wait(pause if pause > 0 else None)
            self._under_way += 1
        try:
            yield
        finally:
            with self._changed:
                self._under_way -= 1
                self._allowed += 1 / _SUCCESSES_FOR_ONE_MORE
                self._changed.notify_all()

    def back_off(self, seconds: float) -> None:
        with self._changed:
            self._allowed = max(1.0, min(self._allowed, self._under_way + 1) / 2)
            self._paused_until = time.monotonic() + seconds
