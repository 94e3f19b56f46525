"""What the grader finds: a mark for each exercise, and a result for each student."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import Self

from mqlearn.exercises._grading.handed_in import Student
from mqlearn.exercises._verdict import FAILED, NO_VERDICT, PASSED, Verdict

NOT_FOUND, NOT_REACHED = "not found", "not reached"


@dataclass(frozen=True)
class Mark:
    """`picture` is a PNG in base 64, and `alt` describes it."""

    status: str
    message: str
    picture: str = ""
    alt: str = ""

    @classmethod
    def of(cls, verdict: Verdict) -> Self:
        if verdict.chart is None:
            return cls(verdict.status, verdict.message)
        png = verdict.chart._repr_mimebundle_()["image/png"]
        return cls(verdict.status, verdict.message, png, verdict.chart.alt)

    @property
    def passed(self) -> bool:
        return self.status == PASSED


_NO_ANSWER = Mark(NOT_FOUND, "No answer to this was found in what was handed in.")


@dataclass
class Result:
    """`notes` go into the table. `troubles` are the errors of cells, for the student's page.

    `code` has what was judged for each mark, by where it came from.
    """

    student: Student
    marks: dict[str, Mark] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)
    code: dict[str, dict[str, str]] = field(default_factory=dict)

    def mark(self, id: str) -> Mark:
        return self.marks.get(id, _NO_ANSWER)

    def record(self, id: str, mark: Mark, code: dict[str, str] | None = None) -> None:
        """Of several tries, the first pass counts. Otherwise the last real attempt does."""
        if not self.mark(id).passed and _rank(mark) >= _rank(self.mark(id)):
            self.marks[id], self.code[id] = mark, code or {}

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @property
    def attempted(self) -> bool:
        return any(map(_rank, self.marks.values()))

    def scores(self, points: dict[str, Decimal]) -> dict[str, Decimal]:
        return {id: worth if self.mark(id).passed else Decimal(0) for id, worth in points.items()}

    def total(self, points: dict[str, Decimal]) -> Decimal:
        return sum(self.scores(points).values(), Decimal(0))


def _rank(mark: Mark) -> int:
    return {PASSED: 2, FAILED: 1, NO_VERDICT: 1}.get(mark.status, 0)


def figure(points: Decimal) -> str:
    """Write 2.50 as 2.5, and 10.0 as 10."""
    return f"{points.normalize():f}"
