"""Drill 1: charged again."""

import functools
from typing import Any

from mqlearn.exercises import Exercise
from mqlearn.lab._simulator.thread import current
from mqlearn.reliable import Worker
from mqlearn_chapters.ch16_on_call.judges import TIME_LIMIT, PostMortem, small_shop_judge
from mqlearn_chapters.ch16_on_call.shops.small import BadLuck, SmallShop

SLOW_CHARGE = 0.15
SHORT_LEASE = 0.05


class ShortLease(SmallShop):
    """The bank's library holds the interpreter lock, so no heartbeat leaves during a charge."""

    _time_before_the_silence = 0.0

    def _set_up(self) -> None:
        super()._set_up()
        self.worker.configure(lease=SHORT_LEASE)
        self._neighbour = Worker(self.broker)
        self._neighbour.task(lambda: None, name="stocktake")

    def _call_the_bank(self) -> None:
        if thread := current.thread:
            thread.wait_without_a_step(self._time_before_the_silence)
            # Any worker that asks for a job reaps the leases that have run out.
            self._freeze(thread.process, SLOW_CHARGE, then=self._neighbour.step)
            thread.wait_without_a_step(0)

    def _kinds_of_bad_luck(self) -> list[BadLuck]:
        """The heartbeats may stop just before one of them is due."""
        return [functools.partial(_silence_after, n / 100) for n in range(12)]


def _silence_after(seconds: float, shop: Any) -> str:
    shop._time_before_the_silence, lease = seconds, shop.worker.lease
    if not SHORT_LEASE < lease < 2 * SLOW_CHARGE:
        return ""
    return (
        f"A lease of {lease:g} s may have only {lease * 2 / 3:.2g} s left when the heartbeats "
        f"stop, and they stop for {SLOW_CHARGE:g} s."
    )


def mend_1(shop):
    # The timeline shows every charge "lost": its lease ran out as it ran. Heartbeats
    # should renew a lease, but the bank's library holds the interpreter lock while it works. So
    # the lease must outlast the longest silence. Chapter 9's idempotency key is the second mend.
    shop.worker.configure(lease=10)


POST_MORTEM = PostMortem(
    cause="the bank's library held up the heartbeats for longer than the lease (chapters 7 and "
    "13).",
    sign="jobs were lost, though no worker had died.",
    next_time="set the lease by the longest silence, and give every charge an idempotency key.",
)
SHOP = ShortLease
EXERCISE = Exercise(
    "drill-charged-again",
    small_shop_judge(SHOP, POST_MORTEM),
    hint="Hold the length of one bar in the timeline against the "
    "worker's settings. What could keep a live worker's heartbeat quiet for so long?",
    solution=mend_1,
    time_limit=TIME_LIMIT,
)
