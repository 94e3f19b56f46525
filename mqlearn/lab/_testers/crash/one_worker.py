"""Find every crash point of a lone worker, and run the whole job once for each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from mqlearn._support.time_limit import TimeLimitExceeded
from mqlearn.lab._simulator import events as kinds
from mqlearn.lab._simulator.events import Event, Point, Side
from mqlearn.lab._simulator.plan import Plan
from mqlearn.lab._simulator.thread import Thread
from mqlearn.lab._simulator.world import World
from mqlearn.lab._testers.arguments import A_YEAR
from mqlearn.lab._testers.crash.execution import CrashExecution, CrashTest, let_its_threads_work
from mqlearn.lab._testers.crash.record import again, record
from mqlearn.lab._testers.crash.run import CrashRun
from mqlearn.lab._testers.crash.sending import jobs_never_sent
from mqlearn.lab._testers.problems import library_line

MOST_RUNS = 10_000
Crashes = tuple[Point, ...]


class OneWorker:
    """After `explore`, `test` also holds what was learnt about how to run it."""

    def __init__(self, test: CrashTest, world: World) -> None:
        self.test = test
        self._world = world
        self._changed_a_variable = False
        self._never_sent: dict[Point, list[str]] = {}  # by the point at which send crashes

    def explore(self) -> list[CrashRun]:
        if self.test.variables.has_library_objects:  # they nearly always note something
            return self._with_variables_reset([])
        runs = self._with_enough_idle_tries()
        if self._changed_a_variable and not isinstance(runs[-1]._error, TimeLimitExceeded):
            # Those variables survived every crash. Test again, with a crash that forgets them.
            return self._with_variables_reset(runs)
        self._mark_if_only_slow(runs)
        return runs

    def _with_variables_reset(self, earlier_runs: list[CrashRun]) -> list[CrashRun]:
        test = self.test = replace(self.test, resets_variables=True, tries_for_longer=False)
        at_the_start = test.variables, test.effect_variables
        left_behind = [snapshot.retake() for snapshot in at_the_start]
        mere_logs = False
        try:
            # If a job is lost with no crash when each process has its own, that id is shared.
            ids = (replace(test, library_ids=(id,)) for id in test.variables.library_ids())
            own = [each.library_ids[0] for each in ids if not self._run(each, ())[0].lost]
            self.test = replace(test, library_ids=tuple(own))
            runs = self._with_enough_idle_tries()
            mere_logs = [run.story for run in runs] == [run.story for run in earlier_runs]
            self._mark_if_only_slow(runs)
            return runs
        finally:
            # A log is left for its reader. Anything else would change the verdict of the next test.
            for snapshot in left_behind if mere_logs else at_the_start:
                snapshot.restore()

    def _with_enough_idle_tries(self) -> list[CrashRun]:
        """A job that seems lost may be one that the worker finds only after idling for a while."""
        runs = list(self._runs())
        tries_for_longer = replace(self.test, tries_for_longer=True)
        losses = {r._leftovers: r for r in runs[::-1] if r.lost and (r._leftovers or not r.crashes)}
        for run in losses.values():
            retried, _ = self._run(tries_for_longer, run._plan)
            if len(retried.lost) < len(run.lost) and not retried.problem:
                self.test = tries_for_longer
                return list(self._runs())
        return runs

    def _mark_if_only_slow(self, runs: list[CrashRun]) -> None:
        """A job that counts as lost may only be waiting, for a long lease or for a rare draw."""
        number, run = next(((n, run) for n, run in enumerate(runs) if run.lost), (0, None))
        if not run or not all(run._found_in.values()):
            return

        def comes_back(**change: Any) -> bool:
            retried, _ = self._run(replace(self.test, **change), run._plan)
            return not retried.lost and not retried.problem

        # A longer downtime alone might only have let an idempotency key expire.
        if comes_back(downtime=A_YEAR) and comes_back(starts_again_in_a_year=True):
            runs[number] = replace(run, _downtime_too_short=self.test.downtime)
        elif run.crashes and (comes_back(luck=0.0) or comes_back(luck=1 - 1e-9)):
            problem = (
                f"{run.lost[0]} comes back only if a random draw is lucky, and the test cannot "
                "wait for that. Make that draw certain"
            )
            runs[number:] = [replace(run, problem=problem)]

    def _runs(self) -> Iterator[CrashRun]:
        """Yield the run with no crash, then those with one, then those with a second."""
        to_try: list[Crashes] = [()]
        counts = None  # of the run before
        # Each run finds the points at which one more crash could come, so `to_try` grows as we go.
        for points in to_try:
            run, execution = self._run(self.test, points)
            if not points:
                run, execution = self._checked_first_run(run, execution)
            yield run
            if run.problem:
                return
            same_outcome, counts = run.counts == counts, run.counts
            if same_outcome and _crashed_before_a_librarys_command(execution):
                continue  # it left what the run before did, so second crashes would show the same
            for point, role in _further_points(execution, points):
                if role == "send" and point not in self._never_sent:
                    self._never_sent[point] = jobs_never_sent(self.test, point)
                to_try.append((*points, point))
            if len(to_try) > MOST_RUNS:
                raise ValueError(
                    f"this worker needs more than {MOST_RUNS:,} runs: test it with fewer jobs, "
                    "or with fewer commands in a step"
                )

    def _run(self, test: CrashTest, points: Crashes) -> tuple[CrashRun, CrashExecution]:
        never_sent = self._never_sent.get(points[0], []) if points else []

        def play(world: World) -> CrashExecution:
            execution = CrashExecution(test, world, Plan(dict.fromkeys(points, "crash")))
            return execution.run(_work_through_crashes, never_sent)

        execution = play(self._world)
        self._changed_a_variable |= execution.changed_a_variable
        return record(execution, partial(again, test, play)), execution

    def _checked_first_run(
        self, run: CrashRun, execution: CrashExecution
    ) -> tuple[CrashRun, CrashExecution]:
        """Crashes prove nothing about a worker that fails without one, or only works once."""
        if problem := run.problem or self._trouble_with_no_crash(run):
            return replace(run, problem=problem), execution
        # The crash points come from the repeat. A library may ask some things only once.
        repeat, execution = self._run(self.test, ())
        if repeat.lost and not repeat.problem:
            problem = (
                f"{repeat._outcome} when the same run was repeated. Keep all state in `r` or `db`: "
                "a file, a cache or another Redis client is not emptied between runs"
            )
            return replace(repeat, problem=problem), execution
        return repeat, execution

    def _trouble_with_no_crash(self, run: CrashRun) -> str | None:
        if all(text.startswith("handle(") for who, text in run.story if who == "step"):
            return f"{run._outcome}, and step sent no command to the `r` that it was given"
        if not run.lost:
            return None
        logged = self._world.logged.values()
        if errors := [record.exc_info[1] for record in logged if record.exc_info]:
            return f"{run._outcome}. The library logged {self.test.words.quote(errors[0])}"
        if self.test.variables.has_library_objects:
            advice = ". If a library calls your task, and not `handle`, pass `effects`"
            return run._outcome + advice * (not run._counts_effects)
        apart = ". Each process has global variables of its own"
        return run._outcome + apart * self.test.resets_variables


def _work_through_crashes(execution: CrashExecution) -> None:
    while not execution.run_process(partial(_work, execution)):
        execution.restart_later()
    if execution.test.starts_again_in_a_year:
        execution.scheduler.pass_time(A_YEAR, "restart")
        execution.run_process(partial(_work, execution))


def _work(execution: CrashExecution, actor: Thread) -> None:
    execution.recover(actor)
    idle_steps: list[list[str]] = []  # the different ones, since the worker last had work
    for _ in range(execution.test.most_step_calls):
        first = len(execution.events)
        if not idle_steps and execution.step(actor):
            continue
        if not idle_steps:
            idle_steps.append(_outline(execution, first))
        if not _finds_more_work(execution, actor, idle_steps):
            return
    raise execution.test.never_empty()


def _finds_more_work(execution: CrashExecution, actor: Thread, idle_steps: list[list[str]]) -> bool:
    """Step an idle worker until it has work, or does anything new. The story skips repeats."""
    began = len(execution.events)
    for time_passes in execution.test.idle_tries:
        if time_passes:
            execution.scheduler.pass_time(execution.test.downtime, "idle")
        let_its_threads_work(actor)
        first = len(execution.events)
        if execution.step(actor):
            idle_steps.clear()
            return True
        if (outline := _outline(execution, first)) not in idle_steps:
            idle_steps.append(outline)
            return True
        execution.left_out.update(range(first, len(execution.events)))
    execution.left_out.update(range(began, len(execution.events)))
    return False


def _outline(execution: CrashExecution, first: int) -> list[str]:
    """What a step did, in words that leave out the times and counts."""
    execution.bookkeeping.catch_up()
    events = enumerate(execution.events[first:], first)
    steps = [event.what for n, event in events if n not in execution.bookkeeping.not_worth_a_crash]
    on_the_world = [step for step in steps if isinstance(step, kinds.Command | kinds.Statement)]
    return [execution.test.words.point("after", step) for step in on_the_world]


def _crashed_before_a_librarys_command(execution: CrashExecution) -> bool:
    return any(
        getattr(e.what, "side", "") == "before" and library_line(e) for e in execution.crashes
    )


def _further_points(execution: CrashExecution, points: Crashes) -> Iterator[tuple[Point, str]]:
    """Yield the points that the run passed after its last crash, each with its function's name."""
    test, crashes = execution.test, execution.crashes
    if len(crashes) != len(points) or len(crashes) == 2:
        return
    first = execution.events.index(crashes[-1]) if crashes else 0
    for number, event in enumerate(execution.events[first:], first):
        if number in execution.left_out or not event.point:
            continue
        sides = [] if number in execution.bookkeeping.not_worth_a_crash else _sides_of(event)
        if event.role == "send" and (crashes or not test.crash_send):
            sides = []
        elif event.role == "step" and crashes:
            # With no `recover`, any step may be the one that recovers. A crash after one action
            # is the same as a crash before the next, so try only the "after" points.
            sides = [s for s in sides if s == "after" and "recover" not in test.functions]
        yield from ((event.point._replace(side=side), event.role) for side in sides)


def _sides_of(event: Event) -> list[Side]:
    match event.what:
        case kinds.Command() | kinds.Statement(committed=True):
            return ["before", "after"]
        case kinds.Handle(finished=False) | kinds.Blocked(for_ever=True):
            return ["before"]
        case kinds.Handle(finished=True):
            return ["after"]
    return []
