"""The scheduler. It moves one actor at a time, as a plan says, and the clock when none can move."""

import gc
import itertools
import math
from collections.abc import Callable, Generator, Hashable
from contextvars import ContextVar
from dataclasses import dataclass, field
from logging import LogRecord
from typing import Any, Literal, Self, TypeVar

from mqlearn.lab._simulator import events as kinds
from mqlearn.lab._simulator.actor import MOST_STEPS, Actor, Process, Wait
from mqlearn.lab._simulator.database import Database
from mqlearn.lab._simulator.errors import RestartSearch
from mqlearn.lab._simulator.events import ActorId, Event, EventData, Side
from mqlearn.lab._simulator.footprint import (
    NO_FOOTPRINT,
    Footprint,
    FootprintBuilder,
    Shared,
    overlap,
)
from mqlearn.lab._simulator.plan import FREEZE, Plan, freeze_after
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.thread import Thread
from mqlearn.lab._simulator.turns import Turns
from mqlearn.lab._simulator.world import World

T = TypeVar("T")
Moves = Generator[Actor, None, T]
# A run that is made again for a slider keeps what is stored, from the event with this number on.
keep_contents_from: ContextVar[float] = ContextVar("keep_contents_from", default=math.inf)


@dataclass
class KnownFacts:
    """What a search has learnt about the code under test. It holds for all of its runs."""

    polling_steps: set[Hashable] = field(default_factory=set)  # the steps of loops that poll
    # Whether all actors get the same `time.monotonic()`. They do if they share a variable that may
    # hold a reading, because they are then threads of one program, and not separate processes.
    shares_monotonic_clock: bool = False


