"""All that a grading writes. It is brought up to date after each student, so none is lost."""

import tempfile
from decimal import Decimal
from pathlib import Path

from mqlearn.exercises._exercise import listed
from mqlearn.exercises._grading.gradebook import Gradebook
from mqlearn.exercises._grading.marks import Result, figure
from mqlearn.exercises._grading.pages import (
    delete_feedback,
    heading_of,
    write_feedback,
    write_summary,
)
from mqlearn.exercises._grading.table import write_table


class Reports:
    """Until somebody has attempted something, it writes nothing: the wrong work may be set."""

    def __init__(self, table: Path) -> None:
        self.table = table
        self.feedback = table.with_name(f"{table.stem}-feedback")
        self.summary = table.with_name(f"{table.stem}-summary.html")
        self.upload = table.with_name(f"{table.stem}-upload.csv")
        self.paths = [table, self.feedback, self.summary, self.upload]
        self.results: list[Result] = []
        self.saved = self._students = 0

    @property
    def count(self) -> str:
        return f"{len(self.results)} of {self._students} students"

    def begin(self, points: dict[str, Decimal], students: int, remarks: list[str]) -> None:
        self._points, self._students, self._remarks = points, students, remarks
        # Find out now if nothing can be written, and not after the first student.
        self.table.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=self.table.parent).close()

    def add(self, result: Result) -> str:
        """Save a student's result, and return a line that tells of it."""
        self.results.append(result)
        if self.saved or result.attempted:
            self._save()
        count = f"[{len(self.results)} of {self._students}]"
        return "; ".join([f"{count} {_total(result, self._points)}", *result.notes])

    def finish(self, gradebook: Gradebook | None) -> list[str]:
        """Return the remarks that only the whole class can give."""
        tried = {id for result in self.results for id in result.code if result.code[id]}
        untried = [id for id in self._points if id not in tried]
        remarks = [f"Nobody's code was judged for: {listed(untried, 20)}."] if untried else []
        if gradebook:
            remarks += gradebook.fill(self.upload, self._in_order(), self._points)
        self._remarks = self._remarks + remarks
        self._save()
        return remarks

    def _in_order(self) -> list[Result]:
        return sorted(self.results, key=lambda result: result.student.order)

    def _save(self) -> None:
        if not self.saved:
            self.feedback.mkdir(exist_ok=True)
            delete_feedback(self.feedback)
        for result in self.results[self.saved :]:
            write_feedback(self.feedback, result, self._points)
        write_table(self.table, self._in_order(), self._points)
        self.saved = len(self.results)
        remarks = [f"{self.count} are graded.", *self._remarks]
        write_summary(self.summary, self.feedback, self._in_order(), self._points, remarks)


def as_text(result: Result, points: dict[str, Decimal]) -> str:
    """Return what a student's feedback page says, for a terminal."""
    lines = [f"{heading_of(result, id, points)} {result.mark(id).message}" for id in points]
    lines += [f"Error in {trouble}" for trouble in result.troubles]
    lines += [f"Note for your teacher: {note}" for note in result.notes]
    return "\n".join([*lines, _total(result, points)])


def _total(result: Result, points: dict[str, Decimal]) -> str:
    most = figure(sum(points.values(), Decimal(0)))
    return f"{result.student}: {figure(result.total(points))} of {most} points"
