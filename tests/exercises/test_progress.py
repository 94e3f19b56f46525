import json
from pathlib import Path

import pytest

from mqlearn.exercises import catalog, check, progress

FILE = Path("mqlearn-progress.json")
VERSION_1 = '{\n  "version": 1,\n  "solved": [\n    "fifo-send"\n  ]\n}\n'


def test_only_passes_are_noted_and_a_later_failure_takes_none_away():
    check("warm-up", max)
    assert not FILE.exists()
    check("warm-up", sum)
    check("warm-up", max)
    assert progress().solved == ["warm-up"]
    assert "Chapter  0    1/1\n" in str(progress())
    assert [path.name for path in Path().iterdir()] == [FILE.name]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_version_1_file_opens_however_an_editor_saved_it(encoding):
    FILE.write_text(VERSION_1, encoding=encoding, newline="\r\n")
    check("warm-up", sum)
    assert progress().solved == ["warm-up", "fifo-send"]


def test_what_this_version_does_not_know_is_kept():
    FILE.write_text('{"version": 1, "solved": ["from-the-future"], "name": "x"}')
    check("warm-up", sum)
    expected = {"version": 1, "solved": ["from-the-future", "warm-up"], "name": "x"}
    assert json.loads(FILE.read_text()) == expected


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b"", "damaged"),
        (b'{"version": 1, "sol', "damaged"),
        (b"\xff\x00\xfe", "damaged"),
        (b'{"version": 1, "solved": "fifo-send"}', "damaged"),
        (b'{"version": 2}', "newer mqlearn"),
    ],
)
def test_a_file_that_cannot_be_used_is_reported_and_left_alone(content, says):
    FILE.write_bytes(content)
    verdict = check("warm-up", sum)
    assert verdict.passed
    assert says in verdict.message
    assert says in str(progress())
    assert FILE.read_bytes() == content


def test_a_read_only_file_is_not_replaced():
    FILE.write_text(VERSION_1)
    FILE.chmod(0o444)
    verdict = check("warm-up", sum)
    assert (verdict.passed, "read-only" in verdict.message) == (True, True)
    assert progress().solved == ["fifo-send"]


def test_a_failed_write_leaves_the_old_record(monkeypatch):
    def disk_full(self, text, **options):
        self.write_bytes(text[:5].encode())
        raise OSError(28, "No space left on device")

    FILE.write_text(VERSION_1)
    monkeypatch.setattr(Path, "write_text", disk_full)
    assert "No space left" in check("warm-up", sum).message
    assert [path.read_text() for path in Path().iterdir()] == [VERSION_1]


@pytest.mark.parametrize("elsewhere", ["course/data/raw", "outside"])
def test_progress_stays_with_the_course_after_a_chdir(elsewhere, tmp_path, monkeypatch):
    course = tmp_path / "course"
    (course / "data" / "raw").mkdir(parents=True)
    (tmp_path / "outside").mkdir()
    (course / ".mqlearn-copies").touch()
    (course / FILE).write_text(VERSION_1)
    monkeypatch.setattr("mqlearn.exercises._progress._imported_in", course)
    monkeypatch.chdir(elsewhere)
    check("warm-up", sum)
    assert progress().solved == progress(course / "data").solved == ["warm-up", "fifo-send"]
    assert list(tmp_path.rglob(FILE.name)) == [course / FILE]


def after_passing(*ids):
    FILE.write_text(json.dumps({"version": 1, "solved": ids}))
    return str(progress()).splitlines()


def test_it_opens_with_the_first_thing_left_after_the_latest_pass():
    assert after_passing()[0] == "Next: the exercise warm-up, in 00-start-here.ipynb"
    *first, homework = progress().chapters[1]
    assert after_passing("warm-up")[0].startswith(f"Next: the exercise {first[0]}, in 01-")
    assert after_passing(*first)[0].startswith("Next: stage 1 of your own queue, in 01-")
    assert ", in 02-" in after_passing(*first, "first-job")[0]
    assert ", in 07-" in after_passing("warm-up", next(iter(progress().chapters[7])))[0]
    everything = [*catalog(), *progress().stages]
    assert after_passing(*everything)[0].startswith("Nothing is left")
    everything.remove(homework)
    assert after_passing(*everything)[0].startswith(f"Next: the homework {homework}, in 01-")


def test_a_chapter_has_one_line_which_names_what_is_left_once_it_is_begun():
    lines = [line for line in after_passing("fifo-send", "first-job") if line.startswith("Chapter")]
    assert len(lines) == len(progress().chapters)
    assert "[x] stage 1  left: drain-the-queue, " in lines[1]
    assert lines[2].endswith("[ ] stage 3")
