import time

from mqlearn import Retry, UnknownJob
from tests.exercises.answers import right, wrong


def too_old(now):
    return {
        task for task, row in now["tasks"].items() if row["ready"] and row["oldest_ready_age"] > 60
    }


@right("sound-the-alarm")
def alarms_as_a_set(before, now):
    return too_old(now) | newly_dead(before, now)


@wrong("sound-the-alarm", says="5,000 charges wait")
def alarms_on_depth(before, now):
    return [task for task, row in now["tasks"].items() if row["ready"] > 1000]


@wrong("sound-the-alarm", says="died last week")
def alarms_on_any_dead_letter(before, now):
    return too_old(now) | {task for task, row in now["tasks"].items() if row["dead"]}


def newly_dead(before, now):
    known = {task: row["dead"] for task, row in before["tasks"].items()}
    return {task for task, row in now["tasks"].items() if row["dead"] > known.get(task, 0)}


@wrong("sound-the-alarm", says="first refund ever has waited 4 s")
def alarms_on_every_new_task(before, now):
    return too_old(now) | newly_dead(before, now) | (now["tasks"].keys() - before["tasks"].keys())


@wrong("sound-the-alarm", says="first refund ever has waited 61 s")
def alarms_that_ignore_the_age_of_a_new_task(before, now):
    return (too_old(now) & set(before["tasks"])) | newly_dead(before, now)


@wrong("sound-the-alarm", says="gone dead during a burst")
def alarms_on_the_total_of_dead_letters(before, now):
    return list(now["tasks"]) if now["dead"] > before["dead"] else too_old(now)


@wrong("sound-the-alarm", says="gone dead during a burst")
def alarms_on_dead_letters_only_when_nothing_waits(before, now):
    return too_old(now) | {t for t in newly_dead(before, now) if not now["tasks"][t]["ready"]}


def forgotten(client, orders):
    def is_known(order):
        try:
            return client.job(order).state
        except UnknownJob:
            return False

    return [order for order in orders if not is_known(order)]


@right("resend-the-forgotten")
def resend_everything_by_id(client, orders):
    missing = forgotten(client, orders)
    for order in orders:
        client.options(job_id=order).send("charge", order=order)
    return missing


@wrong("resend-the-forgotten", says="charged order-4, order-3, order-5, order-3, order-5")
def resend_without_ids(client, orders):
    missing = forgotten(client, orders)
    client.send_many("charge", [(order,) for order in missing])
    return missing


@wrong("resend-the-forgotten", says="returned ['order-1',")
def resend_and_report_everything(client, orders):
    return [client.options(job_id=order).send("charge", order).id for order in orders]


@wrong("resend-the-forgotten", says="unexpected keyword argument 'job_id'")
def resend_with_the_id_as_an_argument(client, orders):
    return [client.send("charge", order, job_id=order) for order in forgotten(client, orders)]


@wrong("resend-the-forgotten", says="the task 'order-3', not for 'charge'")
def resend_without_the_task(client, orders):
    return [client.options(job_id=order).send(order).id for order in forgotten(client, orders)]


@wrong("resend-the-forgotten", says="charged order-4, ['order-3'], ['order-5']")
def resend_each_order_in_a_list(client, orders):
    missing = forgotten(client, orders)
    return [client.options(job_id=order).send("charge", [order]).id for order in missing]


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


@wrong("drill-bank-stays-down", says="retries still waiting")
def wait_a_minute(shop):
    shop.worker.task(shop.charge, retry=Retry(attempts=5, base=60))


@right("drill-no-parcels")
def add_a_task_of_that_name(shop):
    @shop.worker.task
    def ship(order):
        shop.ship(order)


@wrong("drill-no-parcels", says="done by hand")
def ship_them_by_hand(shop):
    for n in (1, 2, 3):
        shop.ship(f"order-{n}")


@wrong("drill-no-parcels", says="Left in Redis: 3 ready")
def add_threads(shop):
    shop.worker.configure(concurrency=8)


@wrong("drill-no-parcels", says="Never shipped: order-1, order-2, order-3. Left in Redis: nothing")
def make_the_backlog_go_away(shop):
    shop.worker.task(lambda order: None, name="ship")
