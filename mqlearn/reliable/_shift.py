"""One spell of work: a single call of a worker's step, drain or run."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from mqlearn._support.events import Recorder
from mqlearn.reliable._checks import unescape
from mqlearn.reliable._delivery import Delivery
from mqlearn.reliable._holder import Holder
from mqlearn.reliable._task import Task, Tasks, log
from mqlearn.reliable.errors import BrokerUnavailable

# A job that has lost this many leases may be what kills its workers, so from then on it runs alone.
SUSPECT_AFTER = 2
_PAUSE_IN_OUTAGE = 0.25


class Shift:
    """The threads of a shift take turns to claim jobs, and all run what any of them claimed."""

    def __init__(self, holder: Holder, tasks: Tasks, prefetch: int, trace: Recorder | None) -> None:
        self.stopping = False  # not an Event, which a signal handler cannot safely set
        self._jobs_run = 0
        self._error: BaseException | None = None
        self._holder = holder
        self._tasks = tasks
        self._prefetch = prefetch
        self._trace = trace
        self._turn_to_claim = threading.Lock()
        self._sleeps = False  # whether to wait for jobs when none is ready
        self._outage = False

    def drain(self, lane: str, limit: float) -> int:
        """Run up to `limit` jobs in this thread, or until none is ready. Return how many ran."""
        with self._housekeeping():
            try:
                while self._jobs_run < limit and not self.stopping and self._advance(lane):
                    pass
            finally:
                self._holder.hand_back()
                self._holder.report()
        return self._jobs_run

    def run(self, lanes: list[str], patience: float) -> None:
        """Run jobs in a thread for each lane until `stopping`, whatever happens to Redis."""
        self._sleeps = True
        with self._housekeeping():
            threads = [
                threading.Thread(target=self._work, args=(lane,), name=lane, daemon=True)
                for lane in lanes
            ]
            try:
                for thread in threads:
                    thread.start()
                for thread in threads:
                    while thread.is_alive():
                        thread.join(0.2)  # short, because Ctrl-C does not end a long one on Windows
            finally:
                self.stopping = True
        self._holder.hand_back()
        deadline = time.monotonic() + patience
        while self._holder.finished and time.monotonic() < deadline:
            try:
                self._holder.report()
            except BrokerUnavailable as error:
                self._sit_out(error)
        if self._error:
            raise self._error

    def _work(self, lane: str) -> None:
        while not self.stopping:
            try:
                self._advance(lane)
            except BrokerUnavailable as error:
                self._sit_out(error)
            except BaseException as error:  # ours or the trace's: a task's errors never get here
                self._error, self.stopping = error, True

    def _advance(self, lane: str) -> bool:
        """Run a prefetched job, or else claim some. Return False if there was nothing to do."""
        try:
            job = self._holder.prefetched.popleft()
        except IndexError:
            pass
        else:
            self._run(job, lane)
            return True
        if not self._turn_to_claim.acquire(blocking=False):
            self._holder.report()  # the thread whose turn it is may be blocked for seconds
            self._turn_to_claim.acquire()
        try:
            return bool(self._holder.prefetched) or self._fetch(lane)
        finally:
            self._turn_to_claim.release()

    def _fetch(self, lane: str) -> bool:
        batch = self._claim()
        if any(job.losses >= SUSPECT_AFTER for job in batch):
            self._run_alone(batch, lane)
        else:
            self._holder.prefetched.extend(batch)
        return bool(batch)

    def _claim(self) -> list[Delivery]:
        sleep = 0.0
        while not self.stopping:
            tasks = self._tasks.in_turn()
            batch, sleep = self._holder.exchange(tasks, self._prefetch, sleep)
            if self._outage:
                self._outage = False
                log.warning("Redis is back")
            if batch:
                self._tasks.last_served = batch[0].task
                return batch
            if sleep and not self._sleeps:  # a sleep of 0 means that more jobs may have fallen due
                break
        return []

    def _run_alone(self, batch: list[Delivery], lane: str) -> None:
        """Run one job while holding no other, so that if it kills us, only it takes the blame."""
        holder = self._holder
        if len(holder.held) > 1:
            holder.finished.extend(batch[::-1])  # handed back
            while holder.held and not self.stopping:
                holder.report()
                time.sleep(holder.tick if holder.held else 0)
            batch = [] if self.stopping else holder.exchange([batch[0].task], 1)[0]
        for job in batch:
            self._run(job, lane)

    def _run(self, job: Delivery, lane: str) -> None:
        if job.lost:  # another worker has it by now
            self._holder.held.discard(job)
            return
        task = self._tasks[job.task]
        try:
            if self._trace is None:
                task.attempt(job)
            else:
                self._attempt_traced(self._trace, task, job, lane)
        except BaseException:
            self._holder.prefetched.appendleft(job)  # to be handed back with the others
            raise
        self._holder.finished.append(job)
        self._jobs_run += 1

    def _attempt_traced(self, trace: Recorder, task: Task, job: Delivery, lane: str) -> None:
        job_id = unescape(job.id)
        trace.record("started", job_id, worker=lane, queue=task.name)
        task.attempt(job)
        # Ask now whether the lease held: after our report, the job's next events might come first.
        with suppress(BrokerUnavailable):
            self._holder.renew()
        outcome = "lost" if job.lost else job.outcome.partition(" ")[0]
        events = {"retry": ["failed", "scheduled"], "dead": ["failed", "dead"]}
        for event in events.get(outcome, [outcome]):
            trace.record(event, job_id, worker=lane, queue=task.name)

    @contextmanager
    def _housekeeping(self) -> Iterator[None]:
        """Keep the leases alive from another thread, however long a job takes."""
        ended = threading.Event()

        def keep_house() -> None:
            may_be_blocked = self._sleeps
            announced = False
            while not ended.wait(self._holder.tick):
                if self.stopping and not announced:  # here, because a signal handler must not log
                    log.info("stopping, once the running jobs have finished")
                    announced = True
                with suppress(BrokerUnavailable):  # try again at the next tick
                    if self.stopping:
                        self._holder.hand_back()
                    self._holder.keep_up()
                    if self.stopping and may_be_blocked:
                        self._holder.wake()
                        may_be_blocked = False

        thread = threading.Thread(target=keep_house, name="mqlearn-heartbeat", daemon=True)
        thread.start()
        try:
            yield
        finally:
            ended.set()
            thread.join()
            if not self._turn_to_claim.locked():  # a second Ctrl-C may leave a claim under way
                self._holder.close()

    def _sit_out(self, error: BrokerUnavailable) -> None:
        if not self._outage:
            self._outage = True
            log.warning("waiting for Redis: %s", error)
        time.sleep(_PAUSE_IN_OUTAGE)
