"""Stand-ins for clocks and for random numbers."""

import datetime
import os
import random
import time
from collections.abc import Callable
from types import MethodType
from typing import Any

from mqlearn._support.frames import OUR_MODULES
from mqlearn.lab._simulator.events import ReadClock
from mqlearn.lab._simulator.footprint import Shared
from mqlearn.lab._simulator.stand_ins.registry import (
    NOT_UNDER_TEST,
    OWN_WORKER,
    STAND_INS,
    caller,
    make_stand_in,
    stands_in_for,
    unbindable,
)
from mqlearn.lab._simulator.thread import Thread, current

# These read the clock only for their own records, so those reads are not steps.
_NO_STEP = ("redis.", "logging", "asyncio", "concurrent", "mqlearn.lab.", *NOT_UNDER_TEST)
_BUSY_WAIT_READS = 100
_BETWEEN_ORIGINS = 100_000  # seconds, from one process's `monotonic` to the next one's


def _read(thread: Thread, monotonic: bool = False) -> float:
    scheduler, process, module = thread.scheduler, thread.process, caller()[0]
    if not thread.unwinding and (module == "redis.lock" or not module.startswith(_NO_STEP)):
        is_a_librarys = module.startswith(("redis.", "threading", *OUR_MODULES))
        scheduler.clocks_read.add("monotonic" if monotonic and not is_a_librarys else "time")
        _note_clock_read(thread, can_matter=not module.startswith(OWN_WORKER))
    world = scheduler.world
    if not monotonic:
        return float(world.epoch + world.now + process.clock_error)
    has_an_origin = not (scheduler.facts and scheduler.facts.shares_monotonic_clock)
    return float(world.uptime + world.now + _BETWEEN_ORIGINS * process.number * has_an_origin)


def _note_clock_read(thread: Thread, can_matter: bool) -> None:
    scheduler = thread.scheduler

    def take() -> ReadClock:
        scheduler.world.touches.reads.add(Shared.CLOCK)
        return ReadClock()

    thread.clock_reads += 1
    if can_matter:
        scheduler.touched.reads.add(Shared.CLOCK)
    scheduler.world.now += scheduler.step_takes / 100
    if thread.clock_reads > _BUSY_WAIT_READS:
        # A loop that only watches the clock would wait for ever, if the clock waited for it.
        thread.sleep(0)
        thread.clock_reads = _BUSY_WAIT_READS
    elif can_matter and scheduler.clock_reads_are_steps:
        thread.step(ReadClock(), None, take)


def _also_in_a_step(owner: Any, name: str, simulated: Any, in_a_step: Any) -> None:
    """fakeredis needs these too, as it runs a command."""
    original = getattr(owner, name)
    outside = make_stand_in(owner, original, simulated)

    def stand_in(*args: Any, **kwargs: Any) -> Any:
        if thread := current.thread:
            return simulated(thread, original, *args, **kwargs)
        return (in_a_step if current.world else outside)(*args, **kwargs)

    STAND_INS.append((owner, name, unbindable(stand_in)))


def _server_time() -> float:
    return float(current.world.epoch + current.world.now)


_also_in_a_step(time, "time", lambda thread, _: _read(thread), _server_time)
stands_in_for(time, "time_ns")(lambda thread, _: round(_read(thread) * 10**9))
stands_in_for(time, "monotonic", "perf_counter")(lambda thread, _: _read(thread, True))
stands_in_for(time, "monotonic_ns", "perf_counter_ns")(lambda t, _: round(_read(t, True) * 10**9))


@stands_in_for(time, "gmtime", "localtime", "ctime")
def _calendar_time(thread: Thread, original: Any, seconds: float | None = None) -> Any:
    return original(_read(thread) if seconds is None else seconds)


@stands_in_for(time, "strftime")
def _strftime(thread: Thread, original: Any, format: str, *moment: Any) -> Any:
    return original(format, *(moment or [time.localtime()]))


@stands_in_for(time, "sleep")
def _sleep(thread: Thread, original: Any, seconds: float) -> None:
    if seconds < 0:
        raise ValueError("sleep length must be non-negative")
    thread.sleep(float(seconds))


def _class_method(owner: type, name: str, at: Callable[..., Any]) -> None:
    original = vars(owner)[name]

    def stand_in(kind: Any, *args: Any, **kwargs: Any) -> Any:
        if thread := current.thread:
            return at(kind, _read(thread), *args, **kwargs)
        return original.__get__(None, kind)(*args, **kwargs)

    STAND_INS.append((owner, name, classmethod(stand_in)))


_class_method(datetime.date, "today", lambda kind, now: kind.fromtimestamp(now))
_class_method(datetime.datetime, "now", lambda kind, now, tz=None: kind.fromtimestamp(now, tz))
_class_method(
    datetime.datetime,
    "utcnow",
    lambda kind, now: kind.fromtimestamp(now, datetime.UTC).replace(tzinfo=None),
)


class _FixedDraws(random.Random):
    """Every draw is the same share of the way from its lowest value to its highest."""

    luck = 0.0

    def random(self) -> float:
        return self.luck

    def _randbelow(self, n: int) -> int:
        return int(n * self.luck)


def _stand_in_for_random(name: str) -> None:
    def draw_for_redis(*args: Any, **kwargs: Any) -> Any:
        """Two actors that draw from one set get the same member, which is the unlucky case."""
        actor = current.step_of
        if actor:
            actor.draws += 1
        return getattr(random.Random(actor.draws if actor else 0), name)(*args, **kwargs)

    def draw(thread: Thread, _: object, *args: Any, **kwargs: Any) -> Any:
        rng = thread.rng
        if thread.scheduler.luck is not None:
            rng = _FixedDraws(0)
            rng.luck = thread.scheduler.luck
        return getattr(rng, name)(*args, **kwargs)

    _also_in_a_step(random, name, draw, draw_for_redis)


for _name in random.__all__:
    if isinstance(getattr(getattr(random, _name), "__self__", None), random.Random):
        _stand_in_for_random(_name)


@stands_in_for(random.Random, "seed")
def _seed(thread: Thread, original: Any, rng: Any, a: Any = None, version: int = 2) -> None:
    MethodType(original, rng)(thread.rng.getrandbits(64) if a is None else a, version)


@stands_in_for(os, "urandom")  # where `uuid4` and `secrets` get their bytes
def _urandom(thread: Thread, original: Any, size: int) -> bytes:
    return thread.rng.randbytes(size)
