import functools
import time
import zlib
from pathlib import Path

from mqlearn import Broker, Retry, UnknownJob
from tests.chapters.answers import right, right_too, wrong


@right("drill-charged-again")
def the_longest_lease_allowed(shop):
    shop.worker.configure(lease=30)


@wrong("drill-charged-again", says="stuck for 31 s")
def a_lease_just_too_long(shop):
    shop.worker.configure(lease=31)


@wrong("drill-charged-again", says="A lease of 0.2 s may have only 0.13 s left")
def a_lease_that_needs_a_lucky_heartbeat(shop):
    shop.worker.configure(lease=0.2)


@right("drill-charged-again")
def charge_each_order_once(shop):
    seen = set()

    @shop.worker.task
    def charge(order):
        if order not in seen:
            seen.add(order)
            shop.charge(order)


@wrong("drill-charged-again", says="Charged more than once: order-1, order-2, order-3")
def switch_retries_off(shop):
    shop.worker.task(shop.charge, retry=None)


@wrong("drill-charged-again", says="stuck for 3,600 s")
def lease_for_an_hour(shop):
    shop.worker.configure(lease=3600)


@right("drill-bank-stays-down")
def wait_inside_the_task(shop):
    @shop.worker.task
    def charge(order):
        try:
            shop.charge(order)
        except ConnectionError:
            time.sleep(0.6)
            shop.charge(order)


@wrong("drill-bank-stays-down", says="called more than 100 times")
def try_harder(shop):
    shop.worker.task(shop.charge, retry=Retry(attempts=1000, base=0))


@wrong("drill-bank-stays-down", says="Left in Redis: 3 dead")
def never_retry(shop):
    shop.worker.task(shop.charge)


@wrong("drill-bank-stays-down", says="is not done within 10 s: its retry comes only after 30.0 s")
def wait_a_minute(shop):
    shop.worker.task(shop.charge, retry=Retry(attempts=5, base=60))


@right("drill-bank-stays-down")
def one_long_wait_with_no_jitter(shop):
    shop.worker.task(shop.charge, retry=Retry(attempts=2, base=0.6, jitter=False))


@right("drill-bank-stays-down")
def rest_before_failing(shop):
    @shop.worker.task(retry=Retry(attempts=2, base=0))
    def charge(order):
        try:
            shop.charge(order)
        except ConnectionError:
            time.sleep(0.5)
            raise


@wrong(
    "drill-bank-stays-down", says="With the unluckiest jitter, order-1 goes dead after attempt 4"
)
def waits_that_need_lucky_jitter(shop):
    shop.worker.task(shop.charge, retry=Retry(attempts=4, base=0.25))


@wrong("drill-bank-stays-down", says="goes dead after attempt 2")
def too_few_attempts_for_a_function_of_ones_own(shop):
    @shop.worker.task(retry=Retry(attempts=2, base=0.25))
    def charge(order):
        shop.charge(order)


@wrong("drill-bank-stays-down", says="its retry comes only after 12.0 s")
def waits_that_are_short_enough_only_by_luck(shop):
    shop.worker.task(shop.charge, retry=Retry(base=12))


@wrong("drill-bank-stays-down", says="The bank was called more than 100 times")
def loop_until_it_works(shop):
    @shop.worker.task
    def charge(order):
        while True:
            try:
                return shop.charge(order)
            except Exception:
                pass


@right("drill-no-parcels")
def add_a_task_of_that_name(shop):
    @shop.worker.task
    def ship(order):
        shop.ship(order)


@wrong("drill-no-parcels", says="order-1 was shipped before it was ordered")
def ship_them_by_hand(shop):
    for n in (1, 2, 3):
        shop.ship(f"order-{n}")
    shop.worker.task(lambda order: None, name="ship")


@wrong("drill-no-parcels", says="its jobs are still waiting")
def ship_with_the_email(shop):
    @shop.worker.task
    def email(order):
        shop.email(order)
        shop.ship(order)


@wrong("drill-no-parcels", says="Left in Redis: 3 ready")
def add_threads(shop):
    shop.worker.configure(concurrency=8)


@wrong("drill-no-parcels", says="Never shipped: order-1, order-2, order-3. Left in Redis: nothing")
def make_the_backlog_go_away(shop):
    shop.worker.task(lambda order: None, name="ship")


