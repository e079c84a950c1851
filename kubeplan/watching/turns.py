"""Lets a few apps work at a time. With a hundred at once, their threads do little but contend."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

_AT_ONCE = 3
_LONGEST_TURN = 3.0


class Turns:
    def __init__(self) -> None:
        self._free = threading.Semaphore(_AT_ONCE)

    @contextmanager
    def taken(self) -> Iterator[None]:
        """An app that takes long carries on, but no longer keeps the next one waiting."""
        once = threading.Lock()

        def give_up() -> None:
            if once.acquire(blocking=False):
                self._free.release()

        self._free.acquire()
        timer = threading.Timer(_LONGEST_TURN, give_up)
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            give_up()
