"""The client sends jobs, and a Job follows one of them."""

import copy
import math
import os
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from mqlearn._support.checks import check_seconds
from mqlearn._support.events import Recorder
from mqlearn.reliable._delivery import read_dead_record
from mqlearn.reliable._failover import NoPrimary
from mqlearn.reliable._names import escape, id_ending
from mqlearn.reliable._redis import batches
from mqlearn.reliable.broker import Broker
from mqlearn.reliable.errors import BadMessage, BrokerUnavailable, JobFailed, NotReplicated
from mqlearn.reliable.message import decode, encode_call

__all__ = ["Client", "Job"]


@dataclass(frozen=True, slots=True)
class Job:
    """A handle on a job. It holds only the id, and asks Redis for everything else."""

    id: str
    _broker: Broker = field(repr=False, compare=False)

    @property
    def state(self) -> str:
        """One of "scheduled", "ready", "running", "done" and "dead"."""
        return self._broker._state(self.id)

    def result(self, timeout: float | None = None) -> Any:
        """Wait for the task's return value, for at most `timeout` seconds. Reading keeps it.

        Raises JobFailed if the job is dead, and TimeoutError if it has not finished in time.
        """
        time_limit = math.inf if timeout in (None, math.inf) else check_seconds("timeout", timeout)
        began = time.monotonic()
        while True:
            try:
                record = self._broker._record(self.id)
            except NoPrimary:
                if time.monotonic() - began >= time_limit:
                    raise
                continue  # a failover may take longer than one call waits for it
            if record.startswith("done "):
                return decode(record.removeprefix("done "))
            if record.startswith("dead "):
                dead, _ = read_dead_record(record)
                raise JobFailed(self.id, dead.error, dead.traceback)
            waited = time.monotonic() - began
            if waited >= time_limit:
                raise TimeoutError(f"job {self.id!r} is still {self.state} after {timeout} s")
            # Poll often at first, for a quick job, and then less often, down to ten times a second.
            time.sleep(min(0.001 + waited / 10, 0.1, time_limit - waited))


class Client:
    """Sends jobs to `broker`. Any number of threads can share one."""

    def __init__(self, broker: Broker, *, trace: Recorder | None = None) -> None:
        if not isinstance(broker, Broker):
            raise TypeError(f"Client needs a reliable Broker(r), not {type(broker).__name__}")
        self.broker = broker
        self._trace = trace
        self._delay = 0.0
        self._job_id: str | None = None

    def options(self, *, delay: float | None = None, job_id: str | None = None) -> Self:
        """Return a copy of this client whose jobs wait `delay` seconds, or have the id `job_id`.

        While a job with that id exists, sending it again changes nothing, and another task
        cannot take the id.
        """
        client = copy.copy(self)
        if delay is not None:
            client._delay = check_seconds("delay", delay)
        if job_id is not None:
            escape("job_id", job_id)
            client._job_id = job_id
        return client

    def send(self, name: str, /, *args: Any, **kwargs: Any) -> Job:
        """Ask a worker to call the task `name` with these arguments."""
        task = escape("a task name", name)
        message = encode_call(name, args, kwargs)
        job_id = self._job_id or os.urandom(10).hex() + id_ending(task)
        stored_id = escape("job_id", job_id) if self._job_id else job_id
        self._send(name, task, [job_id], [f"{stored_id} {message}".encode()])
        return Job(job_id, self.broker)

    def send_many(self, name: str, calls: Iterable[Sequence[Any]], /) -> list[Job]:
        """Send a job for each tuple of arguments in `calls`. If one is bad, none is sent."""
        if self._job_id is not None:
            raise ValueError("one job_id is one job, so send_many cannot take it: use send")
        task = escape("a task name", name)
        stem, ending = os.urandom(10).hex(), id_ending(task)
        ids, lines = [], []
        for number, args in enumerate(calls):
            try:
                if not isinstance(args, (tuple, list)):
                    raise BadMessage(f"need a tuple of arguments, not {type(args).__name__}")
                message = encode_call(name, args, {})
            except BadMessage as error:
                raise BadMessage(f"item {number} of send_many: {error}") from None
            ids.append(f"{stem}-{number}{ending}")
            lines.append(f"{ids[-1]} {message}".encode())
        if ids:
            self._send(name, task, ids, lines)
        return [Job(job_id, self.broker) for job_id in ids]

    def job(self, job_id: str) -> Job:
        """Return the job with this id, or raise UnknownJob."""
        self.broker._record(job_id)
        return Job(job_id, self.broker)

    def __repr__(self) -> str:
        return f"<Client of {self.broker!r}>"

    def _send(self, name: str, task: str, ids: list[str], lines: list[bytes]) -> None:
        sent = tried = 0
        try:
            self.broker._check_that_jobs_are_kept()
            self._record_sent(name, ids)
            for batch in batches(lines, size=len):
                tried += len(batch)
                self.broker._send(task, self._delay, batch)
                sent = tried
        except BrokerUnavailable as error:
            if error._is_outage and self.broker._waits_for_replicas:
                raise NotReplicated(str(error), ids) from None
            # A full server takes none of a batch. After any other failure, it may have some.
            is_full = not error._is_outage and "'maxmemory'" in str(error)
            raise BrokerUnavailable(str(error), ids[: sent if is_full else tried]) from None

    def _record_sent(self, name: str, ids: list[str]) -> None:
        # Before the send, because a worker may start the job before Redis has replied to us.
        if self._trace is not None and not (self._job_id and self.broker._read_record(ids[0])):
            for job_id in ids:
                self._trace.record("scheduled" if self._delay else "sent", job_id, queue=name)
