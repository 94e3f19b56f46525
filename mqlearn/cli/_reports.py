"""The queue's reports, as text for a terminal."""

import codecs
import json
import sys
import time
from typing import Any

from mqlearn._support.text import printable
from mqlearn.reliable import DeadLetter
from mqlearn.reliable._stats import STATES


def result(value: Any) -> str:
    """JSON, with accents as they are if that is safe, and otherwise all in ASCII."""
    text = json.dumps(value, ensure_ascii=False)
    is_utf8 = codecs.lookup(sys.stdout.encoding).name == "utf-8"
    return text if is_utf8 and text.isprintable() else json.dumps(value)


def stats(counts: dict[str, Any], namespace: str) -> str:
    """A table with a row for each task, and the totals if there are several."""
    if not counts["tasks"]:
        return f"No job has been sent in the namespace {namespace!r}."
    named = list(counts["tasks"].items())
    if len(named) > 1:
        named.append(("(all)", counts))
    rows = [["task", *STATES, "oldest ready"]]
    for task, row in named:
        age = "-" if row["oldest_ready_age"] is None else f"{row['oldest_ready_age']:,.1f} s"
        rows.append([printable(task), *(f"{row[state]:,}" for state in STATES), age])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([task.ljust(first), *map(str.rjust, cells, widths)]) for task, *cells in rows
    )


def dead(letters: list[DeadLetter], namespace: str, with_traceback: bool) -> str:
    """For each job, a line with its id, time of death and call, then its error."""
    lines = []
    for letter in letters:
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(letter.died_at))
        arguments = [*map(repr, letter.args), *(f"{k}={v!r}" for k, v in letter.kwargs.items())]
        lines.append(f"{letter.id}  {when}  {letter.task}({_shorten(', '.join(arguments))})")
        why = letter.traceback.splitlines() if with_traceback else []
        lines += [f"    {line}" for line in why or [_shorten(letter.error)]]
    return "\n".join(map(printable, lines)) or f"No job is dead in the namespace {namespace!r}."


def _shorten(text: str) -> str:
    return text if len(text) <= 200 else text[:197] + "..."
