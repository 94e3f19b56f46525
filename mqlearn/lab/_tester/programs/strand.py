"""A strand is a thread of a pretend process. It runs only while it has the turn."""

import _thread
import threading
from collections import deque
from collections.abc import Callable
from typing import Protocol

_MOST_REFUSALS = 50  # a dead strand that tries to act more often than this is in a loop
_this_thread = threading.local()


class Owner(Protocol):
    """What a strand needs of its process."""

    alive: bool
    awake: deque["Strand"]

    @property
    def now(self) -> float: ...


class Strand:
    """Runs `body`, starting at its first turn. `thread` is what the program takes it for."""

    def __init__(self, owner: Owner, thread: threading.Thread, body: Callable[[], object]) -> None:
        self.owner, self.thread = owner, thread
        self.ended = self.resting = False
        self.error: BaseException | None = None
        self.until: float | None = None  # when its rest, or its wait for Redis, times out
        self.joiners: list[Strand] = []
        self.clock_reads = 0  # in this turn
        self._hurried = 0  # its steps and short rests since it last did anything at leisure
        self._refusals = 0
        self._go, self._stopped = _thread.allocate_lock(), _thread.allocate_lock()
        self._go.acquire()
        self._stopped.acquire()
        self.ident = _thread.start_new_thread(self._live, (body,))
        owner.awake.append(self)

    @staticmethod
    def current() -> "Strand | None":
        return getattr(_this_thread, "strand", None)

    def give_turn(self) -> None:
        """Let it run until it stands or ends. Only the scheduler calls this."""
        self.clock_reads = 0
        self._go.release()
        self._stopped.acquire()

    def wake(self) -> None:
        if self.resting:
            self.resting, self.until = False, None
            self.owner.awake.append(self)

    # The rest is called in its own thread.

    def stand(self) -> None:
        """Hand the turn back, and wait for the next."""
        self.require_alive()
        self._stopped.release()
        self._go.acquire()
        self.require_alive()

    def rest(self, seconds: float | None) -> None:
        """Stand until somebody calls `wake`, or until `seconds` have passed."""
        self.resting = True
        self.until = None if seconds is None else self.owner.now + self.at_leisure(seconds)
        self.stand()

    def at_leisure(self, seconds: float) -> float:
        """Lengthen a short wait in a loop, or a pretend minute would take a real one.

        A loop with no wait at all gets one too, because the clock moves only while all wait.
        """
        self._hurried = 0 if seconds >= 0.03 else self._hurried + 1
        return max(seconds, min((self._hurried - 50) * 0.0005, 0.03))

    def made_progress(self) -> None:
        self._hurried = 0

    def require_alive(self) -> None:
        """SystemExit unwinds a dead strand. One that keeps catching it is left standing."""
        if self.owner.alive:
            return
        self._refusals += 1
        if self._refusals > _MOST_REFUSALS:
            self._stopped.release()
            self._go.acquire()
        raise SystemExit

    def _live(self, body: Callable[[], object]) -> None:
        _this_thread.strand = self
        self._go.acquire()
        try:
            self.require_alive()
            body()
        except BaseException as error:
            if self.owner.alive:  # what the dead raise as they unwind is of no account
                self.error = error
        self.ended = True
        for strand in self.joiners:
            strand.wake()
        self._stopped.release()
