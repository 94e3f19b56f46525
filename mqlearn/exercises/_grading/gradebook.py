"""Fill marks into the table that Canvas or Moodle exported, so that it can be uploaded again."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

from mqlearn.exercises._exercise import listed
from mqlearn.exercises._grading.handed_in import Student
from mqlearn.exercises._grading.marks import Result, figure
from mqlearn.exercises._grading.table import write_rows

_LARGEST = 20_000_000
_NUMBER = re.compile(r"\d{1,3}([.,]\d{1,2})?|\d+([.,]\d\d)?")  # "1,000" could be either
_CANVAS_ASSIGNMENT = re.compile(r"(.*) \((\d+)\)", re.DOTALL)
_MOODLE_ID = re.compile(r"\D+(\d+)")  # "Participant 41", in the teacher's language
Row = list[str]


class BadGradebook(Exception):
    """The message goes on from the file's name."""


class Gradebook:
    """`column` is the one to fill, as the teacher typed it. It is needed if several could be."""

    def __init__(self, file: Path, column: str | None) -> None:
        self._rows, self._encoding = _read(file)
        header, *body = [row for row in self._rows if "".join(row).strip()] or [[]]
        self._header = [cell.strip() for cell in header]
        if uneven := [row for row in body if len(row) != len(header)]:
            raise BadGradebook(
                f"must start with the column names, but its first row has {len(header)} cells "
                f"and the row {uneven[0][0]!r} has {len(uneven[0])}"
            )
        if self._header.count("") > len(header) / 2:
            raise BadGradebook("must start with the column names: delete the rows above those")
        self._students: list[tuple[str, str, Row]] = []  # id, name and row
        participants = [row for row in body if _MOODLE_ID.fullmatch(row[0].strip())]
        if "ID" in self._header and {"Student", "LastName"} & {*self._header}:
            self.platform, most = "Canvas", self._read_canvas(body, column)
        elif len(header) > 4 and participants:
            self.platform, most = "Moodle", self._read_moodle(participants, column)
        else:
            raise BadGradebook(
                "is neither Canvas's gradebook, which starts with the columns Student and ID, "
                "nor Moodle's grading worksheet, whose rows start like 'Participant 41'"
            )
        if not _NUMBER.fullmatch(most):
            title = self._header[self._column]
            raise BadGradebook(f"has {most!r} as the most points of {title!r}, and not a number")
        self._most, self._point = _number(most), "," if "," in most else "."

    def _read_canvas(self, body: list[Row], column: str | None) -> str:
        at = self._header.index("ID")
        if self._header[:at] not in (["Student"], ["LastName", "FirstName"]):
            raise BadGradebook("must start with Canvas's own columns, Student and then ID")
        if "Section" not in self._header:
            raise BadGradebook("lacks the column Section, which Canvas needs in an upload")
        titles = [_CANVAS_ASSIGNMENT.fullmatch(cell) for cell in self._header]
        self._choose(column, {n: [t[0], t[1], t[2]] for n, t in enumerate(titles) if t})
        for row in body:
            if (id := row[at].strip()) and not id.isdigit():
                raise BadGradebook(f"has the ID {id!r}, which is no whole number: export it again")
            if id:
                self._students.append((id, ", ".join(row[:at]).strip(), row))
        if not (possible := [row for row in body if "Points Possible" in row[0]]):
            raise BadGradebook("lacks Canvas's row Points Possible: export it again")
        return possible[0][self._column].strip()

    def _read_moodle(self, body: list[Row], column: str | None) -> str:
        """In any language, later titles repeat the grade's, and the most points never vary."""
        titles = list(map(_letters, self._header))
        cells = [{cell.strip() for cell in cells} for cells in zip(*body, strict=True)]
        numeric = [n for n, each in enumerate(cells) if all(map(_NUMBER.fullmatch, each - {""}))]
        fixed = [n for n in numeric if len(cells[n]) == 1 and cells[n] != {""}]
        fit = [n for n in numeric if titles[n] and any(later > n for later in fixed)]
        if not column:
            fit = [n for n in fit if any(titles[n] in later for later in titles[n + 1 :])]
        if not fit:
            raise BadGradebook(
                "needs plain numbers in Grade, and the same one in all of Maximum Grade. If it has "
                "those, name the first with --column"
            )
        self._choose(column, {n: [self._header[n]] for n in fit})
        most = [n for n in fixed if n > self._column]
        if len(most := [n for n in most if titles[self._column] in titles[n]] or most) > 1:
            names = listed(repr(self._header[n]) for n in most)
            raise BadGradebook(f"could have the most points in {names}: delete your own column")
        self._students = [(re.sub(r"\D", "", row[0]), row[1].strip(), row) for row in body]
        return body[0][most[0]].strip()

    def _choose(self, typed: str | None, columns: dict[int, list[str]]) -> None:
        if not columns:
            raise BadGradebook(
                "has no column for an assignment, with a title such as 'Week 7 (89)'"
            )
        wanted = _letters(typed or "")
        fit = [n for n, names in columns.items() if not typed or wanted in map(_letters, names)]
        if len(fit) > len({self._header[n] for n in fit}) == 1:
            raise BadGradebook(f"has several columns called {self._header[fit[0]]!r}: keep one")
        if len(fit) != 1:
            names = listed([repr(self._header[n]) for n in columns], most=60)
            raise BadGradebook(f"needs --column to name one of: {names}")
        [self._column] = fit

    def check(self, students: list[Student]) -> None:
        if not any(student.platform == self.platform for student in students):
            raise BadGradebook(f"is {self.platform}'s, but no file has a name as it gives them")
        if not any(self._rows_of(student) for student in students):
            raise BadGradebook("lists nobody who handed in. Is it this assignment's?")

    def fill(self, file: Path, results: list[Result], points: dict[str, Decimal]) -> Iterator[str]:
        """Write the copy, and yield what the teacher should know."""
        total, title = sum(points.values(), Decimal(0)), self._header[self._column]
        scale = self._most / total if self._most and total else Decimal(1)
        ids = Counter(result.student.id for result in results)
        unlisted, excused, replaced, matched = [], [], [], []
        for result in results:
            student = result.student
            rows = self._rows_of(student) if ids[student.id] == 1 else []
            unlisted += [] if rows else [student]
            mark = (result.total(points) * scale).quantize(Decimal("0.01"), ROUND_HALF_UP)
            for row in rows:
                matched.append(row)
                if (old := row[self._column].strip()).upper() == "EX":
                    excused.append(student)
                    continue
                if old and not (_NUMBER.fullmatch(old) and _number(old) == mark):
                    replaced.append(f"{student} had {old}")
                row[self._column] = str(mark).replace(".", self._point)
        write_rows(file, self._rows, self._encoding)
        scaled = f", scaled from {figure(total)} points to its {figure(self._most)}"
        yield f"The marks are in the column {title!r}{scaled * (scale != 1)}."
        absent = [f"{name} ({id})" for id, name, row in self._students if row not in matched]
        lists: list[tuple[str, Sequence[object]]] = [
            ("Handed in nothing, and left as they were", absent),
            ("Not on the list, so their marks are not in it", unlisted),
            ("Excused, and left so", excused),
            ("An earlier mark was replaced", replaced),
            ("Read their notes before you upload", [r.student for r in results if r.notes]),
        ]
        yield from (f"{what}: {'; '.join(map(str, who))}." for what, who in lists if who)

    def _rows_of(self, student: Student) -> list[Row]:
        if student.platform != self.platform:
            return []
        rows = [row for id, _, row in self._students if id == student.id]
        if self.platform == "Moodle":  # a group's number there can be some other student's too
            return [row for row in rows if _letters(student.name) in _letters("".join(row))]
        return rows


def _read(file: Path) -> tuple[list[Row], str]:
    if file.stat().st_size > _LARGEST:
        raise BadGradebook(f"is larger than the limit of {_LARGEST // 1_000_000} MB")
    try:
        saved = file.read_bytes().decode()
        text = saved.removeprefix("\N{BYTE ORDER MARK}")
        # In much of the world, Excel puts semicolons between cells.
        delimiter = re.search(r"[,;\t]|$", text)[0] or ","  # type: ignore[index]
        rows = list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True))
    except UnicodeDecodeError:
        raise BadGradebook("is not UTF-8 text. In Excel, save it as 'CSV UTF-8'") from None
    except csv.Error as error:
        raise BadGradebook(f"is not a table: {error}") from None
    return rows, "utf-8" if text == saved else "utf-8-sig"


def _number(text: str) -> Decimal:
    return Decimal(text.replace(",", "."))


def _letters(text: str) -> str:
    """A file's name may have lost some punctuation, and macOS stores accents apart."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", text.casefold()))
