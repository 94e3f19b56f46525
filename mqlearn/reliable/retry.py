"""When to try a failed job again."""

import random
from dataclasses import dataclass

from mqlearn._support.checks import check_count, check_seconds

__all__ = ["Retry"]

# A generator of our own, or workers that all call random.seed(0) would all retry together.
_random = random.SystemRandom()


@dataclass(frozen=True)
class Retry:
    """Run a task up to `attempts` times in all, and wait longer after each failure.

    The wait starts at `base` seconds and doubles each time, up to `cap`. With `jitter`, up to half
    of it is taken off at random, so that jobs that failed together do not come back together.
    """

    attempts: int = 3
    base: float = 1.0
    cap: float = 3600.0
    jitter: bool = True

    def __post_init__(self) -> None:
        check_count("attempts", self.attempts, most=1_000_000_000)
        check_seconds("base", self.base)
        check_seconds("cap", self.cap)
        if not isinstance(self.jitter, bool):
            raise TypeError(f"jitter must be True or False, not {self.jitter!r}")

    def delay(self, failures: int) -> float:
        """Return the seconds to wait after a job has failed `failures` times."""
        doublings = min(max(failures - 1, 0), 100)  # a float cannot be doubled for ever
        wait = min(self.base * 2.0**doublings, self.cap)
        return _random.uniform(wait / 2, wait) if self.jitter else wait
