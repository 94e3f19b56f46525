"""Work out which jitter is the unluckiest in drill 2. The shop is then run with it."""

import heapq
import itertools
import random
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

from mqlearn.lab._scenes.incident import (
    CLOSING_TIME,
    JOB_TIME,
    MOST_BANK_CALLS,
    ORDERS,
    QUIET_THE_BANK_NEEDS,
)
from mqlearn.reliable import Retry

_RANDOM_PLANS = 1000
# What jitter leaves of each wait: a row for each failure of an order, and then round again. The
# first order to fail that often gets the row's first share, and so on.
Plan = list[tuple[float, ...]]
SHORTEST: Plan = [(0.5,) * ORDERS]
LONGEST: Plan = [(1.0,) * ORDERS]


class Waits:
    """Gives the waits of `retry`, with the jitter that `plan` says."""

    def __init__(self, retry: Retry, plan: Plan) -> None:
        self.attempts = retry.attempts
        self._full = replace(retry, jitter=False)
        self._plan = plan if retry.jitter else LONGEST
        self._given: Counter[int] = Counter()

    def delay(self, failures: int) -> float:
        share = self._plan[(failures - 1) % len(self._plan)][self._given[failures] % ORDERS]
        self._given[failures] += 1
        return share * self._full.delay(failures)


@dataclass
class Forecast:
    """What would happen with one plan, if each attempt were one call to the bank."""

    plan: Plan
    calls: int = 0
    longest_quiet: float = 0
    trouble: str = ""


def unluckiest(retry: Retry, threads: int) -> Forecast:
    """Return a run that goes wrong if there is one, and else the one with the shortest waits."""
    forecasts = (_forecast(retry, threads, plan) for plan in _plans(retry))
    troubled = itertools.islice((forecast for forecast in forecasts if forecast.trouble), 50)
    # The clearest case is the one furthest from letting the bank recover.
    worst = min(troubled, key=lambda forecast: forecast.longest_quiet, default=None)
    return worst or _forecast(retry, threads, SHORTEST)


def _plans(retry: Retry) -> Iterator[Plan]:
    yield SHORTEST
    if not retry.jitter:
        return
    yield LONGEST
    # Short waits are not the only bad luck: one order's call can fall in another's quiet time.
    for row in itertools.product([0.5, 0.6, 0.7, 0.8, 0.9, 1], repeat=ORDERS):
        yield [row]
    dice = random.Random(0)
    for _ in range(_RANDOM_PLANS):
        shares = [0.5, 1, *(dice.uniform(0.5, 1) for _ in range(2))]
        yield [tuple(dice.choices(shares, k=ORDERS)) for _ in range(5)]


def _forecast(retry: Retry, threads: int, plan: Plan) -> Forecast:
    forecast, waits = Forecast(plan), Waits(retry, plan)
    due = [(0.0, order, 1) for order in range(1, ORDERS + 1)]
    free = [(0.0, thread) for thread in range(1, min(threads, ORDERS) + 1)]
    last_call = 0.0
    while due and not forecast.trouble:
        (ready, order, attempt), (idle, thread) = heapq.heappop(due), heapq.heappop(free)
        now = max(ready, idle)
        if now + 3 * JOB_TIME > CLOSING_TIME:  # it has still to be charged, emailed and shipped
            forecast.trouble = (
                f"order-{order} is not done within {CLOSING_TIME} s: its retry comes only after "
                f"{now:,.1f} s."
            )
            break
        heapq.heappush(free, (now + JOB_TIME, thread))
        forecast.longest_quiet, last_call = max(forecast.longest_quiet, now - last_call), now
        recovered = forecast.longest_quiet >= QUIET_THE_BANK_NEEDS
        forecast.calls += 1
        if forecast.calls > MOST_BANK_CALLS:
            forecast.trouble = f"the bank is called more than {MOST_BANK_CALLS} times."
        elif not recovered and attempt < retry.attempts:
            heapq.heappush(due, (now + JOB_TIME + waits.delay(attempt), order, attempt + 1))
        elif not recovered:
            forecast.trouble = (
                f"order-{order} goes dead after attempt {attempt}. By then, the longest quiet "
                f"between two calls to the bank has been {forecast.longest_quiet:.3g} s."
            )
    return forecast
