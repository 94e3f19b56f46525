"""Let a task call `asyncio.run` in a notebook, whose cells run inside an event loop."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def outside_the_event_loop() -> Iterator[None]:
    """Hide this thread's running event loop for a block, during which it cannot run anyway.

    Another thread would do too, but a task could not use the notebook's SQLite connection there,
    and Ctrl-C would not reach it. asyncio exports these underscored functions for such work.
    """
    loop = asyncio._get_running_loop()
    if loop is None:
        yield
        return
    task = asyncio.current_task()
    if task:
        asyncio._leave_task(loop, task)
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio.set_event_loop(loop)  # `asyncio.run` clears this
        asyncio._set_running_loop(loop)
        if task:
            asyncio._enter_task(loop, task)
