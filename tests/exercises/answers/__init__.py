"""Other people's answers to the exercises, a module for each chapter."""

from collections import defaultdict

RIGHT = defaultdict(list)
WRONG = defaultdict(list)
ENDLESS = set()


def right(exercise_id):
    """Mark a right answer that is written differently from the solution."""

    def mark(answer):
        RIGHT[exercise_id].append(answer)
        return answer

    return mark


def wrong(exercise_id, says, endless=False):
    """Mark a plausible wrong answer, whose verdict must contain `says`.

    An `endless` one gets its verdict only at the time limit, so it is tried with a short one.
    """

    def mark(answer):
        WRONG[exercise_id].append((answer, says))
        if endless:
            ENDLESS.add(answer)
        return answer

    return mark
