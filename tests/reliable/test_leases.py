"""Workers that die, freeze or lose a reply."""

import pytest

from mqlearn.reliable import BrokerUnavailable, JobFailed, Retry, Worker
from mqlearn.reliable._delivery import Dead, Done, GiveBack, SetAside, TryAgain
from tests.reliable.helpers import (
    PATIENCE,
    PREFIX,
    claim_and_die,
    counts,
    in_thread,
    lose_leases,
    pass_time,
    wait_until,
)


def test_a_dead_workers_jobs_come_back_first_and_in_order(r, broker, client, worker, ran):
    jobs = client.send_many("echo", [(n,) for n in range(30)])
    claim_and_die(broker, "echo", 12, lease=100)
    claim_and_die(broker, "echo", 12, lease=100)
    assert [job.state for job in jobs] == ["running"] * 24 + ["ready"] * 6
    pass_time(r, 101)
    worker.drain()
    assert ran == list(range(30))


def test_a_live_lease_is_left_alone(r, broker, client, worker):
    client.send("echo")
    claim_and_die(broker, "echo", lease=1000)
    pass_time(r, 900)
    assert not worker.step()


def test_any_worker_takes_back_an_expired_lease(r, broker, client):
    job = client.send("echo")
    lose_leases(r, broker, "echo", 1, times=1)
    assert not Worker(broker).step()
    assert job.state == "ready"


def test_an_idle_worker_notices_an_expired_lease(broker, client, worker):
    job = client.send("echo", 1)
    claim_and_die(broker, "echo", lease=0.1)
    with worker:
        assert job.result(PATIENCE) == 1


@pytest.mark.parametrize("claimed_again", [False, True])
@pytest.mark.parametrize(
    "outcome",
    [Done("1"), TryAgain("x", 5), Dead("x"), GiveBack(), SetAside()],
    ids=lambda outcome: type(outcome).__name__,
)
def test_a_worker_that_lost_its_lease_can_do_nothing(r, broker, client, outcome, claimed_again):
    client.send("echo")
    hand, [job] = claim_and_die(broker, "echo")
    pass_time(r, 11)
    # The very same worker may be the one that claims it again.
    hand.ack_and_claim(["echo"], 1 if claimed_again else 0)
    leases = r.zrange(PREFIX + "leases", 0, -1, withscores=True)

    assert broker._renew([job.lease.receipt], 500) == [job.lease.receipt]
    hand.finish(job, outcome)
    hand.ack_all()
    assert counts(broker) == {"running" if claimed_again else "ready": 1}
    assert r.zrange(PREFIX + "leases", 0, -1, withscores=True) == leases


def test_a_slow_workers_late_result_does_not_replace_the_first(r, broker, client, worker, gate):
    job = client.send("gate", "late")
    other = Worker(broker)
    other.task(lambda name: "first", name="gate")
    worker.configure(lease=1000)
    with in_thread(worker.step):
        gate.wait_for()
        pass_time(r, 1001)
        assert other.step()
        gate.open.set()
    assert job.result(0) == "first"
    assert counts(broker) == {"done": 1}


def test_prefetched_jobs_are_not_started_once_their_lease_is_known_lost(r, broker, client, worker):
    client.send_many("echo", [(1,), (2,)])
    hand, jobs = claim_and_die(broker, "echo", 2)
    pass_time(r, 11)
    worker.drain()
    hand.heartbeat()
    with worker._new_loop(prefetch=2) as loop:
        loop._hand.prefetched.extend(jobs)
        assert loop.drain("woken", limit=2) == 0


@pytest.mark.parametrize("way", ["step", "drain", "run"])
def test_heartbeats_renew_the_lease_for_as_long_as_the_job_runs(r, client, new_worker, gate, way):
    worker = new_worker(lease=0.06)
    job = client.send("gate")
    ends = set()

    def renewed_often():
        ends.update(end for _, end in r.zrange(PREFIX + "leases", 0, -1, withscores=True))
        return len(ends) > 2 and max(ends) - min(ends) > 200_000  # over three leases

    with in_thread(getattr(worker, way)):
        wait_until(renewed_often)
        worker.stop()
        gate.open.set()
    assert (job.state, len(gate.entered)) == ("done", 1)


def test_a_workers_death_is_not_a_failed_attempt(r, broker, client, worker):
    worker.task(lambda: 1 / 0, name="fail", retry=Retry(attempts=3, base=0))
    plain, failing = client.send("echo", 1), client.send("fail")
    lose_leases(r, broker, "echo", 1, times=4)
    lose_leases(r, broker, "fail", 1, times=4)
    assert worker.drain() == 1 + 3
    assert (plain.result(0), failing.state) == (1, "dead")


def test_a_job_is_dead_after_five_lost_deliveries(r, broker, client, worker, ran):
    job = client.send("echo", 1)
    lose_leases(r, broker, "echo", 1, times=5)
    worker.drain()
    with pytest.raises(JobFailed, match="worker died or lost the lease 5 times"):
        job.result(0)
    assert ran == []
    broker.requeue(job.id)
    worker.drain()
    assert ran == [1]


def test_a_send_whose_reply_is_lost_raises_and_is_not_repeated(broker, client, wire):
    wire.replies_to_drop = 1
    with pytest.raises(BrokerUnavailable):
        client.send("echo")
    assert counts(broker) == {"ready": 1}


def test_a_claim_whose_reply_is_lost_loses_no_job(r, client, worker, wire):
    job = client.send("echo", 1)
    wire.replies_to_drop = 1
    with pytest.raises(BrokerUnavailable):
        worker.step()
    pass_time(r, 11)
    worker.step()
    assert job.result(0) == 1


@pytest.mark.parametrize(("divisor", "ending"), [(1, "done"), (0, "scheduled")])
def test_a_report_whose_reply_is_lost_counts_once(broker, client, worker, wire, divisor, ending):
    @worker.task(retry=Retry(attempts=2, base=1000))
    def divide():
        wire.replies_to_drop = 1
        return 1 / divisor

    client.send("divide")
    with worker:
        wait_until(lambda: wire.named("BRPOP"))  # it has said it again, and gone to sleep
    assert counts(broker) == {ending: 1}
