"""Search a race for a failure: first with no fault, and then with each fault at each point."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice

from mqlearn.lab._tester.machine.errors import StartAgain
from mqlearn.lab._tester.machine.events import Command, Fault, Point
from mqlearn.lab._tester.machine.footprint import Shared
from mqlearn.lab._tester.machine.machine import Findings
from mqlearn.lab._tester.machine.memory import Memory
from mqlearn.lab._tester.machine.plan import freeze_in
from mqlearn.lab._tester.machine.world import World
from mqlearn.lab._tester.race.heat import Heat, Race, Timing
from mqlearn.lab._tester.search import NotRepeatable, Route, Search
from mqlearn.lab._tester.trouble import NOT_REPEATABLE

Faults = dict[Point, Fault]
_RUNS_TO_SHORTEN_A_FAILURE = 200


class Exploration:
    """Every heat starts from the values in `variables`."""

    def __init__(
        self, race: Race, world: World, kinds: Collection[Fault], variables: Memory
    ) -> None:
        self.tried = 0
        self.spoilt: Heat | None = None  # the heat with a failure or a problem
        self.problem: str | None = None
        self.cut_short = self.depends_on_time = False
        self.findings = Findings()
        self._race, self._world, self._kinds = race, world, kinds
        self._variables = variables
        # Each timing that could matter, with a set of its faults that keeps its order.
        self._faults: dict[Timing, dict[tuple[Point, Fault], None]] = {}
        self._without_faults: Search

    def run(self, max_runs: int) -> None:
        while True:
            try:
                return self._look_for_a_failure(max_runs)
            except StartAgain:
                continue
            except NotRepeatable:
                self.problem = NOT_REPEATABLE
                return None

    def heats(self) -> Iterator[Heat | None]:
        """Yield a heat for every order that can matter, and None for each that was broken off."""
        self._faults, done = {Timing(): {}}, 0
        while done < len(self._faults):  # each heat may show that another timing could matter
            self._without_faults, timing = Search({}), list(self._faults)[done]
            yield from self._without_faults.runs(partial(self._play, timing))
            done += 1
        for timing in self._faults:
            for faults in self._each_fault(timing):
                yield from Search(faults, self._race.downtime).runs(partial(self._play, timing))

    def _look_for_a_failure(self, max_runs: int) -> None:
        self.tried, self.spoilt = 0, None
        for runs, heat in enumerate(self.heats()):
            self.tried += heat is not None
            if heat and (heat.failure or heat.problem):
                self.spoilt, self.problem = heat, heat.problem
                if heat.failure:
                    self._shorten(heat)
                return
            if runs == max_runs:
                self.cut_short = True
                self.problem = (
                    f"it stopped at the limit of {max_runs:,} runs, with orders still untried. "
                    "Use fewer actors or fewer steps, or raise `max_runs`"
                )
                return

    def _shorten(self, failed: Heat) -> None:
        """The search skips look-alike orders, and one of those may tell the story more simply."""
        route, budget = failed.machine.plan, _RUNS_TO_SHORTEN_A_FAILURE
        assert isinstance(route, Route)
        fewest, timing = route.switches, replace(failed.timing, may_freeze=False)
        for faults in self._each_fault(timing) if route.faults else [{}]:
            alike = self._race.alike and not faults and not timing.late
            search = Search(faults, self._race.downtime, fewer_switches_than=fewest, alike=alike)
            if not faults:
                search.skip_the_first_run(self._without_faults)
            for heat in islice(search.runs(partial(self._play, timing)), budget if fewest else 0):
                budget -= 1
                if heat and heat.failure and isinstance(heat.machine.plan, Route):
                    self.spoilt, fewest = heat, heat.machine.plan.switches
                    search.bound = fewest

    def _each_fault(self, timing: Timing) -> list[Faults]:
        return [{point: kind} for point, kind in self._faults[timing]]

    def _play(self, timing: Timing, route: Route) -> Heat:
        self._variables.restore()
        with_faults = (
            replace(timing, may_freeze=True) if "freeze" in route.faults.values() else timing
        )
        heat = Heat(self._race, self._world, route, self.findings, with_faults)
        try:
            return heat.run()
        finally:
            if not route.faults:
                heat.note_what_happened()
                self._note_points(heat)
                for other in self._other_timings(heat):
                    self._faults.setdefault(other, {})

    def _other_timings(self, heat: Heat) -> Iterator[Timing]:
        machine, timing, late = heat.machine, heat.timing, dict(heat.timing.late)
        commands = [event.what for event in heat.events if isinstance(event.what, Command)]
        if any(command.commands[0][0].endswith("SUBSCRIBE") for command in commands):
            yield replace(timing, slow_subscriptions=True)
        if machine.changed_a_variable:  # an actor may read it before its first step
            yield replace(timing, late=tuple((name, late.get(name, 0)) for name in heat.actors))
        timed = [e for e in heat.events if Shared.CLOCK in e.footprint.reads]
        if not (timed or machine.clocks_read):
            return
        self.depends_on_time = True
        for moment, sleeper in machine.moments_in_sleeps.values():
            on_time = [name for name in heat.actors if not late.get(name)]
            for name in on_time if len(on_time) > 1 else ():
                if name != sleeper.name:
                    later = late | {name: round(moment - heat.began, 6)}
                    yield replace(timing, late=tuple(sorted(later.items())))

    def _note_points(self, heat: Heat) -> None:
        for event in heat.events if self._kinds else ():
            if before := event.point:
                after = before._replace(side="after")
                found: list[tuple[Point, Fault]] = [(before, "crash"), (after, "crash")]
                found += [(freeze_in(event.era), "freeze")]
                found += [(after, "lost-reply")] if isinstance(event.what, Command) else []
                self._faults[heat.timing] |= {
                    (point, kind): None for point, kind in found if kind in self._kinds
                }
