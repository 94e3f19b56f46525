"""Line and bar charts of numbers that a cell has measured."""

from collections.abc import Mapping
from typing import Any

from mqlearn._support.text import shorten
from mqlearn.lab._figures.chart import Chart, house_style
from mqlearn.lab._figures.colors import COLORS, GRID, INK, SERIES

_MARKERS = "osD^vPX"


@house_style
def plot_lines(
    title: str, lines: Mapping[str, Mapping[Any, float]], *, x: str, y: str, log: str = ""
) -> Chart:
    """Draw one line for each `{label: {x: y}}`.

    `x` and `y` name the axes. `log` is "x", "y" or "xy" for logarithmic ones.
    """
    chart = Chart(title, f"Line chart of {y} against {x}, for {', '.join(lines)}.", (8, 3.6))
    (panel,) = chart.panels()
    drawn = []
    for number, points in enumerate(lines.values()):
        marker = _MARKERS[number % len(_MARKERS)] if len(points) <= 30 else ""
        drawn += panel.plot(list(points), list(points.values()), marker=marker)
    panel.set(xlabel=x, ylabel=y)
    if all(isinstance(at, int) for points in lines.values() for at in points):
        panel.locator_params("x", integer=True)
    if "x" in log:
        panel.set_xscale("log")
    if "y" in log:
        panel.set_yscale("log")
    elif panel.dataLim.ymin >= 0:
        panel.set_ylim(bottom=0)
    panel.grid(color=GRID)
    if len(lines) > 1:
        panel.legend(drawn, list(lines), frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return chart


@house_style
def plot_bars(title: str, measures: Mapping[str, Mapping[Any, float]]) -> Chart:
    """Draw one panel of bars for each `{measure (unit): {label: value}}`, side by side.

    A bar whose label is a job state, such as "done", gets that state's colour. A value with a
    `margin`, as from `long_run`, gets an error bar.
    """
    labels = list(dict.fromkeys(label for bars in measures.values() for label in bars))
    names = [shorten(label, 32) for label in labels]
    alt = f"Bar chart of {' and '.join(measures)}, for {', '.join(names)}."
    chart = Chart(title, alt, (8, 1.3 + 0.38 * len(labels)))
    panels = chart.panels(1, len(measures), sharey=True)
    for panel, (measure, bars) in zip(panels, measures.items(), strict=True):
        margins = [getattr(value, "margin", 0) for value in bars.values()]
        drawn = panel.barh(
            [labels.index(label) for label in bars],
            list(bars.values()),
            color=[COLORS.get(label, SERIES[0]) for label in bars],
            height=0.65,
            xerr=margins if any(margins) else None,
            ecolor=INK,
        )
        panel.bar_label(drawn, [short_number(value) for value in bars.values()], padding=3)
        panel.set_xlabel(measure)
        longest = max([0, *bars.values()]) + max([0, *margins])
        panel.set_xlim(min([0, *bars.values()]), 1.22 * longest or 1)
        panel.locator_params("x", nbins=5, integer=all(isinstance(v, int) for v in bars.values()))
    panels[0].set_yticks(range(len(labels)), names)
    panels[0].invert_yaxis()
    return chart


def short_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 3):.3g}"
