"""A registered function, and one attempt at running it."""

import inspect
import logging
import threading
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

from mqlearn._support.time_limit import start_thread
from mqlearn.reliable._checks import check_seconds, unescape
from mqlearn.reliable._delivery import Delivery
from mqlearn.reliable.errors import BadMessage
from mqlearn.reliable.message import decode_call, encode_result
from mqlearn.reliable.retry import Retry

MAX_DELIVERIES = 5
log = logging.getLogger("mqlearn.reliable")


class Task:
    def __init__(
        self, name: str, function: Callable[..., Any], retry: Retry | None, timeout: float | None
    ) -> None:
        if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError(
                f"{name!r} is async, and a task must be a plain function: "
                "write one that calls asyncio.run(...)"
            )
        if retry is not None and not isinstance(retry, Retry):
            raise TypeError(f"retry must be a Retry, such as Retry(attempts=3), not {retry!r}")
        self.name = name
        self._function = function
        self._retry = retry
        self._timeout = None if timeout is None else check_seconds("timeout", timeout, least=0.001)

    def attempt(self, job: Delivery) -> None:
        """Run the job, and set its outcome."""
        if job.losses >= MAX_DELIVERIES:
            self._give_up(job, f"its worker died or lost the lease {job.losses} times in a row")
            return
        try:
            args, kwargs = decode_call(job.message)
        except BadMessage as error:
            self._give_up(job, f"BadMessage: {error}")
            return
        try:
            if self._timeout is None:
                value = self._function(*args, **kwargs)
            else:
                value = self._call_with_timeout(args, kwargs)
        except BaseException as error:  # sys.exit() too, which must end this job and no other
            in_main_thread = threading.current_thread() is threading.main_thread()
            if isinstance(error, KeyboardInterrupt) and in_main_thread:
                raise  # Ctrl-C during step() or drain() is not the job's fault
            self._fail(job, *_describe(error))
            return
        try:
            job.succeed(encode_result(value))
        except (BadMessage, RuntimeError) as error:  # RuntimeError: changed by another thread
            self._give_up(job, *_describe(error))  # running it again would repeat its effect
        else:
            log.debug("%r job %r is done", self.name, job.id)

    def _call_with_timeout(self, args: list[Any], kwargs: dict[str, Any]) -> Any:
        call = partial(self._function, *args, **kwargs)
        thread, future = start_thread(call, name=f"mqlearn-task-{self.name}")
        thread.join(self._timeout)
        if not future.done():
            # Python cannot kill a thread. This one runs on, and whatever it returns is ignored.
            raise TimeoutError(f"{self.name!r} ran past its timeout of {self._timeout:g} s")
        return future.result()

    def _fail(self, job: Delivery, error: str, details: str) -> None:
        if self._retry is None or job.failures + 1 >= self._retry.attempts:
            self._give_up(job, error, details)
            return
        delay = self._retry.delay(job.failures + 1)
        job_id = unescape(job.id)
        log.warning("%r job %r failed, retry in %.3g s: %s", self.name, job_id, delay, error)
        job.retry(delay)

    def _give_up(self, job: Delivery, error: str, details: str = "") -> None:
        log.error("%r job %r is dead: %s", self.name, unescape(job.id), details.rstrip() or error)
        job.give_up(error, details)


class Tasks(dict[str, Task]):
    """A worker's tasks by escaped name. They take turns, so that a busy one starves no other."""

    last_served: str | None = None

    def in_turn(self) -> list[str]:
        names = list(self)
        first = names.index(self.last_served) + 1 if self.last_served else 0
        return names[first:] + names[:first]


def _describe(error: BaseException) -> tuple[str, str]:
    """Return the error's type and text, and its traceback, even if printing it raises."""
    summary = type(error).__name__
    try:
        summary = f"{summary}: {error}".removesuffix(": ")
    except BaseException:
        summary += ": <str() failed>"
    try:
        return summary, "".join(traceback.format_exception(error))
    except BaseException:
        return summary, "".join(traceback.format_tb(error.__traceback__)) + summary
