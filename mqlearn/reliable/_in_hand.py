"""The jobs that a worker has in hand: claimed, and not yet acked."""

import itertools
import os
import threading
import time
from collections import deque
from collections.abc import Sequence

from mqlearn.reliable._delivery import Ack, Claim, Delivery, GiveBack, Outcome, Reply, write_ack
from mqlearn.reliable._log import log
from mqlearn.reliable._names import unescape
from mqlearn.reliable._redis import batches
from mqlearn.reliable.broker import Broker
from mqlearn.reliable.errors import BrokerUnavailable

# An ack normally travels with the next claim. If no trip has gone for this long, it goes alone.
_ACK_WITHIN = 0.05


class JobsInHand:
    """A job here is prefetched, then running, then finished. A worker's threads share them."""

    def __init__(self, broker: Broker, lease_seconds: float) -> None:
        self.lease_seconds = lease_seconds
        self.prefetched: deque[Delivery] = deque()
        self._all: set[Delivery] = set()
        self._finished: list[Ack] = []
        self._broker = broker
        self._random_id = os.urandom(8).hex()
        self._claims_made = itertools.count(1)
        self._acked_at = self._renewed_at = time.monotonic()
        # One load of acks at a time. Side by side on a slow network, they would all time out.
        self._acking = threading.Lock()
        self._last_trip_error: BrokerUnavailable | None = None

    def __len__(self) -> int:
        return len(self._all)

    def age_of_oldest(self) -> float:
        now = time.perf_counter()
        return max((now - job.lease.claimed_at for job in self._all.copy()), default=0)

    # Taking jobs.

    def ack_and_claim(self, tasks: Sequence[str], most: int) -> Reply:
        """Make one trip, with as many acks as fit. Claim jobs only if they all did."""
        earlier_error = self._last_trip_error
        with self._acking:
            if self._last_trip_error and self._last_trip_error is not earlier_error:
                raise self._last_trip_error  # another thread's trip just failed, so ours would
            acks, *later = batches(self._finished.copy(), size=lambda ack: len(ack.line))
            claim = self._new_claim(tasks, 0 if later else most, being_acked=len(acks))
            try:
                reply = self._broker._ack_and_claim(acks, claim)
            except BrokerUnavailable as error:
                self._last_trip_error = error
                raise  # the acks stay, to be sent again; Redis refuses any that it already had
            del self._finished[: len(acks)]
            self._all.difference_update([ack.job for ack in acks])
            self._all.update(reply.jobs)
            self._acked_at = time.monotonic()
        for job_id in reply.refused:
            log.warning("job %r was no longer ours, so its ack was refused", unescape(job_id))
        return reply

    def wait_and_claim(self, tasks: Sequence[str], most: int, seconds: float) -> Reply:
        """Wait up to `seconds` for a job. This takes no acks along, for they would wait too."""
        reply = self._broker._wait_and_claim(self._random_id, seconds, self._new_claim(tasks, most))
        self._all.update(reply.jobs)
        return reply

    def wake(self) -> None:
        """End the wait in `wait_and_claim`."""
        self._broker._wake(self._random_id)

    def next_prefetched(self) -> Delivery | None:
        while self.prefetched:
            try:
                job = self.prefetched.popleft()
            except IndexError:  # another thread took the last one
                break
            if not job.lease.lost:
                return job
            self._all.discard(job)  # another worker has it by now
        return None

    def _new_claim(self, tasks: Sequence[str], most: int, being_acked: int = 0) -> Claim:
        token = f"{self._random_id}-{next(self._claims_made)}"
        return Claim(
            tasks, most, self.lease_seconds, token, empty_handed=len(self._all) == being_acked
        )

    # Letting them go.

    def finish(self, job: Delivery, outcome: Outcome) -> None:
        """Note the outcome, for the next trip to take to Redis."""
        self._finished.append(write_ack(job, outcome))

    def give_back_prefetched(self) -> None:
        # Last first, because each goes to the front of the queue.
        for job in reversed(list(iter(self.next_prefetched, None))):
            self.finish(job, GiveBack())

    def ack_all(self) -> None:
        while self._finished:
            self.ack_and_claim(tasks=[], most=0)

    # Keeping them. These are mostly for the heartbeat thread.

    def heartbeat(self) -> None:
        # Oldest first, so that if we die, the jobs are reaped in the order that we claimed them.
        jobs = sorted(self._all.copy(), key=lambda job: job.lease.claimed_at)
        leases = {job.lease.receipt: job.lease for job in jobs}
        for receipt in self._broker._renew(list(leases), self.lease_seconds):
            leases[receipt].lost = True

    def heartbeat_if_due(self) -> None:
        now = time.monotonic()
        if not self._all:
            self._renewed_at = now
        elif now - self._renewed_at >= self.lease_seconds / 3:
            self.heartbeat()
            self._renewed_at = now

    def ack_if_overdue(self) -> None:
        overdue = self._finished and time.monotonic() - self._acked_at >= _ACK_WITHIN
        if overdue and not self._acking.locked():  # waiting for it would hold up the heartbeats
            self.ack_and_claim(tasks=[], most=0)
