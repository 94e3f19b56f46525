"""The two thread pools of chapter 4. Both are a `concurrent.futures.Executor`.

`PoolOfWorkers` keeps a queue of idle workers. `SharedQueuePool` keeps a queue of jobs.
"""

import atexit
import itertools
import logging
import threading
import traceback
from collections import OrderedDict, deque
from collections.abc import Callable
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any, ParamSpec, TypeVar

from mqlearn._support.checks import check_count
from mqlearn._support.events import Recorder
from mqlearn._support.text import indented

__all__ = ["PoolOfWorkers", "SharedQueuePool"]

_P = ParamSpec("_P")
_T = TypeVar("_T")
_OnResult = Callable[[Future[Any]], object]

_log = logging.getLogger(__name__)

# Windows cannot interrupt a thread that waits for a lock, so a caller waits in short slices.
_SLICE = 0.05


@dataclass
class _Job:
    number: int
    call: Callable[[], Any]
    future: Future[Any]


class _Pool(Executor):
    """What the two pools share: all but the way a job gets from `submit` to a worker."""

    def __init__(
        self, max_workers: int, on_result: _OnResult | None, trace: Recorder | None
    ) -> None:
        if on_result is not None and not callable(on_result):
            raise TypeError(f"on_result must be a function, not {on_result!r}")
        self._max_workers = check_count("max_workers", max_workers)
        self._on_result = on_result
        self._trace = trace
        self._job_numbers = itertools.count(1)
        self._lock = threading.RLock()  # guards everything below, and the subclass's queue
        self._worker_freed = threading.Condition(self._lock)
        self._threads: list[threading.Thread] = []
        self._ended: set[threading.Thread] = set()
        self._calling_back = 0  # workers whose job is over and whose callbacks are not
        self._closed = False

    @property
    def size(self) -> int:
        """The number of workers started so far."""
        return len(self._threads)

    def submit(self, fn: Callable[_P, _T], /, *args: _P.args, **kwargs: _P.kwargs) -> Future[_T]:
        """Have a worker call `fn(*args, **kwargs)`; wait first if the pool has no room.

        Raises RuntimeError if the pool is shut down, before or during the wait.
        """
        with self._lock:
            job = _Job(next(self._job_numbers), partial(fn, *args, **kwargs), Future())
            if not self._closed and not self._has_room():
                self._wait_for_room(job)
            if self._closed:
                raise RuntimeError("cannot schedule new futures after shutdown")
            self._accept(job)
        return job.future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Take no more jobs, and let the workers end once those already taken are done.

        `cancel_futures` cancels the jobs that have not started. `wait` waits for the workers to
        end, unless the caller is one of them.
        """
        with self._lock:
            self._closed = True
            self._worker_freed.notify_all()
            self._dismiss_workers(cancel_futures)
            if not wait or threading.current_thread() in self._threads:
                return
            while not self._ended.issuperset(self._threads):
                self._worker_freed.wait(_SLICE)
        for thread in self._threads:
            thread.join()

    def _has_room(self) -> bool:
        raise NotImplementedError

    def _accept(self, job: _Job) -> None:
        raise NotImplementedError

    def _dismiss_workers(self, cancel_futures: bool) -> None:
        raise NotImplementedError

    def _wait_for_room(self, job: _Job) -> None:
        self._record("blocked", job)
        try:
            while not self._closed and not self._has_room():
                self._worker_freed.wait(_SLICE)
        finally:
            self._record("unblocked", job)

    def _start_with(self, count: int, add_worker: Callable[[], None]) -> None:
        try:
            for _ in range(count):
                add_worker()
        except BaseException:  # nobody else will get the chance to shut this pool down
            self.shutdown()
            raise

    def _start_worker(self, next_job: Callable[[], _Job | None], free: Callable[[], None]) -> None:
        # Python waits for ordinary threads before it calls exit handlers, so an idle worker would
        # hang the exit. Ours are daemons, and an exit handler finishes their jobs.
        name = f"worker-{self.size + 1}"
        thread = threading.Thread(target=self._work, args=(next_job, free), name=name, daemon=True)
        thread.start()
        self._threads.append(thread)
        if self.size == 1:
            atexit.register(self.shutdown)

    def _work(self, next_job: Callable[[], _Job | None], free: Callable[[], None]) -> None:
        try:
            while job := next_job():
                self._run(job)
                del job  # or an idle worker would keep its last job's arguments alive
                with self._lock:
                    self._calling_back -= 1
                    free()
                    self._worker_freed.notify_all()
        finally:
            with self._lock:
                self._ended.add(threading.current_thread())
                self._worker_freed.notify_all()
                if self._ended.issuperset(self._threads):
                    atexit.unregister(self.shutdown)

    def _run(self, job: _Job) -> None:
        try:
            result = self._call(job)
        except BaseException as error:  # sys.exit() too: it ends the job, not the worker
            self._finish(job, job.future.set_exception, error)
            del job  # or the error's traceback would keep the job's arguments alive
        else:
            self._finish(job, job.future.set_result, result)

    def _call(self, job: _Job) -> Any:
        """Call the job's function. If the trace raises, the future gets that error instead."""
        self._record("started", job)
        event = "failed"
        try:
            result = job.call()
            event = "done"
            return result
        finally:
            self._record(event, job)
            del job  # as in _run

    def _finish(self, job: _Job, settle: Callable[[Any], None], outcome: Any) -> None:
        with self._lock:
            self._calling_back += 1
        _call_back(settle, outcome)  # settling a future calls its done-callbacks
        if self._on_result is not None:
            _call_back(self._on_result, job.future)

    def _record(self, event: str, job: _Job) -> None:
        if self._trace is not None:
            self._trace.record(event, job.number, queue="jobs")


