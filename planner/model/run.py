"""How long work reports progress, is cancelled and spreads over threads."""

import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import Literal, TypeVar

from msgspec import Struct, field
from msgspec.structs import replace

from planner.model.errors import CancelledError
from planner.model.workers import Workers

T = TypeVar("T")
R = TypeVar("R")

AppState = Literal["queued", "running", "done", "done earlier", "unchanged", "failed", "not started"]


class Event(Struct, frozen=True):
    """One report of progress.

    `stage` starts a stretch of `total` units, `tick` ends one unit, and `step` ends one that is worth a line.
    In a fleet, `state` tells that an app has reached the `AppState` in its message.
    """

    kind: Literal["stage", "tick", "step", "waiting", "warning", "state"]
    message: str = ""
    total: int | None = None
    app: str = ""  # its id, where one run works on several


class Terminal:
    """The terminal, of which a process has one. Run a program that may prompt within `lend()`.

    A live display sets `lend` to something that hides it meanwhile.
    """

    def __init__(self) -> None:
        self.lend: Callable[[], AbstractContextManager[None]] = nullcontext


TERMINAL = Terminal()


class Run(Struct, frozen=True):
    """The observer and the cancellation of one command's work."""

    observer: Callable[[Event], None] = lambda event: None
    cancellation: threading.Event = field(default_factory=threading.Event)

    def about(self, app: str) -> "Run":
        """The same run, whose events name an app."""
        return Run(lambda event: self.observer(replace(event, app=app)), self.cancellation)

    def only_warnings(self) -> "Run":
        return Run(lambda event: self.observer(event) if event.kind == "warning" else None, self.cancellation)

    def stage(self, message: str, total: int | None = None) -> None:
        self.check()
        self.observer(Event("stage", message, total))

    def warn(self, message: str) -> None:
        self.observer(Event("warning", message))

    def check(self) -> None:
        """Raises if the run was cancelled."""
        if self.cancellation.is_set():
            raise CancelledError

    def sleep(self, seconds: float) -> None:
        self.cancellation.wait(seconds)
        self.check()

    def map(self, work: Callable[[T], R], items: Iterable[T], *, counted: bool = False, waits: bool = False) -> list[R]:
        """Does the work for each item on several threads, and returns the results in order.

        After a failure no new item starts; those under way finish, and then it is raised. `waits` says that the work
        is mostly a wait for a server.
        """

        def one(item: T) -> R:
            self.check()
            result = work(item)
            if counted:
                self.observer(Event("tick"))
            return result

        listed = list(items)
        return Workers(one, listed, waits=waits).results() if listed else []
