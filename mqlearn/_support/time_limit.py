"""Run somebody's code under a time limit, with no fork and no signals: Windows has neither."""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from mqlearn._support.frames import own_frames

_LOCK_HANDLING = (threading.Condition.__enter__.__code__, threading.Condition.__exit__.__code__)
_TIME_TO_TIDY_UP = 10
_throwing = threading.Lock()
_shielded: dict[threading.Thread, bool] = {}  # whether each has been asked to end


class TimeLimitExceeded(Exception):
    """The code was still `computing`, or else waiting. `stack` says where, outermost call first."""

    def __init__(self, stack: traceback.StackSummary, computing: bool) -> None:
        super().__init__("the time limit was reached")
        self.stack, self.computing = stack, computing


def stack_of(thread: threading.Thread) -> traceback.StackSummary:
    return stack_at(thread.ident or 0)


def stack_at(ident: int) -> traceback.StackSummary:
    frame = sys._current_frames().get(ident)
    return traceback.extract_stack(frame) if frame else traceback.StackSummary()


def location_of(thread: threading.Thread) -> str:
    """Name a thread, and the learner's line that it is on."""
    lines = [f" (in {frame.name}, at `{frame.line}`)" for frame in own_frames(stack_of(thread))]
    return f"the thread {thread.name!r}{''.join(lines[:1])}"


@contextmanager
def shielded() -> Iterator[None]:
    """Keep `stop_threads` out of a block that changes things and has to put them back.

    The thread is only asked to end. It does so at its next `end_if_asked`, or after the block.
    """
    me = threading.current_thread()
    if me in _shielded:
        yield
        return
    try:
        with _throwing:
            _shielded[me] = False
        yield
        end_if_asked()
    finally:
        with _throwing:
            _shielded.pop(me, None)


def end_if_asked() -> None:
    if _shielded.get(threading.current_thread()):
        raise SystemExit


def stop_threads(threads: Iterable[threading.Thread], timeout: float = 0.5) -> None:
    """Raise SystemExit inside each thread, and wait `timeout` seconds for it to end.

    A thread sees the exception only when it next runs Python code. One that stays blocked is left,
    idle, until the process ends.
    """
    threads = list(threads)
    for thread in threads:
        thread.join(0.002)  # one that is ending anyway can end in peace
    began = time.monotonic()
    # More than once, because a bare `except:` swallows the first.
    while alive := [thread for thread in threads if thread.is_alive()]:
        tidying_up = any(thread in _shielded for thread in alive)
        if time.monotonic() >= began + timeout + _TIME_TO_TIDY_UP * tidying_up:
            break
        for thread in alive:
            _throw_exit(thread)
        alive[0].join(0.02)


def _throw_exit(thread: threading.Thread) -> None:
    with _throwing:
        if thread in _shielded:
            _shielded[thread] = True
        else:
            raise_exit_in(thread.ident or 0)


def raise_exit_in(ident: int) -> None:
    frame = sys._current_frames().get(ident)
    # An exception in the middle of taking or releasing a lock would leave it locked for ever.
    if frame and frame.f_code not in _LOCK_HANDLING:
        exit = ctypes.py_object(SystemExit)
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(ident), exit)
