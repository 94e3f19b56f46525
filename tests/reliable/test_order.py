"""Jobs start in the order in which they became ready, on a coarse clock too."""

import time

import fakeredis
import pytest

from mqlearn.reliable import Retry
from tests.reliable.helpers import claim_and_die, pass_time


@pytest.mark.parametrize("due", [1, 1001])
def test_a_job_that_is_due_goes_before_one_sent_later(r, client, new_worker, ran, due):
    client.options(delay=60).send_many("echo", [(n,) for n in range(due)])
    pass_time(r, 61)
    client.send_many("echo", [(due,), (due + 1,)])
    client.send("echo", due + 2)
    new_worker(prefetch=500).drain()
    assert ran == list(range(due + 3))


def test_a_job_that_is_due_goes_before_a_requeued_one(r, broker, client, worker, ran):
    worker.task(lambda value: 1 / 0, name="late")
    dead = client.send("late", "requeued")
    worker.drain()
    client.options(delay=60).send("late", "due")
    pass_time(r, 61)
    broker.requeue(dead.id)
    worker.task(lambda value: ran.append(value), name="late")
    worker.drain()
    assert ran == ["due", "requeued"]


class TestOnAClockThatGivesTheSameTimeTwice:
    """On Windows the clock ticks every 15.6 ms. This one ticks only when a test says so."""

    @pytest.fixture
    def r(self, monkeypatch):
        self.now = 1_800_000_000.0
        monkeypatch.setattr(time, "time", lambda: self.now)
        r = fakeredis.FakeRedis()
        assert r.time() == r.time() == (self.now, 0)
        return r

    def test_delayed_jobs(self, client, worker, ran):
        later = client.options(delay=1)
        for n in range(10):
            later.send("echo", n)
        later.send_many("echo", [(n,) for n in range(10, 25)])
        later.send_many("echo", [(n,) for n in range(25, 40)])
        self.now += 2
        client.send("echo", 40)
        client.send("echo", 41)
        worker.drain()
        assert ran == list(range(42))

    @pytest.mark.parametrize("prefetch", [1, 12])
    @pytest.mark.parametrize("base", [0, 1])
    def test_retries_and_dead_letters(self, broker, client, new_worker, ran, prefetch, base):
        worker = new_worker(prefetch=prefetch)
        retry = Retry(attempts=2, base=base, jitter=False)
        worker.task(lambda n: (ran.append(n), 1 / 0), name="fail", retry=retry)
        for n in range(12):
            client.send("fail", n)
        assert worker.drain() == (12 if base else 24)
        self.now += 2
        worker.drain()
        assert ran == list(range(12)) * 2
        assert [letter.args for letter in broker.dead()] == [[n] for n in range(12)]

    def test_jobs_of_workers_that_died(self, broker, client, worker, ran):
        client.send_many("echo", [(n,) for n in range(12)])
        for _ in range(10):
            claim_and_die(broker, "echo")
        self.now += 11
        worker.drain()
        assert ran == list(range(12))

    def test_jobs_of_one_worker_that_died_after_a_heartbeat(self, broker, client, worker, ran):
        client.send_many("echo", [(n,) for n in range(12)])
        hand, _ = claim_and_die(broker, "echo")
        for _ in range(10):
            hand.ack_and_claim(["echo"], 1)
        self.now += 3
        hand.heartbeat()
        self.now += 11
        worker.drain()
        assert ran == list(range(12))

    def test_a_heartbeat_keeps_its_lease(self, broker, client):
        client.send("echo")
        hand, [job] = claim_and_die(broker, "echo")
        hand.heartbeat()
        assert not job.lease.lost
