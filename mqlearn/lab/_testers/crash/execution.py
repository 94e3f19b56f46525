"""One run, from an empty Redis: send the jobs, let the workers work and crash, and count."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from mqlearn.lab._simulator.actor import Process
from mqlearn.lab._simulator.events import Crash, Event, Handle
from mqlearn.lab._simulator.library_objects import id_in_process
from mqlearn.lab._simulator.plan import Plan
from mqlearn.lab._simulator.scheduler import KnownFacts, Scheduler
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.thread import Thread, current, never_awaited
from mqlearn.lab._simulator.world import World
from mqlearn.lab._testers.crash.bookkeeping import Bookkeeping
from mqlearn.lab._testers.problems import RUN_ENDING_ERRORS, Problem, explain
from mqlearn.lab._testers.words import Words

_STEP_CALLS_PER_JOB = 25
# A step that finds no job is not the end: the next may find one, now or later. These say, for each
# further try, whether time passes before it.
_A_FEW_TRIES = (False, True)
_MANY_TRIES = (*[False] * 16, True) * 3 + (False,) * 16


@dataclass(frozen=True)
class CrashTest:
    """The arguments of `crash_test`, and what has been learnt about how to run them."""

    functions: Mapping[str, Callable[..., Any]]  # by name; each is called as (db, r, ...)
    jobs: tuple[str, ...]
    crash_send: bool
    schema: str | None
    downtime: float
    time_limit: float
    words: Words
    variables: Snapshot  # as they were before the test, apart from those that `effects` reads
    effect_variables: Snapshot  # those that it does read: the world outside, which no crash wipes
    resets_variables: bool = False  # if so, each run resets `effect_variables` too
    tries_for_longer: bool = False  # whether an idle worker gets many more tries
    starts_again_in_a_year: bool = False  # one more worker does, after the last is idle
    library_ids: tuple[str, ...] = ()  # made at import, so each real process would have its own
    luck: float | None = None  # what every random draw gives, after the last crash

    def variables_of_process(self, number: int) -> Snapshot:
        ids = {id: id_in_process(id, number) for id in self.library_ids}
        return self.variables.with_texts(ids) if ids else self.variables

    @property
    def idle_tries(self) -> tuple[bool, ...]:
        return _MANY_TRIES if self.tries_for_longer else _A_FEW_TRIES

    @property
    def most_step_calls(self) -> int:
        return _STEP_CALLS_PER_JOB * len(self.jobs)

    def never_empty(self) -> Problem:
        return Problem(
            f"step never emptied the queue: it still had work after {self.most_step_calls} calls. "
            "It must remove each job, and return something false when there is none"
        )


class CrashExecution:
    def __init__(
        self, test: CrashTest, world: World, plan: Plan, facts: KnownFacts | None = None
    ) -> None:
        world.reset()
        self.test = test
        self.scheduler = Scheduler(world, plan, test.time_limit, facts)
        self.events = self.scheduler.events
        self.bookkeeping = Bookkeeping(self.events, world, test.words, test.downtime)
        self.scheduler.after_each_turn = self.bookkeeping.catch_up
        self.handled: list[str] = []
        self.calls_with_work = 0  # the calls of `step` that had work
        self.longest_step = 0.0  # of those, in seconds
        self.left_out: set[int] = set()  # events that the story can do without
        self.changed_a_variable = False
        # Set by `run`.
        self.counts: dict[str, int] = {}
        self.leftovers: dict[str, Any] = {}  # what is stored at the end, if a job was lost
        self.problem: str | None = None
        self.error: BaseException | None = None
        self._handled_by: Counter[Process] = Counter()
        self._unknown_jobs: list[object] = []  # what `handle` was given that is not a job

    @property
    def crashes(self) -> list[Event]:
        return [event for event in self.events if isinstance(event.what, Crash)]

    def run(
        self, work: Callable[["CrashExecution"], None], never_sent: Iterable[str] = ()
    ) -> "CrashExecution":
        """`work` runs the workers. The jobs in `never_sent` left no trace, and so need not run."""
        if self.test.resets_variables:
            self.test.effect_variables.restore()
        with self.scheduler:
            try:
                # Effects that are kept in a Python list are still there from earlier runs.
                earlier = self._count_effects()
                self._send_all()
                work(self)
                effects = self._count_effects() - earlier
            except RUN_ENDING_ERRORS as error:
                self.error = self.error or error
                self.problem = self._explain(error, self.scheduler.turns.last)
                return self
        self.counts = {j: effects[j] for j in self.test.jobs if j not in never_sent or effects[j]}
        if not all(self.counts.values()):
            self.leftovers = self.scheduler.world.contents()
        return self

    def _explain(self, error: BaseException, actor: Thread | None) -> str:
        who = actor.role if actor else ""
        return explain(error, who, self.test.words, self.test.time_limit)

    # Processes.

    def run_process(self, main: Callable[[Thread], object]) -> bool:
        """Run `main` alone, and say whether it reached its end without a crash."""
        test = self.test
        variables = test.variables_of_process(len(self.scheduler.processes))
        process = self.scheduler.process("", variables if test.resets_variables else None)
        self.scheduler.run_alone(process, as_a_worker(main))
        if test.variables.has_changed() or test.effect_variables.has_changed():
            self.changed_a_variable = True
        self.require_clean_exit(process)
        return not process.crashed

    def require_clean_exit(self, process: Process) -> None:
        for thread in [process.main, *(t for t in self.scheduler.threads if t.process is process)]:
            only_exited = isinstance(thread.error, SystemExit) and thread is not process.main
            if thread.error and not only_exited:
                self.error = thread.error
                raise Problem(self._explain(thread.error, thread))
        if process.alive:
            role = process.main.role
            raise Problem(f"{role} never ended: it waits for something that never comes")

    def restart_later(self) -> None:
        self.scheduler.pass_time(self.test.downtime, "restart")
        if len(self.crashes) == len(self.scheduler.plan.faults):
            self.scheduler.luck = self.test.luck

    def send_until_a_crash(self, unsent: list[str]) -> bool:
        def sender(actor: Thread) -> None:
            while unsent:
                self.call(actor, "send", unsent.pop(0))

        return self.run_process(sender)

    def _send_all(self) -> None:
        unsent = list(self.test.jobs)
        while not self.send_until_a_crash(unsent):
            self.restart_later()

    def _count_effects(self) -> Counter[str]:
        if "effects" not in self.test.functions:
            return Counter(self.handled)
        counts: Counter[str] = Counter()

        def observer(actor: Thread) -> None:
            effects = self.call(actor, "effects")
            if isinstance(effects, Mapping):
                counts.update({job: int(times) for job, times in effects.items()})
            elif isinstance(effects, Iterable) and not isinstance(effects, str):
                counts.update(e if isinstance(e, str) else e[0] for e in effects)  # or SQL rows
            else:
                quoted = self.test.words.quote(effects)
                raise Problem(f"effects must return a list of jobs, not {quoted}")

        first = len(self.events)
        self.run_process(observer)
        self.left_out.update(range(first, len(self.events)))
        return counts

    # What a process does. These run in its own thread.

    def recover(self, actor: Thread) -> None:
        if "recover" in self.test.functions:
            self.call(actor, "recover")

    def step(self, actor: Thread) -> bool:
        """Call `step`, and say whether it had work."""
        world, handled = self.scheduler.world, self._handled_by[actor.process]
        began = world.now
        worked = self.call(actor, "step", self._handle)
        if not worked and self._handled_by[actor.process] == handled:
            return False
        self.calls_with_work += 1
        self.longest_step = max(self.longest_step, round(world.now - began, 1))
        return True

    def call(self, actor: Thread, name: str, *arguments: object) -> Any:
        actor.role, actor.interrupts_endless_waits, result = name, True, None
        try:
            result = self.test.functions[name](actor.process.db, actor.process.r, *arguments)
        except BaseException:
            if not actor.unwinding and not self._unknown_jobs:
                raise
        if actor.unwinding and not self.scheduler.is_over:  # it has left an endless wait
            actor.stop_unwinding()
            result = None  # as if the step had found nothing
            if name != "step":
                raise Problem(f"{name} never ended: it blocks with no timeout, and nothing comes")
        actor.raise_if_unwinding()
        if self._unknown_jobs:
            raise Problem(
                f"{name} called handle({self.test.words.quote(self._unknown_jobs[0])}), but handle "
                f"takes a job exactly as it was sent, such as {self.test.jobs[0]!r}"
            )
        if inspect.iscoroutine(result):
            result.close()
            actor.abort_run(never_awaited(result))
        return result

    def _handle(self, job: object) -> Any:
        actor = current.thread
        assert actor, "`handle` belongs to a test that is over"
        actor.raise_if_unwinding()
        if not isinstance(job, str) or job not in self.test.jobs:
            self._unknown_jobs.append(job)  # noted, not raised, because the step might catch it
            return None
        begins, ends = Handle(job, finished=False), Handle(job, finished=True)
        actor.step(begins, job, lambda: begins)
        self._handled_by[actor.process] += 1
        self.handled.append(job)
        handler = self.test.functions.get("handler")
        result = handler(actor.process.db, actor.process.r, job) if handler else None
        actor.step(ends, job, lambda: ends)
        return result


def as_a_worker(main: Callable[[Thread], object]) -> Callable[[], None]:
    """A real worker never returns. So here, its threads end with it, unless `daemon=False`."""

    def run() -> None:
        assert current.thread
        current.thread.daemon = True
        main(current.thread)
        let_its_threads_work(current.thread)

    return run


def let_its_threads_work(actor: Thread) -> None:
    if len(actor.process.threads) > 1:
        actor.wait_without_a_step(0)
