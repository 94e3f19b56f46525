"""Running, sleeping, waking and stopping."""

import threading

import pytest

from mqlearn.lab import Trace
from mqlearn.reliable import Broker, Client, Retry, Worker
from tests.reliable.helpers import (
    PATIENCE,
    PREFIX,
    claim_and_die,
    counts,
    in_thread,
    pass_time,
    wait_until,
)

pytestmark = pytest.mark.usefixtures("no_thread_left")


@pytest.mark.parametrize("prefetch", [1, 32])
def test_threads_run_jobs_side_by_side_whatever_the_prefetch(client, new_worker, gate, prefetch):
    with new_worker(concurrency=4, prefetch=prefetch):
        jobs = client.send_many("gate", [(n,) for n in range(6)])
        gate.wait_for(4)
        assert sorted(gate.entered) == [0, 1, 2, 3]
        gate.open.set()
        assert [job.result(PATIENCE) for job in jobs] == list(range(6))


def test_many_workers_run_each_job_once(broker, client, new_worker, ran):
    with (
        new_worker(concurrency=3, lease=600),
        new_worker(prefetch=5, lease=600),
        new_worker(concurrency=2, prefetch=9, lease=600),
    ):
        for start in range(0, 300, 20):
            client.send_many("echo", [(n,) for n in range(start, start + 20)])
        wait_until(lambda: counts(broker) == {"done": 300})
    assert sorted(ran) == list(range(300))


@pytest.mark.parametrize("way", ["drain", "run"])
def test_a_result_does_not_wait_behind_a_long_job_of_its_batch(client, new_worker, gate, way):
    worker = new_worker(prefetch=8, lease=1000)
    worker.task(lambda slow: gate() if slow else "quick", name="mixed")
    quick, _ = client.send_many("mixed", [(False,), (True,)])
    with in_thread(getattr(worker, way)):
        assert quick.result(PATIENCE / 2) == "quick"
        worker.stop()
        gate.open.set()


def test_stop_finishes_the_running_job_and_hands_back_the_rest_in_order(
    r, broker, client, new_worker, gate
):
    jobs = client.send_many("gate", [(n,) for n in range(8)])
    worker = new_worker(prefetch=5)
    with in_thread(worker.run):
        gate.wait_for()
        worker.stop()
        wait_until(lambda: counts(broker) == {"running": 1, "ready": 7})  # without waiting for it
        gate.open.set()
    assert counts(broker) == {"done": 1, "ready": 7}
    assert r.get(f"{PREFIX}job:{jobs[1].id}").split()[2:4] == ["0", "0"]  # nothing held against it
    worker.drain()
    assert gate.entered == list(range(8))


def test_a_worker_that_waits_for_its_last_job_says_so(client, worker, gate, caplog):
    caplog.set_level("INFO")
    client.send("gate")
    with in_thread(worker.run):
        gate.wait_for()
        worker.stop()
        wait_until(lambda: "stopping, once the running jobs" in caplog.text)
        gate.open.set()


def test_a_task_can_stop_its_own_worker_which_can_then_run_again(broker, client, new_worker):
    worker = new_worker(prefetch=4)
    worker.task(worker.stop)
    client.send_many("stop", [()] * 3)
    worker.run()
    worker.run()
    assert counts(broker) == {"done": 2, "ready": 1}


def test_a_stop_that_comes_just_before_run_is_not_lost(client, worker):
    job = client.send("echo", 1)
    worker.stop()
    with in_thread(worker.run):
        pass
    assert job.state == "ready"
    worker.stop()
    with worker:
        assert job.result(PATIENCE) == 1


def test_with_cannot_be_nested_but_can_be_repeated(client, worker):
    for n in range(2):
        with worker:
            with pytest.raises(RuntimeError, match="already running"), worker:
                pass
            assert client.send("echo", n).result(PATIENCE) == n


