"""Give the threads under test their own surroundings: above all, a clock that can be moved on.

While a test runs, a few functions are replaced by stand-ins. Each looks at who is calling, and for
any other thread or any other fakeredis does just what the original does.
"""

import logging
import os
import random
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import redis
from redis.commands.core import Script

from mqlearn._support.swapping import swap
from mqlearn.lab._tester.machine.actor import Actor
from mqlearn.lab._tester.machine.clock import Clock

# These look at the clock only for their own records, so their looks are not steps.
_BYSTANDERS = ("redis.", "logging", "mqlearn.lab.")
_one_test_at_a_time = threading.RLock()


class _FakeRedisClock(threading.local):
    clock: Clock | None = None


_fakeredis = _FakeRedisClock()


@contextmanager
def fakeredis_on(clock: Clock) -> Iterator[None]:
    """Make fakeredis read `clock`, for the commands that this thread sends during the block."""
    _fakeredis.clock = clock
    try:
        yield
    finally:
        _fakeredis.clock = None


@contextmanager
def stand_ins(namespaces: Iterable[dict[str, Any]]) -> Iterator[None]:
    """Put the stand-ins in place, also for names that came by `from time import ...`."""
    with _one_test_at_a_time, ExitStack() as undo:
        made = [(owner, name, make(getattr(owner, name))) for owner, name, make in _STAND_INS]
        swap(made, namespaces, undo)
        yield


def _clock(name: str, in_nanoseconds: bool = False) -> Callable[[Any], Any]:
    def make(original: Callable[[], float]) -> Any:
        def now() -> float:
            caller = sys._getframe(1).f_globals.get("__name__", "")
            if caller.startswith("fakeredis"):
                clock = _fakeredis.clock
            elif actor := Actor.current():
                clock = actor.stage.clock
                if caller == "redis.lock" or not caller.startswith(_BYSTANDERS):
                    actor.read_clock()
            else:
                clock = None
            if clock is None:
                return original()
            return round(clock.read(name) * 10**9) if in_nanoseconds else clock.read(name)

        return now

    return make


def _sleep(original: Callable[[float], None]) -> Any:
    def sleep(seconds: float) -> None:
        actor = Actor.current()
        if not actor or seconds < 0:
            original(seconds)
        elif actor.in_main_thread:
            actor.sleep(seconds)
        elif actor.stage.clock.stands_still:
            actor.helpers.rest(seconds)
        else:
            original(seconds)  # a heartbeat that took no time to sleep would race ahead

    return sleep


def _wait(original: Callable[..., bool]) -> Any:
    def wait(event: threading.Event, timeout: float | None = None) -> bool:
        actor = Actor.current()
        if not actor or not actor.stage.clock.stands_still or event.is_set():
            return original(event, timeout)
        if not actor.in_main_thread and timeout is not None:
            actor.helpers.rest(timeout, event)
        elif actor.helpers.any_alive():
            return original(event, timeout)  # one of them may be about to set it
        elif timeout is not None:
            actor.sleep(max(timeout, 0))
        while timeout is None and not event.is_set():
            actor.sleep(1)  # only another actor can set it, and that one needs its turn
        return event.is_set()

    return wait


def _set(original: Callable[[threading.Event], None]) -> Any:
    def set_event(event: threading.Event) -> None:
        original(event)
        if actor := Actor.current():
            actor.helpers.end_rests(event)

    return set_event


def _start(original: Callable[[threading.Thread], None]) -> Any:
    def start(thread: threading.Thread) -> None:
        if actor := Actor.current():
            actor.start_helper(thread, original)
        else:
            original(thread)

    return start


def _urandom(original: Callable[[int], bytes]) -> Any:
    # Tokens and ids must differ from actor to actor, but not from one run to its replay.
    def urandom(size: int) -> bytes:
        actor = Actor.current()
        return actor.dice.randbytes(size) if actor and actor.dice else original(size)

    return urandom


def _log(original: Callable[[logging.Logger, logging.LogRecord], None]) -> Any:
    # A worker that catches everything would log each crash as a failed task. The dead log nothing.
    def handle(logger: logging.Logger, record: logging.LogRecord) -> None:
        actor = Actor.current()
        if not actor or actor.alive:
            original(logger, record)

    return handle


def _call_script(original: Callable[..., Any]) -> Any:
    # A script remembers the client that registered it, which in a notebook is not the one under
    # test. Left alone, it would work on the notebook's Redis.
    def call(script: Script, keys: Any = None, args: Any = None, client: Any = None) -> Any:
        on_a_pipeline = hasattr(script.registered_client, "command_stack")
        if client is None and not on_a_pipeline and (actor := Actor.current()):
            client = actor.r
        return original(script, keys, args, client)

    return call


def _get_connection(original: Callable[..., Any]) -> Any:
    def get_connection(pool: redis.ConnectionPool, *args: Any, **options: Any) -> Any:
        if (actor := Actor.current()) and pool is not actor.stage.pool:
            actor.used_another_redis = True
        return original(pool, *args, **options)

    return get_connection


_STAND_INS: list[tuple[Any, str, Callable[[Any], Any]]] = [
    (time, "time", _clock("time")),
    (time, "time_ns", _clock("time", in_nanoseconds=True)),
    (time, "monotonic", _clock("monotonic")),
    (time, "monotonic_ns", _clock("monotonic", in_nanoseconds=True)),
    (time, "sleep", _sleep),
    (threading.Event, "wait", _wait),
    (threading.Event, "set", _set),
    (threading.Thread, "start", _start),
    (os, "urandom", _urandom),
    (random, "_urandom", _urandom),  # where `secrets` gets its bytes
    (logging.Logger, "handle", _log),
    (Script, "__call__", _call_script),
    (redis.ConnectionPool, "get_connection", _get_connection),
]
