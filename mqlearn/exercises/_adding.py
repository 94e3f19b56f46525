"""Let a teacher's own exercises join those of the course."""

import importlib.util
import sys
from pathlib import Path

from mqlearn._support.catalog import plain_id, stage_named
from mqlearn._support.frames import own_frames_of
from mqlearn.exercises._exercise import Exercise
from mqlearn.exercises._ids import ADDED, of_the_course

_OTHER_COLUMNS = ("student", "total", "note")  # of the table of grades


def add_exercises(*exercises: Exercise) -> None:
    """Make your own exercises known by their ids, to `check`, `hint`, `solution` and `progress`.

    One with the id of an exercise that was added before replaces it.
    """
    taken = {exercise.id for exercise in of_the_course()}
    for exercise in exercises:
        if not isinstance(exercise, Exercise):
            raise TypeError(f"give one Exercise for each argument, not a {type(exercise).__name__}")
        id = plain_id(exercise.id)
        if id in taken or id in _OTHER_COLUMNS or stage_named(id):
            raise ValueError(f"the course already uses the name {exercise.id!r}: choose another id")
    ADDED.update({plain_id(exercise.id): exercise for exercise in exercises})


def add_from(file: Path) -> None:
    """Import a teacher's module under its own name, as a student's notebook does."""
    spec = importlib.util.spec_from_file_location(file.stem, file)
    if spec is None or spec.loader is None:
        raise ValueError(f"{file.name} is not a Python file")
    if file.stem in sys.modules:
        raise ValueError(f"{file.name} has the name of a module that is in use: rename it")
    module = sys.modules[file.stem] = importlib.util.module_from_spec(spec)
    sys.path.append(str(file.resolve().parent))  # it may import the files beside it
    before = dict(ADDED)
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        frames = own_frames_of(error)
        where = f" on line {frames[0].lineno} of {Path(frames[0].filename).name}" if frames else ""
        raise ValueError(f"{file.name} raised {type(error).__name__}{where}: {error}") from error
    if before == ADDED:
        raise ValueError(f"{file.name} adds no exercise. End it with add_exercises(your_exercise).")
