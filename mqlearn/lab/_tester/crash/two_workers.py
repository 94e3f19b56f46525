"""Let two workers race, in every order that matters, with no crash and with one.

They work in rounds: a round ends when both are idle, or dead. After a crash, both start afresh.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial

from mqlearn.lab._tester.crash.one_worker import MOST_RUNS
from mqlearn.lab._tester.crash.record import WORKERS, again, record
from mqlearn.lab._tester.crash.run import CrashRun
from mqlearn.lab._tester.crash.trial import Program, Trial, as_a_worker
from mqlearn.lab._tester.machine.actor import Process
from mqlearn.lab._tester.machine.errors import StartAgain
from mqlearn.lab._tester.machine.events import Handle, Point
from mqlearn.lab._tester.machine.machine import Findings
from mqlearn.lab._tester.machine.plan import Plan, Rerun
from mqlearn.lab._tester.machine.thread import Thread
from mqlearn.lab._tester.machine.world import World
from mqlearn.lab._tester.search import NothingNew, NotRepeatable, Route, Search
from mqlearn.lab._tester.trouble import NOT_REPEATABLE

_EXTRA_TURNS = 2


class TwoWorkers:
    """`earlier` are the runs with one worker."""

    def __init__(self, program: Program, earlier: list[CrashRun]) -> None:
        self.tried = 0
        self.cut_a_tug_of_war = False
        self._program, self._earlier = replace(program, forgets=True), earlier
        self._findings = Findings()
        self._crash_points: dict[Point, None] = {}  # a set that keeps its order
        self._first_to_reach: dict[Hashable, object] = {}

    def explore(self, world: World) -> list[CrashRun]:
        while True:
            try:
                return list(self._runs(world))
            except StartAgain:
                continue
            except NotRepeatable:
                return [self._no_verdict(NOT_REPEATABLE)]

    def _runs(self, world: World) -> Iterator[CrashRun]:
        self.tried = 0
        self._crash_points.clear()
        self._first_to_reach.clear()
        lost = any(run.lost for run in self._earlier)
        duplicated = any(run.duplicated for run in self._earlier)
        for search in self._searches():
            if search.faults and lost and duplicated:
                return  # no crash could make it worse
            for run in search.runs(partial(self._play, world)):
                self.tried += 1
                if run:
                    yield run
                    lost, duplicated = lost or bool(run.lost), duplicated or bool(run.duplicated)
                    if run.problem or (lost and duplicated and (run.lost or run.duplicated)):
                        return
                if self.tried > MOST_RUNS:
                    yield self._no_verdict(
                        f"it stopped at the limit of {MOST_RUNS:,} runs, with orders still "
                        "untried. Test with fewer jobs, or with fewer commands in a step"
                    )
                    return

    def _searches(self) -> Iterator[Search]:
        yield Search({})
        yield from (Search({point: "crash"}) for point in list(self._crash_points))

    def _play(self, world: World, route: Route) -> CrashRun:
        trial = self._new_trial(world, route)
        try:
            trial.run(partial(self._rounds, route))
        finally:
            self.cut_a_tug_of_war |= route.left_orders_untried
            if not route.faults:
                self._note_crash_points(trial)

        def play_again(world: World) -> Trial:
            plan = Rerun(route.faults, route.order)
            return self._new_trial(world, plan).run(partial(self._rounds, None))

        return record(trial, partial(again, self._program, play_again))

    def _new_trial(self, world: World, plan: Plan) -> Trial:
        trial = Trial(self._program, world, plan, self._findings)
        trial.machine.slow_subscriptions = True
        trial.machine.shared = self._program.outside
        return trial

    def _note_crash_points(self, trial: Trial) -> None:
        # The workers are alike, so only one need crash. To the other, a crash after a mere look is
        # the same as a crash after the last change.
        for event in trial.events:
            handled = isinstance(event.what, Handle) and event.what.finished
            if (
                event.actor.startswith(WORKERS[0])
                and event.point
                and (handled or event.footprint.changes)
            ):
                self._crash_points[event.point._replace(side="after")] = None

    def _rounds(self, route: Route | None, trial: Trial) -> None:
        program, machine = trial.program, trial.machine
        tries = (*program.idle_tries, False)
        memories, starting, idle_rounds = [program.variables] * 2, True, 0
        workers: list[Process] = []
        for _ in range(program.most_steps + len(tries)):
            busy: list[Thread] = []  # a worker for each call of `step` that had work
            earlier, workers = workers, [*map(machine.process, WORKERS, memories)]
            for worker, same in zip(workers, [] if starting else earlier, strict=False):
                worker.r, worker.number = same.r, same.number
            for worker in workers:
                machine.start(
                    worker, as_a_worker(partial(self._work, trial, route, starting, busy))
                )
            machine.run()
            for worker in workers:
                trial.require_sound(worker)
            memories = [machine.variables_of(worker) or program.variables for worker in workers]
            starting = any(worker.crashed for worker in workers)
            idle_rounds = 0 if busy or starting else idle_rounds + 1
            if starting:
                memories = [program.variables] * 2
                trial.restart_later()
            elif idle_rounds < len(tries):
                machine.pass_time(program.downtime if tries[idle_rounds] else 0, "idle")
            else:
                return
            if route:
                route.horizon = None
                mind = (starting, idle_rounds, *(memory.state() for memory in memories))
                self._require_new(trial, route, mind)
        raise program.never_empty()

    def _work(
        self, trial: Trial, route: Route | None, starting: bool, busy: list[Thread], actor: Thread
    ) -> None:
        if starting:
            trial.recover(actor)
        for _ in range(trial.program.most_steps):
            if not trial.step(actor) and not self._finds_work_later(trial, actor):
                return
            busy.append(actor)
            # Two workers can take a job from each other for ever, so there has to be a last turn.
            if route and len(busy) == self._earlier[0]._busy_steps + _EXTRA_TURNS:
                route.horizon = len(route.order)
        raise trial.program.never_empty()

    def _finds_work_later(self, trial: Trial, actor: Thread) -> bool:
        """The other worker's job may outlast its lease, so look again just before it would end."""
        seconds = self._earlier[0]._longest_step
        if not seconds:
            return False
        actor.idle(0.99 * seconds)
        return trial.step(actor)

    def _require_new(self, trial: Trial, route: Route, mind: Hashable) -> None:
        """Many orders end a round in the same state. Only the first to get there need go on."""
        machine = trial.machine
        to_come = None if trial.crashes else next(iter(route.faults), None)
        if to_come and to_come.actor[0] < len(machine.processes):
            raise NothingNew  # in this order, the worker never got to that crash point
        outside = machine.shared and machine.shared.state()
        handled = frozenset(Counter(trial.handled).items())
        when = to_come and len(machine.processes)
        state = (machine.world.state(), outside, handled, mind, to_come, when)
        me = (route.faults, route.order.copy())
        if self._first_to_reach.setdefault(state, me) != me:
            raise NothingNew

    def _no_verdict(self, problem: str) -> CrashRun:
        run = self._earlier[0]
        return replace(run, counts={}, story=(), problem=problem, _workers=2, _cut_short=True)
