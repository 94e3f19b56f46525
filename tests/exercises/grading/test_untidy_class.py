"""Thirty untidy submissions go from a platform's download to a file that can be uploaded."""

import csv
import json
import re
from pathlib import Path

import pytest
from nbformat.v4 import new_markdown_cell, new_notebook

from mqlearn._support.shipped import shipped
from tests.chapters.project.helpers import model
from tests.exercises.grading.helpers import answer, cells, chapter, grade, zipped

RIGHT = answer("fifo-send")
UNCHECKED = re.sub(r"check\(.*", "", RIGHT)
FETCHED = "from mqlearn.exercises import solution\nexec(solution('fifo-send'))"
BACKWARDS = 'def send(r, job):\n    r.rpush("jobs", job)\ncheck("fifo-send", send)'


def untidy_work():
    """Each student's files, their points, and words of their note. The queue is worth 2."""
    starter = shipped("notebooks/myqueue.py")[0].read_text("utf-8")
    own_zip = zipped("own.zip", {"hw/01.ipynb": chapter(1), "hw/myqueue.py": model(1)})
    nothing = {"myqueue.py": starter}
    return [
        ({"01.ipynb": chapter(1), **nothing}, 1, "no answer to first-job"),
        ({"Copy of 01 (2).IPYNB": chapter(1)}, 1, "no myqueue.py"),
        ({"01.ipynb.txt": chapter(1)}, 1, "no myqueue.py"),
        ({"work.zip": own_zip.read_bytes()}, 3, "holds the model answer"),
        ({"myqueue (1).py": model(1), **nothing}, 2, "no notebook"),
        ({"a.ipynb": cells(f"%%time\n{UNCHECKED}")}, 1, ""),
        ({"a.ipynb": cells("%run homework.py"), "homework.py": UNCHECKED}, 1, ""),
        ({"a.ipynb": cells("import asyncio\nawait asyncio.sleep(0)", RIGHT)}, 1, ""),
        ({"a.ipynb": cells("%%capture\n!pip install no-such-package", RIGHT)}, 1, ""),
        ({"a.ipynb": cells(FETCHED)}, 1, "fetches a model answer"),
        ({"a.ipynb": chapter(2)}, 0, "chapter 2, which was not set"),
        ({"a.ipynb": chapter(1, {})}, 0, "no code but what was handed out"),
        ({"a.ipynb": new_notebook(cells=[new_markdown_cell(RIGHT)])}, 0, "in a text cell"),
        ({"a.ipynb": json.dumps(chapter(1))[:5000], "a.pdf": "%PDF"}, 0, "a.ipynb"),
        ({"a.ipynb": cells(BACKWARDS)}, 0, ""),
    ] * 2


def on_canvas(id, number, name):
    return f"student{'_LATE' * (id % 2)}_{id}_{id}{number}_{name}"


def on_moodle(id, number, name):
    return f"Zoë Lee_{id}_assignsubmission_file/{name}"


CANVAS = ["Student,ID,Section,Week 1 (5)", "Points Possible,,,3.00"], "Student,{},A,"
MOODLE = (
    ["Identifier,Full name,Grade,Maximum grade,Status"],
    "Participant {},Zoë Lee,,3.00,Submitted",
)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("named", "export", "column"), [(on_canvas, CANVAS, 3), (on_moodle, MOODLE, 2)]
)
def test_each_gets_a_fair_mark_or_a_note(named, export, column):
    work = dict(enumerate(untidy_work(), 100))
    download = {
        named(id, number, name): content
        for id, (files, _, _) in work.items()
        for number, (name, content) in enumerate(files.items())
    }
    head, row = export
    Path("export.csv").write_text("\n".join([*head, *map(row.format, [*work, 999])]), "utf-8")
    grade("--set=fifo-send,stage-1=2", "--gradebook=export.csv", source=zipped("all.zip", download))
    upload = list(csv.reader(Path("grades-upload.csv").read_text("utf-8").splitlines()))
    marks = [row[column] for row in upload[len(head) :]]
    assert marks == [f"{points}.00" for _, points, _ in work.values()] + [""]
    for row in csv.DictReader(Path("grades.csv").read_text("utf-8-sig").splitlines()):
        assert work[int(row["id"])][2] in row["note"]
