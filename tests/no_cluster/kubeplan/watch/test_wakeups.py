import pytest

from kubeplan.watch.wakeups import Wakeups


@pytest.mark.parametrize(("ended", "until"), [(100.5, 102.5), (110, 150), (200, 260)])
def test_the_end_of_a_release_is_put_off_by_what_the_last_look_cost(ended, until):
    wakeups = Wakeups()
    wakeups.note_look(100, ended)
    assert wakeups.put_off_until() == 0
    wakeups.note_release()
    assert wakeups.put_off_until() == until


def test_a_push_is_never_put_off():
    wakeups = Wakeups()
    wakeups.note_look(100, 110)
    wakeups.note_release()
    wakeups.ask()
    assert wakeups.put_off_until() == 0


@pytest.mark.parametrize("wake", [Wakeups.ask, Wakeups.note_release])
def test_a_request_outlasts_a_wait_and_one_look_serves_all(wake):
    wakeups = Wakeups()
    wake(wakeups)
    wake(wakeups)
    wakeups.wait(3600)
    assert wakeups.take()
    assert not wakeups.take()
