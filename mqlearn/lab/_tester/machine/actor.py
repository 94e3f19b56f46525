"""An actor is whatever takes steps: a thread, an asyncio task, or a SUBSCRIBE on its way.

It asks for a step, and stands. When the machine moves it, it tries the step. If that would block,
it stands again, until something changes or its time is up.
"""

import math
import random
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from types import FrameType
from typing import Any, NamedTuple

from mqlearn.lab._tester.machine import events as kinds
from mqlearn.lab._tester.machine.errors import NoVerdict, TooManySteps
from mqlearn.lab._tester.machine.events import ActorId, Event, Point, Site, Step
from mqlearn.lab._tester.machine.footprint import (
    NO_FOOTPRINT,
    NOTHING,
    LockNumber,
    Shared,
    Taken,
    Things,
)
from mqlearn.lab._tester.machine.memory import Memory
from mqlearn.lab._tester.machine.polling import Polling

MOST_STEPS = 2000  # of one actor in one run, not counting polls
_LOCAL_STEP = 1 / 20  # what a step that stays inside its process counts for
_MOST_SHORT_SLEEPS = 2


@dataclass(eq=False)
class Process:
    """Its threads live and die together."""

    name: str
    number: int
    variables: Memory | None  # if it has its own; otherwise it shares everybody's
    locks: dict[int, Any]  # what is known of each lock, event and queue, by the object's id
    r: Any = None
    db: Any = None
    alive: bool = True
    crashed: bool = False
    frozen: bool = False
    threads: list[Any] = field(default_factory=list)  # those that have not ended
    main: Any = None
    thread_variables: Memory | None = None  # those that it has handed to its threads
    sessions: dict[Any, Any] = field(default_factory=dict)  # with Redis, by connection
    steps: int = 0
    loses_reply_of: int | None = None  # one of those steps
    injected_error: Exception | None = None
    clock_error: float = 0  # how far its own clock is ahead of the server's
    changed_at: float = 0  # when it last changed anything


class Wait(NamedTuple):
    """Why an actor cannot move: it needs one of `on` to change, or the clock to reach `until`."""

    on: Things = NOTHING
    until: float | None = None
    began: float = 0
    asleep: bool = False
    polling: bool = False


class WouldBlock(Exception):
    """A step cannot be taken yet. If `timeout` runs out first, it ends as `timed_out`.

    It is tried again when one of `on` changes, or else something that it read.
    """

    def __init__(self, timed_out: Step, timeout: float | None, on: Things = NOTHING) -> None:
        self.timed_out, self.timeout, self.on = timed_out, timeout, on


