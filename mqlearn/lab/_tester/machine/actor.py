"""An actor: a pretend process, whose thread stops before each step until it is told to move.

A dead one is unwound by SystemExit, which passes `except Exception` and ends a thread in silence.
It must be SystemExit itself: for a subclass, a thread prints a traceback.
"""

import sys
import threading
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from queue import SimpleQueue
from random import Random
from types import FrameType
from typing import Any, NamedTuple, NoReturn, TypeVar

from mqlearn.connection import RedisClient
from mqlearn.lab._tester.machine.clock import Clock
from mqlearn.lab._tester.machine.events import (
    Blocked,
    Command,
    Crash,
    Event,
    Fault,
    Happening,
    LostReply,
    Point,
    ReadClock,
    Side,
    Site,
    Sleep,
    Step,
)
from mqlearn.lab._tester.machine.footprint import Footprint, Shared, Things, Touches
from mqlearn.lab._tester.machine.helpers import Helpers
from mqlearn.lab._tester.machine.polling import FoundPolling, Polling

S = TypeVar("S", bound=Step)
MOST_STEPS = 2000  # of one actor in one run, not counting polls
_MOST_REFUSALS = 20  # a dead process that tries to act more often than this is in a loop
_this_thread = threading.local()


@dataclass
class Stage:
    """What the actors of one run have in common."""

    clock: Clock
    pool: object  # the connections to the Redis under test
    touches: Touches  # of the step that is running
    faults: dict[Point, Fault]
    polls: set[Hashable] | None  # None if nobody else could end a poll, so that it need not stand
    clock_reads_are_steps: bool = False  # so that a freeze can come on either side of one
    alone: bool = False  # with nobody to take turns with, an actor stops only if it has to wait
    events: list[Event] = field(default_factory=list)
    era: int = 0
    # What has been waited for with a timeout. A freeze races with whoever would end such a wait.
    awaited: set[Hashable] = field(default_factory=set)


class Wait(NamedTuple):
    """Why an actor cannot move: it needs one of `on` to change, or the clock to reach `until`."""

    on: Things = frozenset()
    until: float | None = None
    asleep: bool = False
    polling: bool = False

    def times_out_by(self, now: float) -> bool:
        return not (self.asleep or self.polling) and self.until is not None and self.until <= now


class WouldBlock(Exception):
    """A step cannot be taken yet. If `timeout` runs out first, it ends as `timed_out`."""

    def __init__(self, timed_out: Step, timeout: float | None) -> None:
        self.timed_out, self.timeout = timed_out, timeout


class ReplyLost(Exception):
    """The step was taken, and its caller is not to know."""


