"""What chapter 13 does with a whole queue: put it through the storm, and measure it."""

import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import mqlearn.reliable
from mqlearn._support.course_folder import QUEUE_FILE
from mqlearn.exercises._progress import own_folder
from mqlearn.exercises._project.check import verdict_on
from mqlearn.exercises._project.files import model_file, snapshot
from mqlearn.exercises._project.judge.trouble import Broken
from mqlearn.exercises._project.real.site import Call, Site, new_site
from mqlearn.exercises._project.real.storm import weather_the_storm
from mqlearn.exercises._stages import STAGES
from mqlearn.exercises._verdict import Verdict

_BACKLOG = 1000
_KILLED_AFTER = (0.1, 0.45, 0.8)  # seconds into a job, to meet other parts of a worker's rounds
# The first of these files does nothing but import the finished queue's names.
_OURS = {"reliable": Path(mqlearn.reliable.__file__), "model": model_file(STAGES[-1])}


class Measures(NamedTuple):
    drain_rate: float  # jobs a second
    trips: float  # to Redis, for each job
    recovery: float  # seconds


def kill_nine(queue: str | Path = QUEUE_FILE) -> Verdict:
    """Run stage 11 alone, and draw it. `queue` is a file, or "model" or "reliable"."""
    with _files(queue) as (copy, original):
        finding, ledger = weather_the_storm(copy, original)
    verdict = verdict_on(STAGES[-1], finding)
    if verdict.passed:
        from mqlearn.exercises._project.real.figure import draw_storm

        verdict.chart = draw_storm("Workers die and freeze, and every job gets done", ledger)
    verdict._ipython_display_()
    return verdict


def measure_queue(queue: str | Path = QUEUE_FILE) -> Measures:
    """Measure a queue that passes stage 11. `queue` is a file, or "model" or "reliable".

    `drain_rate` is the jobs a second that one worker takes from 1,000 that do next to nothing,
    and `trips` is how often it speaks to Redis for each.
    `recovery` is the mean time from a `kill -9` until an idle worker has the job, with `lease=1`.
    """
    try:
        with _files(queue) as files, new_site(*files) as site:
            return Measures(*_drain(site), _recovery(site))
    except Broken as error:
        raise RuntimeError(f"only a queue that passes stage 11 can be measured. {error}") from None


@contextmanager
def _files(queue: str | Path) -> Iterator[tuple[Path, Path]]:
    file = own_folder() / QUEUE_FILE if queue == QUEUE_FILE else Path(queue).expanduser()
    if isinstance(queue, str):
        file = _OURS.get(queue, file)
    with snapshot(file) as copy:
        yield copy, file.resolve()


def _drain(site: Site) -> tuple[float, float]:
    site.start_client([Call(f"order-{n}") for n in range(_BACKLOG)])
    site.require("sent", 1)
    trips_before = site.trips()
    site.start_worker()
    site.require("finished", _BACKLOG)
    first, *_, last = site.entries("finished")
    return (_BACKLOG - 1) / (last.time - first.time), (site.trips() - trips_before) / _BACKLOG


def _recovery(site: Site) -> float:
    waits = []
    for kills, seconds in enumerate(_KILLED_AFTER, 1):
        site.start_worker()  # so that there are two: one to die, and one to take over
        site.require("ready", kills + 1)
        site.start_client([Call(f"fatal-{kills}", seconds, "killed")])
        site.require("started", 2 * kills)
        waits.append(site.entries("started")[-1].time - site.entries("killed")[-1].time)
    return statistics.mean(waits)
