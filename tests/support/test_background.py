import threading

import pytest

from mqlearn.lab import background, wait_until


def test_an_interrupt_stops_every_thread(no_thread_left):
    ended = []

    def loop(stop):
        stop.wait()
        ended.append(threading.current_thread().name)

    with pytest.raises(KeyboardInterrupt), background(loop, "till", "office"):
        raise KeyboardInterrupt
    assert sorted(ended) == ["office", "till"]


def test_an_error_in_a_thread_reaches_the_cell():
    with pytest.raises(ZeroDivisionError), background(lambda stop: 1 / 0):
        pass


def test_wait_until_gives_up():
    with pytest.raises(TimeoutError, match="still false"):
        wait_until(lambda: False, timeout=0)
