import threading
import time

import pytest

from planner.model import workers
from planner.model.run import Run
from planner.model.workers import WORKERS


def test_results_keep_the_order_of_their_items():
    last_is_done = threading.Event()

    def work(number):
        if number == 0:
            assert last_is_done.wait(60)
        elif number == 99:
            last_is_done.set()
        return number * 2

    assert Run().map(work, range(100)) == list(range(0, 200, 2))


def test_work_that_waits_gets_every_thread():
    all_have_come = threading.Barrier(WORKERS)

    places = Run().map(lambda _: all_have_come.wait(60), range(WORKERS))

    assert sorted(places) == list(range(WORKERS))


def test_work_that_is_known_to_wait_begins_on_every_thread(monkeypatch):
    monkeypatch.setattr(workers, "_LOOK_SECONDS", 600)
    all_have_come = threading.Barrier(WORKERS)

    places = Run().map(lambda _: all_have_come.wait(60), range(WORKERS), waits=True)

    assert sorted(places) == list(range(WORKERS))


def test_work_that_computes_stays_on_one_thread(monkeypatch):
    monkeypatch.setattr(time, "process_time", lambda: time.perf_counter() * 1000)

    def work(_):
        time.sleep(0.01)
        return threading.get_ident()

    assert len(set(Run().map(work, range(20)))) == 1


def test_after_a_failure_nothing_starts_and_what_is_under_way_finishes():
    all_have_come, started, finished = threading.Barrier(WORKERS), [], []

    def work(number):
        started.append(number)
        all_have_come.wait(60)
        if number == 0:
            raise ValueError("the first failed")
        time.sleep(0.5)
        finished.append(number)

    with pytest.raises(ValueError, match="the first failed"):
        Run().map(work, range(100))

    assert (sorted(started), sorted(finished)) == (list(range(WORKERS)), list(range(1, WORKERS)))
