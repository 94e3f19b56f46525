"""One run of a race, from an empty world: set up, let the actors move, and judge."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import redis

from mqlearn.lab._tester.machine.actor import Actor
from mqlearn.lab._tester.machine.errors import NoStep
from mqlearn.lab._tester.machine.events import Ended, Event, Start, TimePassed
from mqlearn.lab._tester.machine.machine import Findings, Machine
from mqlearn.lab._tester.machine.memory import Memory
from mqlearn.lab._tester.machine.plan import Plan
from mqlearn.lab._tester.machine.polling import MOST_ROUNDS
from mqlearn.lab._tester.machine.thread import Thread
from mqlearn.lab._tester.machine.world import World
from mqlearn.lab._tester.trouble import SPOILERS, Problem, explain, source_line
from mqlearn.lab._tester.words import Words, shorten

Function = Callable[..., Any]  # called as (db, r, ...)


@dataclass(frozen=True)
class Race:
    """The arguments of `race_test`."""

    actors: Mapping[str, Function]
    setup: Function | None
    expect: Function | None
    schema: str | None
    downtime: float
    time_limit: float
    alike: bool  # whether the actors are all one function

    @property
    def functions(self) -> list[object]:
        return [*self.actors.values(), self.setup, self.expect]


@dataclass(frozen=True)
class Timing:
    """How a run differs from one in which all start at once, and a SUBSCRIBE takes no time."""

    late: tuple[tuple[str, float], ...] = ()  # actors, and the seconds after which each starts
    slow_subscriptions: bool = False
    may_freeze: bool = False


class Heat:
    """When it is over, `failure` says what broke, or `problem` why it could not be judged."""

    def __init__(
        self, race: Race, world: World, plan: Plan, findings: Findings, timing: Timing
    ) -> None:
        world.reset()
        self.race, self.timing = race, timing
        self.machine = Machine(world, plan, race.time_limit, findings)
        self.actors: dict[str, Thread] = {}
        self.events: list[Event] = []  # the actors', without those of `setup` and `expect`
        self.moves: list[tuple[Actor | None, int]] = []
        self.results: dict[str, Any] = {}
        self.began = 0.0  # when `setup` had ended
        self.failure: str | None = None
        self.problem: str | None = None
        self.error: BaseException | None = None
        self._first_event = 0
        self._is_judged = False

    def run(self) -> "Heat":
        with self.under_way():
            self.finish()
        return self

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """What spoils the heat during the block becomes its `problem`."""
        with self.machine:
            try:
                yield
            except SPOILERS as error:
                self.note_what_happened()
                self.error = self.error or error
                self.problem = self._explain(error, self.machine.turns.last)

    def begin(self) -> None:
        machine, race, timing = self.machine, self.race, self.timing
        faults, machine.faults = machine.faults, {}
        if race.setup and (setup := self._alone("setup", race.setup)).error:
            self.error = setup.error
            raise Problem(self._explain(setup.error, setup))
        machine.moves.clear()
        machine.moments_in_sleeps.clear()
        machine.faults, machine.clock_reads_are_steps = faults, timing.may_freeze
        machine.slow_subscriptions = timing.slow_subscriptions
        machine.shared = Memory(race.actors.values())
        self._first_event, self.began = len(machine.events), machine.world.now
        for name, function in race.actors.items():
            process = machine.process(name)
            main = partial(function, process.db, process.r)
            self.actors[name] = machine.start(process, main, dict(timing.late).get(name))

    def finish(self) -> None:
        if not self.actors:
            self.begin()
        self.machine.run()
        self.note_what_happened()
        self._is_judged = True
        self.failure = self._raised() or self._stuck()
        if not self.failure:
            if all(isinstance(event.what, Start | Ended | TimePassed) for event in self.events):
                raise NoStep("no actor took a step, so there was no order to try")
            self.failure = self._disappointed()

    def note_what_happened(self) -> None:
        if self.actors and not self._is_judged:
            self.events = self.machine.events[self._first_event :]
            self.moves = [(who, n - self._first_event) for who, n in self.machine.moves]
            self.results = {
                name: thread.result
                for name, thread in self.actors.items()
                if thread.ended and not (thread.process.crashed or thread.error)
            }

    def _raised(self) -> str | None:
        for thread in self.machine.threads:
            error, process = thread.error, thread.process
            only_left = isinstance(error, SystemExit) and thread is not process.main
            if error and not only_left and not _is_caused_by(error, process.injected_error):
                self.error = error
                return self._explain(error, thread)
        return None

    def _stuck(self) -> str | None:
        waits = []
        for actor in sorted(self.machine.standing.values(), key=lambda actor: actor.id):
            if actor.wait and actor.has_asked_for_a_step and not actor.thread.daemon:
                step = actor.next_step
                at = source_line(step.site) or Words().intent(step.what)  # type: ignore[arg-type]
                in_vain = f"polls {MOST_ROUNDS:,} times in vain"
                how = in_vain if actor.wait.polling else "waits for ever"
                waits.append(f"{actor.column} {how}, at {at}")
        for actor in () if waits else self.machine.standing.values():
            waits.append(f"{actor.column} waits for ever")  # an event loop, with nothing to do
        return "; and ".join(waits) or None

    def _disappointed(self) -> str | None:
        if not self.race.expect:
            return None
        machine = self.machine
        machine.faults, machine.clock_reads_are_steps, machine.shared = {}, False, None
        machine.slow_subscriptions, moments = False, dict(machine.moments_in_sleeps)
        expect = self._alone("expect", self.race.expect, dict(self.results))
        machine.moments_in_sleeps = moments
        if isinstance(expect.error, AssertionError):
            message = str(expect.error).strip().partition("\nassert ")[0]  # pytest adds to it
            return shorten(message, 1000) or self._explain(expect.error, expect)
        if expect.error:
            self.error = expect.error
            missing = isinstance(expect.error, KeyError) and any(
                key in self.actors for key in expect.error.args if isinstance(key, str)
            )
            advice = ". An actor that crashed is missing from `results`" if missing else ""
            raise Problem(self._explain(expect.error, expect) + advice)
        if expect.result is not None and not expect.result:
            return f"expect returned {Words().quote(expect.result)}"
        return None

    def _alone(self, name: str, function: Function, *arguments: object) -> Thread:
        process = self.machine.process(name)
        main = partial(function, process.db, process.r, *arguments)
        thread = self.machine.run_alone(process, main)
        if self.machine.standing:
            raise Problem(f"{name} never ended: it waits for something that nobody will do")
        return thread

    def _explain(self, error: BaseException, thread: Thread | None) -> str:
        return explain(error, thread.name if thread else "", Words(), self.race.time_limit)


def _is_caused_by(error: BaseException, injected: Exception | None) -> bool:
    """It counts if it is the injected error, or that error passed on under another name."""
    while error is not injected:
        on_purpose = error.__suppress_context__ or isinstance(error, redis.RedisError)
        cause = error.__cause__ or error.__context__
        if not on_purpose or cause is None:
            return False
        error = cause
    return True
