"""The code that each shop runs, as `shop.code()` shows it. Each has one fault."""

import zlib

from mqlearn.reliable import Broker, Retry


def slower_and_slower(shop):
    def checkout(order):
        shop.client.options(job_id=order).send("ship", order)

    shop.checkout = checkout
    for worker in shop.workers:
        worker.task(shop.ship, retry=Retry(attempts=1_000_000, base=0.5, cap=0.5))


def missed_the_van(shop):
    def checkout(order):
        shop.client.options(job_id=order).send("ship", order)

    shop.checkout = checkout
    for worker in shop.workers:
        worker.configure(prefetch=100, lease=10)
        worker.task(shop.ship, retry=Retry(attempts=3))


def some_wait_longer(shop):
    def checkout(order):
        lane = zlib.crc32(shop.orders[order]["country"].encode()) % 4
        shop.client.options(job_id=order).send(f"ship-{lane}", order)

    shop.checkout = checkout
    for lane, worker in enumerate(shop.workers):
        worker.task(shop.ship, name=f"ship-{lane}")


def closed_after_lunch(shop):
    def checkout(order):
        shop.client.options(job_id=order).send("email", order)

    def email(order):
        invoice = shop.email(order)
        return invoice

    def invoice_page(order):
        return shop.client.job(order).result(timeout=5)

    shop.checkout, shop.invoice_page = checkout, invoice_page
    for worker in shop.workers:
        worker.task(email)


def paid_twice(shop):
    def checkout(order):
        shop.client.options(job_id=order).send("charge", order)

    shop.checkout = checkout
    for worker in shop.workers:
        worker.broker = Broker(shop.r, result_ttl=60)
        worker.task(shop.charge, retry=Retry(attempts=3))


def empty_shelf(shop):
    def checkout(order):
        shop.client.options(job_id=order).send("sell", order)

    def sell(order):
        stock = int(shop.r.get("stock"))
        if stock > 0:
            shop.ship(order)
            shop.r.set("stock", stock - 1)
        else:
            shop.refuse(order)

    shop.checkout = checkout
    for worker in shop.workers:
        worker.task(sell)


def never_paid(shop):
    def checkout(order):
        shop.save(order)
        shop.client.options(job_id=order).send("charge", order)

    shop.checkout = checkout
    for worker in shop.workers:
        worker.task(shop.charge, retry=Retry(attempts=3))


def nothing_yet(shop):
    pass
