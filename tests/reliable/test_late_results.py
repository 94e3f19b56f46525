"""A job succeeds after its lease has run out."""

import sys
from pathlib import Path

import pytest

from mqlearn._support.process import ChildProcess
from mqlearn.reliable import Broker, Client
from mqlearn.reliable._delivery import Dead, Done, SetAside, TryAgain
from tests.reliable.helpers import PATIENCE, claim_and_die, counts, lose_leases, pass_time, places


def ack(hand, job, outcome):
    hand.finish(job, outcome)
    hand.ack_all()


@pytest.fixture
def finish_late(r, broker, client):
    """The job "a" has been reaped twice. Call this to have its first worker succeed after all."""
    client.options(job_id="a").send("echo")
    hand, [job] = claim_and_die(broker, "echo")
    pass_time(r, 11, leases_only=True)
    lose_leases(r, broker, "echo", 1, times=1, leases_only=True)
    hand.ack_and_claim([], 0)
    return lambda: ack(hand, job, Done('"late"'))


@pytest.mark.parametrize("meanwhile", ["ready", "running", SetAside(), Dead("twice")])
def test_it_counts_wherever_the_job_is(r, broker, client, finish_late, meanwhile):
    if meanwhile != "ready":
        other, [job] = claim_and_die(broker, "echo")
        if meanwhile != "running":
            ack(other, job, meanwhile)
    finish_late()
    if meanwhile == "running":
        ack(other, job, Dead("too late"))
    assert client.job("a").result(0) == "late"
    assert places(r) == [("a", "done")]
    assert counts(broker) == {"done": 1}


def test_it_counts_when_the_job_is_dead_of_lost_leases(r, broker, client, worker, finish_late):
    lose_leases(r, broker, "echo", 1, times=3, leases_only=True)
    worker.drain()
    assert "5 times" in broker.dead()[0].error
    finish_late()
    assert (client.job("a").result(0), broker.dead()) == ("late", [])


@pytest.mark.parametrize("meanwhile", ["retried", "requeued", "sent anew"])
def test_it_is_refused_once_the_job_has_moved_on(r, broker, client, finish_late, meanwhile):
    other, [job] = claim_and_die(broker, "echo")
    ack(other, job, TryAgain("x", 0) if meanwhile == "retried" else Dead("x"))
    if meanwhile == "requeued":
        broker.requeue("a")
    elif meanwhile == "sent anew":
        broker.discard("a")
        client.options(job_id="a").send("echo", "other arguments")
    finish_late()
    assert places(r) == [("a", "ready")]


HOLDS_THE_LOCK = """
import ctypes, sys
from mqlearn import Broker, Worker

worker = Worker(Broker(sys.argv[1]), lease=0.2)
worker.task(lambda: ctypes.PyDLL(None).usleep(700_000), name="crunch")  # PyDLL keeps the lock
worker.run()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs libc")
def test_a_task_that_holds_the_interpreter_lock_past_its_lease_ends_done(server):
    Path("crunch.py").write_text(HOLDS_THE_LOCK)
    workers = [ChildProcess([sys.executable, "crunch.py", server.url]) for _ in range(2)]
    try:
        assert Client(Broker(server.url)).send("crunch").result(PATIENCE) == 0
    finally:
        for worker in workers:
            worker.kill()
