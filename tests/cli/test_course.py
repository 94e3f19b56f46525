import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from mqlearn.cli import _course, _folder, main
from mqlearn.exercises import check, progress
from mqlearn.exercises._progress import record_solved

COURSE = Path("mqlearn-course")


def mqlearn(*args):
    return CliRunner().invoke(main, args, catch_exceptions=False)


@pytest.fixture
def shipped(tmp_path_factory, monkeypatch):
    """A course of two small notebooks, which a test can revise."""
    folder = tmp_path_factory.mktemp("shipped")

    def ship(name, source, outputs=()):
        cells = [{"cell_type": "code", "source": [source], "outputs": list(outputs)}]
        (folder / name).write_text(json.dumps({"cells": cells}))

    ship("01.ipynb", "one")
    ship("02.ipynb", "two")
    monkeypatch.setattr(_folder, "shipped_notebooks", lambda: sorted(folder.iterdir()))
    return ship


def test_the_whole_course_is_copied_directly_into_the_folder():
    assert mqlearn("lab", "my class/week 1", "--copy-only").exit_code == 0
    names = sorted(path.name for path in Path("my class/week 1").glob("[!.]*"))
    assert names == [*(path.name for path in _folder.shipped_notebooks()), "docs", "myqueue.py"]
    assert names[0] == "00-start-here.ipynb"


def test_a_second_run_adds_what_is_missing_and_overwrites_nothing(shipped):
    mqlearn("lab", "--copy-only")
    (COURSE / "01.ipynb").write_text("my answers")
    (COURSE / "02.ipynb").unlink()
    output = mqlearn("lab", "--copy-only").output
    assert (COURSE / "01.ipynb").read_text() == "my answers"
    assert (COURSE / "02.ipynb").exists()
    assert "newer" not in output


def test_a_revised_chapter_is_named_until_the_learner_takes_it(shipped):
    mqlearn("lab", "--copy-only")
    shipped("01.ipynb", "one, revised")
    shipped("02.ipynb", "two", outputs=["run again"])
    output = mqlearn("lab", "--copy-only").output
    assert "01.ipynb has a newer version" in output
    assert "02.ipynb" not in output
    (COURSE / "01.ipynb").rename(COURSE / "mine.ipynb")
    mqlearn("lab", "--copy-only")
    assert "revised" in (COURSE / "01.ipynb").read_text()
    assert "newer" not in mqlearn("lab", "--copy-only").output


def test_a_damaged_record_costs_no_work(shipped):
    mqlearn("lab", "--copy-only")
    (COURSE / ".mqlearn-copies").write_bytes(b"\xff junk")
    (COURSE / "01.ipynb").write_text("my answers")
    assert "01.ipynb was already there" in mqlearn("lab", "--copy-only").output
    assert (COURSE / "01.ipynb").read_text() == "my answers"


def test_inside_a_course_folder_no_second_one_is_made(shipped, monkeypatch):
    mqlearn("lab", "--copy-only")
    for inside in (COURSE, "docs"):
        monkeypatch.chdir(inside)
        mqlearn("lab", "--copy-only")
        assert not COURSE.exists()


def test_a_folder_that_cannot_be_made_is_named():
    Path("notes").write_text("")
    result = mqlearn("lab", "notes/course", "--copy-only")
    assert (result.exit_code, "cannot copy the course into" in result.output) == (1, True)


def test_without_the_course_extra_it_says_what_to_install(shipped, monkeypatch):
    monkeypatch.setattr(_course, "find_spec", lambda module: None)
    result = mqlearn("lab")
    assert (result.exit_code, 'pip install ".[course]"' in result.output) == (1, True)


def test_progress_prints_what_a_notebook_shows(monkeypatch):
    COURSE.mkdir()
    with monkeypatch.context() as inside:
        inside.chdir(COURSE)
        check("warm-up", sum)
        first, *rest = str(progress()).splitlines()
        expected = [first, f"To open the course, run `mqlearn lab` in {Path.cwd()}", *rest]
        assert mqlearn("progress").output.splitlines() == expected
    for arguments in ([], [str(COURSE)]):
        assert mqlearn("progress", *arguments).output.splitlines() == expected
    assert expected[3].startswith("1 of ")


