"""Chapter 11: queues under load."""

import json
from typing import Any

from mqlearn.exercises._exercise import Exercise, Run, WrongAnswer, listed
from mqlearn.exercises._solutions import ch11_queues_under_load as solutions
from mqlearn.lab._figures.plots import plot_lines
from mqlearn.lab._simulation import Simulation, simulate

_MOST_TRIES = 25


def judge_percentile(answer: Any, run: Run) -> str:
    five, ten = [3, 40, 1, 4, 2], [0, 0, 9, 0, 0, 0, 0, 2, 0, 0]
    cases = [(five, 50, 3), (ten, 90, 2), (five, 99, 40), (five, 25, 2), (five, 100, 40)]
    for waits, percent, wanted in [*cases, ([7], 1, 7)]:
        got = answer(list(waits), percent)
        run.expect(
            got == wanted,
            f"`percentile({waits}, {percent})` returned {got!r}. The shortest of those waits that "
            f"covers at least {percent}% of the jobs is {wanted}.",
        )
    return "Each percentile was a wait that some job really had."


def judge_skip_stale_jobs(answer: Any, run: Run) -> str:
    ages = [90, 31, 30, 5, 60]
    sent = [json.dumps({"order": f"order-{n}", "sent": 100 - age}) for n, age in enumerate(ages, 1)]
    run.r.lpush("jobs", *sent)
    story = f"With a patience of 30 s, order-1 to order-5 were {listed(ages)} s old"
    got = [answer(run.r, 100, 30) for _ in range(3)]
    wanted = ["order-3", "order-4", None]
    run.expect(got == wanted, f"{story}; three calls gave {listed(got)}, not {listed(wanted)}.")
    expired = run.r.lrange("expired", 0, -1)
    run.expect(
        sorted(expired) == [sent[0], sent[1], sent[4]],
        f"{story}. The messages for orders 1, 2 and 5 belong on `expired`, "
        f"which holds {listed(expired)}.",
    )
    run.expect(not run.r.llen("jobs"), "Some jobs are still on `jobs`, and would be seen again.")
    run.r.lpush("jobs", sent[0])
    got = answer(run.r, 200, 500)
    run.expect(got == "order-1", f"order-1 was 190 s old, the patience 500 s; it gave {got!r}.")
    return "It returned the fresh orders, and kept the stale ones on `expired`."


def judge_token_bucket(answer: Any, run: Run) -> str:
    for rate, size in ((2, 5), (1, 3)):
        bucket, story = answer(rate, size), f"With a rate of {rate} and a size of {size},"
        steady = [tick / 8 for tick in range(1, 33)]
        for what, times, wanted in (
            ("20 requests at the start", [0] * 20, size),
            ("32 requests spread over the next 4 s", steady, 4 * rate),
            ("20 requests at once after a quiet hour", [3600] * 20, size),
            ("20 more requests a second later", [3601] * 20, rate),
            ("2 requests after a second quiet hour", [7200] * 2, 2),
            ("20 requests after a quiet hour that began with tokens left", [10_800] * 20, size),
        ):
            got = sum(bool(bucket.allow(now)) for now in times)
            run.expect(got == wanted, f"{story} it allowed {got} of {what}, not {wanted}.")
    return "It allowed a short burst, then the steady rate, and saved up no more than its size."


def judge_size_the_pool(answer: Any, run: Run) -> str:
    for arrival_rate, target in ((6.5, 0.5), (0.2, 10), (12.5, 60), (300.5, 0.01)):
        _size_one_shop(answer, run, arrival_rate, target)
    return "It found the smallest pool for four shops, from a tiny one to a huge one."


def _size_one_shop(answer: Any, run: Run, arrival_rate: float, target: float) -> None:
    story = f"For {arrival_rate} one-second jobs a second and a target of {target} s,"
    tries: list[int] = []

    def shop(workers: int) -> Simulation:
        return simulate(arrival_rate, workers=workers, jobs=1_500)

    def try_pool(workers: int) -> Simulation:
        run.expect(len(tries) < _MOST_TRIES, f"{story} it needed more than {_MOST_TRIES} tries.")
        tries.append(workers)
        try:
            return shop(workers)
        except (TypeError, ValueError) as error:
            raise WrongAnswer(f"{story} it called `try_pool({workers!r})`, but {error}.") from None

    try:
        chosen = answer(try_pool, target)
    finally:
        if tries:
            sizes = {"tries": dict(enumerate(tries, 1))}
            title = f"The pools that you tried for {arrival_rate} jobs a second"
            run.show(plot_lines(title, sizes, x="try", y="workers"))
    run.expect(
        type(chosen) is int and 1 <= chosen <= 1000,
        f"{story} it returned {chosen!r}, not a number of workers from 1 to 1,000.",
    )
    result = shop(chosen)
    run.expect(
        result.steady_state,
        f"{story} it chose {chosen}. That is a load of {result.load:.0%}, with no steady state.",
    )
    tail = result.percentile(99)
    run.expect(tail <= target, f"{story} it chose {chosen}, whose 99th percentile is {tail:.3g} s.")
    if chosen > 1:
        smaller = shop(chosen - 1)
        run.expect(
            not smaller.steady_state or smaller.percentile(99) > target,
            f"{story} it chose {chosen}, but {chosen - 1} would do.",
        )


EXERCISES = [
    Exercise(
        "percentile",
        judge_percentile,
        hint="Sort the waits. Of 5 jobs, how many make at least 50%? Which index holds the last "
        "of them?",
        solution=solutions.percentile,
    ),
    Exercise(
        "skip-stale-jobs",
        judge_skip_stale_jobs,
        hint="One call may have to pop several messages. Keep going until one is fresh or the "
        "list is empty.",
        solution=solutions.next_fresh,
    ),
    Exercise(
        "token-bucket",
        judge_token_bucket,
        hint="How many tokens does this bucket hold after an hour with no requests?",
        solution=solutions.TokenBucket,
    ),
    Exercise(
        "size-the-pool",
        judge_size_the_pool,
        hint="If 500 workers are enough, so is every larger pool. How much of the range can one "
        "try rule out? And a short run at over 100% load can still look good.",
        solution=solutions.fewest_workers,
        time_limit=20,
    ),
]
