"""Stand-ins that make threads, locks, clocks and luck obey the scheduler. They are for good.

`threading` builds its events, conditions and semaphores from one kind of lock, and `queue` and
`concurrent.futures` build on those. So one pretend lock is enough for them all.
"""

import _thread
import datetime
import os
import queue
import random
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from mqlearn._support.frames import is_own
from mqlearn.lab._tester.machine.clock import Clock
from mqlearn.lab._tester.programs.process import Process
from mqlearn.lab._tester.programs.strand import Strand

_A_LOOK_AT_THE_CLOCK = 1e-6
_LOOKS_THAT_SHOW_WAITING = 100
_NO_REAL_PID = 2**30  # far above any system's, so that a signal sent to one reaches nobody


class Lock:
    """It goes to whoever has waited longest. Made outside a strand, it is a real lock."""

    def __new__(cls) -> Any:
        return super().__new__(cls) if Strand.current() else _thread.allocate_lock()

    def __init__(self) -> None:
        self._locked = False
        self._waiting: deque[Strand] = deque()

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        strand = Strand.current()
        if not self._locked:
            self._locked = True
            return True
        if not blocking or strand is None:
            return False
        self._waiting.append(strand)
        try:
            strand.rest(None if timeout < 0 else timeout)
        finally:
            handed_over = strand not in self._waiting
            if not handed_over:
                self._waiting.remove(strand)
        return handed_over

    def release(self) -> None:
        if not self._locked:
            raise RuntimeError("release unlocked lock")
        if self._waiting:
            self._waiting.popleft().wake()
        else:
            self._locked = False

    def locked(self) -> bool:
        return self._locked

    def _at_fork_reinit(self) -> None:
        self._locked = False  # libraries look for this method

    __enter__ = acquire

    def __exit__(self, *_: object) -> None:
        self.release()


def install(clock: Clock) -> None:
    replacements = [*_clocks(clock), *_locks(), *_threads(), *_surroundings()]
    for owner, name, stand_in in replacements:
        setattr(owner, name, stand_in)


Replacements = list[tuple[Any, str, Any]]


def _in_a_strand(owner: Any, name: str, stand_in: Callable[..., Any]) -> tuple[Any, str, Any]:
    """`stand_in` gets the strand first. Any other thread still gets the original."""
    original = getattr(owner, name)

    def either(*args: Any, **kwargs: Any) -> Any:
        strand = Strand.current()
        return stand_in(strand, *args, **kwargs) if strand else original(*args, **kwargs)

    return owner, name, either


def _clocks(clock: Clock) -> Replacements:
    def read(name: str) -> float:
        if strand := Strand.current():
            clock.ahead += _A_LOOK_AT_THE_CLOCK
            strand.clock_reads += 1
            # A loop that only watches the clock would wait for ever, if the clock waited for it.
            if strand.clock_reads > _LOOKS_THAT_SHOW_WAITING and _caller_is_own(depth=3):
                strand.rest(0)
        return clock.read(name)

    def now() -> float:
        return read("time")

    def monotonic() -> float:
        return read("monotonic")

    def sleep(strand: Strand, seconds: float) -> None:
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        strand.rest(seconds)

    class Moment(datetime.datetime):
        @classmethod
        def now(cls, tz: Any = None) -> Any:
            return cls.fromtimestamp(now(), tz)

        @classmethod
        def utcnow(cls) -> Any:
            return cls.now(datetime.UTC).replace(tzinfo=None)

    return [
        (time, "time", now),
        (time, "time_ns", lambda: round(read("time") * 1e9)),
        *((time, name, monotonic) for name in ("monotonic", "perf_counter")),
        (time, "monotonic_ns", lambda: round(read("monotonic") * 1e9)),
        (time, "perf_counter_ns", lambda: round(read("monotonic") * 1e9)),
        (threading, "_time", monotonic),  # these two imported it before we came
        (queue, "time", monotonic),
        (datetime, "datetime", Moment),
        _in_a_strand(time, "sleep", sleep),
    ]


def _locks() -> Replacements:
    return [
        (threading, "Lock", Lock),
        (threading, "_allocate_lock", Lock),
        # Python has a version of each of these in C, which would not use our lock.
        (threading, "_CRLock", None),
        (queue, "SimpleQueue", vars(queue)["_PySimpleQueue"]),
    ]


def _threads() -> Replacements:
    def strand_of(thread: threading.Thread) -> Strand | None:
        return vars(thread).get("mqlearn_strand")

    def start(_: Strand, thread: threading.Thread) -> None:
        process = Process.current()
        assert process
        if strand_of(thread):
            raise RuntimeError("threads can only be started once")
        vars(thread)["mqlearn_strand"] = process.start_thread(thread)

    def join(me: Strand, thread: threading.Thread, timeout: float | None = None) -> None:
        other = strand_of(thread)
        if other is None or other is me:
            raise RuntimeError("cannot join a thread that is not started, or is the current one")
        if not other.ended:
            other.joiners.append(me)
            me.rest(timeout)
            other.joiners.remove(me)

    def is_alive(_: Strand, thread: threading.Thread) -> bool:
        strand = strand_of(thread)
        return bool(strand and not strand.ended)

    def threads(_: Strand) -> list[threading.Thread]:
        process = Process.current()
        return [strand.thread for strand in process.strands] if process else []

    return [
        _in_a_strand(threading.Thread, "start", start),
        _in_a_strand(threading.Thread, "join", join),
        _in_a_strand(threading.Thread, "is_alive", is_alive),
        _in_a_strand(threading, "current_thread", lambda strand: strand.thread),
        _in_a_strand(threading, "enumerate", threads),
        _in_a_strand(threading, "active_count", lambda strand: len(threads(strand))),
    ]


def _surroundings() -> Replacements:
    real_pid = os.getpid()

    def getpid() -> int:
        process = Process.current()
        return _NO_REAL_PID + process.number if process and _caller_is_own(depth=2) else real_pid

    def urandom(strand: Any, size: int) -> Any:
        return strand.owner.dice.randbytes(size)

    def leave(_: Strand, status: int) -> None:
        raise SystemExit(status)

    return [
        (os, "getpid", getpid),
        # Tokens and ids must differ from process to process, but not from one check to the next.
        _in_a_strand(os, "urandom", urandom),
        _in_a_strand(random, "_urandom", urandom),
        _in_a_strand(os, "_exit", leave),
        # Only a real main thread may set a signal's handler, and no signal comes here anyway.
        _in_a_strand(signal, "signal", lambda *_: signal.SIG_DFL),
    ]


def _caller_is_own(depth: int) -> bool:
    return is_own(sys._getframe(depth).f_code.co_filename)
