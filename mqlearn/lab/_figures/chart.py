"""The one kind of figure that the course draws."""

import base64
import html
import io
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from matplotlib import rc_context, style
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from mqlearn.lab._figures.colors import INK, SERIES

_DPI = 100
_Drawing = TypeVar("_Drawing", bound=Callable[..., Any])


def house_style(draw: _Drawing) -> _Drawing:
    """Make `draw` use matplotlib's own defaults, whatever style the reader has chosen."""
    return style.context("default")(draw)


class Chart(Figure):
    """A matplotlib figure that a notebook shows as a PNG with alt text.

    The background is opaque white, so it reads the same in a dark theme. `alt` describes it to a
    screen reader, after the title. `size` is in inches. Draw on the axes that `panels()` returns.
    """

    @house_style
    def __init__(self, title: str, alt: str = "", size: tuple[float, float] = (8, 3.2)) -> None:
        super().__init__(figsize=size, dpi=_DPI, facecolor="white", layout="constrained")
        FigureCanvasAgg(self)
        self.alt = f"{title}. {alt}" if alt else title
        heading = textwrap.fill(title, int(size[0] * 9.8))
        self.suptitle(heading, x=0.01, ha="left", fontsize=12, fontweight="bold", color=INK)

    @house_style
    def panels(self, rows: int = 1, columns: int = 1, **options: Any) -> list[Axes]:
        """Add a grid of axes, and return them row by row. `options` go to `subplots`."""
        panels = list(self.subplots(rows, columns, squeeze=False, **options).flat)
        for panel in panels:
            panel.spines[["top", "right"]].set_visible(False)
            panel.set_prop_cycle(color=SERIES)
            panel.set_axisbelow(True)
            for axis in (panel.xaxis, panel.yaxis):
                axis.get_major_ticks()  # made now, in our style; later ticks copy the first
        return panels

    @house_style
    def draw(self, renderer: Any) -> None:
        # Labels hold users' text, and matplotlib would read "$5 or $6" as a formula.
        for text in self.findobj(Text):
            text.set_parse_math(False)
        for axis in (a for panel in self.axes for a in (panel.xaxis, panel.yaxis)):
            if axis.get_scale() == "log":
                axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
                axis.set_minor_formatter(NullFormatter())
        with rc_context({"text.parse_math": False}):
            super().draw(renderer)

    @house_style
    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        png = io.BytesIO()
        self.savefig(png, format="png", dpi=_DPI, facecolor="white", metadata={"Software": None})
        data = base64.b64encode(png.getvalue()).decode()
        # JupyterLab gives a plain PNG output no alt text, so there is an HTML form as well.
        image = f'<img alt="{html.escape(self.alt)}" src="data:image/png;base64,{data}">'
        return {"image/png": data, "text/html": image, "text/plain": repr(self)}

    def __repr__(self) -> str:
        return "<Chart>"
