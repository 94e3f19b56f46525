"""The figure of a job's way through Redis: a row for each key, and a column for each step."""

import re
from collections.abc import Sequence

from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from mqlearn._support.text import shorten
from mqlearn.lab._figures.chart import Chart, house_style
from mqlearn.lab._figures.colors import COLORS
from mqlearn.lab._testers.story import Row

_MOST_STEPS, _MOST_KEYS = 14, 16
Stored = dict[str, list[str]]


@house_style
def draw_keys(title: str, rows: Sequence[Row]) -> Chart:
    steps: list[tuple[Row, Stored]] = []
    changed: dict[str, None] = {}  # a dict, as an ordered set
    before: Stored = {}
    for row in rows:
        stored = row.moment.stored if row.moment else before
        differ = [key for key in before | stored if before.get(key) != stored.get(key)]
        if row.kind in ("fault", "clock"):
            steps.append((row, stored))
        elif differ and row.actor and not row.is_bookkeeping:
            steps.append((row, stored))
            changed |= dict.fromkeys(differ)
        before = stored
    while steps and steps[-1][0].kind == "clock":
        steps.pop()
    if not changed:
        raise ValueError("this run stored nothing")
    if len(steps) > _MOST_STEPS or len(changed) > _MOST_KEYS:
        raise ValueError(
            f"this figure has room for {_MOST_STEPS} steps and {_MOST_KEYS} keys, and the run has "
            f"{len(steps)} and {len(changed)}: test one job, or use `slider()`"
        )
    keys = [shorten(key.removeprefix("the "), 48) for key in changed]
    told = (
        f"after {_verb(row)}: {', '.join(k for k in changed if k in held)}" for row, held in steps
    )
    alt = f"A row for each key, filled while it exists. {'; '.join(told)}."
    chart = Chart(title, alt, (8, 1.5 + 0.26 * len(keys)))
    (panel,) = chart.panels()
    for x, (row, stored) in enumerate(steps):
        if row.tint:
            panel.axvspan(x - 0.5, x + 0.5, color=to_rgba(row.tint, 0.25), lw=0)
        for y, key in enumerate(changed):
            if key in stored:
                panel.add_patch(Rectangle((x - 0.49, y - 0.3), 0.98, 0.6, fc=COLORS["ready"]))
    panel.set(xlim=(-0.5, len(steps) - 0.5), ylim=(len(keys) - 0.5, -0.5))
    labels = [f"{row.actor}\n{shorten(_verb(row), 8)}" for row, _ in steps]
    panel.set_xticks(range(len(steps)), labels, size=8 if len(steps) < 9 else 6)
    panel.set_yticks(range(len(keys)), keys, size=9)
    panel.set_xlabel("which keys exist after each step", size=9)
    panel.xaxis.tick_top()
    panel.tick_params(length=0)
    panel.spines[:].set_visible(False)
    return chart


def _verb(row: Row) -> str:
    return {"fault": "CRASH", "clock": "later"}.get(row.kind) or re.split("[ ;(]", row.text)[0]
