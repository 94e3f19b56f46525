"""An actor is whatever takes steps: a thread, an asyncio task, or a SUBSCRIBE on its way.

It asks for a step, and is paused. When the scheduler moves it, it tries the step. If that would
block, it is paused again, until something changes or its time is up.
"""

import math
import random
import sys
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from types import FrameType
from typing import Any, NamedTuple

from mqlearn.lab._simulator import events as kinds
from mqlearn.lab._simulator.errors import NoVerdict, TooManySteps
from mqlearn.lab._simulator.events import ActorId, CallStack, Event, Point, Step
from mqlearn.lab._simulator.footprint import (
    NO_FOOTPRINT,
    NOTHING,
    LockNumber,
    Resources,
    Shared,
    Taken,
)
from mqlearn.lab._simulator.polling import Polling
from mqlearn.lab._simulator.snapshot import Snapshot

MOST_STEPS = 2000  # of one actor in one run, not counting polls
_LOCAL_STEP = 1 / 20  # a lock or the like counts for this much of a step, towards MOST_STEPS
_MOST_SHORT_SLEEPS = 2


@dataclass(eq=False)
class Process:
    """A simulated process. A crash ends all of its threads."""

    name: str
    number: int
    variables: Snapshot | None  # if it has its own; otherwise it shares everybody's
    locks: dict[int, Any]  # what is known of each lock, event and queue, by the object's id
    r: Any = None
    db: Any = None
    alive: bool = True
    crashed: bool = False
    suspended: bool = False  # a judge has stopped it, while the other processes go on
    threads: list[Any] = field(default_factory=list)  # those that have not ended
    main: Any = None
    thread_variables: Snapshot | None = None  # those that its threads share with each other
    sessions: dict[Any, Any] = field(default_factory=dict)  # with Redis, by connection
    steps: int = 0
    loses_reply_of: int | None = None  # the number of the step whose reply will be lost
    injected_error: Exception | None = None
    clock_error: float = 0  # how far its own clock is ahead of the server's
    changed_at: float = 0  # when it last changed anything


class Wait(NamedTuple):
    """Why an actor cannot move: it needs one of `on` to change, or the clock to reach `until`."""

    on: Resources = NOTHING
    until: float | None = None
    began: float = 0
    may_end_early: bool = False  # it is a sleep that the plan may cut short
    polling: bool = False


class WouldBlock(Exception):
    """A step cannot be taken yet. If `timeout` runs out first, it ends as `on_timeout`.

    It is tried again when one of `on` changes, or else something that it read.
    """

    def __init__(self, on_timeout: Step, timeout: float | None, on: Resources = NOTHING) -> None:
        self.on_timeout, self.timeout, self.on = on_timeout, timeout, on


