"""A program that makes an answer's keys as a new worker would. `_restart.py` starts it."""

import json
import sys
from typing import Any

from mqlearn.lab._simulator.plan import Plan
from mqlearn.lab._simulator.scheduler import Scheduler
from mqlearn.lab._simulator.stand_ins import stand_ins
from mqlearn.lab._simulator.world import World


def print_last_keys(
    source: str, name: str, keys_for: str, jobs: list[str], seed: int, epoch: int
) -> None:
    """Run `source` in the simulator, which gives it a date, a process id and luck of its own."""

    def work() -> Any:
        theirs: dict[str, Any] = {"__name__": "__main__"}
        ours: dict[str, Any] = {}
        exec(source, theirs)
        exec(keys_for, ours)
        return [ours["keys_for"](theirs[name], job) for job in jobs][-1]

    with stand_ins(), Scheduler(World(epoch=epoch), Plan(), time_limit=10) as scheduler:
        process = scheduler.process("worker")
        scheduler.seed = process.number = seed
        thread = scheduler.run_alone(process, work)
    print(f"\n{json.dumps(thread.result)}")


if __name__ == "__main__":
    print_last_keys(*json.load(sys.stdin))
