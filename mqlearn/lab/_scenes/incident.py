"""Shops with one hidden fault each, for the first three drills. Reading on spoils them."""

import math
import time
from collections import Counter
from itertools import pairwise
from typing import Any

from mqlearn.connection import RedisClient, as_client, fake_server
from mqlearn.lab._scenes.simulated.days import DRILLS
from mqlearn.lab._scenes.simulated.site import Site
from mqlearn.lab._tester.machine.thread import here
from mqlearn.reliable import Retry, Worker

ORDERS = 3
CLOSING_TIME = 10
LONGEST_LEASE = 30
MOST_BANK_CALLS = 100
JOB_TIME = 0.02
SLOW_CHARGE = 0.15
SHORT_LEASE = 0.05
QUIET_THE_BANK_NEEDS = 0.5


class CutOff(BaseException):
    """The bank takes no more calls. It is no Exception, so that it ends a loop of retries."""


def incident(number: int, r: RedisClient | None = None) -> Any:
    """Return a shop with one of ten hidden faults. The first three can use a given fakeredis."""
    if number in DRILLS:
        if r is not None:
            raise ValueError(f"incident {number} makes a Redis of its own")
        return DRILLS[number]()
    if number not in _INCIDENTS:
        raise ValueError(f"the incidents are numbered 1 to 10, not {number!r}")
    if r is not None and not fake_server(r := as_client(r)):
        raise ValueError("a drill is simulated, so it cannot use a real server: leave `r` out")
    return _INCIDENTS[number](r)


class Shop(Site):
    """A `worker` that serves the tasks `charge`, `email` and `ship`, and the means to watch it."""

    def __init__(self, r: RedisClient | None) -> None:
        super().__init__(r)
        self.worker = Worker(self.broker, id="worker", trace=self.trace)
        self._orders: list[str] = []
        self._effects: Counter[tuple[str, str]] = Counter()
        self._bank_calls: list[float] = []
        self._closes = math.inf
        self._late: set[str] = set()
        self._set_up()

    def charge(self, order: str) -> None:
        self._bank_calls.append(self._now)
        if len(self._bank_calls) > MOST_BANK_CALLS:
            raise CutOff(f"the bank was called more than {MOST_BANK_CALLS} times")
        self._call_the_bank()
        self._note("charged", order)
        for task in ("email", "ship"):
            self._send(task, order)

    def email(self, order: str) -> None:
        time.sleep(JOB_TIME)
        self._note("emailed", order)

    def ship(self, order: str) -> None:
        time.sleep(JOB_TIME)
        self._note("shipped", order)

    def run(self) -> str:
        """Take three new orders, work until there is no more to do, and say how it went."""
        self._orders += [f"order-{len(self._orders) + n + 1}" for n in range(ORDERS)]
        self._bank_calls.clear()
        self._late.clear()
        for order in self._orders[-ORDERS:]:
            self._send("charge", order)
        self._closes = self._now + CLOSING_TIME

        def over() -> bool:
            too_many_calls = len(self._bank_calls) > MOST_BANK_CALLS
            return self._now >= self._closes or too_many_calls or not self._has_work()

        def work() -> None:
            while not over():  # a job that has lost its lease may send more as the worker stops
                with self.worker:
                    while not over():
                        time.sleep(0.02)

        with self._running(task.function for task in self.worker._tasks._tasks.values()) as machine:
            main = self._start("shop", work).main
            machine.run(seconds=10 * CLOSING_TIME, until=lambda: main.ended)
            self.worker._background = None  # in case a job has kept it from stopping
        self._closes = math.inf
        return "\n".join(self.complaints()) or "The shop is well."

    def complaints(self) -> list[str]:
        """Return the promises that the last run broke."""
        found = []
        for effect in ("charged", "emailed", "shipped"):
            times = {order: self._effects[effect, order] for order in self._orders[-ORDERS:]}
            if never := [order for order in times if times[order] == 0]:
                found.append(f"Never {effect}: {', '.join(never)}.")
            if again := [order for order in times if times[order] > 1]:
                found.append(f"{effect.capitalize()} more than once: {', '.join(again)}.")
        if late := [order for order in self._orders[-ORDERS:] if order in self._late]:
            found.append(f"Not finished within {CLOSING_TIME} s: {', '.join(late)}.")
        if len(self._bank_calls) > MOST_BANK_CALLS:
            found.append(f"The bank was called more than {MOST_BANK_CALLS} times.")
        if self.worker.lease > LONGEST_LEASE:
            found.append(f"After a crash, an order would be stuck for {self.worker.lease:,g} s.")
        return found

    def _note(self, effect: str, order: str) -> None:
        self._effects[effect, order] += 1
        if self._now > self._closes:  # a job that was running at closing time still ends
            self._late.add(order)

    def _has_work(self) -> bool:
        tasks = self._unseen(self.broker.stats)["tasks"]
        served = [tasks[name] for name in self.worker.tasks if name in tasks]
        return any(row["scheduled"] or row["ready"] or row["running"] for row in served)

    def _set_up(self) -> None:
        for task in (self.charge, self.email, self.ship):
            self.worker.task(task)

    def _call_the_bank(self) -> None:
        time.sleep(JOB_TIME)

    def _send(self, task: str, order: str) -> None:
        self.client.options(job_id=order.replace("order", task)).send(task, order)


class ShortLease(Shop):
    """The bank's library holds the interpreter lock, so no heartbeat leaves during a charge."""

    _time_before_the_silence = 0.0

    def _set_up(self) -> None:
        super()._set_up()
        self.worker.configure(lease=SHORT_LEASE)
        self._neighbour = Worker(self.broker)
        self._neighbour.task(lambda: None, name="stocktake")

    def _call_the_bank(self) -> None:
        if thread := here.thread:
            thread.idle(self._time_before_the_silence)
            # Any worker that asks for a job reaps the leases that have run out.
            self._stand_still(thread.process, SLOW_CHARGE, then=self._neighbour.step)
            thread.idle(0)


class RetryStorm(Shop):
    """The bank is overloaded as each run begins, and recovers only when it is left alone."""

    def _set_up(self) -> None:
        super()._set_up()
        self.worker.task(self.charge, retry=Retry(attempts=12, base=0))

    def _call_the_bank(self) -> None:
        super()._call_the_bank()
        calls = self._bank_calls
        if all(b - a < QUIET_THE_BANK_NEEDS for a, b in pairwise(calls)):
            raise ConnectionError("the bank is overloaded, and needs half a second of quiet")


class _UnservedTask(Shop):
    """The task was renamed in the worker, and not where it is sent."""

    def _set_up(self) -> None:
        self.worker.task(self.charge)
        self.worker.task(self.email)
        self.worker.task(self.ship, name="shipping")


_INCIDENTS: dict[int, type[Shop]] = {1: ShortLease, 2: RetryStorm, 3: _UnservedTask}
