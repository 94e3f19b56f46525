"""With no setting changed, nothing is accepted and then lost, and no trouble is hidden."""

import json
import pickle
import subprocess
import sys

import pytest

from mqlearn import connect
from mqlearn.reliable import Broker, BrokerUnavailable, Client, NotReplicated, Retry, Worker
from tests.reliable.helpers import PREFIX, claim_and_die, counts, wait_until


@pytest.mark.parametrize("policy", ["allkeys-lru", "allkeys-lfu", "allkeys-random"])
def test_a_server_that_evicts_jobs_takes_none_and_can_be_drained(real_redis, policy):
    client = Client(Broker(real_redis))
    client.send("len", "ab")
    real_redis.config_set("maxmemory-policy", policy)
    broker = Broker(real_redis)
    for _ in range(2):
        with pytest.raises(BrokerUnavailable, match=f"maxmemory-policy {policy}.*noeviction") as e:
            Client(broker).send("len", "ab")
        assert e.value.job_ids == []
    client.broker._check_again_at = 0
    with pytest.raises(BrokerUnavailable, match=policy):
        client.send_many("len", [["ab"]])
    worker = Worker(broker)
    worker.task(len)
    assert worker.drain() == 1
    real_redis.config_set("maxmemory-policy", "volatile-lru")
    assert Client(broker).send("len", "ab").state == "ready"


@pytest.mark.parametrize("state", ["scheduled", "ready", "running", "done", "dead"])
@pytest.mark.parametrize("other", ["ship", "charge ", 'charge","args":', "charg"])
def test_an_id_belongs_to_one_task(broker, client, state, other):
    worker = Worker(broker)
    worker.task(lambda: 1 / (state == "done"), name="charge")
    client = client.options(job_id="order:1", delay=60 if state == "scheduled" else 0)
    client.send("charge")
    if state == "running":
        claim_and_die(broker, "charge")
    elif state in ("done", "dead"):
        worker.drain()
    with pytest.raises(ValueError, match="'order:1' belongs to a job of another task"):
        client.send(other)
    assert client.send("charge", "other", "arguments").state == state
    assert counts(broker) == {state: 1}


@pytest.mark.parametrize(
    ("task", "keys"), [("charge", 0), ("a~b", 0), ("charge card", 2), ("x" * 256, 2)]
)
def test_so_does_an_id_that_the_client_made(r, client, worker, task, keys):
    worker.task(lambda: 7, name=task)
    jobs = [client.send(task), *client.send_many(task, [()])]
    worker.drain()
    for job in jobs:
        with pytest.raises(ValueError, match="another task"):
            client.options(job_id=job.id).send("ship")
        assert client.options(job_id=job.id).send(task).result(0) == 7
    assert [0 < r.pttl(key) <= 3_600_000 for key in r.keys(f"{PREFIX}task:*")] == [True] * keys


def test_an_id_that_only_seems_to_name_a_task(client, worker):
    client.options(job_id="12~ship").send("echo")
    worker.drain()
    assert client.options(job_id="12~ship").send("echo").state == "done"
    with pytest.raises(ValueError, match="another task"):
        client.options(job_id="12~ship").send("ship")


def test_an_earlier_releases_records_still_match_their_task(r, broker, client):
    letter = json.dumps({"error": "x", "traceback": "", "message": "{}"})
    r.mset({f"{PREFIX}job:a": "done 7", f"{PREFIX}job:b": f"dead {letter}"})
    r.zadd(f"{PREFIX}dead:echo", {"b": 1})
    assert client.options(job_id="a").send("echo").result(0) == 7
    assert client.options(job_id="b").send("echo").state == "dead"


def test_a_send_many_that_fills_the_server_says_which_jobs_it_queued(real_redis):
    real_redis.config_set("maxmemory", real_redis.info()["used_memory"] + 1_000_000)
    with pytest.raises(BrokerUnavailable, match=r"maxmemory.* more.*job_ids") as error:
        Client(Broker(real_redis)).send_many("echo", [[n] for n in range(20_000)])
    queued = real_redis.lrange(PREFIX + "ready:echo", 0, -1)[::-1]
    assert 0 < len(queued) < 20_000
    assert pickle.loads(pickle.dumps(error.value)).job_ids == queued
    assert not isinstance(error.value, NotReplicated)


def test_a_send_whose_reply_is_lost_gives_the_id_to_send_it_again_with(broker, client, wire):
    client.send("other")  # teaches the server the script
    wire.replies_to_drop = 1
    with pytest.raises(BrokerUnavailable, match="may exist") as error:
        client.send("echo")
    [job_id] = error.value.job_ids
    client.options(job_id=job_id).send("echo")
    assert broker.stats()["tasks"]["echo"]["ready"] == 1


@pytest.mark.parametrize("retry", [None, Retry()])
def test_an_error_during_a_stop_is_logged(broker, client, caplog, retry):
    worker = Worker(broker)

    @worker.task(retry=retry)
    def charge():
        worker.stop()
        raise KeyError("no such card")

    job = client.send("charge")
    worker.drain()
    assert job.state == "ready"
    assert "given back: KeyError: 'no such card'" in caplog.text
    assert "in charge" in caplog.text


def test_a_program_that_only_runs_a_worker_shows_its_trouble(server):
    connect(server.url).config_set("requirepass", "secret")
    program = f"import mqlearn as m; m.Worker(m.Broker({server.url!r})).run()"
    with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.PIPE) as process:
        try:
            assert b"waiting for Redis" in process.stderr.readline()
        finally:
            process.kill()


def test_a_worker_that_stops_with_acks_unsent_says_so(server, caplog):
    broker = Broker(server.url)
    worker = Worker(broker, lease=0.05)
    worker.task(server.kill, name="kill")
    Client(broker).send("kill")
    with worker:
        wait_until(lambda: "waiting for Redis" in caplog.text)
    assert "could not be acked will run again" in caplog.text


@pytest.mark.parametrize(
    ("url", "cure"),
    [
        ("rediss://127.0.0.1:1?ssl_cert_reqs=CERT_NONE", "ssl_cert_reqs=none"),
        ("rediss+sentinel://127.0.0.1:1/shop?ssl_cert_reqs=CERT_REQUIRED", "=required"),
        ("redis://127.0.0.1:1?ssl_cert_reqs=none", "rediss://"),
    ],
)
def test_a_tls_option_that_is_refused_comes_with_its_cure(url, cure):
    with pytest.raises(ValueError, match=cure):
        Broker(url)
    assert Broker("rediss://127.0.0.1:1?ssl_cert_reqs=none").namespace == "default"
