"""What happens to each shop in its day, and what it has promised. Reading on spoils the drills."""

import functools
import hashlib
import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

from mqlearn.lab._scenes.simulated import deployed
from mqlearn.lab._scenes.simulated.shop import SimulatedShop, complaint, orders_in
from mqlearn.lab._tester.machine.actor import Process
from mqlearn.lab._tester.machine.events import Note
from mqlearn.lab._tester.machine.thread import Thread, here


class _WithABadCourier(SimulatedShop):
    """Some addresses do not exist, and some calls fail once or twice."""

    def __init__(self, day: int = 1) -> None:
        self._unshippable: list[str] = []
        self._hiccups: Counter[tuple[str, str]] = Counter()
        super().__init__(day)

    def _outside(self, action: str, order: str) -> None:
        if self._hiccups[action, order]:
            self._hiccups[action, order] -= 1
            time.sleep(0.2)
            raise ConnectionError("the line is busy")
        if action == "ship" and order in self._unshippable:
            time.sleep(2)
            raise ValueError("no such address")
        time.sleep(1)

    def _about_shipping(self, orders: list[str]) -> list[str]:
        dead = self._dead_orders()
        unheard_of = [order for order in orders if order in self._unshippable and order not in dead]
        return [
            *self._once_and_in_time("ship", [o for o in orders if o not in self._unshippable]),
            *complaint("Not shipped, and nobody was told", unheard_of),
            *self._wrongly_dead(),
        ]


class SlowerAndSlower(_WithABadCourier):
    _deploy, _closing_time, _time_allowed = deployed.slower_and_slower, 240, 20

    def _plan_the_day(self) -> None:
        for n in range(48):
            order = self._plan_order(2.5 * n)
            if (n + self._day) % 3 == 0:
                self._unshippable.append(order)
            elif n % 7 == self._day:
                self._hiccups["ship", order] = 1 + n % 2

    def complaints(self) -> list[str]:
        return self._about_shipping(list(self._placed))


class MissedTheVan(SimulatedShop):
    _deploy, _machines, _closing_time, _time_allowed = deployed.missed_the_van, 4, 100, 30

    def _plan_the_day(self) -> None:
        for _ in range(24 + 4 * self._day):
            self._plan_order(1)

    def _outside(self, action: str, order: str) -> None:
        time.sleep(2)


class SomeWaitLonger(SimulatedShop):
    _deploy, _machines, _closing_time, _time_allowed = deployed.some_wait_longer, 4, 100, 15

    def _plan_the_day(self) -> None:
        self._heavy = set()
        countries = ["France", "Spain", "Italy", "Norway", "Ireland"]
        for n in range(22):
            # Two customers each buy twice, at about the same time. A first parcel is the heavier.
            homes = countries[self._day], countries[self._day if n % 2 else n % 5]
            two = [(f"customer-{self._dice.randrange(100, 1000)}", home) for home in homes]
            turns, at = self._dice.sample(two * 2, 4), 2 * n + self._dice.random()
            for turn, (customer, country) in enumerate(turns):
                order = self._plan_order(at + 0.2 * turn, customer=customer, country=country)
                if (customer, country) not in turns[:turn]:
                    self._heavy.add(order)

    def _outside(self, action: str, order: str) -> None:
        time.sleep(1.6 if order in self._heavy else 0.4)

    def complaints(self) -> list[str]:
        overtook, latest = [], dict[str, float]()
        for order, details in self.orders.items():
            for at in self._effects["ship", order][:1]:
                if at < latest.get(details["customer"], 0):
                    overtook.append(order)
                latest[details["customer"]] = at
        early = complaint("Shipped before the same customer's earlier order", overtook)
        return super().complaints() + early


class ClosedAfterLunch(SimulatedShop):
    _deploy, _goal, _closing_time = deployed.closed_after_lunch, "email", 360
    _most_kilobytes = 150
    invoice_page: Callable[[str], object]

    def _plan_the_day(self) -> None:
        self._saw_no_invoice: list[str] = []
        orders = [self._plan_order(5 * n) for n in range(60)]
        for n, order in enumerate(orders):
            for later in [[10], [10, 30], []][n % 3]:
                self._diary.append((5 * n + later, functools.partial(self._open_the_page, order)))

    def _at_the_checkout(self, order: str) -> None:
        if self._unseen(self._kilobytes) > self._most_kilobytes:
            raise ConnectionError(
                f"no room for {order}: Redis's limit is {self._most_kilobytes} kB"
            )
        self.checkout(order)

    def _outside(self, action: str, order: str) -> str:
        time.sleep(1)
        return _invoice(order)

    def _website(self) -> list[object]:
        return [self.checkout, self.invoice_page]

    def _open_the_page(self, order: str) -> None:
        if self._effects["email", order]:
            self._saw_no_invoice.append(order)
            if self.invoice_page(order) == _invoice(order):
                self._saw_no_invoice.remove(order)

    def complaints(self) -> list[str]:
        unserved = [order for order in self._placed if order in self._saw_no_invoice]
        return super().complaints() + complaint("No invoice on the page", unserved)


