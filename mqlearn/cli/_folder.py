"""The learner's working copy of the course."""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from mqlearn._support.course_folder import QUEUE_FILE, RECORD, course_around
from mqlearn._support.shipped import shipped
from mqlearn.cli._pages import MOVED_PAGES, learners_doc, learners_notebook, pointer_to

DEFAULT_FOLDER = "mqlearn-course"
_HAS_RUN = re.compile(rb'"execution_count": ?\d')


@dataclass
class CopyReport:
    added: list[str] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)
    foreign: list[str] = field(default_factory=list)  # a chapter's name, but not copied by us
    starter_added: bool = False


class _Record(dict[str, str]):
    """The edition of each file copied. A line is "v1 <edition> <name>", and none is removed."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / RECORD
        self._path.touch()
        lines = self._path.read_text("utf-8", "replace").splitlines()
        super().__init__({words[2]: words[1] for words in map(str.split, lines) if len(words) == 3})

    def add(self, name: str, edition: str) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(f"v1 {edition} {name}\n")


def default_folder() -> Path:
    """The course that the current folder is in, and otherwise a folder inside the current one."""
    if Path(DEFAULT_FOLDER, RECORD).exists() and not Path(RECORD).exists():
        return Path(DEFAULT_FOLDER)
    return course_around(Path()) or Path(DEFAULT_FOLDER)


def where_to_go_on(folder: Path) -> str:
    """Name the notebook that was run and saved last, or the next one if that is finished."""
    copies = [folder / source.name for source in shipped_notebooks()]
    run = [copy for copy in copies if copy.is_file() and _HAS_RUN.search(copy.read_bytes())]
    last = max(run, key=lambda copy: copy.stat().st_mtime, default=copies[0])
    # Imported here because it loads the simulator, which a plain copy does without.
    from mqlearn.exercises import progress

    return progress(folder)._go_on_from(last.name)


def shipped_notebooks() -> list[Path]:
    return shipped("notebooks/*.ipynb")


def copy_course(folder: Path) -> CopyReport:
    """Add what `folder` lacks. Nothing that the learner has written is ever touched."""
    folder.mkdir(parents=True, exist_ok=True)
    record, report = _Record(folder), CopyReport()
    for source in shipped_notebooks():
        target, edition = folder / source.name, _edition(source)
        if not target.exists():
            _create(target, learners_notebook(source))
            record.add(source.name, edition)
            report.added.append(source.name)
        elif source.name not in record:
            ours = (source.read_bytes(), learners_notebook(source))
            if target.is_dir() or target.read_bytes() not in ours:
                report.foreign.append(source.name)
        elif record[source.name] != edition:
            report.outdated.append(source.name)
    _copy_docs(folder, record, report)
    if not os.path.lexists(folder / QUEUE_FILE):
        (starter,) = shipped(f"notebooks/{QUEUE_FILE}")
        _create(folder / QUEUE_FILE, starter.read_bytes())
        report.starter_added = True
    return report


def _copy_docs(folder: Path, record: _Record, report: CopyReport) -> None:
    """The docs describe the installed package, so a page that is as we left it is replaced."""
    if (folder / "docs").is_file():
        report.foreign.append("docs")
        return
    (folder / "docs").mkdir(exist_ok=True)
    pages = {f"docs/{source.name}": learners_doc(source) for source in shipped("docs/*.md")}
    pages |= {name: pointer_to(link) for name, link in MOVED_PAGES.items() if name in record}
    for name, page in pages.items():
        target = folder / name
        if target.exists():
            present = _fingerprint(target.read_bytes()) if target.is_file() else "a folder"
            if _fingerprint(page) in (present, record.get(name)):
                continue
            if present != record.get(name):
                (report.outdated if name in record else report.foreign).append(name)
                continue
            target.unlink()
        _create(target, page)
        record.add(name, _fingerprint(page))


def _create(path: Path, content: bytes) -> None:
    file = path.open("xb")
    try:
        with file:
            file.write(content)
    except BaseException:
        path.unlink()  # or the next run would take half a file for the learner's work
        raise


def _edition(notebook: Path) -> str:
    """Fingerprint the cells' text alone, so that fresh saved outputs are not a new version."""
    cells = json.loads(notebook.read_bytes())["cells"]
    return _fingerprint(json.dumps([cell["source"] for cell in cells]).encode())


def _fingerprint(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
