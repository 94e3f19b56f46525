"""Stand-ins that make each use of a lock, an event or a queue a step.

They are put on the classes, so it does not matter when an object was made. A lock's real state is
never touched: who holds it is noted apart, for each process that has variables of its own.
"""

import _thread
import queue
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from mqlearn.lab._tester.machine.actor import WouldBlock
from mqlearn.lab._tester.machine.errors import NoVerdict
from mqlearn.lab._tester.machine.events import WAIT_FOR_AN_EVENT, Sync
from mqlearn.lab._tester.machine.footprint import (
    NOTHING,
    LockNumber,
    Shared,
    Taken,
    Things,
    Touches,
)
from mqlearn.lab._tester.machine.stand_ins.table import OWN_WORKER, caller, for_real, stands_in_for
from mqlearn.lab._tester.machine.thread import Thread

_RLOCK: Any = vars(_thread)["RLock"]
# These libraries' locks guard only their own records, so taking a free one is no step.
_UNSEEN = (
    "redis.",
    "asyncio",
    "logging",
    "functools",
    "tempfile",
    "_strptime",
    "mqlearn._support",
    "mqlearn.lab.",
)
_NO_STEP = (*_UNSEEN, "concurrent.futures")


@dataclass(eq=False)
class State:
    """What the simulator knows of one object. Holding the object keeps its id from being reused."""

    object: Any
    name: Hashable = None  # in footprints
    owner: Thread | None = None
    depth: int = 0
    waiting: list[Any] = field(default_factory=list)

    def free(self, touches: Touches) -> None:
        if self.owner:
            self.owner.locks_held -= 1
        self.owner, self.depth = None, 0
        if self.name is not None:
            touches.change(self.name)
            touches.writes.add(("freed", self.name))


def state_of(thread: Thread, object: Any, named: bool = True) -> State:
    """An id differs from run to run, so objects are numbered in the order of their first use."""
    machine, locks = thread.machine, thread.process.locks
    state: State | None = locks.get(id(object))
    if state is None:
        held = isinstance(object, _thread.LockType) and for_real(object.locked)
        state = locks[id(object)] = State(object, depth=int(held))
    if named and state.name is None:
        machine.objects += 1
        is_a_lock = isinstance(object, _thread.LockType | _RLOCK | threading.Condition)
        state.name = LockNumber(machine.objects) if is_a_lock else ("object", machine.objects)
        machine.touched.reads.add(Shared.NEW_OBJECT)
    return state


def sync_step(
    thread: Thread,
    text: str,
    attempt: Callable[[Touches], object],
    timeout: float | None = 0,
    on: Things = NOTHING,
) -> bool:
    """Take a step that succeeds when `attempt` returns something true, or wait until it does."""

    def take() -> Sync:
        if attempt(thread.machine.world.touches):
            return Sync(text)
        if timeout is not None and timeout <= 0:
            return Sync(text, "no")
        raise WouldBlock(Sync(text, "timed out"), timeout, on)

    return not thread.step(Sync(text), text, take).outcome


def wait_for(
    thread: Thread, text: str, thing: Hashable, ready: Callable[[], object], timeout: float | None
) -> bool:
    """Wait for what others bring about once. Who was first cannot matter, so it is no race."""

    def attempt(touches: Touches) -> object:
        if timeout is not None and timeout <= 0:
            touches.reads.add(thing)
        elif ready():
            touches.follows.add(thing)
        return ready()

    thread.notices_a_freeze = not caller()[0].startswith(OWN_WORKER)
    try:
        return sync_step(thread, text, attempt, timeout, on=frozenset([thing]))
    finally:
        thread.notices_a_freeze = True


# Locks.


