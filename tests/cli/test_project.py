"""`mqlearn check` and `mqlearn model`, and the starter that `mqlearn lab` brings."""

import json
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from mqlearn._support.catalog import stages
from mqlearn._support.process import ChildProcess
from mqlearn.cli import main
from mqlearn.exercises import hint, solution
from mqlearn.lab import wait_until
from tests.chapters.project.broken import BROKEN
from tests.chapters.project.helpers import as_ones_own

MINE = Path("mqlearn-course/myqueue.py")


def mqlearn(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


@pytest.fixture
def course():
    assert "Your own queue starts in myqueue.py" in mqlearn("lab", "--copy-only").output


def test_lab_adds_the_starter_to_an_old_folder_and_never_replaces_it(course):
    starter = MINE.read_bytes()
    MINE.write_text("mine = 1")
    assert "myqueue.py" not in mqlearn("lab", "--copy-only").output
    assert MINE.read_text() == "mine = 1"
    MINE.unlink()
    mqlearn("lab", "--copy-only")
    assert MINE.read_bytes() == starter


def test_check_stops_at_the_first_stage_that_does_not_pass(course):
    assert "kept as myqueue_old_1.py" in mqlearn("model", "2", "--start").output
    assert "earns no tick" in mqlearn("check", "--stage=1").output
    assert "and 0 of" in mqlearn("progress").output
    MINE.write_text(as_ones_own(solution(2)), encoding="utf-8")
    result = mqlearn("check", "--json")
    entries = json.loads(result.output)
    assert result.exit_code == 1
    assert [list(entry) for entry in entries] == [["stage", "id", "status", "message"]] * 3
    assert [list(entry.values())[:3] for entry in entries] == [
        [1, "first-job", "passed"],
        [2, "named-tasks", "passed"],
        [3, "many-workers", "failed"],
    ]
    assert "(1) LRANGE jobs" in entries[-1]["message"]
    assert f"and 2 of {len(stages())} stages" in mqlearn("progress").output


def test_check_stops_at_the_stage_that_is_asked_for_and_notes_nothing_outside_a_course():
    Path("other.py").write_text(solution(2), encoding="utf-8")
    result = mqlearn("check", "other.py", "--stage", "2")
    assert result.exit_code == 0
    assert [line.split(".")[0] for line in result.output.splitlines()] == [
        "Stage 1, first-job: passed",
        "Stage 2, named-tasks: passed",
    ]
    assert [path.name for path in Path().iterdir()] == ["other.py"]


@pytest.mark.parametrize(
    ("words", "says"),
    [
        (["check"], "there is no file myqueue.py"),
        (["check", "typo.py"], "there is no file typo.py"),
        (["check", "--stage", "0"], "there is no stage '0'"),
        (["model", "twelve"], "there is no stage 'twelve'"),
        (["hint", "fifo-sned"], "The nearest are: fifo-send"),
        (["hint", "99"], "there is no stage 99"),
        (["model", "1", "--start", "--changes"], "not both"),
    ],
)
def test_a_slip_is_named(words, says):
    result = mqlearn(*words)
    assert result.exit_code != 0
    assert says in result.output


def test_model_prints_the_file_or_its_changes():
    assert mqlearn("model", "pool").output == solution(5)
    assert "+    def work(self):" in mqlearn("model", "5", "--changes").output


def test_hint_takes_a_stage_or_an_exercise(course):
    for typed, name in [("6", 6), ("slow-jobs", 7), (" Fifo send", "fifo-send")]:
        assert mqlearn("hint", typed).output == f"{hint(name)}\n"
    told = " ".join(mqlearn("check", "--stage=6").output.split())
    assert "`mqlearn hint 1` helps. Or join here, with `mqlearn model 5 --start`" in told


@pytest.mark.parametrize("width", [60, 92])
def test_a_failure_fits_the_terminal_and_ends_with_its_headline(width, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(width))
    Path("myqueue.py").write_text(BROKEN["a list that is read and written whole"][2], "utf-8")
    told = mqlearn("check", "--stage=3").output
    assert max(map(len, told.splitlines())) <= width
    assert " ".join(told.split()).endswith(
        "`mqlearn hint 3`. Stage 3, many-workers: failed. This promise broke: With two workers, "
        "each job runs once."
    )
    heading, *rows = told.partition("it broke:\n")[2].partition("These two")[0].splitlines()
    starts = {heading.index(name) for name in ("client", "till", "office")}
    assert {len(row) - len(row.lstrip()) for row in rows} <= starts | {n + 2 for n in starts}


def test_watch_checks_again_at_each_save_of_the_file_or_of_what_it_imports(course):
    parts = MINE.with_name("parts.py")
    saves = [
        (None, "", "not attempted yet"),
        (MINE, "def (", "SyntaxError"),
        (MINE, "from parts import *", "No module named 'parts'"),
        (parts, "def (", "parts.py, line 1"),
        (parts, solution(1), "passed"),
    ]
    watch = ChildProcess([sys.executable, "-m", "mqlearn", "check", "--watch", "--stage=1"])
    try:
        for count, (file, source, says) in enumerate(saves, 1):
            if file:
                file.unlink(missing_ok=True)
                file.write_text(source, encoding="utf-8")
            wait_until(lambda n=count: watch.output().count("Waiting for you to save") == n, 120)
            assert says in watch.output().split("Checking myqueue.py...")[count]
    finally:
        watch.kill()
