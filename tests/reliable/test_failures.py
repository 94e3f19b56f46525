"""Tasks that raise, overrun or exit; retries; dead letters; corrupt records."""

import asyncio
import logging
import pickle
import random
import sys
import time

import pytest

from mqlearn.reliable import JobFailed, Retry, UnknownJob
from tests.reliable.helpers import PATIENCE, PREFIX, claim_and_die, counts, pass_time


def decline(order, amount=0):
    raise ValueError(f"card declined for {order}")


def test_with_no_retry_a_task_that_raises_is_dead_at_once(broker, client, worker, caplog):
    worker.task(decline)
    job = client.send("decline", "order-1", amount=25)
    assert worker.drain() == 1
    assert job.state == "dead"
    [letter] = broker.dead()
    assert (letter.id, letter.task) == (job.id, "decline")
    assert (letter.args, letter.kwargs) == (["order-1"], {"amount": 25})
    assert letter.error == "ValueError: card declined for order-1"
    assert "in decline\n" in letter.traceback
    assert letter.died_at == pytest.approx(time.time(), abs=PATIENCE)
    with pytest.raises(JobFailed, match="card declined") as caught:
        job.result()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.job_id, copy.error, copy.traceback) == (job.id, letter.error, letter.traceback)
    assert [(line.name, line.levelno) for line in caplog.records] == [
        ("mqlearn.reliable", logging.ERROR)
    ]


def test_retries_back_off_and_then_give_up(r, client, worker):
    worker.task(decline, retry=Retry(attempts=3, base=1000, jitter=False))
    job = client.send("decline", "order-1")
    for wait in (1000, 2000):
        assert worker.drain() == 1
        pass_time(r, wait - 100)
        assert (job.state, worker.step()) == ("scheduled", False)
        pass_time(r, 100)
    assert worker.drain() == 1
    assert job.state == "dead"


