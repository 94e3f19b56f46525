"""What an exercise is, and what its judge has to work with."""

import functools
import math
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from mqlearn._support.checks import MICROSECOND, check_seconds
from mqlearn._support.threads import start_thread
from mqlearn.connection import RedisClient

if TYPE_CHECKING:
    from mqlearn.lab._figures.chart import Chart


class WrongAnswer(AssertionError):
    """The answer ran, and did the wrong thing."""


class Run:
    """One run of one answer. `r` is a fresh Redis, which ends with the run."""

    def __init__(self, r: RedisClient) -> None:
        self.r = r
        self._chart: Chart | None = None
        self._threads: list[tuple[threading.Thread, Future[Any]]] = []
        self._waiting_for: str | Callable[[], str] | None = None
        self._over = threading.Event()

    def expect(self, condition: object, otherwise: str) -> None:
        """Fail the answer unless `condition` is true. `otherwise` should say what happened."""
        if not condition:
            raise WrongAnswer(otherwise)

    def wait_until(
        self, condition: Callable[[], object], otherwise: str | Callable[[], str]
    ) -> None:
        """Wait for `condition()`. If time runs out first, `otherwise` is the verdict."""
        self._waiting_for = otherwise
        while not condition():
            if self._over.wait(0.002):
                raise SystemExit  # the verdict is in, so end the judge's thread
        self._waiting_for = None

    def thread(self, function: Callable[..., Any], *args: Any) -> Future[Any]:
        """Call `function(*args)` in a thread that ends with the run, and return its future.

        If it raises, that is the verdict.
        """
        thread, outcome = start_thread(functools.partial(function, *args))
        self._threads.append((thread, outcome))
        return outcome

    def show(self, chart: "Chart") -> None:
        """Show a picture of the answer's own run under the verdict, pass or fail."""
        self._chart = chart


@dataclass(frozen=True)
class Exercise:
    """An exercise whose answer is one function or class.

    `judge(answer, run)` tries the answer out. It fails it with `run.expect` or a plain `assert`,
    and may return a sentence on what went right. `time_limit` is in seconds.
    """

    id: str
    judge: Callable[[Any, Run], str | None]
    hint: str = ""
    solution: Callable[..., Any] | None = None
    time_limit: float = 5

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id.strip():
            raise ValueError(f"an exercise's id is a name such as 'fifo-send', not {self.id!r}")
        if not callable(self.judge):
            raise TypeError("judge must be a function of (answer, run)")
        check_seconds("time_limit", self.time_limit, least=MICROSECOND, most=math.inf)


def listed(items: Any, most: int = 8) -> str:
    """Write items out for a verdict: "a, b, c", or "nothing"."""
    words = [str(item) for item in items]
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more if words else "nothing"
