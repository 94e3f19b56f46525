"""Run somebody's code under a time limit, with no fork and no signals: Windows has neither."""

import ctypes
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")
_LOCK_HANDLING = (threading.Condition.__enter__.__code__, threading.Condition.__exit__.__code__)


class TimeLimitExceeded(Exception):
    """The code was still running. `stack` says where, outermost call first."""

    def __init__(self, stack: traceback.StackSummary) -> None:
        super().__init__("the time limit was reached")
        self.stack = stack


def run_limited(function: Callable[[], T], seconds: float, ask_to_end: Callable[[], object]) -> T:
    """Return what `function` returns, or raise what it raises, unless it overruns `seconds`.

    It runs in a thread. On an overrun or an interrupt, `ask_to_end` is called, and the thread is
    stopped if it does not then end by itself.
    """
    thread, outcome = start_thread(function)
    try:
        deadline = time.monotonic() + seconds
        # Short waits, because Ctrl-C does not end a long one on Windows.
        while not wait([outcome], timeout=min(0.1, seconds)).done:
            if time.monotonic() >= deadline:
                raise TimeLimitExceeded(stack_of(thread))
    except BaseException:
        ask_to_end()
        thread.join(0.05)
        stop_threads([thread])
        raise
    thread.join()
    return outcome.result()


def start_thread(
    function: Callable[[], T], name: str | None = None
) -> tuple[threading.Thread, Future[T]]:
    """Run `function` in a new thread. The future gets what it returns or raises."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread, outcome


def stack_of(thread: threading.Thread) -> traceback.StackSummary:
    frame = sys._current_frames().get(thread.ident or 0)
    return traceback.extract_stack(frame) if frame else traceback.StackSummary()


def stop_threads(threads: Iterable[threading.Thread], patience: float = 0.5) -> None:
    """Raise SystemExit inside each thread, and wait `patience` seconds for it to end.

    A thread sees the exception only when it next runs Python code. One that stays blocked is left,
    idle, until the process ends.
    """
    threads = list(threads)
    for thread in threads:
        thread.join(0.002)  # one that is ending anyway can end in peace
    deadline = time.monotonic() + patience
    # More than once, because a bare `except:` swallows the first.
    while (alive := [t for t in threads if t.is_alive()]) and time.monotonic() < deadline:
        for thread in alive:
            if not _is_handling_a_lock(thread):
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
                )
        alive[0].join(0.02)


def _is_handling_a_lock(thread: threading.Thread) -> bool:
    """An exception in the middle of taking or releasing a lock would leave it locked for ever."""
    frame = sys._current_frames().get(thread.ident or 0)
    return frame is not None and frame.f_code in _LOCK_HANDLING
