"""The steps of `mqlearn grade`, for a class or for one file."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mqlearn._support.process import temporary_folder
from mqlearn._support.text import printable
from mqlearn.exercises._exercise import listed
from mqlearn.exercises._grading.assignment import Assignment, points_as_handed_in
from mqlearn.exercises._grading.classroom import grade_class
from mqlearn.exercises._grading.files import Unreadable
from mqlearn.exercises._grading.gradebook import Gradebook
from mqlearn.exercises._grading.handed_in import Student, Submission, read_cells
from mqlearn.exercises._grading.reports import Reports, as_text
from mqlearn.exercises._grading.students import find_submissions


class CannotGrade(Exception):
    """The message is for the person who asked."""


def try_one(file: Path, assignment: Assignment) -> str:
    """Grade a file by itself, as if nothing else had been handed in, and return the feedback."""
    one = Submission(Student(printable(file.name)), {PurePosixPath(file.name): file})
    if not (one.notebooks or one.queues):
        raise Unreadable("is not a notebook, a myqueue.py, a zip or a folder")
    if one.notebooks:
        read_cells(file)  # so that the error is about the file, and not about what was set
    assignment = _with_points(assignment, [one])
    [result] = grade_class([one], assignment, at_once=1)
    return as_text(result, assignment.points)


def grade_all(
    source: Path,
    assignment: Assignment,
    reports: Reports,
    gradebook: Gradebook | None,
    at_once: int,
    say: Callable[[str], None],
) -> None:
    with temporary_folder() as scratch:
        submissions, remarks = find_submissions(source, scratch, own=reports.paths)
        if not submissions:
            raise CannotGrade(f"there is no notebook or student's folder in {source}")
        if gradebook:
            gradebook.check([one.student for one in submissions])
        assignment = _with_points(assignment, submissions)
        reports.begin(assignment.points, len(submissions), remarks)
        for remark in [f"Set: {listed(assignment.points, most=200)}.", *remarks]:
            say(remark)
        with closing(grade_class(submissions, assignment, at_once)) as results:
            for result in results:
                say(reports.add(result))
    if not reports.saved:
        raise CannotGrade("nobody attempted anything that was set, so nothing was written")
    for remark in reports.finish(gradebook):
        say(remark)


def _with_points(assignment: Assignment, submissions: list[Submission]) -> Assignment:
    if points := assignment.points or points_as_handed_in(submissions):
        return replace(assignment, points=points)
    names = listed(f"{one.student}: {name}" for one in submissions for name in one.names)
    raise CannotGrade(f"no chapter of the course and no myqueue.py was found, only {names}")
