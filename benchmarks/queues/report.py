"""The figures as Markdown."""

import os
import platform
from importlib.metadata import version

from benchmarks.queues.entrants import OURS, OURS_BATCHED, PEERS
from benchmarks.queues.measure import REDELIVERY_LIMIT

PACKAGES = ("redis", "huey", "dramatiq", "taskiq", "taskiq-redis", "rq", "celery")


def table(heads, rows):
    lines = [heads, ["---"] + ["--:"] * (len(heads) - 1), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def set_up(r, rounds):
    packages = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    return (
        f"Medians of {rounds} interleaved rounds, on {platform.system()} {platform.machine()} with "
        f"{os.cpu_count()} cores, Python {platform.python_version()} and Redis "
        f"{r.info('server')['redis_version']}. Packages: {packages}.\n"
    )


def side_by_side(figures):
    """`figures[kind][name]` is a number, or missing where that entrant was not measured."""
    formats = {
        "drain": "{:,.0f}".format,
        "send": "{:,.0f}".format,
        "latency": lambda seconds: f"{seconds * 1000:.2f} ms",
        "idle": "{:.1f}".format,
        "redelivery": lambda s: f"not in {REDELIVERY_LIMIT} s" if s is None else f"{s:.1f} s",
    }
    rows = [
        [e.name]
        + [show(figures[k][e.name]) if e.name in figures[k] else "" for k, show in formats.items()]
        for e in (OURS, OURS_BATCHED, *PEERS)
    ]
    heads = [
        "Drained/s",
        "Sent/s",
        "Send to start",
        "Idle commands/s",
        "Redelivery after `kill -9`",
    ]
    return table(["Queue", *heads], rows)


def ratios(figures):
    defaults = [peer for peer in PEERS if not peer.tuned]
    rows = []
    for label, kind, ours, peers, best in [
        ("Drained/s, defaults", "drain", OURS, defaults, max),
        ("Drained/s with `prefetch=32`, peers batching too", "drain", OURS_BATCHED, PEERS, max),
        ("`send`/s", "send", OURS, defaults, max),
        ("`send_many`/s, peers batching too", "send", OURS_BATCHED, PEERS, max),
        ("Time from send to start (less is better)", "latency", OURS, defaults, min),
    ]:
        figure, peer = best((figures[kind][peer.name], peer.name) for peer in peers)
        rows.append([label, peer, f"{figures[kind][ours.name] / figure:.2f}x"])
    return table(["Measure", "Best peer", "mqlearn ÷ best peer"], rows)


def backlog(size, rates):
    rows = [
        [f"`prefetch={prefetch}`", f"{small:,.0f}", f"{large:,.0f}", f"{large / small - 1:+.0%}"]
        for prefetch, (small, large) in rates.items()
    ]
    return (
        table(["mqlearn, drained/s", "10,000 waiting", "1,000,000 waiting", "Change"], rows)
        + f'\nA waiting `charge("order-123456")` takes {size:.0f} bytes of Redis memory.\n'
    )
