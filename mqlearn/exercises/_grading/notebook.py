"""Grade one notebook, a statement at a time. If its kernel ends, a new one takes over."""

import threading
import time
from pathlib import PurePosixPath

from mqlearn._support.catalog import plain_id
from mqlearn.exercises._grading.assignment import Assignment
from mqlearn.exercises._grading.cell_order import CellOrder, PlacedStatement
from mqlearn.exercises._grading.handed_in import Submission, read_cells
from mqlearn.exercises._grading.kernel import Kernel, KernelEnded, new_kernel
from mqlearn.exercises._grading.lessons import chapters_in
from mqlearn.exercises._grading.marks import Mark, Result
from mqlearn.exercises._ids import ADDED, by_chapter
from mqlearn.exercises._verdict import FAILED, NOT_ATTEMPTED

_TIME_LIMIT_FACTOR = 2  # times an exercise's own limit, because every core is busy
_TIME_TO_REPORT = 20
_LONGEST_NOTEBOOK = 600


class NotebookGrader:
    def __init__(
        self, file: PurePosixPath, submission: Submission, assignment: Assignment, result: Result
    ) -> None:
        self._file, self._submission = file, submission
        self._assignment, self._result = assignment, result
        self._name = str(file)
        self._exercises = {plain_id(exercise.id): exercise for exercise in assignment.exercises}
        self._limits = {id: _TIME_LIMIT_FACTOR * e.time_limit for id, e in self._exercises.items()}
        self._fatal: set[PlacedStatement] = set()
        self._judged: set[tuple[PlacedStatement, str]] = set()

    def grade(self, stop: threading.Event) -> None:
        cells = read_cells(self._submission.files[self._file])
        ids = self._ids_in(chapters_in(cells))
        if not ids:
            return
        order = self._order = CellOrder([source for kind, source in cells if kind == "code"], ids)
        self._mark_what_will_not_run(order)
        deadline = time.monotonic() + _LONGEST_NOTEBOOK
        finished = not order.statements_to_run
        while not finished:
            with new_kernel(stop) as kernel:
                kernel.start_grader(self._limits, self._assignment.module)
                kernel.ask("enter", str(self._submission.copy_into(kernel.scratch, self._file)))
                finished = self._run(order, kernel, deadline)

    def _ids_in(self, chapters: set[int]) -> list[str]:
        """A notebook that is no chapter's may hold any exercise."""
        theirs = {e.id for number, group in by_chapter() if number in chapters for e in group}
        return [id for id in self._exercises if not chapters or id in theirs or id in ADDED]

    def _mark_what_will_not_run(self, order: CellOrder) -> None:
        for number, cell in order.cells.items():
            if cell.syntax_error:
                self._trouble(f"code cell {number}: {cell.syntax_error}")
                mark = Mark(FAILED, f"Its cell could not be run. {cell.syntax_error}")
            elif number not in order.theirs:
                mark = Mark(NOT_ATTEMPTED, "Its cell is as it was handed out.")
            else:
                continue
            for id in cell.checks:
                self._record(id, mark, number)

    def _run(self, order: CellOrder, kernel: Kernel, deadline: float) -> bool:
        """Run the steps from the first. Return False if it takes a new kernel to finish them."""
        for placed in order.statements_to_run:
            if time.monotonic() > deadline:
                self._result.notes.append(
                    f"{self._name} was stopped in code cell {placed.cell}, at the limit of "
                    f"{_LONGEST_NOTEBOOK} s"
                )
                break
            if placed in self._fatal:
                continue
            try:
                self._take(placed, kernel)
                answers = kernel.ask("list_answers")
                if not all(self._judge(placed, id, kernel) for id in answers):
                    return False
            except KernelEnded as what:
                self._fatal.add(placed)
                self._result.notes.append(f"{self._name}, {_place(placed)}, {what}")
                self._blame(placed, f"it {what}")
                return False
        return True

    def _take(self, placed: PlacedStatement, kernel: Kernel) -> None:
        statement, seconds = placed.statement, self._assignment.time_limit
        if statement.checks:
            error = kernel.hand_over(statement.checks, statement.source, seconds)
        else:
            # The comment lines keep a verdict's line numbers those of the student's cell.
            error = kernel.run("#\n" * (statement.line - 1) + statement.source, seconds)
        if error:
            self._blame(placed, error)

    def _judge(self, placed: PlacedStatement, id: str, kernel: Kernel) -> bool:
        """Return whether the kernel is still fit for use."""
        if (placed, id) in self._judged or self._result.mark(self._exercises[id].id).passed:
            kernel.ask("drop", id)
            return True
        self._judged.add((placed, id))
        try:
            mark, overran, files = kernel.ask(
                "judge", id, seconds=self._limits[id] + _TIME_TO_REPORT
            )
        except KernelEnded as what:
            self._record(id, Mark(FAILED, f"Your code {what}."), placed.cell)
            self._result.note(f"the answer to {self._exercises[id].id} {what}")
            return False
        self._record(id, Mark(**mark), placed.cell, files)
        if overran:
            self._result.note(f"the answer to {self._exercises[id].id} ran out of time")
        return not overran  # an endless script may still be using the processor

    def _blame(self, placed: PlacedStatement, error: str) -> None:
        statement = placed.statement
        first_line = statement.source.partition("\n")[0][:100]
        self._trouble(f"{_place(placed)}, `{first_line}`: {error}")
        if statement.checks:
            mark = Mark(FAILED, f"The check got no answer: {error}")
            self._record(statement.checks, mark, placed.cell)

    def _record(self, id: str, mark: Mark, cell: int, files: dict[str, str] | None = None) -> None:
        if id in self._exercises:
            cells = self._order.code_behind(cell)
            code = {f"{self._name}, code cell {n}": source for n, source in cells.items()}
            self._result.record(self._exercises[id].id, mark, code | (files or {}))

    def _trouble(self, text: str) -> None:
        if (line := f"{self._name}, {text}") not in self._result.troubles:
            self._result.troubles.append(line)


def _place(placed: PlacedStatement) -> str:
    line = placed.statement.line
    return f"code cell {placed.cell}" + (f", line {line}" if line else "")
