"""Run a Worker's own tasks and settings, and the queue's own scripts, on a simulated clock."""

import random
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

from mqlearn.connection import RedisClient
from mqlearn.lab._scenes.simulated.clock import OPENING_TIME, Clock, Sleeper
from mqlearn.lab._traces.trace import Trace
from mqlearn.reliable import Worker
from mqlearn.reliable._delivery import Dead, Delivery, Done, TryAgain
from mqlearn.reliable._in_hand import JobsInHand
from mqlearn.reliable._log import trace_outcome, trace_start
from mqlearn.reliable._names import unescape
from mqlearn.reliable._task import Task

_FOR_EVER = 10**6  # no worker dies here, so no lease needs a heartbeat


class Crew:
    """The workers of one shop. Each is one thread, whose role is "worker"."""

    def __init__(
        self, clock: Clock, r: RedisClient, trace: Trace, log: Callable[[str], None]
    ) -> None:
        self._clock, self._r, self._trace, self._log = clock, r, trace, log
        self._idle: list[Sleeper] = []
        self._dice = random.Random(0)

    def ring(self) -> None:
        for sleeper in self._idle:
            self._clock.wake(sleeper)

    def serve(self, worker: Worker) -> None:
        hand = JobsInHand(worker.broker, _FOR_EVER)
        while True:
            if job := hand.next_prefetched():
                hand.ack_all()
                self._run(worker, hand, job)
            elif jobs := hand.ack_and_claim(worker._tasks.in_turn(), worker.prefetch).jobs:
                worker._tasks.last_served = jobs[0].lease.task
                hand.prefetched.extend(jobs)
            else:
                self._wait_for_work(worker)

    def _wait_for_work(self, worker: Worker) -> None:
        """Sleep until a claim could find something. A claim is slow, and looking is quick."""
        me, prefix = self._clock.me(), worker.broker._prefix
        assert me
        queues = [f"{prefix}ready:{task}" for task in worker._tasks.in_turn()]
        while not (queues and self._r.exists(*queues)):
            first = self._r.zrange(f"{prefix}scheduled", 0, 0, withscores=True)
            due_in = first[0][1] / 1e6 - OPENING_TIME - self._clock.now if first else _FOR_EVER
            self._idle.append(me)
            self._clock.sleep(max(due_in, 0))
            self._idle.remove(me)
            if due_in <= 0:
                return

    def _run(self, worker: Worker, hand: JobsInHand, job: Delivery) -> None:
        task = worker._tasks[job.lease.task]
        retry = task._retry and replace(task._retry, jitter=False)
        trace_start(self._trace, worker.id, job)
        outcome = Task(task.name, self._as_a_thread(task), retry, None).attempt(job, set())
        if me := self._clock.me():
            me.check_alive()
        if isinstance(outcome, TryAgain) and task._retry and task._retry.jitter:
            outcome.delay *= self._dice.uniform(0.5, 1)  # the same luck on every run
        trace_outcome(self._trace, worker.id, job, outcome)
        self._log(f"{worker.id}: {task.name} {unescape(job.id)[:24]} {_in_words(outcome)}")
        hand.finish(job, outcome)
        if isinstance(outcome, TryAgain):
            self.ring()  # the others must learn when it is due

    def _as_a_thread(self, task: Task) -> Callable[..., Any]:
        """Call the task in a thread whose role is "task". Past its timeout, that runs on."""

        def call(*args: Any, **kwargs: Any) -> Any:
            outcome: Future[Any] = Future()
            caller, waiting = self._clock.me(), True

            def run() -> None:
                try:
                    outcome.set_result(task.function(*args, **kwargs))
                except BaseException as error:
                    outcome.set_exception(error)
                if waiting and caller:
                    self._clock.wake(caller)

            self._clock.start(run, "task")
            self._clock.sleep(task._timeout or _FOR_EVER)
            waiting = False
            if not outcome.done():
                raise TimeoutError(f"{task.name!r} ran past its timeout of {task._timeout:g} s")
            return outcome.result()

        return call


def _in_words(outcome: Done | TryAgain | Dead) -> str:
    if isinstance(outcome, TryAgain):
        return f"failed, retry in {outcome.delay:.2g} s: {outcome.error}"
    return f"is dead: {outcome.error}" if isinstance(outcome, Dead) else "is done"
