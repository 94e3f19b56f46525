"""The marks go back into a platform's own export. The exports here are imitations."""

import codecs
import csv
import io
from decimal import Decimal
from pathlib import Path

import pytest

from mqlearn.exercises._grading.gradebook import BadGradebook, Gradebook
from mqlearn.exercises._grading.handed_in import Student
from mqlearn.exercises._grading.marks import Mark, Result

CANVAS = """\
Student,ID,SIS User ID,SIS Login ID,Section,Week 6 (88),Week 7 (89),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,5.00,3.00,(read only)
"Lee, Ann",41,007,ann,A,4.50,,90.00
"Lee, Ann",42,008,ann2,A,1.00,0.50,20.00
"Peña, Zoë",7,009,zoe,=B,,EX,
"Roy, Bo",8,010,bo,B,2.00,,40.00
"""
MOODLE = """\
ID,"Vollständiger Name",Status,Bewerter/in,Bewertung,Bestwertung,"Bewertung ist änderbar",Kommentar
Teilnehmer/in41,"Ann Lee","Zur Bewertung abgegeben",,,"100,00",Ja,"gut,
so"
Teilnehmer/in7,"Zoë O'Neill","Keine Abgabe",,,"100,00",Ja,
"""
POINTS = {"a": Decimal(1), "b": Decimal(2)}


def rows(text, **format):
    return list(csv.reader(io.StringIO(text), **format))


def fill(export, students, column=None, encoding="utf-8"):
    """Each student has passed "b". Return the cells that changed, and what the teacher is told."""
    Path("export.csv").write_text(export, encoding, newline="")
    book = Gradebook(Path("export.csv"), column)
    book.check(students)
    results = [Result(student, {"b": Mark("passed", "")}) for student in students]
    told = "\n".join(book.fill(Path("upload.csv"), results, POINTS))
    return rows(Path("upload.csv").read_text("utf-8-sig")), told


def canvas(id):
    return Student("somebody", id, False, "Canvas")


@pytest.mark.parametrize("column", ["Week 7", " week 7 (89)", "89"])
def test_canvas_gets_marks_by_id_and_no_other_change(column):
    upload, told = fill(CANVAS, [canvas(id) for id in ("41", "42", "7", "99")], column)
    expected = rows(CANVAS)
    expected[3][6] = expected[4][6] = "2.00"
    assert upload == expected
    assert told.split("\n") == [
        "The marks are in the column 'Week 7 (89)'.",
        "Handed in nothing, and left as they were: Roy, Bo (8).",
        "Not on the list, so their marks are not in it: somebody (99).",
        "Excused, and left so: somebody (7).",
        "An earlier mark was replaced: somebody (42) had 0.50.",
    ]


def test_moodle_is_read_in_any_language_and_its_marks_are_scaled():
    upload, told = fill(MOODLE, [Student("Ann Lee", "41", None, "Moodle")])
    expected = rows(MOODLE)
    expected[1][4] = "66,67"
    assert upload == expected
    assert "scaled from 3 points to its 100" in told


WORKSHEET = """\
Identifier,Full name,Status,Marker,Grade,Maximum Grade,Grade can be changed,Feedback comments
Participant 41,Ann Lee,Submitted,,,3.00,Yes,
Average,,,,,,,
"""


def with_a_column(export, place, title, value):
    saved, (header, *body) = io.StringIO(), rows(export)
    for row, cell in [(header, title), *((row, value) for row in body)]:
        csv.writer(saved).writerow([*row[:place], cell, *row[place:]])
    return saved.getvalue()


@pytest.mark.parametrize("place", range(2, 9))
@pytest.mark.parametrize(("title", "value"), [("Mine", ""), ("Mine", "1"), ("Mine", "x"), ("", "")])
def test_a_column_that_the_teacher_has_added_changes_nothing(place, title, value):
    export = with_a_column(WORKSHEET, place, title, value)
    upload, _ = fill(export, [Student("Ann Lee", "41", None, "Moodle")])
    expected = rows(export)
    expected[1][expected[0].index("Grade")] = "2.00"
    assert upload == expected


@pytest.mark.parametrize("change", [(",,3.00", ",absent,3.00"), (",Grade,", ",Points,")])
def test_no_other_empty_column_is_taken_for_the_grades(change):
    with pytest.raises(BadGradebook, match=r"plain numbers in Grade.*--column"):
        fill(WORKSHEET.replace(*change), [Student("Ann Lee", "41", None, "Moodle")])


def test_a_column_with_an_unusual_title_can_be_named():
    export = WORKSHEET.replace(",Grade,", ",Points,")
    assert fill(export, [Student("Ann Lee", "41", None, "Moodle")], "points")[0][1][4] == "2.00"


def test_the_most_points_are_never_a_guess():
    with pytest.raises(BadGradebook, match="most points in 'Bonus', 'Bestwertung'"):
        fill(with_a_column(MOODLE, 5, "Bonus", "2"), [Student("Ann Lee", "41", None, "Moodle")])


def test_neither_a_name_nor_a_groups_number_is_a_match():
    students = [("Zoe\u0308 ONeill", "7"), ("Team Red", "41"), ("Ann Lee", "5")]
    upload, told = fill(MOODLE, [Student(*one, None, "Moodle") for one in students])
    assert [row[4] for row in upload[1:]] == ["", "66,67"]
    assert "not in it: Team Red (41); Ann Lee (5)." in told


@pytest.mark.parametrize("delimiter", [";", "\t", ","])
def test_the_export_as_excel_saves_it(delimiter):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows([*rows(CANVAS), [""] * 8])
    upload, _ = fill(saved.getvalue(), [canvas("41")], "Week 7", "utf-8-sig")
    assert Path("upload.csv").read_bytes().startswith(codecs.BOM_UTF8)
    assert upload[:-1] == fill(CANVAS, [canvas("41")], "Week 7")[0]


@pytest.mark.parametrize(
    ("export", "options", "says"),
    [
        (CANVAS, {"column": None}, r"--column to name one of: 'Week 6 \(88\)', 'Week 7"),
        (CANVAS, {"column": "Week"}, "needs --column"),
        (CANVAS, {"encoding": "cp1252"}, "save it as 'CSV UTF-8'"),
        (CANVAS.replace(",42,", ",1.2E+11,"), {}, "no whole number"),
        (CANVAS.replace(",41,", ",40,"), {}, "lists nobody who handed in"),
        (CANVAS.replace("3.00", '"1,000"'), {}, "as the most points"),
        (CANVAS.replace("Section", "Group"), {}, "lacks the column Section"),
        (CANVAS.replace("Points Possible", ""), {}, "lacks Canvas's row Points Possible"),
        (CANVAS.replace("Student,ID", "ID,Student"), {}, "Student and then ID"),
        (CANVAS.replace("6 (88)", "7 (89)"), {}, "several columns called 'Week 7"),
        ("Week 7,,,,,,,\n" + CANVAS, {}, "delete the rows above"),
        (CANVAS + "Total,3\n", {}, "the row 'Total' has 2"),
        (MOODLE, {"column": None}, "is Moodle's, but no file"),
        (MOODLE.replace("100,00", "pass or fail"), {}, "needs plain numbers"),
        ("name,mark\nAnn,\n", {}, "is neither"),
        ("", {}, "is neither"),
    ],
)
def test_an_export_that_leaves_a_doubt_is_refused(export, options, says):
    with pytest.raises(BadGradebook, match=says):
        fill(export, [canvas("41")], **{"column": "Week 7"} | options)
    assert not Path("upload.csv").exists()
