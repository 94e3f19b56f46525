"""The exercises of chapter 14, each with its judge and its hint."""

from typing import Any

from mqlearn.connection import RedisClient
from mqlearn.exercises import Exercise, Run
from mqlearn.exercises.kit import (
    AWKWARD_JOBS,
    TESTER_TIME_LIMIT,
    expect_no_race,
    in_order,
    listed,
    plural,
    send,
)
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn_chapters.ch14_races import solutions
from mqlearn_chapters.ch14_races.puzzles import BOTH_RESERVE, HALF_A_FENCE, ONE_LAST_LOOK
from mqlearn_chapters.ch14_races.serial_model import Keys, SerialModel

_CLOCK_SLACK = 0.1  # seconds, for an answer that sleeps for a moment


def judge_reserve(answer: Any, run: Run) -> str:
    def reserve(keys: Keys, item: str, order: str) -> bool:
        if keys[f"reserved:{item}"] is not None:
            return False
        keys[f"reserved:{item}"] = order
        return True

    shop = SerialModel(run, answer, reserve)
    free: Keys = {"reserved:teapot": None, "reserved:teapot:blue": None}
    first, second = ("teapot", "order-1"), ("teapot", "order-2")
    shop.expect_alone(free, first, second, first, ("teapot:blue", "order-1"))
    for order in [*AWKWARD_JOBS[1:], "0"]:
        shop.expect_alone(free, ("teapot:blue", order), ("teapot:blue", "order-2"))
    shop.expect_alone({"reserved:teapot": "order-7"}, first)
    shop.expect_together({"reserved:teapot": None}, first, second)
    shop.expect_together({"reserved:teapot": None}, first, first)
    shop.expect_together(free, first, ("teapot:blue", "order-2"))
    return "In every order of steps, exactly one customer got the teapot."


def judge_move(answer: Any, run: Run) -> str:
    def move(keys: Keys, source: str, target: str, count: int) -> bool:
        if keys[source] < count:
            return False
        keys[source] -= count
        keys[target] += count
        return True

    shop = SerialModel(run, answer, move, blank=0)
    for held, count in [(5, 2), (5, 5), (5, 6), (10, 9), (9, 10), (1, 1), (0, 1), (None, 1)]:
        shop.expect_alone({"cellar": held, "shelf": 4}, ("cellar", "shelf", count))
    there, back = ("van:1", "shelf:top", 2), ("shelf:top", "van:1", 3)
    shop.expect_alone({"van:1": 5, "shelf:top": None}, there, there, there, back)

    stock = {"cellar": 3, "shelf": 4, "window": 1}
    to_the_shelf = ("cellar", "shelf", 2)
    for office in [
        ("cellar", "window", 2),  # only one of them can have it
        ("cellar", "window", 1),  # both can
        ("cellar", "window", 4),  # the office cannot, and must not get in the till's way
        ("window", "shelf", 1),
        ("shelf", "cellar", 4),
    ]:
        shop.expect_together(stock, to_the_shelf, office)
    one = ("cellar", "window", 1)
    shop.expect_together(stock, to_the_shelf, one, one)  # it can cut in on a second try as well
    shop.expect_together(stock, to_the_shelf, ("cellar", "window", 4), faults=["crash"])
    shop.expect_in_a_rush(stock, to_the_shelf)
    return "No order of steps, and no crash, made or lost a teapot."


def judge_basket(answer: Any, run: Run) -> str:
    def sell(keys: Keys, basket: dict[str, int]) -> bool:
        if any(keys[item] < count for item, count in basket.items()):
            return False
        for item, count in basket.items():
            keys[item] -= count
        return True

    shop = SerialModel(run, answer, sell, blank=0)
    stock = {"teapots": 2, "cups:blue": 10, "saucers": 9, "spoons": None}
    for basket in [
        {"teapots": 1},
        {"teapots": 1, "cups:blue": 4},
        {"teapots": 2, "cups:blue": 10, "saucers": 9},
        {"teapots": 3, "cups:blue": 1},
        {"teapots": 1, "cups:blue": 11, "saucers": 1},
        {"teapots": 1, "cups:blue": 9, "saucers": 10},
        {"teapots": 1, "spoons": 1},
    ]:
        shop.expect_alone(stock, (basket,), (basket,))

    stock = {"teapots": 2, "cups": 6, "saucers": 6}
    tea_set, too_much = {"teapots": 1, "cups": 4}, {"teapots": 2, "saucers": 7}
    for office in [
        {"teapots": 2},  # only one of them can be served
        {"saucers": 1, "cups": 4},
        {"cups": 2, "teapots": 1},  # both can
        too_much,  # the office cannot, and must not get in the till's way
    ]:
        shop.expect_together(stock, (tea_set,), (office,))
    one = ({"teapots": 1},)
    shop.expect_together(stock, (tea_set,), one, one)  # it can cut in on a second try as well
    shop.expect_together(stock, (tea_set,), ({"teapots": 3},), faults=["crash"])
    shop.expect_in_a_rush(stock, (tea_set,))
    return "Every basket was sold whole or not at all, and none was refused without cause."


