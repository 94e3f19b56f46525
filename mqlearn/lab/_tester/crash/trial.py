"""One run, from an empty Redis: send the jobs, let the workers work and crash, and count."""

import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from mqlearn.lab._tester.machine.actor import Process
from mqlearn.lab._tester.machine.events import Crash, Event, Handle
from mqlearn.lab._tester.machine.machine import Findings, Machine
from mqlearn.lab._tester.machine.memory import Memory
from mqlearn.lab._tester.machine.plan import Plan
from mqlearn.lab._tester.machine.thread import Thread, here, never_awaited
from mqlearn.lab._tester.machine.world import World
from mqlearn.lab._tester.trouble import SPOILERS, Problem, explain
from mqlearn.lab._tester.words import Words

_STEPS_PER_JOB = 25
# A step that finds no job is not the end: the next may find one, now or later. These say, for each
# further try, whether time passes before it.
_A_FEW_TRIES = (False, True)
_MANY_TRIES = (*[False] * 16, True) * 3 + (False,) * 16


@dataclass(frozen=True)
class Program:
    """The arguments of `crash_test`, and what has been learnt about how to run them."""

    functions: Mapping[str, Callable[..., Any]]  # by name; each is called as (db, r, ...)
    jobs: tuple[str, ...]
    crash_send: bool
    schema: str | None
    downtime: float
    time_limit: float
    words: Words
    variables: Memory  # as they were before the test, apart from those that `effects` reads
    outside: Memory  # those that it does read: the world outside, which no crash wipes
    forgets: bool = False  # whether each process starts from the first, and each run from both
    patient: bool = False  # whether an idle worker gets many more tries

    @property
    def idle_tries(self) -> tuple[bool, ...]:
        return _MANY_TRIES if self.patient else _A_FEW_TRIES

    @property
    def most_steps(self) -> int:
        return _STEPS_PER_JOB * len(self.jobs)

    def never_empty(self) -> Problem:
        return Problem(
            f"step never emptied the queue: it still had work after {self.most_steps} calls. "
            "It must remove each job, and return something false when there is none"
        )


