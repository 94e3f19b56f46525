import pytest
import redis

from mqlearn import Broker, BrokerUnavailable, Client, JobFailed, basic, connect
from tests.reliable.failover.shop import busy_shop, echo_worker
from tests.reliable.helpers import wait_until

KEY = "{default}"


def another_primary(cluster):
    return next(server for server in cluster.servers[:3] if server is not cluster.primary_of(KEY))


def test_no_job_is_lost_when_the_primary_is_killed_and_comes_back(cluster):
    with busy_shop(Broker(cluster.url, replicas=1)):
        old = cluster.primary_of(KEY)
        old.kill()
        wait_until(lambda: cluster.primary_of(KEY) is not old)
        old.start()  # until it is back as a replica, the new primary has none to confirm a job


def test_a_client_of_redis_py_follows_a_primary_that_goes_silent(cluster):
    old = cluster.primary_of(KEY)
    broker = Broker(redis.RedisCluster("127.0.0.1", old.port))
    job = Client(Broker(cluster.url, replicas=1)).send("echo", 1)
    assert broker.stats()["ready"] == 1
    old.freeze()
    with echo_worker(broker):
        assert job.result(60) == 1


def test_no_job_is_lost_while_the_slot_migrates(bare_cluster):
    target, impatient = another_primary(bare_cluster), Broker(f"{bare_cluster.url}?timeout=0.5")
    with busy_shop(Broker(bare_cluster.url)):
        moves = bare_cluster.migrate(KEY, target)
        assert next(moves) > 0
        with pytest.raises(BrokerUnavailable, match="slot is migrating"):
            Client(impatient).send("echo", 0)
        assert list(moves)[-1] == 0
    assert bare_cluster.primary_of(KEY) is target


def test_a_namespace_lives_on_one_shard_and_namespaces_spread(bare_cluster):
    names = ["tea", "cups", "a}{b", "{}", "pots", "spoons", "é: x", "trays"]
    for name in names:
        broker = Broker(bare_cluster.url, name)
        client, worker = Client(broker), echo_worker(broker)
        good, bad = client.send("echo", name), client.send("echo")
        client.options(delay=60).send("echo", 2)
        worker.drain()
        assert good.result(0) == name
        with pytest.raises(JobFailed):
            bad.result(0)
        broker.requeue(broker.dead()[0].id)
        assert [broker.stats()[state] for state in ("scheduled", "ready", "done")] == [1, 1, 1]
    held = [{key.split(":")[2] for key in connect(s.url).keys("*")} for s in bare_cluster.servers]
    assert all(held)
    assert sum(map(len, held)) == len(names)


def test_a_broker_can_move_to_a_cluster_and_between_its_shards(bare_cluster, r):
    broker = Broker(r)
    broker.use(connect(bare_cluster.url))
    for name in ("tea", "cups", "pots", "spoons"):
        broker.use(namespace=name)
        Client(broker).send("echo", 1)
        assert Broker(bare_cluster.url, name).stats()["ready"] == 1


def test_the_wrong_kind_of_url_is_named(bare_cluster, server):
    with pytest.raises(BrokerUnavailable, match="Cluster mode is not enabled"):
        Broker(f"redis+cluster://127.0.0.1:{server.port}").stats()
    elsewhere = next(
        s for s in bare_cluster.servers if s is not bare_cluster.primary_of("mqlearn:1:default:")
    )
    with pytest.raises(BrokerUnavailable, match=r"redis\+cluster://"):
        Broker(elsewhere.url).stats()
    with pytest.raises(ValueError, match=r"only mqlearn\.reliable"):
        basic.Broker(bare_cluster.url)
