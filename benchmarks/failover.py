"""Measure what `replicas=1` costs, and how long a failover pauses the queue.

python -m benchmarks.failover
"""

import itertools
import threading
import time
from collections import defaultdict
from contextlib import suppress
from statistics import median

import redis

from mqlearn import Broker, BrokerUnavailable, Client, Worker, connect
from mqlearn.lab import ClusterGroup, SentinelGroup, background

RATE_ROUNDS, PAUSE_ROUNDS = 21, 5
JOBS = 2000
KEY = "{default}:probe"
# Each group has two replicas of a primary, so that one is left to confirm after a failover.
GROUPS = {"Sentinel": SentinelGroup, "Cluster": lambda: ClusterGroup(replicas=2)}


def primary_of(group):
    return group.primary if isinstance(group, SentinelGroup) else group.primary_of(KEY)


def idle_worker(broker, task=lambda n: None):
    worker = Worker(broker, lease=1)
    worker.task(task, name="idle")
    return worker


def rates(broker):
    client = Client(broker)
    marks = [time.perf_counter()]
    for n in range(JOBS):
        client.send("idle", n)
    marks.append(time.perf_counter())
    for _ in range(JOBS // 100):
        client.send_many("idle", [[n] for n in range(100)])
    marks.append(time.perf_counter())
    assert idle_worker(broker).drain() == 2 * JOBS
    marks.append(time.perf_counter())
    seconds = [end - start for start, end in itertools.pairwise(marks)]
    return [jobs / took for jobs, took in zip([JOBS, JOBS, 2 * JOBS], seconds, strict=True)]


def print_costs():
    with SentinelGroup() as watched:
        brokers = {
            "straight to the primary": Broker(watched.primary.url),
            "through Sentinel": Broker(watched.url),
            "through Sentinel, replicas=1": Broker(watched.url, replicas=1),
        }
        samples = defaultdict(list)
        for _ in range(RATE_ROUNDS):
            for name, broker in brokers.items():
                samples[name].append(rates(broker))
    first = None
    print("send/s, send_many/s in hundreds, drained/s")
    for name, rounds in samples.items():
        row = [median(column) for column in zip(*rounds, strict=True)]
        first = first or row
        print(f"{name}:", *(f"{n:,.0f} ({n / of:.2f}x)" for n, of in zip(row, first, strict=True)))


def pauses(group):
    """Kill the primary. Return the longest gaps in redis-py's own writes, in sends and in work."""
    written, sent, worked, jobs = [], [], [], []
    broker, peer = Broker(group.url, replicas=1), connect(group.url)

    def keep(action, times):
        def loop(stop: threading.Event):
            while not stop.wait(0.01):
                with suppress(
                    BrokerUnavailable, redis.RedisError, redis.exceptions.RedisClusterException
                ):
                    action()
                    times.append(time.perf_counter())

        return background(loop)

    def wait_for_more():
        for times in (written, sent, worked):
            wanted = len(times) + 50
            while len(times) < wanted:
                time.sleep(0.05)

    with idle_worker(broker, lambda n: worked.append(time.perf_counter())):
        with (
            keep(lambda: peer.set(KEY, 1), written),
            keep(lambda: jobs.append(Client(broker).send("idle", 0)), sent),
        ):
            wait_for_more()
            primary_of(group).kill()
            wait_for_more()
        for job in jobs:
            job.result(60)  # raises if the job was lost
    return [max(b - a for a, b in itertools.pairwise(times)) for times in (written, sent, worked)]


def print_pauses():
    print("longest pause of redis-py's SET, of confirmed sends, of the worker")
    for name, new_group in GROUPS.items():
        rounds = []
        for _ in range(PAUSE_ROUNDS):
            with new_group() as group:
                rounds.append(pauses(group))
        columns = list(zip(*rounds, strict=True))
        print(f"{name}:", *(f"{median(c):.1f} s ({min(c):.1f} to {max(c):.1f})" for c in columns))


if __name__ == "__main__":
    print_costs()
    print_pauses()