def serve(shop, function, **options):
    for worker in shop.workers:
        worker.task(function, **options)


@right("drill-slower-and-slower")
def retry_only_a_busy_line(shop):
    def ship(order):
        while True:
            try:
                return shop.ship(order)
            except ConnectionError:
                time.sleep(0.5)

    serve(shop, ship)


@wrong("drill-slower-and-slower", says="Never shipped: order-2")
def no_retries_at_all(shop):
    serve(shop, shop.ship)


@wrong("drill-slower-and-slower", says="nobody was told")
def swallow_the_error(shop):
    def ship(order):
        try:
            shop.ship(order)
        except ValueError:
            pass

    serve(shop, ship, retry=Retry())


@wrong("drill-slower-and-slower", says="room for 2 workers")
def more_threads(shop):
    shop.workers[0].configure(concurrency=8)


@right("drill-missed-the-van")
def a_small_prefetch(shop):
    for worker in shop.workers:
        worker.configure(prefetch=3)


@wrong("drill-missed-the-van", says="Not shipped within 30 s: order-15")
def still_too_large_a_prefetch(shop):
    for worker in shop.workers:
        worker.configure(prefetch=20)


@wrong("drill-missed-the-van", says="Shipped more than once")
def a_lease_that_no_pause_fits_in(shop):
    for worker in shop.workers:
        worker.configure(prefetch=1, lease=0.01)


@wrong("drill-missed-the-van", says="On another day")
def a_lease_shorter_than_a_stall(shop):
    for worker in shop.workers:
        worker.configure(prefetch=1, lease=1)


@wrong("drill-missed-the-van", says="Finished, and yet in the dead letters")
def give_up_on_each_job_at_once(shop):
    serve(shop, shop.ship, timeout=0.1)


@wrong("drill-missed-the-van", says="only a task of this shop")
def ship_at_the_checkout(shop):
    shop.checkout = shop.ship


def route(shop, lane_of):
    shop.checkout = lambda order: shop.client.send(f"ship-{lane_of(order) % 4}", order)


@right("drill-some-wait-longer")
def deal_out_the_customers(shop):
    def lane_of(order):
        customer = shop.orders[order]["customer"]
        shop.r.hsetnx("lanes", customer, shop.r.hlen("lanes"))
        return int(shop.r.hget("lanes", customer))

    route(shop, lane_of)


@wrong("drill-some-wait-longer", says="Not shipped within 15 s: order-26")
def deal_out_the_customers_in_one_process(shop):
    lanes = {}
    route(shop, lambda order: lanes.setdefault(shop.orders[order]["customer"], len(lanes)))


@wrong("drill-some-wait-longer", says="before the same customer's earlier order")
def deal_out_the_orders(shop):
    route(shop, lambda order: shop.r.incr("turns") - 1)


@wrong("drill-some-wait-longer", says="before the same customer's earlier order")
def deal_out_the_seconds(shop):
    route(shop, lambda order: int(time.time()))


@wrong("drill-some-wait-longer", says="Not shipped within 15 s")
def another_checksum_of_the_country(shop):
    route(shop, lambda order: zlib.adler32(shop.orders[order]["country"].encode()))


@wrong("drill-some-wait-longer", says="`hash` of a string")
def pythons_hash_of_the_customer(shop):
    route(shop, lambda order: hash(shop.orders[order]["customer"]))


def keep_results(shop, seconds):
    for worker in shop.workers:
        worker.broker = Broker(shop.r, result_ttl=seconds)


@right("drill-closed-after-lunch")
def keep_the_invoices_elsewhere(shop):
    serve(shop, lambda order: Path(order).write_text(shop.email(order)), name="email")
    shop.invoice_page = lambda order: Path(order).read_text()


@wrong("drill-closed-after-lunch", says="KeyError: 'order-1'")
def keep_the_invoices_in_one_process(shop):
    disk = {}
    serve(shop, lambda order: disk.update({order: shop.email(order)}), name="email")
    shop.invoice_page = lambda order: disk[order]


@wrong("drill-closed-after-lunch", says="No invoice on the page: order-1, order-2")
def throw_the_invoices_away(shop):
    serve(shop, lambda order: shop.email(order) and None, name="email")


@wrong("drill-closed-after-lunch", says="No invoice on the page: order-2, order-5")
def keep_results_too_briefly(shop):
    keep_results(shop, 20)


