"""A website, some workers and the outside world, for one simulated day."""

import functools
import inspect
import logging
import random
import re
import time
from collections import defaultdict
from collections.abc import Callable, Hashable
from typing import Any

from mqlearn._support.checks import check_seconds
from mqlearn._support.text import printable
from mqlearn.lab._figures.chart import Chart
from mqlearn.lab._simulator.actor import Actor, Process
from mqlearn.lab._simulator.events import Command
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.thread import Thread, current
from mqlearn.reliable import Worker
from mqlearn_chapters.ch16_on_call.shops.base import ShopBase
from mqlearn_chapters.ch16_on_call.shops.dashboard import Reading, dashboard

_READINGS = 40
LONGEST_STALL = 2.5  # seconds
_JOB = re.compile(r"^'(.*?)' job '(.*?)'")  # as a worker's log names it
_PAST = {"charge": "charged", "email": "emailed", "ship": "shipped", "refuse": "refused"}


class DayShop(ShopBase):
    """The website calls `checkout(order)` for each order, and the `workers` run the jobs.

    A subclass says what happens in its day, and what the shop has promised. `day` is a random seed.
    """

    _machines = 2
    _closing_time: float = 120
    _time_allowed: float = 10
    _goal = "ship"  # what finishes an order
    _deploy: Any  # a function of the shop, which gives it its code

    def __init__(self, r: object = None, day: int = 1) -> None:
        if r is not None:
            raise ValueError("this drill makes a Redis of its own: leave `r` out")
        super().__init__()
        self._day, self._rng = day, random.Random(day)
        self.workers = [Worker(self.broker, id=f"worker-{n}") for n in range(self._machines)]
        self.orders: dict[str, dict[str, str]] = {}
        self.log: list[str] = []
        self.checkout: Callable[[str], object] = lambda order: None
        self._schedule: list[tuple[float, Callable[[], object]]] = []
        self._periodic: list[tuple[float, Callable[[], object]]] = []
        self._periodic_of: dict[Process, tuple[float, Callable[[], object]]] = {}
        self._leases: dict[Process, float] = {}  # of the workers
        self._placed: dict[str, float] = {}
        self._effects: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._readings: list[Reading] = []
        self._has_run, self._stall_to_come, self._events_seen = False, day == 2, 0
        self._plan_the_day()
        self._deploy()
        self._own_attributes = {*vars(self), "_own_attributes"}

    def charge(self, order: str) -> Any:
        return self._call_outside("charge", order)

    def email(self, order: str) -> Any:
        return self._call_outside("email", order)

    def ship(self, order: str) -> Any:
        return self._call_outside("ship", order)

    def every(self, seconds: float, function: Callable[[], object]) -> None:
        """Have a process of its own call `function()` all day, with `seconds` between calls."""
        self._periodic.append((check_seconds("seconds", seconds, least=5), function))

    def run(self) -> str:
        """Go through the day, and say how it went."""
        if self._has_run:
            raise RuntimeError("this shop has had its day: make a new one, and run that")
        if len(self.workers) > self._machines or any(w.concurrency > 1 for w in self.workers):
            raise ValueError(f"there is room for {self._machines} workers, with one thread each")
        self._has_run = True
        added = [value for name, value in vars(self).items() if name not in self._own_attributes]
        tasks = [task.function for w in self.workers for task in w._tasks.values()]
        code = [*self._website(), *tasks, *(function for _, function in self._periodic), *added]
        with self._running(code, seed=self._day) as scheduler:
            # Each process starts from these. What the shop itself keeps is there for them all.
            self._variables = Snapshot(code, besides=Snapshot(self._shared_by_all()))
            scheduler.longer_wait = self._longer_wait
            try:
                for worker in self.workers:
                    worker._trace = self.trace
                    self._leases[self._start("worker", worker.run, self._variables)] = worker.lease
                for periodic in self._periodic:
                    self._start_periodic(*periodic)
                self._start("world", self._follow_the_schedule)
                scheduler.run(seconds=self._closing_time)
                self._take_a_reading()
            finally:
                scheduler.variables_of(scheduler.processes[0])
                self._variables.restore()
        return "\n".join(self.complaints()) or "The shop is well."

    def complaints(self) -> list[str]:
        """Return the promises that the day broke."""
        return self._once_and_in_time(self._goal, list(self._placed)) + self._wrongly_dead()

    def dashboard(self, title: str = "The shop's day") -> Chart:
        if not self._readings:
            raise RuntimeError("there is nothing to show until the shop has run")
        took = [(at, self._took(order)) for order, at in self._placed.items()]
        served = [task for worker in self.workers for task in worker.tasks]
        return dashboard(title, self._readings, took, served)

    def grep(self, words: str = "", most: int = 10) -> None:
        """Print the first lines of the log that have `words` in them."""
        lines = [line for line in self.log if words in line]
        more = [f"and {len(lines) - most:,} more"] if len(lines) > most else []
        print("\n".join(lines[:most] + more) or "No line has that.")

    def code(self) -> None:
        """Print the code that the shop was deployed with."""
        print(inspect.getsource(self._deploy))

    # What a subclass fills in.

    def _plan_the_day(self) -> None:
        raise NotImplementedError

    def _outside(self, action: str, order: str) -> Any:
        """Play the bank, the mail server or the courier."""
        time.sleep(1)

    def _at_the_checkout(self, order: str) -> None:
        self.checkout(order)

    def _after_a_command(self, process: Process, words: list[str]) -> None:
        """`process` has sent this, and has taken no step since."""

    def _website(self) -> list[object]:
        return [self.checkout]

    def _shared_by_all(self) -> list[object]:
        return [self.orders, self.log]

    # The day.

    def _plan_order(self, at: float, **details: str) -> str:
        order = f"order-{1000 * (self._day - 1) + len(self._schedule) + 1}"
        details = {"customer": f"customer-{self._rng.randrange(100, 1000)}"} | details

        def place() -> None:
            self.orders[order], self._placed[order] = details, at
            self._log(f"website: {order} is placed")
            self._at_the_checkout(order)

        self._schedule.append((at, place))
        return order

    def _follow_the_schedule(self) -> None:
        step = self._closing_time / _READINGS
        readings = [(step * (n + 0.01), self._take_a_reading) for n in range(_READINGS)]
        for at, event in sorted(self._schedule + readings, key=lambda entry: entry[0]):
            if at > self._now + 1e-6:
                time.sleep(at - self._now)
            if event == self._take_a_reading:
                event()
            else:
                request = functools.partial(self._logging_errors, event)
                self._start("website", request, self._variables)

    def _start_periodic(
        self, seconds: float, function: Callable[[], object], now: bool = False
    ) -> None:
        def keep_doing() -> None:
            time.sleep(0 if now else seconds)
            while True:
                self._logging_errors(function)
                time.sleep(seconds)

        self._periodic_of[self._start("chore", keep_doing, self._variables)] = seconds, function

    def _logging_errors(self, function: Callable[[], object]) -> None:
        try:
            function()
        except Exception as error:
            self._log(f"{self._process().name}: failed: {type(error).__name__}: {error}")

    def _process(self) -> Process:
        thread: Thread = current.thread
        return thread.process

    def _call_outside(self, action: str, order: str) -> Any:
        thread = current.thread
        if not thread or thread.scheduler is not self._scheduler or thread.process.name != "worker":
            raise RuntimeError(f"only a task of this shop, run by a worker, can {action} an order")
        if not isinstance(order, str) or order not in self.orders:
            raise LookupError(f"there is no order {order!r}")
        reply = self._outside(action, order)
        self._effects[action, order].append(self._now)
        return reply

    def _after_a_turn(self, thread: Thread) -> None:
        super()._after_a_turn(thread)
        events = thread.scheduler.events
        news, self._events_seen = events[self._events_seen :], len(events)
        for command in (event.what for event in news if isinstance(event.what, Command)):
            self._after_a_command(thread.process, command.commands[0])

    def _longer_wait(self, actor: Actor, seconds: float) -> float:
        """A worker wakes 60 times a second, mostly for nothing. A whole day of that is too slow."""
        if actor.process in self._leases:
            if actor is actor.process.main:
                return 60  # it only waits for its threads, and their end wakes it
            if actor.thread.object.name == "heartbeat":
                return max(4 * seconds, self._leases[actor.process] / 30)
        return min(seconds, 0.03)

    def _stall(self, process: Process, action: str) -> None:
        self._log(f"a process stands still for {LONGEST_STALL:g} s, just after it has {action}")
        self._freeze(process, LONGEST_STALL)

    def _note_event(self, event: str, job: Hashable, worker: str, task: str) -> None:
        if event == "started" and self._stall_to_come:  # which a lease has to outlast
            self._stall_to_come = False
            self._stall(self._process(), f"started {job}")
        elif event in ("done", "lost"):
            ending = "is done" if event == "done" else "is lost: its lease has run out"
            self._log(f"{worker}: {task} {str(job)[:24]} {ending}")

    def _note_record(self, record: logging.LogRecord) -> None:
        line = record.getMessage().partition("\n")[0]
        if job := _JOB.match(line):
            self._log(f"{record.threadName}: {job[1]} {job[2][:24]}{line[job.end() :]}")

    def _log(self, line: str) -> None:
        self.log.append(f"{self._now:6.1f} s  {printable(line)}")

    def _take_a_reading(self) -> None:
        stats, kilobytes = (
            self._without_a_step(self.broker.stats),
            self._without_a_step(self._kilobytes),
        )
        self._readings.append(Reading(self._now, stats, kilobytes))

    def _kilobytes(self) -> float:
        keys = self.r.keys()
        strings = zip(keys, self.r.mget(keys) if keys else [], strict=True)
        return float(sum(len(key) + len(text or self.r.dump(key)) for key, text in strings) / 1000)

    # The promises.

    def _took(self, order: str) -> float | None:
        times = self._effects[self._goal, order]
        return times[0] - self._placed[order] if times else None

    def _once_and_in_time(self, action: str, orders: list[str]) -> list[str]:
        times = {order: self._effects[action, order] for order in orders}
        late = [
            o for o in orders if times[o] and times[o][0] - self._placed[o] > self._time_allowed
        ]
        return [
            *complaint(f"Never {_PAST[action]}", [o for o in orders if not times[o]]),
            *complaint(
                f"{_PAST[action].title()} more than once", [o for o in orders if times[o][1:]]
            ),
            *complaint(f"Not {_PAST[action]} within {self._time_allowed:g} s", late),
        ]

    def _dead_orders(self) -> list[str]:
        letters = [(dead.id, dead.args, dead.kwargs, dead.error) for dead in self.broker.dead()]
        named = orders_in(repr(letters))
        return [order for order in self._placed if order in named]

    def _wrongly_dead(self) -> list[str]:
        finished = [order for order in self._dead_orders() if self._took(order) is not None]
        return complaint("Finished, and yet in the dead letters", finished)


def orders_in(text: str) -> set[str]:
    return set(re.findall(r"order-\d+", text))


def complaint(what: str, orders: list[str]) -> list[str]:
    more = f" and {len(orders) - 4} more" if len(orders) > 4 else ""
    return [f"{what}: {', '.join(orders[:4])}{more}."] if orders else []
