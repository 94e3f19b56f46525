from contextlib import closing

import pytest
import redis

from mqlearn import Broker, BrokerUnavailable, Client, JobFailed, basic, connect
from mqlearn.lab import ClusterGroup
from tests.reliable.failover.shop import busy_shop, echo_worker
from tests.reliable.helpers import wait_until
from tests.reliable.network import Network

KEY = "{default}"


def another_primary(cluster):
    return next(server for server in cluster.servers[:3] if server is not cluster.primary_of(KEY))


def test_no_job_is_lost_when_the_primary_is_killed_and_comes_back(cluster):
    with busy_shop(Broker(cluster.url)) as shop:
        old = cluster.primary_of(KEY)
        old.kill()
        shop.wait_for_more()  # the new primary has no replica
        old.start()


@pytest.mark.parametrize("fault", ["frozen briefly", "TAKEOVER"])
def test_no_job_is_lost_when_a_living_primary_is_replaced(cluster, fault):
    old = cluster.primary_of(KEY)
    replica = connect(cluster.servers[cluster.servers.index(old) + 3].url)
    with busy_shop(Broker(cluster.url)):
        if fault == "TAKEOVER":
            replica.cluster("FAILOVER", fault)
        else:
            old.freeze()
        wait_until(lambda: replica.role()[0] == "master")
        old.thaw()


def test_sends_go_on_while_the_replica_is_down(cluster):
    replica = cluster.servers[cluster.servers.index(cluster.primary_of(KEY)) + 3]
    with busy_shop(Broker(cluster.url)):
        replica.freeze()


def test_servers_that_all_move_are_found_again_by_the_urls_address(needs_redis_server):
    with ClusterGroup(replicas=0) as before, closing(Network(before.servers[0])) as name:
        broker = Broker(name.url.replace("redis:", "redis+cluster:"))
        Client(broker).send("echo", 1)
        with ClusterGroup(replicas=0) as after:
            name.server_port = after.servers[0].port
            for server in before.servers:
                server.kill()
            job = Client(broker).send("echo", 2)
            assert Client(Broker(after.url)).job(job.id).state == "ready"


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
    with pytest.raises(BrokerUnavailable, match="cluster support disabled"):
        Broker(f"redis+cluster://127.0.0.1:{server.port}").stats()
    elsewhere = next(
        s for s in bare_cluster.servers if s is not bare_cluster.primary_of("mqlearn:1:default:")
    )
    with pytest.raises(BrokerUnavailable, match=r"redis\+cluster://"):
        Broker(elsewhere.url).stats()
    for node in bare_cluster.servers:
        with pytest.raises(BrokerUnavailable, match=r"redis\+cluster://"):
            Client(Broker(node.url)).send("echo", 1)
        assert connect(node.url).dbsize() == 0
    with pytest.raises(ValueError, match=r"only mqlearn\.reliable"):
        basic.Broker(bare_cluster.url)
