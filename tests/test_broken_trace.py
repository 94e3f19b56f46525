"""A trace whose `record` raises: the error surfaces, and nothing hangs."""

import itertools
import threading
from concurrent.futures import wait

import pytest

from mqlearn.pools import PoolOfWorkers, SharedQueuePool
from mqlearn.routing import Router

pytestmark = pytest.mark.usefixtures("no_thread_left")
every_pool = pytest.mark.parametrize("make", [PoolOfWorkers, SharedQueuePool])
PATIENCE = 20


class BrokenAt:
    def __init__(self, event):
        self.event = event
        self.broke = threading.Event()

    def record(self, event, job, **where):
        if event == self.event:
            self.broke.set()
            raise OSError("the trace is full")


@pytest.mark.parametrize("event", ["sent", "started", "done", "failed", "blocked"])
def test_a_router_finishes_what_is_in_flight_and_raises(event):
    trace, source, out = BrokenAt(event), itertools.count(), []
    router = Router(capacity=1, trace=trace)
    route = router.route("main").source(source).to("invert")
    route.sink(lambda n: (out.append(n), event == "blocked" and trace.broke.wait(PATIENCE)))
    router.route("invert").process(lambda n: 1 / n, workers=2)
    with pytest.raises(OSError, match="the trace is full"):
        router.run()
    assert len(out) == next(source) - 1  # all but the division by zero


def test_a_router_in_the_background_raises_at_the_end_of_its_block():
    trace = BrokenAt("done")
    router = Router(trace=trace)
    router.route("main").source(itertools.count()).sink(abs)
    with pytest.raises(OSError, match="the trace is full"), router:
        assert trace.broke.wait(PATIENCE)


@every_pool
@pytest.mark.parametrize(("event", "divisor"), [("started", 1), ("done", 1), ("failed", 0)])
def test_a_pools_futures_get_the_error(make, event, divisor):
    with make(1, trace=BrokenAt(event)) as pool:
        futures = [pool.submit(divmod, 1, divisor) for _ in range(3)]
        assert {str(future.exception(PATIENCE)) for future in futures} == {"the trace is full"}


@every_pool
def test_submit_raises_and_leaves_the_pool_whole(make):
    trace = BrokenAt("sent")
    with make(1, trace=trace) as pool:
        with pytest.raises(OSError, match="the trace is full"):
            pool.submit(abs, -1)
        trace.event = None
        assert pool.submit(abs, -2).result(PATIENCE) == 2


def test_a_cancelled_job_still_wakes_whoever_waits_for_it(caplog):
    gate = threading.Event()
    with SharedQueuePool(1, trace=BrokenAt("dropped")) as pool:
        pool.submit(gate.wait, PATIENCE)
        waiting = pool.submit(abs, -1)
        assert waiting.cancel()
        assert wait([waiting], PATIENCE).done == {waiting}
        gate.set()
    assert "the trace is full" in caplog.text
