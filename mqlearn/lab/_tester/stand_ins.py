"""Give the threads under test their own surroundings: above all, a clock that can be moved on.

While a test runs, a few functions are replaced by stand-ins. Each looks at who is calling, and for
any other thread or any other fakeredis does just what the original does.
"""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

from redis.commands.core import Script

from mqlearn.connection import RedisClient

_TICKS_PER_SECOND = {"time": 1, "monotonic": 1, "time_ns": 10**9, "monotonic_ns": 10**9}
_one_test_at_a_time = threading.RLock()


@dataclass(frozen=True)
class Surroundings:
    """What a thread under test has in place of the real thing."""

    client: RedisClient = None
    seconds_ahead: Callable[[], float] = lambda: 0
    sleep: Callable[[float], None] | None = None
    alive: Callable[[], bool] = lambda: True


class _FakeRedisClock(threading.local):
    # Set only during a command to the Redis under test. fakeredis runs it in the same thread.
    seconds_ahead: float = 0


fakeredis_clock = _FakeRedisClock()
_under_test: dict[threading.Thread, Surroundings] = {}
_REAL_WORLD = Surroundings()


def surround_this_thread(surroundings: Surroundings) -> None:
    _under_test[threading.current_thread()] = surroundings


def _here() -> Surroundings:
    return _under_test.get(threading.current_thread(), _REAL_WORLD)


@contextmanager
def stand_ins(functions: Iterable[object]) -> Iterator[None]:
    """Put the stand-ins in place, also for names that came by `from time import ...`."""
    with _one_test_at_a_time, ExitStack() as undo:
        swaps = {name: _clock(getattr(time, name), n) for name, n in _TICKS_PER_SECOND.items()}
        swaps["sleep"] = _sleep(time.sleep)
        by_original = {id(getattr(time, name)): swap for name, swap in swaps.items()}
        for function in functions:
            namespace = getattr(function, "__globals__", {})
            for name, value in list(namespace.items()):
                if id(value) in by_original:
                    namespace[name] = by_original[id(value)]
                    undo.callback(namespace.__setitem__, name, value)
        undo.enter_context(patch.multiple(time, **swaps))
        for owner, method, stand_in in (
            (Script, "__call__", _call_script(Script.__call__)),
            (threading.Thread, "start", _start(threading.Thread.start)),
            (logging.Logger, "handle", _log(logging.Logger.handle)),
        ):
            undo.enter_context(patch.object(owner, method, stand_in))
        undo.callback(_under_test.clear)
        yield


def _clock(original: Callable[[], float], ticks_per_second: int) -> Any:
    def now() -> float:
        if sys._getframe(1).f_globals.get("__name__", "").startswith("fakeredis"):
            ahead = fakeredis_clock.seconds_ahead
        else:
            ahead = _here().seconds_ahead()
        value = original()
        return value + type(value)(ahead * ticks_per_second)

    return now


def _sleep(original: Callable[[float], None]) -> Any:
    def sleep(seconds: float) -> None:
        (_here().sleep or original)(seconds)

    return sleep


def _start(original: Callable[[threading.Thread], None]) -> Any:
    # A worker's heartbeat thread shares its clock. Its sleeps stay real, or it would race ahead.
    def start(thread: threading.Thread) -> None:
        if _here() is not _REAL_WORLD:
            _under_test[thread] = replace(_here(), sleep=None)
        original(thread)

    return start


def _log(original: Callable[[logging.Logger, logging.LogRecord], None]) -> Any:
    # A worker that catches everything would log each crash as a failed task. The dead log nothing.
    def handle(logger: logging.Logger, record: logging.LogRecord) -> None:
        if _here().alive():
            original(logger, record)

    return handle


def _call_script(original: Callable[..., Any]) -> Callable[..., Any]:
    # A script remembers the client that registered it, which in a notebook is not the one under
    # test. Left alone, it would work on the notebook's Redis.
    def call(script: Script, keys: Any = None, args: Any = None, client: Any = None) -> Any:
        on_a_pipeline = hasattr(script.registered_client, "command_stack")
        if client is None and not on_a_pipeline:
            client = _here().client
        return original(script, keys, args, client)

    return call
