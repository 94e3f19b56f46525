"""Stand-ins for threads and executors, and for what a process knows of itself."""

import logging
import os
import signal
import threading
import traceback
import warnings
from collections.abc import Callable, Hashable
from concurrent import futures
from functools import partial
from typing import Any

from mqlearn._support.frames import in_a_library, is_own
from mqlearn.lab._simulator.errors import NoVerdict, Runaway
from mqlearn.lab._simulator.events import Start
from mqlearn.lab._simulator.stand_ins.locks import state_of, wait_for
from mqlearn.lab._simulator.stand_ins.registry import caller, outside_the_test, stands_in_for
from mqlearn.lab._simulator.thread import Thread, current, never_awaited

_NO_REAL_PID = 900_000_000  # far above any system's, so that a signal sent to one reaches nobody
_THREAD_ARGUMENTS = ("_target", "_args", "_kwargs", "function", "args", "kwargs")  # also by a Timer


def _spawn(parent: Thread, function: Callable[[], object], object: threading.Thread) -> Thread:
    parent.raise_if_unwinding()
    if len(parent.process.threads) > (most := parent.scheduler.most_threads):
        parent.abort_run(Runaway(f"it has started {most} threads, and wants more"))
    child: Thread = parent.child(Thread)
    child.object, child.daemon = object, object.daemon
    calls = traceback.walk_stack(None)
    child.started_at = traceback.StackSummary.extract(calls, limit=12, lookup_lines=False)
    child.started_at.reverse()
    state_of(parent, object, named=False).simulated = child
    child.begin(function)
    child.ask(Start(), None, Start)
    return child


def _simulated(thread: Thread, object: threading.Thread) -> Thread | None:
    return state_of(thread, object, named=False).simulated  # type: ignore[no-any-return]


@stands_in_for(threading.Thread, "start")
def _start(thread: Thread, _: object, object: Any) -> None:
    if _simulated(thread, object) or object.ident:
        raise RuntimeError("threads can only be started once")
    thread.share(object, *(vars(object).get(name) for name in _THREAD_ARGUMENTS))
    _spawn(thread, object.run, object)


@stands_in_for(threading.Thread, "join", "is_alive")
def _join(thread: Thread, original: Any, object: Any, timeout: float | None = None) -> Any:
    other, joins = _simulated(thread, object), original.__name__ == "join"
    if object.ident:
        thread.abort_run(NoVerdict("it depends on a thread that was started outside the test"))
    if joins and other in (None, thread):
        raise RuntimeError("cannot join a thread that is not started, or is the current one")
    if other is None:
        return False
    text, ended = "join a thread" if joins else "has the thread ended?", ("ended", other.id)
    is_over = wait_for(thread, text, ended, lambda: other.ended, timeout if joins else 0)
    return None if joins else not is_over


def _object_of(thread: Thread) -> threading.Thread:
    if thread.object is None:
        thread.object = outside_the_test(threading.Thread, name=thread.name, daemon=thread.daemon)
        state_of(thread, thread.object, named=False).simulated = thread
    return thread.object  # type: ignore[no-any-return]


stands_in_for(threading, "current_thread")(lambda thread, _: _object_of(thread))
stands_in_for(threading, "main_thread")(lambda thread, _: _object_of(thread.process.main))
stands_in_for(threading, "enumerate")(lambda t, _: [*map(_object_of, t.process.threads)])
stands_in_for(threading, "active_count")(lambda thread, _: len(thread.process.threads))


class Future(futures.Future[Any]):
    """An executor's future. Its hash keeps `as_completed` in the same order in every run."""

    number = 0

    def __hash__(self) -> int:
        return self.number

    def name_in(self, thread: Thread) -> Hashable:
        return state_of(thread, vars(self)["_condition"]._lock).name

    def result(self, timeout: float | None = None) -> Any:
        if thread := current.thread:
            wait_for(thread, "wait for a future", self.name_in(thread), self.done, timeout)
        return outside_the_test(super().result, 0 if thread else timeout)


