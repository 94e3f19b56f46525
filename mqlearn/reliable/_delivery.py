"""What a worker and the broker say to each other: a claim, its deliveries, and their outcomes."""

import json
from collections.abc import Sequence
from dataclasses import dataclass

from mqlearn.reliable.errors import BadMessage
from mqlearn.reliable.message import decode

_LONGEST_TEXT = 20_000  # characters kept of an error, and of a traceback


@dataclass(slots=True)
class Claim:
    """A request for up to `most` jobs, all of one task: the first in `tasks` with jobs ready."""

    tasks: Sequence[str]
    most: int
    lease_seconds: float
    token: str  # new for each claim, so that an old receipt never fits a new lease
    empty_handed: bool  # the worker has no other job, so it may get a suspect (_suspects.py)


@dataclass(slots=True, eq=False)
class Lease:
    """The jobs of one claim share a lease."""

    receipt: str
    task: str
    claimed_at: float  # by time.perf_counter()
    lost: bool = False  # a heartbeat found that it had been reaped


@dataclass(slots=True, eq=False)
class Delivery:
    """One claimed job. Its id and its lease's task are escaped as in a URL, as Redis has them."""

    lease: Lease
    id: str
    due: str  # when this attempt was first allowed to start, which tells it from any other
    losses: int  # how many of its leases in a row have run out
    failures: int  # how many of its attempts have failed
    message: str


@dataclass(slots=True)
class Reply:
    """What the broker answers to acks and a claim."""

    jobs: list[Delivery]
    wait: float  # with no jobs: how long to wait for the doorbell before claiming again
    suspects: int  # how many are waiting for a worker with empty hands
    refused: list[str]  # the ids whose acks came too late to count


@dataclass(slots=True)
class Done:
    result: str  # as JSON


@dataclass(slots=True)
class TryAgain:
    error: str
    delay: float
    traceback: str = ""


@dataclass(slots=True)
class Dead:
    error: str
    traceback: str = ""


class GiveBack:
    """The job returns to the front of its queue, and nothing is counted against it."""


class SetAside:
    """The job is a suspect, and will wait for a worker that can run it alone."""


Outcome = Done | TryAgain | Dead | GiveBack | SetAside


@dataclass(slots=True)
class Ack:
    job: Delivery
    line: bytes  # the outcome, as ack.lua reads it


def read_delivery(lease: Lease, line: str) -> Delivery:
    """Read a line from claim.lua: "<id> queued <due> <losses> <failures> <message>"."""
    try:
        job_id, _, due, losses, failures, message = line.split(" ", 5)
        return Delivery(lease, job_id, due, int(losses), int(failures), message)
    except ValueError:
        # The record is corrupt. It will not decode as a message either, so the job goes dead.
        job_id, _, record = line.partition(" ")
        return Delivery(lease, job_id, "0", 0, 0, record)


def write_ack(job: Delivery, outcome: Outcome) -> Ack:
    if isinstance(outcome, Done):
        words = f"done {outcome.result}"
    elif isinstance(outcome, TryAgain):
        words = f"try-again {microseconds(outcome.delay)}"
    elif isinstance(outcome, Dead):
        why = {"error": _shorten(outcome.error), "traceback": _shorten(outcome.traceback)}
        letter = {"due": job.due, **why, "message": job.message}
        words = f"dead {json.dumps(letter, ensure_ascii=False)}"
    else:
        words = "give-back " if isinstance(outcome, GiveBack) else "set-aside "
    return Ack(job, f"{job.id} {job.due} {words}".encode("utf-8", "backslashreplace"))


def read_dead_record(record: str) -> tuple[Dead, str]:
    """Return why a job died, and its message."""
    try:
        letter = decode(record.removeprefix("dead "))
        return Dead(str(letter["error"]), str(letter["traceback"])), str(letter["message"])
    except (BadMessage, KeyError, TypeError):
        return Dead("the dead letter's record is corrupt"), record


def microseconds(seconds: float) -> int:
    return round(seconds * 1_000_000)


def _shorten(text: str) -> str:
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]} [...] {text[-half:]}"
