"""The clock of the world under test."""

import time
from collections.abc import Callable

# Looked up now, before any stand-in takes their place.
REAL_CLOCKS: dict[str, Callable[[], float]] = {"time": time.time, "monotonic": time.monotonic}
REAL_SLEEP = time.sleep


class Clock:
    """It is `ahead` seconds in front of the real time.

    A clock that `stands_still` also ignores the real time, so that a run can be repeated exactly.
    """

    def __init__(self, stands_still: bool) -> None:
        self.stands_still = stands_still
        self.ahead = 0.0
        self._began = {name: int(read()) for name, read in REAL_CLOCKS.items()}

    def begin_at(self, seconds: int) -> None:
        self._began = dict.fromkeys(self._began, seconds)

    def read(self, name: str = "time") -> float:
        return (self._began[name] if self.stands_still else REAL_CLOCKS[name]()) + self.ahead
