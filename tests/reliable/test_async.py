"""Tasks that use asyncio, also inside the event loop in which a notebook runs its cells."""

import asyncio
import sqlite3
import threading

import pytest

from mqlearn import basic
from mqlearn.reliable import JobFailed
from tests.reliable.helpers import PATIENCE, counts

pytestmark = pytest.mark.usefixtures("no_thread_left")


async def double(n):
    await asyncio.sleep(0)
    return 2 * n


def as_a_cell(function):
    async def cell():
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        result = function()
        assert (asyncio.get_running_loop(), asyncio.current_task()) == (loop, task)
        assert await asyncio.create_task(double(1)) == 2  # the notebook's loop still works
        return result

    return asyncio.run(cell())


@pytest.mark.parametrize("timeout", [None, PATIENCE])
@pytest.mark.parametrize("way", ["drain", "cell", "run"])
@pytest.mark.parametrize(
    "task",
    [double, lambda n: double(n), lambda n: asyncio.run(double(n))],
    ids=["async def", "behind a wrapper", "asyncio.run"],
)
def test_it_runs(client, worker, task, way, timeout):
    worker.task(task, name="double", timeout=timeout)
    job = client.send("double", 4)
    if way == "run":
        with worker:
            assert job.result(PATIENCE) == 8
    else:
        assert (as_a_cell(worker.drain) if way == "cell" else worker.drain()) == 1
        assert job.result(0) == 8


def test_in_a_cell_a_task_can_use_the_cells_database(client, worker):
    db = sqlite3.connect(":memory:")  # which only this thread may use
    worker.task(lambda: db.execute("SELECT 7").fetchone(), name="ask")
    job = client.send("ask")
    assert as_a_cell(worker.step)
    assert job.result(0) == [7]
    db.close()


def test_the_basic_worker_runs_asyncio_in_a_cell_too(r, ran):
    worker = basic.Worker(basic.Broker(r))
    worker.task(lambda n: ran.append(asyncio.run(double(n))), name="double")
    basic.Client(basic.Broker(r)).send("double", 4)
    assert (as_a_cell(worker.drain), ran) == (1, [8])


def test_what_it_raises_fails_the_job(broker, client, worker):
    worker.task(double)
    client.send("double", None)
    worker.drain()
    assert broker.dead()[0].error.startswith("TypeError")


def test_at_its_timeout_it_is_cancelled(broker, client, worker):
    cancelled = threading.Event()

    @worker.task(timeout=0.01)
    async def hang():
        try:
            await asyncio.sleep(600)
        finally:
            cancelled.set()

    job = client.send("hang")
    worker.drain()
    assert cancelled.wait(PATIENCE)
    with pytest.raises(JobFailed, match="TimeoutError"):
        job.result(0)
    assert counts(broker) == {"dead": 1}


def test_an_async_generator_is_refused(worker):
    async def pages():
        yield 1

    with pytest.raises(TypeError, match="'pages' is an async generator"):
        worker.task(pages)
