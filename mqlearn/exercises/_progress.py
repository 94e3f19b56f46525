"""Which exercises and stages are passed. The record is one small JSON file in the course folder."""

import json
import stat
import threading
import uuid
from pathlib import Path
from typing import Any

from mqlearn._support.catalog import stages
from mqlearn._support.course_folder import course_around, course_inside
from mqlearn._support.notebook import shell
from mqlearn.exercises._ids import ADDED, by_chapter
from mqlearn.exercises._progress_report import Progress

FILE_NAME = "mqlearn-progress.json"
_VERSION = 1
_saving = threading.Lock()
_imported_in = Path().resolve()


class ProgressError(Exception):
    """The file cannot be read or written. It has been left as it was."""


def progress(folder: str | Path = ".") -> Progress:
    """Return what is passed in the course that `folder` is in. A notebook shows it."""
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise NotADirectoryError(f"there is no folder {folder}")
    folder = own_folder() if folder == Path() else progress_folder_of(folder) or folder
    try:
        solved, problem = _read(folder / FILE_NAME)["solved"], None
    except ProgressError as error:
        solved, problem = [], str(error)
    chapters = {n: {e.id: e.id in solved for e in exercises} for n, exercises in by_chapter()}
    passed = {stage.id: stage.id in solved for stage in stages()}
    added = {e.id: e.id in solved for e in ADDED.values()}
    report = Progress(chapters, problem, passed, added, tuple(solved))
    report._ipython_display_()
    return report


def progress_folder_of(folder: Path) -> Path | None:
    """Return where progress made in `folder` is kept, if there is such a place yet."""
    return folder.resolve() if (folder / FILE_NAME).exists() else course_around(folder)


def own_folder() -> Path:
    """Return where this program keeps its progress, wherever `os.chdir` has taken it since."""
    if notebook := shell():
        start = Path(notebook.starting_dir)
        # VS Code starts a kernel in whichever folder it has open, and says where the notebook is.
        file = Path(notebook.user_ns.get("__vsc_ipynb_file__", start))
        found = progress_folder_of(start) or course_around(file) or course_around(Path())
        return found or course_inside(start) or start
    here = Path()
    return progress_folder_of(here) or course_around(_imported_in) or course_inside(here) or here


def record_solved(exercise_id: str, folder: Path | None = None) -> None:
    record("solved", exercise_id, folder or own_folder())


def record(heading: str, id: str, folder: Path) -> None:
    """Add `id` to one of the file's lists."""
    with _saving:
        whole = _read(folder / FILE_NAME)
        if id not in (ids := _list_in(whole, heading)):
            _write(folder / FILE_NAME, whole | {heading: [*ids, id]})


def noted(folder: Path, heading: str) -> list[str]:
    """Return one of the file's lists, or an empty one if it cannot be read."""
    try:
        return _list_in(_read(folder / FILE_NAME), heading)
    except ProgressError:
        return []


def _list_in(whole: dict[str, Any], heading: str) -> list[str]:
    ids = whole.get(heading)
    return ids if isinstance(ids, list) else []


def _read(path: Path) -> dict[str, Any]:
    damaged = f"{FILE_NAME} is damaged. Mend it, or move it away to start a new one."
    try:
        record = json.loads(path.read_bytes())
    except FileNotFoundError:
        return {"version": _VERSION, "solved": []}
    except OSError as error:
        raise ProgressError(f"cannot read {FILE_NAME} ({error.strerror}).") from error
    except (ValueError, RecursionError) as error:
        raise ProgressError(damaged) from error
    match record:
        case {"version": int(version)} if version > _VERSION:
            raise ProgressError(f"a newer mqlearn wrote {FILE_NAME}. Upgrade mqlearn to use it.")
        case {"version": 1, "solved": list(solved)} if all(isinstance(id, str) for id in solved):
            return dict(record)
    raise ProgressError(damaged)


def _write(path: Path, record: dict[str, Any]) -> None:
    # Write a new file and rename it, so that a crash leaves either the old record or the new.
    draft = path.with_name(f"{FILE_NAME}.{uuid.uuid4().hex}")
    try:
        # A rename would replace a read-only file without complaint.
        if path.exists() and not path.stat().st_mode & stat.S_IWUSR:
            raise ProgressError(f"{FILE_NAME} is read-only.")
        try:
            draft.write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ProgressError(f"cannot write {FILE_NAME} ({error.strerror}).") from error
