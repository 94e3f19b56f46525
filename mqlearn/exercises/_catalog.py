"""Find the course's exercises. Chapter NN keeps its own in `_chapters/chNN_its_name.py`."""

import difflib
import importlib
import pkgutil
import re
from collections.abc import Iterator

from mqlearn.exercises import _chapters
from mqlearn.exercises._exercise import Exercise
from mqlearn.exercises._stages import STAGES, stage_named


def by_chapter() -> Iterator[tuple[int, list[Exercise]]]:
    for module in pkgutil.iter_modules(_chapters.__path__):
        chapter = importlib.import_module(f"{_chapters.__name__}.{module.name}")
        yield int(module.name[2:4]), chapter.EXERCISES


def catalog() -> list[str]:
    """Return the id of every exercise, in course order."""
    return [exercise.id for _, exercises in by_chapter() for exercise in exercises]


def find(exercise: str | Exercise) -> Exercise:
    if isinstance(exercise, Exercise):
        return exercise
    if not isinstance(exercise, str):
        raise TypeError(
            f"give the exercise's id first, as in check('fifo-send', answer), not {exercise!r}"
        )
    wanted = re.sub(r"[\s_]+", "-", exercise.strip().lower())
    for _, exercises in by_chapter():
        for candidate in exercises:
            if candidate.id == wanted:
                return candidate
    if stage := stage_named(exercise):
        raise ValueError(f"{stage.id} is a stage of your own queue: run check_stage({stage.id!r})")
    ids = [*catalog(), *(stage.id for stage in STAGES)]
    nearest = difflib.get_close_matches(wanted[:100], ids, cutoff=0)
    raise ValueError(f"there is no exercise {exercise!r}. The nearest are: {', '.join(nearest)}")
