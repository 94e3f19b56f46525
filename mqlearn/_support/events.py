"""What a queue, pool or router needs from its `trace=`. `mqlearn.lab.Trace` provides it."""

from collections.abc import Callable, Hashable
from typing import Protocol


class Recorder(Protocol):
    def record(
        self, event: str, job: Hashable, *, worker: str | None = None, queue: str | None = None
    ) -> None: ...


class GuardedTrace:
    """A trace that hands its errors to `on_error`, for threads that must not die of them."""

    def __init__(self, trace: Recorder, on_error: Callable[[BaseException], object]) -> None:
        self._trace = trace
        self._on_error = on_error

    def record(self, event: str, job: Hashable, **where: str | None) -> None:
        try:
            self._trace.record(event, job, **where)
        except BaseException as error:
            self._on_error(error)
