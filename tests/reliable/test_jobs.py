"""Sending, order, delays, ids, results and counts."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from mqlearn.reliable import BadMessage, Broker, Client, JobFailed, UnknownJob, Worker
from tests.reliable.helpers import PATIENCE, PREFIX, claim_and_die, counts, pass_time, wait_until

ODD_NAMES = [
    "a:b",
    "a%3Ab",
    "a b",
    " a",
    "a\nb",
    "naïve ✉",
    "\ud800",
    "*",
    "{x}",
    "\0",
    "7",
    "x" * 256,
]


def test_a_job_goes_from_ready_through_running_to_done(client, worker):
    @worker.task
    def add(a, b):
        return [a + b, job.state]

    job = client.send("add", 7, b=2)
    assert job.state == "ready"
    assert worker.step() is True
    assert job.state == "done"
    assert job.result() == job.result() == client.job(job.id).result() == [9, "running"]
    assert worker.step() is False


def test_every_keyword_belongs_to_the_task(client, worker):
    worker.task(lambda **given: given, name="keywords")
    given = {"name": 1, "self": 2, "delay": 3, "job_id": 4, "a b": 5}
    job = client.send("keywords", **given)
    worker.step()
    assert job.result(0) == given


def test_a_task_stays_a_function_and_can_be_defined_again(client, worker):
    def version():
        return 1

    assert worker.task(version) is version
    worker.task(name="version")(lambda: 2)
    job = client.send("version")
    worker.step()
    assert job.result(0) == 2
    assert worker.tasks == ["echo", "gate", "version"]


def test_step_takes_one_job_whatever_the_prefetch(broker, client, new_worker):
    client.send_many("echo", [(1,), (2,)])
    new_worker(prefetch=32).step()
    assert counts(broker) == {"done": 1, "ready": 1}


@pytest.mark.parametrize("prefetch", [1, 7, 1000])
def test_first_in_first_out(client, new_worker, ran, prefetch):
    client.send("echo", 0)
    jobs = client.send_many("echo", ((n,) for n in range(1, 30)))
    assert new_worker(prefetch=prefetch).drain() == 30
    assert ran == list(range(30))
    assert [job.result(0) for job in jobs] == ran[1:]


def test_a_busy_task_starves_no_other(client, worker, ran):
    worker.task(ran.append, name="other")
    client.send_many("echo", [("busy",)] * 10)
    client.send_many("other", [("quiet",)] * 2)
    for _ in range(4):
        worker.step()
    assert ran == ["busy", "quiet", "busy", "quiet"]


def test_a_job_that_no_worker_knows_stays_ready(broker, client, worker):
    job = client.send("emial")
    assert worker.drain() == 0
    assert job.state == "ready"
    assert broker.stats()["tasks"]["emial"]["ready"] == 1


def test_a_delayed_job_waits_for_its_time(r, client, worker):
    job = client.options(delay=600).send("echo")
    pass_time(r, 300)
    assert (job.state, worker.step()) == ("scheduled", False)
    pass_time(r, 300)
    assert (job.state, worker.step()) == ("ready", True)


def test_options_make_a_new_client_and_add_up(client):
    job = client.options(delay=60).options(job_id="order-7").send("echo")
    assert (job.id, job.state) == ("order-7", "scheduled")
    assert client.send("echo").state == "ready"


def test_twelve_thousand_jobs_fall_due_together_in_order(r, broker, client, new_worker, ran):
    client.options(delay=3600).send_many("echo", [(n,) for n in range(12_000)])
    pass_time(r, 3601)
    assert new_worker(prefetch=1000).drain() == 12_000
    assert ran == list(range(12_000))
    assert counts(broker) == {"done": 12_000}


def test_due_jobs_of_other_tasks_do_not_hide_ours(r, broker, client, worker):
    client.options(delay=60).send_many("other", [()] * 2100)
    client.options(delay=61).send("echo")
    pass_time(r, 62)
    assert worker.step()
    assert counts(broker) == {"ready": 2100, "done": 1}


def test_one_job_id_is_one_job_even_after_it_is_done(broker, client, worker, ran):
    once = client.options(job_id="order-7")
    once.send("echo", 1)
    once.send("echo", 2)
    worker.drain()
    job = once.options(delay=5).send("echo", 3)
    worker.drain()
    assert (ran, job.result(0), counts(broker)) == ([1], 1, {"done": 1})


def test_racing_senders_of_one_id_make_one_job(broker, client):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: client.options(job_id="x").send("echo", n), range(40)))
    assert counts(broker) == {"ready": 1}


def test_results_last_an_hour_by_default(r, client, worker):
    job = client.send("echo")
    assert r.ttl(f"{PREFIX}job:{job.id}") == -1
    worker.step()
    assert 3500 < r.ttl(f"{PREFIX}job:{job.id}") <= 3600


def test_an_expired_result_is_unknown_and_frees_its_id(r, client):
    worker = Worker(Broker(r, result_ttl=0.01))
    worker.task(abs)
    job = client.options(job_id="x").send("abs", -1)
    worker.step()
    wait_until(lambda: not r.exists(PREFIX + "job:x"))
    with pytest.raises(UnknownJob, match="expired"):
        job.result(0)
    assert set(r.keys()) <= {PREFIX + "tasks", PREFIX + "counts", PREFIX + "bell:abs"}
    assert client.options(job_id="x").send("abs", -2).state == "ready"


def test_150_threads_wait_for_one_result(client, worker):
    job = client.send("echo", "hello")
    all_started = threading.Barrier(151)

    def read(_):
        all_started.wait(PATIENCE)
        return job.result(PATIENCE)

    with ThreadPoolExecutor(150) as pool:
        results = pool.map(read, range(150))
        all_started.wait(PATIENCE)
        worker.step()
        assert list(results) == ["hello"] * 150


@pytest.mark.parametrize("timeout", [0, 0.01])
def test_waiting_too_long_says_where_the_job_is(client, timeout):
    with pytest.raises(TimeoutError, match="still ready"):
        client.send("echo").result(timeout)


def test_an_id_that_does_not_exist(broker, client):
    for ask in (client.job, broker.requeue, broker.discard):
        with pytest.raises(UnknownJob, match="'nope'"):
            ask("nope")


def test_send_many_with_nothing_or_with_large_messages(broker, client, wire):
    assert client.send_many("echo", []) == []
    jobs = client.send_many("echo", [("x" * 900_000,)] * 12)
    assert len({job.id for job in jobs}) == counts(broker)["ready"] == 12
    assert max(len(words[-1]) for words in wire.named("EVALSHA")) <= 1024 * 1024


@pytest.mark.parametrize("bad", [({1},), "order-2", {"a": 1}, 3])
def test_one_bad_item_stops_all_of_send_many(r, client, bad):
    with pytest.raises(BadMessage, match="item 1500"):
        client.send_many("echo", [(1,)] * 1500 + [bad])
    assert r.keys() == []


def test_send_many_refuses_one_id_for_all(client):
    with pytest.raises(ValueError, match="job_id"):
        client.options(job_id="x").send_many("echo", [(1,), (2,)])


def test_stats_counts_by_state_and_by_task(r, broker, client, worker):
    empty = dict.fromkeys(["scheduled", "ready", "running", "done", "dead"], 0)
    assert broker.stats() == empty | {"oldest_ready_age": None, "tasks": {}}
    client.send_many("echo", [(1,), (1, 2), (3,)])
    worker.drain()
    client.send_many("ship", [()] * 3)
    pass_time(r, 500)
    client.send("ship")
    client.options(delay=60).send_many("ship", [()] * 4)
    claim_and_die(broker, "ship", lease=600)

    stats = json.loads(json.dumps(broker.stats()))
    age = stats["oldest_ready_age"]
    assert 500 <= age < 500 + PATIENCE
    assert stats.pop("tasks") == {
        "echo": empty | {"done": 2, "dead": 1, "oldest_ready_age": None},
        "ship": empty | {"scheduled": 4, "ready": 3, "running": 1, "oldest_ready_age": age},
    }
    assert stats == dict(zip(empty, [4, 3, 1, 2, 1], strict=True)) | {"oldest_ready_age": age}


def test_stats_sees_due_jobs_with_no_worker_and_ages_them_from_their_time(r, broker, client):
    client.options(delay=1000).send_many("echo", [()] * 1100)
    pass_time(r, 1200)
    assert counts(broker) == {"ready": 1100}
    assert 200 <= broker.stats()["oldest_ready_age"] < 200 + PATIENCE


@pytest.mark.parametrize("name", ODD_NAMES, ids=ascii)
def test_any_text_is_a_task_name_an_id_and_a_namespace(r, name):
    broker = Broker(r, namespace=name)
    worker, outcomes = Worker(broker), [0, 1]
    worker.task(lambda: 1 / outcomes.pop(0), name=name)
    job = Client(broker).options(job_id=name, delay=0.001).send(name)
    wait_until(worker.step)
    with pytest.raises(JobFailed):
        job.result(0)
    assert [(letter.id, letter.task) for letter in broker.dead()] == [(name, name)]
    broker.requeue(name)
    worker.step()
    assert job.result(0) == 1
    assert list(broker.stats()["tasks"]) == [name]


def test_no_two_names_collide(r):
    pairs = [("a", "job:b"), ("a:job", "b"), ("a%3Ajob", "b"), ("a", "job%3Ab"), ("A", "job:b")]
    for namespace, job_id in pairs:
        Client(Broker(r, namespace)).options(job_id=job_id).send("echo")
    assert [counts(Broker(r, namespace))["ready"] for namespace, _ in pairs] == [2, 1, 1, 2, 1]
    assert counts(Broker(r)) == {}


def test_use_moves_the_clients_and_workers_of_a_broker(r):
    broker = Broker("redis://127.0.0.1:1/0")  # never contacted
    client, worker = Client(broker), Worker(broker)
    worker.task(abs)
    broker.use(r, namespace="shop")
    client.send("abs", 1)
    assert worker.step()
    assert counts(Broker(r, "shop")) == {"done": 1}
