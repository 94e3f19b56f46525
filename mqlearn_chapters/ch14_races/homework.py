"""Chapter 14's homework: sell each order once, with no script, whatever reply is lost."""

import re
import time
from functools import partial
from typing import Any

from mqlearn.connection import RedisClient
from mqlearn.exercises import Exercise, Run
from mqlearn.exercises.kit import TESTER_TIME_LIMIT, expect_no_race, listed
from mqlearn.lab._testers.race.report import RaceRun
from mqlearn.lab._testers.race.tester import race_replay
from mqlearn_chapters.ch14_races.serial_model import expect_in_turns

Sale = tuple[str, str, int]  # the arguments after `r`: an order, an item and a count

_YEAR = 365 * 24 * 3600
_DELIVERIES = 100
_MOVE_FOR = {"lost-reply": "till loses the reply", "crash": "till moves and crashes"}
_TWO: Sale = ("order-1", "teapots", 2)


def _left(r: RedisClient, item: str = "teapots") -> int:
    return int(r.get(item) or 0)


def _is(reply: object, wanted: bool) -> bool:
    return reply is not None and bool(reply) == wanted


def _expect_no_script(run: Run, played: RaceRun) -> None:
    for _, step in played.story:
        run.expect(not re.search(r"(^|; )script ", step), f"It used a script: `{step}`.")


def _sell_alone(answer: Any, run: Run, stock: int | None, *steps: Any, item: str = "cups") -> None:
    """A step is a call with its reply and what it leaves, a number that is delivered, or a wait."""

    def clerk(r: RedisClient) -> str | None:
        story = f"`{item}` " + ("was missing." if stock is None else f"held {stock}.")
        for step in steps:
            if step == "a year":
                time.sleep(_YEAR)  # on the tester's clock
                story += " A year went by."
            elif isinstance(step, int):
                r.incrby(item, step)
                story += f" Then {step} more came in."
            else:
                order, count, wanted, left = step
                reply = answer(r, order, item, count)
                story += f" Asked for {count} for {order!r}, it returned {reply!r}"
                story += f" and left {_left(r, item)}."
                if not _is(reply, wanted) or _left(r, item) != left:
                    return f"{story} It should return {wanted} and leave {left}."
        return None

    def fill(r: RedisClient) -> None:
        if stock is not None:
            r.set(item, stock)

    played = race_replay({"till": clerk}, [], setup=fill)
    if played.problem or played.failure:  # it raised or never ended, which the tester tells best
        options = {"setup": fill, "expect": lambda r, results: not results["till"]}
        expect_no_race(run, {"till": clerk}, "The till was alone.", **options)
    run.expect(not played.results.get("till"), str(played.results.get("till")))
    _expect_no_script(run, played)


def _sell_together(answer: Any, run: Run, stock: int, *sales: Sale, fault: str = "") -> None:
    """The till makes the first sale and the office the second, if there is one."""
    clerks = dict(zip(["till", "office"], sales, strict=False))

    def books_balance(r: RedisClient, results: dict[str, object]) -> None:
        for name in clerks:
            assert name in results or fault == "crash", f"the {name} did not try again."
        told = listed(f"the {name} returned {reply!r}" for name, reply in results.items())
        sold = {clerks[name] for name, reply in results.items() if reply}
        left, due = _left(r), stock - sum(count for _, _, count in sold)
        for name in clerks.keys() - results.keys():  # it died, before or after its whole sale
            if clerks[name] not in sold and left == due - clerks[name][2] >= 0:
                due = left
        assert due >= 0, f"{told}, and there were too few for that."
        assert left == due, f"{told}. That should leave {due}, and it left {left}."
        for name, reply in results.items():
            sale = order, _, count = clerks[name]
            assert reply or sale not in sold, f"the {name} returned {reply!r}, but {order} is sold."
            assert reply or left < count, f"the {name} returned {reply!r}, with {left} left."
            assert reply is not None, f"the {name} returned None."

    asked = " and ".join(f"the {name} wanted {n} for {o}" for name, (o, _, n) in clerks.items())
    actors = {name: partial(_call, answer, sale) for name, sale in clerks.items()}
    options = {"setup": lambda r: r.set("teapots", stock), "expect": books_balance}
    if fault and "office" in clerks and _survives_the_office(run, actors, fault, options):
        return
    scene = f"`teapots` held {stock}, and {asked}."
    expect_no_race(run, actors, scene, faults=[fault] if fault else [], **options)


def _survives_the_office(run: Run, actors: dict[str, Any], fault: str, options: Any) -> bool:
    """Let the office sell just after the fault, at each step. Every order would take seconds."""
    steps = race_replay(actors, [], **options).order.count("till")
    office_first = dict(reversed(actors.items()))
    for step in range(steps):
        played = race_replay(office_first, ["till"] * step + [_MOVE_FOR[fault]], **options)
        if played.problem or played.failure:
            return False
        _expect_no_script(run, played)
    return steps > 0


def _call(answer: Any, sale: Sale, r: RedisClient) -> object:
    return answer(r, *sale)


def _sell_during_deliveries(answer: Any, run: Run) -> None:
    def deliver(r: RedisClient) -> None:
        for _ in range(_DELIVERIES):
            r.incr("teapots")

    def all_counted(r: RedisClient, results: dict[str, object]) -> None:
        assert results["till"], f"it gave up, and returned {results['till']!r}."
        assert _left(r) == 3 + _DELIVERIES, f"it left {_left(r)}, not {3 + _DELIVERIES}."

    expect_in_turns(
        run,
        {"till": partial(_call, answer, _TWO), "van": deliver},
        _DELIVERIES,
        f"`teapots` held 5, and the till wanted 2 while a van brought {_DELIVERIES}, one by one.",
        setup=lambda r: r.set("teapots", 5),
        expect=all_counted,
    )


def judge_sell_order(answer: Any, run: Run) -> str:
    alone, together = partial(_sell_alone, answer, run), partial(_sell_together, answer, run)
    alone(10, ("order-10", 9, True, 1), ("order-1", 1, True, 0), ("order-2", 1, False, 0))
    alone(None, ("order-1", 1, False, 0), 9, ("order-2", 10, False, 9), 1, ("order-2", 10, True, 0))
    first, second = "web:order 1", '{"order": 2}'
    alone(
        6,
        (first, 2, True, 4),
        (first, 2, True, 4),
        (second, 4, True, 0),
        (first, 2, True, 0),
        "a year",
        (second, 4, True, 0),
        item="cups:blue",
    )

    other: Sale = ("order-2", "teapots", 1)
    for stock in (5, 2, 1):
        together(stock, _TWO, fault="lost-reply")
    together(2, _TWO, other)  # only one of them can be served
    together(1, _TWO, other)  # the till cannot, and must not get in the office's way
    together(3, _TWO, other)  # both can
    together(5, _TWO, _TWO)  # a double click
    together(2, _TWO, _TWO)  # and one for the last two
    together(3, _TWO, other, fault="lost-reply")
    together(5, _TWO, _TWO, fault="crash")
    together(1, _TWO, other, fault="crash")
    _sell_during_deliveries(answer, run)
    return "Each order was sold once, whoever cut in, and after a lost reply or a crash too."


HOMEWORK = Exercise(
    "sell-once",
    judge_sell_order,
    hint="Note the order in the transaction that takes the stock. A lost reply can raise either "
    "error, at any command. And a `return` before `EXEC` gets no help from `WATCH`: if another "
    "clerk sells this very order between your two reads, which read had better be the second?",
    time_limit=TESTER_TIME_LIMIT,
)
