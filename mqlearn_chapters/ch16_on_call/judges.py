"""The judges of chapter 16's drills."""

import dis
import inspect
import re
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any, NamedTuple

from mqlearn._support.frames import code_in
from mqlearn.exercises import Run
from mqlearn.exercises.kit import WrongAnswer, fixed_random, listed, plural
from mqlearn.reliable import Client, Worker
from mqlearn_chapters.ch16_on_call.shops.day import DayShop, orders_in
from mqlearn_chapters.ch16_on_call.shops.small import SmallShop

TIME_LIMIT = 60
_ONE_ORDER = "Its processes took turns, and other orders of their steps were not tried."


class PostMortem(NamedTuple):
    """What a learner is told after a pass."""

    cause: str
    sign: str
    next_time: str

    def __str__(self) -> str:
        return (
            f"Post-mortem\nCause: {self.cause}\nThe sign: {self.sign}\nNext time: {self.next_time}"
        )


def small_shop_judge(kind: type[SmallShop], post_mortem: PostMortem) -> Callable[[Any, Run], str]:
    def judge(mend: Any, run: Run) -> str:
        def mended() -> SmallShop:
            shop = kind()
            with fixed_random():
                mend(shop)
            return shop

        shop, problems = _run_with_bad_luck(mended)
        if shop.trace.events:
            run.show(shop.trace.timeline("The shop after your mend (simulated)"))
        counts, worker = shop.broker.stats(), shop.worker
        if counts["scheduled"]:
            problems.append("The run ended with retries still waiting for their turn.")
        if counts["ready"] and not problems:
            problems.append("The work was done by hand, and its jobs are still waiting.")
        if not problems:
            well = "The shop is well: each order was charged, emailed and shipped once."
            return f"{well} {_ONE_ORDER}\n{post_mortem}"
        if (worker.concurrency, worker.prefetch) != (1, 1):
            problems.append(
                f"The worker ran with concurrency={worker.concurrency} and "
                f"prefetch={worker.prefetch}, but doing more at once does not cure this fault."
            )
        if shop.trace.events:
            left = [f"{counts[s]} {s}" for s in ("scheduled", "ready", "dead") if counts[s]]
            problems.append(f"Left in Redis: {listed(left)}.")
        raise WrongAnswer(f"{_blame_another_shop(mend)}The shop is not well. {' '.join(problems)}")

    return judge


def _run_with_bad_luck(mended: Callable[[], SmallShop]) -> tuple[SmallShop, list[str]]:
    """Return the first shop from `mended()` that is not well, or the last, and its complaints."""
    shop = mended()
    if by_hand := [f"{order} was {effect}" for effect, order in shop._effects]:
        return shop, [f"The work was done by hand: {by_hand[0]} before it was ordered."]
    for number, prepare in enumerate(shop._kinds_of_bad_luck()):
        shop = mended() if number else shop
        why = prepare(shop)
        shop.run()
        if complaints := shop.complaints():
            return shop, complaints + ([why] if why else [])
    return shop, []


def day_judge(
    kind: type[DayShop], post_mortem: PostMortem | None = None
) -> Callable[[Any, Run], str]:
    """Try the mend on the day that the reader has seen, and then on one that they have not."""

    def judge(mend: Any, run: Run) -> str:
        run.expect(
            "hash" not in [name for _, name in _globals_used_by(mend)],
            "`hash` of a string differs from one Python process to the next, so the website's "
            "processes would not agree. Use `zlib.crc32`.",
        )
        for day, name in [(1, "the same day"), (2, "another day")]:
            shop = kind(day=day)
            with fixed_random():
                mend(shop)
            problems = _run_the_day(shop)
            if problems:
                if shop._readings:
                    run.show(shop.dashboard(f"The shop with your code, on {name}"))
                opening = f"{_blame_another_shop(mend)}On {name}, the shop is not well."
                raise WrongAnswer("\n".join([opening, *problems]))
        well = f"The shop is well, on that day and on another. {_ONE_ORDER}"
        return f"{well}\n{post_mortem}" if post_mortem else well

    return judge


def _run_the_day(shop: DayShop) -> list[str]:
    try:
        shop.run()
    except (ValueError, RuntimeError, TimeoutError) as refusal:
        return [f"It could not run: {refusal}"]
    if not (problems := shop.complaints()):
        return []
    named, counts = orders_in(" ".join(problems)), shop.broker.stats()
    if left := counts["scheduled"] + counts["ready"] + counts["running"]:
        problems.append(f"At closing time, {plural(left, 'job')} had still not ended.")
    # The outside world's own errors are news only for those orders. Any other may be a mistake.
    trouble = ": failed: | is dead: |is lost|stands still|every was killed"
    errors = [line for line in shop.log if re.search(trouble, line)]
    mistakes = [
        line for line in errors if not re.search("ConnectionError|no such|has started", line)
    ]
    telling = mistakes + [line for line in errors if orders_in(line) & named]
    return problems + [f"In the log: {line.strip()}" for line in telling[:1]]


def _blame_another_shop(mend: Any) -> str:
    for function, name in _globals_used_by(mend):
        value = function.__globals__.get(name)
        if isinstance(getattr(value, "__self__", value), SmallShop | DayShop | Worker | Client):
            return (
                f"`{function.__name__}` uses the notebook's global `{name}`, and the check runs "
                "a new shop. Use the one that is passed to your mend, and define any task inside "
                "the mend, where it can see that shop.\nWhat the check saw: "
            )
    return ""


def _globals_used_by(mend: Any) -> Iterator[tuple[Any, str]]:
    """Yield (function, name) for the mend, and for the functions of its notebook that it names."""
    functions: list[Any] = [mend] if inspect.isfunction(mend) else []
    for function in functions:  # the list grows as we go
        for name in _global_names(function.__code__):
            yield function, name
            value = function.__globals__.get(name)
            if getattr(value, "__globals__", None) is mend.__globals__ and value not in functions:
                functions.append(value)


def _global_names(code: CodeType) -> Iterator[str]:
    steps = (step for part in code_in(code) for step in dis.get_instructions(part))
    return (step.argval for step in steps if step.opname == "LOAD_GLOBAL")