class Actor:
    r: RedisClient
    db: Any

    def __init__(self, name: str, number: int, stage: Stage) -> None:
        self.name, self.number, self.stage = name, number, stage
        self.role, self.process = name, number
        self.alive = True
        self.crashed = self.used_another_redis = self.threads_raced = self.found_polling = False
        self.result: Any = None
        self.error: BaseException | None = None
        self.injected_error: Exception | None = None
        # A worker that blocks with no timeout is not stuck, only idle. It leaves that call.
        self.leaves_endless_waits = self.left_an_endless_wait = False
        self.next_step: Event | None = None
        self.wait: Wait | None = None
        self.timed_out = False
        self.touched = Touches()  # in this move
        self.polling = None if stage.polls is None else Polling(stage.polls)
        self.dice = Random(number) if stage.clock.stands_still else None
        self.draws = 0  # the random choices that Redis has made for it
        # The machine and the actor take turns, by way of these two.
        self.go: SimpleQueue[None] = SimpleQueue()
        self.stopped: SimpleQueue[bool] = SimpleQueue()  # True when it has ended
        self.helpers = Helpers(stage.clock, lambda: self.stopped.put(False))
        self.lock = threading.RLock()  # held by whichever of its threads is at a step
        self.thread = threading.current_thread()
        self.steps_taken: Counter[bool] = Counter()  # by `Point.in_main_thread`
        self._refusals = 0

    # Its threads.

    @staticmethod
    def current() -> "Actor | None":
        return getattr(_this_thread, "actor", None)

    @property
    def in_main_thread(self) -> bool:
        return threading.current_thread() is self.thread

    def start(self, main: Callable[["Actor"], object]) -> None:
        self.thread = threading.Thread(target=self._live, args=[main], name=self.name, daemon=True)
        self.thread.start()

    def _live(self, main: Callable[["Actor"], object]) -> None:
        _this_thread.actor = self
        try:
            self.result = main(self)
        except BaseException as error:
            if self.alive:  # what the dead raise as they unwind is of no account
                self.error = error
        finally:
            self.stopped.put(True)

    def start_helper(self, thread: Any, start: Callable[[threading.Thread], None]) -> None:
        run = thread.run

        def run_as_helper() -> None:
            _this_thread.actor = self
            try:
                run()
            except SystemExit:
                pass  # it has died with its actor
            finally:
                self.helpers.pause()

        thread.run = run_as_helper
        self.helpers.start(thread, start)

    # Its steps.

    def step(self, step: S, subject: Hashable, take: Callable[[], S]) -> S:
        """Stop until it is our move, and then `take` the step, and return it with its outcome.

        `subject` tells apart the steps that one line of code can take, such as by their keys.
        """
        self.require_alive()
        if self.helpers.has_the_turn is threading.current_thread():
            return self._step_at_once(take)
        if not self.in_main_thread:
            self.helpers.pause()
        if not self.lock.acquire(blocking=False):
            self.threads_raced = True
            self.lock.acquire()
        try:
            if not self.in_main_thread and self.stage.clock.stands_still:
                self.helpers.let_settle(self.thread)
            self.require_alive()
            return self._step_in_turn(step, subject, take)
        finally:
            self.lock.release()

    def sleep(self, seconds: float) -> None:
        until = self.stage.clock.ahead + seconds
        self.step(Sleep(seconds), None, lambda: Sleep(seconds, self.stage.clock.ahead < until))

    def idle(self, seconds: float) -> None:
        """Unlike a sleep, this is no step, and always lasts its time."""
        self._stand(Wait(until=self._in(seconds)))

    def read_clock(self) -> None:
        def take() -> ReadClock:
            self.stage.touches.reads.add(Shared.CLOCK)
            return ReadClock()

        if self.stage.clock_reads_are_steps and self.in_main_thread and self.alive:
            self.step(ReadClock(), None, take)

    def _step_in_turn(self, step: S, subject: Hashable, take: Callable[[], S]) -> S:
        main, site = self.in_main_thread, site_of_caller()
        before = Point(self.number, self.steps_taken[main], "before", main)
        event = self.next_step = Event(step, self.name, self.role, site, point=before)
        if self.stage.faults.get(before) == "crash":
            self._crash("before", event)
        # Code objects are slow to hash, so they go by their ids.
        identity = (*[(id(code), offset) for code, offset in site], subject)
        self._stand(self._wait_before(step, identity))
        step, footprint = self._take_when_possible(event, take)
        reply = step.reply if isinstance(step, Command) else None
        if self.polling and self.polling.note(identity, footprint, reply):
            return step
        self.steps_taken[main] += 1
        event = self._record(event, step, footprint)
        fault = self.stage.faults.get(before._replace(side="after"))
        if fault == "crash":
            self._crash("after", event)
        if fault == "lost-reply" and isinstance(step, Command):
            self._record(event._replace(point=None), LostReply())
            raise ReplyLost
        return step

    def _wait_before(self, step: Step, identity: Hashable) -> Wait | None:
        if self.polling:
            try:
                must_stand = self.polling.must_stand_before(identity)
            except FoundPolling:
                self.found_polling = True
                self._die()
            if identity in self.polling.polls:
                self.polling.owe(step.seconds if isinstance(step, Sleep) else 0)
                if not must_stand:
                    return None
                return Wait(self.polling.watches, self._in(self.polling.pause()), polling=True)
        return Wait(until=self._in(step.seconds), asleep=True) if isinstance(step, Sleep) else None

    def _take_when_possible(self, event: Event, take: Callable[[], S]) -> tuple[S, Footprint]:
        wait = None
        while True:
            blocked = None
            try:
                step = take()
            except WouldBlock as error:
                blocked = error
            finally:
                footprint = self.stage.touches.take()
                self.touched.add(footprint)
            if not blocked:
                return step, footprint
            endless = blocked.timeout is None
            if wait is None:
                self._record(event, Blocked(blocked.timed_out, endless), footprint)
                timeout = 0 if endless and self.leaves_endless_waits else blocked.timeout
                wait = Wait(footprint.reads - {Shared.CLOCK}, self._in(timeout))
                self.stage.awaited |= frozenset() if endless else wait.on
            self._stand(wait)
            if self.timed_out and endless:
                self.alive, self.left_an_endless_wait = False, True
                raise SystemExit
            if self.timed_out:
                return blocked.timed_out, Footprint(footprint.reads)  # type: ignore[return-value]

    def _step_at_once(self, take: Callable[[], S]) -> S:
        """A helper whose rest is over needs no leave: nobody else can move just now."""
        try:
            step = take()
        except WouldBlock as blocked:
            step = blocked.timed_out  # type: ignore[assignment]
        footprint = self.stage.touches.take()
        self.touched.add(footprint)
        self._record(Event(step, self.name, self.role, site_of_caller()), step, footprint)
        return step

    def _stand(self, wait: Wait | None) -> None:
        self.wait, self.timed_out = wait, False
        if wait or not self.stage.alone or self.steps_taken.total() > MOST_STEPS:
            self.stopped.put(False)
            self.go.get()
        self.require_alive()
        if wait:
            self.touched.reads |= wait.on | {Shared.CLOCK}
            if wait.asleep:
                self.touched.writes.add(Shared.WHO_IS_AWAKE)

    def _in(self, seconds: float | None) -> float | None:
        if seconds is None:
            return None
        self.touched.reads.add(Shared.CLOCK)
        return self.stage.clock.ahead + seconds

    def _record(self, like: Event, what: Happening, footprint: Footprint | None = None) -> Event:
        event = like._replace(what=what, footprint=footprint or Footprint(), era=self.stage.era)
        self.stage.events.append(event)
        return event

    # Its end.

    def _crash(self, side: Side, event: Event) -> NoReturn:
        self.note_crash(side, event)
        self._die()

    def note_crash(self, side: Side, event: Event) -> None:
        self.crashed = True
        self._record(event._replace(point=None), Crash(side, event.what))  # type: ignore[arg-type]

    def _die(self) -> NoReturn:
        self.alive = False
        self.helpers.dismiss()
        raise SystemExit

    def kill(self) -> None:
        """Allow no more actions. If it is standing at a step, that step raises SystemExit."""
        self.alive = self.left_an_endless_wait = False
        self.helpers.dismiss()
        self.go.put(None)

    def require_alive(self) -> None:
        if self.alive:
            return
        self._refusals += 1
        if self._refusals > _MOST_REFUSALS:
            _raise_in_the_except_block()
        raise SystemExit


def site_of_caller() -> Site:
    calls = []
    frame: FrameType | None = sys._getframe(2)
    while frame:
        calls.append((frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return tuple(calls)


def _raise_in_the_except_block() -> None:
    """End a loop that catches everything and tries again, as `while True:` with `except:` does.

    A trace function, the hook that debuggers use, raises at the next line of the worker's code.
    That line belongs to the `except` block, which its own `try` does not protect.
    """

    def raise_exit(frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            raise SystemExit
        return raise_exit

    frame: FrameType | None = sys._getframe()
    while frame:
        if not frame.f_globals.get("__name__", "").startswith(("redis.", "mqlearn.", "threading")):
            frame.f_trace = raise_exit
        frame = frame.f_back
    sys.settrace(lambda *_: None)
