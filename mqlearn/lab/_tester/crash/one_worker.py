"""Find every crash point of a lone worker, and run the whole job once for each."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from mqlearn._support.time_limit import TimeLimitExceeded
from mqlearn.lab._tester.arguments import A_YEAR
from mqlearn.lab._tester.crash.record import again, record
from mqlearn.lab._tester.crash.run import CrashRun
from mqlearn.lab._tester.crash.sending import jobs_never_sent
from mqlearn.lab._tester.crash.trial import Program, Trial, let_its_threads_work
from mqlearn.lab._tester.machine import events as kinds
from mqlearn.lab._tester.machine.events import Event, Point, Side
from mqlearn.lab._tester.machine.plan import Plan
from mqlearn.lab._tester.machine.thread import Thread
from mqlearn.lab._tester.machine.world import World

MOST_RUNS = 10_000
Crashes = tuple[Point, ...]


class OneWorker:
    """After `explore`, `program` also holds what was learnt about how to run it."""

    def __init__(self, program: Program, world: World) -> None:
        self.program = program
        self._world = world
        self._changed_a_variable = False
        self._never_sent: dict[Point, list[str]] = {}  # by the point at which send crashes

    def explore(self) -> list[CrashRun]:
        runs = self._with_enough_patience()
        if self._changed_a_variable and not isinstance(runs[-1]._error, TimeLimitExceeded):
            # Those variables survived every crash. Test again, with a crash that forgets them.
            return self._with_a_crash_that_forgets(runs)
        self._mark_if_only_slow(runs)
        return runs

    def _with_a_crash_that_forgets(self, remembering: list[CrashRun]) -> list[CrashRun]:
        program = self.program = replace(self.program, forgets=True, patient=False)
        at_the_start = program.variables, program.outside
        left_behind = [memory.as_it_is_now() for memory in at_the_start]
        mere_logs = False
        try:
            runs = self._with_enough_patience()
            mere_logs = [run.story for run in runs] == [run.story for run in remembering]
            self._mark_if_only_slow(runs)
            return runs
        finally:
            # A log is left for its reader. Anything else would change the verdict of the next test.
            for memory in left_behind if mere_logs else at_the_start:
                memory.restore()

    def _with_enough_patience(self) -> list[CrashRun]:
        """A job that seems lost may be one that the worker finds only after idling for a while."""
        runs = list(self._runs())
        patient = replace(self.program, patient=True)
        losses = {r._leftovers: r for r in runs[::-1] if r.lost and (r._leftovers or not r.crashes)}
        for run in losses.values():
            retried, _ = self._run(patient, run._plan)
            if len(retried.lost) < len(run.lost) and not retried.problem:
                self.program = patient
                return list(self._runs())
        return runs

    def _mark_if_only_slow(self, runs: list[CrashRun]) -> None:
        """A job that counts as lost may be under a lease that is longer than `downtime`."""
        for number, run in enumerate(runs):
            if run.lost:
                if all(run._found_in.values()):
                    retried, _ = self._run(replace(self.program, downtime=A_YEAR), run._plan)
                    if not retried.lost and not retried.problem:
                        runs[number] = replace(run, _outwaits=self.program.downtime)
                return

    def _runs(self) -> Iterator[CrashRun]:
        """Yield the run with no crash, then those with one, then those with a second."""
        plans: list[Crashes] = [()]
        # Each run finds the points at which one more crash could come, so `plans` grows as we go.
        for plan in plans:
            run, trial = self._run(self.program, plan)
            if not plan:
                run = self._proved_sound(run)
            yield run
            if run.problem:
                return
            for point, role in _further_points(trial, plan):
                if role == "send" and point not in self._never_sent:
                    self._never_sent[point] = jobs_never_sent(self.program, point)
                plans.append((*plan, point))
            if len(plans) > MOST_RUNS:
                raise ValueError(
                    f"this worker needs more than {MOST_RUNS:,} runs: test it with fewer jobs, "
                    "or with fewer commands in a step"
                )

    def _run(self, program: Program, plan: Crashes) -> tuple[CrashRun, Trial]:
        unowed = self._never_sent.get(plan[0], []) if plan else []

        def play(world: World) -> Trial:
            trial = Trial(program, world, Plan(dict.fromkeys(plan, "crash")))
            return trial.run(_work_through_crashes, unowed)

        trial = play(self._world)
        self._changed_a_variable |= trial.changed_a_variable
        return record(trial, partial(again, program, play)), trial

    def _proved_sound(self, run: CrashRun) -> CrashRun:
        """Crashes prove nothing about a worker that fails without one, or only works once."""
        if run.problem:
            return run
        if all(text.startswith("handle(") for who, text in run.story if who == "step"):
            problem = f"{run._outcome}, and step sent no command to the `r` that it was given"
            return replace(run, problem=problem)
        if run.lost:
            apart = ". Each process has global variables of its own" if self.program.forgets else ""
            return replace(run, problem=run._outcome + apart)
        repeat, _ = self._run(self.program, ())
        if repeat.lost and not repeat.problem:
            problem = (
                f"{repeat._outcome} when the same run was repeated. Keep all state in `r` or `db`: "
                "a file, a cache or another Redis client is not emptied between runs"
            )
            return replace(repeat, problem=problem)
        return repeat if repeat.problem else run


def _work_through_crashes(trial: Trial) -> None:
    while not trial.run_process(partial(_work, trial)):
        trial.restart_later()


def _work(trial: Trial, actor: Thread) -> None:
    trial.recover(actor)
    idle_steps: list[list[str]] = []  # the different ones, since the worker last had work
    for _ in range(trial.program.most_steps):
        first = len(trial.events)
        if not idle_steps and trial.step(actor):
            continue
        if not idle_steps:
            idle_steps.append(_outline(trial, first))
        if not _something_turns_up(trial, actor, idle_steps):
            return
    raise trial.program.never_empty()


def _something_turns_up(trial: Trial, actor: Thread, idle_steps: list[list[str]]) -> bool:
    """Step an idle worker until it has work, or does anything new. Leave repeats untold."""
    began = len(trial.events)
    for time_passes in trial.program.idle_tries:
        if time_passes:
            trial.machine.pass_time(trial.program.downtime, "idle")
        let_its_threads_work(actor)
        first = len(trial.events)
        if trial.step(actor):
            idle_steps.clear()
            return True
        if (outline := _outline(trial, first)) not in idle_steps:
            idle_steps.append(outline)
            return True
        trial.unsaid.update(range(first, len(trial.events)))
    trial.unsaid.update(range(began, len(trial.events)))
    return False


def _outline(trial: Trial, first: int) -> list[str]:
    """What a step did, in words that leave out the times and counts."""
    steps = [event.what for event in trial.events[first:]]
    on_the_world = [step for step in steps if isinstance(step, kinds.Command | kinds.Statement)]
    return [trial.program.words.point("after", step) for step in on_the_world]


def _further_points(trial: Trial, plan: Crashes) -> Iterator[tuple[Point, str]]:
    """Yield the points that the run passed after its last crash, each with its function's name."""
    program, crashes = trial.program, trial.crashes
    if len(crashes) != len(plan) or len(crashes) == 2:
        return
    first = trial.events.index(crashes[-1]) if crashes else 0
    for number, event in enumerate(trial.events[first:], first):
        if number in trial.unsaid or not event.point:
            continue
        sides = _sides_of(event)
        if event.role == "send" and (crashes or not program.crash_send):
            sides = []
        elif event.role == "step" and crashes:
            # With no `recover`, any step may be the one that recovers. A crash after one action
            # is the same as a crash before the next, so try only the "after" points.
            sides = [s for s in sides if s == "after" and "recover" not in program.functions]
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
