"""A real Redis and real worker processes, for the length of a `with` block."""

import os
import shlex
import shutil
import sys
import uuid
from contextlib import ExitStack
from typing import Self

from mqlearn._support.background import wait_until
from mqlearn._support.process import HARMLESS_VARIABLE, ChildProcess, temporary_folder
from mqlearn._support.server import HOW_TO_INSTALL, RedisServer
from mqlearn.reliable import Broker, Client

SKIPPED = f"Skipped: this cell needs redis-server, which is not installed. {HOW_TO_INSTALL}"
_TIMEOUT = 60


def server_installed() -> bool:
    """Say whether redis-server is on the PATH. If it is not, print that the cell is skipped."""
    found = shutil.which("redis-server") is not None
    if not found:
        print(SKIPPED)
    return found


class Deployment:
    """A temporary `folder` whose tasks.py holds the source `tasks`, and a private `redis`.

    `redis_options` go to redis-server, which keeps its files in the folder. `broker` and `client`
    use that server. When the block ends, every process is killed and the folder is deleted.
    """

    def __init__(self, tasks: str, *redis_options: str) -> None:
        self._tasks = tasks
        self._redis_options = redis_options

    def __enter__(self) -> Self:
        with ExitStack() as undo:  # so that an interrupt in here leaves nothing behind either
            self.folder = undo.enter_context(temporary_folder())
            (self.folder / "tasks.py").write_text(self._tasks, encoding="utf-8")
            self.redis = RedisServer(*self._redis_options, directory=self.folder)
            undo.callback(self.redis.kill)
            self.broker = Broker(self.redis.start().url)
            self.client = Client(self.broker)
            self._undo = undo.pop_all()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._undo.close()

    def start(self, command: str) -> ChildProcess:
        """Start a "mqlearn worker ..." command in the folder, and return once it is at work.

        A "python ..." command gets `REDIS_URL` too, and this returns as soon as it has started.
        The process has a `pid`, `running`, `output()`, and `kill()`, which is `kill -9`.
        """
        process = self._launch(command)
        if not process.running:
            raise RuntimeError(f"`{command}` ended. It said:\n{process.output()}")
        return process

    def run(self, command: str) -> None:
        """Run any other command to its end, and print what a terminal would show."""
        process = self._launch(command)
        if command.lstrip().startswith("python"):
            wait_until(lambda: not process.running, _TIMEOUT)
        if process.running:
            process.kill()
            raise ValueError(f"a worker never ends, so use `start` for {command!r}")
        print(f"$ {command}\n{process.output()}", end="")

    def _launch(self, command: str) -> ChildProcess:
        """Return once the command has ended, or is a worker that is at work."""
        words = shlex.split(command)
        if len(words) < 2 or words[0] not in ("mqlearn", "python"):
            raise ValueError(f"expected a command such as 'mqlearn stats', not {command!r}")
        if words[0] == "python":
            # Any other may steer a library to a server that is not ours, as CELERY_BROKER_URL does.
            names = [n for n in os.environ if HARMLESS_VARIABLE.fullmatch(n) or n == "PYTHONPATH"]
            kept = {name: os.environ[name] for name in names}
            return self._python(words[1:], kept | {"REDIS_URL": self.redis.url})
        ready = self.folder / f".ready-{uuid.uuid4().hex}"
        words[2:2] = ["--url", self.redis.url]
        if words[1] == "worker":
            words[2:2] = ["--ready-file", str(ready)]
        process = self._python(["-m", *words])
        wait_until(lambda: ready.exists() or not process.running, _TIMEOUT)
        return process

    def _python(self, arguments: list[str], env: dict[str, str] | None = None) -> ChildProcess:
        process = ChildProcess([sys.executable, *arguments], cwd=self.folder, env=env)
        self._undo.callback(process.kill)
        return process
