"""Run a small shop with each kind of bad luck, so that a mend that needs good luck fails."""

from collections.abc import Callable
from typing import Any

from mqlearn.lab._scenes import jitter
from mqlearn.lab._scenes.incident import SHORT_LEASE, SLOW_CHARGE, RetryStorm, Shop, ShortLease
from mqlearn.reliable import Retry


def bad_day(mended: Callable[[], Shop]) -> tuple[Shop, list[str]]:
    """Return the first shop from `mended()` that is not well, or the last, and its complaints."""
    shop = mended()
    if by_hand := [f"{order} was {effect}" for effect, order in shop._effects]:
        return shop, [f"The work was done by hand: {by_hand[0]} before it was ordered."]
    lucks: list[Callable[[Any], str]] = [_no_luck]
    if isinstance(shop, ShortLease):
        lucks += [_silence_after(n / 100) for n in range(1, 12)]
    elif isinstance(shop, RetryStorm) and type(retry := _charge(shop)._retry) is Retry:
        worst = jitter.unluckiest(retry, shop.worker.concurrency)
        lucks = [_jitter(worst.plan, worst.trouble), _jitter(jitter.LONGEST, "")]
    for number, luck in enumerate(lucks):
        shop = mended() if number else shop
        why = luck(shop)
        shop.run()
        if complaints := shop.complaints():
            return shop, complaints + ([why] if why else [])
    return shop, []


def _no_luck(shop: Any) -> str:
    lease = shop.worker.lease
    if not (isinstance(shop, ShortLease) and SHORT_LEASE < lease < 2 * SLOW_CHARGE):
        return ""
    return (
        f"A lease of {lease:g} s may have only {lease * 2 / 3:.2g} s left when the heartbeats "
        f"stop, and they stop for {SLOW_CHARGE:g} s."
    )


def _silence_after(seconds: float) -> Callable[[Any], str]:
    """The heartbeats may stop just before one of them is due."""

    def luck(shop: Any) -> str:
        shop._time_before_the_silence = seconds
        return _no_luck(shop)

    return luck


def _jitter(plan: jitter.Plan, trouble: str) -> Callable[[Any], str]:
    def luck(shop: Any) -> str:
        task = _charge(shop)
        retry, task._retry = task._retry, jitter.Waits(task._retry, plan)
        opening = (
            "With the unluckiest jitter" if retry.jitter and retry.base else "With those waits"
        )
        return trouble and f"{opening}, {trouble}"

    return luck


def _charge(shop: Shop) -> Any:
    return shop.worker._tasks["charge"]
