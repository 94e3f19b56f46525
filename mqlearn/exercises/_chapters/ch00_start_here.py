"""The opening page: a first exercise, to show how a check works."""

from typing import Any

from mqlearn.exercises._exercise import Exercise, Run
from mqlearn.exercises._solutions import ch00_start_here as solutions


def judge_warm_up(answer: Any, run: Run) -> str:
    for prices, right in [([7, 2], 9), ([1, 2, 3], 6), ([], 0)]:
        result = answer(list(prices))
        run.expect(result == right, f"`total({prices})` returned {result!r}, not {right}.")
    return "It added up three baskets, one of them empty."


EXERCISES = [
    Exercise(
        "warm-up",
        judge_warm_up,
        hint="Python has a built-in function for this. Remember to `return` the result.",
        solution=solutions.total,
    )
]
