"""A crawl as a picture: a column for each depth."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from mqlearn.lab._figures.chart import COLORS, Chart, shorten

_HALF_WIDTH = 0.33


def draw_site(pages: Iterable[Mapping[str, Any]], title: str = "The site, by depth") -> Chart:
    """Draw crawled pages, each a dict with "path", "depth", "status" and "links".

    Only links that lead one step deeper are drawn.
    """
    by_depth: dict[int, list[Mapping[str, Any]]] = {}
    for page in sorted(pages, key=lambda page: (page["depth"], page["path"])):
        by_depth.setdefault(page["depth"], []).append(page)
    if not by_depth:
        raise ValueError("there are no pages to draw")

    rows = max(map(len, by_depth.values()))
    sizes = ", ".join(f"{len(level)} at depth {depth}" for depth, level in by_depth.items())
    size = (max(8, 1.9 * len(by_depth)), 1.2 + 0.25 * rows)
    chart = Chart(title, f"Map of the pages and the links between them: {sizes}.", size)
    (panel,) = chart.panels()
    above: list[tuple[float, Mapping[str, Any]]] = []
    for x, level in enumerate(by_depth.values()):
        parents = {p["path"]: [y for y, q in above if p["path"] in q["links"]] for p in level}
        level.sort(key=lambda page: parents[page["path"]])  # so that lines seldom cross
        above = [((row + 0.5) * rows / len(level), page) for row, page in enumerate(level)]
        for y, page in above:
            for start in parents[page["path"]]:
                ends = [x - 1 + _HALF_WIDTH, x - _HALF_WIDTH]
                panel.plot(ends, [start, y], color=COLORS["blocked"], linewidth=1)
            status = page["status"]
            color = COLORS[
                "done" if status == 200 else "ready" if 300 <= status < 400 else "failed"
            ]
            corner = (x - _HALF_WIDTH, y - 0.42)
            fill = to_rgba(color, 0.2)
            panel.add_patch(Rectangle(corner, 2 * _HALF_WIDTH, 0.84, fc=fill, ec=color))
            label = shorten(page["path"], 18) + ("" if status == 200 else f" ({status})")
            panel.text(x, y, label, ha="center", va="center", size=8.5)
    panel.set(xlim=(-0.4, len(by_depth) - 0.6), ylim=(rows, 0), yticks=[])
    panel.set_xticks(range(len(by_depth)), [str(depth) for depth in by_depth])
    panel.set_xlabel("depth (links followed from the first page)")
    panel.spines["left"].set_visible(False)
    return chart
