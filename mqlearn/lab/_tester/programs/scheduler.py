"""Moves pretend processes one step at a time, and moves the clock when all of them wait.

A plan chooses between processes. Within a process, the threads take their steps in turn.
"""

import random
from collections.abc import Callable
from typing import Self

from mqlearn._support.time_limit import stack_at
from mqlearn.lab._tester.machine.actor import Stage, WouldBlock
from mqlearn.lab._tester.machine.events import (
    Blocked,
    Command,
    Event,
    Happening,
    LostReply,
    Note,
    TimePassed,
)
from mqlearn.lab._tester.machine.footprint import Footprint, Shared, overlap
from mqlearn.lab._tester.machine.machine import Plan
from mqlearn.lab._tester.machine.world import World
from mqlearn.lab._tester.programs.process import Process, Request, Runaway
from mqlearn.lab._tester.programs.strand import Strand

# A step takes a little time, so that jobs sent one after another have different timestamps.
_A_STEP = 0.0001
# Waits that end this close together end at once, so that what follows them can race.
_TOGETHER = 0.01
_MOST_TURNS = 5000  # with no wait between them


class Scheduler:
    """One run. Use it in a `with` block, which ends every process."""

    turns = 0  # of all runs: while this stands still, `has_the_turn` is hogging it
    has_the_turn: Strand | None = None

    def __init__(self, world: World) -> None:
        world.reset()
        random.seed(0)
        self.world = world
        self.stage = Stage(world.clock, world.server.r.connection_pool, world.touches, {}, None)
        self.events = self.stage.events
        self.processes: list[Process] = []
        self.after_each_turn: Callable[[Process, Strand], None] = lambda process, strand: None
        self._blocked: list[tuple[Process, Request]] = []  # in the order in which Redis serves them
        self._plan = Plan()
        self._last_wait = Scheduler.turns

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.alive = False
        for process in self.processes:
            process.r.connection_pool.hang_up()
            for strand in process.strands:
                self._note_turn(strand)
                strand.give_turn()

    @property
    def now(self) -> float:
        return self.world.clock.ahead

    def start(self, name: str) -> Process:
        self.processes.append(Process(name, len(self.processes), self.stage, self.world.server))
        return self.processes[-1]

    def kill(self, process: Process) -> None:
        """Its threads never move again, so no `finally` block of theirs has any effect."""
        process.alive = False
        self._blocked = [pair for pair in self._blocked if pair[0] is not process]
        process.r.connection_pool.hang_up()

    def say(self, who: str, note: Note) -> None:
        self.events.append(Event(note, who, era=self.stage.era))

    def skip(self, seconds: float) -> None:
        """Move the clock on in one go. Waits that end meanwhile end late."""
        self.world.move_clock(seconds)
        self.stage.era += 1
        self._last_wait = Scheduler.turns
        self.events.append(Event(TimePassed(seconds, "nobody can move")))

    def run(self, seconds: float, until: Callable[[], object], plan: Plan | None = None) -> bool:
        """Move for up to `seconds`, and say whether `until()` came true.

        With a `plan`, stop only when nobody can move.
        """
        deadline, self._last_wait = self.now + seconds, Scheduler.turns
        while True:
            self._run_python()
            movable = [process.number for process in self._active() if process.requests]
            if not (plan and movable) and until():
                return True
            if movable:
                chooser = plan or self._plan
                number = chooser.choose(movable, self.stage.era, len(movable))
                chooser.moved(self._move(self.processes[number]))
            elif not self._wait(deadline):
                return False

    def _active(self) -> list[Process]:
        return [process for process in self.processes if process.alive and not process.frozen]

    def _run_python(self) -> None:
        """Let each strand that is awake run on to its next step or rest."""
        for process in self._active():
            while process.awake and process.alive:
                strand = process.awake.popleft()
                if Scheduler.turns - self._last_wait > _MOST_TURNS:
                    raise Runaway("it goes round and round with no pause", stack_at(strand.ident))
                self._note_turn(strand)
                strand.give_turn()
                if strand.ended:
                    process.strands.remove(strand)
                self.after_each_turn(process, strand)

    def _note_turn(self, strand: Strand) -> None:
        Scheduler.turns += 1
        Scheduler.has_the_turn = strand

    # Steps.

    def _move(self, process: Process) -> Footprint:
        request = process.requests.popleft()
        process.moves += 1
        request.reply_lost = process.moves == process.loses_reply_of
        self.world.clock.ahead += _A_STEP
        touched = process.touched
        try:
            self._take(process, request, touched.add)
        except WouldBlock as blocked:
            self._block(process, request, blocked)
        # Redis serves a blocked client at once, before any other command.
        for pair in self._blocked.copy():
            if overlap(frozenset(touched.changes), pair[1].waits_for):
                self._serve(*pair, touched.add)
        return touched.take()

    def _take(self, process: Process, request: Request, add: Callable[[Footprint], None]) -> None:
        self._note_turn(request.strand)
        try:
            request.step = request.take()
        finally:
            footprint = self.world.touches.take()
            request.waits_for = footprint.reads - {Shared.CLOCK}
            add(footprint)
        self._answer(process, request, footprint)

    def _block(self, process: Process, request: Request, blocked: WouldBlock) -> None:
        request.step = blocked.timed_out
        self._record(process, request, Blocked(request.step, blocked.timeout is None))
        self._blocked.append((process, request))
        if blocked.timeout is not None:
            request.strand.until = self.now + request.strand.at_leisure(blocked.timeout)

    def _serve(self, process: Process, request: Request, add: Callable[[Footprint], None]) -> None:
        try:
            self._take(process, request, add)
        except WouldBlock:
            return
        self._blocked.remove((process, request))
        process.touched.reads |= request.waits_for  # its next move cannot come before this one

    def _answer(self, process: Process, request: Request, footprint: Footprint) -> None:
        self._record(process, request, request.step, footprint)
        request.reply_lost &= isinstance(request.step, Command)
        if request.reply_lost:
            self._record(process, request, LostReply())
        request.strand.until = None
        process.awake.append(request.strand)

    def _record(
        self, by: Process, request: Request, what: Happening, footprint: Footprint | None = None
    ) -> None:
        event = Event(what, by.name, "", request.site, footprint or Footprint(), era=self.stage.era)
        self.events.append(event)

    # Time.

    def _wait(self, deadline: float) -> bool:
        """Move the clock on to the next end of a wait. Say whether that came by `deadline`."""
        strands = [strand for process in self._active() for strand in process.strands]
        strands += [request.strand for process, request in self._blocked if process.frozen]
        ends = [(s.until, s) for s in strands if s.until is not None and s.until <= deadline]
        first = min((until for until, _ in ends), default=deadline)
        ends = sorted((end for end in ends if end[0] <= first + _TOGETHER), key=lambda end: end[0])
        self.skip(max((ends[-1][0] if ends else deadline) - self.now, 0))
        for _, strand in ends:
            strand.wake()
            for process, request in self._blocked.copy():
                if request.strand is strand:
                    self._blocked.remove((process, request))
                    self._answer(process, request, Footprint(request.waits_for))
        return bool(ends)
