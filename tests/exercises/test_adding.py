"""A teacher's own exercises, from the example in the docs."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from mqlearn.exercises import Exercise, add_exercises, catalog, check, hint, progress
from mqlearn.exercises._ids import ADDED
from tests.course.chapters import ROOT
from tests.exercises.cells import run_cell
from tests.exercises.grading.helpers import GRADE, cells, hand_in, page, table

EXAMPLE = (ROOT / "docs/teachers.md").read_text("utf-8").partition("## Writing your own")[2]
MODULE, STUB = re.findall(r"```py\n(.*?)```", EXAMPLE, re.S)
COMMAND = re.search(r"```sh\n(.*?)```", EXAMPLE, re.S)[1]
RIGHT = 'return r.lmove("jobs", "processing", "RIGHT", "LEFT")'
LOSES = 'return r.rpop("jobs")'
RACES = """job = r.lindex("jobs", -1)
    if job:
        r.lmove("jobs", "processing", "RIGHT", "LEFT")
    return job"""


@pytest.fixture(autouse=True)
def forget_what_was_added():
    yield
    ADDED.clear()


def take(body):
    return run_cell(f"def take(r):\n    {body}", {})["take"]


@pytest.mark.both_back_ends
def test_it_works_in_check_hint_and_progress():
    run_cell(MODULE, {})
    assert check("safe-take", take("raise NotImplementedError")).status == "not attempted yet"
    for body, says in [(LOSES, "`at-most-once`"), (RACES, "both took the same job")]:
        verdict = check("safe-take", take(body))
        assert says in verdict.message
        assert verdict.chart
    assert hint("Safe take") == "One command can do it all."
    assert progress().added == {"safe-take": False}
    check("safe-take", take(RIGHT)).require()
    assert (progress().solved, catalog()[-1]) == (["safe-take"], "safe-take")

    Path("shop_exercises.py").write_text(MODULE)
    command = [sys.executable, "-m", "mqlearn", "progress", "--exercises", "shop_exercises.py"]
    assert "Added         1/1\n" in subprocess.check_output(command, text=True)


def test_it_is_graded_by_the_teachers_copy(monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    Path("shop_exercises.py").write_text(MODULE)
    for student, body in {
        "ann": RIGHT,
        "bo/work": LOSES,
        "cy": "raise NotImplementedError",
    }.items():
        hand_in(f"{student}.ipynb", cells(STUB.replace("raise NotImplementedError", body)))
    lenient = 'add_exercises(Exercise("safe-take", lambda *_: "ok"))'
    hand_in("bo/shop_exercises.py", MODULE + lenient)
    hand_in("bo/more.ipynb", cells(MODULE + lenient, "check('safe-take', print)"))
    Path("class").rename("handed-in")
    subprocess.run(COMMAND, shell=True, check=True)
    assert {name: row["safe-take"] for name, row in table().items()} == {
        "ann": "5",
        "bo": "0",
        "cy": "0",
    }
    assert "at-most-once" in page("bo")
    assert "not attempted yet" in page("cy")


def test_a_later_one_replaces_an_earlier_and_may_be_checked_as_an_object():
    later = Exercise("Mine", lambda answer, run: "later")
    add_exercises(Exercise("mine", lambda answer, run: "earlier"))
    add_exercises(later)
    assert check(later, print).message == check("mine", print, time_limit=9).message == "later"
    assert progress().added == {"Mine": True}


@pytest.mark.parametrize("id", ["FIFO send", "retries", "7", "total"])
def test_a_name_of_the_courses_is_refused(id):
    with pytest.raises(ValueError, match="already uses"):
        add_exercises(Exercise("fine", print), Exercise(id, print))
    assert ADDED == {}


@pytest.mark.parametrize(
    ("name", "source", "says"),
    [
        ("mine.py", "x = 1", "adds no exercise"),
        ("mine.py", "\n1 / 0", "ZeroDivisionError on line 2 of mine.py"),
        ("mine.txt", "", "not a Python file"),
        ("json.py", "", "rename it"),
    ],
)
def test_a_module_that_cannot_be_used_is_named(name, source, says):
    Path(name).write_text(source)
    ended = subprocess.run(
        [sys.executable, "-P", *GRADE[1:], ".", "--exercises", name], capture_output=True, text=True
    )
    assert ended.returncode == 2
    assert says in ended.stderr
