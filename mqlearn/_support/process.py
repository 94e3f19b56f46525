"""A child process, and a temporary folder, that cannot outlive this process."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

# The variables that a new Python needs, and that hold no secret and no server's address.
HARMLESS_VARIABLE = re.compile(
    r"PATH|HOME|LANG|LC_\w+|TZ|TMPDIR|MPLCONFIGDIR|LD_LIBRARY_PATH|PYTHON(HOME|UTF8|USERBASE)"
    r"|SYSTEMROOT|COMSPEC|PATHEXT|TE?MP|USERPROFILE|(LOCAL)?APPDATA"  # what Windows needs
)
_PROCESS_WATCHDOG = str(Path(__file__).with_name("process_watchdog.py"))
_FOLDER_WATCHDOG = str(Path(__file__).with_name("folder_watchdog.py"))


class ChildProcess:
    """Run `command` until it exits, `kill()` is called or this process ends, however it ends."""

    def __init__(
        self,
        command: Sequence[str],
        cwd: str | Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> None:
        self._owner = os.getpid()
        self._log = tempfile.TemporaryFile("a+b")  # noqa: SIM115 (open until kill)
        self._last_output = ""
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", "-S", _PROCESS_WATCHDOG, *command],
            cwd=cwd,
            env=env,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # so that interrupting a kernel does not end its servers
        )
        assert self._watchdog.stdout is not None
        with self._watchdog.stdout as announcement:
            pid = announcement.readline()
        if not pid:
            self.kill()
            raise OSError(f"could not start {command[0]}:\n{self.output()}")
        self.pid = int(pid)

    @property
    def running(self) -> bool:
        return self._watchdog.poll() is None

    def output(self) -> str:
        """Return all that the process has printed so far."""
        if not self._log.closed:
            self._log.seek(0)
            self._last_output = self._log.read().decode(errors="replace")
        return self._last_output

    def wait(self, timeout: float | None = None) -> int:
        """Wait for the process to exit by itself, and return its exit status."""
        return self._watchdog.wait(timeout)

    def kill(self) -> None:
        """End the process at once, as `kill -9` does, and wait until it is gone."""
        if os.getpid() != self._owner or self._log.closed:
            return  # a forked child must not end its parent's processes
        self._watchdog.communicate(b"x")
        self.output()
        self._log.close()


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """Yield a temporary folder, which is deleted when the block or this process ends."""
    with tempfile.TemporaryDirectory(prefix="mqlearn-") as folder:
        command = [sys.executable, "-I", "-S", _FOLDER_WATCHDOG, folder]
        with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
            try:
                yield Path(folder)
            finally:
                watchdog.kill()
