"""A widget that steps through a trace."""

import html
from collections.abc import Hashable, Sequence

import ipywidgets

from mqlearn.lab._figures.chart import COLORS, shorten, text_color_on
from mqlearn.lab._traces.stays import Event, find_stays

_JOBS_SHOWN = 12
_FINAL = ("done", "failed", "lost", "dead", "dropped")

# Each place holds its jobs, and each job is shown in the colour of a state.
Places = dict[str, list[tuple[Hashable, str]]]


class Slider(ipywidgets.VBox):  # type: ignore[misc]
    def __init__(self, events: Sequence[Event]) -> None:
        step = ipywidgets.IntSlider(0, 0, len(events), description="event", layout={"width": "95%"})
        picture = ipywidgets.HTML(render(events, 0))
        step.observe(lambda _: setattr(picture, "value", render(events, step.value)), "value")
        super().__init__([step, picture])

    def __repr__(self) -> str:
        return "<Slider: run this cell in JupyterLab to step through the trace>"


def places_after(events: Sequence[Event], steps: int) -> dict[str, Places]:
    """Say where each job is after the first `steps` events."""
    columns: dict[str, Places] = {"client": {"to send": []}, "lists": {}, "workers": {}}
    column_of = {"blocked": "client", "scheduled": "lists", "ready": "lists", "running": "workers"}
    # Lay out every place from the start, so that nothing jumps as the slider moves.
    for stay in find_stays(events):
        columns[column_of[stay.state]].setdefault(stay.place, [])
    columns["finished"] = {e.event: [] for e in events if e.event in _FINAL}

    current = [stay for stay in find_stays(events[:steps]) if stay.ended_by is None]
    for stay in current:
        columns[column_of[stay.state]][stay.place].append((stay.job, stay.state))
    latest = {event.job: event.event for event in events[:steps]}
    under_way = {stay.job for stay in current}
    for job in dict.fromkeys(event.job for event in events):
        if job in under_way:
            continue
        if latest.get(job) in _FINAL:
            columns["finished"][latest[job]].append((job, latest[job]))
        else:
            columns["client"]["to send"].append((job, "blocked"))
    return columns


def render(events: Sequence[Event], steps: int) -> str:
    caption = _describe(events[steps - 1]) if steps else "Drag the slider, or use the arrow keys."
    columns = "".join(
        f'<div style="flex:1;min-width:0"><b>{heading}</b>'
        f"{''.join(_box(name, jobs) for name, jobs in places.items())}</div>"
        for heading, places in places_after(events, steps).items()
    )
    return f'<p>{html.escape(caption)}</p><div style="display:flex;gap:12px">{columns}</div>'


def _describe(event: Event) -> str:
    waits = event.event in ("sent", "scheduled", "dropped")
    place = event.queue if waits else event.worker
    where = f" ({shorten(place, 40)})" if place else ""
    return f"{event.time:.3f} s: {shorten(event.job, 40)} {event.event}{where}"


def _box(name: str, jobs: Sequence[tuple[Hashable, str]]) -> str:
    chips = "".join(
        f'<span style="background:{COLORS[state]};color:{text_color_on(state)};margin:2px;'
        f'padding:0 6px;border-radius:4px;display:inline-block">{html.escape(shorten(job, 20))}'
        "</span>"
        for job, state in jobs[:_JOBS_SHOWN]
    )
    more = f" and {len(jobs) - _JOBS_SHOWN:,} more" if len(jobs) > _JOBS_SHOWN else ""
    return (
        '<div style="border:1px solid #999;border-radius:6px;margin:4px 0;padding:2px 8px;'
        f'min-height:56px;line-height:24px">{html.escape(shorten(name, 40))}<br>{chips}{more}</div>'
    )
