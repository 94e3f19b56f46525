"""A pretend process: it acts on the world until it is killed, and never afterwards.

A dead one is unwound by SystemExit, which passes `except Exception` and ends a thread in silence.
It must be SystemExit itself: for a subclass, a thread prints a traceback.
"""

import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple, NoReturn

_MOST_REFUSALS = 20  # a dead process that tries to act more often than this is in a loop


class Point(NamedTuple):
    """A crash point, as the number of points that come before it.

    Threads that the worker starts are counted apart, so that their timing cannot shift the rest.
    """

    in_main_thread: bool
    number: int


class Process:
    """What the Redis client, the database and the handler all ask before they act.

    `crashes_at(where)` is asked at each crash point. `tell(text)` adds a line to the run's story.
    """

    def __init__(self, crashes_at: Callable[[str], bool], tell: Callable[[str], None]) -> None:
        self.alive = True
        self.blocked_for_ever = False
        self.thread = threading.current_thread()
        # Held from the point before a command to the point after it.
        self.lock = threading.RLock()
        self.tell = tell
        self._crashes_at = crashes_at
        self._refusals = 0

    def point(self, where: str) -> None:
        """Pass a crash point, or die at it."""
        with self.lock:
            self.require_alive()
            if self._crashes_at(where):
                self.alive = False
                raise SystemExit

    def kill(self) -> None:
        # Let a command in another thread finish, but do not wait for a thread that is stuck.
        locked = self.lock.acquire(timeout=1)
        self.alive = False
        if locked:
            self.lock.release()

    def block_for_ever(self) -> NoReturn:
        """Imitate a wait that never ends: leave this call, and allow no more actions."""
        self.alive, self.blocked_for_ever = False, True
        raise SystemExit

    def unblock(self) -> None:
        self.alive, self.blocked_for_ever = True, False

    def require_alive(self) -> None:
        if self.alive:
            return
        self._refusals += 1
        if self._refusals > _MOST_REFUSALS:
            _raise_in_the_except_block()
        raise SystemExit


def _raise_in_the_except_block() -> None:
    """End a loop that catches everything and tries again, as `while True:` with `except:` does.

    A trace function, the hook that debuggers use, raises at the next line of the worker's code.
    That line belongs to the `except` block, which its own `try` does not protect.
    """

    def raise_exit(frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            raise SystemExit
        return raise_exit

    frame: FrameType | None = sys._getframe()
    while frame:
        if not frame.f_globals.get("__name__", "").startswith(("redis.", "mqlearn.", "threading")):
            frame.f_trace = raise_exit
        frame = frame.f_back
    sys.settrace(lambda *_: None)
