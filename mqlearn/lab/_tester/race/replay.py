"""Run a race in an order that is given, and keep a record of a heat."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from mqlearn.lab._tester.machine.errors import StartAgain
from mqlearn.lab._tester.machine.machine import Findings
from mqlearn.lab._tester.machine.memory import Memory
from mqlearn.lab._tester.machine.plan import Plan
from mqlearn.lab._tester.machine.simulation import simulation
from mqlearn.lab._tester.machine.world import World
from mqlearn.lab._tester.race.heat import Heat, Race
from mqlearn.lab._tester.race.moves import follow, order_of, timing_of
from mqlearn.lab._tester.race.report import RaceRun
from mqlearn.lab._tester.story import tell, without_idle_rounds
from mqlearn.lab._tester.words import Words


class Replayer:
    """Each of its heats starts from the values that the actors' variables had when it was made."""

    def __init__(self, race: Race) -> None:
        self.race = race
        self._first_values = self.variables = Memory(race.actors.values())
        self.findings = Findings()

    def replay(self, order: Sequence[str]) -> RaceRun:
        return self.after(order, then=Heat.finish)

    def after(
        self,
        order: Sequence[str],
        then: Callable[[Heat], object],
        words: Words | None = None,
        **timing: bool,
    ) -> RaceRun:
        """Make the moves, do `then` while the actors stand, and return the run."""
        race = self.race
        timed = replace(timing_of(order, race.actors), **timing)  # type: ignore[arg-type]
        with self.fresh_world() as world:
            while True:
                self.variables.restore()
                heat = Heat(race, world, Plan(downtime=race.downtime), self.findings, timed)
                try:
                    with heat.under_way():
                        follow(heat, order)
                        then(heat)
                except StartAgain:
                    continue
                return self.record(heat, words)

    def record(self, heat: Heat, words: Words | None = None) -> RaceRun:
        order, words = order_of(heat), words or Words(number_ids=True)
        story = tell(
            without_idle_rounds(heat.events),
            list(self.race.actors),
            words,
            blame=bool(heat.failure),
        )
        again = partial(self.replay, order)
        return RaceRun(order, heat.results, heat.failure, heat.problem, story, heat.error, again)

    @contextmanager
    def fresh_world(self) -> Iterator[World]:
        """Lend a world, and afterwards leave the reader's variables as they were."""
        readers = self._first_values.as_it_is_now()
        self._first_values.restore()
        try:
            with simulation(self.race.functions, self.race.schema) as world:
                self.variables = self._first_values.as_it_is_now()  # with the stand-ins in them
                yield world
        finally:
            readers.restore()
