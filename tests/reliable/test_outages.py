"""A Redis that is missing, frozen, full or restarted."""

import os
import signal
import traceback

import fakeredis
import pytest
import redis

from mqlearn import connect, fresh_redis
from mqlearn._support.server import RedisServer
from mqlearn.reliable import Broker, BrokerUnavailable, Client, Worker
from tests.reliable.helpers import PATIENCE, counts, wait_until

PASSWORD = "s3cr" + "et-word"  # in two parts, because a traceback quotes source lines


def test_a_server_that_has_forgotten_the_scripts(r, client, worker, wire):
    with worker:
        wait_until(lambda: wire.named("BRPOP"))
        r.script_flush()
        assert client.send("echo", 1).result(PATIENCE) == 1


def test_making_a_broker_client_and_worker_sends_nothing(r, wire):
    broker = Broker(r)
    Worker(broker).task(abs)
    assert repr(Client(broker).options(delay=1)).startswith("<Client of <Broker 'default' at ")
    assert wire.sent == []


def test_somebody_elses_client_works_whatever_its_settings(server):
    for r in (fakeredis.FakeRedis(), redis.Redis("127.0.0.1", server.port, protocol=3)):
        worker = Worker(Broker(r))
        worker.task(abs)
        with worker:
            assert Client(Broker(r)).send("abs", -1).result(PATIENCE) == 1


def test_a_worker_lives_through_an_outage_of_fakeredis(caplog, monkeypatch):
    monkeypatch.setenv("MQLEARN_BACKEND", "fakeredis")
    r = fresh_redis()
    fake = r.connection_pool.connection_kwargs["server"]
    client, worker = Client(Broker(r)), Worker(Broker(r))
    worker.task(lambda: setattr(fake, "connected", False), name="unplug")
    job = client.send("unplug")
    with worker:
        wait_until(lambda: "waiting for Redis" in caplog.text)
        fake.connected = True
        assert job.result(PATIENCE) is None


@pytest.mark.usefixtures("needs_redis_server")
def test_a_worker_lives_through_a_restart_in_mid_job(tmp_path, gate, caplog):
    options = ("--appendonly", "yes", "--appendfsync", "always")
    with RedisServer(*options, directory=tmp_path) as server:
        broker = Broker(server.url)
        client, worker = Client(broker), Worker(broker, concurrency=2, lease=600)
        worker.task(gate, name="gate")
        with worker:
            before = client.send("gate", "before")
            gate.wait_for()
            server.kill()
            gate.open.set()
            wait_until(lambda: "waiting for Redis" in caplog.text)
            server.start()
            after = client.send("gate", "after")
            assert [before.result(PATIENCE), after.result(PATIENCE)] == ["before", "after"]
    assert gate.entered == ["before", "after"]
    assert "Redis is back" in caplog.text


def test_a_worker_can_start_before_its_server_and_stop_without_it(server, caplog):
    broker = Broker(server.url)
    worker = Worker(broker, lease=0.3)
    worker.task(server.kill)
    server.kill()
    with worker:
        wait_until(lambda: "waiting for Redis" in caplog.text)
        server.start()
        caplog.clear()
        try:
            Client(broker).send("kill")
        except BrokerUnavailable:
            pass  # the job was quicker than the reply
        wait_until(lambda: "waiting for Redis" in caplog.text)


def test_every_call_raises_when_there_is_no_server_and_none_shows_the_password(server):
    server.kill()
    broker = Broker(f"redis://user:{PASSWORD}@127.0.0.1:{server.port}/0")
    client, worker = Client(broker), Worker(broker)
    for call in [
        lambda: client.send("echo"),
        lambda: client.send_many("echo", [()]),
        lambda: client.job("x"),
        lambda: broker.requeue("x"),
        broker.stats,
        broker.dead,
        worker.step,
        worker.drain,
    ]:
        with pytest.raises(BrokerUnavailable, match=f"127.0.0.1:{server.port}") as caught:
            call()
        assert PASSWORD not in "".join(traceback.format_exception(caught.value))
    assert PASSWORD not in repr([broker, client, worker, vars(broker), vars(client), vars(worker)])


@pytest.mark.usefixtures("needs_redis_server")
@pytest.mark.parametrize("options", [("--requirepass", "other"), ("--rename-command", "AUTH", "")])
def test_a_refused_password_is_not_shown(options):
    with RedisServer(*options) as server, pytest.raises(BrokerUnavailable) as caught:
        Broker(f"redis://:{PASSWORD}@127.0.0.1:{server.port}").stats()
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
def test_a_frozen_server_is_tried_once_with_a_timeout_under_five_seconds(server):
    # redis-py's own defaults would try ten more times.
    client = Client(Broker(redis.Redis(host="127.0.0.1", port=server.port)))
    settings = client.broker._server._redis.connection_pool.connection_kwargs
    assert (settings["socket_timeout"], settings["retry"].get_retries()) == (4, 0)

    client = Client(Broker(connect(server.url, timeout=0.2)))
    os.kill(server._process.pid, signal.SIGSTOP)
    with pytest.raises(BrokerUnavailable, match="Timeout"):
        client.send("echo")


@pytest.mark.parametrize(
    ("timeout", "wanted", "block"), [(1, 2, 0.5), (None, 2, 2), (4, 1e-6, 0.01)]
)
def test_a_block_ends_before_the_socket_gives_up_and_is_never_zero(timeout, wanted, block):
    assert (
        Broker(connect("redis://127.0.0.1:1", timeout=timeout))._server.safe_wait(wanted) == block
    )


def test_drain_survives_the_server_hanging_up_during_a_job(real_redis):
    broker = Broker(real_redis)
    worker = Worker(broker)

    @worker.task
    def long_job():
        real_redis.client_kill_filter(_type="normal")
        broker._server._used_at -= 60

    Client(broker).send_many("long_job", [()] * 2)
    assert worker.drain() == 2


def test_a_full_server_refuses_new_jobs_and_lets_workers_empty_it(real_redis):
    broker = Broker(real_redis)
    client, worker = Client(broker), Worker(broker)
    worker.task(
        lambda: broker._renew(real_redis.zrange("mqlearn:1:default:leases", 0, -1), 10), name="beat"
    )
    job = client.send("beat")
    real_redis.config_set("maxmemory", 1)
    with pytest.raises(BrokerUnavailable, match="maxmemory"):
        client.send("beat")
    assert worker.drain() == 1
    assert (job.result(0), counts(broker)) == ([], {"done": 1})


def test_a_small_job_takes_under_300_bytes(real_redis):
    before = real_redis.info("memory")["used_memory"]
    Client(Broker(real_redis)).send_many("charge", [(f"order-{n}",) for n in range(50_000)])
    assert (real_redis.info("memory")["used_memory"] - before) / 50_000 < 300
