"""Stand-ins that notice when actors share a file. Its use is no step, and no run resets it."""

import builtins
import io
import os
import sqlite3
import traceback
from typing import Any

from mqlearn.lab._simulator.errors import NoVerdict
from mqlearn.lab._simulator.stand_ins.registry import stands_in_for
from mqlearn.lab._simulator.thread import Thread

_OWN_FILES = (
    "logging",
    "logging.handlers",
    "tempfile",
)  # these modules look only at files of their own


def _note(thread: Thread, file: Any, reads: bool, writes: bool) -> None:
    """A file is fine if it is only written, only read, or used by one thread in one run."""
    world, is_a_path = thread.scheduler.world, isinstance(file, str | bytes | os.PathLike)
    if not (is_a_path and thread.scheduler.watches_files) or thread.unwinding:
        return
    path, callers = os.path.abspath(os.fsdecode(file)), traceback.walk_stack(None)
    if any(frame.f_globals.get("__name__") in _OWN_FILES for frame, _ in callers):
        return
    readers, writers = world.files.setdefault(path, (set(), set()))
    user = world.runs, thread.id
    readers |= {user} if reads else set()
    writers |= {user} if writes else set()
    if readers and writers and len(readers | writers) > 1:
        why = f"it keeps state in the file {os.path.basename(path)}, which the test cannot follow"
        thread.abort_run(NoVerdict(f"{why}. Keep that in Redis, in a variable or in `db`"))


@stands_in_for(builtins, "open")
@stands_in_for(io, "open")
def _open(thread: Thread, original: Any, file: Any, mode: str = "r", *args: Any, **how: Any) -> Any:
    _note(thread, file, reads=bool({*"rx+"} & {*mode}), writes=bool({*"wax+"} & {*mode}))
    return original(file, mode, *args, **how)


@stands_in_for(os, "open")
def _os_open(thread: Thread, original: Any, path: Any, flags: int, *args: Any, **how: Any) -> Any:
    writes = bool(flags & (os.O_WRONLY | os.O_RDWR | os.O_CREAT))
    _note(thread, path, reads=bool(flags & os.O_EXCL or not flags & os.O_WRONLY), writes=writes)
    return original(path, flags, *args, **how)


@stands_in_for(os, "stat", "remove", "unlink", "rmdir", "rename", "replace")
@stands_in_for(sqlite3, "connect")
def _use(thread: Thread, original: Any, *args: Any, **how: Any) -> Any:
    for file in [*args[:2], how.get("database")]:
        # `rmtree` names each file from inside its folder.
        if file not in (":memory:", "") and how.get("dir_fd") is None:
            _note(thread, file, reads=True, writes=original.__name__ != "stat")
    return original(*args, **how)


@stands_in_for(os, "mkdir")
def _mkdir(thread: Thread, original: Any, path: Any, *args: Any, **how: Any) -> None:
    original(path, *args, **how)  # first, because a folder that was there is not changed
    _note(thread, path, reads=True, writes=True)
