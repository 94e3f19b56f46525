"""The shop on other people's queues, written as their users would write it."""

import asyncio
from types import SimpleNamespace

import dramatiq
import huey
import redis
import rq
import saq
from dramatiq.brokers.redis import RedisBroker

URL = "redis://127.0.0.1:1/0"  # under test, no client goes there
ALWAYS = 1_000_000
bank = redis.from_url(URL, decode_responses=True)


def charge(order):
    bank.rpush("charges", order)


def charges(r):
    return r.lrange("charges", 0, -1)


def on_huey(task=charge, requeue=False, **settings):
    app = huey.RedisHuey("shop", url=URL, **settings)
    queued = app.task()(task)

    def step(r, handle):
        if requeue:
            app.storage.dlq_requeue()
        if (job := app.dequeue()) is None:
            return False
        app.execute(job)
        app.ack(job)
        return True

    return SimpleNamespace(send=lambda r, order: queued(order), step=step)


def on_rq(task=charge, **options):
    queue = rq.Queue(connection=redis.from_url(URL))

    def step(r, handle):
        return rq.SimpleWorker([queue]).work(burst=True)

    return SimpleNamespace(send=lambda r, order: queue.enqueue(task, order, **options), step=step)


def on_dramatiq(task=charge, **settings):
    broker = RedisBroker(url=URL, **settings)
    actor = dramatiq.actor(task, broker=broker)

    def step(r, handle):
        consumer = broker.consume("default")
        if (message := next(consumer)) is None:
            return False
        actor(*message.args)
        consumer.ack(message)
        return True

    return SimpleNamespace(send=lambda r, order: actor.send(order), step=step)


def on_dramatiqs_worker():
    broker = RedisBroker(url=URL, maintenance_chance=ALWAYS)
    actor = dramatiq.actor(charge, broker=broker)

    return SimpleNamespace(
        send=lambda r, order: actor.send(order),
        step=lambda r, handle: broker.join("default"),
        recover=lambda r: dramatiq.Worker(broker, worker_threads=1).start(),
    )


def on_saq():
    async def pay(context, order):
        charge(order)

    async def send(order):
        await saq.Queue.from_url(URL).enqueue("pay", order=order, retries=5)

    async def step():
        queue = saq.Queue.from_url(URL)
        await queue.sweep()
        return await saq.Worker(queue, [("pay", pay)], dequeue_timeout=1).process()

    return SimpleNamespace(
        send=lambda r, order: asyncio.run(send(order)), step=lambda r, _: asyncio.run(step())
    )