class Scheduler:
    """Makes one run. Use it in a `with` block, which ends every thread.

    With `facts` it is exhaustive: the plan chooses before every step, and may cut a sleep short.
    Without them it is cheaper: the plan chooses only before steps such as Redis commands, and
    steps inside a process, such as taking a lock, are taken as soon as they can be.
    """

    def __init__(
        self, world: World, plan: Plan, time_limit: float, facts: KnownFacts | None = None
    ) -> None:
        self.world, self.plan, self.facts, self.turns = world, plan, facts, Turns(time_limit)
        self.exhaustive = facts is not None
        # Settings, which a judge may change before it starts anything.
        self.faults = dict(plan.faults)
        self.most_steps: float = MOST_STEPS
        self.most_threads = 200  # in one process
        self.step_takes = 0 if self.exhaustive else 0.0001  # so that timestamps differ
        self.wake_together = 0.0  # waits that end this close together end at once
        self.busy_after = 50  # after so many steps with no wait, each further step takes time
        # Caps the longer wait that `Actor.due` gives to an idle loop.
        self.longer_wait: Callable[[Actor, float], float] = lambda _, seconds: min(seconds, 0.03)
        self.seed = 0
        self.luck: float | None = None  # if set, it is what `random.random()` always gives
        self.log: Callable[[LogRecord], None] | None = None  # in place of the log's handlers
        self.clock_reads_are_steps = False  # so that a freeze can come on either side of one
        self.slow_subscriptions = False
        self.slow_replies = False  # if so, others may move between a command and the code after it
        self.watches_files = False
        self.shared_variables: Snapshot | None = None  # the variables that all processes see
        self.after_each_turn: Callable[[Thread], None] | None = None
        self.trace: Any = None  # for `sys.settrace`, in each thread
        # What has happened.
        self.events: list[Event] = []
        self.moves: list[tuple[Actor | None, int]] = []  # who, and how many events by then
        self.moves_with_a_slow_reply: set[int] = set()
        self.clock_jumps = 0  # how often `pass_time` has been called
        self.processes: list[Process] = []
        self.threads: list[Thread] = []
        self.paused: dict[ActorId, Actor] = {}  # those that were paused first come first
        self.touched = FootprintBuilder()  # by this whole move; `World.touches` is for one step
        self.awaited: set[Hashable] = set()  # what is waited for with a timeout
        self.objects = 0  # how many locks, events and queues have been given a number
        self.clocks_read: set[str] = set()
        # The moments at which another actor's late start could matter: the end of a sleep, or a
        # key's expiry during one. Each comes with the process that slept.
        self.moments_in_sleeps: dict[Hashable, tuple[float, Process]] = {}
        self.is_over = self.changed_a_variable = self.changed_a_thread_variable = False
        self._started = itertools.count()
        self._shared_locks: dict[int, Any] = {}
        self._variables_are_of: Process | None = None
        self.crashed_before_a_step: tuple[Actor, int] | None = None  # and after how many moves
        self._is_moving = False
        self._not_begun: list[Thread] = []
        self._keeps_contents_from = keep_contents_from.get()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.is_over, stuck = True, self.turns.end()
        self._switch_to(None)
        for thread in sorted(self.threads, key=lambda thread: thread is not stuck):
            thread.terminate(is_stuck=thread is stuck)
        for process in self.processes:
            self.kill(process)
        self.world.runs += 1
        if self.world.runs % 10 == 0:
            gc.collect(1)  # only between runs, or a `__del__` could run at an unrepeatable moment

    # Processes.

    def process(self, name: str, variables: Snapshot | None = None) -> Process:
        """With `variables`, the process has its own copy of those, and of each lock."""
        locks = self._shared_locks if variables is None else {}
        process = Process(name, len(self.processes), variables, locks, self.world.client())
        process.db = self.world.disk and Database(self.world.disk, process)
        self.processes.append(process)
        return process

    def start(
        self, process: Process, main: Callable[[], object], late: float | None = None
    ) -> Thread:
        """`main` runs up to its first step before any move. If it is `late`, starting is a step."""
        thread = Thread(self, process, (next(self._started),), process.name)
        process.main = process.main or thread
        thread.begin(main)
        if late is None:
            thread.pause(None)
            self._not_begun.append(thread)
        else:
            thread.ask(kinds.Start(late), None, lambda: kinds.Start(late))
            thread.wait = Wait(until=round(self.world.now + late, 6)) if late else None
        return thread

    def run_alone(self, process: Process, main: Callable[[], object]) -> Thread:
        thread = self.start(process, main)
        self.run(Plan())
        return thread

    def kill(self, process: Process) -> None:
        if not process.alive:
            return
        process.alive = False
        self.paused = {i: a for i, a in self.paused.items() if a.process is not process}
        if process.threads:
            self.touched.writes.add(("alive", process.number))
        for lock in process.locks.values():  # the others who share its locks must not be stuck
            if lock.owner and lock.owner.process is process:
                lock.free(self.touched)
        while process.sessions:
            process.sessions.popitem()[1].hang_up(self.touched)
        if process.db:
            process.db.hang_up(self.touched)

    def crash(self, actor: Actor, side: Side = "before") -> None:
        """Kill an actor's process, on one side of the step that the actor has asked for."""
        event = actor.next_step
        self.record(event._replace(point=None), kinds.Crash(side, event.what))  # type: ignore[arg-type]
        actor.process.crashed = True
        if side == "before":
            self.crashed_before_a_step = actor, len(self.moves) + self._is_moving
        self.kill(actor.process)
        if not self.turns.running:
            self._wake_waiters(self.touched.take(), by=None)

    def stop(self, error: Exception) -> None:
        """End the run with `error`, as soon as the running thread pauses."""
        self.turns.error = self.turns.error or error

    def record(self, like: Event, what: EventData, footprint: Footprint = NO_FOOTPRINT) -> Event:
        jumps = self.clock_jumps
        event = Event(what, like.actor, like.role, like.stack, footprint, like.point, jumps)
        is_local = isinstance(getattr(what, "step", what), kinds.Sync | kinds.Start)
        if like.stack.codes or not is_local:
            self._add(event)
        return event

    def _add(self, event: Event) -> None:
        if len(self.events) >= self._keeps_contents_from:
            event = event._replace(stored=self.world.contents())
        self.events.append(event)

    def variables_of(self, process: Process) -> Snapshot | None:
        self._switch_to(None)
        return process.variables

    # Moving the actors.

    def run(
        self,
        plan: Plan | None = None,
        seconds: float = math.inf,
        until: Callable[[], object] | None = None,
        to_the_end: bool = False,
    ) -> bool:
        """Move for up to `seconds`, or until nobody can. Say whether `until()` came true.

        `until` is asked after every move, or with `to_the_end`, only before the clock moves.
        """
        return self.turns.play(self._run(plan or self.plan, seconds, until, to_the_end))

    def move(self, actor: Actor) -> Footprint:
        """Let `actor` take its step, and run on to its next one."""
        return self.turns.play(self._move(actor))

    def movable(self) -> list[ActorId]:
        """Return who can move. If nobody can, time passes until somebody can, or never will."""
        while not (movable := self._movable_now()) and self._wait_for_the_next_deadline(math.inf):
            pass
        return movable

    # These are generators, which `Turns.play` drives. Each yields the actor that is to run next,
    # and is resumed when that actor's thread has paused again.

    def _run(self, plan: Plan, seconds: float, until: Any, to_the_end: bool) -> Moves[bool]:
        deadline = self.world.now + seconds
        while True:
            yield from self._take_automatic_steps()
            while True:
                movable = self._movable_now()
                if until and not (to_the_end and movable) and until():
                    return True
                if not movable:
                    break
                id = plan.choose(movable, self.clock_jumps, len({id[0] for id in self.paused}))
                moved = self.freeze() if id == FREEZE else (yield from self._move(self.paused[id]))
                plan.moved(moved)
            if not self._wait_for_the_next_deadline(deadline):
                plan.nobody_can_move(self.clock_jumps)
                return False

    def _move(self, actor: Actor) -> Moves[Footprint]:
        self._is_moving = True
        footprint = yield from self._turn(actor)
        self._is_moving = False
        self.moves.append((actor, len(self.events)))
        if self.exhaustive:
            return footprint
        others = yield from self._take_automatic_steps()
        return Footprint(*map(frozenset.union, footprint, others)) if any(others) else footprint

    def _movable_now(self) -> list[ActorId]:
        actors = [actor for actor in self.paused.values() if not actor.process.suspended]
        movable = [actor.id for actor in actors if actor.wait is None]
        if movable:  # a sleeper may wake before the others move, since they may be slow
            movable += [actor.id for actor in actors if actor.wait and actor.wait.may_end_early]
            movable.sort()
        if self.faults and freeze_after(self.clock_jumps) in self.faults:
            movable.append(FREEZE)
        return movable

    def _take_automatic_steps(self) -> Moves[Footprint]:
        """Take the steps for which the plan is not asked, and return what they touched.

        A blocked pop is one of them: Redis serves it at once, even if its process is suspended.
        """
        touches, not_begun, self._not_begun = FootprintBuilder(), self._not_begun, []
        for thread in not_begun if self.exhaustive else ():
            yield from self._turn(thread)
        while not self.exhaustive:
            ready = (a for a in self.paused.values() if a.wait is None and a.is_automatic)
            actor = next((a for a in ready if a.blocked or not a.process.suspended), None)
            if actor is None:
                break
            touches.add((yield from self._turn(actor)))
            touches.writes.add(("started", actor.id))  # its next move comes after this one
        return touches.take()

    def _turn(self, actor: Actor) -> Moves[Footprint]:
        thread, process, touched = actor.thread, actor.process, self.touched
        touched.enabled_by.add(("started", actor.id))
        if self.exhaustive:
            self._note_what_the_move_depends_on(actor)
        if thread:
            self._switch_to(process)
            yield actor
        else:
            actor.take_step()
        if self.turns.error:
            raise self.turns.error
        if thread and thread.ended:
            self._end_thread(thread)
        if self.exhaustive:
            self._note_what_the_move_did(actor)
        footprint = touched.take()
        self._wake_waiters(footprint, by=actor)
        if self.after_each_turn and thread:
            self.after_each_turn(thread)
        return footprint

    def _note_what_the_move_depends_on(self, actor: Actor) -> None:
        reads = self.touched.reads
        reads.add(("alive", actor.process.number))
        if actor.polling and actor.polling.polling_steps:
            reads |= actor.polling.wakes_on  # they decide whether it has to wait
        if actor.waited and actor.freeze_ends_wait:
            reads.add(Shared.CLOCK)
        if actor.wait and actor.wait.may_end_early:
            reads.add(Shared.SLEEP_CUT_SHORT)
        if actor.waited and actor.waited.may_end_early:
            self.touched.writes.add(Shared.WHO_IS_AWAKE)

    def _note_what_the_move_did(self, actor: Actor) -> None:
        touched, process = self.touched, actor.process
        if actor.wait or actor.id not in self.paused:
            touched.reads.add(Shared.WHO_IS_AWAKE)
        # A sleep can be cut short only while another actor can move, so their order matters.
        waits = (each.wait for each in self.paused.values() if each.thread is actor.thread)
        if any(wait and wait.may_end_early for wait in waits):
            touched.writes.add(Shared.WHO_IS_AWAKE)
        # We cannot see who reads a variable, so a change conflicts with all who could.
        if len(self.moves) not in self.moves_with_a_slow_reply:  # or none of its code has run
            touched.reads |= {Shared.VARIABLES, ("variables", process.number)}
        if (own := process.thread_variables) and own.a_variable_has_changed():
            process.thread_variables, self.changed_a_thread_variable = own.retake(), True
            touched.writes.add(("variables", process.number))
            touched.changes.add(Shared.VARIABLES)
        if self.shared_variables and self.shared_variables.a_variable_has_changed():
            self.shared_variables, self.changed_a_variable = self.shared_variables.retake(), True
            touched.change(Shared.VARIABLES)
        assert self.facts
        shares_readings = self.changed_a_variable and "monotonic" in self.clocks_read
        if shares_readings and not process.variables and not self.facts.shares_monotonic_clock:
            self.facts.shares_monotonic_clock = True
            raise RestartSearch

    def _wake_waiters(self, footprint: Footprint, by: Actor | None) -> None:
        for actor in self.paused.values() if footprint.changes else ():
            if actor.polling and actor is not by:  # noqa: SIM102
                if overlap(footprint.changes, actor.polling.wakes_on):
                    actor.polling.start_afresh()
                    actor.noticed_at = self.world.now
            wait = actor.wait
            if wait and overlap(footprint.changes, wait.on) and not (wait.polling and actor is by):
                actor.end_wait(timed_out=False)

    def _end_thread(self, thread: Thread) -> None:
        process = thread.process
        process.threads.remove(thread)
        self.touched.change(("ended", thread.id))
        process_is_over = process.main.ended and all(other.daemon for other in process.threads)
        if process_is_over and process.db and process.db.in_transaction:
            self.events.append(Event(kinds.Uncommitted(), thread.column, thread.role))
        if thread is process.main or thread.error:
            ended = kinds.Ended(thread.result, thread.error)
            self.events.append(Event(ended, thread.column, thread.role))
        if process_is_over:
            if any(actor.process is process for actor in self.paused.values()):
                self.touched.writes.add(("alive", process.number))
            self.kill(process)

    def _switch_to(self, process: Process | None) -> None:
        """Save the variables of the process that ran last, and put back those of `process`."""
        last, self._variables_are_of = self._variables_are_of, process
        if process is not last:
            if last and last.variables:
                last.variables = last.variables.retake()
            if process and process.variables:
                process.variables.restore()

    # Time.

    def freeze(self) -> Footprint:
        """Move the clock on by the plan's downtime, while no actor moves."""
        self.faults.pop(freeze_after(self.clock_jumps), None)
        downtime = self.plan.downtime
        passed = kinds.TimePassed(downtime, "freeze", self._move_clock(downtime))
        for actor in self.paused.values():
            wait = actor.wait if actor.freeze_ends_wait else None
            if wait and not (wait.may_end_early or wait.polling) and actor.due() <= self.world.now:
                actor.end_wait(timed_out=True)
        clock = frozenset([Shared.CLOCK])
        footprint = Footprint(frozenset(self.awaited), writes=clock, changes=clock)
        self._add(Event(passed, footprint=footprint))
        self.moves.append((None, len(self.events)))
        self._wake_waiters(footprint, by=None)
        return footprint

    def pass_time(self, seconds: float, why: Literal["nobody can move", "restart", "idle"]) -> None:
        """Move the clock on in one go. Waits that end meanwhile end late."""
        expired = self._move_clock(seconds)
        self.clock_jumps += 1
        self._add(Event(kinds.TimePassed(seconds, why, expired)))

    def _move_clock(self, seconds: float) -> tuple[str, ...]:
        """Return the keys that expire meanwhile. A run that is not exhaustive does not look."""
        expired = self.world.expiring(seconds) if self.exhaustive else ()
        self.world.move_clock(seconds)
        return tuple(key.decode(errors="replace") for key in expired)

    def _wait_for_the_next_deadline(self, deadline: float) -> bool:
        """Move the clock on to the next end of a wait. Say whether that came by `deadline`."""
        may_wake = (a for a in self.paused.values() if a.blocked or not a.process.suspended)
        waiting = [actor for actor in may_wake if actor.wait]
        due = {actor: actor.due() for actor in waiting}
        pollers = [actor for actor in waiting if actor.wait and actor.wait.polling]
        if pollers:  # a lengthened wait must not skip the moment at which a key expires
            expiry = min(self.world.expiring(math.inf).values(), default=math.inf)
            due |= {actor: expiry for actor in pollers if expiry < due[actor] < math.inf}
        first = min(due.values(), default=math.inf)
        last = min(first + self.wake_together, deadline)
        due_actors = [actor for actor in due if due[actor] <= last and due[actor] < math.inf]
        due_actors.sort(key=due.__getitem__)
        if due_actors or deadline < math.inf:
            seconds = (due[due_actors[-1]] if due_actors else deadline) - self.world.now
            if self.exhaustive:
                self._note_sleeps(due_actors, seconds)
            # A wait lasts a little longer than it was asked to, as a real one does.
            a_moment = 0.001 if self.exhaustive else 1e-6
            self.pass_time(seconds + a_moment if seconds > 0 else 0, "nobody can move")
        for actor in due_actors:
            actor.end_wait(timed_out=True)
        return bool(due_actors)

    def _note_sleeps(self, due_actors: list[Actor], seconds: float) -> None:
        for actor in due_actors if seconds > 0 else ():
            step = actor.next_step.what
            if isinstance(step, kinds.Sleep) or step == kinds.WAIT_FOR_AN_EVENT:
                place = actor.id, actor.next_step.stack.key
                moments = {place: self.world.now + seconds} | self.world.expiring(seconds)
                for name, moment in moments.items():
                    self.moments_in_sleeps[name] = round(moment, 6), actor.process
