"""Chapter 8: retries and dead letters."""

import time
from collections import Counter
from typing import Any

from mqlearn.connection import RedisClient
from mqlearn.exercises._crashes import CRASH_TIME_LIMIT, finished_report
from mqlearn.exercises._exercise import Exercise, Run, listed
from mqlearn.exercises._solutions import ch08_retries_and_dead_letters as solutions
from mqlearn.lab._figures.keys import show_keys
from mqlearn.lab._figures.plots import plot_lines
from mqlearn.lab._tester import crash_test


def judge_capped_backoff(answer: Any, run: Run) -> str:
    for base, cap in ((1, 60), (0.25, 5)):
        waits = {n: [answer(n, base, cap) for _ in range(200)] for n in range(1, 13)}
        run.expect(
            all(isinstance(wait, int | float) for some in waits.values() for wait in some),
            f"It should return a number of seconds, and returned {waits[1][0]!r}.",
        )
        extremes = {
            "longest": {failures: max(some) for failures, some in waits.items()},
            "shortest": {failures: min(some) for failures, some in waits.items()},
        }
        title = f"Your waits with base={base} and cap={cap}, from 200 calls each"
        run.show(plot_lines(title, extremes, x="failures so far", y="wait (s)"))
        for failures, some in waits.items():
            longest, low, high = min(base * 2 ** (failures - 1), cap), min(some), max(some)
            given = f"With failures={failures}, base={base} and cap={cap}"
            run.expect(
                longest / 2 <= low and high <= longest,
                f"{given}, waits should lie between {longest / 2:g} and {longest:g} s. "
                f"Yours ran from {low:.3g} to {high:.3g} s.",
            )
            wait, times = Counter(some).most_common(1)[0]
            run.expect(
                times < len(some) / 2 and high - low > longest / 4,
                f"{given}, most of 200 jobs would come back together, after about {wait:.3g} s.",
            )
    return "The waits double, stop at the cap, and are still spread out when they get there."


def _expect_no_loss(answer: Any, run: Run, error: Exception) -> None:
    def claim(r: RedisClient, order: str) -> None:
        r.lpush("processing", order)

    def fail(r: RedisClient, handle: object) -> None:
        if order := r.lindex("processing", 0):
            answer(r, order, error)

    def kept(r: RedisClient) -> list[str]:
        return [*r.zrange("scheduled", 0, -1), *r.hkeys("dead")]

    report = finished_report(run, claim, fail, jobs=["order-1"], effects=kept)
    run.expect(
        not report.shortest_loss,
        f"After a {type(error).__name__}, a crash loses the order. Reaching `scheduled` or `dead` "
        f"counts as the effect:\n{report.shortest_loss!r}",
    )


def judge_retry_or_bury(answer: Any, run: Run) -> str:
    r = run.r
    failures = [
        ("order-1", ConnectionError("the bank is busy"), "scheduled"),
        ("order-2", ValueError("no such card"), "dead"),
        ("order-3", ConnectionResetError("the bank hung up"), "scheduled"),
        ("order-1", TimeoutError("the bank is slow"), "scheduled"),
        ("order-4", KeyError("price"), "dead"),
        ("order-1", ConnectionError("the bank is still busy"), "dead"),
        ("order-5", FileNotFoundError("no price list"), "dead"),
    ]
    so_far: Counter[str] = Counter()
    r.lpush("processing", "order-9")
    for order, error, belongs in failures:
        so_far[order] += 1
        r.zrem("scheduled", order)
        r.lpush("processing", order)
        before = time.time()
        answer(r, order, error)
        due, reason = r.zscore("scheduled", order), r.hget("dead", order)
        held = {
            "jobs": order in r.lrange("jobs", 0, -1),
            "processing": order in r.lrange("processing", 0, -1),
            "scheduled": due is not None,
            "dead": reason is not None,
        }
        places = [place for place in held if held[place]]
        after = f"After failure {so_far[order]} of {order}, a {type(error).__name__}"
        if places != [belongs]:
            run.show(show_keys(r, title="What your on_failure left in Redis"))
        run.expect(
            places == [belongs],
            f"{after}, it belongs in {belongs} alone. It is in: {listed(places)}.",
        )
        if belongs == "dead":
            run.expect(error.args[0] in reason, f"{after}, its letter says only {reason!r}.")
        else:
            run.expect(
                before + 59 <= due <= time.time() + 61,
                f"{after}, it is due {due - before:,.0f} s from now, not 60.",
            )
            run.expect(
                set(r.keys()) - set(held),
                f"{after}, Redis holds no count of it. A count in a variable dies with its worker.",
            )
    run.expect(r.lrange("processing", 0, -1) == ["order-9"], "It removed another worker's order.")
    _expect_no_loss(answer, run, ConnectionError("the bank is busy"))
    _expect_no_loss(answer, run, ValueError("no such card"))
    return "Passing troubles got three attempts, and hopeless orders went straight to `dead`."