class Actor:
    def __init__(self, scheduler: Any, process: Process, id: ActorId, name: str) -> None:
        self.scheduler, self.process, self.id = scheduler, process, id
        self.name = self.column = self.role = name
        self.thread: Any = None  # the one that runs its code, if it has any
        self.next_step = Event(kinds.Start(), name, name)
        self.outcome: Any = None  # the step, once it has been taken
        self.wait: Wait | None = None
        self.waited: Wait | None = None  # the wait before this step, even if that is over
        # To crash_test, a pop that blocks with no timeout means that the worker is idle. So that
        # call is ended with the exception `NoMoreWork`, as if the step had found no job.
        self.interrupts_endless_waits = self.will_be_interrupted = False
        self.blocked = self.timed_out = self.reply_lost = False
        self.freeze_ends_wait = True  # if not, its wait ends when nobody else can move
        # Only an exhaustive run looks for loops that poll.
        self.polling = None if scheduler.facts is None else Polling(scheduler.facts.polling_steps)
        self.steps_taken = self.children = self.draws = self.locks_held = 0
        self.timeouts_in_a_row = 0
        self.steps_in_a_row = 0.0  # with no real wait between them
        self.noticed_at = 0.0  # when something that it polls last changed
        self._reply_sent_in: int | None = None  # that move's number, while a reply is on its way
        self._work_done = 0.0
        self._take: Callable[[], Step] | None = None
        self._identity: Hashable = None
        self._blocking_wait: Wait | None = None
        self._short_sleeps: Counter[int] = Counter()  # by how often the clock had jumped

    @cached_property
    def rng(self) -> random.Random:
        """Its random numbers differ from the others', but not from run to run."""
        return random.Random(hash((self.scheduler.seed, *self.id)))

    def child(self, kind: Callable[..., Any], column: str | None = None) -> Any:
        self.children += 1
        name = f"{self.name}/{self.children}"
        child = kind(self.scheduler, self.process, (*self.id, self.children), name)
        child.role, child.steps_in_a_row = self.role, self.steps_in_a_row + 1
        child.column = column or (name if self.scheduler.exhaustive else self.column)
        self.scheduler.touched.writes.add(("started", child.id))
        return child

    # Asking for a step.

    def ask(self, step: Step, subject: Hashable, take: Callable[[], Step]) -> None:
        """`subject` tells apart the steps that one line of code can take, such as by their keys."""
        scheduler, is_local = self.scheduler, isinstance(step, kinds.Sync | kinds.Start)
        point = None if is_local else Point(self.id, self.steps_taken, "before")
        stack = stack_of_caller() if scheduler.exhaustive or not is_local else kinds.NO_CALLS
        self.next_step = Event(step, self.column, self.role, stack, point=point)
        self._take, self.outcome, self._blocking_wait = take, None, None
        self.blocked = self.timed_out = self.reply_lost = self.will_be_interrupted = False
        if self._work_done > scheduler.most_steps:
            scheduler.stop(TooManySteps(self.next_step))
        if scheduler.faults and scheduler.faults.get(point) == "crash":
            scheduler.crash(self, "before")
            return
        if self.polling:
            self._identity = stack.key, subject
        self.pause(self._wait_before(step))

    def ask_to_sleep(self, seconds: float) -> None:
        world = self.scheduler.world
        until, step = world.now + seconds, kinds.Sleep(seconds)
        self.ask(step, None, lambda: kinds.Sleep(seconds, cut_short=world.now < until - 1e-6))

    def ask_to_wait(self, seconds: float | None, on: Resources = NOTHING) -> None:
        """This is no step, and its time is never cut short."""
        self._take, self.outcome, self.blocked, self.timed_out = None, None, False, False
        self.pause(self._wait_of(seconds, on))

    def pause(self, wait: Wait | None) -> None:
        self.wait = self.waited = wait
        if self.process.alive:
            self.scheduler.paused[self.id] = self

    def _wait_before(self, step: Step) -> Wait | None:
        seconds = step.seconds if isinstance(step, kinds.Sleep) else None
        if self.polling:
            must_wait = self._must_wait(self.polling)
            if self._identity in self.polling.polling_steps:
                self.polling.sleep_owed += seconds or 0
                if not must_wait:
                    return None
                wait = self._wait_of(self.polling.next_wait(), self.polling.wakes_on)
                return wait._replace(polling=True)
        if seconds is not None:
            return self._wait_of(seconds)._replace(may_end_early=self._may_cut_a_sleep_short())
        if not self.scheduler.exhaustive and self.steps_in_a_row > self.scheduler.busy_after:
            return self._wait_of(0)  # or a busy loop would keep the clock from jumping
        return None

    def _must_wait(self, polling: Polling) -> bool:
        try:
            return polling.must_wait_before(self._identity, self.locks_held > 0)
        except Exception as restart:
            self.scheduler.stop(restart)
            return False

    def _may_cut_a_sleep_short(self) -> bool:
        """A heartbeat's loop has no end, so only a main thread's sleeps can all be cut short."""
        if not self.scheduler.exhaustive:
            return False
        jumps = self.scheduler.clock_jumps
        self._short_sleeps[jumps] += 1
        return self is self.process.main or self._short_sleeps[jumps] <= _MOST_SHORT_SLEEPS

    def _wait_of(self, seconds: float | None, on: Resources = NOTHING) -> Wait:
        now = self.scheduler.world.now
        if seconds is None or seconds == math.inf:
            return Wait(on, None, now)
        if self.freeze_ends_wait:
            self.scheduler.touched.reads.add(Shared.CLOCK)
        return Wait(on, round(now + max(seconds, 0), 6), now)

    # Time.

    def due(self) -> float:
        """Return when its wait ends.

        A loop that keeps waking to find nothing gets longer and longer waits. Otherwise a simulated
        hour of 10 ms sleeps would take 360,000 steps.
        """
        wait = self.wait
        assert wait
        if wait.until is None:
            return math.inf
        extra_steps = self.steps_in_a_row - self.scheduler.busy_after
        finds_nothing = self.timeouts_in_a_row > 10 or extra_steps > 0
        if not (wait.polling if self.polling else finds_nothing):
            return wait.until
        quiet = wait.began - (self.noticed_at if wait.polling else self.process.changed_at)
        longer = max(0.001, 0.05 * quiet, min(0.0005 * extra_steps, 0.03))
        longer = min(longer, 3600) if wait.polling else self.scheduler.longer_wait(self, longer)
        return max(wait.until, round(wait.began + longer, 6))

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
    def is_automatic(self) -> bool:
        """Whether a run that is not exhaustive takes this step without asking the plan."""
        is_local = isinstance(self.next_step.what, kinds.Sync | kinds.Start | kinds.Sleep)
        return is_local or self.blocked or self._take is None

    def take_step(self) -> bool:
        """Try the step, and say whether the actor's code can go on."""
        scheduler = self.scheduler
        del scheduler.paused[self.id]
        self.wait = None  # if it had one, it is a sleep that is cut short
        if self._reply_sent_in is not None:
            self._get_the_reply(is_late=len(scheduler.moves) > self._reply_sent_in + 1)
        elif self._take and (not self._try(self._take) or self._waits_for_the_reply()):
            return False
        self._take, self.blocked = None, False
        if self.process.suspended:
            self.pause(None)
        return self.process.alive and not self.process.suspended

    def _waits_for_the_reply(self) -> bool:
        scheduler = self.scheduler
        if not scheduler.slow_replies or self.reply_lost or not self.process.alive:
            return False
        has_a_reply = isinstance(self.outcome, kinds.Command | kinds.Listen | kinds.Statement)
        if has_a_reply and self.thread and self.thread.chosen is self:
            self._reply_sent_in = len(scheduler.moves)
            scheduler.moves_with_a_slow_reply.add(self._reply_sent_in)
            self.pause(None)
        return self._reply_sent_in is not None

    def _get_the_reply(self, is_late: bool) -> None:
        self._reply_sent_in = None
        if is_late:
            note = kinds.Note("gets its reply only now")
            self.scheduler.record(self.next_step._replace(point=None), note)

    def _try(self, take: Callable[[], Step]) -> bool:
        scheduler, event, blocked = self.scheduler, self.next_step, None
        if not self.blocked and event.point and not isinstance(event.what, kinds.Sleep):
            self.process.steps += 1
            scheduler.world.now += scheduler.step_takes
        if self.blocked and self.timed_out and self.will_be_interrupted:
            return True
        if self.blocked and self.timed_out:
            assert self._blocking_wait
            footprint = NO_FOOTPRINT._replace(reads=self._blocking_wait.on)
        else:
            try:
                self.outcome = scheduler.world.run_step(self, take)
            except WouldBlock as error:
                blocked = error.with_traceback(None)  # or only the garbage collector frees it
            except NoVerdict as error:
                scheduler.stop(error)
                return False
            finally:
                footprint = scheduler.world.touches.take()
                scheduler.touched.add(footprint)
        if blocked:
            self._block(blocked, footprint)
            return False
        self._record(footprint)
        return True

    def _block(self, blocked: WouldBlock, footprint: Any) -> None:
        if not self.blocked:
            self.blocked, self.outcome = True, blocked.on_timeout
            on = blocked.on or footprint.reads - {Shared.CLOCK, Shared.NEW_OBJECT}
            on_redis = isinstance(self.outcome, kinds.Command | kinds.Listen)
            is_endless = on_redis and blocked.timeout is None
            self.will_be_interrupted = self.interrupts_endless_waits and is_endless
            timeout = 0 if self.will_be_interrupted else blocked.timeout
            self._blocking_wait = self._wait_of(timeout, on)
            if blocked.timeout is not None and self.freeze_ends_wait:
                self.scheduler.awaited |= on
            if not (self.polling and self._identity in self.polling.polling_steps):
                what = kinds.Blocked(blocked.on_timeout, blocked.timeout is None)
                self.scheduler.record(self.next_step, what, footprint)
        self.pause(self._blocking_wait)

    def _record(self, footprint: Any) -> None:
        scheduler, event, step = self.scheduler, self.next_step, self.outcome
        changed = any(not isinstance(thing, LockNumber) for thing in footprint.changes)
        if changed:
            self.process.changed_at = self.noticed_at = scheduler.world.now
        weight = 1 if event.point else _LOCAL_STEP
        self.steps_in_a_row = 0 if isinstance(step, kinds.Note) else self.steps_in_a_row + weight
        if self.polling:
            seen = getattr(step, "reply", None) or getattr(step, "outcome", None)
            looked_at = (t for t in footprint.reads if not isinstance(t, LockNumber | Taken))
            if self.polling.note(self._identity, frozenset(looked_at), changed, seen):
                return
        self._work_done += weight
        event = scheduler.record(event, step, footprint)
        if not event.point:
            return
        self.steps_taken += 1
        fault = scheduler.faults and scheduler.faults.get(event.point._replace(side="after"))
        if fault == "crash":
            self.next_step = event
            scheduler.crash(self, "after")
        elif fault == "lost-reply" or self.process.steps == self.process.loses_reply_of:
            self.reply_lost = isinstance(step, kinds.Command)
            if self.reply_lost:
                scheduler.record(event._replace(point=None), kinds.LostReply())


def stack_of_caller() -> CallStack:
    codes, offsets = [], []
    frame: FrameType | None = sys._getframe(3)
    while frame:
        codes.append(frame.f_code)
        offsets.append(frame.f_lasti)
        frame = frame.f_back
    return CallStack(tuple(codes), tuple(offsets))
