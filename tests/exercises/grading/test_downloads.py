"""Whose each file is, in what a platform or a teacher has packed."""

import json
import zipfile
from pathlib import Path

import pytest

from mqlearn.exercises._grading import files
from mqlearn.exercises._grading.files import Unreadable
from tests.exercises.grading.helpers import cells, hand_in, submissions, zipped

WORK = json.dumps(cells("check('fifo-send', send)"))
OTHER_WORK = json.dumps(cells("check('warm-up', total)"))


def found(source="class"):
    return {
        (one.student.name, one.student.id, one.student.late): list(map(str, one.names))
        for one in submissions(source)
    }


CANVAS = {
    "leeann_41_900_07.ipynb": WORK,
    "leeann_41_901_myqueue-1.py": "",
    "leeann_42_902_2026_10_07.ipynb": WORK,
    "delapeñazoë_LATE_7_903_my work.ipynb": WORK,
    "o_neill_8_text.html": "",
    "LATE_anon_x7Qe1_904_07.ipynb": WORK,
}
FROM_CANVAS = {
    ("leeann", "41", False): ["07.ipynb", "myqueue-1.py"],
    ("leeann", "42", False): ["2026_10_07.ipynb"],
    ("delapeñazoë", "7", True): ["my work.ipynb"],
    ("o_neill", "8", False): ["text.html"],
    ("anon_x7Qe1", "anon_x7Qe1", True): ["07.ipynb"],
}
MOODLE = {
    "Ann Lee_41_assignsubmission_file/07.ipynb": WORK,
    "Ann Lee_41_assignsubmission_onlinetext/onlinetext.html": "",
    "Zoë O'Neill_7_assignsubmission_file_/week 7/a.ipynb": WORK,
    "Bo 2_8_assignsubmission_file_07_final.ipynb": WORK,
}
FROM_MOODLE = {
    ("Ann Lee", "41", None): ["07.ipynb", "onlinetext.html"],
    ("Zoë O'Neill", "7", None): ["week 7/a.ipynb"],
    ("Bo 2", "8", None): ["07_final.ipynb"],
}
TIDY = {"ann.ipynb": WORK, "bo/07.ipynb.txt": WORK}
FROM_TIDY = {("ann", "", None): ["ann.ipynb"], ("bo", "", None): ["07.ipynb.txt"]}


@pytest.mark.parametrize("wrapping", ["", "submissions/", "week 7/submissions/"])
@pytest.mark.parametrize(
    ("download", "expected"), [(CANVAS, FROM_CANVAS), (MOODLE, FROM_MOODLE), (TIDY, FROM_TIDY)]
)
def test_a_download_reads_the_same_zipped_or_not(download, expected, wrapping):
    download = {wrapping + name: content for name, content in download.items()}
    zipped("alone/submissions.zip", download | {"__MACOSX/._x.ipynb": ""})
    for name, content in download.items():
        hand_in(name, content)
    assert found() == found("alone/submissions.zip") == found("alone") == expected


def test_the_zip_beside_its_own_contents_is_no_student():
    zipped("class/submissions.zip", CANVAS)
    for name, content in CANVAS.items():
        hand_in(f"submissions/{name}", content)
    assert found() == FROM_CANVAS


@pytest.mark.parametrize(
    "theirs",
    [
        {"a.ipynb": WORK, "b.ipynb": OTHER_WORK},
        {"myqueue.py": "", "attempt 2/myqueue.py": ""},
        {"course/myqueue.py": ""},
    ],
)
def test_a_class_of_one_is_not_taken_for_a_wrapping_folder(theirs):
    for name, content in theirs.items():
        hand_in(f"ann/{name}", content)
    assert found() == {("ann", "", None): list(theirs)}


def test_a_students_own_zip_is_opened():
    own = zipped(
        "own.zip", {"work\\\\07.ipynb": WORK, "env/lib/site-packages/x.py": ""}
    ).read_bytes()
    zipped("all.zip", {"leeann_41_9_work.zip": own, "bo.zip": own, "cy.zip": "PK"})
    assert found("all.zip") == {
        ("bo", "", None): ["work/07.ipynb"],
        ("cy", "", None): ["cy.zip"],
        ("leeann", "41", False): ["work.zip/work/07.ipynb"],
    }
    assert "is no zip, or is damaged" in str(submissions("all.zip")[1].unopened)


def test_a_name_that_macos_packed_keeps_its_accents():
    archive = zipped("all.zip", {"ZoXX.ipynb": WORK})
    archive.write_bytes(archive.read_bytes().replace(b"ZoXX", "Zoë".encode()))
    assert found("all.zip") == {("Zoë", "", None): ["Zoë.ipynb"]}


def test_no_name_in_a_zip_says_where_to_write(tmp_path):
    names = ["ann/../../../out.py", f"ann/{tmp_path}/out.py", "ann/C:/out.py", "ann/..\\out.py"]
    zipped("all.zip", dict.fromkeys([*names, "ann/a.ipynb"], ""))
    [ann] = submissions("all.zip")
    ann.copy_into(Path("a/b/c/scratch"), ann.notebooks[0])
    copies = list(tmp_path.rglob("out.py"))
    assert len(copies) == 3
    assert all(copy.is_relative_to(tmp_path / "a/b/c/scratch") for copy in copies)


@pytest.mark.parametrize(
    ("count", "size", "says"), [(4, 0, "limit of 3 files"), (2, 600_000, "limit of 1 MB")]
)
def test_past_a_limit_nothing_is_unpacked(monkeypatch, count, size, says):
    big = zipped("big.zip", {f"{n}.ipynb": "0" * size for n in range(count)})
    zipped("all.zip", {"ann.zip": big.read_bytes(), "bo.ipynb": WORK})
    for limits in ("_DOWNLOAD_LIMITS", "_STUDENTS_LIMITS"):
        monkeypatch.setattr(files, limits, (3, 1_000_000))
    ann, bo = submissions("all.zip")
    assert says in str(ann.unopened)
    assert bo.notebooks
    monkeypatch.delattr(zipfile.ZipFile, "open")
    with pytest.raises(Unreadable, match=says):
        submissions("big.zip")
