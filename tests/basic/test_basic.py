import json
import sys
import threading

import pytest
import redis

from mqlearn.basic import Broker, Client, Worker
from mqlearn.connection import scratch_redis
from mqlearn.lab import Trace, monitor, wait_until

pytestmark = pytest.mark.usefixtures("no_thread_left")
every_wait = pytest.mark.parametrize("wait", ["poll", "doorbell", "block"])


@pytest.fixture
def broker(r):
    return Broker(r)


@pytest.fixture
def client(broker):
    return Client(broker)


def recording_worker(broker, *tasks, **options):
    worker, seen = Worker(broker, **options), []
    for task in tasks:
        worker.task(name=task)(seen.append)
    return worker, seen


def test_jobs_wait_and_then_run_first_in_first_out(broker, client):
    for order in "abc":
        client.send("charge", order)
    worker, seen = recording_worker(broker, "charge")
    assert broker.waiting("charge") == 3
    assert worker.step() is True
    assert (worker.drain(), worker.step(), seen) == (2, False, ["a", "b", "c"])


def test_a_task_stays_a_function_and_gets_every_keyword(broker, client):
    worker, seen = Worker(broker), []

    @worker.task
    def greet(*args, **kwargs):
        seen.append((args, kwargs))
        return "hello"

    client.send("greet", [], "é", name="x", self=None)
    worker.drain()
    assert seen == [(([], "é"), {"name": "x", "self": None})]
    assert greet() == "hello"


def test_a_worker_takes_only_its_own_tasks_and_in_turn(broker, client):
    for task, job in [("charge", "c1"), ("charge", "c2"), ("email", "e1"), ("ship", "s1")]:
        client.send(task, job)
    worker, seen = recording_worker(broker, "charge", "email")
    worker.drain()
    assert (seen, broker.waiting("ship")) == (["c1", "e1", "c2"], 1)


def test_a_stored_message_opens(r, broker):
    r.lpush("jobs:charge", '{"id": "1", "task": "charge", "args": ["order-1"], "kwargs": {}}')
    r.lpush("jobs:charge", '{"id": "2", "task": "charge", "args": ["order-2"]}')
    worker, seen = recording_worker(broker, "charge")
    worker.drain()
    assert seen == ["order-1", "order-2"]


@pytest.mark.parametrize(
    "message",
    ["7,two", "", "[]", b"\xff", "[" * 100_000, json.dumps({"id": "1", "task": "x", "args": []})],
    ids=["text", "empty", "list", "bytes", "deep", "unknown-task"],
)
def test_a_malformed_message_is_reported_and_kept(r, broker, client, caplog, message):
    r.lpush("jobs:charge", message)
    client.send("charge", "order-1")
    worker, seen = recording_worker(broker, "charge", id="till")
    worker.drain()
    (failure,) = broker.failed()
    sent = message if isinstance(message, bytes) else message.encode()
    assert failure["message"].encode(errors="surrogateescape") == sent
    assert (failure["worker"], seen) == ("till", ["order-1"])
    assert "till could not run" in caplog.text


@pytest.mark.parametrize(
    ("task", "error"), [(lambda: 1 / 0, "ZeroDivisionError"), (sys.exit, "SystemExit")]
)
def test_a_task_that_raises_is_kept_and_the_worker_goes_on(broker, client, task, error):
    trace = Trace()
    worker = Worker(broker, trace=trace)
    worker.task(name="charge")(task)
    jobs = [client.send("charge").id for _ in range(2)]
    assert worker.drain() == 2
    assert trace.jobs("failed") == jobs
    assert broker.failed()[0]["error"].startswith(error)


@every_wait
def test_three_workers_do_each_job_once(broker, wait):
    trace = Trace()
    client = Client(broker, trace=trace)
    a, b, c = (
        recording_worker(broker, "charge", wait=wait, interval=0.01, trace=trace)[0] for _ in "abc"
    )
    sent = [client.send("charge", n).id for n in range(100)]
    with a, b, c:
        trace.wait_for("done", 100)
        sent += [client.send("charge", n).id for n in range(100)]
        trace.wait_for("done", 200)
    assert sorted(trace.jobs("done")) == sorted(sent)


@every_wait
def test_a_task_registered_late_gets_its_backlog_and_a_worker_can_start_again(broker, client, wait):
    worker, seen = recording_worker(broker, wait=wait)
    for task in ("charge", "email"):
        client.send(task, task)
        with worker:
            worker.task(name=task)(seen.append)
            wait_until(lambda task=task: task in seen)
    assert seen == ["charge", "email"]


def test_the_doorbell_worker_subscribes_first_and_ignores_other_tasks(r, broker, client):
    worker, seen = recording_worker(broker, "charge", wait="doorbell")
    with monitor(r) as commands, worker:
        wait_until(lambda: commands.counts()["RPOP"])
        for _ in range(20):
            client.send("email", "x")
        client.send("charge", "order-1")
        wait_until(lambda: seen)
    assert commands[0] == '"SUBSCRIBE" "doorbell"'
    assert commands.counts()["RPOP"] <= 3


@every_wait
def test_an_interrupt_finishes_the_job_in_hand_and_takes_no_more(broker, client, wait):
    worker, started, finished = Worker(broker, wait=wait), threading.Event(), []

    @worker.task
    def charge(order):
        started.set()
        worker._stop.wait()
        finished.append(order)

    client.send("charge", "order-1")
    client.send("charge", "order-2")
    with pytest.raises(KeyboardInterrupt), worker:
        started.wait()
        raise KeyboardInterrupt
    assert (finished, broker.waiting("charge")) == (["order-1"], 1)


def test_a_stop_that_comes_before_run_is_not_lost(broker, client):
    worker, seen = recording_worker(broker, "charge")
    client.send("charge", "order-1")
    worker.stop()
    worker.run()
    assert seen == []


@pytest.mark.both_back_ends
def test_an_outage_in_the_background_is_raised_at_the_end_of_the_block():
    with scratch_redis() as r:
        worker, _ = recording_worker(Broker(r), "charge")
    with pytest.raises(redis.ConnectionError), worker:
        worker._thread.join()


@pytest.mark.parametrize("argument", [{1}, b"x", float("nan")])
def test_an_argument_that_is_not_json_queues_nothing(broker, client, argument):
    with pytest.raises((TypeError, ValueError), match="'charge' are not JSON"):
        client.send("charge", argument)
    assert broker.waiting("charge") == 0


def test_mistakes_are_named(r, broker, client):
    async def charge():
        pass

    for mistake, says in [
        (lambda: Worker(broker, wait="pubsub"), "'block', 'doorbell' or 'poll'"),
        (lambda: Worker(broker, interval=0), "interval"),
        (lambda: Worker(r), r"Worker\(Broker\(r\)\)"),
        (lambda: Client(r), r"Client\(Broker\(r\)\)"),
        (lambda: Broker(None), "Redis client or a URL"),
        (lambda: Worker(broker).task("charge"), "name='charge'"),
        (lambda: Worker(broker).task(charge), "plain function"),
        (lambda: client.send(charge), "named by a string"),
    ]:
        with pytest.raises((TypeError, ValueError), match=says):
            mistake()
