"""The worker: a registry of tasks, and the ways to start and stop running them."""

import math
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar, overload

from mqlearn._support.events import Recorder
from mqlearn.reliable._checks import check_count, check_seconds, escape
from mqlearn.reliable._holder import Holder
from mqlearn.reliable._shift import Shift
from mqlearn.reliable._task import Task, Tasks, log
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
        self._tasks = Tasks()
        self._shifts: set[Shift] = set()
        self._stop_next_run = False
        self._background: threading.Thread | None = None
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
        says, and is then dead.
        """
        if function is None:
            return lambda function: self.task(function, name=name, retry=retry, timeout=timeout)
        if not callable(function):
            raise TypeError(f"a task is a function; to name one, write task(name={function!r})")
        if name is None:
            name = getattr(function, "__name__", None)
        if name is None:
            raise TypeError(f"{function!r} has no name of its own: give it one with name=")
        self._tasks[escape("a task name", name)] = Task(name, function, retry, timeout)
        return function

    @property
    def tasks(self) -> list[str]:
        """The names of the registered tasks."""
        return [task.name for task in self._tasks.values()]

    def step(self) -> bool:
        """Run at most one job, now and in this thread, and say whether there was one."""
        with self._shift(prefetch=1) as shift:
            return shift.drain(self.id, limit=1) > 0

    def drain(self) -> int:
        """Run jobs in this thread until none is ready, and return how many that was."""
        with self._shift(self.prefetch) as shift:
            return shift.drain(self.id, limit=math.inf)

    def run(self) -> None:
        """Run jobs until `stop()`, or, in the main thread, until SIGTERM or Ctrl-C.

        A second Ctrl-C does not wait for the running jobs, which are then delivered again.
        """
        lanes = [f"{self.id}/{n + 1}" for n in range(self.concurrency)]
        with self._shift(self.prefetch) as shift, _stop_on_signals(shift):
            if self._stop_next_run:  # whoever started this thread called stop() before we got here
                shift.stopping, self._stop_next_run = True, False
            log.info("%r started, with tasks: %s", self, ", ".join(self.tasks) or "none")
            shift.run(lanes if self.concurrency > 1 else [self.id], patience=self.lease)
            log.info("%s stopped", self.id)

    def stop(self) -> None:
        """Tell the worker to finish its running jobs and hand back the rest. It does not wait."""
        self._stop_next_run = True
        for shift in self._shifts.copy():
            shift.stopping = True
            self._stop_next_run = False

    def __enter__(self) -> Self:
        """Run in the background until the block ends."""
        if self._background:
            raise RuntimeError(f"{self.id} is already running in the background")
        self._stop_next_run = False
        self._background = threading.Thread(target=self.run, name="mqlearn-worker", daemon=True)
        self._background.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        thread, self._background = self._background, None
        while thread and thread.is_alive():
            self.stop()
            thread.join(0.2)  # short, because Ctrl-C does not end a long one on Windows
        self._stop_next_run = False

    def __repr__(self) -> str:
        return f"<Worker {self.id!r} of {self.broker!r}>"

    def _set_up(self, concurrency: int, prefetch: int, lease: float) -> None:
        self.concurrency = check_count("concurrency", concurrency, most=1000)
        self.prefetch = check_count("prefetch", prefetch, most=1000)
        self.lease = check_seconds("lease", lease, least=0.01)

    @contextmanager
    def _shift(self, prefetch: int) -> Iterator[Shift]:
        shift = Shift(Holder(self.broker, self.lease), self._tasks, prefetch, self._trace)
        self._shifts.add(shift)
        try:
            yield shift
        finally:
            self._shifts.discard(shift)


@contextmanager
def _stop_on_signals(shift: Shift) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield  # only the main thread gets signals
        return

    def stop(number: int, frame: object) -> None:
        if shift.stopping and number == signal.SIGINT:
            raise KeyboardInterrupt
        shift.stopping = True

    def restore() -> None:
        while before:
            number, handler = before.popitem()
            signal.signal(number, handler or signal.SIG_DFL)

    before = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    if os.name == "posix":
        os.register_at_fork(after_in_child=restore)  # a task's child must die of them as usual
    try:
        yield
    finally:
        restore()