class _Pool:
    """Takes a ThreadPoolExecutor's place, so one from before the test is new in every run.

    Its threads end when they have no job, so the search need not try who takes the next.
    """

    def __init__(self, real: Any, name: object) -> None:
        self.real, self.name = real, name
        self.backlog: list[tuple[Future, Callable[[], object]]] = []
        self.threads: list[Thread] = []
        self.busy, self.is_shut = 0, False

    @classmethod
    def of(cls, thread: Thread, real: Any) -> "_Pool":
        state = state_of(thread, real)
        state.simulated = state.simulated or cls(real, state.name)
        return state.simulated  # type: ignore[no-any-return]

    def submit(self, thread: Thread, call: Callable[[], object]) -> Future:
        if self.is_shut:
            raise RuntimeError("cannot schedule new futures after shutdown")
        future = Future()
        future.number = hash((*thread.id, thread.children, len(self.backlog)))
        future.name_in(thread)  # now, because `wait` goes through futures in the order of their ids
        thread.scheduler.touched.writes.add(self.name)
        if self.busy < self.real._max_workers:
            self.busy += 1
            worker = outside_the_test(threading.Thread, daemon=False)
            self.threads.append(_spawn(thread, partial(self._work, [(future, call)]), worker))
        else:
            self.backlog.append((future, call))
        return future

    def _work(self, jobs: list[tuple[Future, Callable[[], object]]]) -> None:
        thread = current.thread
        assert thread
        if initializer := getattr(self.real, "_initializer", None):
            initializer(*self.real._initargs)
        while jobs:
            future, call = jobs.pop()
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    thread.raise_if_unwinding()
                    future.set_exception(error)
            # Who ends first matters only if a job is waiting, or if one is submitted later.
            touched = thread.scheduler.touched
            (touched.writes if self.backlog else touched.reads).add(self.name)
            jobs, self.backlog = self.backlog[:1], self.backlog[1:]
        self.busy -= 1


@stands_in_for(futures.ThreadPoolExecutor, "submit")
def _submit(thread: Thread, _: object, pool: Any, fn: Any, /, *args: Any, **kwargs: Any) -> Future:
    thread.share(fn, args, kwargs)
    return _Pool.of(thread, pool).submit(thread, partial(fn, *args, **kwargs))


@stands_in_for(futures.ThreadPoolExecutor, "shutdown")
def _shut_down(
    thread: Thread, _: object, real: Any, wait: bool = True, *, cancel_futures: bool = False
) -> None:
    pool = _Pool.of(thread, real)
    pool.is_shut = True
    if cancel_futures:
        thread.scheduler.touched.writes.add(pool.name)
        for future, _ in pool.backlog:
            future.cancel()
    for worker in pool.threads if wait else ():
        worker.object.join()


@stands_in_for(os, "getpid")
def _getpid(thread: Thread, original: Any) -> Any:
    return _NO_REAL_PID + thread.process.number if is_own(caller()[1]) else original()


@stands_in_for(threading, "get_ident", "get_native_id")
def _get_ident(thread: Thread, original: Any) -> Any:
    return abs(hash(thread.id)) % 10**9 if is_own(caller()[1]) else original()


@stands_in_for(os, "_exit")
def _exit(thread: Thread, _: object, status: int) -> None:
    raise SystemExit(status)


@stands_in_for(os, "fork")
def _fork(thread: Thread, _: object) -> None:
    thread.abort_run(NoVerdict("it forks, and the test cannot follow it into another process"))


# Only a real main thread may set a signal's handler, and no signal comes here anyway.
stands_in_for(signal, "signal")(lambda *_: signal.SIG_DFL)
stands_in_for(signal, "set_wakeup_fd", "siginterrupt")(lambda *_, **__: -1)
# A real alarm would outlive the test, and end the notebook's kernel.
stands_in_for(signal, "alarm")(lambda *_: 0)
stands_in_for(signal, "setitimer")(lambda *_: (0.0, 0.0))
stands_in_for(os, "register_at_fork")(lambda *_, **__: None)


@stands_in_for(logging.Logger, "handle")
def _log(thread: Thread, original: Any, logger: logging.Logger, record: logging.LogRecord) -> None:
    if thread.unwinding:  # a worker that catches everything would log each crash as a failed task
        return
    if in_a_library(record.pathname):  # it would say the same in each of hundreds of runs
        line, logged = (record.pathname, record.lineno), thread.scheduler.world.logged
        if record.levelno < logging.WARNING or line in logged or thread.scheduler.plan.faults:
            return
        logged[line] = record
    (thread.scheduler.log or partial(original, logger))(record)


@stands_in_for(warnings, "_warn_unawaited_coroutine")
def _never_awaited(thread: Thread, _: object, coroutine: Any) -> None:
    if not thread.unwinding:
        thread.scheduler.stop(never_awaited(coroutine))
