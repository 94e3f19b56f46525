"""The drawing behind a Trace's timeline, depth plot and latency plot."""

import re
import statistics
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from mqlearn._support.text import shorten
from mqlearn.lab._figures.chart import Chart, house_style
from mqlearn.lab._figures.colors import COLORS, GRID, INK, LINE_STYLES, SERIES, text_color_on
from mqlearn.lab._traces.stays import Stay, depth_over_time

_CHARACTERS_ACROSS = 92  # how many characters of a bar's label fill the time axis
_NAMED_LANES = 24


@house_style
def timelines(title: str, runs: Mapping[str, Sequence[Stay]]) -> Chart:
    lanes = {label: _lanes(stays) for label, stays in runs.items()}
    heights = [min(len(rows), _NAMED_LANES) + 1 for rows in lanes.values()]
    end = max((stay.end for stays in runs.values() for stay in stays), default=0) or 1
    alt = "Timeline with a lane for each worker and a bar for each job that it ran."
    chart = Chart(title, alt, (8, 1.2 + 0.3 * sum(heights) + 0.3 * (len(runs) - 1)))
    panels = chart.panels(len(runs), sharex=True, height_ratios=heights)
    for panel, (label, stays) in zip(panels, runs.items(), strict=True):
        panel.set_title(label, loc="left", fontsize=10)
        sent = [stay.start for stay in stays if stay.state == "ready"]
        panel.plot(sent, [0] * len(sent), "v", color=COLORS["ready"], markersize=6)
        names = {0: "sent"} if sent else {}
        for row, (name, bars) in enumerate(lanes[label], 1):
            _draw_lane(panel, row, bars, end, labelled=len(lanes[label]) <= _NAMED_LANES)
            if (row - 1) % (1 + (len(lanes[label]) - 1) // _NAMED_LANES) == 0:
                names[row] = shorten(name, 28)
        panel.set_yticks(list(names), list(names.values()), fontsize=9)
        panel.set(
            xlim=(-0.01 * end, 1.01 * end), ylim=(len(lanes[label]) + 0.6, -0.6 if sent else 0.4)
        )
    panels[-1].set_xlabel("time (s)")
    _add_legend(chart, [stay for stays in runs.values() for stay in stays])
    return chart


def _lanes(stays: Sequence[Stay]) -> list[tuple[str, list[Stay]]]:
    """Producers first, then workers. One that does two things at once gets two rows."""
    rows: dict[str, list[list[Stay]]] = {}
    for stay in stays:
        if stay.state in ("running", "blocked"):
            own = rows.setdefault(stay.place, [])
            free = next((row for row in own if row[-1].end <= stay.start), None)
            if free is None:
                own.append([stay])
            else:
                free.append(stay)
    workers = {stay.place for stay in stays if stay.state == "running"}
    families = list(dict.fromkeys(_family(place) for place in rows))

    def order(place: str) -> tuple[bool, int, int, str]:
        return place in workers, families.index(_family(place)), len(place), place

    return [(place, row) for place in sorted(rows, key=order) for row in rows[place]]


def _family(lane: str) -> str:
    """Lanes that differ only in a final number stay together, in the order of that number."""
    return re.sub(r"\d+\D?$", "", lane)


def _shown_as(stay: Stay) -> str:
    return stay.state if stay.state == "blocked" else stay.ended_by or "running"


def _draw_lane(panel: Axes, row: int, bars: Sequence[Stay], end: float, labelled: bool) -> None:
    gap = end / 500
    panel.broken_barh(
        # A gap keeps neighbours apart, and even an instant job gets a visible sliver.
        [(bar.start, max(bar.end - bar.start - gap, gap)) for bar in bars],
        (row - 0.38, 0.76),
        facecolors=[COLORS[_shown_as(bar)] for bar in bars],
        linewidth=0,
    )
    for bar in bars:
        # In the lane "order-1", the job "order-1 refund" needs only its last word.
        label = shorten(re.sub(rf"^{re.escape(bar.place)}[ -]", "", str(bar.job)), 24)
        if labelled and (bar.end - bar.start) / end * _CHARACTERS_ACROSS > len(label):
            middle, color = (bar.start + bar.end) / 2, text_color_on(_shown_as(bar))
            panel.text(middle, row, label, ha="center", va="center", fontsize=8, color=color)


def _add_legend(chart: Chart, stays: Sequence[Stay]) -> None:
    shown = {_shown_as(stay) for stay in stays if stay.state in ("running", "blocked")}
    keys: list[Any] = [Patch(color=COLORS[s], label=s) for s in COLORS if s in shown]
    if any(stay.state == "ready" for stay in stays):
        keys.insert(0, Line2D([], [], color=COLORS["ready"], marker="v", ls="", label="sent"))
    if keys:
        chart.legend(handles=keys, loc="outside lower right", ncols=len(keys), frameon=False)


@house_style
def depths(title: str, lines: Mapping[str, Sequence[Stay]], end: float) -> Chart:
    names = [shorten(label, 28) for label in lines]
    chart = Chart(title, f"Step chart of jobs waiting over time, for {', '.join(names)}.")
    (panel,) = chart.panels()
    drawn = []
    for number, stays in enumerate(lines.values()):
        times, counts = depth_over_time(stays)
        times, counts = [*times, end], [*counts, counts[-1]]
        color = COLORS["ready"] if len(lines) == 1 else SERIES[number % len(SERIES)]
        style = LINE_STYLES[number % len(LINE_STYLES)]
        drawn += panel.step(times, counts, where="post", color=color, linestyle=style)
        if len(lines) == 1:
            panel.fill_between(times, counts, step="post", color=color, alpha=0.25, linewidth=0)
    panel.set(xlabel="time (s)", ylabel="jobs waiting")
    panel.locator_params("y", integer=True)
    panel.grid(axis="y", color=GRID)
    if len(lines) > 1:
        panel.legend(drawn, names, frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return chart


@house_style
def latency(title: str, waits: Sequence[float]) -> Chart:
    chart = Chart(title, "Scatter chart of each job's wait, in the order sent, with the mean.")
    (panel,) = chart.panels()
    unit, scale = ("s", 1) if max(waits, default=0) >= 2 else ("ms", 1000)
    scaled = [wait * scale for wait in waits]
    size = 5 if len(scaled) <= 200 else 1.5
    panel.plot(range(1, len(scaled) + 1), scaled, "o", color=COLORS["ready"], markersize=size)
    if scaled:
        mean = statistics.fmean(scaled)
        label = f"mean {mean:,.1f} {unit}"
        panel.axhline(mean, color=INK, linestyle="--", linewidth=1, label=label)
        chart.legend(loc="outside lower right", frameon=False)
    panel.set(xlabel="job, in the order sent", ylabel=f"wait before starting ({unit})")
    panel.set_ylim(bottom=0)
    panel.locator_params("x", integer=True)
    return chart