class Actor:
    def __init__(self, machine: Any, process: Process, id: ActorId, name: str) -> None:
        self.machine, self.process, self.id = machine, process, id
        self.name = self.column = self.role = name
        self.thread: Any = None  # the one that runs its code, if it has any
        self.next_step = Event(kinds.Start(), name, name)
        self.outcome: Any = None  # the step, once it has been taken
        self.wait: Wait | None = None
        self.waited: Wait | None = None  # the same, but it stays when the wait is over
        # A worker that blocks with no timeout is not stuck, only idle. It leaves that call.
        self.leaves_endless_waits = self.is_leaving = False
        self.blocked = self.timed_out = self.reply_lost = False
        self.notices_a_freeze = True  # if not, its wait ends when nobody else can move
        self.polling = None if machine.findings is None else Polling(machine.findings.polls)
        self.steps_taken = self.children = self.draws = self.locks_held = 0
        self.timeouts_in_a_row = 0
        self.steps_in_a_row = 0.0  # with no real wait between them
        self.noticed_at = 0.0  # when something that it polls last changed
        self._work_done = 0.0
        self._take: Callable[[], Step] | None = None
        self._identity: Hashable = None
        self._blocked_until: Wait | None = None
        self._short_sleeps = (-1, 0)  # an era, and how many it has cut short in that

    @cached_property
    def dice(self) -> random.Random:
        """Its luck differs from the others', but not from run to run."""
        return random.Random(hash((self.machine.seed, *self.id)))

    def child(self, kind: Callable[..., Any], column: str | None = None) -> Any:
        self.children += 1
        name = f"{self.name}/{self.children}"
        child = kind(self.machine, self.process, (*self.id, self.children), name)
        child.role, child.steps_in_a_row = self.role, self.steps_in_a_row + 1
        child.column = column or (name if self.machine.exhaustive else self.column)
        self.machine.touched.writes.add(("started", child.id))
        return child

    # Asking for a step.

    def ask(self, step: Step, subject: Hashable, take: Callable[[], Step]) -> None:
        """`subject` tells apart the steps that one line of code can take, such as by their keys."""
        machine, is_local = self.machine, isinstance(step, kinds.Sync | kinds.Start)
        point = None if is_local else Point(self.id, self.steps_taken, "before")
        site = site_of_caller() if machine.exhaustive or not is_local else ()
        self.next_step = Event(step, self.column, self.role, site, point=point)
        self._take, self.outcome, self._blocked_until = take, None, None
        self.blocked = self.timed_out = self.reply_lost = self.is_leaving = False
        if self._work_done > machine.most_steps:
            machine.stop(TooManySteps(self.next_step))
        if machine.faults and machine.faults.get(point) == "crash":
            machine.crash(self, "before")
            return
        if self.polling:
            # Code objects are slow to hash, so they go by their ids.
            self._identity = (*[(id(code), offset) for code, offset in site], subject)
        self.stand(self._wait_before(step))

    def ask_to_sleep(self, seconds: float) -> None:
        world = self.machine.world
        until, step = world.now + seconds, kinds.Sleep(seconds)
        self.ask(step, None, lambda: kinds.Sleep(seconds, cut_short=world.now < until - 1e-6))

    def ask_to_wait(self, seconds: float | None, on: Things = NOTHING) -> None:
        """This is no step, and its time is never cut short."""
        self._take, self.outcome, self.blocked, self.timed_out = None, None, False, False
        self.stand(self._for(seconds, on))

    def stand(self, wait: Wait | None) -> None:
        self.wait = self.waited = wait
        if self.process.alive:
            self.machine.standing[self.id] = self

    def _wait_before(self, step: Step) -> Wait | None:
        seconds = step.seconds if isinstance(step, kinds.Sleep) else None
        if self.polling:
            must_stand = self._must_stand(self.polling)
            if self._identity in self.polling.polls:
                self.polling.sleep_owed += seconds or 0
                if not must_stand:
                    return None
                return self._for(self.polling.pause(), self.polling.watches)._replace(polling=True)
        if seconds is not None:
            return self._for(seconds)._replace(asleep=self._may_cut_a_sleep_short())
        if not self.polling and self.steps_in_a_row > self.machine.busy_after:
            return self._for(0)  # the clock moves only while all wait, so a busy loop has to wait
        return None

    def _must_stand(self, polling: Polling) -> bool:
        try:
            return polling.must_stand_before(self._identity, self.locks_held > 0)
        except Exception as start_again:
            self.machine.stop(start_again)
            return False

    def _may_cut_a_sleep_short(self) -> bool:
        """A heartbeat's loop has no end, so only a main thread's sleeps can all be cut short."""
        era, count = self._short_sleeps
        self._short_sleeps = self.machine.era, count + 1 if era == self.machine.era else 1
        is_main = self is self.process.main
        return bool(self.polling) and (is_main or self._short_sleeps[1] <= _MOST_SHORT_SLEEPS)

    def _for(self, seconds: float | None, on: Things = NOTHING) -> Wait:
        now = self.machine.world.now
        if seconds is None or seconds == math.inf:
            return Wait(on, None, now)
        if self.notices_a_freeze:
            self.machine.touched.reads.add(Shared.CLOCK)
        return Wait(on, round(now + max(seconds, 0), 6), now)

    # Time.

    def due(self) -> float:
        """Return when its wait ends. A loop that keeps waking for nothing wakes ever less often."""
        wait = self.wait
        assert wait
        if wait.until is None:
            return math.inf
        hurry = self.steps_in_a_row - self.machine.busy_after
        if not (wait.polling or (not self.polling and (self.timeouts_in_a_row > 10 or hurry > 0))):
            return wait.until
        quiet = wait.began - (self.noticed_at if wait.polling else self.process.changed_at)
        stride = max(0.001, 0.05 * quiet, min(0.0005 * hurry, 0.03))
        stride = min(stride, 3600) if wait.polling else self.machine.stride(self, stride)
        return max(wait.until, round(wait.began + stride, 6))

    def end_wait(self, timed_out: bool) -> None:
        wait, self.wait, self.timed_out = self.wait, None, timed_out
        assert wait
        self.timeouts_in_a_row = self.timeouts_in_a_row + 1 if timed_out else 0
        if timed_out and wait.until is not None and wait.until - wait.began >= 0.01:
            self.steps_in_a_row = 0

    # Taking the step.

    @property
    def has_asked_for_a_step(self) -> bool:
        return self._take is not None

    @property
    def needs_no_choice(self) -> bool:
        """Whether it goes on at once, in a run that does not try every order."""
        is_local = isinstance(self.next_step.what, kinds.Sync | kinds.Start | kinds.Sleep)
        return is_local or self.blocked or self._take is None

    def take_step(self) -> bool:
        """Try the step, and say whether the actor's code can go on."""
        machine = self.machine
        del machine.standing[self.id]
        self.wait = None  # if it had one, it is a sleep that is cut short
        if self._take and not self._try(self._take):
            return False
        self._take, self.blocked = None, False
        if self.process.frozen:
            self.stand(None)
        return self.process.alive and not self.process.frozen

    def _try(self, take: Callable[[], Step]) -> bool:
        machine, event, blocked = self.machine, self.next_step, None
        if not self.blocked and event.point and not isinstance(event.what, kinds.Sleep):
            self.process.steps += 1
            machine.world.now += machine.step_takes
        if self.blocked and self.timed_out and self.is_leaving:
            return True
        if self.blocked and self.timed_out:
            assert self._blocked_until
            footprint = NO_FOOTPRINT._replace(reads=self._blocked_until.on)
        else:
            try:
                self.outcome = machine.world.run_step(self, take)
            except WouldBlock as error:
                blocked = error.with_traceback(None)  # or only the garbage collector frees it
            except NoVerdict as error:
                machine.stop(error)
                return False
            finally:
                footprint = machine.world.touches.take()
                machine.touched.add(footprint)
        if blocked:
            self._block(blocked, footprint)
            return False
        self._record(footprint)
        return True

    def _block(self, blocked: WouldBlock, footprint: Any) -> None:
        if not self.blocked:
            self.blocked, self.outcome = True, blocked.timed_out
            on = blocked.on or footprint.reads - {Shared.CLOCK, Shared.NEW_OBJECT}
            on_redis = isinstance(self.outcome, kinds.Command | kinds.Listen)
            self.is_leaving = self.leaves_endless_waits and on_redis and blocked.timeout is None
            self._blocked_until = self._for(0 if self.is_leaving else blocked.timeout, on)
            if blocked.timeout is not None and self.notices_a_freeze:
                self.machine.awaited |= on
            if not (self.polling and self._identity in self.polling.polls):
                what = kinds.Blocked(blocked.timed_out, blocked.timeout is None)
                self.machine.record(self.next_step, what, footprint)
        self.stand(self._blocked_until)

    def _record(self, footprint: Any) -> None:
        machine, event, step = self.machine, self.next_step, self.outcome
        changed = any(not isinstance(thing, LockNumber) for thing in footprint.changes)
        if changed:
            self.process.changed_at = self.noticed_at = machine.world.now
        weight = 1 if event.point else _LOCAL_STEP
        self.steps_in_a_row = 0 if isinstance(step, kinds.Note) else self.steps_in_a_row + weight
        if self.polling:
            seen = getattr(step, "reply", None) or getattr(step, "outcome", None)
            looked_at = {
                thing for thing in footprint.reads if not isinstance(thing, LockNumber | Taken)
            }
            if self.polling.note(self._identity, frozenset(looked_at), changed, seen):
                return
        self._work_done += weight
        event = machine.record(event, step, footprint)
        if not event.point:
            return
        self.steps_taken += 1
        fault = machine.faults and machine.faults.get(event.point._replace(side="after"))
        if fault == "crash":
            self.next_step = event
            machine.crash(self, "after")
        elif fault == "lost-reply" or self.process.steps == self.process.loses_reply_of:
            self.reply_lost = isinstance(step, kinds.Command)
            if self.reply_lost:
                machine.record(event._replace(point=None), kinds.LostReply())


def site_of_caller() -> Site:
    calls = []
    frame: FrameType | None = sys._getframe(3)
    while frame:
        calls.append((frame.f_code, frame.f_lasti))
        frame = frame.f_back
    return tuple(calls)
