"""The judges of chapter 16's drills."""

import dis
import inspect
import re
from collections.abc import Callable, Iterator
from types import CodeType
from typing import Any

from mqlearn.exercises._dice import same_dice
from mqlearn.exercises._exercise import Run, WrongAnswer, listed
from mqlearn.lab._scenes.bad_day import bad_day
from mqlearn.lab._scenes.incident import Shop, incident
from mqlearn.lab._scenes.simulated.shop import SimulatedShop, orders_in
from mqlearn.lab._tester.words import plural
from mqlearn.reliable import Client, Worker


def drill(number: int, post_mortem: str) -> Callable[[Any, Run], str]:
    def judge(mend: Any, run: Run) -> str:
        def mended() -> Shop:
            shop: Shop = incident(number)
            with same_dice():
                mend(shop)
            return shop

        shop, problems = bad_day(mended)
        if shop.trace.events:
            run.show(shop.trace.timeline("The shop after your mend (simulated)"))
        counts, worker = shop.broker.stats(), shop.worker
        if counts["scheduled"]:
            problems.append("The run ended with retries still waiting for their turn.")
        if counts["ready"] and not problems:
            problems.append("The work was done by hand, and its jobs are still waiting.")
        if not problems:
            well = "The shop is well: each order was charged, emailed and shipped once."
            return f"{well}\n{post_mortem}"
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


def simulated_drill(kind: type[SimulatedShop], post_mortem: str) -> Callable[[Any, Run], str]:
    """Try the mend on the day that the reader has seen, and then on one that they have not."""

    def judge(mend: Any, run: Run) -> str:
        run.expect(
            "hash" not in [name for _, name in _globals_used_by(mend)],
            "`hash` of a string differs from one Python process to the next, so the website's "
            "processes would not agree. Use `zlib.crc32`.",
        )
        for day, name in [(1, "the same day"), (2, "another day")]:
            shop = kind(day)
            with same_dice():
                mend(shop)
            problems = _run_the_day(shop)
            if problems:
                if shop._readings:
                    run.show(shop.dashboard(f"The shop with your code, on {name}"))
                opening = f"{_blame_another_shop(mend)}On {name}, the shop is not well."
                raise WrongAnswer("\n".join([opening, *problems]))
        return f"The shop is well, on that day and on another.\n{post_mortem}".strip()

    return judge


def _run_the_day(shop: SimulatedShop) -> list[str]:
    try:
        shop.run()
    except (ValueError, RuntimeError, TimeoutError) as refusal:
        return [f"It could not run: {refusal}"]
    if not (problems := shop.complaints()):
        return []
    named, counts = orders_in(" ".join(problems)), shop.broker.stats()
    if left := counts["scheduled"] + counts["ready"] + counts["running"]:
        problems.append(f"At closing time, {plural(left, 'job')} had still not ended.")
    # The outside world's own errors are news only for those orders. Any other may be a slip.
    trouble = ": failed: | is dead: |is lost|stands still|every was killed"
    errors = [line for line in shop.log if re.search(trouble, line)]
    slips = [line for line in errors if not re.search("ConnectionError|no such|has started", line)]
    telling = slips + [line for line in errors if orders_in(line) & named]
    return problems + [f"In the log: {line.strip()}" for line in telling[:1]]


def _blame_another_shop(mend: Any) -> str:
    for function, name in _globals_used_by(mend):
        value = function.__globals__.get(name)
        if isinstance(getattr(value, "__self__", value), Shop | SimulatedShop | Worker | Client):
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
    yield from (step.argval for step in dis.get_instructions(code) if step.opname == "LOAD_GLOBAL")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _global_names(inner)
