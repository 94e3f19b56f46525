"""Measure what waiting for replicas costs, and what each kind of failover pauses and loses.

python -m benchmarks.failover
"""

import itertools
import time
from collections import defaultdict
from contextlib import suppress
from statistics import median

from mqlearn import Broker, BrokerUnavailable, Client, Worker, connect
from mqlearn.lab import ClusterGroup, SentinelGroup, background, wait_until

RATE_ROUNDS, PAUSE_ROUNDS = 11, 3
JOBS = 2000
KEY = "{default}:probe"
FAULTS = ["killed", "frozen", "replaced"]


def primary_of(group):
    return group.primary if isinstance(group, SentinelGroup) else group.primary_of(KEY)


def idle_worker(broker):
    worker = Worker(broker, lease=1)
    worker.task(lambda n: None, name="idle")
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
    with SentinelGroup() as watched, SentinelGroup() as short:
        next(server for server in short.servers if server is not short.primary).kill()
        brokers = {
            "straight to the primary": Broker(watched.primary.url),
            "through Sentinel, replicas=0": Broker(watched.url, replicas=0),
            "through Sentinel": Broker(watched.url),
            "through Sentinel, with a replica down": Broker(short.url),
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


def cause(fault, group):
    old = primary_of(group)
    others = [connect(server.url) for server in group.servers if server is not old]
    replicas = [r for r in others if r.info("replication").get("master_port") == old.port]
    if fault == "killed":
        old.kill()
    elif fault == "frozen":
        old.freeze()
    elif isinstance(group, SentinelGroup):
        connect(group.sentinels[0].url).execute_command("SENTINEL", "FAILOVER", "shop")
    else:
        replicas[0].cluster("FAILOVER", "TAKEOVER")
    wait_until(lambda: any(r.role()[0] == "master" for r in replicas), 60)
    old.thaw()


def pause_and_losses(group, fault, replicas):
    """Return the longest gap between sends, how many returned, and how many of those were lost."""
    client, sent = Client(Broker(group.url, replicas=replicas)), {}

    def keep_sending(stop):
        while not stop.wait(0.01):
            with suppress(BrokerUnavailable):
                sent[time.perf_counter()] = client.send("idle", 0).id

    def wait_for_more(count):
        wanted = len(sent) + count
        wait_until(lambda: len(sent) >= wanted, 60)

    with background(keep_sending):
        wait_for_more(50)
        cause(fault, group)
        wait_for_more(250)
    prefix = "mqlearn:1:default:" if isinstance(group, SentinelGroup) else "mqlearn:1:{default}:"
    kept = connect(primary_of(group).url).lrange(f"{prefix}ready:idle", 0, -1)
    pause = max(b - a for a, b in itertools.pairwise(sent))
    return pause, len(sent), len(set(sent.values()) - set(kept))


def print_failovers():
    for kind, fault, replicas in itertools.product(
        [SentinelGroup, ClusterGroup], FAULTS, [None, 0]
    ):
        rounds = []
        for _ in range(PAUSE_ROUNDS):
            with kind() as group:
                rounds.append(pause_and_losses(group, fault, replicas))
        pauses, sent, lost = zip(*rounds, strict=True)
        print(f"{kind.__name__}, {fault}, {replicas=}:", end=" ")
        print(f"paused {median(pauses):.1f} s, lost {sum(lost)} of {sum(sent)}", flush=True)
        assert replicas == 0 or not any(lost)


if __name__ == "__main__":
    print_costs()
    print_failovers()
