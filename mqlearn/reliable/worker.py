"""The worker: a registry of tasks, and the ways to start and stop running them."""

import functools
import math
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar, overload

from mqlearn._support.checks import check_count, check_seconds
from mqlearn._support.events import Recorder
from mqlearn._support.registering import warn_of_name_clash
from mqlearn._support.signals import on_stop_signals
from mqlearn._support.text import printable
from mqlearn.reliable._in_hand import JobsInHand
from mqlearn.reliable._log import SILENCE, log
from mqlearn.reliable._loop import Loop, why_not_run
from mqlearn.reliable._task import Registry, Task
from mqlearn.reliable.broker import Broker
from mqlearn.reliable.retry import Retry

__all__ = ["Worker"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Worker:
    """Runs the jobs of the tasks registered with it, in `concurrency` threads.

    It claims up to `prefetch` jobs at a time. If it is not heard from for `lease` seconds, other
    workers take those jobs over. `id` names it in the log and in a trace.
    """

    def __init__(
        self,
        broker: Broker,
        concurrency: int = 1,
        prefetch: int = 1,
        lease: float = 10,
        *,
        id: str | None = None,
        trace: Recorder | None = None,
    ) -> None:
        if not isinstance(broker, Broker):
            raise TypeError(f"Worker needs a reliable Broker(r), not {type(broker).__name__}")
        self.broker = broker
        self.id = f"worker-{os.urandom(3).hex()}" if id is None else str(id)
        self._trace = trace
        self._tasks = Registry()
        self._loops: set[Loop] = set()  # one for each step, drain or run that is under way
        self._stop_next_run = False
        self._background: threading.Thread | None = None
        self._background_error: BaseException | None = None
        self._set_up(concurrency, prefetch, lease)

    def configure(
        self,
        *,
        concurrency: int | None = None,
        prefetch: int | None = None,
        lease: float | None = None,
    ) -> None:
        """Change the settings that are given, from the next `run`, `drain` or `step` on."""
        self._set_up(
            self.concurrency if concurrency is None else concurrency,
            self.prefetch if prefetch is None else prefetch,
            self.lease if lease is None else lease,
        )

    @overload
    def task(
        self,
        function: _Function,
        /,
        *,
        name: str | None = ...,
        retry: Retry | None = ...,
        timeout: float | None = ...,
    ) -> _Function: ...
    @overload
    def task(
        self, /, *, name: str | None = ..., retry: Retry | None = ..., timeout: float | None = ...
    ) -> Callable[[_Function], _Function]: ...
    def task(
        self,
        function: Any = None,
        /,
        *,
        name: str | None = None,
        retry: Retry | None = None,
        timeout: float | None = None,
    ) -> Any:
        """Register a function, under `name` or its own name, and return it unchanged.

        If it raises, or runs longer than `timeout` seconds, the job is tried again as `retry`
        says, and is then dead. It may be an `async def`.
        """
        if function is None:
            return functools.partial(self.task, name=name, retry=retry, timeout=timeout)
        if not callable(function):
            raise TypeError(f"a task is a function; to name one, write task(name={function!r})")
        if name is None:
            name = getattr(function, "__name__", None)
        if name is None:
            raise TypeError(f"{function!r} has no name of its own: give it one with name=")
        if replaced := self._tasks.add(Task(name, function, retry, timeout)):
            warn_of_name_clash(name, replaced.function, function)
        return function

    @property
    def tasks(self) -> list[str]:
        """The names of the registered tasks."""
        return [task.name for task in self._tasks.values()]

    def step(self) -> bool:
        """Run at most one job, now and in this thread, and say whether there was one."""
        with self._new_loop(prefetch=1) as loop:
            return loop.drain(self.id, limit=1) > 0

    def drain(self) -> int:
        """Run jobs in this thread until none is ready, and return how many that was."""
        with self._new_loop(self.prefetch) as loop:
            return loop.drain(self.id, limit=math.inf)

    def run(self) -> None:
        """Run jobs until `stop()`, or, in the main thread, until SIGTERM or Ctrl-C.

        A second Ctrl-C does not wait for the running jobs, which are then delivered again.
        """
        if reason := why_not_run.get():
            raise RuntimeError(reason)
        if threading.current_thread() is threading.main_thread():
            log.removeHandler(SILENCE)  # this program is a worker, so its trouble must be seen
        names = [f"{self.id}/{n + 1}" for n in range(self.concurrency)]
        with self._new_loop(self.prefetch) as loop, on_stop_signals(loop.interrupt):
            if self._stop_next_run:  # stop() was called before this thread got here
                self._stop_next_run = False
                loop.stop()
            log.info("%r started, with tasks: %s", self, printable(", ".join(self.tasks)) or "none")
            loop.run(names if self.concurrency > 1 else [self.id])
            log.info("%s stopped", printable(self.id))

    def stop(self) -> None:
        """Tell the worker to finish its running jobs and give back the rest. It does not wait."""
        self._stop_next_run = True
        for loop in self._loops.copy():
            loop.stop()
            self._stop_next_run = False

    def __enter__(self) -> Self:
        """Run in the background until the block ends."""
        if self._background:
            raise RuntimeError(f"{self.id!r} is already running in the background")
        self._stop_next_run = False
        self._background = threading.Thread(
            target=self._run_in_background, name="mqlearn-worker", daemon=True
        )
        self._background.start()
        return self

    def __exit__(self, kind: object = None, *exc_info: object) -> None:
        if kind in (KeyboardInterrupt, SystemExit):
            for loop in self._loops.copy():
                loop.interrupt()
        thread, self._background = self._background, None
        while thread and thread.is_alive():
            self.stop()
            thread.join(0.2)  # short, because Ctrl-C does not end a long one on Windows
        self._stop_next_run = False
        error, self._background_error = self._background_error, None
        if error:
            raise error

    def __repr__(self) -> str:
        return f"<Worker {self.id!r} of {self.broker!r}>"

    def _set_up(self, concurrency: int, prefetch: int, lease: float) -> None:
        self.concurrency, self.prefetch, self.lease = (
            check_count("concurrency", concurrency, most=1000),
            check_count("prefetch", prefetch, most=1000),
            check_seconds("lease", lease, least=0.01),
        )

    def _run_in_background(self) -> None:
        try:
            self.run()
        except Exception as error:
            self._background_error = error  # for the end of the block to raise
            raise  # prints it now, because the block may be waiting for a result

    @contextmanager
    def _new_loop(self, prefetch: int) -> Iterator[Loop]:
        loop = Loop(JobsInHand(self.broker, self.lease), self._tasks, prefetch, self._trace)
        self._loops.add(loop)
        try:
            yield loop
        finally:
            self._loops.discard(loop)
