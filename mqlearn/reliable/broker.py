"""The broker: the only part of the queue that speaks to Redis."""

import os
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from mqlearn._support.checks import check_count, check_seconds
from mqlearn._support.groups import Cluster, Sentinels
from mqlearn.connection import RedisClient, as_client, as_group
from mqlearn.reliable._delivery import (
    Ack,
    Claim,
    Lease,
    Reply,
    microseconds,
    read_dead_record,
    read_delivery,
)
from mqlearn.reliable._failover import Primary
from mqlearn.reliable._names import escape, unescape
from mqlearn.reliable._redis import Command, Script, Server, batches, read_info
from mqlearn.reliable._stats import read_stats
from mqlearn.reliable.errors import BadMessage, BrokerUnavailable, UnknownJob
from mqlearn.reliable.message import decode_call

__all__ = ["Broker", "DeadLetter"]

_FORMAT_VERSION = 1
_PAGE = 300  # ids read in one trip; this many of the longest still fit
_CHECK_SERVER_EVERY = 5  # seconds
_SEND = Script("promote", "enqueue", "send")
_ACK_AND_CLAIM = Script(
    "promote", "enqueue", "late_result", "ack", "reap", "claim", "ring_again", "ack_and_claim"
)
_RENEW = Script("renew")
_REQUEUE = Script("promote", "enqueue", "requeue")
_STATE = Script("state")
_STATS = Script("promote", "stats")
_WAKE = Script("wake")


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
    `result_ttl` seconds, as set on the broker of the worker that finishes it. Under Sentinel and on
    a Cluster, a send waits for every working replica, and for at least `replicas` unless that is 0.
    """

    def __init__(
        self,
        r: RedisClient | str,
        namespace: str = "default",
        *,
        result_ttl: float = 3600,
        replicas: int | None = None,
    ) -> None:
        self._result_ttl_ms = round(1000 * check_seconds("result_ttl", result_ttl, least=0.001))
        if replicas is not None:
            check_count("replicas", replicas, least=0, most=1000)
        self._replicas, self._check_again_at = replicas, 0.0
        self._move_to(as_group(r) or Server(as_client(r)), namespace)

    def use(self, r: RedisClient | str | None = None, namespace: str | None = None) -> None:
        """Move this broker, with its clients and workers, to another Redis or namespace.

        Call it before any worker runs. Jobs that were already sent stay where they are.
        """
        place = self._place if r is None else as_group(r) or Server(as_client(r))
        self._move_to(place, self._namespace if namespace is None else namespace)

    @property
    def namespace(self) -> str:
        return self._namespace

    def stats(self) -> dict[str, Any]:
        """Count the jobs in each state, in all and under "tasks" for each task.

        "done" counts every job ever finished. "oldest_ready_age" is the seconds for which the job
        at the front of a queue has waited, or None when no job is ready.
        """
        while (rows := self._run(_STATS)) is None:
            pass
        return read_stats(rows)

    def dead(self, limit: int | None = None) -> list[DeadLetter]:
        """Return the dead letters, oldest first: all of them, or the first `limit`."""
        if limit is not None:
            limit = check_count("limit", limit, most=10**9)
        deaths = set()
        for task in self._server.command("SMEMBERS", f"{self._prefix}tasks"):
            deaths |= {(*death, task) for death in self._deaths(task, limit)}
        letters = []
        for died_at, job_id, task in sorted(deaths)[:limit]:
            [record] = self._server.command("MGET", f"{self._prefix}job:{job_id}")
            if record and not record.startswith(("queued ", "done ")):  # not requeued meanwhile
                letters.append(_dead_letter(unescape(job_id), unescape(task), record, died_at))
        return letters

    def requeue(self, job_id: str) -> None:
        """Make a dead job ready again, with all its attempts ahead of it."""
        _, message = read_dead_record(self._record(job_id))
        self._requeue_or_discard(job_id, message.encode(errors="replace"))

    def discard(self, job_id: str) -> None:
        """Delete a dead job."""
        self._requeue_or_discard(job_id)

    def __repr__(self) -> str:
        return f"<Broker {self._namespace!r} at {self._server}>"

    # What a Client asks for.

    def _check_that_jobs_are_kept(self) -> None:
        if self._server.is_fake or time.monotonic() < self._check_again_at:
            return
        memory = read_info(self._server, "memory")
        if policy := re.search(r"maxmemory_policy:(allkeys-\w+)", memory):
            raise BrokerUnavailable(
                f"Redis at {self._server} has maxmemory-policy {policy[1]}, so it deletes waiting "
                "jobs when it is full. Set it to noeviction. Nothing was sent"
            )
        # A Cluster refuses this if our keys are not all in one slot, as with a plain redis:// URL.
        self._server.command("EXISTS", f"{self._prefix}a", f"{self._prefix}b")
        self._check_again_at = time.monotonic() + _CHECK_SERVER_EVERY

    def _send(self, task: str, delay: float, lines: list[bytes]) -> None:
        """Queue a job for each line "<id> <message>". The task and the ids are escaped."""
        if taken := self._write(_SEND, task, microseconds(delay), b"\n".join(lines)):
            raise ValueError(
                f"job_id {unescape(taken)!r} belongs to a job of another task than "
                f"{unescape(task)!r}. Nothing was sent: give each job an id of its own"
            )

    def _state(self, job_id: str) -> str:
        while (state := self._run(_STATE, escape("a job id", job_id))) is None:
            self._record(job_id)  # raises, unless we had asked an old primary
        return str(state)

    def _record(self, job_id: str) -> str:
        record = self._read_record(job_id)
        if record is None and isinstance(self._server, Primary):
            self._server.wait_until_settled()  # an old primary lacks the newest jobs
            record = self._read_record(job_id)
        if record is None:
            raise UnknownJob(
                f"no job {job_id!r} in namespace {self._namespace!r}: "
                "it was never sent, or its result has expired"
            )
        return str(record)

    def _read_record(self, job_id: str) -> Any:
        # Unlike GET, MGET does not fail on a key of the wrong type.
        return self._server.command("MGET", f"{self._prefix}job:{escape('a job id', job_id)}")[0]

    # What a Worker asks for. Names and ids are escaped, as Redis holds them.

    def _ack_and_claim(self, acks: Iterable[Ack], claim: Claim, first: Command = ()) -> Reply:
        lines_by_receipt: dict[str, list[bytes]] = {}
        for ack in acks:
            lines_by_receipt.setdefault(ack.job.lease.receipt, []).append(ack.line)
        arguments: list[object] = [
            " ".join(claim.tasks),
            claim.most,
            claim.token,
            microseconds(claim.lease_seconds),
            self._result_ttl_ms,
            b"1" if claim.empty_handed else b"0",
            b"1" if first else b"0",
        ]
        for receipt, lines in lines_by_receipt.items():
            arguments += [receipt, b"\n".join(lines)]

        summary, *claimed = self._run(_ACK_AND_CLAIM, *arguments, first=first).split("\n")
        wait, suspects, *refused = summary.split()
        jobs = []
        if claimed:
            receipt = claimed[0]
            lease = Lease(receipt, task=receipt.partition(":")[0], claimed_at=time.perf_counter())
            jobs = [read_delivery(lease, line) for line in claimed[1:]]
        return Reply(jobs, int(wait) / 1e6, int(suspects), refused)

    def _wait_and_claim(self, name: str, seconds: float, claim: Claim) -> Reply:
        """Claim when a task's doorbell rings, `_wake(name)` is called, or `seconds` have passed."""
        bells = [f"{self._prefix}bell:{task}" for task in claim.tasks]
        pop = ("BRPOP", f"{self._prefix}wake:{name}", *bells, self._server.safe_wait(seconds))
        return self._ack_and_claim([], claim, first=pop)

    def _wake(self, name: str) -> None:
        self._run(_WAKE, name)

    def _renew(self, receipts: list[str], seconds: float) -> list[str]:
        """Make the leases last `seconds` from now, and return the receipts of those now lost."""
        lost = []
        for batch in batches(receipts, size=len):
            lost += self._run(_RENEW, microseconds(seconds), *batch)
        return lost

    # Helpers.

    def _run(self, script: Script, *arguments: Any, first: Command = ()) -> Any:
        return self._server.script(script, self._prefix, *arguments, first=first)

    def _write(self, script: Script, *arguments: Any) -> Any:
        if not self._waits_for_replicas:
            return self._run(script, *arguments)
        return self._server.write(script, self._prefix, *arguments, replicas=self._replicas or 0)

    def _deaths(self, task: str, limit: int | None) -> Iterator[tuple[float, str]]:
        """Yield the time and the id of each of a task's first `limit` dead jobs."""
        key = f"{self._prefix}dead:{task}"
        count = self._server.command("ZCARD", key)
        # A page at a time, from the back, so that a requeue meanwhile cannot make us skip a job.
        for end in range(min(count, limit or count), 0, -_PAGE):
            page = self._server.command("ZRANGE", key, max(end - _PAGE, 0), end - 1, "WITHSCORES")
            for job_id, score in zip(page[::2], page[1::2], strict=True):
                yield float(score) / 1e6, job_id

    def _move_to(self, place: Server | Sentinels | Cluster, namespace: str) -> None:
        name = escape("namespace", namespace)
        if isinstance(place, Cluster):
            name = "{" + name + "}"  # a hash tag, which puts all the namespace's keys in one slot
        self._prefix = f"mqlearn:{_FORMAT_VERSION}:{name}:"
        self._place, self._namespace, self._check_again_at = place, namespace, 0.0
        self._server: Server | Primary
        self._server = place if isinstance(place, Server) else Primary(place, self._prefix)
        by_default = self._replicas is None and isinstance(self._server, Primary)
        self._waits_for_replicas = by_default or bool(self._replicas)

    def _requeue_or_discard(self, job_id: str, *message: bytes) -> None:
        # A Primary may send this twice. By the token, the script knows that it has done it.
        token = os.urandom(8).hex() if isinstance(self._server, Primary) else ""
        run = self._write if token else self._run
        if not run(_REQUEUE, escape("a job id", job_id), token, *message):
            raise ValueError(f"job {job_id!r} is not dead: it is {self._state(job_id)}")


def _dead_letter(job_id: str, task: str, record: str, died_at: float) -> DeadLetter:
    dead, message = read_dead_record(record)
    try:
        args, kwargs = decode_call(message)
    except BadMessage:
        args, kwargs = [], {}
    return DeadLetter(job_id, task, args, kwargs, dead.error, dead.traceback, died_at)
