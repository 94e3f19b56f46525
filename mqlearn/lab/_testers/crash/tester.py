"""Check the arguments of a crash test, and run it with one worker, and then with two."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from mqlearn._support.checks import check_count
from mqlearn._support.time_limit import TimeLimitExceeded
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.under_test import simulation
from mqlearn.lab._simulator.world import World
from mqlearn.lab._testers.arguments import checked_times, taking_db_first
from mqlearn.lab._testers.crash.execution import CrashTest
from mqlearn.lab._testers.crash.one_worker import OneWorker
from mqlearn.lab._testers.crash.report import CrashReport
from mqlearn.lab._testers.crash.two_workers import TwoWorkers
from mqlearn.lab._testers.problems import TRIES
from mqlearn.lab._testers.words import Words

_MOST_JOBS = 10


def crash_test(
    send: Callable[..., object],
    step: Callable[..., object],
    recover: Callable[..., object] | None = None,
    *,
    jobs: Iterable[str] = ("order-1", "order-2"),
    crash_send: bool = False,
    schema: str | None = None,
    handler: Callable[..., object] | None = None,
    effects: Callable[..., Iterable[Any]] | None = None,
    downtime: float = 600,
    time_limit: float = 3,
    workers: int = 1,
) -> CrashReport:
    """Crash a worker at every point where it can crash, and report what became of each job.

    `send(r, job)` queues one string. `step(r, handle)` takes at most one job, calls `handle(job)`,
    and returns something false when there was none. `recover(r)` is what a worker does first,
    whenever it starts. Each run has an empty fakeredis, which every client then talks to.

    `crash_send` crashes `send` too. `schema` is SQL that sets up a SQLite database, which is passed
    to each function that has a parameter named `db`. `handler(r, job)` is what `handle` does.
    `effects(r)` lists a job once for each time that it took effect; without it, each call of
    `handle` counts. The clock moves on by `downtime` seconds after a crash, with no waiting, so
    shorter leases run out. Your code may run for `time_limit` seconds between two commands. If it
    overruns, the test starts again, once, in case the machine was busy.

    With `workers=2`, two live workers also race, in every order that can matter.

    A function that raises or never ends gets the verdict "none", and `problem` says why.
    """
    functions = {"send": send, "step": step}
    optional = {"recover": recover, "handler": handler, "effects": effects}
    functions |= {name: f for name, f in optional.items() if f is not None}
    adapted = {name: taking_db_first(name, f, schema is not None) for name, f in functions.items()}
    downtime, time_limit = checked_times(downtime, time_limit)
    jobs, workers = _checked_jobs(jobs), check_count("workers", workers, most=2)
    arguments = adapted, jobs, crash_send, schema, downtime, time_limit
    for _ in range(TRIES):
        with simulation(functions.values(), schema) as world:
            effect_variables = Snapshot([effects], only_named_attributes=True)
            variables = Snapshot([send, step, recover, handler], besides=effect_variables)
            test = CrashTest(*arguments, Words(jobs), variables, effect_variables)
            report = _run_test(test, world, workers)
        if not isinstance(report.runs[-1]._error, TimeLimitExceeded):
            break
    return report


def _run_test(test: CrashTest, world: World, workers: int) -> CrashReport:
    alone = OneWorker(test, world)
    runs = alone.explore()
    if workers == 1 or runs[-1].problem:
        return CrashReport(tuple(runs))
    left_behind = Snapshot(test.functions.values())
    together = TwoWorkers(alone.test, runs)
    try:
        runs += together.explore(world)
        return CrashReport(tuple(runs), together.tried, together.left_orders_untried)
    finally:
        left_behind.restore()


def _checked_jobs(jobs: Iterable[str]) -> tuple[str, ...]:
    if isinstance(jobs, str) or not isinstance(jobs, Iterable):
        raise TypeError('jobs must be a list of names, such as ["order-1", "order-2"]')
    names = tuple(islice(jobs, _MOST_JOBS + 1))
    if not all(isinstance(name, str) and name for name in names):
        raise TypeError("each of jobs must be a string that is not empty")
    if not 1 <= len(names) <= _MOST_JOBS or len(set(names)) < len(names):
        raise ValueError(f"jobs must be 1 to {_MOST_JOBS} names, all different")
    return names