@stands_in_for(_thread.LockType, "acquire", "__enter__")
@stands_in_for(_RLOCK, "acquire", "__enter__")
def _acquire(
    thread: Thread, _: object, lock: Any, blocking: Any = True, timeout: float = -1
) -> bool:
    module = caller()[0]
    if thread.dead and module.startswith(_NO_STEP):
        return True
    state = state_of(thread, lock, named=not module.startswith(_UNSEEN))

    def attempt(touches: Touches, waits_as_long_as_it_takes: bool = False) -> bool:
        # To one who will wait anyway, it matters who takes the lock first, but not when it is free.
        if state.depth:
            touches.reads.add(Taken(state.name) if waits_as_long_as_it_takes else state.name)
            return False
        if waits_as_long_as_it_takes:
            touches.follows |= {Taken(state.name), ("freed", state.name)}
        state.owner, state.depth = thread, 1
        thread.locks_held += 1
        if state.name is not None:
            touches.writes |= {state.name, Taken(state.name)}
        return True

    if state.owner is thread and isinstance(lock, _RLOCK):
        state.depth += 1
        return True
    if not state.depth and module.startswith(_NO_STEP):
        return attempt(thread.machine.touched)
    state_of(thread, lock)
    patience = None if timeout < 0 < blocking else timeout
    take = partial(attempt, waits_as_long_as_it_takes=patience is None)
    return sync_step(thread, "take a lock", take, patience, on=frozenset([state.name]))


@stands_in_for(_thread.LockType, "release", "__exit__")
@stands_in_for(_RLOCK, "release", "__exit__")
def _release(thread: Thread, _: object, lock: Any, *error: object) -> None:
    state = state_of(thread, lock, named=False)

    def attempt(touches: Touches) -> bool:
        state.free(touches)
        return True

    if thread.dead or not thread.process.alive:
        if state.owner is thread:
            state.free(thread.machine.touched)
    elif not state.depth or (isinstance(lock, _RLOCK) and state.owner is not thread):
        raise RuntimeError("release unlocked lock")
    elif state.depth > 1:
        state.depth -= 1
    elif caller()[0].startswith(_NO_STEP):
        state.free(thread.machine.touched)
    else:
        state_of(thread, lock)
        sync_step(thread, "let the lock go", attempt)


@stands_in_for(_thread.LockType, "locked")
@stands_in_for(_RLOCK, "locked")
def _locked(thread: Thread, _: object, lock: Any) -> bool:
    state = state_of(thread, lock)

    def attempt(touches: Touches) -> int:
        touches.reads.add(state.name)
        return state.depth

    return sync_step(thread, "is it locked?", attempt)


# Conditions. Barriers and futures are built from these.


def _lock_held_by(thread: Thread, condition: Any) -> State:
    thread.require_alive()
    lock = state_of(thread, condition._lock)
    if not lock.depth or (isinstance(lock.object, _RLOCK) and lock.owner is not thread):
        raise RuntimeError("cannot wait or notify on un-acquired lock")
    return lock


@stands_in_for(threading.Condition, "wait")
def _wait(thread: Thread, _: object, condition: Any, timeout: float | None = None) -> bool:
    lock, waiting = _lock_held_by(thread, condition), state_of(thread, condition).waiting
    depth = lock.depth
    waiting.append(thread)
    lock.free(thread.machine.touched)
    try:
        thing = ("notified", thread.id)
        return wait_for(thread, "wait for a notify", thing, lambda: thread not in waiting, timeout)
    finally:
        if not thread.dead:
            _acquire(thread, None, lock.object)
            lock.depth = depth
        waiting[:] = [other for other in waiting if other is not thread]


@stands_in_for(threading.Condition, "notify")
def _notify(thread: Thread, _: object, condition: Any, n: int = 1) -> None:
    _lock_held_by(thread, condition)
    waiting = state_of(thread, condition).waiting
    for other in waiting[:n]:
        thread.machine.touched.change(("notified", other.id))
    del waiting[:n]


stands_in_for(threading.Condition, "notify_all")(lambda t, _, c: _notify(t, None, c, 10**9))


# Events, semaphores and queues keep their own state, which `Memory` puts back after a run.


def _name_of(thread: Thread, object: Any) -> Hashable:
    for condition in (getattr(object, name, None) for name in ("_cond", "not_empty")):
        if getattr(condition, "_waiters", None):
            kind = type(object).__name__
            thread.give_up(NoVerdict(f"it shares a {kind} with a thread from outside the test"))
    return state_of(thread, object).name


