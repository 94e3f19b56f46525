"""A shop with one worker and three orders, which can be mended and run again."""

import math
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from mqlearn.connection import RedisClient, as_client, fake_server
from mqlearn.reliable import Worker
from mqlearn_chapters.ch16_on_call.shops.base import ShopBase

ORDERS = 3
CLOSING_TIME = 10
LONGEST_LEASE = 30
MOST_BANK_CALLS = 100
JOB_TIME = 0.02
# Prepares a shop for a run, and returns what to tell the learner if that run goes wrong.
BadLuck = Callable[[Any], str]


class CutOff(BaseException):
    """The bank takes no more calls. It is no Exception, so that it ends a loop of retries."""


class SmallShop(ShopBase):
    """A `worker` that serves the tasks `charge`, `email` and `ship`, and the means to watch it."""

    def __init__(self, r: RedisClient | None = None) -> None:
        if r is not None and not fake_server(r := as_client(r)):
            raise ValueError("a drill is simulated, so it cannot use a real server: leave `r` out")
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

        with self._running(task.function for task in self.worker._tasks.values()) as scheduler:
            main = self._start("shop", work).main
            scheduler.run(seconds=10 * CLOSING_TIME, until=lambda: main.ended)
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
        tasks = self._without_a_step(self.broker.stats)["tasks"]
        served = [tasks[name] for name in self.worker.tasks if name in tasks]
        return any(row["scheduled"] or row["ready"] or row["running"] for row in served)

    def _kinds_of_bad_luck(self) -> list[BadLuck]:
        """The judge runs a new shop with each of these, so that a mend cannot rely on luck."""
        return [lambda shop: ""]

    def _set_up(self) -> None:
        for task in (self.charge, self.email, self.ship):
            self.worker.task(task)

    def _call_the_bank(self) -> None:
        time.sleep(JOB_TIME)

    def _send(self, task: str, order: str) -> None:
        self.client.options(job_id=order.replace("order", task)).send(task, order)
