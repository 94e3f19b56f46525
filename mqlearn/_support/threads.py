"""Start a thread whose result, or error, is not lost."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def start_thread(
    function: Callable[[], T], name: str | None = None
) -> tuple[threading.Thread, Future[T]]:
    """Run `function` in a new thread. The future gets what it returns or raises."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            if not outcome.done():
                outcome.set_exception(error)

    thread = threading.Thread(target=run, name=name, daemon=True)
    thread.start()
    return thread, outcome
