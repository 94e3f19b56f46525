"""The table of grades, as a spreadsheet will open it."""

import csv
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from pathlib import Path

from mqlearn._support.text import printable
from mqlearn.exercises._grading.marks import Result, figure

# Where Excel expects semicolons, it starts a new cell at each one.
_BEFORE_A_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[=+\-@])")
# Excel would drop the zeros of 007, round a long number, and take 3-4 for a date.
_NUMBER_OR_DATE = re.compile(r"(?![1-9]\d{0,10}$)\d[\d\-/.,:%]*([eE]\d+)?$")


def write_table(file: Path, results: list[Result], points: dict[str, Decimal]) -> None:
    about = ["id", "late"] if any(result.student.id for result in results) else []
    rows = [["student", *about, *map(_as_text, points), "total", "note"]]
    for result in results:
        student = result.student
        late = {True: "yes", False: "no", None: ""}[student.late]
        known = [_as_text(student.id), late] if about else []
        scores = map(figure, [*result.scores(points).values(), result.total(points)])
        note = "; ".join(result.notes)[:2000]
        rows.append([_as_text(student.name), *known, *scores, _as_text(note)])
    write_rows(file, rows, "utf-8-sig")  # Excel needs the mark at its start to read accents


def write_rows(file: Path, rows: Iterable[Sequence[str]], encoding: str) -> None:
    # Write a new file and rename it, so that an interrupt leaves either the old table or the new.
    draft = file.with_name(f".{file.name}.draft")
    try:
        with draft.open("w", encoding=encoding, errors="replace", newline="") as stream:
            csv.writer(stream).writerows(rows)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _as_text(text: str) -> str:
    text = _BEFORE_A_FORMULA.sub(r"\1'", printable(text))
    return f"'{text}" if _NUMBER_OR_DATE.match(text) else text
