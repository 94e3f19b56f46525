"""Run a race in an order that is given, and keep a record of a run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from mqlearn.lab._simulator.errors import RestartSearch
from mqlearn.lab._simulator.plan import Plan
from mqlearn.lab._simulator.scheduler import KnownFacts
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.under_test import simulation
from mqlearn.lab._simulator.world import World
from mqlearn.lab._testers.race.execution import Race, RaceExecution
from mqlearn.lab._testers.race.moves import follow, order_of, timing_of
from mqlearn.lab._testers.race.report import RaceRun
from mqlearn.lab._testers.story import tell, without_idle_rounds
from mqlearn.lab._testers.words import Words


class Replayer:
    """Each of its runs starts from the values that the actors' variables had when it was made."""

    def __init__(self, race: Race) -> None:
        self.race = race
        self._first_values = self.variables = Snapshot(race.actors.values())
        self.facts = KnownFacts()

    def replay(self, order: Sequence[str]) -> RaceRun:
        return self.after(order, then=RaceExecution.finish)

    def after(
        self,
        order: Sequence[str],
        then: Callable[[RaceExecution], object],
        words: Words | None = None,
        **timing: bool,
    ) -> RaceRun:
        """Make the moves, do `then` while the actors are paused, and return the run."""
        race = self.race
        timed = replace(timing_of(order, race.actors), **timing)  # type: ignore[arg-type]
        with self.fresh_world() as world:
            while True:
                self.variables.restore()
                plan = Plan(downtime=race.downtime)
                execution = RaceExecution(race, world, plan, self.facts, timed)
                try:
                    with execution.under_way():
                        follow(execution, order)
                        then(execution)
                except RestartSearch:
                    continue
                return self.record(execution, words)

    def record(self, execution: RaceExecution, words: Words | None = None) -> RaceRun:
        order, words = order_of(execution), words or Words(number_ids=True)
        failure, events = execution.failure, without_idle_rounds(execution.events)
        story = tell(events, list(self.race.actors), words, blame=bool(failure))
        outcome = execution.results, failure, execution.problem
        return RaceRun(order, *outcome, story, execution.error, partial(self.replay, order))

    @contextmanager
    def fresh_world(self) -> Iterator[World]:
        """Yield a world, and afterwards leave the user's variables as they were."""
        users_variables = self._first_values.retake()
        self._first_values.restore()
        try:
            with simulation(self.race.functions, self.race.schema) as world:
                self.variables = self._first_values.retake()  # with the stand-ins in them
                yield world
        finally:
            users_variables.restore()
