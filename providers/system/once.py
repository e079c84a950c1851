"""Work that one run does once, however many threads ask for it."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")


class Once:
    def __init__(self) -> None:
        self._mutex = threading.Lock()
        self._results: dict[Hashable, Future[Any]] = {}

    def get(self, key: Hashable, work: Callable[[], T]) -> T:
        """Returns what the first call with this key returned, or raises what it raised."""
        with self._mutex:
            if is_first := key not in self._results:
                self._results[key] = Future()
            result: Future[T] = self._results[key]
        if is_first:
            try:
                result.set_result(work())
            except BaseException as error:
                result.set_exception(error)
        return result.result()
