"""What asks the follower for a new look at Git, and how long that may be put off."""

import threading

_REST_FOR_EACH_SECOND = 4  # of the last look
_LONGEST_REST = 60.0


class Wakeups:
    """A look plans every app. One after each release of a large round would take longer than the releases do."""

    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._event = threading.Event()
        self._is_asked = self._has_released = False
        self._rested_at = 0.0

    def ask(self) -> None:
        with self._mutex:
            self._is_asked = True
            self._event.set()

    def note_release(self) -> None:
        with self._mutex:
            self._has_released = True
            self._event.set()

    def note_look(self, started: float, ended: float) -> None:
        self._rested_at = ended + min(_REST_FOR_EACH_SECOND * (ended - started), _LONGEST_REST)

    def wait(self, seconds: float) -> None:
        """Ends early for anything that has come since the last wait."""
        self._event.wait(seconds)
        self._event.clear()

    def put_off_until(self) -> float:
        """Until when the look can wait while releases are under way; 0 unless only a release's end asks for it."""
        with self._mutex:
            return self._rested_at if self._has_released and not self._is_asked else 0.0

    def take(self) -> bool:
        """Whether anything asks for a look. What comes after this call asks for the next."""
        with self._mutex:
            is_wanted = self._is_asked or self._has_released
            self._is_asked = self._has_released = False
            self._event.clear()
            return is_wanted
