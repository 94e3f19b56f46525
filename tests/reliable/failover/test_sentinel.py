from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import redis
from redis.sentinel import Sentinel

from mqlearn import Broker, BrokerUnavailable, Client, NotReplicated, UnknownJob, basic, connect
from tests.reliable.failover.shop import busy_shop, echo_worker
from tests.reliable.helpers import PATIENCE, Wire, counts, wait_until


def their_sentinel(group):
    return Sentinel([("127.0.0.1", sentinel.port) for sentinel in group.sentinels])


def role(server):
    with suppress(redis.ConnectionError):  # a demoted server hangs up on its clients
        return connect(server.url).role()[0]


def test_no_job_is_lost_when_the_primary_is_killed_and_comes_back_as_a_replica(watched):
    with busy_shop(Broker(watched.url)) as shop:
        old = watched.primary
        old.kill()
        shop.wait_for_more()
        wait_until(lambda: watched.primary is not old)
        old.start()  # empty, and it takes itself for a primary until a Sentinel notices
        shop.wait_for_more()
        wait_until(lambda: role(old) == "slave")


def test_a_client_of_redis_py_follows_a_primary_that_goes_silent(watched):
    with busy_shop(Broker(their_sentinel(watched).master_for("shop"))) as shop:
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
        Client(Broker(f"{watched.url}?timeout=0.1")).job(job.id)
    with pytest.raises(BrokerUnavailable, match=f"{primary.port}"):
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


def fail_over(group):
    connect(group.sentinels[0].url).execute_command("SENTINEL", "FAILOVER", "shop")


def replicas_of(group):
    primary = group.primary
    return [server for server in group.servers if server is not primary]


@pytest.mark.parametrize("replicas", [None, pytest.param(1, marks=pytest.mark.thorough)])
def test_no_job_is_lost_when_the_primary_is_replaced_on_purpose(watched, replicas):
    with busy_shop(Broker(watched.url, replicas=replicas)):
        old = watched.primary
        fail_over(watched)
        wait_until(lambda: watched.primary is not old)


@pytest.mark.parametrize("replicas", [None, pytest.param(1, marks=pytest.mark.thorough)])
def test_no_job_is_lost_when_a_frozen_primary_wakes_just_after_the_promotion(watched, replicas):
    others = replicas_of(watched)
    with busy_shop(Broker(watched.url, replicas=replicas)):
        old = watched.primary
        old.freeze()
        wait_until(lambda: "master" in map(role, others))
        old.thaw()


@pytest.mark.parametrize("replicas", [None, 1])
def test_a_broker_that_has_not_heard_of_a_failover_is_not_misled(watched, replicas):
    sender, waiter = Broker(watched.url, replicas=replicas), Broker(watched.url)
    for broker in (sender, waiter):
        Client(broker).send("other")
        broker._server._ask_again_at = float("inf")
    old = watched.primary
    fail_over(watched)
    wait_until(lambda: watched.primary is not old)
    job = Client(sender).send("echo", 1)
    assert Client(Broker(watched.primary.url)).job(job.id).state == "ready"
    assert Client(waiter).job(job.id).state == "ready"
    with pytest.raises(UnknownJob):
        Client(waiter).job("never sent")


def test_sends_go_on_as_replicas_fail_and_wait_for_one_that_returns(watched):
    client, (one, other) = Client(Broker(watched.url)), replicas_of(watched)
    add = "ACL SETUSER blind on nopass ~* +@all -info"
    connect(watched.primary.url).execute_command(*add.split())
    blind = Client(Broker(watched.url.replace("//", "//blind:any@")))
    for sender in (client, blind):
        sender.send("echo", 0)

    one.freeze()
    watched.sentinels[0].freeze()  # as when one machine has them both
    for sender in (client, blind):
        assert connect(other.url).exists(f"mqlearn:1:default:job:{sender.send('echo', 1).id}")
    other.kill()
    client.send("echo", 2)
    with pytest.raises(NotReplicated, match="0 of 1 replicas"):
        Client(Broker(f"{watched.url}?timeout=0.2", replicas=1)).send("echo", 3)

    one.thaw()
    wait_until(lambda: client.send("echo", 4) and client.broker._server._known.in_sync == 1)
    assert connect(one.url).exists(f"mqlearn:1:default:job:{client.send('echo', 5).id}")


def test_silent_sentinels_hold_nothing_up_and_are_asked_again(watched, monkeypatch):
    broker, primary = Broker(watched.url), watched.primary
    Client(broker).send("echo", 0)
    group, in_background = broker._place, []
    ask = group.view
    monkeypatch.setattr(group, "view", lambda *a: in_background.append(a[1]) or ask(*a))
    for sentinel in watched.sentinels:
        sentinel.freeze()
    with busy_shop(broker):
        wait_until(lambda: len(group._silent) == 3)
    assert set(in_background) == {True}  # only the background asks the silent too

    for sentinel in watched.sentinels:
        sentinel.thaw()
    wait_until(lambda: broker.stats() and not group._silent)
    assert watched.primary is primary


def test_a_send_is_unconfirmed_if_a_replica_is_missing_and_nobody_can_say_why(watched):
    client, (one, _) = Client(Broker(f"{watched.url}?timeout=0.5")), replicas_of(watched)
    client.send("echo", 0)
    for sentinel in watched.sentinels[1:]:
        sentinel.kill()
    connect(one.url).replicaof("NO", "ONE")
    with pytest.raises(NotReplicated, match="cannot tell"):
        client.send("echo", 1)
    assert Client(Broker(watched.url, replicas=0)).send("echo", 2).state == "ready"


def test_a_requeue_or_a_discard_whose_reply_is_lost_is_made_once(watched, monkeypatch):
    broker = Broker(watched.url)
    worker = echo_worker(broker)
    first, second, third = Client(broker).send_many("echo", [()] * 3)  # which all go dead
    worker.drain()
    broker.discard(third.id)  # teaches the server the script
    wire = Wire(connect(watched.primary.url), monkeypatch)
    wire.replies_to_drop = 1
    broker.discard(second.id)
    assert counts(broker) == {"dead": 1}

    # The job runs, and is dead again, before the requeue is repeated.
    find, ran = broker._server._find, []
    direct = echo_worker(Broker(watched.primary.url))

    def work_first(after_failure):
        ran.append(after_failure and direct.drain())
        return find(after_failure)

    monkeypatch.setattr(broker._server, "_find", work_first)
    wire.replies_to_drop = 1
    broker.requeue(first.id)
    assert (sum(ran), counts(broker)) == (1, {"dead": 1})
