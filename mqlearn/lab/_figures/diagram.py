"""Box-and-arrow diagrams, written as text."""

import re
import textwrap
from collections import defaultdict

from matplotlib.colors import to_rgba
from matplotlib.text import Text

from mqlearn.lab._figures.chart import Chart, house_style
from mqlearn.lab._figures.colors import COLORS, INK

_ARROW = re.compile(r"\s+-(?:([^>\s].*?)-)?>\s+")
Arrow = tuple[str, str, str]  # from, to, label


@house_style
def diagram(title: str, *chains: str) -> Chart:
    """Draw chains such as "client -LPUSH-> [jobs] -> worker" from left to right.

    A name in square brackets is a place where jobs wait. The same name in two chains is one box.
    """
    names: dict[str, None] = {}
    arrows: list[Arrow] = []
    for chain in chains:
        parts = _ARROW.split(chain.strip())
        boxes, labels = parts[::2], [label or "" for label in parts[1::2]]
        names |= dict.fromkeys(boxes)
        arrows += zip(boxes, boxes[1:], labels, strict=False)
    if not arrows:
        raise ValueError('a diagram needs a chain with an arrow, such as "client -> [jobs]"')

    column = _columns(list(names), arrows)
    stacks = defaultdict(list)
    for name in names:
        stacks[column[name]].append(name)
    position = {
        name: (x, (len(stack) - 1) / 2 - row)
        for x, stack in stacks.items()
        for row, name in enumerate(stack)
    }
    spans = [column[end] - column[start] for start, end, _ in arrows]
    half_height = max(map(len, stacks.values())) / 2
    above = half_height + (0.6 if max(spans) > 1 else 0.05)
    below = half_height + (0.6 if min(spans) < 1 else 0.05)

    alt = "Diagram: " + "; ".join(f"{a} to {b}" + (f" ({c})" if c else "") for a, b, c in arrows)
    chart = Chart(title, alt + ".", (8, 0.6 + 0.75 * (above + below)))
    (panel,) = chart.panels()
    panel.set(xlim=(-0.4, len(stacks) - 0.6), ylim=(-below, above))
    panel.axis("off")
    size = 10 if len(stacks) <= 4 else 9
    drawn: dict[str, Text] = {}
    for name, (x, y) in position.items():
        color = COLORS["ready" if name.startswith("[") else "running"]
        shape = "square" if name.startswith("[") else "round"
        box = {"boxstyle": f"{shape},pad=0.55", "fc": to_rgba(color, 0.15), "ec": color, "lw": 1.5}
        words = textwrap.fill(name.strip("[]"), 54 // len(stacks), break_long_words=False)
        drawn[name] = panel.text(x, y, words, ha="center", va="center", size=size, bbox=box)
    for (start, end, label), span in zip(arrows, spans, strict=True):
        # An arrow that skips a column or points back swings clear of the boxes in between.
        bend = 0 if span == 1 else -0.17 * len(stacks) / max(abs(span), 1)
        style = {"arrowstyle": "-|>", "color": INK, "connectionstyle": f"arc3,rad={bend}"}
        ends = {"patchA": drawn[start].get_bbox_patch(), "patchB": drawn[end].get_bbox_patch()}
        panel.annotate("", position[end], position[start], arrowprops=style | ends, zorder=4)
        (x1, y1), (x2, y2) = position[start], position[end]
        lift = 0.08 if span == 1 else 0.9 if span > 0 else -0.95
        panel.text(
            (x1 + x2) / 2,
            (y1 + y2) / 2 + lift,
            textwrap.fill(label, 40 // len(stacks) if span == 1 else 40, break_long_words=False),
            ha="center",
            va="bottom" if span > 0 else "top",
            size=size - 1,
            bbox={"fc": "white", "ec": "none", "pad": 0.5},
            zorder=5,
        )
    return chart


def _columns(names: list[str], arrows: list[Arrow]) -> dict[str, int]:
    """Put each box to the right of all that point to it, except where that would close a loop."""
    after: dict[str, list[str]] = {name: [] for name in names}

    def reaches(start: str, goal: str) -> bool:
        return start == goal or any(reaches(step, goal) for step in after[start])

    for start, end, _ in arrows:
        if not reaches(end, start):
            after[start].append(end)

    def column(name: str) -> int:
        return max((column(other) + 1 for other in names if name in after[other]), default=0)

    return {name: column(name) for name in names}
