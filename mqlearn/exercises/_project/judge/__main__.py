"""Judge some stages, and save what is found in the current folder.

Run as: python -m <this package> COPY ORIGINAL STAGE...
The scenes are played in a second thread, while the first watches for code that never comes back.
"""

import faulthandler
import gc
import os
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path

from mqlearn._support.queue_file import Source, where
from mqlearn._support.time_limit import stack_at, start_thread
from mqlearn.exercises._project.finding import Finding
from mqlearn.exercises._project.judge.output import Output
from mqlearn.exercises._project.judge.trial import Trial
from mqlearn.exercises._stages import find_stage
from mqlearn.exercises._verdict import FAILED, PASSED
from mqlearn.lab._tester.machine.clock import REAL_SLEEP
from mqlearn.lab._tester.machine.world import new_world
from mqlearn.lab._tester.programs import stand_ins
from mqlearn.lab._tester.programs.scheduler import Scheduler

_EPOCH = 1_800_000_000  # every check begins at the same moment
_GLANCE = 0.02
# One turn takes microseconds. Limits are in processor time, which a busy machine does not use up.
_MOST_COMPUTING = 3
_MOST_IDLE_GLANCES = 1000
_MOST_SILENCE = 20  # seconds for which even this thread cannot run


def main(copy: str, original: str, *numbers: str) -> None:
    folder = Path.cwd()
    source, output = Source(Path(copy), Path(original)), Output()
    with new_world(None, exact=True) as world, (folder / "stacks").open("w") as log:
        faulthandler.enable(log)
        alarm = partial(faulthandler.dump_traceback_later, _MOST_SILENCE, file=log, exit=True)
        world.clock.begin_at(_EPOCH)
        stand_ins.install(world.clock)
        output.install()
        # From here on, nothing that the learner's code writes can fill a pipe or a disk.
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        gc.disable()
        for stage in map(find_stage, numbers):
            finding = _watched(Trial(stage, source, world, output).judge, alarm)
            finding.save(folder / f"{stage.number}.json")
            if finding.status != PASSED:
                break
        os._exit(0)  # waits for no thread, and runs none of the learner's exit handlers


def _watched(judge: Callable[[], Finding], set_alarm: Callable[[], None]) -> Finding:
    thread, outcome = start_thread(judge)
    turn, began, glances = -1, 0.0, 0
    while not outcome.done():
        set_alarm()
        REAL_SLEEP(_GLANCE)
        if turn != Scheduler.turns:
            turn, began, glances = Scheduler.turns, time.process_time(), 0
        glances += 1
        computes = time.process_time() - began > _MOST_COMPUTING
        if (computes or glances > _MOST_IDLE_GLANCES) and (strand := Scheduler.has_the_turn):
            in_lua = any(frame.name.startswith("eval") for frame in stack_at(thread.ident or 0))
            return Finding(FAILED, _never_came_back(computes, in_lua, strand.ident))
    if error := outcome.exception():
        told = "".join(traceback.format_exception_only(error)).strip()
        return Finding(FAILED, f"The check could not use what your code gave it. {told}")
    return outcome.result()


def _never_came_back(computes: bool, in_lua: bool, ident: int) -> str:
    if in_lua:
        what = "Your Lua script never ends. It was sent from here:"
    elif computes:
        what = (
            "Your code is in a loop that never ends, or that waits for another thread with no "
            "`time.sleep` or `wait` in it. It was stopped here:"
        )
    else:
        what = (
            "Your code waits for something outside the check, which gives it only `r`, threads, "
            "locks and the clock. It was stopped here:"
        )
    return what + _lines_of_the_loop(ident)


def _lines_of_the_loop(ident: int) -> str:
    """A loop is on another line at each look. Its first line is the same answer every time."""
    looks = []
    for _ in range(30):
        looks.append(stack_at(ident))
        REAL_SLEEP(0.001)
    first = min(looks, key=lambda stack: (len(where(stack, 99)), where(stack)))
    return where(first)


if __name__ == "__main__":
    main(*sys.argv[1:])
