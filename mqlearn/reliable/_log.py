"""What a worker says about each attempt, in its log and in a trace."""

import logging

from mqlearn._support.events import Recorder
from mqlearn._support.text import indented, printable
from mqlearn.reliable._delivery import Dead, Delivery, Done, GiveBack, Outcome, TryAgain
from mqlearn.reliable._names import unescape

log = logging.getLogger("mqlearn.reliable")
# With this, nothing is printed until the program sets up logging, as with logging.basicConfig().
SILENCE = logging.NullHandler()
log.addHandler(SILENCE)

_EVENTS = {
    Done: ["done"],
    TryAgain: ["failed", "scheduled"],
    Dead: ["failed", "dead"],
    GiveBack: ["failed", "sent"],
}


class OutageLog:
    """Says once that Redis has gone, and once that it is back."""

    _is_down = False

    def begin(self, error: Exception) -> None:
        if not self._is_down:
            self._is_down = True
            log.warning("waiting for Redis: %s", error)

    def end(self) -> None:
        if self._is_down:
            self._is_down = False
            log.warning("Redis is back")


def log_failure(job: Delivery, failure: TryAgain | Dead, given_back: bool) -> None:
    which = f"{unescape(job.lease.task)!r} job {unescape(job.id)!r}"
    error = printable(failure.error)
    details = error + (failure.traceback and f"\n{indented(failure.traceback)}")
    if given_back:
        log.warning("%s failed as the worker was stopping, and is given back: %s", which, details)
    elif isinstance(failure, TryAgain):
        log.warning("%s failed, retry in %.3g s: %s", which, failure.delay, error)
    else:
        log.error("%s is dead: %s", which, details)


def trace_start(trace: Recorder, worker: str, job: Delivery) -> None:
    trace.record("started", unescape(job.id), worker=worker, queue=unescape(job.lease.task))


def trace_outcome(trace: Recorder, worker: str, job: Delivery, outcome: Outcome) -> None:
    for event in ["lost"] if job.lease.lost else _EVENTS[type(outcome)]:
        trace.record(event, unescape(job.id), worker=worker, queue=unescape(job.lease.task))