@wrong("drill-closed-after-lunch", says="AttributeError")
def show_each_invoice_once(shop):
    serve(shop, lambda order: shop.r.set(order, shop.email(order)), name="email")
    shop.invoice_page = lambda order: shop.r.getdel(order).strip()


@wrong("drill-closed-after-lunch", says="no room for")
def keep_results_too_long(shop):
    keep_results(shop, 200)


@right("drill-paid-twice")
def a_key_of_its_own(shop):
    def checkout(order):
        if shop.r.set(f"seen:{order}", 1, nx=True, ex=86400):
            shop.client.send("charge", order)

    shop.checkout = checkout


@wrong("drill-paid-twice", says="Charged more than once: order-11, order-14, order-20.")
def remember_in_a_python_set(shop):
    seen, checkout = set(), shop.checkout
    shop.checkout = lambda order: order in seen or (seen.add(order), checkout(order))


@wrong("drill-paid-twice", says="Charged more than once: order-2, ")
def remember_on_the_shop_and_in_a_cache(shop):
    shop.seen = set()

    @functools.cache
    def checkout(order):
        if order not in shop.seen:
            shop.seen.add(order)
            shop.client.send("charge", order)

    shop.checkout = checkout


@wrong("drill-paid-twice", says="On another day")
def outlast_only_todays_repeats(shop):
    keep_results(shop, 720)


@wrong("drill-paid-twice", says="Never charged")
def one_order_for_each_customer(shop):
    keep_results(shop, 3600)
    shop.checkout = lambda order: shop.client.options(job_id=shop.orders[order]["customer"]).send(
        "charge", order
    )


def sell_if(shop, take):
    serve(shop, lambda order: (shop.ship if take() else shop.refuse)(order), name="sell")


@right("drill-empty-shelf")
def take_one_and_put_it_back(shop):
    def take():
        if not (taken := shop.r.decr("stock") >= 0):
            shop.r.incr("stock")
        return taken

    sell_if(shop, take)


@right("drill-empty-shelf")
def let_one_worker_do_it_all(shop):
    for worker in shop.workers[1:]:
        worker.stop()


@wrong("drill-empty-shelf", says="second rush had 4 teapots, and 0 were sold")
def let_the_stock_go_below_zero(shop):
    sell_if(shop, lambda: shop.r.decr("stock") >= 0)


@wrong("drill-empty-shelf", says="just after it has taken the stock below zero")
def take_one_and_set_the_stock_back_to_zero(shop):
    def take():
        if not (taken := shop.r.decr("stock") >= 0):
            shop.r.set("stock", 0)
        return taken

    sell_if(shop, take)


@wrong("drill-empty-shelf", says="first rush had 7 teapots, and 8 were sold")
def look_and_take_in_two_quick_steps(shop):
    sell_if(shop, lambda: int(shop.r.get("stock")) > 0 and [shop.r.decr("stock")])


@wrong("drill-empty-shelf", says="stands still for 2.5 s")
def keep_the_jobs_apart_with_delays(shop):
    def checkout(order):
        shop.client.options(delay=(shop.r.incr("turns") - 1) % 15 * 1.1).send("sell", order)

    shop.checkout = checkout


@right("drill-empty-shelf")
def hold_a_lock_in_redis(shop):
    def take():
        with shop.r.lock("shelf", timeout=30):
            return int(shop.r.get("stock")) > 0 and [shop.r.decr("stock")]

    sell_if(shop, take)


@wrong("drill-empty-shelf", says="10 teapots, and 0 were sold")
def refuse_everybody(shop):
    sell_if(shop, lambda: False)


@right("drill-never-paid")
def send_first_and_charge_once_it_is_saved(shop):
    def checkout(order):
        shop.client.options(job_id=order, delay=1).send("charge", order)
        shop.save(order)

    shop.checkout = checkout
    serve(shop, lambda order: order in shop.saved and shop.charge(order), name="charge")


@wrong("drill-never-paid", says="Charged and not saved")
def send_first(shop):
    shop.checkout = lambda order: [shop.client.send("charge", order), shop.save(order)]


@wrong("drill-never-paid", says="Never charged")
def send_in_a_finally(shop):
    def checkout(order):
        try:
            shop.save(order)
        finally:
            shop.client.send("charge", order)

    shop.checkout = checkout