def test_ctrl_c_in_drain_hands_back_the_interrupted_job_too(client, new_worker, ran):
    worker = new_worker(prefetch=3)

    @worker.task
    def interrupted(n):
        ran.append(n)
        if len(ran) == 2:
            raise KeyboardInterrupt

    client.send_many("interrupted", [(n,) for n in range(4)])
    with pytest.raises(KeyboardInterrupt):
        worker.drain()
    worker.drain()
    assert ran == [0, 1, 1, 2, 3]


def test_drain_makes_one_round_trip_a_batch_in_the_calling_thread(client, new_worker, wire):
    worker = new_worker(prefetch=1, lease=1000)
    worker.step()  # teaches the server the script
    worker.task(lambda: threading.current_thread().name, name="where")
    jobs = client.send_many("where", [()] * 5)
    wire.sent.clear()
    worker.drain()
    assert [thread for thread, _ in wire.sent] == [threading.current_thread()] * 6
    assert {job.result(0) for job in jobs} == {threading.current_thread().name}


def test_an_idle_worker_blocks_on_one_connection(new_worker, wire):
    with new_worker(concurrency=8):
        wait_until(lambda: wire.named("BRPOP"))
        blocks = wire.named("BRPOP")
    # BRPOP, because fakeredis's BLMOVE does not block; and no longer than the socket will wait.
    assert {block[-1] for block in blocks} == {2}
    assert len({thread for thread, words in wire.sent if words[0] == "BRPOP"}) == 1


@pytest.fixture
def long_sleeps(monkeypatch):
    """A worker that misses its wake-up now sleeps past the end of the test, not just 2 s."""
    monkeypatch.setattr(
        "mqlearn.reliable._redis.Server.safe_wait", lambda _, s: s if s < 2 else 200
    )