def _invoice(order: str) -> str:
    return f"%PDF {hashlib.shake_128(order.encode()).hexdigest(2500)}"


class _WithAMarketplace(SimulatedShop):
    _minutes_of_repeats = 15

    def _plan_a_repeat(self, at: float, order: str) -> None:
        def repeat() -> None:
            right = f"as it may for {self._minutes_of_repeats} minutes"
            self._log(f"website: the marketplace posts {order} again, {right}")
            self.checkout(order)

        self._diary.append((at, repeat))


class PaidTwice(_WithAMarketplace):
    _deploy, _goal, _closing_time = deployed.paid_twice, "charge", 1500

    def _plan_the_day(self) -> None:
        orders = [self._plan_order(20 * n, customer=f"customer-{100 + n % 9}") for n in range(24)]
        gaps = [0.5, 20, 45, 130, 400, 50, 700, 30] if self._day == 1 else [0, 900, 61, 5, 300]
        for n, gap in zip(range(1, 24, 3), gaps, strict=False):
            self._plan_a_repeat(20 * n + gap, orders[n])


class EmptyShelf(SimulatedShop):
    _deploy, _machines, _closing_time, _time_allowed = deployed.empty_shelf, 3, 80, 20
    _delivery_time = 35

    def refuse(self, order: str) -> None:
        """Tell the customer that it is sold out. The website can do that too."""
        time.sleep(0.1)
        self._effects["refuse", order].append(self._now)

    def _plan_the_day(self) -> None:
        self._teapots = [13 - 3 * self._day, 3 + self._day]  # at opening, and in the delivery
        self._rushes = [[self._plan_order(at) for _ in range(15)] for at in (1, 41)]
        self._stalls_at: set[int] = set()
        if self._day == 2:
            self._stalls_at = {self._teapots[0], 1}
            # One customer comes early, so that the delivery lands in the middle of their job.
            self._rushes[1].append(self._plan_order(self._delivery_time - 1))
        self.r.set("stock", self._teapots[0])
        self._diary.append((self._delivery_time, self._deliver))

    def _deliver(self) -> None:
        self.r.incrby("stock", self._teapots[1])
        self._log(f"stockroom: {self._teapots[1]} teapots were delivered, and added to the stock")

    def _after_a_command(self, process: Process, words: list[str]) -> None:
        """Sleeps can keep two workers apart by luck. On the second day, that luck runs out."""
        delivery_is_near = 0 < self._delivery_time - self._now <= 1
        may_stall = self._stalls_at and words == ["GET", "stock"]
        if may_stall and (stock := self._stock()) in self._stalls_at:
            self._stalls_at.remove(stock)
            self._stall(process, "read the stock")
        elif self._day == 2 and delivery_is_near and self._stock() < 0 and not process.frozen:
            self._stall(process, "taken the stock below zero")

    def _stock(self) -> int:
        return int(self._unseen(lambda: self.r.get("stock")) or 0)

    def _took(self, order: str) -> float | None:
        times = self._effects["ship", order] + self._effects["refuse", order]
        return min(times) - self._placed[order] if times else None

    def complaints(self) -> list[str]:
        found = []
        for when, teapots, rush in zip(
            ("first", "second"), self._teapots, self._rushes, strict=True
        ):
            sold = sum(len(self._effects["ship", order]) for order in rush)
            if sold != teapots:
                found.append(f"The {when} rush had {teapots} teapots, and {sold} were sold.")
        shipped = [order for order in self._placed if self._effects["ship", order]]
        return [
            *found,
            *self._once_and_in_time("ship", shipped),
            *self._once_and_in_time("refuse", [o for o in self._placed if o not in shipped]),
            *complaint("Shipped and refused", [o for o in shipped if self._effects["refuse", o]]),
            *self._wrongly_dead(),
        ]