def _expect_extended(answer: Any, run: Run, holder: str | None, owner: str, seconds: int) -> None:
    def extended(r: RedisClient, results: dict[str, object]) -> None:
        held_by, left, reply = r.get("lock"), r.pttl("lock") / 1000, results["clerk"]
        assert held_by == holder, f"{held_by or 'nobody'} held it."
        wanted = seconds if holder == owner else 300
        assert not holder or wanted - _CLOCK_SLACK <= left <= wanted + _CLOCK_SLACK, (
            f"it had {f'{left:.0f} s left' if left > 0 else 'no expiry'}, and should have {wanted}."
        )
        assert reply is not None and bool(reply) == (holder == owner), f"it returned {reply!r}."

    held = f"{holder!r} held the lock for 300 s more" if holder else "Nobody held the lock"
    expect_no_race(
        run,
        {"clerk": lambda r: answer(r, owner, seconds)},
        f"{held}, and {owner!r} asked for {seconds} s.",
        setup=lambda r: holder and r.set("lock", holder, ex=300),
        expect=extended,
    )


def judge_extend(answer: Any, run: Run) -> str:
    for holder, owner, seconds in [
        ("till", "till", 600),
        ("till:2", "till:2", 100),
        ("office", "till", 600),
        ("till:2", "till", 100),
        (None, "till", 600),
    ]:
        _expect_extended(answer, run, holder, owner, seconds)

    def kept(r: RedisClient, results: dict[str, object]) -> None:
        assert not results["office"], "the office got a lock that had not run out."

    def left_alone(r: Any, results: dict[str, object]) -> None:
        holder, left = r.get("lock"), r.ttl("lock")
        if results["office"]:
            assert holder == "office", f"the office's lock went to {holder or 'nobody'}."
            assert abs(left - 300) <= 1, f"the office's 300 s became {left} s."

    def told_the_truth(r: Any, results: dict[str, object]) -> None:
        holder = r.get("lock")
        assert bool(results["till"]) == (holder == "till"), (
            f"the till was told {results['till']!r}, and {holder or 'nobody'} holds the lock."
        )

    # The freeze outlasts the till's first 30 s, but not the 60 s that it asks for.
    for expect, faults in [(kept, []), (left_alone, ["freeze"]), (told_the_truth, ["freeze"])]:
        expect_no_race(
            run,
            {
                "till": lambda r: answer(r, "till", 60),
                "office": lambda r: r.set("lock", "office", nx=True, ex=300),
            },
            "The till had 30 s left and asked for 60, while the office tried for the lock.",
            setup=lambda r: r.set("lock", "till", ex=30),
            expect=expect,
            faults=faults,
            downtime=45,
        )
    return "It extended only its own lock, wherever the till froze."


def _expect_each_taken_once(
    answer: Any, run: Run, jobs: list[str], calls: dict[str, int], late: str | None = None
) -> None:
    """Each worker in `calls` takes so many jobs, while a customer sends the `late` one."""

    def fill(r: RedisClient) -> None:
        for job in jobs:
            send(r, job)

    def oldest_once_each(r: RedisClient, results: dict[str, Any]) -> None:
        for name in calls:
            assert name in results, f"the {name} raised the error, and did not try again."
        got = [job for name in calls for job in results[name]]
        wanted = sum(calls.values())
        due = [*jobs, *[None] * wanted][:wanted]
        left = [*jobs[wanted:], *([late] if late else [])]
        assert sorted(got, key=repr) == sorted(due, key=repr) and in_order(r) == left, (
            f"it returned {listed(got)}, and left {listed(in_order(r))} in `jobs`."
        )
        assert len(calls) > 1 or got == due, f"it returned {listed(got)}, out of order."

    def worker(times: int) -> Any:
        return lambda r: [answer(r) for _ in range(times)]

    actors = {name: worker(times) for name, times in calls.items()}
    if late:
        actors["customer"] = lambda r: send(r, late)
    turns = " and ".join(f"the {name} made {plural(n, 'call')}" for name, n in calls.items())
    scene = f"`jobs` held {listed(jobs)}, and {turns}. A worker lists what its calls returned."
    expect_no_race(run, actors, scene, setup=fill, expect=oldest_once_each, faults=["lost-reply"])