@pytest.mark.usefixtures("long_sleeps")
class TestWaking:
    def asleep(self, wire, count):
        wait_until(lambda: len(wire.named("BRPOP")) >= count)

    def test_stop_wakes_a_sleeping_worker(self, worker, wire):
        with in_thread(worker.run):
            self.asleep(wire, 1)
            worker.stop()

    def test_one_send_many_wakes_every_worker(self, client, new_worker, gate, wire):
        with new_worker(), new_worker(), new_worker():
            self.asleep(wire, 3)
            client.send_many("gate", [()] * 3)
            gate.wait_for(3)
            gate.open.set()

    def test_a_ring_for_one_task_is_passed_on_by_a_worker_that_takes_another(
        self, r, broker, client
    ):
        client.send("a")
        client.send("b")
        hand, _ = claim_and_die(broker, "none")
        r.delete(PREFIX + "bell:a")  # so the ring that wakes it is b's
        [job] = hand.wait_and_claim(["a", "b"], 1, seconds=1).jobs
        assert job.lease.task == "a"
        assert r.exists(PREFIX + "bell:b")

    def test_a_delayed_job_wakes_a_worker(self, client, worker, wire):
        with worker:
            self.asleep(wire, 1)
            assert client.options(delay=0.1).send("echo", 1).result(PATIENCE) == 1

    @pytest.mark.parametrize(("seconds_left", "rings"), [(1, True), (500, False)])
    def test_a_worker_that_turns_busy_leaves_a_near_timer_to_another(
        self, r, broker, client, seconds_left, rings
    ):
        client.options(delay=600).send("echo")
        pass_time(r, 600 - seconds_left)
        client.send("echo")
        r.delete(PREFIX + "bell:echo")
        claim_and_die(broker, "echo")
        assert r.exists(PREFIX + "bell:echo") == rings

    def test_requeue_wakes_a_worker(self, broker, client, worker, wire):
        divisors = [0, 1]
        worker.task(lambda: 1 // divisors.pop(0), name="flaky")
        job = client.send("flaky")
        worker.step()
        with worker:
            self.asleep(wire, 2)
            broker.requeue(job.id)
            assert job.result(PATIENCE) == 1

    def test_a_result_does_not_wait_for_a_sleeping_thread(self, client, new_worker, gate, wire):
        job = client.send("gate", 1)
        with new_worker(concurrency=2):
            self.asleep(wire, 2)
            gate.open.set()
            assert job.result(PATIENCE) == 1


def test_a_trace_follows_each_job(broker):
    trace = Trace()
    client, worker = Client(broker, trace=trace), Worker(broker, id="ann", trace=trace)
    worker.task(lambda n: 1 / n, name="divide", retry=Retry(attempts=2, base=0))
    for job_id, n in [("a:1", 1), ("a:1", 1), ("b", 0)]:
        client.options(job_id=job_id).send("divide", n)
    client.options(job_id="c", delay=600).send("divide", 1)
    worker.drain()

    def story(job_id):
        return " ".join(event.event for event in trace.events if event.job == job_id)

    assert story("a:1") == "sent started done"
    assert story("b") == "sent started failed scheduled started failed dead"
    assert story("c") == "scheduled"
    assert {(e.worker, e.queue) for e in trace.events if e.event == "started"} == {
        ("ann", "divide")
    }


def test_a_trace_shows_a_lost_lease(r, broker, client):
    trace = Trace()
    worker = Worker(broker, trace=trace)

    @worker.task
    def freeze():
        pass_time(r, 11)
        Worker(broker).step()

    client.send("freeze")
    worker.step()
    assert [event.event for event in trace.events] == ["started", "lost"]


def test_a_broken_trace_stops_run_and_loses_no_job(broker, client, new_worker):
    job = client.send("echo")
    with pytest.raises(AttributeError):
        new_worker(trace=object()).run()
    assert job.state == "ready"


NAN = float("nan")


@pytest.mark.parametrize(
    ("make", "name", "bad_values"),
    [
        (Worker, "concurrency", [0, -1, 1.5, "2", True, 1001]),
        (Worker, "prefetch", [0, NAN, "2", None, 1001]),
        (Worker, "lease", [0, -1, NAN, float("inf"), "10", None]),
        (lambda b, **o: Worker(b).configure(**o), "concurrency", [0, "2"]),
        (lambda b, **o: Worker(b).task(abs, **o), "timeout", [0, -1, NAN, "5"]),
        (lambda b, **o: Worker(b).task(abs, **o), "retry", [3, True, Retry]),
        (lambda b, **o: Worker(b).task(abs, **o), "name", ["", 5, "x" * 257]),
        (lambda b, **o: Retry(**o), "attempts", [0, 2.5, None]),
        (lambda b, **o: Retry(**o), "base", [-1, NAN, "1"]),
        (lambda b, **o: Retry(**o), "cap", [-1, NAN]),
        (lambda b, **o: Retry(**o), "jitter", [0.5, "no"]),
        (lambda b, **o: Client(b).options(**o), "delay", [-1, NAN, 1e300, "60", True]),
        (lambda b, **o: Client(b).options(**o), "job_id", ["", 7, b"x", "x" * 257]),
        (lambda b, name: Client(b).send(name), "name", ["", abs, None]),
        (lambda b, **o: Client(b).send("x").result(**o), "timeout", [-1, NAN, "5"]),
        (lambda b, **o: b.dead(**o), "limit", [0, -1, "5"]),
        (lambda b, **o: Broker("redis://127.0.0.1:1", **o), "namespace", ["", None, 5]),
        (lambda b, **o: Broker("redis://127.0.0.1:1", **o), "result_ttl", [0, NAN, None]),
    ],
)
def test_a_bad_setting_is_refused_by_name(broker, make, name, bad_values):
    for value in bad_values:
        with pytest.raises((TypeError, ValueError), match=name):
            make(broker, **{name: value})


def test_common_slips_are_explained(r, worker):
    for kind in (Client, Worker):
        with pytest.raises(TypeError, match=r"Broker\(r\)"):
            kind(r)
    with pytest.raises(TypeError, match="Redis client or a URL"):
        Broker(None)
    with pytest.raises(TypeError, match=r"task\(name='email'\)"):
        worker.task("email")
