"""Run loops behind a notebook cell, and leave no thread behind."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def background(loop: Callable[[threading.Event], object], *names: str) -> Iterator[threading.Event]:
    """Run `loop(stop)` in a thread for each of `names`, or in one thread named "worker".

    When the block ends, by an error or an interrupt too, `stop` is set and the threads are waited
    for. So `loop` must return soon after `stop.is_set()`. If it raised, the block raises that.
    """
    stop = threading.Event()
    errors: list[BaseException] = []

    def run() -> None:
        try:
            loop(stop)
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=run, name=n, daemon=True) for n in names or ["worker"]]
    try:
        for thread in threads:
            thread.start()
        yield stop
    finally:
        stop.set()
        for thread in threads:
            if thread.is_alive():
                thread.join()
        if errors:
            raise errors[0]


def wait_until(condition: Callable[[], object], timeout: float = 30) -> None:
    """Return once `condition()` is true, or raise TimeoutError. Prefer an Event, if any."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() >= deadline:
            raise TimeoutError(f"the condition was still false after {timeout} s")
        time.sleep(0.005)
