"""The counts that `Broker.stats` returns."""

from typing import Any

from mqlearn.reliable._names import unescape

STATES = ("scheduled", "ready", "running", "done", "dead")


def read_stats(rows: list[list[Any]]) -> dict[str, Any]:
    """Read the reply of stats.lua."""
    tasks = {}
    for task, *counts, age in sorted(rows):
        row = tasks[unescape(task)] = dict(zip(STATES, counts, strict=True))
        row["oldest_ready_age"] = age / 1e6 if row["ready"] else None
    return with_totals(tasks)


def with_totals(tasks: dict[str, dict[str, Any]]) -> dict[str, Any]:
    totals = {state: sum(row[state] for row in tasks.values()) for state in STATES}
    ages = [row["oldest_ready_age"] for row in tasks.values() if row["ready"]]
    return {**totals, "oldest_ready_age": max(ages, default=None), "tasks": tasks}
