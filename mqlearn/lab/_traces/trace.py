"""A record of what happened to each job, and when."""

import threading
import time
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from mqlearn._support.background import raise_background_error
from mqlearn.lab._figures.chart import Chart
from mqlearn.lab._traces import plots
from mqlearn.lab._traces.slider import render
from mqlearn.lab._traces.stays import EVENTS, Event, Stay, depth_over_time, find_stays, waits


class Trace:
    """Pass one as `trace=` to a client, worker, pool or router, or call `record` yourself.

    Any thread may record at any time. Times are in seconds since the first event.
    """

    def __init__(self) -> None:
        self._events: list[Event] = []
        self._counts: Counter[str] = Counter()
        self._changed = threading.Condition()
        self._began: float | None = None

    def record(
        self,
        event: str,
        job: Hashable,
        *,
        worker: str | None = None,
        queue: str | None = None,
        at: float | None = None,
    ) -> None:
        """Note that `event` has just happened to `job`.

        A job is "sent" to a `queue` (or "scheduled" for later), "started" by a `worker`, and then
        "done", "failed" or "lost". It may end up "dead", or be "dropped" without running. A
        producer that has to wait is "blocked", then "unblocked". `worker` defaults to this
        thread's name. `at` replaces the clock, for a simulation.
        """
        if event not in EVENTS:
            raise ValueError(f"unknown event {event!r}: use one of {', '.join(EVENTS)}")
        if not isinstance(job, Hashable):
            raise TypeError(f"name the job by its id, not by a {type(job).__name__}")
        lane = threading.current_thread().name if worker is None else str(worker)
        with self._changed:
            if at is None:
                now = time.perf_counter()
                if self._began is None:
                    self._began = now
                at = now - self._began
            self._events.append(Event(at, event, job, lane, queue))
            self._counts[event] += 1
            self._changed.notify_all()

    @contextmanager
    def running(self, job: Hashable, worker: str | None = None) -> Iterator[None]:
        """Record "started" now, and "done" or "failed" when the block ends."""
        self.record("started", job, worker=worker)
        try:
            yield
        except BaseException:
            self.record("failed", job, worker=worker)
            raise
        self.record("done", job, worker=worker)

    def wait_for(self, event: str, count: int = 1, timeout: float = 30) -> None:
        """Return once `event` has happened `count` times, or raise TimeoutError."""
        deadline = time.monotonic() + timeout
        with self._changed:
            while (seen := self.count(event)) < count:
                raise_background_error()
                if time.monotonic() >= deadline:
                    raise TimeoutError(f"only {seen} of {count} {event!r} events in {timeout} s")
                self._changed.wait(0.1)  # short, because Ctrl-C does not end a long one on Windows

    @property
    def events(self) -> list[Event]:
        """Every event in order of time, as `(time, event, job, worker, queue)`."""
        with self._changed:
            return sorted(self._events, key=lambda event: event.time)

    @property
    def duration(self) -> float:
        """The time of the last event."""
        return max((event.time for event in self.events), default=0.0)

    def count(self, event: str) -> int:
        """Return how often `event` has happened."""
        return self._counts[event]

    def jobs(self, event: str = "done") -> list[Hashable]:
        """Return the jobs that `event` happened to, in order, once for each time."""
        return [e.job for e in self.events if e.event == event]

    def jobs_by_worker(self, event: str = "done") -> dict[str, list[Hashable]]:
        """Return the same jobs, grouped by worker."""
        groups: dict[str, list[Hashable]] = {}
        for e in self.events:
            if e.event == event:
                groups.setdefault(e.worker, []).append(e.job)
        return dict(sorted(groups.items()))

    def waits(self) -> list[float]:
        """Return each job's latency: the time from "sent" to "started"."""
        return waits(self._stays())

    def time_blocked(self) -> float:
        """Return the total time that producers spent waiting to hand a job over."""
        return sum(stay.end - stay.start for stay in self._stays() if stay.state == "blocked")

    def max_depth(self) -> int:
        """Return the most jobs that were waiting at one time."""
        return max(depth_over_time(self._stays())[1])

    def timeline(self, title: str = "Who ran which job, and when", by_job: bool = False) -> Chart:
        """Draw a lane for each worker, or with `by_job` for each job, and a bar for each run."""
        stays = self._stays()
        for stay in stays if by_job else ():
            stay.place = str(stay.job)
        return plots.timelines(title, {"": stays})

    def plot_depth(self, title: str = "Jobs waiting over time") -> Chart:
        """Draw the number of waiting jobs over time, with a line for each queue."""
        queues: dict[str, list[Stay]] = {}
        for stay in self._stays():
            if stay.state == "ready":
                queues.setdefault(stay.place, []).append(stay)
        return plots.depths(title, queues, self.duration)

    def plot_latency(self, title: str = "How long each job waited") -> Chart:
        """Draw each job's wait, in the order in which the jobs were sent."""
        return plots.latency(title, self.waits())

    def slider(self) -> Any:
        """Return a notebook widget that replays the events so far, one step at a time."""
        from mqlearn.lab._figures.slider import Slider  # ipywidgets is only in the `course` extra

        events = self.events
        return Slider("trace", len(events), lambda steps: render(events, steps))

    def _stays(self) -> list[Stay]:
        return find_stays(self.events)

    def __repr__(self) -> str:
        counts = [f"{self.count(event)} {event}" for event in EVENTS if self.count(event)]
        return f"<Trace: {', '.join(counts) or 'empty'}>"


def plot_timelines(title: str, traces: Mapping[str, Trace]) -> Chart:
    """Draw the timelines of `{label: trace}` one above another, on the same time axis."""
    return plots.timelines(title, {label: t._stays() for label, t in traces.items()})


def plot_depths(title: str, traces: Mapping[str, Trace]) -> Chart:
    """Draw the number of waiting jobs over time, with a line for each `{label: trace}`."""
    end = max((trace.duration for trace in traces.values()), default=0)
    return plots.depths(title, {label: t._stays() for label, t in traces.items()}, end)
