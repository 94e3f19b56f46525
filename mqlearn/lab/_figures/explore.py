"""Sliders that redraw a chart."""

import html
import inspect
from collections.abc import Callable, Iterable
from typing import Any

from mqlearn.lab._figures.chart import Chart


def explore(draw: Callable[..., Chart], /, **choices: Iterable[Any]) -> Any:
    """Return a notebook widget with a slider for each keyword, above the chart that `draw` returns.

    `explore(draw, workers=range(1, 9))` calls `draw(workers=...)` whenever the slider is let go.
    A slider starts at `draw`'s default if that is among its values, and otherwise at the first.
    """
    import ipywidgets  # only in the `course` extra

    class Explorer(ipywidgets.VBox):  # type: ignore[misc]
        def __repr__(self) -> str:
            return "<Sliders: run this cell in JupyterLab to move them>"

    defaults = {name: p.default for name, p in inspect.signature(draw).parameters.items()}
    sliders = {}
    for name, given in choices.items():
        values = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else []
        if not values:
            raise ValueError(f"{name} must be a list of the slider's values, not {given!r}")
        sliders[name] = ipywidgets.SelectionSlider(
            options=[(str(value), value) for value in values],
            index=values.index(defaults[name]) if defaults.get(name, ...) in values else 0,
            description=name.replace("_", " "),
            continuous_update=False,
            layout={"width": "32em"},
        )

    def render() -> str:
        chart = draw(**{name: slider.value for name, slider in sliders.items()})
        if not isinstance(chart, Chart):
            raise TypeError(f"draw must return a Chart, not {type(chart).__name__}")
        return chart._repr_mimebundle_()["text/html"]

    def redraw(_: object) -> None:
        try:
            picture.value = render()
        except Exception as error:  # JupyterLab would hide it in its log, and keep the old chart
            picture.value = f"<pre>{html.escape(f'{type(error).__name__}: {error}')}</pre>"

    # An HTML widget, unlike an Output widget, adds nothing to the cell's saved outputs.
    picture = ipywidgets.HTML(render())
    for slider in sliders.values():
        slider.observe(redraw, "value")
    return Explorer([*sliders.values(), picture])
