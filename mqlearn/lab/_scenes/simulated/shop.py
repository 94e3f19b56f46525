"""A website, some workers and the outside world, for one simulated day."""

import functools
import inspect
import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import redis

from mqlearn._support.checks import check_seconds
from mqlearn._support.text import printable
from mqlearn.connection import RedisClient, fresh_fakeredis
from mqlearn.lab._figures.chart import Chart
from mqlearn.lab._scenes.simulated.clock import Clock, Killed
from mqlearn.lab._scenes.simulated.dashboard import Reading, dashboard
from mqlearn.lab._scenes.simulated.workers import Crew
from mqlearn.lab._traces.monitor import HANDSHAKE, unpack
from mqlearn.lab._traces.trace import Trace
from mqlearn.reliable import Broker, Client, Worker

_READINGS = 40
_STEP = 0.001  # what a command takes, so that two threads' commands can come in turns
_PAST = {"charge": "charged", "email": "emailed", "ship": "shipped", "refuse": "refused"}


class SimulatedShop:
    """The website calls `checkout(order)` for each order, and the `workers` run the jobs.

    A subclass says what happens in its day, and what the shop has promised. `day` picks the luck.
    """

    _machines = 2
    _closing_time: float = 120
    _time_allowed: float = 10
    _goal = "ship"  # what finishes an order
    _deploy: Any  # a function of the shop, which gives it its code

    def __init__(self, day: int = 1) -> None:
        self._clock, self._day, self._dice = Clock(), day, random.Random(day)
        self.r = self._client_on_the_clock()
        self.trace = _ClockTrace(self._clock)
        self.broker = Broker(self.r)
        self.client = Client(self.broker, trace=self.trace)
        self.workers = [Worker(self.broker, id=f"worker-{n}") for n in range(self._machines)]
        self.orders: dict[str, dict[str, str]] = {}
        self.log: list[str] = []
        self.checkout: Callable[[str], object] = lambda order: None
        self._crew = Crew(self._clock, self.r, self.trace, self._log)
        self._diary: list[tuple[float, Callable[[], object]]] = []
        self._chores: list[tuple[float, Callable[[], object]]] = []
        self._placed: dict[str, float] = {}
        self._effects: dict[tuple[str, str], list[float]] = defaultdict(list)
        self._readings: list[Reading] = []
        self._plan_the_day()
        self._deploy()

    def charge(self, order: str) -> Any:
        return self._call_out("charge", order)

    def email(self, order: str) -> Any:
        return self._call_out("email", order)

    def ship(self, order: str) -> Any:
        return self._call_out("ship", order)

    def every(self, seconds: float, function: Callable[[], object]) -> None:
        """Have a process of its own call `function()` all day, with `seconds` between calls."""
        self._chores.append((check_seconds("seconds", seconds, least=5), function))

    def run(self) -> str:
        """Go through the day, and say how it went."""
        if self._clock.is_over:
            raise RuntimeError("this shop has had its day: make a new one, and run that")
        if len(self.workers) > self._machines or any(w.concurrency > 1 for w in self.workers):
            raise ValueError(f"there is room for {self._machines} workers, with one thread each")
        clock = self._clock
        with clock.in_force(self._namespaces()):
            for worker in self.workers:
                if not worker._stop_next_run:
                    clock.start(functools.partial(self._crew.serve, worker), "worker")
            for chore in self._chores:
                clock.start(functools.partial(self._keep_doing, *chore), "chore")
            clock.start(self._follow_the_diary, "world")
            clock.run(until=self._closing_time)
            self._take_a_reading()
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
        print(inspect.getsource(self._deploy).replace(self._deploy.__name__, "deploy", 1))

    def __repr__(self) -> str:
        return "<Shop>"

    # What a subclass fills in.

    def _plan_the_day(self) -> None:
        raise NotImplementedError

    def _outside(self, action: str, order: str) -> Any:
        """Play the bank, the mail server or the courier."""
        self._clock.sleep(1)

    def _at_the_checkout(self, order: str) -> None:
        self.checkout(order)

    def _after_a_command(self, words: list[bytes]) -> None:
        """A task, or other code of the shop's, has sent this and not yet seen the reply."""

    # The day.

    def _plan_order(self, at: float, **details: str) -> str:
        order = f"order-{1000 * (self._day - 1) + len(self._diary) + 1}"
        details = {"customer": f"customer-{self._dice.randrange(100, 1000)}"} | details

        def place() -> None:
            self.orders[order], self._placed[order] = details, at
            self._log(f"website: {order} is placed")
            self._at_the_checkout(order)

        self._diary.append((at, place))
        return order

    def _follow_the_diary(self) -> None:
        step = self._closing_time / _READINGS
        readings = [(step * (n + 0.01), self._take_a_reading) for n in range(_READINGS)]
        for at, event in sorted(self._diary + readings, key=lambda entry: entry[0]):
            if at > self._clock.now + 1e-6:
                self._clock.sleep(at - self._clock.now)
            if event == self._take_a_reading:
                event()
            else:
                self._clock.start(functools.partial(self._logging_errors, event), "website")

    def _keep_doing(self, seconds: float, function: Callable[[], object]) -> None:
        while True:
            self._clock.sleep(seconds)
            while self._was_killed_in(function):
                self._log("chore: a function of shop.every was killed, and starts again")

    def _was_killed_in(self, function: Callable[[], object]) -> bool:
        try:
            self._logging_errors(function)
        except Killed:
            me = self._clock.me()
            assert me
            me.steps_left = math.inf
            me.check_alive()  # unless the day is over
            return True
        return False

    def _logging_errors(self, function: Callable[[], object]) -> None:
        try:
            function()
        except Exception as error:
            me = self._clock.me()
            self._log(f"{me and me.role}: failed: {type(error).__name__}: {error}")

    def _call_out(self, action: str, order: str) -> Any:
        me = self._clock.me()
        if not me or me.role != "task":
            raise RuntimeError(f"only a task of this shop, run by a worker, can {action} an order")
        if not isinstance(order, str) or order not in self.orders:
            raise LookupError(f"there is no order {order!r}")
        reply = self._outside(action, order)
        self._effects[action, order].append(self._clock.now)
        return reply

    def _step(self, action: Callable[[], object]) -> None:
        """Do one thing to Redis or the database. The process may be killed just after it."""
        me = self._clock.me()
        if not me or me.role in ("worker", "world"):
            action()
            return
        self._clock.sleep(_STEP)
        action()
        me.steps_left -= 1
        me.check_alive()

    @contextmanager
    def _unseen(self) -> Iterator[None]:
        """Let the calling thread look at Redis as the world does, which takes no time."""
        me = self._clock.me()
        assert me
        role, me.role = me.role, "world"
        try:
            yield
        finally:
            me.role = role

    def _client_on_the_clock(self) -> RedisClient:
        shop, pool = self, fresh_fakeredis().connection_pool

        class Connection(pool.connection_class):  # type: ignore[misc, name-defined]
            def send_packed_command(self, packed: list[bytes], check_health: bool = True) -> None:
                send = functools.partial(super().send_packed_command, packed, check_health)
                words, me = next(unpack(b"".join(packed))), shop._clock.me()
                name, is_the_shops_code = (
                    words[0].upper(),
                    me and me.role not in ("worker", "world"),
                )
                if name in HANDSHAKE:
                    send()
                    return
                try:
                    with shop._clock.in_force():
                        shop._step(send)
                finally:
                    if is_the_shops_code and name.startswith(b"EVAL"):
                        shop._crew.ring()  # it may have sent a job
                if is_the_shops_code:
                    shop._after_a_command(words)

        r = redis.Redis.from_pool(redis.ConnectionPool(Connection, **pool.connection_kwargs))
        # Redis learns a script when it is first used, which would make the first send two steps.
        Client(Broker(r)).send("warm-up")
        r.flushall()
        return r

    def _namespaces(self) -> list[dict[str, Any]]:
        tasks = [task.function for w in self.workers for task in w._tasks._tasks.values()]
        functions = [self.checkout, *tasks, *(function for _, function in self._chores)]
        return [function.__globals__ for function in functions if inspect.isfunction(function)]

    def _log(self, line: str) -> None:
        self.log.append(f"{self._clock.now:6.1f} s  {printable(line)}")

    def _take_a_reading(self) -> None:
        self._readings.append(Reading(self._clock.now, self.broker.stats(), self._kilobytes()))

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


class _ClockTrace(Trace):
    def __init__(self, clock: Clock) -> None:
        super().__init__()
        self._clock = clock

    def record(self, event: str, job: Hashable, **where: Any) -> None:
        where.setdefault("at", self._clock.now)
        super().record(event, job, **where)