def _call_back(callback: Callable[..., object], *arguments: object) -> None:
    """Call the user's code when there is nobody to raise its error to."""
    try:
        callback(*arguments)
    except BaseException:
        _log.error("a callback raised; the pool goes on\n%s", indented(traceback.format_exc()))


class PoolOfWorkers(_Pool):
    """Keeps a queue of idle workers, and hands each job to the one that has waited longest.

    It starts `min_workers` and adds one when none is idle, up to `max_workers`. Then `submit`
    waits, and so does `map`. No job ever waits inside the pool: the backlog stays with the
    producer. The price is that a job or callback that submits to its own full pool can deadlock.

    The worker calls `on_result(future)` after each job, whether it returned or raised.
    """

    def __init__(
        self,
        max_workers: int,
        *,
        min_workers: int = 1,
        on_result: _OnResult | None = None,
        trace: Recorder | None = None,
    ) -> None:
        super().__init__(max_workers, on_result, trace)
        min_workers = check_count("min_workers", min_workers, least=0)
        if min_workers > max_workers:
            raise ValueError(f"min_workers={min_workers} is more than max_workers={max_workers}")
        # A worker is known by its inbox, which holds its next job, or None for "go home".
        self._inboxes: list[SimpleQueue[_Job | None]] = []
        self._idle: deque[SimpleQueue[_Job | None]] = deque()
        self._start_with(min_workers, self._add_worker)

    def _add_worker(self) -> None:
        inbox: SimpleQueue[_Job | None] = SimpleQueue()
        self._inboxes.append(inbox)
        self._start_worker(next_job=inbox.get, free=lambda: self._idle.append(inbox))
        self._idle.append(inbox)

    def _has_room(self) -> bool:
        if self.size < self._max_workers:
            # result() returns just before its worker is idle. Wait for it; don't start another.
            self._worker_freed.wait_for(lambda: self._idle or not self._calling_back, _SLICE)
        return bool(self._idle) or self.size < self._max_workers

    def _accept(self, job: _Job) -> None:
        if not self._idle:
            self._add_worker()
        job.future.set_running_or_notify_cancel()
        self._record("sent", job)
        self._idle.popleft().put(job)

    def _dismiss_workers(self, cancel_futures: bool) -> None:
        # There is nothing to cancel: every job that was accepted has a worker.
        for inbox in self._inboxes:
            inbox.put(None)


class SharedQueuePool(_Pool):
    """Keeps a queue of jobs, from which `max_workers` workers help themselves, oldest first.

    `submit` returns at once unless `capacity` jobs are already waiting. None is no limit, and 0 is
    a hand-off: `submit` waits until a worker is free to take the job.

    The worker calls `on_result(future)` after each job, whether it returned or raised. A cancelled
    job leaves the queue at once, and has no result to report.
    """

    def __init__(
        self,
        max_workers: int,
        *,
        capacity: int | None = None,
        on_result: _OnResult | None = None,
        trace: Recorder | None = None,
    ) -> None:
        super().__init__(max_workers, on_result, trace)
        self._capacity = None if capacity is None else check_count("capacity", capacity, least=0)
        self._jobs: OrderedDict[Future[Any], _Job] = OrderedDict()  # a queue that a job can leave
        self._job_added = threading.Condition(self._lock)
        self._idle = self._max_workers
        self._start_with(self._idle, partial(self._start_worker, self._take, self._count_idle))

    def _has_room(self) -> bool:
        # A job that an idle worker is about to take is not waiting.
        return self._capacity is None or len(self._jobs) - self._idle < self._capacity

    def _accept(self, job: _Job) -> None:
        job.future.add_done_callback(self._withdraw_if_cancelled)
        self._record("sent", job)
        self._job_added.notify()  # the worker wakes when we let go of the lock
        self._jobs[job.future] = job

    def _take(self) -> _Job | None:
        with self._lock:
            while True:
                self._job_added.wait_for(lambda: self._jobs or self._closed)
                if not self._jobs:
                    return None
                future, job = self._jobs.popitem(last=False)
                if future.set_running_or_notify_cancel():
                    self._idle -= 1
                    return job
                _call_back(self._record, "dropped", job)
                del future, job  # it was cancelled; don't keep it alive while we wait

    def _count_idle(self) -> None:
        self._idle += 1

    def _withdraw_if_cancelled(self, future: Future[Any]) -> None:
        if not future.cancelled():
            return
        with self._lock:
            if job := self._jobs.pop(future, None):
                _call_back(self._record, "dropped", job)
                future.set_running_or_notify_cancel()  # only this wakes wait() and as_completed()
                self._worker_freed.notify_all()

    def _dismiss_workers(self, cancel_futures: bool) -> None:
        self._job_added.notify_all()
        if cancel_futures:
            for future in list(self._jobs):
                future.cancel()
