"""Follow a reliable broker's numbers over time, as a dashboard would."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from mqlearn._support.background import background
from mqlearn._support.text import shorten
from mqlearn.lab._figures.chart import Chart, house_style
from mqlearn.lab._figures.colors import GRID, LINE_STYLES
from mqlearn.reliable import Broker, BrokerUnavailable

_EVERY = 0.05
_PANELS = {"ready": "depth (jobs ready)", "oldest_ready_age": "age of the oldest (s)"}


class Readings(dict[float, dict[str, Any]]):
    """What `broker.stats()` returned, by seconds since the watch began."""

    @house_style
    def plot(self, title: str = "How many jobs wait, and for how long") -> Chart:
        """Draw each task's queue depth, and under it the age of its oldest ready job."""
        tasks = sorted({task for stats in self.values() for task in stats["tasks"]})
        names = [shorten(task, 28) for task in tasks]
        alt = f"Line charts of queue depth and the oldest job's age, for {', '.join(names)}."
        chart = Chart(title, alt, (8, 4.4))
        panels = chart.panels(2, sharex=True)
        for panel, (measure, label) in zip(panels, _PANELS.items(), strict=True):
            for number, task in enumerate(tasks):
                values = [stats["tasks"].get(task, {}).get(measure) or 0 for stats in self.values()]
                panel.plot(list(self), values, LINE_STYLES[number % len(LINE_STYLES)])
            panel.set_ylabel(label)
            panel.grid(color=GRID)
        panels[0].legend(panels[0].lines, names, frameon=False, loc=(1.02, 0.5))
        panels[1].set_xlabel("time (s)")
        return chart


@contextmanager
def watch(broker: Broker) -> Iterator[Readings]:
    """Read `broker.stats()` twenty times a second during a `with` block, and once at its end."""
    readings = Readings()
    began = time.perf_counter()

    def read() -> None:
        try:
            readings[time.perf_counter() - began] = broker.stats()
        except BrokerUnavailable:
            pass  # an outage is a gap in the readings

    def keep_reading(stop: threading.Event) -> None:
        while not stop.wait(_EVERY):
            read()

    read()
    with background(keep_reading, "watch"):
        yield readings
    read()
