"""Hand in notebooks as students would, and grade them."""

import csv
import html
import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_notebook

from mqlearn.cli._pages import learners_notebook
from mqlearn.exercises import solution
from mqlearn.exercises._grading.students import find_submissions
from tests.chapters.solved import CHAPTERS, SOLVED
from tests.course.chapters import NOTEBOOKS

GRADE = [sys.executable, "-m", "mqlearn", "grade"]


def answer(id):
    """The cell that a student who is right hands in. It has none of our comments."""
    code = re.sub(" +# .*", "", solution(SOLVED[id]))
    return f'{code}\n\n\ncheck("{id}", {SOLVED[id].solution.__name__})'


def chapter(number, answers=None):
    """A student's copy. `answers` is `{id: cell}`, and by default every answer is right."""
    notebook = nbformat.reads(learners_notebook(NOTEBOOKS[number]).decode(), 4)
    if answers is None:
        answers = {exercise.id: answer(exercise.id) for exercise in CHAPTERS[number]}
    for cell in notebook.cells:
        found = re.search(r'^check\("(.+)", \w+\)$', cell.source, re.M)
        if found and found[1] in answers:
            cell.source = answers[found[1]]
    return notebook


def cells(*sources):
    return new_notebook(cells=[new_code_cell(source) for source in sources])


def hand_in(name, content):
    path = Path("class", name)
    path.parent.mkdir(parents=True, exist_ok=True)
    text = content if isinstance(content, str) else json.dumps(content)
    path.write_text(text, encoding="utf-8")
    return path


def zipped(path, files):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, json.dumps(content) if isinstance(content, dict) else content)
    return Path(path)


def submissions(source="class"):
    return find_submissions(Path(source), Path(tempfile.mkdtemp(dir=".")), own=[])[0]


def grade(*options, source="class"):
    """Return the rows of the table, by student."""
    ended = subprocess.run([*GRADE, source, *options], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (0, "")
    return table()


def table(file="grades.csv"):
    with open(file, encoding="utf-8-sig", newline="") as stream:
        return {row["student"]: row for row in csv.DictReader(stream)}


def passed(row):
    others = ("student", "id", "late", "total", "note")
    return [id for id, score in row.items() if id not in others and score != "0"]


def page(student):
    return Path("grades-feedback", f"{student}.html").read_text("utf-8")


def words_of(markup):
    return html.unescape(re.sub(r"<[^>]*>", "", markup))
