"""A simulated clock. Its threads run one at a time, and time passes only while they all sleep."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from mqlearn._support.swapping import swap
from mqlearn._support.time_limit import end_if_asked, shielded, stop_threads, whereabouts

OPENING_TIME = 1_800_000_000  # what time.time() says as a day begins
_LONGEST_TURN = 10  # real seconds
_one_clock_at_a_time = threading.Lock()


class Killed(BaseException):
    """The process is gone, or the day is over. No `except Exception` catches it."""


class Sleeper(threading.Thread):
    """One thread of the simulation. `role` says whose code it runs."""

    def __init__(self, clock: "Clock", function: Callable[[], object], role: str) -> None:
        super().__init__(name=role, daemon=True)
        self.clock, self.role, self._function = clock, role, function
        self.turn = threading.Semaphore(0)
        self.steps_left = float("inf")  # until it is killed

    def run(self) -> None:
        _here.clock = self.clock
        self.turn.acquire()
        try:
            with suppress(Killed):
                self.check_alive()
                self._function()
        except Exception as error:
            self.clock.error = error
        finally:
            self.clock.turn.release()

    def check_alive(self) -> None:
        if self.clock.is_over or self.steps_left <= 0:
            raise Killed


class _Here(threading.local):
    clock: "Clock | None" = None


_here = _Here()


class Clock:
    def __init__(self) -> None:
        self.now = 0.0
        self.is_over = False
        self.error: Exception | None = None
        self.turn = threading.Semaphore(0)
        self._alarms: dict[Sleeper, tuple[float, int]] = {}
        self._in_order = itertools.count()

    def me(self) -> Sleeper | None:
        """The calling thread, if it is one of this clock's."""
        thread = threading.current_thread()
        return thread if isinstance(thread, Sleeper) and thread.clock is self else None

    def start(self, function: Callable[[], object], role: str) -> Sleeper:
        sleeper = Sleeper(self, function, role)
        self._set_alarm(sleeper, 0)
        sleeper.start()
        return sleeper

    def sleep(self, seconds: float) -> None:
        if seconds < 0:
            raise ValueError("sleep length must be non-negative")
        me = self.me()
        assert me
        me.check_alive()
        self._set_alarm(me, max(seconds, 0.001))  # a loop that polls must let time pass
        self.turn.release()
        me.turn.acquire()
        me.check_alive()

    def wake(self, sleeper: Sleeper) -> None:
        if sleeper in self._alarms:
            self._set_alarm(sleeper, 0)

    def run(self, until: float) -> None:
        """Give each thread its turn when it is due, and then end them all."""
        threads = []
        try:
            while self._alarms and not self.error:
                due = min(self._alarms, key=self._alarms.__getitem__)
                if self._alarms[due][0] > until:
                    break
                threads = [due]
                self.now, _ = self._alarms.pop(due)
                self._give_a_turn(due)
        finally:
            self.is_over = True
            threads += self._alarms
            for sleeper in threads:
                sleeper.turn.release()
                sleeper.join(0.1)
            stop_threads(threads)
        self.now = until
        if self.error:
            raise self.error

    @contextmanager
    def in_force(self, namespaces: Iterable[dict[str, Any]] = ()) -> Iterator[None]:
        """Make `time` read this clock, for the calling thread and the clock's own."""
        if _here.clock:
            yield
            return
        with _one_clock_at_a_time, shielded(), ExitStack() as undo:
            swaps = [(time, name, _reading(name)) for name in ("time", "monotonic", "perf_counter")]
            swap([*swaps, (time, "sleep", _sleeping(time.sleep))], namespaces, undo)
            _here.clock = self
            undo.callback(setattr, _here, "clock", None)
            yield

    def _set_alarm(self, sleeper: Sleeper, seconds: float) -> None:
        self._alarms[sleeper] = (round(self.now + seconds, 6), next(self._in_order))

    def _give_a_turn(self, sleeper: Sleeper) -> None:
        end_if_asked()
        sleeper.turn.release()
        for _ in range(20 * _LONGEST_TURN):
            if self.turn.acquire(timeout=0.05):
                return
            end_if_asked()
        raise TimeoutError(
            f"{whereabouts(sleeper)} neither slept nor finished. The shop's clock is simulated, "
            "so wait with time.sleep, and not on a thread, a lock or a blocking pop."
        )


def _reading(name: str) -> Callable[[], float]:
    real = getattr(time, name)
    return lambda: OPENING_TIME + _here.clock.now if _here.clock else real()


def _sleeping(real: Callable[[float], None]) -> Callable[[float], None]:
    def sleep(seconds: float) -> None:
        clock = _here.clock
        return clock.sleep(seconds) if clock and clock.me() else real(seconds)

    return sleep
