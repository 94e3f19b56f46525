"""The learner's course folder: how to find it, and the files in it that would break Python."""

import sys
import warnings
from importlib.util import find_spec
from pathlib import Path

# The record of what `mqlearn lab` copied. A folder that has one is a course folder.
RECORD = ".mqlearn-copies"
QUEUE_FILE = "myqueue.py"  # the learner's own queue
# The first line of a folded cell, which is all of it that JupyterLab shows.
OVER_A_FIGURE = "# Run this cell to draw a figure. It is folded, so its title spoils nothing.\n"
_NEEDED = ("queue", "redis", "fakeredis")  # no chapter can run without these
_LIBRARIES = {*_NEEDED, "matplotlib", "numpy", "simpy", "httpx", "bs4", "ipywidgets"}
_LIBRARIES |= {"mqlearn", "mqlearn_chapters"}


def course_around(folder: Path) -> Path | None:
    """Return the course folder that `folder` is, or is inside."""
    folder = folder.resolve()
    return next((f for f in (folder, *folder.parents) if (f / RECORD).is_file()), None)


def course_inside(folder: Path) -> Path | None:
    """Return the course folder that is directly inside `folder`, if there is just one."""
    courses = [record.parent.resolve() for record in folder.glob(f"*/{RECORD}")]
    return courses[0] if len(courses) == 1 else None


def shadow_warnings(folder: Path) -> list[str]:
    """Name each file in `folder` that Python could import in place of a library."""
    taken = _LIBRARIES | sys.stdlib_module_names
    return [_rename(path) for path in sorted(folder.glob("*.py")) if path.stem in taken]


def report_shadows() -> None:
    """Name such a file now, before it causes an error that names something else."""
    for name in _NEEDED:
        if (path := Path(f"{name}.py")).is_file():
            found = find_spec(name)
            if found and found.origin and path.samefile(found.origin):
                raise ImportError(_rename(path.absolute()))
    if Path(RECORD).is_file():
        for warning in shadow_warnings(Path.cwd()):
            warnings.warn(warning, stacklevel=3)


def _rename(path: Path) -> str:
    return (
        f"Your file {path.name}, in {path.parent}, has the name of the library `{path.stem}`, and "
        f"Python can import only one of the two. Rename it, say to my_{path.name}, and restart "
        "the kernel."
    )
