"""Solutions for chapter 16."""

import zlib

from mqlearn.reliable.broker import Broker
from mqlearn.reliable.retry import Retry


def mend_1(shop):
    # The timeline shows every charge "lost", and the dead letters speak of leases. Heartbeats
    # should renew a lease, but the bank's library holds the interpreter lock while it works. So
    # the lease must outlast the longest silence. Chapter 9's idempotency key is the second mend.
    shop.worker.configure(lease=10)


def mend_2(shop):
    # The timeline is a wall of failures with no gaps. Each retry came at once, and kept the bank
    # from recovering, until the attempts ran out. Fewer attempts with growing waits do better.
    shop.worker.task(shop.charge, retry=Retry(attempts=5, base=1))


def mend_3(shop):
    # Nothing failed, so nothing is dead. But stats() shows "ship" jobs ready and growing older,
    # and shop.worker.tasks has "shipping". A job that no worker knows waits for one that does.
    shop.worker.task(shop.ship, name="ship")


def mend_4(shop):
    # Nothing ever goes dead, and the log has the same orders failing all day. A busy line needs
    # its retries, and a wrong address needs them to end.
    for worker in shop.workers:
        worker.task(shop.ship, retry=Retry(attempts=4, base=1))


def mend_5(shop):
    # Far more jobs are "running" than there are threads, and the timeline has one lane: the first
    # worker claimed them all. Slow jobs should be claimed one at a time.
    for worker in shop.workers:
        worker.configure(prefetch=1)


def mend_6(shop):
    # One queue grows while three workers stand idle, since most orders go to one country. Only a
    # customer's own orders must keep their order, and there are many customers.
    def checkout(order):
        lane = zlib.crc32(shop.orders[order]["customer"].encode()) % 4
        shop.client.options(job_id=order).send(f"ship-{lane}", order)

    shop.checkout = checkout


def mend_7(shop):
    # Memory climbs while no job waits, and the keys are done jobs with an invoice each. They are
    # kept for an hour, and read within half a minute.
    for worker in shop.workers:
        worker.broker = Broker(shop.r, result_ttl=60)


def mend_8(shop):
    # A repeat within a minute is harmless, and a later one is charged: a job's id is forgotten
    # with its result. It must outlast the 15 minutes in which a repeat can come.
    for worker in shop.workers:
        worker.broker = Broker(shop.r, result_ttl=3600)


def mend_9(shop):
    # Three workers read the same stock, and each wrote back one less. Look and take in one step.
    take = """
    if tonumber(redis.call('GET', KEYS[1])) < 1 then return false end
    return redis.call('DECR', KEYS[1])
    """

    def sell(order):
        if shop.r.eval(take, 1, "stock") is None:
            shop.refuse(order)
        else:
            shop.ship(order)

    for worker in shop.workers:
        worker.task(sell)


def mend_10(shop):
    # The unpaid orders are in the database, and Redis never heard of them: the website died in
    # between. So let the saved orders be the outbox. Their ids make a second send harmless.
    def relay():
        for order in shop.saved:
            shop.client.options(job_id=order).send("charge", order)

    shop.every(10, relay)
