"""Measure the router, and print the results as a Markdown table.

    python benchmarks/routes.py

It exits with status 1 if 16 workers are under 12 times as fast as one, a message costs over twice
what it does in the plain chain, or memory grows by over 2%.
"""

import os
import platform
import queue
import statistics
import sys
import threading
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from mqlearn.routing import Router

CAPACITY = 16
ROUNDS = 5
SLEEPS = 640
MESSAGES = 30_000


def keep(number: int) -> bool:
    return number >= 0


def double(number: int) -> int:
    return 2 * number


class Total:
    """A sink that proves that every message arrived, and keeps none."""

    def __init__(self) -> None:
        self.value = 0

    def add(self, number: int) -> None:
        self.value += number

    def check(self, messages: int) -> None:
        if self.value != messages * (messages - 1):
            raise AssertionError("some messages were lost or handled twice")


def sleeping_route(workers: int) -> None:
    def nap(number: int) -> int:
        time.sleep(0.01)
        return double(number)

    router, total = Router(capacity=CAPACITY), Total()
    router.route("main").source(range(SLEEPS)).process(nap, workers=workers).sink(total.add)
    router.run()
    total.check(SLEEPS)


def route(messages: int) -> None:
    router, total = Router(capacity=CAPACITY), Total()
    router.route("main").source(range(messages)).filter(keep).process(double).sink(total.add)
    router.run()
    total.check(messages)


def hand_written_chain(messages: int) -> None:
    """The same four threads and three bounded queues, with no counts and no error handling."""
    first: queue.Queue[int | None] = queue.Queue(CAPACITY)
    second: queue.Queue[int | None] = queue.Queue(CAPACITY)
    third: queue.Queue[int | None] = queue.Queue(CAPACITY)
    total = Total()

    def source() -> None:
        for number in range(messages):
            first.put(number)
        first.put(None)

    def filter_() -> None:
        while (number := first.get()) is not None:
            if keep(number):
                second.put(number)
        second.put(None)

    def process() -> None:
        while (number := second.get()) is not None:
            third.put(double(number))
        third.put(None)

    def sink() -> None:
        while (number := third.get()) is not None:
            total.add(number)

    threads = [threading.Thread(target=loop) for loop in (source, filter_, process, sink)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    total.check(messages)


def median_seconds(*contenders: Callable[[], None]) -> list[float]:
    """Time them in turn, round after round, so that a busy moment costs each of them alike."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(ROUNDS):
        for contender, own in zip(contenders, times, strict=True):
            began = time.perf_counter()
            contender()
            own.append(time.perf_counter() - began)
    return [statistics.median(own) for own in times]


def run_and_read_peak_memory(messages: int) -> float:
    import resource  # Linux and macOS only

    route(messages)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / (2**20 if sys.platform == "darwin" else 2**10)


def peak_mib(messages: int) -> float:
    """A process's peak only ever rises, so each measurement gets a new process."""
    # A spawned process would inherit this one's peak on Linux; a fork server's child does not.
    with ProcessPoolExecutor(1, get_context("forkserver")) as process:
        return process.submit(run_and_read_peak_memory, messages).result()


def main() -> int:
    one, sixteen = median_seconds(partial(sleeping_route, 1), partial(sleeping_route, 16))
    by_hand, routed = (
        seconds / MESSAGES * 1e6
        for seconds in median_seconds(
            partial(hand_written_chain, MESSAGES), partial(route, MESSAGES)
        )
    )
    short, long = peak_mib(100_000), peak_mib(1_000_000)

    print(f"Python {platform.python_version()}, {platform.system()}, {os.cpu_count()} cores\n")
    print("| Measure | Baseline | Compared with it | Ratio |")
    print("|---|---|---|---|")
    print(
        f"| Time for {SLEEPS} jobs that sleep 10 ms | 1 worker: {one:.2f} s "
        f"| 16 workers: {sixteen:.3f} s | {one / sixteen:.1f} times as fast |\n"
        f"| Cost of a message through four nodes | `queue.Queue` chain: {by_hand:.1f} µs "
        f"| router: {routed:.1f} µs | {routed / by_hand:.2f} times as much |\n"
        f"| Peak memory of the process | 100,000 messages: {short:.1f} MiB "
        f"| 1,000,000 messages: {long:.1f} MiB | {long / short:.2f} times as much |"
    )
    return 0 if one / sixteen >= 12 and routed / by_hand <= 2 and long / short <= 1.02 else 1


if __name__ == "__main__":
    sys.exit(main())
