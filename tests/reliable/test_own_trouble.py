"""What goes wrong in the worker itself, or because it is stopping, never makes a job dead."""

import threading
import time
from types import SimpleNamespace

import pytest

from mqlearn.lab import Trace
from mqlearn.reliable import Retry, Worker
from tests.reliable.helpers import PATIENCE, PREFIX, counts, in_thread, wait_until


@pytest.mark.parametrize("way", ["drain", "run"])
def test_at_50_abandoned_threads_the_worker_stops_and_says_why(
    broker, client, new_worker, gate, way
):
    worker = new_worker(prefetch=7)
    worker.task(gate, name="gate", timeout=0.001)
    client.send_many("gate", [()] * 60)
    for _ in range(2):
        with pytest.raises(RuntimeError, match="limit of 50 such abandoned threads"):
            getattr(worker, way)()
        assert counts(broker) == {"dead": 50, "ready": 10}

    worker.task(gate, name="gate", timeout=PATIENCE)
    gate.open.set()
    wait_until(lambda: not any(thread.is_alive() for thread in worker._tasks.abandoned))
    assert worker.drain() == 10
    assert counts(broker) == {"dead": 50, "done": 10}


@pytest.mark.parametrize(
    ("way", "refused"), [("drain", "mqlearn-task"), ("run", "mqlearn-task"), ("run", "till/2")]
)
def test_a_thread_that_cannot_be_started_costs_no_job(broker, client, monkeypatch, way, refused):
    start = threading.Thread.start

    def start_or_refuse(thread):
        if thread.name == refused:
            raise RuntimeError("can't start new thread")
        start(thread)

    monkeypatch.setattr(threading.Thread, "start", start_or_refuse)
    worker = Worker(broker, concurrency=2, prefetch=3, id="till")
    worker.task(abs, timeout=PATIENCE)
    client.send_many("abs", [(1,)] * 5)
    with pytest.raises(RuntimeError, match="can't start new thread"):
        getattr(worker, way)()
    assert counts(broker).keys() <= {"ready", "done"}


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_background_workers_trouble_is_raised_at_the_end_of_the_block(client, new_worker):
    job = client.send("echo")
    with pytest.raises(AttributeError), new_worker(trace=object()) as worker:
        worker._background.join(PATIENCE)
    assert job.state == "ready"


@pytest.mark.parametrize("retry", [None, Retry(attempts=2)])
def test_a_failure_during_a_shutdown_is_not_counted(r, broker, client, gate, retry):
    trace = Trace()
    worker = Worker(broker, trace=trace)
    worker.task(lambda: (gate(), 1 / 0), name="fail", retry=retry)
    job = client.send("fail")
    with in_thread(worker.run):
        gate.wait_for()
        worker.stop()
        gate.open.set()
    assert counts(broker) == {"ready": 1}
    assert r.get(f"{PREFIX}job:{job.id}").split()[2:4] == ["0", "0"]
    assert [event.event for event in trace.events] == ["started", "failed", "sent"]


@pytest.mark.parametrize(("ending", "state"), [(KeyboardInterrupt, "ready"), (KeyError, "dead")])
def test_a_failure_just_before_the_stop_counts_unless_that_is_ctrl_c(
    broker, client, monkeypatch, ending, state
):
    worker, failed = Worker(broker), threading.Event()
    worker.task(lambda: 1 / 0, name="fail")
    client.send("fail")

    def pause_until_the_stop(seconds):
        failed.set()
        (loop,) = worker._loops
        wait_until(lambda: loop._stopping)

    clock = SimpleNamespace(monotonic=time.monotonic, sleep=pause_until_the_stop)
    monkeypatch.setattr("mqlearn.reliable._loop.time", clock)
    with pytest.raises(ending), worker:
        assert failed.wait(PATIENCE)
        raise ending
    assert counts(broker) == {state: 1}
