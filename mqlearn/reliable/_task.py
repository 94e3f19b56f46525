"""A registered function, one attempt at running it, and a worker's registry of them."""

import asyncio
import inspect
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from types import CoroutineType
from typing import Any

from mqlearn._support.checks import check_seconds
from mqlearn._support.threads import start_thread
from mqlearn.reliable._delivery import Dead, Delivery, Done, TryAgain
from mqlearn.reliable._names import escape
from mqlearn.reliable.errors import BadMessage
from mqlearn.reliable.message import decode_call, encode_result
from mqlearn.reliable.retry import Retry

MOST_LOSSES = 5  # a job that has lost this many leases in a row is dead
MOST_ABANDONED = 50  # threads that ran past their timeout, and are running still


class Task:
    def __init__(
        self, name: str, function: Callable[..., Any], retry: Retry | None, timeout: float | None
    ) -> None:
        if inspect.isasyncgenfunction(function):
            raise TypeError(f"{name!r} is an async generator, and a task must return one result")
        if retry is not None and not isinstance(retry, Retry):
            raise TypeError(f"retry must be a Retry, such as Retry(attempts=3), not {retry!r}")
        self.name = name
        self.function = function
        self._retry = retry
        self._timeout = None if timeout is None else check_seconds("timeout", timeout, least=0.001)

    def attempt(self, job: Delivery, abandoned: set[threading.Thread]) -> Done | TryAgain | Dead:
        """Run the job. What the task raises is an outcome; the worker's own trouble is raised."""
        if job.losses >= MOST_LOSSES:
            return Dead(f"its worker died or lost the lease {job.losses} times in a row")
        try:
            args, kwargs = decode_call(job.message)
        except BadMessage as error:
            return Dead(f"BadMessage: {error}")

        # Outside the `try` below: if no thread can be started, that is not the job's fault.
        finished = None if self._timeout is None else self._in_thread(args, kwargs, abandoned)
        try:
            value = self._call(args, kwargs) if finished is None else finished.result()
        except BaseException as error:  # sys.exit() too, which must end this job and no other
            in_main_thread = threading.current_thread() is threading.main_thread()
            if isinstance(error, KeyboardInterrupt) and in_main_thread:
                raise  # Ctrl-C during step() or drain()
            return self._after_failure(job, error)
        try:
            return Done(encode_result(value))
        except (BadMessage, RuntimeError) as error:  # RuntimeError: another thread changed it
            return _describe(error)  # no retry, which would only repeat the task's effect

    def _call(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        value = self.function(*args, **kwargs)
        if isinstance(value, CoroutineType):
            # Unlike a thread, a coroutine can be cancelled: just after its attempt has timed out.
            return asyncio.run(asyncio.wait_for(value, self._timeout and self._timeout + 0.05))
        return value

    def _in_thread(
        self, args: list[Any], kwargs: dict[str, Any], abandoned: set[threading.Thread]
    ) -> Future[Any]:
        """Call the task in a thread, and return a future that holds how that ended."""
        thread, future = start_thread(partial(self._call, args, kwargs), name="mqlearn-task")
        thread.join(self._timeout)
        if future.done():
            return future
        if inspect.iscoroutinefunction(self.function):
            thread.join(1)  # it is about to be cancelled
        abandoned.add(thread)  # Python cannot kill a thread, so it runs on and we ignore it
        too_slow: Future[Any] = Future()
        too_slow.set_exception(
            TimeoutError(f"{self.name!r} ran past its timeout of {self._timeout:g} s")
        )
        return too_slow

    def _after_failure(self, job: Delivery, error: BaseException) -> TryAgain | Dead:
        dead, failures = _describe(error), job.failures + 1
        if self._retry is None or failures >= self._retry.attempts:
            return dead
        return TryAgain(dead.error, self._retry.delay(failures), dead.traceback)


class Registry(dict[str, Task]):
    """A worker's tasks, by escaped name."""

    def __init__(self) -> None:
        self.last_served: str | None = None
        self.abandoned: set[threading.Thread] = set()

    def add(self, task: Task) -> Task | None:
        """Register `task`, and return the one that it replaces, if any."""
        name = escape("a task name", task.name)
        replaced, self[name] = self.get(name), task
        return replaced

    def in_turn(self) -> list[str]:
        """Start after the task that was served last, so that a busy task starves no other."""
        names = list(self)
        first = names.index(self.last_served) + 1 if self.last_served else 0
        return names[first:] + names[:first]

    def check_abandoned(self) -> None:
        """Raise if too many timed-out threads are still running, since each holds memory."""
        self.abandoned -= {thread for thread in self.abandoned.copy() if not thread.is_alive()}
        if len(self.abandoned) >= MOST_ABANDONED:
            raise RuntimeError(
                f"{len(self.abandoned)} tasks ran past their timeout and are still running, and a "
                f"worker stops at its limit of {MOST_ABANDONED} such abandoned threads. Give what "
                "they wait for a timeout of its own, and restart this process"
            )


def _describe(error: BaseException) -> Dead:
    """Write out the error and its traceback, even if printing it raises."""
    summary = type(error).__name__
    try:
        summary = f"{summary}: {error}".removesuffix(": ")
    except BaseException:
        summary += ": <str() failed>"
    try:
        return Dead(summary, "".join(traceback.format_exception(error)))
    except BaseException:
        return Dead(summary, "".join(traceback.format_tb(error.__traceback__)) + summary)
