"""A router as a picture: a row for each route, and a box with its counts for each node."""

from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from mqlearn._support.text import shorten
from mqlearn.lab._figures.chart import Chart, house_style
from mqlearn.lab._figures.colors import COLORS, INK
from mqlearn.routing import NodeCount, Report, Router

_HALF_WIDTH, _HALF_HEIGHT = 0.39, 0.3  # of a box; columns and rows are 1 apart
_LINKS = {"a copy": (COLORS["lost"], "--"), "request and reply": (COLORS["done"], "-")}
Place = tuple[int, int]  # column, row


@house_style
def draw_routes(router: Router | Report, title: str = "Messages in and out of each node") -> Chart:
    """Draw a router with the counts of its latest run, or draw a report."""
    report = router.report() if isinstance(router, Router) else router
    if not isinstance(report, Report):
        raise TypeError(f"draw_routes needs a Router or its Report, not a {type(router).__name__}")
    routes: dict[str, list[NodeCount]] = {}
    for node in report.nodes:
        routes.setdefault(node.route, []).append(node)
    if not routes:
        raise ValueError("this router has no nodes to draw")

    columns = max(6, *map(len, routes.values()))
    places = _lay_out(routes, columns)
    alt = " ".join(
        f"Route {name}: " + ", ".join(f"{n.node} ({n.received} in, {n.sent} out)" for n in nodes)
        for name, nodes in routes.items()
    )
    chart = Chart(title, alt, (1.33 * columns, 0.8 + 1.25 * len(routes)))
    (panel,) = chart.panels()
    panel.set(xlim=(-0.6, columns - 0.55), ylim=(len(routes) - 0.6, -0.5))
    panel.axis("off")
    links = {}
    for name, nodes in routes.items():
        x, y = places[nodes[0]]
        panel.text(x - _HALF_WIDTH, y - _HALF_HEIGHT - 0.05, shorten(name, 40), style="italic")
        for node in nodes:
            _draw_node(panel, node, places[node], after_another=node is not nodes[0])
            for target in (routes[t] for t in node.targets if t in routes):
                link = "a copy" if node.kind == "wire_tap" else "request and reply"
                entrance = next((n for n in target if n.kind != "source"), target[0])
                links[link] = _draw_link(panel, places[node], places[entrance], link)
    if links:
        chart.legend(links.values(), links, loc="outside lower right", ncols=2, frameon=False)
    return chart


def _lay_out(routes: dict[str, list[NodeCount]], columns: int) -> dict[NodeCount, Place]:
    """Put each route below the first node that sends to it, as far as the width allows."""
    places: dict[NodeCount, Place] = {}
    rows: list[str] = []

    def place(name: str, column: int) -> None:
        if name in rows or name not in routes:
            return
        nodes = routes[name]
        for x, node in enumerate(nodes, min(column, columns - len(nodes))):
            places[node] = (x, len(rows))
        rows.append(name)
        # The rightmost target gets the nearest row, so that links seldom cross.
        for node in reversed(nodes):
            for target in node.targets:
                place(target, places[node][0] + 1)

    targets = {target for nodes in routes.values() for node in nodes for target in node.targets}
    for name in sorted(routes, key=lambda name: name in targets):
        place(name, 0)
    return places


def _draw_node(panel: Axes, node: NodeCount, place: Place, after_another: bool) -> None:
    x, y = place
    color = COLORS["failed" if node.failed else "running"]
    corner = (x - _HALF_WIDTH, y - _HALF_HEIGHT)
    fill = to_rgba(color, 0.15)
    panel.add_patch(Rectangle(corner, 2 * _HALF_WIDTH, 2 * _HALF_HEIGHT, fc=fill, ec=color, lw=1.5))
    heading = node.kind + (f" \N{MULTIPLICATION SIGN}{node.workers}" if node.workers > 1 else "")
    label = node.node.partition("(")[2].rpartition(")")[0]
    counts = [f"{node.received:,} in"] * (node.kind != "source") + [f"{node.sent:,} out"]
    lines = [", ".join(counts)] if len(", ".join(counts)) <= 15 else counts
    lines += [f"{node.failed:,} failed"] * bool(node.failed)
    panel.text(x, y - 0.16, heading, ha="center", size=9, weight="bold")
    words = "\n".join(filter(None, [shorten(label, 14), *lines]))
    panel.text(x, y + 0.08, words, ha="center", va="center", size=8, linespacing=1.1)
    if after_another:
        _arrow(panel, (x - 1 + _HALF_WIDTH, y), (x - _HALF_WIDTH, y), INK)


def _draw_link(panel: Axes, start: Place, end: Place, link: str) -> Line2D:
    """Keep to the gaps between rows and between columns, where there are no boxes."""
    (x1, y1), (x2, y2) = start, end
    color, style = _LINKS[link]
    replies = link == "request and reply"
    below, beside = y1 + _HALF_HEIGHT + (0.14 if replies else 0.08), x2 - 0.55
    xs, ys = [x1, x1, beside, beside], [y1 + _HALF_HEIGHT, below, below, y2]
    _arrow(panel, (beside, y2), (x2 - _HALF_WIDTH, y2), color)
    if replies:
        _arrow(panel, (x1, below), (x1, y1 + _HALF_HEIGHT), color)
    return panel.plot(xs, ys, color=color, linestyle=style, linewidth=1.8)[0]


def _arrow(panel: Axes, start: tuple[float, float], end: tuple[float, float], color: str) -> None:
    style = {"arrowstyle": "-|>", "color": color, "shrinkA": 0, "shrinkB": 0, "lw": 1.4}
    panel.annotate("", end, start, arrowprops=style)
