"""While a test runs, stand-ins take the place of clocks, locks, threads and Redis connections.

Each looks at who is calling. For any thread that is not under test, it is the original.
"""

import functools
import gc
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from mqlearn._support.swapping import Swaps
from mqlearn._support.time_limit import shielded
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.stand_ins import clients, clocks, files, imports, locks, loops, threads
from mqlearn.lab._simulator.stand_ins.registry import STAND_INS

__all__ = ["clients", "clocks", "files", "imports", "locks", "loops", "stand_ins", "threads"]

_one_test_at_a_time = threading.RLock()
_in_place: list[bool] = []


@functools.cache
def _swaps() -> Swaps:
    return Swaps([*STAND_INS, *clients.stand_ins()])


@contextmanager
def stand_ins(functions: Iterable[object] = ()) -> Iterator[None]:
    """Put them in place, also wherever `functions` keep a copy of an original."""
    # Shielded, because they must be taken away again even if a check is cut short.
    with shielded(), _one_test_at_a_time, ExitStack() as undo:
        snapshot = Snapshot(functions)
        if not _in_place:
            undo.callback(_in_place.clear)
            _in_place.append(True)
            if gc.isenabled():  # or a `__del__` could run at an unrepeatable moment
                undo.callback(gc.enable)
                gc.disable()
            _swaps().put_in(undo)
        _swaps().put_into([*snapshot.namespaces, *snapshot.reached.values()], undo)
        yield
