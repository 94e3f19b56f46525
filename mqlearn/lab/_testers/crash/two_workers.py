"""Let two workers race, in every order that matters, with no crash and with one.

They work in rounds: a round ends when both are idle, or dead. After a crash, both start afresh.
"""

from collections import Counter
from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import partial

from mqlearn.lab._simulator.actor import Process
from mqlearn.lab._simulator.errors import RestartSearch
from mqlearn.lab._simulator.events import Handle, Point
from mqlearn.lab._simulator.plan import Plan, RecordedOrder
from mqlearn.lab._simulator.scheduler import KnownFacts
from mqlearn.lab._simulator.search import AlreadyExplored, NotRepeatable, Search, SearchPlan
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.thread import Thread
from mqlearn.lab._simulator.world import World
from mqlearn.lab._testers.crash.execution import CrashExecution, CrashTest, as_a_worker
from mqlearn.lab._testers.crash.one_worker import MOST_RUNS
from mqlearn.lab._testers.crash.record import WORKERS, again, record
from mqlearn.lab._testers.crash.run import CrashRun
from mqlearn.lab._testers.problems import NOT_REPEATABLE

_EXTRA_STEP_CALLS = 2


class TwoWorkers:
    """`earlier` are the runs with one worker."""

    def __init__(self, test: CrashTest, earlier: list[CrashRun]) -> None:
        self.tried = 0
        self.left_orders_untried = False
        self._test, self._earlier = replace(test, resets_variables=True), earlier
        self._facts = KnownFacts()
        self._crash_points: dict[Point, None] = {}  # a dict, as an ordered set
        self._first_to_reach: dict[Hashable, object] = {}

    def explore(self, world: World) -> list[CrashRun]:
        while True:
            try:
                return list(self._runs(world))
            except RestartSearch:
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

    def _play(self, world: World, plan: SearchPlan) -> CrashRun:
        execution = self._new_execution(world, plan)
        try:
            execution.run(partial(self._rounds, plan))
        finally:
            self.left_orders_untried |= plan.left_orders_untried
            if not plan.faults:
                self._note_crash_points(execution)

        def play_again(world: World) -> CrashExecution:
            same = RecordedOrder(plan.faults, plan.order)
            return self._new_execution(world, same).run(partial(self._rounds, None))

        return record(execution, partial(again, self._test, play_again))

    def _new_execution(self, world: World, plan: Plan) -> CrashExecution:
        execution = CrashExecution(self._test, world, plan, self._facts)
        execution.scheduler.slow_subscriptions = True
        execution.scheduler.shared_variables = self._test.effect_variables
        return execution

    def _note_crash_points(self, execution: CrashExecution) -> None:
        # The workers are alike, so only one need crash. To the other, a crash after a mere look is
        # the same as a crash after the last change.
        for event in execution.events:
            handled = isinstance(event.what, Handle) and event.what.finished
            has_an_effect = handled or event.footprint.changes
            if event.actor.startswith(WORKERS[0]) and event.point and has_an_effect:
                self._crash_points[event.point._replace(side="after")] = None

    def _rounds(self, plan: SearchPlan | None, execution: CrashExecution) -> None:
        test, scheduler = execution.test, execution.scheduler
        tries = (*test.idle_tries, False)
        snapshots, starting, idle_rounds = _new_variables(execution), True, 0
        workers: list[Process] = []
        for _ in range(test.most_step_calls + len(tries)):
            busy: list[Thread] = []  # a worker for each call of `step` that had work
            earlier, workers = workers, [*map(scheduler.process, WORKERS, snapshots)]
            for worker, same in zip(workers, [] if starting else earlier, strict=False):
                worker.r, worker.number = same.r, same.number
            for worker in workers:
                work = partial(self._work, execution, plan, starting, busy)
                scheduler.start(worker, as_a_worker(work))
            scheduler.run()
            for worker in workers:
                execution.require_clean_exit(worker)
            snapshots = [scheduler.variables_of(worker) or test.variables for worker in workers]
            starting = any(worker.crashed for worker in workers)
            idle_rounds = 0 if busy or starting else idle_rounds + 1
            if starting:
                snapshots = _new_variables(execution)
                execution.restart_later()
            elif idle_rounds < len(tries):
                scheduler.pass_time(test.downtime if tries[idle_rounds] else 0, "idle")
            else:
                return
            if plan:
                plan.branch_limit = None
                variables = tuple(snapshot.state() for snapshot in snapshots)
                self._skip_if_seen(execution, plan, (starting, idle_rounds, variables))
        raise test.never_empty()

    def _work(
        self,
        execution: CrashExecution,
        plan: SearchPlan | None,
        starting: bool,
        busy: list[Thread],
        actor: Thread,
    ) -> None:
        if starting:
            execution.recover(actor)
        for _ in range(execution.test.most_step_calls):
            if not execution.step(actor) and not self._finds_work_later(execution, actor):
                return
            busy.append(actor)
            # Two workers can take a job from each other for ever, so there has to be a last turn.
            if plan and len(busy) == self._earlier[0]._calls_with_work + _EXTRA_STEP_CALLS:
                plan.branch_limit = len(plan.order)
        raise execution.test.never_empty()

    def _finds_work_later(self, execution: CrashExecution, actor: Thread) -> bool:
        """The other worker's job may outlast its lease, so look again just before it would end."""
        seconds = self._earlier[0]._longest_step
        if not seconds:
            return False
        actor.wait_without_a_step(0.99 * seconds)
        return execution.step(actor)

    def _skip_if_seen(
        self, execution: CrashExecution, plan: SearchPlan, workers_state: Hashable
    ) -> None:
        """Many orders end a round in the same state. Only the first to get there need go on."""
        scheduler = execution.scheduler
        to_come = None if execution.crashes else next(iter(plan.faults), None)
        if to_come and to_come.actor[0] < len(scheduler.processes):
            raise AlreadyExplored  # in this order, the worker never got to that crash point
        effect_variables = scheduler.shared_variables and scheduler.shared_variables.state()
        handled = frozenset(Counter(execution.handled).items())
        when = to_come and len(scheduler.processes)
        state = (scheduler.world.state(), effect_variables, handled, workers_state, to_come, when)
        me = (plan.faults, plan.order.copy())
        if self._first_to_reach.setdefault(state, me) != me:
            raise AlreadyExplored

    def _no_verdict(self, problem: str) -> CrashRun:
        run = self._earlier[0]
        return replace(
            run, counts={}, story=(), _rows=(), problem=problem, _workers=2, _cut_short=True
        )


def _new_variables(execution: CrashExecution) -> list[Snapshot]:
    first = len(execution.scheduler.processes)
    return [execution.test.variables_of_process(number) for number in (first, first + 1)]
