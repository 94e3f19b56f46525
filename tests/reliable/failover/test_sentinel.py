from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import redis
from redis.sentinel import Sentinel

from mqlearn import Broker, BrokerUnavailable, Client, basic, connect
from tests.reliable.failover.shop import busy_shop, echo_worker
from tests.reliable.helpers import PATIENCE, wait_until


def their_sentinel(group):
    return Sentinel([("127.0.0.1", sentinel.port) for sentinel in group.sentinels])


def role(server):
    with suppress(redis.ConnectionError):  # a demoted server hangs up on its clients
        return connect(server.url).role()[0]


def test_no_job_is_lost_when_the_primary_is_killed_and_comes_back_as_a_replica(watched):
    with busy_shop(Broker(watched.url, replicas=1)) as shop:
        old = watched.primary
        old.kill()
        shop.wait_for_more()
        wait_until(lambda: watched.primary is not old)
        old.start()  # empty, and it takes itself for a primary until a Sentinel notices
        shop.wait_for_more()
        wait_until(lambda: role(old) == "slave")


def test_a_client_of_redis_py_follows_a_primary_that_goes_silent(watched):
    with busy_shop(Broker(their_sentinel(watched).master_for("shop"), replicas=1)) as shop:
        old = watched.primary
        old.freeze()
        shop.wait_for_more()
        old.thaw()


def test_an_old_primary_that_goes_on_taking_writes_is_left(watched):
    broker, old = Broker(watched.url), watched.primary
    broker.stats()
    connect(old.url).execute_command("ACL", "SETUSER", "default", "-replicaof", "-slaveof")
    connect(watched.sentinels[0].url).execute_command("SENTINEL", "FAILOVER", "shop")
    wait_until(lambda: watched.primary is not old)
    Client(Broker(watched.primary.url)).send("echo", 1)
    wait_until(lambda: broker.stats()["ready"] == 1)
    assert role(old) == "master"


def test_a_waiter_outlasts_a_failover_that_takes_longer_than_one_call_waits(watched):
    job = Client(Broker(f"{watched.url}?timeout=0.3")).send("echo", 7)
    Client(Broker(watched.url, replicas=2)).options(job_id=job.id).send("echo", 7)
    watched.primary.kill()
    with ThreadPoolExecutor() as threads:
        waiter = threads.submit(job.result, PATIENCE)
        with echo_worker(Broker(watched.url)):
            assert waiter.result() == 7


def test_work_goes_on_without_the_sentinels_until_the_primary_fails_too(watched):
    broker, primary = Broker(f"{watched.url}?timeout=1"), watched.primary
    job = Client(broker).send("echo", 1)
    for sentinel in watched.sentinels:
        sentinel.kill()
    broker._server._ask_again_at = 0
    assert job.state == "ready"
    primary.kill()
    with pytest.raises(BrokerUnavailable, match=r"no Sentinel .* primary called 'shop'"):
        job.result(timeout=0)


def test_the_forms_of_one_group_share_its_jobs_with_a_single_server(watched):
    Client(Broker(watched.primary.url)).options(job_id="a").send("echo", 1)
    theirs = their_sentinel(watched)
    for form in (watched.url, connect(watched.url), theirs.master_for("shop")):
        assert Client(Broker(form)).job("a").state == "ready"
        simple = basic.Broker(form)
        simple.send("echo", "é")
        assert simple.receive(["echo"]) == "é"
    assert Broker(f"{watched.url}/3").stats()["ready"] == 0
    assert Broker(theirs.master_for("shop", db=3)).stats()["ready"] == 0
    with pytest.raises(ValueError, match="master_for"):
        Broker(theirs.slave_for("shop"))
