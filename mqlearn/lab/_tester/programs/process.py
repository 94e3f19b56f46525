"""A pretend process: some strands, and a Redis client whose every command is a step."""

import threading
import traceback
from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from random import Random
from typing import Any, NoReturn, TypeVar, cast

from mqlearn._support.time_limit import stack_at
from mqlearn.lab._tester.machine.actor import ReplyLost, Stage, site_of_caller
from mqlearn.lab._tester.machine.client import Connections
from mqlearn.lab._tester.machine.events import Note, Site, Step
from mqlearn.lab._tester.machine.footprint import Things, Touches
from mqlearn.lab._tester.machine.server import Server
from mqlearn.lab._tester.programs.strand import Strand

S = TypeVar("S", bound=Step)
_MOST_THREADS = 200


class Runaway(BaseException):
    """The program does something without end. No `except Exception` of its own may hide that."""


@dataclass
class Request:
    """A step that a strand stands before. The scheduler takes it, and leaves the outcome here."""

    strand: Strand
    step: Step
    take: Callable[[], Step]
    site: Site
    waits_for: Things = frozenset()  # the keys that it is blocked on
    reply_lost: bool = False


@dataclass
class Call:
    """A function that the process was told to run."""

    function: Callable[[], object]
    strand: Strand | None = None
    over: bool = False
    result: Any = None
    error: BaseException | None = None


class Process:
    def __init__(self, name: str, number: int, stage: Stage, server: Server) -> None:
        self.name, self.number, self.stage = name, number, stage
        self.alive, self.frozen = True, False
        self.strands: list[Strand] = []
        self.awake: deque[Strand] = deque()  # those with Python code to run
        self.requests: deque[Request] = deque()
        self.moves = 0
        self.loses_reply_of: int | None = None  # a move
        self.injected_error: Exception | None = None
        self.touched = Touches()  # what its next move depends on, besides its step
        self.dice = Random(number)
        self.started_at: dict[Strand, traceback.StackSummary] = {}  # the program's own threads
        self.r = Connections(server, self).client()
        self._callers: dict[Strand, Call] = {}

    @staticmethod
    def current() -> "Process | None":
        strand = Strand.current()
        return cast(Process, strand.owner) if strand else None

    @property
    def now(self) -> float:
        return self.stage.clock.ahead

    @property
    def busy(self) -> bool:
        return not all(call.over for call in self._callers.values())

    def call(self, function: Callable[[], object]) -> Call:
        """Have its main thread run `function`, or another thread if that one is busy."""
        call = Call(function)
        call.strand = next((s for s, last in self._callers.items() if last.over), None)
        if call.strand:
            call.strand.wake()
        else:
            call.strand = self._add_strand(threading.Thread(name="main", daemon=False), self._serve)
        self._callers[call.strand] = call
        return call

    def stack_of(self, call: Call) -> traceback.StackSummary:
        """Return where `call` stands. If it only waits for another thread, where that one does."""
        strand = next((s for s in self.strands if call.strand in s.joiners), call.strand)
        return stack_at(strand.ident) if strand else traceback.StackSummary()

    # These are called by its own strands.

    def start_thread(self, thread: threading.Thread) -> Strand:
        self.require_alive()
        if len(self.strands) >= _MOST_THREADS:
            raise Runaway(f"it has started {_MOST_THREADS} threads, and wants more")
        strand = self._add_strand(thread, thread.run)
        calls = traceback.walk_stack(None)
        self.started_at[strand] = traceback.StackSummary.extract(calls, lookup_lines=False)
        self.started_at[strand].reverse()
        return strand

    def step(self, step: S, subject: Hashable, take: Callable[[], S]) -> S:
        """Stand until the scheduler has taken the step, and return it with its outcome."""
        strand = self._strand()
        if pause := strand.at_leisure(0):
            strand.rest(pause)
        request = Request(strand, step, take, site_of_caller())
        self.requests.append(request)
        strand.stand()
        if request.reply_lost:
            raise ReplyLost
        return cast(S, request.step)

    def note(self, text: str, happens: Callable[[], object] = lambda: None) -> None:
        """Take a step that Redis has no part in, such as the start of a task."""
        self._strand().made_progress()
        self.step(Note(text), None, lambda: (happens(), Note(text))[1])

    def halt(self) -> NoReturn:
        """Go no further. This is for a process that is about to be killed."""
        while True:
            self._strand().rest(None)

    def require_alive(self) -> None:
        if strand := Strand.current():
            strand.require_alive()

    def _strand(self) -> Strand:
        strand = Strand.current()
        if strand is None or not self.alive:  # the garbage collector is closing a connection
            self.require_alive()
            raise SystemExit
        return strand

    def _add_strand(self, thread: threading.Thread, body: Callable[[], object]) -> Strand:
        self.strands.append(Strand(self, thread, body))
        return self.strands[-1]

    def _serve(self) -> None:
        strand = self._strand()
        while True:
            call = self._callers[strand]
            strand.made_progress()
            try:
                call.result = call.function()
            except BaseException as error:
                strand.require_alive()
                call.error = error
            call.over = True
            strand.rest(None)
