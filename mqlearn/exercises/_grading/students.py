"""Work out whose each file is, from the names that Canvas, Moodle or the teacher gave them."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path, PurePosixPath

from mqlearn._support.text import printable
from mqlearn.exercises._exercise import listed
from mqlearn.exercises._grading.files import Files, Lister, Unreadable
from mqlearn.exercises._grading.handed_in import NOTEBOOK, Student, Submission, read_cells
from mqlearn.exercises._grading.lessons import chapters_in

_PLATFORMS = {
    # "Ann Lee_41_assignsubmission_file" is a folder, or goes on with "_" and the file's own name.
    "Moodle": r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z]*_?(?P<file>.*)",
    # "leeann_LATE_41_977_work.ipynb", where 977 is the file's number. Typed text has no number.
    "Canvas": r"(?:(?P<name>[^\WA-Z]*?)_)??(?P<late>LATE_)?(?P<id>\d+|anon_[^\W_]+)_"
    r"(?:\d+_|(?=(?:text|link)\.html$))(?P<file>.+)",
}


def find_submissions(
    source: Path, scratch: Path, own: list[Path]
) -> tuple[list[Submission], list[str]]:
    """Return the submissions, and remarks for the teacher. `own` are the grader's own files."""
    lister, remarks = Lister(scratch, own), []
    found, strays = _by_student(lister.files_in(source))
    while len(found) == 1 and (inside := _class_inside(found[0])):
        remarks.append(f"{found[0].student.name} holds the class, and is no student.")
        found, strays = inside[0], strays + inside[1]
    for one in found:
        one.unopened = {n: lister.unopened[f] for n, f in one.files.items() if f in lister.unopened}
    if strays:
        remarks.append(f"Left out, as no student's notebook, folder or zip: {listed(strays, 20)}.")
    return found, remarks


def _by_student(files: Files) -> tuple[list[Submission], list[str]]:
    found: dict[tuple[str, str], Submission] = {}
    strays = []
    for name, file in sorted(files.items()):
        top, *rest = name.parts
        student, own_name = _read_name(top, is_folder=bool(rest) or file.is_dir())
        unzipped_too = top.lower().endswith(".zip") and PurePosixPath(top[:-4]) in files
        if student is None or unzipped_too:
            strays += [] if rest else [top]
            continue
        one = found.setdefault((student.name, student.id), Submission(student))
        if own_name or rest:
            path = PurePosixPath(own_name, *rest)
            while path in one.files and not file.is_dir():  # Canvas lets two files share a name
                path = path.with_stem(f"{path.stem} (again)")
            one.files[path] = file
    return sorted(found.values(), key=lambda one: one.student.order), strays


def _read_name(top: str, is_folder: bool) -> tuple[Student | None, str]:
    """Return whose this file or folder is, and the name that it has among their files."""
    for platform, pattern in _PLATFORMS.items():
        if found := re.fullmatch(pattern, top):
            late = bool(found["late"]) if platform == "Canvas" else None
            name = printable(found["name"] or found["id"])
            return Student(name, found["id"], late, platform), found["file"].lstrip(".")
    if top.lower().endswith(".zip"):
        return Student(printable(top[:-4])), "" if is_folder else top
    if is_folder:
        return Student(printable(top)), ""
    return (Student(printable(found[1])) if (found := NOTEBOOK.fullmatch(top)) else None), top


def _class_inside(only: Submission) -> tuple[list[Submission], list[str]] | None:
    """A lone folder is the class if a platform named its parts, or several hold the same work."""
    found, strays = _by_student(only.files)
    if only.student.platform:
        return None
    if any(one.student.platform for one in found):
        return found, strays
    if any(len(name.parts) == 1 for name in only.queues):
        return None
    if len(found) == 1 and found[0].files != only.files:
        return (found, strays) if _class_inside(found[0]) else None  # a folder in a folder
    work = Counter(part for one in found for part in _work_in(one))
    return (found, strays) if max(work.values(), default=0) > 1 else None


def _work_in(one: Submission) -> set[object]:
    work: set[object] = {"queue"} if one.queues else set()
    for name in one.notebooks:
        with suppress(Unreadable):
            work |= chapters_in(read_cells(one.files[name])) or {"no chapter"}
    return work
