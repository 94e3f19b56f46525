"""What was set, and what each part is worth."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from mqlearn._support.catalog import Stage, find_stage, homework_of, plain_id, stage_named, stages
from mqlearn.exercises._exercise import Exercise
from mqlearn.exercises._grading.files import Unreadable
from mqlearn.exercises._grading.handed_in import Submission, read_cells
from mqlearn.exercises._grading.lessons import chapters_in
from mqlearn.exercises._ids import ADDED, by_chapter, find


@dataclass(frozen=True)
class Assignment:
    """`module` holds the teacher's own exercises. `time_limit` is for one statement of a cell."""

    points: dict[str, Decimal]
    module: Path | None
    time_limit: float

    @property
    def stages(self) -> list[Stage]:
        return [stage for stage in stages() if stage.id in self.points]

    @cached_property
    def exercises(self) -> list[Exercise]:
        return [find(id) for id in self.points if not stage_named(id)]


def points_as_set(lists: tuple[str, ...]) -> dict[str, Decimal]:
    """Read lists such as "7, homework-7=3, stage-6=2.5". A later entry overrides an earlier."""
    points: dict[str, Decimal] = {}
    for entries in lists:
        if re.search(r"=\s*\d+,\d", entries):
            raise ValueError(
                f"{entries!r} could be read in two ways. Write half a point as 0.5, and a chapter "
                "that follows some points as chapter-7."
            )
        for entry in filter(str.strip, entries.split(",")):
            name, equals, worth = entry.partition("=")
            if equals and not re.fullmatch(r"\s*(\d{1,6}|\d{0,6}\.\d{1,6})\s*", worth):
                raise ValueError(f"in {entry.strip()!r}, the points must be a number such as 2.5")
            points |= dict.fromkeys(_ids_for(name), Decimal(worth if equals else 1))
    if not points:
        raise ValueError("it names no exercise")
    for stage in stages():
        if stage.id in points and not stage.can_run_here:
            raise ValueError(f"stage {stage.number} needs redis-server, which is not on the PATH")
    return points


def _ids_for(typed: str) -> list[str]:
    name, chapters = plain_id(typed), dict(by_chapter())
    if name in ADDED:
        return [ADDED[name].id]
    if name == "project":
        return [stage.id for stage in stages()]
    if found := re.fullmatch(r"(chapter|homework|stage|)-?(\d{1,4})(?:-(\d{1,4}))?", name):
        numbers = range(int(found[2]), int(found[3] or found[2]) + 1)
        if not numbers:
            raise ValueError(f"in {typed.strip()!r}, the lower number must come first")
        return [id for number in numbers for id in _numbered(found[1], number, chapters)]
    return [(stage_named(name) or find(typed.strip())).id]


def _numbered(kind: str, number: int, chapters: dict[int, list[Exercise]]) -> list[str]:
    if kind == "stage":
        return [find_stage(number).id]
    if number not in chapters:
        raise ValueError(f"there is no chapter {number}")
    if kind != "homework":
        return [exercise.id for exercise in chapters[number]]
    if not homework_of(number):
        raise ValueError(f"chapter {number} has no homework")
    return [homework_of(number).id]


def points_as_handed_in(submissions: list[Submission]) -> dict[str, Decimal]:
    """With no list, a point is given for everything in the chapters that anybody handed in."""
    chapters = set(_chapters_of(submissions))
    ids = [exercise.id for n, group in by_chapter() if n in chapters for exercise in group]
    ids += [exercise.id for exercise in ADDED.values()]
    if any(submission.queues for submission in submissions):
        ids += [stage.id for stage in stages() if stage.can_run_here]
    return dict.fromkeys(ids, Decimal(1))


def _chapters_of(submissions: list[Submission]) -> Iterator[int]:
    for submission in submissions:
        for notebook in submission.notebooks:
            with suppress(Unreadable):  # that student's row will say so
                yield from chapters_in(read_cells(submission.files[notebook]))