def _expect_nothing_kept(answer: Any, run: Run) -> None:
    """Our workers share one Python, where a counter would seem to give each a name of its own."""
    before = Snapshot([answer]).state()
    send(run.r, "order-1")
    answer(run.r)
    run.expect(
        Snapshot([answer]).state() == before,
        "It keeps something in a Python variable between calls. Every worker has its own copy of "
        "that, so two of them could count their way to the same name.",
    )


def judge_take(answer: Any, run: Run) -> str:
    for jobs in (["order-1", "order-2"], AWKWARD_JOBS):
        run.r.lpush("jobs", *jobs)
        got = [answer(run.r) for _ in range(len(jobs) + 1)]
        run.expect(
            got == [*jobs, None] and not in_order(run.r),
            f"Sent {listed(jobs)}. With no reply lost, {len(got)} calls returned {listed(got)}, "
            f"and left {listed(in_order(run.r))} in `jobs`.",
        )
    _expect_nothing_kept(answer, run)
    three = ["order-1", "order-2", "order-3"]
    _expect_each_taken_once(answer, run, three, {"till": 2})
    _expect_each_taken_once(answer, run, [AWKWARD_JOBS[-1]] * 2, {"till": 3})
    _expect_each_taken_once(answer, run, three, {"till": 1, "office": 1})
    _expect_each_taken_once(answer, run, ["order-1"], {"till": 1, "office": 1})
    _expect_each_taken_once(answer, run, ["order-1"], {"till": 1}, late="order-2")
    return "Whichever reply was lost, each job went to exactly one worker."


EXERCISES = [
    Exercise(
        "both-reserve",
        BOTH_RESERVE.judge,
        hint="Both must get past the first `GET` before either writes. After that, what must "
        "each one do before the other's `SET`?",
        solution=solutions.both_reserve,
        time_limit=TESTER_TIME_LIMIT,
    ),
    Exercise(
        "reserve-once",
        judge_reserve,
        hint="Do not look first. Try the write, with `nx=True`, and let its reply tell you who "
        "won. It replies `None`, and not `False`, to the loser.",
        solution=solutions.reserve,
        time_limit=TESTER_TIME_LIMIT,
    ),
    Exercise(
        "move-stock",
        judge_move,
        hint="`WATCH` notices only what happens after it, and only to the keys that it names. "
        "Which numbers does the transaction rely on, and when were they read?",
        solution=solutions.move_stock,
        time_limit=TESTER_TIME_LIMIT,
    ),
    Exercise(
        "whole-basket",
        judge_basket,
        hint="Look at every item before you take any, with nobody in between. "
        "`pipe.watch(*basket)` watches them all. In a script, `for i, item in ipairs(KEYS)` "
        "pairs each with `ARGV[i]`.",
        solution=solutions.sell_basket,
        time_limit=TESTER_TIME_LIMIT,
    ),
    Exercise(
        "extend-the-lock",
        judge_extend,
        hint="Whose lock is it by the time that `EXPIRE` arrives? `release` had the same trouble.",
        solution=solutions.extend,
        time_limit=TESTER_TIME_LIMIT,
    ),
    Exercise(
        "one-last-look",
        ONE_LAST_LOOK.judge,
        hint="Let the till have its look, and like what it sees. When is the worst moment to "
        "freeze?",
        solution=solutions.beat_the_last_look,
        time_limit=TESTER_TIME_LIMIT,
    ),
    Exercise(
        "half-a-fence",
        HALF_A_FENCE.judge,
        hint="The till's old token is refused only once the office has written. So wake the till "
        "sooner than that, but not before the office has read.",
        solution=solutions.slip_past_the_fence,
        time_limit=TESTER_TIME_LIMIT,
    ),
    Exercise(
        "pop-again",
        judge_take,
        hint="Name the request once, before the loop. `SELL_ONCE` only had to remember that it "
        "had seen a name. Your script must also remember what it replied. The time is no name: "
        "two calls can come at the same instant.",
        solution=solutions.take_job,
        time_limit=TESTER_TIME_LIMIT,
    ),
]
