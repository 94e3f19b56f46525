"""Tell the learner's own lines in a traceback from those of libraries."""

import functools
import os
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from types import CodeType

OUR_MODULES = ("mqlearn.", "mqlearn_chapters.")
PACKAGE, CHAPTERS = (f"{Path(__file__).parents[2] / name[:-1]}{os.sep}" for name in OUR_MODULES)
_LIBRARIES = (
    *map(sysconfig.get_path, ("stdlib", "purelib", "platlib")),
    PACKAGE,
    CHAPTERS,
    "<frozen",
    "lupa/",  # the Lua inside fakeredis, which is compiled and has no full path
)


def is_own(filename: str) -> bool:
    # A library may also be installed for the user or the system, outside this environment.
    return not filename.startswith(_LIBRARIES) and f"-packages{os.sep}" not in filename


@functools.cache
def in_a_library(filename: str) -> str:
    """Return a file's name within an installed library, such as "rq/queue.py", or else "".

    mqlearn does not count, and nor does the part of redis-py that only passes commands on.
    """
    _, installed, name = filename.replace(os.sep, "/").rpartition("-packages/")
    is_plumbing = name.startswith(("redis/", "fakeredis/")) and not name.endswith("/lock.py")
    is_ours = filename.startswith((PACKAGE, CHAPTERS))
    return name if installed and not (is_plumbing or is_ours) else ""


def own_frames(stack: traceback.StackSummary) -> list[traceback.FrameSummary]:
    """Return the frames that belong to no library, innermost first. mqlearn is a library too."""
    return [frame for frame in reversed(stack) if is_own(frame.filename)]


def own_frames_of(error: BaseException) -> list[traceback.FrameSummary]:
    return own_frames(traceback.extract_tb(error.__traceback__))


def code_in(code: CodeType) -> Iterator[CodeType]:
    """Yield `code`, and that of each function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_in(constant)