def test_lab_opens_where_the_learner_stopped(monkeypatch):
    def save(chapter, when, run=True):
        (copy,) = COURSE.glob(f"{chapter:02}-*")
        if run:
            copy.write_bytes(copy.read_bytes().replace(b'count": null', b'count": 1', 1))
        os.utime(copy, (when, when))

    def opens():
        return int(_folder.where_to_go_on(COURSE)[:2])

    mqlearn("lab", "--copy-only")
    assert opens() == 0
    save(0, when=100)
    assert opens() == 0
    record_solved("warm-up", COURSE)
    assert opens() == 1
    save(7, when=200)
    save(3, when=300)
    save(12, when=400, run=False)  # as when an upgrade has just added it
    assert opens() == 3
    (COURSE / "mqlearn-progress.json").write_text("{")
    assert opens() == 3


def test_progress_names_a_problem():
    assert "no folder" in mqlearn("progress", "nowhere").output
    Path("mqlearn-progress.json").write_text("{")
    result = mqlearn("progress")
    assert (result.exit_code, "damaged" in result.output) == (1, True)


def test_progress_says_when_there_is_no_course(monkeypatch):
    for arguments in ([], ["."]):
        result = mqlearn("progress", *arguments)
        assert (result.exit_code, "there is no course in" in result.output) == (1, True)
    mqlearn("lab", "--copy-only")
    monkeypatch.chdir(COURSE / "docs")
    assert mqlearn("progress").output.startswith("Next: the exercise warm-up")


def test_every_link_in_the_copy_leads_to_a_file_in_it():
    mqlearn("lab", "--copy-only")
    links = [
        page.parent / link
        for page in [*COURSE.glob("*.ipynb"), *COURSE.glob("docs/*")]
        for link in re.findall(r"\]\((?!http)([\w./-]+)[#)]", page.read_text(encoding="utf-8"))
    ]
    assert COURSE / "docs" / "glossary.md" in links
    assert [link for link in links if not link.is_file()] == []
    assert all(link.resolve().is_relative_to(COURSE.resolve()) for link in links)


def test_a_page_of_the_docs_is_kept_up_to_date_unless_the_learner_wrote_in_it(monkeypatch):
    mqlearn("lab", "--copy-only")
    (COURSE / "docs" / "glossary.md").write_text("my notes")
    assert "glossary" not in mqlearn("lab", "--copy-only").output
    monkeypatch.setattr(_folder, "learners_doc", lambda source: b"revised")
    assert "docs/glossary.md has a newer version" in mqlearn("lab", "--copy-only").output
    assert (COURSE / "docs" / "glossary.md").read_text() == "my notes"
    assert (COURSE / "docs" / "set-up.md").read_text() == "revised"


def test_the_learners_own_docs_are_left_alone():
    (COURSE / "docs").mkdir(parents=True)
    (COURSE / "docs" / "glossary.md").write_text("mine")
    assert "docs/glossary.md was already there" in mqlearn("lab", "--copy-only").output
    assert (COURSE / "docs" / "glossary.md").read_text() == "mine"


@pytest.mark.parametrize(("name", "status"), [("redis.py", 1), ("queue.py", 1), ("turtle.py", 0)])
def test_a_file_with_a_librarys_name_is_named(name, status, shipped):
    mqlearn("lab", "--copy-only")
    (COURSE / name).write_text("x = 1")
    assert f"Your file {name}" in mqlearn("lab", "--copy-only").output
    command = [sys.executable, "-c", "import mqlearn"]
    result = subprocess.run(command, cwd=COURSE, capture_output=True, text=True)
    assert (result.returncode, f"Your file {name}" in result.stderr) == (status, True)