class Trial:
    def __init__(
        self, program: Program, world: World, plan: Plan, findings: Findings | None = None
    ) -> None:
        world.reset()
        self.program = program
        self.machine = Machine(world, plan, program.time_limit, findings)
        self.events = self.machine.events
        self.handled: list[str] = []
        self.busy_steps = 0  # the calls of `step` that had work
        self.longest_step = 0.0  # of those, in seconds
        self.unsaid: set[int] = set()  # events that the story can do without
        self.changed_a_variable = False
        # Set by `run`.
        self.counts: dict[str, int] = {}
        self.leftovers: dict[str, Any] = {}  # what is stored at the end, if a job was lost
        self.problem: str | None = None
        self.error: BaseException | None = None
        self._handled_by: Counter[Process] = Counter()
        self._strangers: list[object] = []  # what `handle` was given that is not a job

    @property
    def crashes(self) -> list[Event]:
        return [event for event in self.events if isinstance(event.what, Crash)]

    def run(self, work: Callable[["Trial"], None], unowed: Iterable[str] = ()) -> "Trial":
        """`work` runs the workers. The jobs in `unowed` left no trace, and so need not run."""
        if self.program.forgets:
            self.program.outside.restore()
        with self.machine:
            try:
                # Effects that are kept in a Python list are still there from earlier runs.
                earlier = self._count_effects()
                self._send_all()
                work(self)
                effects = self._count_effects() - earlier
            except SPOILERS as error:
                self.error = self.error or error
                self.problem = self._explain(error, self.machine.turns.last)
                return self
        self.counts = {j: effects[j] for j in self.program.jobs if j not in unowed or effects[j]}
        if not all(self.counts.values()):
            self.leftovers = self.machine.world.contents()
        return self

    def _explain(self, error: BaseException, actor: Thread | None) -> str:
        who = actor.role if actor else ""
        return explain(error, who, self.program.words, self.program.time_limit)

    # Processes.

    def run_process(self, main: Callable[[Thread], object]) -> bool:
        """Run `main` alone, and say whether it reached its end without a crash."""
        program = self.program
        process = self.machine.process("", program.variables if program.forgets else None)
        self.machine.run_alone(process, as_a_worker(main))
        self.changed_a_variable |= program.variables.has_changed() or program.outside.has_changed()
        self.require_sound(process)
        return not process.crashed

    def require_sound(self, process: Process) -> None:
        for thread in [process.main, *(t for t in self.machine.threads if t.process is process)]:
            only_left = isinstance(thread.error, SystemExit) and thread is not process.main
            if thread.error and not only_left:
                self.error = thread.error
                raise Problem(self._explain(thread.error, thread))
        if process.alive:
            role = process.main.role
            raise Problem(f"{role} never ended: it waits for something that never comes")

    def restart_later(self) -> None:
        self.machine.pass_time(self.program.downtime, "restart")

    def send_until_a_crash(self, unsent: list[str]) -> bool:
        def sender(actor: Thread) -> None:
            while unsent:
                self.call(actor, "send", unsent.pop(0))

        return self.run_process(sender)

    def _send_all(self) -> None:
        unsent = list(self.program.jobs)
        while not self.send_until_a_crash(unsent):
            self.restart_later()

    def _count_effects(self) -> Counter[str]:
        if "effects" not in self.program.functions:
            return Counter(self.handled)
        counts: Counter[str] = Counter()

        def observer(actor: Thread) -> None:
            effects = self.call(actor, "effects")
            if isinstance(effects, Mapping):
                counts.update({job: int(times) for job, times in effects.items()})
            elif isinstance(effects, Iterable) and not isinstance(effects, str):
                counts.update(e if isinstance(e, str) else e[0] for e in effects)  # or SQL rows
            else:
                quoted = self.program.words.quote(effects)
                raise Problem(f"effects must return a list of jobs, not {quoted}")

        first = len(self.events)
        self.run_process(observer)
        self.unsaid.update(range(first, len(self.events)))
        return counts

    # What a process does. These run in its own thread.

    def recover(self, actor: Thread) -> None:
        if "recover" in self.program.functions:
            self.call(actor, "recover")

    def step(self, actor: Thread) -> bool:
        """Call `step`, and say whether it had work."""
        world, handled = self.machine.world, self._handled_by[actor.process]
        began = world.now
        worked = self.call(actor, "step", self._handle)
        if not worked and self._handled_by[actor.process] == handled:
            return False
        self.busy_steps += 1
        self.longest_step = max(self.longest_step, round(world.now - began, 1))
        return True

    def call(self, actor: Thread, name: str, *arguments: object) -> Any:
        actor.role, actor.leaves_endless_waits, result = name, True, None
        try:
            result = self.program.functions[name](actor.process.db, actor.process.r, *arguments)
        except BaseException:
            if not actor.dead and not self._strangers:
                raise
        if actor.dead and not self.machine.is_over:  # it has left an endless wait
            actor.come_back_from_idle()
            result = None  # as if the step had found nothing
            if name != "step":
                raise Problem(f"{name} never ended: it blocks with no timeout, and nothing comes")
        actor.require_alive()
        if self._strangers:
            raise Problem(
                f"{name} called handle({self.program.words.quote(self._strangers[0])}), but handle "
                f"takes a job exactly as it was sent, such as {self.program.jobs[0]!r}"
            )
        if inspect.iscoroutine(result):
            result.close()
            actor.give_up(never_awaited(result))
        return result

    def _handle(self, job: object) -> Any:
        actor = here.thread
        assert actor, "`handle` belongs to a test that is over"
        actor.require_alive()
        if not isinstance(job, str) or job not in self.program.jobs:
            self._strangers.append(job)  # noted, not raised, because the step might catch it
            return None
        begins, ends = Handle(job, finished=False), Handle(job, finished=True)
        actor.step(begins, job, lambda: begins)
        self._handled_by[actor.process] += 1
        self.handled.append(job)
        handler = self.program.functions.get("handler")
        result = handler(actor.process.db, actor.process.r, job) if handler else None
        actor.step(ends, job, lambda: ends)
        return result


def as_a_worker(main: Callable[[Thread], object]) -> Callable[[], None]:
    """A worker has no end in real life, so here its threads end when it does, unless they say."""

    def run() -> None:
        assert here.thread
        here.thread.daemon = True
        main(here.thread)
        let_its_threads_work(here.thread)

    return run


def let_its_threads_work(actor: Thread) -> None:
    if len(actor.process.threads) > 1:
        actor.idle(0)