@stands_in_for(threading.Event, "is_set", "set", "clear")
def _use_event(thread: Thread, original: Any, event: Any) -> Any:
    verb = original.__name__
    name = _name_of(thread, event)

    def attempt(touches: Touches) -> bool:
        touches.reads.add(name)
        if verb != "is_set" and event._flag != (verb == "set"):
            original(event)
            touches.change(name)
            touches.change((verb, name))
        return verb != "is_set" or bool(event._flag)

    if caller()[0].startswith("redis."):  # a subscriber's note of whether it is subscribed
        is_set = for_real(attempt, thread.machine.touched)
    else:
        is_set = sync_step(thread, f"{verb}() of an event", attempt)
    return is_set if verb == "is_set" else None


@stands_in_for(threading.Event, "wait")
def _wait_for_event(thread: Thread, _: object, event: Any, timeout: float | None = None) -> bool:
    name = _name_of(thread, event)

    def ready() -> bool:
        thread.machine.world.touches.reads.add(("clear", name))
        return bool(event._flag)

    return wait_for(thread, WAIT_FOR_AN_EVENT.text, ("set", name), ready, timeout)


def _use(
    thread: Thread, object: Any, text: str, call: Callable[[], Any], timeout: float | None = 0
) -> tuple[bool, Any]:
    """Take a step that changes `object`, unless `call` raises Empty or Full."""
    name, result = _name_of(thread, object), None

    def attempt(touches: Touches) -> bool:
        nonlocal result
        touches.reads.add(name)
        try:
            result = call()
        except (queue.Empty, queue.Full):
            return False
        touches.change(name)
        return True

    return sync_step(thread, text, attempt, timeout), result


@stands_in_for(threading.Semaphore, "acquire", "__enter__")
def _take_ticket(
    thread: Thread, original: Any, semaphore: Any, blocking: bool = True, timeout: Any = None
) -> bool:
    def call() -> None:
        if not original(semaphore, False):
            raise queue.Empty

    return _use(thread, semaphore, "take a semaphore", call, timeout if blocking else 0)[0]


@stands_in_for(threading.Semaphore, "release")
@stands_in_for(threading.BoundedSemaphore, "release")
@stands_in_for(queue.Queue, "task_done")
def _give_back(thread: Thread, original: Any, object: Any, *args: Any, **kwargs: Any) -> None:
    _use(thread, object, f"{original.__name__}()", lambda: original(object, *args, **kwargs))


@stands_in_for(queue.Queue, "put")
@stands_in_for(queue.SimpleQueue, "put")
def _put(
    thread: Thread, original: Any, inbox: Any, item: Any, block: bool = True, timeout: Any = None
) -> None:
    thread.share(item)
    call = lambda: original(inbox, item, False)  # noqa: E731
    if not _use(thread, inbox, "put() in a queue", call, timeout if block else 0)[0]:
        raise queue.Full


@stands_in_for(queue.Queue, "get")
@stands_in_for(queue.SimpleQueue, "get")
def _get(thread: Thread, original: Any, inbox: Any, block: bool = True, timeout: Any = None) -> Any:
    call = lambda: original(inbox, False)  # noqa: E731
    got, item = _use(thread, inbox, "get() from a queue", call, timeout if block else 0)
    if not got:
        raise queue.Empty
    return item


stands_in_for(queue.SimpleQueue, "get_nowait")(lambda thread, _, inbox: inbox.get(False))
stands_in_for(queue.SimpleQueue, "put_nowait")(lambda thread, _, inbox, item: inbox.put(item))


@stands_in_for(queue.Queue, "qsize", "empty", "full", "join")
@stands_in_for(queue.SimpleQueue, "qsize", "empty")
def _look_at_queue(thread: Thread, original: Any, inbox: Any) -> Any:
    name, joins, result = _name_of(thread, inbox), original.__name__ == "join", None

    def attempt(touches: Touches) -> bool:
        nonlocal result
        touches.reads.add(name)
        result = None if joins else original(inbox)
        return not (joins and inbox.unfinished_tasks)

    sync_step(thread, f"{original.__name__}() of a queue", attempt, None)
    return result