def test_a_retry_can_succeed(broker, client, worker):
    divisors = [0, 0, 2]
    worker.task(lambda: 8 // divisors.pop(0), name="flaky", retry=Retry(attempts=3, base=0.01))
    with worker:
        assert client.send("flaky").result(PATIENCE) == 4
    assert counts(broker) == {"done": 1}


def test_the_wait_doubles_up_to_the_cap():
    retry = Retry(base=0.5, cap=3, jitter=False)
    assert [retry.delay(n) for n in (1, 2, 3, 4, 10**6)] == [0.5, 1, 2, 3, 3]


def test_jitter_spreads_waits_even_for_workers_that_share_a_seed():
    waits = set()
    for _ in range(50):
        random.seed(0)
        waits.add(Retry(base=1).delay(3))
    assert len(waits) == 50
    assert all(2 <= wait <= 4 for wait in waits)


def test_requeue_gives_a_dead_job_all_its_attempts_again(broker, client, worker):
    worker.task(decline, retry=Retry(attempts=2, base=0))
    job = client.send("decline", "order-1")
    assert worker.drain() == 2
    broker.requeue(job.id)
    assert (job.state, broker.dead()) == ("ready", [])
    with pytest.raises(ValueError, match="not dead: it is ready"):
        broker.requeue(job.id)
    assert worker.drain() == 2


def test_discard_deletes_only_a_dead_job(broker, client, worker):
    dead, done = client.send("echo", 1, 2), client.send("echo", 1)
    worker.drain()
    broker.discard(dead.id)
    with pytest.raises(UnknownJob):
        client.job(dead.id)
    with pytest.raises(ValueError, match="not dead: it is done"):
        broker.discard(done.id)
    assert counts(broker) == {"done": 1}


def test_dead_letters_are_listed_oldest_first_across_tasks(broker, client, worker):
    worker.task(decline)
    for job_id, task in [("z", "decline"), ("y", "echo"), ("x", "decline")]:
        client.options(job_id=job_id).send(task, 1, 2)
        worker.step()
    assert [letter.id for letter in broker.dead()] == ["z", "y", "x"]
    assert [letter.id for letter in broker.dead(limit=2)] == ["z", "y"]


def test_a_timeout_fails_the_attempt_and_its_late_result_is_ignored(client, worker, gate):
    worker.task(gate, name="slow", timeout=0.02, retry=Retry(attempts=2, base=0))
    slow, quick = client.send("slow"), client.send("echo", 1)
    assert worker.drain() == 3
    gate.open.set()
    with pytest.raises(JobFailed, match=r"TimeoutError: 'slow' ran past its timeout of 0\.02 s"):
        slow.result(0)
    assert quick.result(0) == 1


def test_a_task_within_its_timeout_returns_or_raises_as_usual(broker, client, worker):
    worker.task(abs, timeout=PATIENCE)
    worker.task(decline, timeout=PATIENCE)
    job, _ = client.send("abs", -3), client.send("decline", "order-1")
    worker.drain()
    assert job.result(0) == 3
    assert "in decline\n" in broker.dead()[0].traceback


class Unprintable(Exception):
    def __str__(self):
        sys.exit("no")


class Untraceable(Exception):
    @property
    def __notes__(self):
        raise RuntimeError


@pytest.mark.parametrize("timeout", [None, PATIENCE])
@pytest.mark.parametrize(
    ("error", "text"),
    [
        (SystemExit(3), "SystemExit: 3"),
        (KeyboardInterrupt(), "KeyboardInterrupt"),
        (asyncio.CancelledError(), "CancelledError"),
        (Unprintable(), "Unprintable: <str() failed>"),
        (Untraceable("x"), "Untraceable: x"),
        (ValueError("\ud800\n✉"), "ValueError: \ud800\n✉"),
        (ValueError("x" * 5_000_000), "ValueError: xxx"),
    ],
    ids=["exit", "interrupt", "cancelled", "unprintable", "untraceable", "odd text", "huge"],
)
def test_whatever_a_task_raises_fails_that_job_alone(broker, client, worker, error, text, timeout):
    @worker.task(timeout=timeout)
    def explode():
        raise error

    logging.disable()  # pytest's report would print the error too
    try:
        with worker:
            with pytest.raises(JobFailed):
                client.send("explode").result(PATIENCE)
            assert client.send("echo", 1).result(PATIENCE) == 1
    finally:
        logging.disable(logging.NOTSET)
    [letter] = broker.dead()
    assert letter.error.startswith(text)
    assert "in explode" in letter.traceback
    assert len(letter.error + letter.traceback) < 50_000


def test_sys_exit_does_not_end_step(client, worker):
    worker.task(sys.exit)
    job = client.send("exit", 1)
    assert worker.step()
    assert job.state == "dead"


CORRUPTIONS = {
    "junk": lambda r, key: r.set(key, "junk"),
    "empty": lambda r, key: r.set(key, ""),
    "lines": lambda r, key: r.set(key, "a\nb c\n\n"),
    "not UTF-8": lambda r, key: r.set(key, b"\xff\xfe \x00"),
    "cut short": lambda r, key: r.set(key, r.get(key)[:-3]),
    "run on": lambda r, key: r.append(key, "x"),
    "not an object": lambda r, key: r.set(key, "queued 1 0 0 [1]"),
    "no arguments": lambda r, key: r.set(key, 'queued 1 0 0 {"v":1,"args":"ab","kwargs":{}}'),
    "later version": lambda r, key: r.set(key, r.get(key).replace('"v":1', '"v":2')),
    "bottomless": lambda r, key: r.set(key, "queued 1 0 0 " + "[" * 100_000),
    "missing": lambda r, key: r.delete(key),
    "wrong type": lambda r, key: (r.delete(key), r.hset(key, "a", "b")),
}


@pytest.mark.parametrize("in_a_dead_workers_hands", [False, True])
@pytest.mark.parametrize("name", CORRUPTIONS)
def test_a_corrupt_record_goes_dead_and_stops_nobody(
    r, broker, client, new_worker, ran, name, in_a_dead_workers_hands
):
    jobs = client.send_many("echo", [(0,), (1,), (2,)])
    if in_a_dead_workers_hands:
        claim_and_die(broker, "echo", 3)
        pass_time(r, 11)
    CORRUPTIONS[name](r, f"{PREFIX}job:{jobs[0].id}")
    assert sum(counts(broker).values()) == 3
    new_worker(prefetch=3).drain()
    assert ran == [1, 2]
    [letter] = broker.dead()
    assert letter.id == jobs[0].id
    assert "corrupt" in letter.error
    broker.requeue(letter.id)
    new_worker().drain()
    assert counts(broker) == {"done": 2, "dead": 1}


@pytest.mark.parametrize("junk", ["stray", "", "two words\n", b"\xff", '{"task": "echo"}', "%ff"])
def test_junk_in_the_ready_list_goes_dead_and_stops_nobody(r, broker, client, new_worker, junk):
    r.lpush(PREFIX + "ready:echo", junk)
    job = client.send("echo", 1)
    new_worker(prefetch=2).drain()
    assert job.result(0) == 1
    [letter] = broker.dead()
    assert "corrupt" in letter.error


def test_a_corrupt_dead_letter_can_be_listed_and_discarded(r, broker, client, worker):
    job = client.send("echo", 1, 2)
    worker.step()
    r.set(f"{PREFIX}job:{job.id}", "dead [")
    assert "corrupt" in broker.dead()[0].error
    broker.discard(job.id)
    assert counts(broker) == {}
