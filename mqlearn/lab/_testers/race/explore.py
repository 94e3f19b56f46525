"""Search a race for a failure: first with no fault, and then with each fault at each point."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import cast

from mqlearn.lab._simulator.errors import RestartSearch
from mqlearn.lab._simulator.events import Command, Fault, Point
from mqlearn.lab._simulator.footprint import Shared
from mqlearn.lab._simulator.plan import freeze_after
from mqlearn.lab._simulator.scheduler import KnownFacts
from mqlearn.lab._simulator.search import NotRepeatable, Search, SearchPlan
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.world import World
from mqlearn.lab._testers.problems import NOT_REPEATABLE
from mqlearn.lab._testers.race.execution import Race, RaceExecution, Timing

Faults = dict[Point, Fault]
_RUNS_TO_SHORTEN_A_FAILURE = 200


class Exploration:
    """Every run starts from the values in `variables`."""

    def __init__(
        self, race: Race, world: World, fault_kinds: Collection[Fault], variables: Snapshot
    ) -> None:
        self.tried = 0
        self.bad_run: RaceExecution | None = None  # the run with a failure or a problem
        self.problem: str | None = None
        self.hit_run_limit = self.depends_on_time = False
        self.facts = KnownFacts()
        self._race, self._world, self._fault_kinds = race, world, fault_kinds
        self._variables = variables
        # Each timing that could matter, with its faults: a dict, as an ordered set.
        self._faults: dict[Timing, dict[tuple[Point, Fault], None]] = {}
        self._without_faults: Search

    def run(self, max_runs: int) -> None:
        is_the_first_try = True
        while True:
            try:
                return self._look_for_a_failure(max_runs)
            except RestartSearch:
                continue
            except NotRepeatable:
                if not is_the_first_try:  # a library may ask some things only once
                    self.problem = NOT_REPEATABLE
                    return None
                is_the_first_try = False

    def executions(self) -> Iterator[RaceExecution | None]:
        """Yield a run for every order that can matter, and None for each that was broken off."""
        self._faults, done = {Timing(): {}}, 0
        while done < len(self._faults):  # each run may show that another timing could matter
            self._without_faults, timing = Search({}), list(self._faults)[done]
            yield from self._without_faults.runs(partial(self._play, timing))
            done += 1
        for timing in self._faults:
            for faults in self._each_fault(timing):
                yield from Search(faults, self._race.downtime).runs(partial(self._play, timing))

    def _look_for_a_failure(self, max_runs: int) -> None:
        self.tried, self.bad_run = 0, None
        for runs, execution in enumerate(self.executions()):
            self.tried += execution is not None
            if execution and (execution.failure or execution.problem):
                self.bad_run, self.problem = execution, execution.problem
                if execution.failure:
                    self._shorten(execution)
                return
            if runs == max_runs:
                self.hit_run_limit = True
                self.problem = (
                    f"it stopped at the limit of {max_runs:,} runs, with orders still untried. "
                    "Use fewer actors or fewer steps, or raise `max_runs`"
                )
                return

    def _shorten(self, failed: RaceExecution) -> None:
        """The search skips equivalent orders, and one of those may make a shorter story."""
        plan, budget = failed.scheduler.plan, _RUNS_TO_SHORTEN_A_FAILURE
        assert isinstance(plan, SearchPlan)
        fewest, timing = plan.switches, replace(failed.timing, may_freeze=False)
        for faults in self._each_fault(timing) if plan.faults else [{}]:
            alike = self._race.alike and not faults and not timing.late
            search = Search(faults, self._race.downtime, fewer_switches_than=fewest, alike=alike)
            if not faults:
                search.skip_the_first_run(self._without_faults)
            runs = search.runs(partial(self._play, timing))
            for execution in islice(runs, budget if fewest else 0):
                budget -= 1
                if execution and execution.failure:
                    self.bad_run = execution
                    search.bound = fewest = cast(SearchPlan, execution.scheduler.plan).switches

    def _each_fault(self, timing: Timing) -> list[Faults]:
        return [{point: kind} for point, kind in self._faults[timing]]

    def _play(self, timing: Timing, plan: SearchPlan) -> RaceExecution:
        self._variables.restore()
        timing = replace(timing, may_freeze="freeze" in plan.faults.values())
        execution = RaceExecution(self._race, self._world, plan, self.facts, timing)
        try:
            return execution.run()
        finally:
            if not plan.faults:
                execution.note_what_happened()
                self._note_points(execution)
                for other in self._other_timings(execution):
                    self._faults.setdefault(other, {})

    def _other_timings(self, execution: RaceExecution) -> Iterator[Timing]:
        scheduler, timing, late = execution.scheduler, execution.timing, dict(execution.timing.late)
        commands = [event.what for event in execution.events if isinstance(event.what, Command)]
        if any(command.commands[0][0].endswith("SUBSCRIBE") for command in commands):
            yield replace(timing, slow_subscriptions=True)
        varied = timing
        if scheduler.changed_a_variable:  # an actor may read it before its first step
            varied = replace(timing, late=tuple((n, late.get(n, 0)) for n in execution.actors))
            yield varied
        if scheduler.changed_a_variable or scheduler.changed_a_thread_variable:
            yield replace(varied, slow_replies=True)  # it may change while a reply is on its way
        timed = [e for e in execution.events if Shared.CLOCK in e.footprint.reads]
        if not (timed or scheduler.clocks_read):
            return
        self.depends_on_time = True
        for moment, sleeper in scheduler.moments_in_sleeps.values():
            on_time = [name for name in execution.actors if not late.get(name)]
            for name in on_time if len(on_time) > 1 else ():
                if name != sleeper.name:
                    later = late | {name: round(moment - execution.began, 6)}
                    yield replace(timing, late=tuple(sorted(later.items())))

    def _note_points(self, execution: RaceExecution) -> None:
        for event in execution.events if self._fault_kinds else ():
            if before := event.point:
                after = before._replace(side="after")
                found: list[tuple[Point, Fault]] = [(before, "crash"), (after, "crash")]
                found += [(freeze_after(event.clock_jumps), "freeze")]
                found += [(after, "lost-reply")] if isinstance(event.what, Command) else []
                self._faults[execution.timing] |= {
                    (point, kind): None for point, kind in found if kind in self._fault_kinds
                }
