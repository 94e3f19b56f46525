"""Turn Ctrl-C and SIGTERM into a polite request to stop."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def on_stop_signals(stop: Callable[[], bool]) -> Iterator[None]:
    """Call `stop` on either signal. If it returns True, as on a second one, Ctrl-C raises."""
    if threading.current_thread() is not threading.main_thread():
        yield  # only the main thread gets signals
        return

    def handle(number: int, frame: object) -> None:
        if stop() and number == signal.SIGINT:
            raise KeyboardInterrupt

    def restore() -> None:
        while before:
            number, handler = before.popitem()
            signal.signal(number, handler or signal.SIG_DFL)

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    if os.name == "posix":
        os.register_at_fork(after_in_child=restore)  # or these signals could not end a forked child
    try:
        yield
    finally:
        restore()
