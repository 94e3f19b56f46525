"""One run of a race, from an empty world: set up, let the actors move, and judge."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import redis

from mqlearn.lab._simulator.actor import Actor
from mqlearn.lab._simulator.errors import NoStep, NoVerdict
from mqlearn.lab._simulator.events import Ended, Event, Start, TimePassed
from mqlearn.lab._simulator.plan import Plan
from mqlearn.lab._simulator.polling import MOST_ROUNDS
from mqlearn.lab._simulator.scheduler import KnownFacts, Scheduler
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.thread import Thread
from mqlearn.lab._simulator.world import World
from mqlearn.lab._testers.problems import RUN_ENDING_ERRORS, Problem, explain, source_line
from mqlearn.lab._testers.words import Words, shorten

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
    one_way: list[object]  # what they can reach before any run, and no run can put back

    @property
    def functions(self) -> list[object]:
        return [*self.actors.values(), self.setup, self.expect]


@dataclass(frozen=True)
class Timing:
    """How a run differs from one in which all start at once, and no message takes any time."""

    late: tuple[tuple[str, float], ...] = ()  # actors, and the seconds after which each starts
    slow_subscriptions: bool = False
    slow_replies: bool = False
    may_freeze: bool = False


class RaceExecution:
    """When it is over, `failure` says what broke, or `problem` why it could not be judged."""

    def __init__(
        self, race: Race, world: World, plan: Plan, facts: KnownFacts, timing: Timing
    ) -> None:
        world.reset()
        self.race, self.timing = race, timing
        self.scheduler = Scheduler(world, plan, race.time_limit, facts)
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

    def run(self) -> "RaceExecution":
        with self.under_way():
            self.finish()
        return self

    @contextmanager
    def under_way(self) -> Iterator[None]:
        """What ends the run early during the block becomes its `problem`."""
        with self.scheduler:
            try:
                yield
            except RUN_ENDING_ERRORS as error:
                self.note_what_happened()
                self.error = self.error or error
                self.problem = self._explain(error, self.scheduler.turns.last)

    def begin(self) -> None:
        scheduler, race, timing = self.scheduler, self.race, self.timing
        faults, scheduler.faults = scheduler.faults, {}
        if race.setup and (setup := self._alone("setup", race.setup)).error:
            self.error = setup.error
            raise Problem(self._explain(setup.error, setup))
        scheduler.moves.clear()
        scheduler.moments_in_sleeps.clear()
        scheduler.faults, scheduler.clock_reads_are_steps = faults, timing.may_freeze
        scheduler.slow_subscriptions = timing.slow_subscriptions
        scheduler.slow_replies, scheduler.watches_files = timing.slow_replies, True
        variables = scheduler.shared_variables = Snapshot(race.actors.values())
        for kind in (type(old).__name__ for old in race.one_way if id(old) in variables.reached):
            raise NoVerdict(
                f"the actors use a `{kind}` object from before the test, which cannot be put back "
                "after a run. Make it in `setup`"
            )
        self._first_event, self.began = len(scheduler.events), scheduler.world.now
        for name, function in race.actors.items():
            process = scheduler.process(name)
            main = partial(function, process.db, process.r)
            self.actors[name] = scheduler.start(process, main, dict(timing.late).get(name))

    def finish(self) -> None:
        if not self.actors:
            self.begin()
        self.scheduler.run()
        self.note_what_happened()
        self._is_judged = True
        self.failure = self._failure_by_error() or self._failure_by_waiting()
        if not self.failure:
            if all(isinstance(event.what, Start | Ended | TimePassed) for event in self.events):
                raise NoStep("no actor took a step, so there was no order to try")
            self.failure = self._failure_in_expect()

    def note_what_happened(self) -> None:
        if self.actors and not self._is_judged:
            self.events = self.scheduler.events[self._first_event :]
            self.moves = [(who, n - self._first_event) for who, n in self.scheduler.moves]
            self.results = {
                name: thread.result
                for name, thread in self.actors.items()
                if thread.ended and not (thread.process.crashed or thread.error)
            }

    def _failure_by_error(self) -> str | None:
        for thread in self.scheduler.threads:
            error, process = thread.error, thread.process
            only_exited = isinstance(error, SystemExit) and thread is not process.main
            if error and not only_exited and not _is_caused_by(error, process.injected_error):
                self.error = error
                return self._explain(error, thread)
        return None

    def _failure_by_waiting(self) -> str | None:
        waits = []
        for actor in sorted(self.scheduler.paused.values(), key=lambda actor: actor.id):
            if actor.wait and actor.has_asked_for_a_step and not actor.thread.daemon:
                step = actor.next_step
                at = source_line(step.stack) or Words().intent(step.what)  # type: ignore[arg-type]
                in_vain = f"polls {MOST_ROUNDS:,} times in vain"
                how = in_vain if actor.wait.polling else "waits for ever"
                waits.append(f"{actor.column} {how}, at {at}")
        for actor in () if waits else self.scheduler.paused.values():
            waits.append(f"{actor.column} waits for ever")  # an event loop, with nothing to do
        return "; and ".join(waits) or None

    def _failure_in_expect(self) -> str | None:
        if not self.race.expect:
            return None
        scheduler = self.scheduler
        scheduler.faults, scheduler.shared_variables = {}, None
        scheduler.clock_reads_are_steps = False
        scheduler.slow_subscriptions = scheduler.slow_replies = False
        moments = dict(scheduler.moments_in_sleeps)
        expect = self._alone("expect", self.race.expect, dict(self.results))
        scheduler.moments_in_sleeps = moments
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
        process = self.scheduler.process(name)
        main = partial(function, process.db, process.r, *arguments)
        thread = self.scheduler.run_alone(process, main)
        if self.scheduler.paused:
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
