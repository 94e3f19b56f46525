"""Large jobs, slow networks and silent ones."""

import threading

import pytest

from mqlearn import connect
from mqlearn.lab import Trace
from mqlearn.reliable import Broker, BrokerUnavailable, Client, Retry, Worker, _redis
from mqlearn.reliable._redis import Server
from tests.reliable.helpers import PATIENCE, PREFIX, counts, wait_until
from tests.reliable.network import Network

MIB = 1024 * 1024


@pytest.fixture
def network(server):
    network = Network(server)
    yield network
    network.close()


@pytest.fixture
def trips(monkeypatch):
    """The bytes that each trip to Redis took there, or brought back if that was more."""
    sizes, trip = [], Server._trip

    def measured(server, *commands):
        reply = trip(server, *commands)
        words = [word for command in commands for word in command]
        sizes.append(
            max(
                sum(len(word) for word in words if not isinstance(word, int | float)),
                len(str(reply)),
            )
        )
        return reply

    monkeypatch.setattr(Server, "_trip", measured)
    return sizes


@pytest.mark.parametrize("outcome", ["done", "retry", "dead"])
def test_no_trip_carries_much_over_a_mebibyte(broker, client, trips, outcome):
    worker = Worker(broker, prefetch=300, lease=600)
    retry = Retry(attempts=2, base=600) if outcome == "retry" else None
    worker.task(lambda text: text if outcome == "done" else 1 / 0, name="big", retry=retry)
    client.send_many("big", [("é" * 150_000,)] * 12)
    assert worker.drain() == 12
    assert len(broker.dead()) == (12 if outcome == "dead" else 0)
    assert counts(broker) == {outcome.replace("retry", "scheduled"): 12}
    assert 0.8 * MIB < max(trips) < 1.1 * MIB


def test_large_results_of_small_jobs_go_in_several_trips(broker, client, trips):
    worker = Worker(broker, prefetch=300, lease=600)
    worker.task(lambda: "x" * 400_000, name="report")
    client.send_many("report", [()] * 9)
    assert worker.drain() == 9
    assert counts(broker) == {"done": 9}
    assert max(trips) < 1.1 * MIB


def test_many_dead_letters_are_read_a_page_at_a_time_and_in_order(r, broker, trips):
    ids = [f"{'%F0%9F%93%A6' * 250}{n}" for n in range(700)]
    r.sadd(PREFIX + "tasks", "ship")
    r.zadd(PREFIX + "dead:ship", {job_id: n for n, job_id in enumerate(ids)})
    r.mset({f"{PREFIX}job:{job_id}": "dead {}" for job_id in ids})
    assert [letter.id[250:] for letter in broker.dead()] == [str(n) for n in range(700)]
    assert [letter.id[250:] for letter in broker.dead(301)] == [str(n) for n in range(301)]
    assert max(trips) < MIB


@pytest.mark.parametrize("concurrency", [1, 20])
def test_large_results_all_cross_a_slow_network(server, network, concurrency):
    network.bytes_a_second = 6_000_000  # all 20 results together would take over the timeout
    worker = Worker(Broker(connect(network.url, timeout=2)), concurrency, prefetch=20)
    worker.task(lambda size: "x" * size, name="report")
    jobs = Client(Broker(server.url)).send_many("report", [(900_000,)] * 20 + [(1,)])
    with worker:
        assert [len(job.result(PATIENCE)) for job in jobs] == [900_000] * 20 + [1]


CALLS = {
    "send": lambda client, worker: client.send("hush"),
    "send_many": lambda client, worker: client.send_many("hush", [("x" * 900_000,)] * 9),
    "result": lambda client, worker: client.job("first").result(),
    "stats": lambda client, worker: client.broker.stats(),
    "dead": lambda client, worker: client.broker.dead(),
    "requeue": lambda client, worker: client.broker.requeue("first"),
    "step": lambda client, worker: worker.step(),
    "drain": lambda client, worker: worker.drain(),
}


@pytest.mark.parametrize("trace", [None, Trace()], ids=["plain", "traced"])
@pytest.mark.parametrize("name", CALLS)
def test_a_call_waits_for_a_silent_redis_only_once(network, monkeypatch, name, trace):
    broker = Broker(connect(network.url, timeout=0.5))
    client, worker = Client(broker, trace=trace), Worker(broker, prefetch=3, trace=trace)
    worker.task(network.silent.set, name="hush")
    client.options(job_id="first").send("hush")
    client.send_many("hush", [()] * 3)
    waited_in, explain = [], _redis.unavailable

    def note(*about):
        waited_in.append(threading.current_thread())
        return explain(*about)

    monkeypatch.setattr(_redis, "unavailable", note)
    if name not in ("step", "drain"):
        network.silent.set()
    with pytest.raises(BrokerUnavailable, match="Timeout"):
        CALLS[name](client, worker)
    assert waited_in.count(threading.current_thread()) <= 1


def test_drain_does_not_wait_again_after_its_heartbeat_thread_has_waited(network):
    worker = Worker(Broker(connect(network.url, timeout=1)), prefetch=2, lease=600)

    @worker.task
    def hush(last):
        network.silent.set()
        if last:  # until the heartbeat thread is on its way with the first job's ack
            (loop,) = worker._loops
            wait_until(loop._hand._acking.locked)

    Client(worker.broker).send_many("hush", [(False,), (True,)])
    with pytest.raises(BrokerUnavailable) as caught:
        worker.drain()
    assert "ack_if_overdue" in [entry.name for entry in caught.traceback]


def test_the_first_send_after_a_restart_gets_through(server):
    client = Client(Broker(server.url))
    client.send("echo")
    server.kill()
    server.start()
    assert client.send("echo").state == "ready"


@pytest.mark.parametrize(("query", "most"), [("", 2), ("?max_connections=1", 1)])
def test_many_brokers_on_one_client_need_few_connections(server, query, most):
    r = connect(server.url + query)
    brokers = [Broker(r, f"shop-{n}") for n in range(20)]
    for broker in brokers:
        broker.stats()
    assert len(r.client_list()) <= most
