"""The broker: the only part of the queue that speaks to Redis."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mqlearn.connection import RedisClient, as_client
from mqlearn.reliable import _scripts
from mqlearn.reliable._checks import check_count, check_seconds, escape, unescape
from mqlearn.reliable._delivery import Claim, Delivery, microseconds, read_dead_record
from mqlearn.reliable._link import Link, PrivateLink
from mqlearn.reliable.errors import BadMessage, UnknownJob
from mqlearn.reliable.message import decode_call

__all__ = ["Broker", "DeadLetter"]

_FORMAT_VERSION = 1
_STATES = ("scheduled", "ready", "running", "done", "dead")


@dataclass(frozen=True)
class DeadLetter:
    """A job that was given up, and why. `died_at` is in seconds since 1970."""

    id: str
    task: str
    args: list[Any]
    kwargs: dict[str, Any]
    error: str
    traceback: str
    died_at: float


class Broker:
    """Keeps jobs in the Redis `r`, a client or a URL, which it first contacts when it is used.

    Brokers with different namespaces share a Redis and nothing else. A job's result is kept for
    `result_ttl` seconds, as set on the broker of the worker that finishes it.
    """

    def __init__(
        self, r: RedisClient | str, namespace: str = "default", *, result_ttl: float = 3600
    ) -> None:
        self._result_ttl_ms = round(1000 * check_seconds("result_ttl", result_ttl, least=0.001))
        self._link = Link(as_client(r))
        self._use_namespace(namespace)

    def use(self, r: RedisClient | str | None = None, namespace: str | None = None) -> None:
        """Move this broker, with its clients and workers, to another Redis or namespace.

        Call it before any worker runs. Jobs that were already sent stay where they are.
        """
        if namespace is not None:
            self._use_namespace(namespace)
        if r is not None:
            self._link = Link(as_client(r))

    @property
    def namespace(self) -> str:
        return self._namespace

    def stats(self) -> dict[str, Any]:
        """Count the jobs in each state, in all and under "tasks" for each task.

        "done" counts every job ever finished. "oldest_ready_age" is the seconds for which the job
        at the front of a line has waited, or None when no job is ready.
        """
        while (rows := self._run(_scripts.STATS)) is None:
            pass
        tasks = {}
        for task, *counts, age in sorted(rows):
            row = tasks[unescape(task)] = dict(zip(_STATES, counts, strict=True))
            row["oldest_ready_age"] = age / 1e6 if row["ready"] else None
        return _with_totals(tasks)

    def dead(self, limit: int | None = None) -> list[DeadLetter]:
        """Return the dead letters, oldest first: all of them, or the first `limit`."""
        last = -1 if limit is None else check_count("limit", limit, most=10**9) - 1
        deaths = []
        for task in self._link.command("SMEMBERS", f"{self._prefix}tasks"):
            flat = self._link.command("ZRANGE", f"{self._prefix}dead:{task}", 0, last, "WITHSCORES")
            for job_id, time in zip(flat[::2], flat[1::2], strict=True):
                deaths.append((float(time) / 1e6, job_id, task))
        letters = []
        for died_at, job_id, task in sorted(deaths)[:limit]:
            [record] = self._link.command("MGET", f"{self._prefix}job:{job_id}")
            if record and not record.startswith(("queued ", "done ")):  # not requeued meanwhile
                letters.append(_dead_letter(unescape(job_id), unescape(task), record, died_at))
        return letters

    def requeue(self, job_id: str) -> None:
        """Make a dead job ready again, with all its attempts ahead of it."""
        _, _, message = read_dead_record(self._record(job_id))
        self._leave_dead_letters(job_id, message.encode(errors="replace"))

    def discard(self, job_id: str) -> None:
        """Delete a dead job for good."""
        self._leave_dead_letters(job_id)

    def __repr__(self) -> str:
        return f"<Broker {self._namespace!r} at {self._link}>"

    # What a Client asks for.

    def _send(self, task: str, delay: float, lines: Iterable[str]) -> None:
        """Queue a job for each line "<id> <message>". The task and the ids are escaped."""
        self._run(_scripts.SEND, task, microseconds(delay), "\n".join(lines))

    def _state(self, job_id: str) -> str:
        state: str | None = self._run(_scripts.STATE, escape("a job id", job_id))
        if state is None:
            raise self._unknown(job_id)
        return state

    def _record(self, job_id: str) -> str:
        key = f"{self._prefix}job:{escape('a job id', job_id)}"
        # Unlike GET, MGET does not fail on a key of the wrong type.
        record: str | None = self._link.command("MGET", key)[0]
        if record is None:
            raise self._unknown(job_id)
        return record

    # What a Worker asks for. Names and ids are escaped, as Redis holds them.

    def _private_link(self) -> PrivateLink:
        return PrivateLink(self._link.redis)

    def _exchange(
        self, finished: Iterable[Delivery], claim: Claim, link: Link | None
    ) -> tuple[list[str], list[Delivery], float]:
        """Report the `finished` jobs and make the `claim`, in one round trip.

        Return the ids whose reports were refused, the new jobs and, if there are none, how long
        to sleep before the next claim.
        """
        link = link or self._link
        lines: dict[str, list[str]] = {}
        for job in finished:
            lines.setdefault(job.lease, []).append(f"{job.id} {job.outcome}")
        terms = f"{self._result_ttl_ms} {microseconds(claim.lease)} {claim.most}"
        token, tasks = f"{claim.worker}-{claim.number}", " ".join(claim.tasks)
        arguments = [f"{terms} {token} {1 if claim.sleep else 0} {tasks}"]
        for lease in lines:
            arguments += lease, "\n".join(lines[lease])
        block: Sequence[Any] = ()
        if claim.sleep:
            bells = [f"{self._prefix}bell:{task}" for task in claim.tasks]
            own_bell = f"{self._prefix}wake:{claim.worker}"
            block = "BRPOP", own_bell, *bells, link.safe_block(claim.sleep)

        reply = link.script(_scripts.EXCHANGE, self._prefix, *arguments, after=block).split("\n")
        if len(reply) == 2:
            return reply[0].split(), [], int(reply[1]) / 1e6
        refused, lease, ids, *records = reply
        task = lease.partition(":")[0]
        jobs = zip(ids.split(), records, strict=True)
        return refused.split(), [Delivery(lease, task, id, record) for id, record in jobs], 0

    def _renew(self, leases: Iterable[str], seconds: float) -> list[str]:
        """Make the leases last `seconds` from now, and return those that were lost."""
        return list(self._run(_scripts.RENEW, microseconds(seconds), *leases))

    def _wake(self, worker: str) -> None:
        self._run(_scripts.WAKE, worker)

    def _run(self, script: _scripts.Script, *arguments: Any) -> Any:
        return self._link.script(script, self._prefix, *arguments)

    def _use_namespace(self, namespace: str) -> None:
        self._prefix = f"mqlearn:{_FORMAT_VERSION}:{escape('namespace', namespace)}:"
        self._namespace = namespace

    def _leave_dead_letters(self, job_id: str, *message: bytes) -> None:
        if not self._run(_scripts.REQUEUE, escape("a job id", job_id), *message):
            raise ValueError(f"job {job_id!r} is not dead: it is {self._state(job_id)}")

    def _unknown(self, job_id: str) -> UnknownJob:
        return UnknownJob(
            f"no job {job_id!r} in namespace {self._namespace!r}: "
            "it was never sent, or its result has expired"
        )


def _with_totals(tasks: dict[str, dict[str, Any]]) -> dict[str, Any]:
    totals = {state: sum(row[state] for row in tasks.values()) for state in _STATES}
    ages = [row["oldest_ready_age"] for row in tasks.values() if row["ready"]]
    return {**totals, "oldest_ready_age": max(ages, default=None), "tasks": tasks}


def _dead_letter(job_id: str, task: str, record: str, died_at: float) -> DeadLetter:
    error, traceback, message = read_dead_record(record)
    try:
        args, kwargs = decode_call(message)
    except BadMessage:
        args, kwargs = [], {}
    return DeadLetter(job_id, task, args, kwargs, error, traceback, died_at)