class _WithADyingWebsite(SimulatedShop):
    """Some checkouts are killed: before their first step, or just after one of the first three."""

    def __init__(self, day: int = 1) -> None:
        self.saved: list[str] = []
        self._killed_after: dict[str, int] = {}
        self._doomed: dict[Process, int] = {}  # and after how many steps
        self._chore_steps: Counter[str] = Counter()
        super().__init__(day)

    def save(self, order: str) -> None:
        """Commit the order to the shop's database, unless it is there."""
        step = Note(f"save {order}")

        def save() -> Note:
            self.saved.extend({order} - set(self.saved))
            return step

        if here.thread:
            here.thread.step(step, None, save)
        else:
            save()

    def _shared_by_all(self) -> list[object]:
        return [*super()._shared_by_all(), self.saved]

    def _at_the_checkout(self, order: str) -> None:
        if order in self._killed_after:
            self._doomed[self._process()] = self._killed_after[order]
        self.checkout(order)

    def _after_a_turn(self, thread: Thread) -> None:
        super()._after_a_turn(thread)
        if thread.process.steps >= self._doomed.get(thread.process, math.inf):
            del self._doomed[thread.process]
            thread.machine.kill(thread.process)
            self._log("website: a process was killed, and a new one is starting")

    def _after_a_command(self, process: Process, words: list[str]) -> None:
        """On the second day, a chore that comes to the rescue of an order is killed too."""
        if process in self._chore_of and self._day == 2 and self._machine:
            named = orders_in(repr(words)) & self._killed_after.keys()
            self._chore_steps.update(named)
            # After its first step for that order, and then after two and three of its next tries.
            if any(self._chore_steps[order] in (1, 1 + 2, 1 + 2 + 3) for order in named):
                self._machine.kill(process)
                self._log("chore: a function of shop.every was killed, and starts again")
                self._start_a_chore(*self._chore_of.pop(process), now=True)

    def _about_charging(self, declined: Sequence[str] = ()) -> list[str]:
        due = [order for order in self._placed if order in self.saved and order not in declined]
        unsaved = [order for order in self._placed if order not in self.saved]
        return [
            *self._once_and_in_time("charge", due),
            *complaint(
                "Not saved", [order for order in unsaved if order not in self._killed_after]
            ),
            *complaint("Charged and not saved", [o for o in unsaved if self._effects["charge", o]]),
        ]


class NeverPaid(_WithADyingWebsite):
    _deploy, _goal, _closing_time, _time_allowed = deployed.never_paid, "charge", 120, 30

    def _plan_the_day(self) -> None:
        orders = [self._plan_order(3 * n) for n in range(24)]
        for n, steps in enumerate([1, 2, 0, 3, 1]):
            self._killed_after[orders[5 * n + self._day]] = steps
        self._killed_after[orders[-1]] = 1

    def complaints(self) -> list[str]:
        return self._about_charging() + self._wrongly_dead()


class GrandOpening(_WithADyingWebsite, _WithABadCourier, _WithAMarketplace):
    _deploy, _machines, _closing_time, _time_allowed = deployed.nothing_yet, 3, 240, 60
    _minutes_of_repeats = 3

    def _plan_the_day(self) -> None:
        times = [1] * 12 + [10 + 4 * n for n in range(8)]
        orders = [self._plan_order(at) for at in times]
        picked = self._dice.sample(range(len(orders)), 14)
        some = [orders[n] for n in picked]
        self._unshippable += some[:2]
        self._hiccups.update({("charge", some[2]): 2, ("ship", some[2]): 2, ("ship", some[3]): 1})
        self._declined = some[4]
        self._killed_after |= dict(zip(some[5:10], [1, 2, 3, 1, 0], strict=True))
        for n, gap in zip(picked[10:], [0, 0.5, 20, 180], strict=True):
            self._plan_a_repeat(times[n] + gap, orders[n])

    def _outside(self, action: str, order: str) -> None:
        super()._outside(action, order)
        if (action, order) == ("charge", self._declined):
            raise ValueError("no such card")

    def complaints(self) -> list[str]:
        def unpaid(order: str) -> bool:  # the courier is called a second before the parcel leaves
            charged, shipped = self._effects["charge", order], self._effects["ship", order]
            return bool(shipped) and not (charged and charged[0] <= shipped[0] - 1)

        paying = [
            order for order in self._placed if order in self.saved and order != self._declined
        ]
        unheard_of = {self._declined} - set(self._dead_orders())
        return [
            *self._about_charging([self._declined]),
            *complaint("Not charged, and nobody was told", list(unheard_of)),
            *self._about_shipping(paying),
            *complaint("Shipped before it was charged", list(filter(unpaid, self._placed))),
        ]


DRILLS: dict[int, Any] = {
    4: SlowerAndSlower,
    5: MissedTheVan,
    6: SomeWaitLonger,
    7: ClosedAfterLunch,
    8: PaidTwice,
    9: EmptyShelf,
    10: NeverPaid,
}


def empty_shop() -> SimulatedShop:
    """Return a simulated shop with no code in it, on the day of its grand opening."""
    return GrandOpening()
