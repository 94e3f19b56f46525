"""Stand-ins for asyncio. Each task that waits for Redis or sleeps is an actor of its own.

The tasks of one loop share more than we can see, so all of their steps conflict with each other.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from mqlearn.lab._simulator.actor import Actor
from mqlearn.lab._simulator.errors import NoVerdict
from mqlearn.lab._simulator.stand_ins.locks import state_of
from mqlearn.lab._simulator.stand_ins.registry import caller, stands_in_for
from mqlearn.lab._simulator.thread import Thread


class _Task(Actor):
    moved: asyncio.Future[None]

    def take_step(self) -> bool:
        self.scheduler.touched.writes.add(state_of(self.thread, self.moved.get_loop()).name)
        if (is_taken := super().take_step()) and not self.moved.done():
            self.moved.set_result(None)
        return is_taken


async def step_of_task(thread: Thread, ask: Callable[[Actor], None]) -> Actor:
    """Let the current task ask for a step. Return its actor, when that has taken the step."""
    thread.raise_if_unwinding()
    task = asyncio.current_task()
    if task not in thread.tasks:
        is_first = all(other.done() for other in thread.tasks)  # it takes over its thread's column
        thread.tasks[task] = thread.child(_Task, thread.column if is_first else None)
    actor: Any = thread.tasks[task]
    actor.thread, actor.moved = thread, asyncio.get_running_loop().create_future()
    ask(actor)
    try:
        await actor.moved
    except asyncio.CancelledError:
        if actor.id in thread.scheduler.paused and not (thread.unwinding or actor.wait):
            actor.take_step()  # its command had been sent
        thread.scheduler.paused.pop(actor.id, None)
        raise
    return actor  # type: ignore[no-any-return]


class _Selector:
    """Where a loop would wait for its sockets, it waits for the scheduler."""

    def __init__(self, thread: Thread, loop: asyncio.AbstractEventLoop) -> None:
        self._thread, self._loop = thread, loop

    def select(self, timeout: float | None) -> list[object]:
        thread = self._thread
        name = state_of(thread, self._loop).name
        thread.scheduler.touched.writes.add(name)
        thread.raise_if_unwinding()
        if timeout != 0:
            thread.wait_without_a_step(timeout and timeout + 1e-6, frozenset([name]))
            thread.scheduler.paused.pop(thread.id, None)
            thread.scheduler.touched.writes.add(name)
        return []

    def __getattr__(self, name: str) -> Any:
        self._thread.abort_run(NoVerdict("its event loop uses a socket or a pipe of its own"))


@stands_in_for(asyncio.BaseEventLoop, "_run_once")
def _run_once(thread: Thread, original: Any, loop: Any) -> None:
    real, loop._selector = loop._selector, _Selector(thread, loop)
    try:
        original(loop)
    finally:
        loop._selector = real
        if thread.unwinding:
            _close_the_tasks(loop)
            loop.set_exception_handler(lambda *_: None)  # or asyncio logs our SystemExit


def _close_the_tasks(loop: asyncio.AbstractEventLoop) -> None:
    """Their `finally` blocks must run now, while they can reach nothing. One may start another."""
    closed: set[Any] = set()
    while tasks := asyncio.all_tasks(loop) - closed:
        closed |= tasks
        for task in tasks:
            with suppress(BaseException):
                task.get_coro().close()


@stands_in_for(asyncio.BaseEventLoop, "call_soon_threadsafe")
def _wake(thread: Thread, original: Any, loop: Any, *args: Any, **kwargs: Any) -> Any:
    thread.scheduler.touched.change(state_of(thread, loop).name)
    return original(loop, *args, **kwargs)


@stands_in_for(asyncio.tasks, "sleep")
def _sleep(thread: Thread, original: Any, delay: float, result: Any = None) -> Any:
    async def sleep() -> Any:
        await step_of_task(thread, lambda actor: actor.ask_to_sleep(max(delay, 0)))
        return result

    return original(delay, result) if caller()[0].startswith("redis.") and not delay else sleep()