def judge_requeue_all(answer: Any, run: Run) -> str:
    def bury(r: RedisClient, order: str) -> None:
        r.hset("dead", order, "ValueError()")
        r.hset("failures", order, 5)
        r.hset("crashes", order, 1)

    def operator(r: RedisClient, handle: object) -> None:
        answer(r)

    r, orders = run.r, ["order-1", "order-2"]
    for order in orders:
        bury(r, order)
    r.hset("failures", "order-3", 2)
    for _ in range(2):
        answer(r)
    queued = sorted(r.lrange("jobs", 0, -1))
    run.expect(
        queued == orders,
        f"order-1 and order-2 were dead. After two calls, `jobs` holds {listed(queued)}.",
    )
    run.expect(not r.exists("dead"), "The orders are queued, but their dead letters remain.")
    for counts in ("failures", "crashes"):
        run.expect(
            not any(int(count or 0) for count in r.hmget(counts, orders)),
            f"The orders keep their old count in `{counts}`, so they have no clean slate.",
        )
    run.expect(
        r.hget("failures", "order-3") == "2",
        "order-3 was not dead, only waiting for a retry, and its count of failures was wiped.",
    )

    report = finished_report(run, bury, operator, effects=lambda r: r.lrange("jobs", 0, -1))
    failing = report.shortest_loss or report.shortest_duplicate
    run.show(report.plot())
    harm = "loses an order" if report.shortest_loss else "queues an order twice"
    run.expect(not failing, f"A crash {harm}. Reaching `jobs` counts as the effect:\n{failing!r}")

    def with_a_clean_slate(r: RedisClient) -> list[str]:
        counts = r.hget("failures", "order-1"), r.hget("crashes", "order-1")
        return [] if any(int(count or 0) for count in counts) else r.lrange("jobs", 0, -1)

    stale = crash_test(bury, operator, jobs=["order-1"], effects=with_a_clean_slate).shortest_loss
    if stale:
        run.expect(False, f"It crashed {stale.crashes[0]}, and the order kept an old count.")
    return "Wherever it crashed, running it again left each dead order on `jobs` once."


def judge_fair_shares(answer: Any, run: Run) -> str:
    r = run.r
    for shares in ({"express": 3, "standard": 2, "bulk": 1}, {"letters": 1, "parcels": 4}):
        size, taker = sum(shares.values()), answer(r, dict(shares))
        # Lists of unequal length run dry at different times.
        sent = {
            name: [f"{name}-{n}" for n in range(1, 14 + 6 * place)]
            for place, name in enumerate(shares)
        }
        for name, orders in sent.items():
            r.lpush(name, *orders)
        taken = []
        for left in range(sum(map(len, sent.values())), 0, -1):
            taken.append(taker.take())
            run.expect(taken[-1] is not None, f"`take` returned None with {left} jobs waiting.")
            gone = left - sum(r.llen(name) for name in shares)
            run.expect(
                gone == 1,
                f"One call of `take` removed {gone} jobs from Redis, and returned {taken[-1]!r}.",
            )
        for number in range(3):
            one_round = taken[number * size : (number + 1) * size]
            run.expect(
                Counter(str(order).partition("-")[0] for order in one_round) == Counter(shares),
                f"With shares of {shares}, round {number + 1} took {listed(one_round)}.",
            )
        for name, orders in sent.items():
            own = [order for order in taken if order in orders]
            run.expect(own == orders, f"The jobs of `{name}` came out of order: {listed(own)}.")
        extra = taker.take()
        run.expect(extra is None, f"Every list was empty, and `take` returned {extra!r}.")
    return "Each list got its share of every round, and no turn was wasted on an empty one."


EXERCISES = [
    Exercise(
        "capped-backoff",
        judge_capped_backoff,
        hint="There are three steps: double, cap and jitter. If the cap comes last, what wait does "
        "every job get after its tenth failure?",
        solution=solutions.capped_wait,
    ),
    Exercise(
        "retry-or-bury",
        judge_retry_or_bury,
        hint="`hincrby` returns the new count, and `isinstance` also recognises the subclasses of "
        "an error. On both paths, the order has to leave `processing` in the same step.",
        solution=solutions.on_failure,
        time_limit=CRASH_TIME_LIMIT,
    ),
    Exercise(
        "requeue-all",
        judge_requeue_all,
        hint="Between which two commands is an order stored nowhere? Swapping them only turns the "
        "loss into a duplicate. The chapter's `requeue` moves one order in one step. If you use "
        "a transaction, read `dead` before it: its replies come only at the end.",
        solution=solutions.requeue_all,
        time_limit=CRASH_TIME_LIMIT,
    ),
    Exercise(
        "fair-shares",
        judge_fair_shares,
        hint="Write one round out as a list of names, with each name as often as its share. Go "
        "round and round it, and pass the turn on when a list is empty.",
        solution=solutions.FairTaker,
    ),
]
