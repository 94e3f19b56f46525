"""Run loops behind a notebook cell, and leave no thread behind."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

from mqlearn._support.threads import start_thread
from mqlearn._support.time_limit import location_of, stop_threads

_SLICE = 0.1  # short waits, because Ctrl-C does not end a long one on Windows
_SLOW_TO_STOP = 5
_GRACE_AFTER_INTERRUPT = 1

Loops = dict[threading.Thread, Future[object]]
# The loops of the `background` blocks that this thread is inside.
_around: ContextVar[tuple[Loops, ...]] = ContextVar("around", default=())


@contextmanager
def background(loop: Callable[[threading.Event], object], *names: str) -> Iterator[threading.Event]:
    """Run `loop(stop)` in a thread for each of `names`, or in one thread named "worker".

    When the block ends, `stop` is set and the threads are waited for. So `loop` must return soon
    after `stop.is_set()`; after an interrupt, one that does not is ended. If it raised, the block
    raises that.
    """
    stop = threading.Event()
    loops: Loops = {}
    outer = _around.get()
    try:
        for name in names or ["worker"]:
            thread, outcome = start_thread(partial(loop, stop), name)
            loops[thread] = outcome
        _around.set((*outer, loops))
        yield stop
    finally:
        stop.set()
        _around.set(outer)
        if isinstance(sys.exception(), KeyboardInterrupt):
            _end(loops)
        else:
            _wait_for(loops)
            _raise_first_error(loops)


def _wait_for(loops: Loops) -> None:
    slices = 0
    try:
        while wait(loops.values(), _SLICE).not_done:
            slices += 1
            if slices == _SLOW_TO_STOP / _SLICE:
                late = [location_of(thread) for thread in loops if not loops[thread].done()]
                print(
                    f"Still waiting for {' and '.join(late)}. A loop must return once `stop` is "
                    "set. Interrupt the kernel to end it.",
                    file=sys.stderr,
                )
    except KeyboardInterrupt:
        _end(loops)
        raise
    for thread in loops:
        thread.join()


def _end(loops: Loops) -> None:
    try:
        wait(loops.values(), _GRACE_AFTER_INTERRUPT)
    finally:
        stop_threads(loops)


def _raise_first_error(loops: Loops) -> None:
    errors = [error for o in loops.values() if o.done() and (error := o.exception()) is not None]
    if errors:
        # A thread that a barrier let down is not the one that went wrong.
        raise min(errors, key=lambda error: isinstance(error, threading.BrokenBarrierError))


def raise_background_error() -> None:
    """For a wait to call: what it waits for will never come from a loop that has raised."""
    for loops in _around.get():
        _raise_first_error(loops)


def wait_until(condition: Callable[[], object], timeout: float = 30) -> None:
    """Return once `condition()` is true, or raise TimeoutError. Prefer an Event, if any."""
    deadline = time.monotonic() + timeout
    while not condition():
        raise_background_error()
        if time.monotonic() >= deadline:
            raise TimeoutError(f"the condition was still false after {timeout} s")
        time.sleep(0.005)
