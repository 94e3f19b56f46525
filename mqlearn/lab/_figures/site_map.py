"""A crawl as a picture: a column for each depth."""

from collections.abc import Iterable, Mapping
from typing import Any

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from mqlearn._support.text import shorten
from mqlearn.lab._figures.chart import Chart, house_style
from mqlearn.lab._figures.colors import COLORS

_HALF_WIDTH = 0.33
_DEPTHS_ACROSS = 4
_MOST_DEPTHS = 24
Page = Mapping[str, Any]


@house_style
def draw_site(pages: Iterable[Page], title: str = "The site, by depth") -> Chart:
    """Draw crawled pages, each a dict with "path", "depth", "status" and "links".

    Only links that lead one step deeper are drawn. A deep crawl goes on in further rows, as text
    does, as far as 24 depths.
    """
    by_depth: dict[int, list[Page]] = {}
    for page in sorted(pages, key=lambda page: (page["depth"], page["path"])):
        by_depth.setdefault(page["depth"], []).append(page)
    if not by_depth:
        raise ValueError("there are no pages to draw")

    depths = list(by_depth)[:_MOST_DEPTHS]
    bands = [depths[at : at + _DEPTHS_ACROSS] for at in range(0, len(depths), _DEPTHS_ACROSS)]
    heights = [max(len(by_depth[depth]) for depth in band) for band in bands]
    sizes = ", ".join(f"{len(by_depth[depth])} at depth {depth}" for depth in depths)
    size = (8, 0.85 + 0.35 * len(bands) + 0.25 * sum(heights))
    chart = Chart(title, f"Map of the pages and the links between them: {sizes}.", size)
    panels = chart.panels(len(bands), height_ratios=heights)
    above: list[tuple[float, Page]] = []
    for panel, band, rows in zip(panels, bands, heights, strict=True):
        above = [(rows / 2, page) for _, page in above]  # their links come in from the left edge
        for x, depth in enumerate(band):
            above = _draw_depth(panel, x, rows, by_depth[depth], above)
        panel.set(xlim=(-0.45, len(bands[0]) - 0.6), ylim=(rows, 0), yticks=[])
        panel.set_xticks(range(len(band)), [str(depth) for depth in band])
        panel.spines["left"].set_visible(False)
    cut = f"; the crawl went on to {max(by_depth)}" if len(by_depth) > len(depths) else ""
    panels[-1].set_xlabel(f"depth (links followed from the first page{cut})")
    return chart


def _draw_depth(
    panel: Axes, x: int, rows: int, pages: list[Page], above: list[tuple[float, Page]]
) -> list[tuple[float, Page]]:
    """Draw one column, with its links from the one before. Return where each page was put."""
    parents = {p["path"]: [y for y, q in above if p["path"] in q["links"]] for p in pages}
    pages = sorted(pages, key=lambda page: parents[page["path"]])  # so that lines seldom cross
    placed = [((row + 0.5) * rows / len(pages), page) for row, page in enumerate(pages)]
    for y, page in placed:
        for start in parents[page["path"]]:
            ends = [x - 1 + _HALF_WIDTH, x - _HALF_WIDTH]
            panel.plot(ends, [start, y], color=COLORS["blocked"], linewidth=1)
        status = page["status"]
        color = COLORS["done" if status == 200 else "ready" if 300 <= status < 400 else "failed"]
        corner = (x - _HALF_WIDTH, y - 0.42)
        panel.add_patch(Rectangle(corner, 2 * _HALF_WIDTH, 0.84, fc=to_rgba(color, 0.2), ec=color))
        label = shorten(page["path"], 18) + ("" if status == 200 else f" ({status})")
        panel.text(x, y, label, ha="center", va="center", size=8.5)
    return placed
