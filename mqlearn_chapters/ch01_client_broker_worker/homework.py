"""Chapter 1's homework: a broker that keeps its messages as files."""

import os
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

from mqlearn._support.frames import is_own
from mqlearn._support.time_limit import shielded
from mqlearn.exercises import Exercise, Run
from mqlearn.exercises.kit import listed
from mqlearn.lab._simulator.snapshot import Snapshot

_MOST_MESSAGES = 1500
_AWKWARD = ["7,2", "7,2", "", " Two: Words ", "a/b", "one\ntwo\n", "one\r\ntwo\r", "Zoë, 5 €, 茶"]
_CLOCKS = {"time", "monotonic", "perf_counter", "now", "utcnow", "today"}


class _Folder:
    """A folder with a client and a worker. Each message that comes out is checked."""

    def __init__(self, answer: Any, run: Run, path: Path) -> None:
        path.mkdir()
        self.answer, self.run, self.path = answer, run, path
        self.waiting = deque[str]()
        self.client, self.worker = answer(path), answer(path)

    def files(self) -> list[Path]:
        return sorted(path for path in self.path.rglob("*") if path.is_file())

    def send(self, messages: Iterable[str]) -> None:
        for message in messages:
            self.client.send(message)
            self.waiting.append(message)

    def receive(self, times: int, story: str) -> None:
        due = [self.waiting.popleft() if self.waiting else None for _ in range(times)]
        got = [self.worker.receive() for _ in due]
        self.run.expect(
            got == due,
            f"{story} The worker's broker received {listed(map(repr, got), 13)}; "
            f"it should have been {listed(map(repr, due), 13)}.",
        )

    def empty(self, story: str) -> None:
        self.receive(len(self.waiting) + 1, story)


def _jobs(first: int, last: int) -> list[str]:
    return [f"job {number}" for number in range(first, last + 1)]


@contextmanager
def _with_no_clock(run: Run) -> Iterator[None]:
    """Names from a clock go wrong only now and then, so look for the call itself."""
    calls: list[str] = []

    def note(frame: FrameType, event: str, called: Any) -> None:
        is_a_clock = event == "c_call" and called.__name__.removesuffix("_ns") in _CLOCKS
        if is_a_clock and is_own(frame.f_code.co_filename):
            calls.append(f"Your `{frame.f_code.co_name}` reads a clock, with `{called.__name__}`.")

    sys.setprofile(note)
    try:
        yield
    finally:
        sys.setprofile(None)
        for call in calls:
            run.expect(False, f"{call} A clock can give two sends the same time, or be set back.")


def _restart_both(folder: _Folder, memory: Snapshot) -> None:
    memory.restore()
    folder.client, folder.worker = folder.answer(folder.path), folder.answer(folder.path)


def _share_only_the_folder(folder: _Folder, memory: Snapshot) -> None:
    folder.send("abc")
    folder.receive(1, "Sent a, b, c.")
    folder.send("d")
    folder.receive(1, "Sent a, b, c, received one, and sent d.")
    folder.send("e")
    folder.empty("Sent a, b, c, received one, sent d, received one, and sent e.")

    folder.send("fgh")
    folder.receive(1, "The folder was emptied, and then f, g, h were sent.")
    _restart_both(folder, memory)
    folder.send("ij")
    folder.empty("g and h were waiting. Both programs restarted, and the client sent i, j.")

    clients = [folder.client, folder.answer(folder.path)]
    for turn, message in enumerate("klmn"):
        folder.client = clients[turn % 2]
        folder.send(message)
    workers = [folder.worker, folder.answer(folder.path)]
    for turn in range(5):
        folder.worker = workers[turn % 2]
        folder.receive(1, "Two clients took turns to send k, l, m, n, and two workers to receive.")


def _copy_back_in_reverse(folder: _Folder) -> None:
    """Only names and contents stay as they were: not the files' times, nor their order on disk."""
    contents = {path: path.read_bytes() for path in folder.files()}
    for path in contents:
        path.unlink()
    for place, path in enumerate(reversed(contents)):
        path.write_bytes(contents[path])
        os.utime(path, (10**9 + 10 * place,) * 2)


def _try_in(top: Path, answer: Any, run: Run) -> None:
    memory = Snapshot([answer])
    run.expect(not memory.one_way, "Your brokers share an iterator, which a restart begins again.")
    with _with_no_clock(run):
        folder = _Folder(answer, run, top / "Zoë's jobs 2")
        folder.empty("Nothing was sent.")
        folder.send(_jobs(1, 12))
    full = len(folder.files())
    run.expect(full >= 12, f"12 messages were sent, and the number of files there is {full}.")
    _Folder(answer, run, top / "other").empty("Messages were waiting, but only in another folder.")
    folder.empty("Sent 12 jobs.")
    left = len(folder.files())
    run.expect(left <= full - 12, f"Every message was received, and {left} files are still there.")
    folder.send(_jobs(1, 8))
    _copy_back_in_reverse(folder)
    folder.empty("Sent 8 jobs, and gave their files other times.")

    for message in _AWKWARD:
        folder.send([message])
        folder.empty(f"Sent {message!r}.")
    folder.send(_AWKWARD)
    folder.empty(f"Sent {_AWKWARD}.")
    _share_only_the_folder(_Folder(answer, run, top / "shared"), memory)

    # It is never empty, so a numbering never gets the chance to begin again.
    busy = _Folder(answer, run, top / "busy")
    for last in range(4, _MOST_MESSAGES + 1, 4):
        busy.send(_jobs(last - 3, last))
        busy.receive(len(busy.waiting) - 2, f"A folder that was never empty had {last:,} jobs.")
    busy.empty(f"The last of {_MOST_MESSAGES:,} jobs were waiting.")


def judge_folder_broker(answer: Any, run: Run) -> str:
    top = tempfile.TemporaryDirectory(prefix="mqlearn-", ignore_cleanup_errors=True)
    try:
        _try_in(Path(top.name), answer, run)
    finally:
        with shielded():
            top.cleanup()
    return "Every message came back unchanged and in its turn, whichever broker was asked."


HOMEWORK = Exercise(
    "folder-broker",
    judge_folder_broker,
    hint="Number the files, and let the folder tell you which number comes next, even after some "
    "have gone. Try `sorted(['9', '10'])` in a cell. A file opened as text may change line "
    "endings, but a path's `write_bytes` and `read_bytes` change nothing.",
    time_limit=30,  # some disks are slow to make a file
)
