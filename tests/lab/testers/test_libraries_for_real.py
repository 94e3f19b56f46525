"""What the simulator says of other queues is also true of their own workers, under `kill -9`.

A worker is killed with order-1 in hand, and a second one takes over. Celery's turn comes in the
cells of chapter 18.
"""

import pytest

from mqlearn import connect
from mqlearn.lab import Deployment, wait_until

CHARGE = """
import os, threading, redis
URL = os.environ["REDIS_URL"]
r = redis.from_url(URL)

def wait_to_be_killed(when):
    if r.lrem("kill", 1, when):
        r.set("waiting", 1)
        threading.Event().wait()

def charge(order):
    wait_to_be_killed("before")
    r.rpush("charges", order)
    wait_to_be_killed("after")
"""
HUEY = """
import huey
app = huey.RedisHuey("shop", url=URL, acks={acks}, lease_timeout=1)
send = app.task()(charge)
"""
RQ = """
import rq
send = lambda order: rq.Queue(connection=r).enqueue(charge, order, retry={retry})
"""
DRAMATIQ = """
import dramatiq
from dramatiq.brokers.redis import RedisBroker
dramatiq.set_broker(RedisBroker(url=URL, maintenance_chance=1_000_000, heartbeat_timeout=1000))
send = dramatiq.actor(charge).send
"""
HUEYS_WORKER = "python -m huey.bin.huey_consumer tasks.app"
RQS_WORKER = "python -c 'import rq, tasks; rq.SimpleWorker([rq.Queue(connection=tasks.r)]).work()'"

pytestmark = pytest.mark.usefixtures("needs_redis_server")


def send(shop, order):
    shop.run(f"""python -c 'import tasks; tasks.send("{order}")'""")


def kill_in_mid_job(shop, worker, when):
    r = connect(shop.redis.url)
    r.lpush("kill", when)
    send(shop, "order-1")
    process = shop.start(worker)
    wait_until(lambda: r.get("waiting"), 60)
    process.kill()
    return r


def test_huey_loses_the_job():
    with Deployment(CHARGE + HUEY.format(acks=False)) as shop:
        r = kill_in_mid_job(shop, HUEYS_WORKER, "before")
        assert r.keys("huey*") == []
        send(shop, "order-2")
        shop.start(HUEYS_WORKER)
        wait_until(lambda: r.exists("charges"), 60)
        assert r.lrange("charges", 0, -1) == ["order-2"]


def test_huey_with_acks_repeats_it_once_it_is_requeued():
    with Deployment(CHARGE + HUEY.format(acks=True)) as shop:
        r = kill_in_mid_job(shop, HUEYS_WORKER, "after")
        shop.start(HUEYS_WORKER)
        wait_until(lambda: r.zcard("huey.dlq.shop"), 60)
        assert r.lrange("charges", 0, -1) == ["order-1"]
        shop.run("python -c 'import tasks; tasks.app.storage.dlq_requeue()'")
        wait_until(lambda: r.lrange("charges", 0, -1) == ["order-1", "order-1"], 60)


@pytest.mark.parametrize(
    ("retry", "when", "charges", "failed"), [(None, "before", 0, 1), ("rq.Retry(3)", "after", 2, 0)]
)
def test_rq_fails_the_job_unless_it_has_retries(retry, when, charges, failed):
    with Deployment(CHARGE + RQ.format(retry=retry)) as shop:
        r = kill_in_mid_job(shop, RQS_WORKER, when)
        (lease,) = r.zrange("rq:wip:default", 0, -1)
        r.zadd("rq:wip:default", {lease: 1})  # RQ's shortest lease is a minute: end it now
        shop.start(RQS_WORKER)
        wait_until(lambda: r.exists("rq:failed:default", "rq:finished:default"), 60)
        assert (r.llen("charges"), r.zcard("rq:failed:default")) == (charges, failed)


@pytest.mark.parametrize(("when", "charges"), [("before", 1), ("after", 2)])
def test_dramatiq_delivers_the_job_again(when, charges):
    worker = "python -m dramatiq tasks --processes 1 --threads 1"
    with Deployment(CHARGE + DRAMATIQ) as shop:
        r = kill_in_mid_job(shop, worker, when)
        shop.start(worker)
        wait_until(lambda: not r.exists("dramatiq:default.msgs"), 60)
        assert r.llen("charges") == charges
