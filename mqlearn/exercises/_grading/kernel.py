"""A fresh kernel in a scratch folder, held to limits of time, memory and disk."""

import json
import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
from jupyter_client.blocking.client import BlockingKernelClient

from mqlearn._support.process import ChildProcess, temporary_folder
from mqlearn.exercises._grading.files import MB

_MOST_MEMORY = 1500 * MB
_MOST_ON_DISK = 200 * MB
_POLL_INTERVAL = 0.1
GRADER = "__import__('sys').modules['mqlearn.exercises._grading.in_kernel']"
_TIME_TO_ANSWER = 120
_KERNEL_OPTIONS = [
    "--IPKernelApp.capture_fd_output=False",
    "--xmode=Minimal",
    "--HistoryManager.hist_file=:memory:",
]


class KernelEnded(Exception):
    """The message says what the code did, as in "was still running after 20 s"."""


class Stopped(Exception):
    """The teacher has interrupted the grading."""


class Kernel:
    def __init__(self, client: Any, process: ChildProcess, root: Path, stop: threading.Event):
        self.scratch = root / "scratch"
        self.client, self._process, self._root, self._stop = client, process, root, stop
        self._deadline: tuple[float, float] | None = None  # when, and after how many seconds
        self._killed_because: str | None = None

    def run(self, source: str, seconds: float, remember: bool = True) -> str | None:
        """Return the error that `source` raised, if any. Raise KernelEnded if it never returned."""
        self._deadline = time.monotonic() + seconds, seconds
        try:
            reply = self._reply_to(
                self.client.execute(source, store_history=remember, stop_on_error=False)
            )
        finally:
            self._deadline = None
        if reply["status"] != "error":
            return None
        error = f"{reply['ename']}: {reply['evalue'][:300]}"
        return error.replace(str(self.scratch), ".").removesuffix(": ")

    def _reply_to(self, request: str) -> Any:
        while self._process.running:
            with suppress(queue.Empty):
                reply = self.client.get_shell_msg(timeout=_POLL_INTERVAL)
                if reply["parent_header"].get("msg_id") == request:
                    return reply["content"]
        if self._stop.is_set():
            raise Stopped
        raise KernelEnded(self._killed_because or "ended the kernel")

    def start_grader(self, limits: dict[str, float], module: Path | None) -> None:
        arguments = str(self._root / "reply"), limits, module and str(module.resolve())
        source = "__import__('mqlearn.exercises._grading.in_kernel')\n"
        source += f"{GRADER}.grader = {GRADER}.KernelGrader{arguments!r}"
        if error := self.run(source, _TIME_TO_ANSWER, remember=False):
            raise RuntimeError(f"the judges could not be loaded: {error}")

    def hand_over(self, id: str, answer: str, seconds: float) -> str | None:
        """Give the `KernelGrader` the value of the expression `answer`."""
        return self.run(f"{GRADER}.grader.take({id!r}, {answer})", seconds, remember=False)

    def ask(self, method: str, *arguments: str, seconds: float = _TIME_TO_ANSWER) -> Any:
        """Call the `KernelGrader`. It replies in a file, so printed text cannot pass for one."""
        reply = self._root / "reply"
        reply.write_text("null", encoding="utf-8")
        if error := self.run(f"{GRADER}.grader.{method}{arguments!r}", seconds, remember=False):
            raise KernelEnded(f"broke the grader ({error})")
        return json.loads(reply.read_bytes())

    def watch(self, over: threading.Event) -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._process.pid)
            while not over.wait(_POLL_INTERVAL):
                self._killed_because = self._limit_passed(process)
                if self._killed_because or self._stop.is_set():
                    process.kill()
                    return

    def _limit_passed(self, process: psutil.Process) -> str | None:
        if (deadline := self._deadline) and time.monotonic() > deadline[0]:
            return f"was still running after {deadline[1]:g} s"
        if process.memory_info().rss > _MOST_MEMORY:
            return f"used more than {_MOST_MEMORY // MB:,} MB of memory"
        with suppress(OSError):  # a file went while we counted
            if sum(file.lstat().st_size for file in self._root.rglob("*")) > _MOST_ON_DISK:
                return f"wrote more than {_MOST_ON_DISK // MB} MB of files"
        return None


@contextmanager
def new_kernel(stop: threading.Event) -> Iterator[Kernel]:
    with temporary_folder() as root:
        client: Any = BlockingKernelClient(connection_file=str(root / "kernel.json"))
        if os.name == "posix":  # two kernels that start at once could choose the same port
            client.transport, client.ip = "ipc", str(root / "ipc")
        client.session.key = os.urandom(16).hex().encode()
        client.write_connection_file()
        (root / "scratch").mkdir()
        command = [sys.executable, "-m", "ipykernel_launcher", "-f", client.connection_file]
        # With a fixed hash seed, a set of strings has the same order each time.
        own = {"PYTHONHASHSEED": "0", "IPYTHONDIR": str(root / "ipython"), "TMPDIR": str(root)}
        process = ChildProcess([*command, *_KERNEL_OPTIONS], root / "scratch", os.environ | own)
        kernel, over = Kernel(client, process, root, stop), threading.Event()
        try:
            client.start_channels(iopub=False, hb=False)  # no output is kept
            threading.Thread(target=kernel.watch, args=[over], daemon=True).start()
            yield kernel
        finally:
            over.set()
            client.stop_channels()
            process.kill()  # with the processes that it started