@wrong("drill-never-paid", says="Never charged: order-24.")
def leave_it_to_the_next_checkout(shop):
    def checkout(order):
        shop.save(order)
        for saved in shop.saved:
            shop.client.options(job_id=saved).send("charge", saved)

    shop.checkout = checkout


@wrong("drill-never-paid", says="Charged and not saved: order-12.")
def sweep_every_order_that_was_begun(shop):
    shop.every(
        10, lambda: [shop.client.options(job_id=o).send("charge", o) for o in [*shop.orders]]
    )


def relay_with_marks(shop, steps):
    def relay():
        for order in shop.saved:
            if not shop.r.sismember("sent", order):
                for step in steps:
                    step(order)

    shop.checkout = shop.save
    shop.every(25, relay)


def send_charge(shop):
    return lambda order: shop.client.options(job_id=order).send("charge", order)


@right("drill-never-paid")
def send_and_then_mark(shop):
    relay_with_marks(shop, [send_charge(shop), lambda order: shop.r.sadd("sent", order)])


@wrong("drill-never-paid", says="a function of shop.every was killed")
def mark_and_then_send(shop):
    relay_with_marks(shop, [lambda order: shop.r.sadd("sent", order), send_charge(shop)])


@wrong("drill-never-paid", says="Charged more than once")
def resend_with_no_id(shop):
    def relay():
        for order in shop.saved:
            try:
                shop.client.job(order)
            except UnknownJob:
                shop.client.send("charge", order)

    shop.every(10, relay)


right_too(
    "drill-charged-again",
    "Any lease of up to 30 s that outlasts the silence cures it.",
    "10 -> 9: shop.worker.configure(lease=10)",
    "10 -> 11: shop.worker.configure(lease=10)",
    "10 -> 5: shop.worker.configure(lease=10)",
    "10 -> 20: shop.worker.configure(lease=10)",
)


right_too(
    "drill-bank-stays-down",
    "These waits also let the bank recover in time, whatever the jitter.",
    "5 -> 4: shop.worker.task(shop.charge, retry=Retry(attempts=5, base=1",
    "5 -> 6: shop.worker.task(shop.charge, retry=Retry(attempts=5, base=1",
    "1 -> 2: shop.worker.task(shop.charge, retry=Retry(attempts=5, base=1",
)


right_too(
    "drill-slower-and-slower",
    "Three attempts outlast a busy line, and five still end in time.",
    "4 -> 3: worker.task(shop.ship, retry=Retry(attempts=4, base=1))",
    "4 -> 5: worker.task(shop.ship, retry=Retry(attempts=4, base=1))",
    "1 -> 0: worker.task(shop.ship, retry=Retry(attempts=4, base=1))",
    "1 -> 2: worker.task(shop.ship, retry=Retry(attempts=4, base=1))",
)


right_too(
    "drill-missed-the-van",
    "Two at a time still leaves work for every worker.",
    "1 -> 2: worker.configure(prefetch=1)",
)


right_too(
    "drill-some-wait-longer",
    "Three lanes of customers are quick enough.",
    '4 -> 3: lane = zlib.crc32(shop.orders[order]["customer"].encode()) %',
)


right_too(
    "drill-closed-after-lunch",
    "Each outlasts the last look at an invoice, and fits in the memory.",
    "60 -> 59: worker.broker = Broker(shop.r, result_ttl=60)",
    "60 -> 61: worker.broker = Broker(shop.r, result_ttl=60)",
    "60 -> 30: worker.broker = Broker(shop.r, result_ttl=60)",
    "60 -> 120: worker.broker = Broker(shop.r, result_ttl=60)",
)


right_too(
    "drill-paid-twice",
    "Each outlasts the 15 minutes of repeats.",
    "3600 -> 3599: worker.broker = Broker(shop.r, result_ttl=3600)",
    "3600 -> 3601: worker.broker = Broker(shop.r, result_ttl=3600)",
    "3600 -> 1800: worker.broker = Broker(shop.r, result_ttl=3600)",
    "3600 -> 7200: worker.broker = Broker(shop.r, result_ttl=3600)",
)


right_too(
    "drill-never-paid",
    "Each finds a lost order within 30 s.",
    "10 -> 9: shop.every(10, relay)",
    "10 -> 11: shop.every(10, relay)",
    "10 -> 5: shop.every(10, relay)",
    "10 -> 20: shop.every(10, relay)",
)
