"""Try an answer while stand-ins take the place of the clock, and always put the real one back."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import wait
from contextlib import ExitStack
from typing import Any

from mqlearn._support.swapping import swap
from mqlearn._support.time_limit import shielded
from mqlearn.exercises._exercise import Run

Trial = Callable[[Any, Run], object]


def try_with_stand_ins(
    run: Run, answer: Any, trial: Trial, put_in_place: Callable[[ExitStack], None]
) -> None:
    """Call `trial(answer, run)` in a thread, after `put_in_place(undo)`."""
    with shielded(), ExitStack() as undo:  # they must be taken away, even if time runs out
        put_in_place(undo)
        outcome = run.thread(trial, answer, run)
        while not wait([outcome], timeout=0.01).done:
            if run._over.is_set():
                raise SystemExit  # the verdict is in
    outcome.result()


def swap_time(swaps: dict[str, Any], namespaces: Iterable[dict[str, Any]], undo: ExitStack) -> None:
    """Replace functions of `time`, also where `from time import ...` put them in a namespace."""
    swap([(time, name, stand_in) for name, stand_in in swaps.items()], namespaces, undo)
