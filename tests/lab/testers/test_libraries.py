"""The testers give verdicts on other people's queues, as they are installed."""

import re
import signal
import subprocess
import sys
import time

import celery
import pytest
import rq

from mqlearn.lab import crash_test, race_test
from tests.lab.testers.libraries import (
    ALWAYS,
    URL,
    bank,
    charges,
    on_dramatiq,
    on_dramatiqs_worker,
    on_huey,
    on_rq,
    on_saq,
)


def crash(shop, **options):
    return crash_test(**vars(shop), **{"jobs": ["order-1"], "effects": charges} | options)


def test_huey_is_at_most_once():
    report = crash(on_huey())
    assert report.guarantee == "at-most-once"
    told = repr(report.shortest_loss)
    assert re.search(r"BRPOP .* -> order-1  \[huey/storage.py:\d+ in dequeue\]", told)
    assert "order-1 is stored nowhere" in told


def test_huey_with_acks_keeps_a_job_until_somebody_requeues_it():
    assert "order-1 is still in" in repr(crash(on_huey(acks=True)).shortest_loss)
    assert crash(on_huey(acks=True, requeue=True)).guarantee == "at-least-once"


def test_rq_can_end_a_job_without_running_it_and_its_story_is_short(capfd):
    handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    report = crash(on_rq())
    assert report.guarantee == "at-most-once"
    run, told = report.shortest_loss, repr(report.shortest_loss)
    assert len(run.story) > 100 and len(told.splitlines()) < 20
    assert re.search(r"LMOVE .*\[rq/queue.py:\d+ in \w+\]\n +CRASH", told)
    assert "status failed" in told and "commands of bookkeeping" in told
    assert "sorted set rq:failed:default" in run.plot_keys()._repr_mimebundle_()["text/html"]
    assert handlers == [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
    assert capfd.readouterr() == ("", "")


@pytest.mark.thorough  # chapter 18 shows it on every change
def test_rq_with_retries_is_at_least_once_until_they_run_out():
    assert crash(on_rq(retry=rq.Retry(max=3))).guarantee == "at-least-once"
    assert len(crash(on_rq(retry=rq.Retry(max=1))).shortest_loss.crashes) == 2


def test_dramatiq_is_at_least_once_with_maintenance_forced():
    assert crash(on_dramatiq(maintenance_chance=ALWAYS)).guarantee == "at-least-once"


def test_dramatiq_gets_no_verdict_while_maintenance_is_left_to_chance():
    assert "comes back only if a random draw is lucky" in crash(on_dramatiq()).problem


def test_dramatiqs_threaded_worker_is_at_least_once():
    assert crash(on_dramatiqs_worker()).guarantee == "at-least-once"


def test_saq_survives_any_one_crash():
    report = crash(on_saq())
    assert report.complete and report.shortest_duplicate
    assert not [run for run in report.runs if run.lost and len(run.crashes) < 2]


def test_two_workers_on_huey_never_share_a_job():
    assert crash(on_huey(), workers=2).guarantee == "at-most-once"


@pytest.mark.parametrize("shop", [on_huey, on_dramatiq, on_rq])
def test_race_test_finds_a_race_in_a_task_that_a_library_runs(shop):
    queue = shop(count_a_sale)

    def two_orders(r):
        queue.send(r, "order-1")
        queue.send(r, "order-2")

    workers = dict.fromkeys(["till", "office"], lambda r: queue.step(r, None))
    report = race_test(workers, setup=two_orders, expect=lambda r, _: r.get("sold") == "2")
    assert "in count_a_sale" in report.shortest_failure.conflict[0]
    assert "and so on" not in repr(report)


def count_a_sale(order):
    bank.set("sold", int(bank.get("sold") or 0) + 1)


def test_redis_pys_lock_fails_only_under_a_freeze():
    def sell(r):
        with bank.lock("till", timeout=30):
            count_a_sale("order-1")

    sellers = {"till": sell, "office": sell}
    assert race_test(sellers).safe
    assert race_test(sellers, expect=lambda r, _: r.get("sold") == "2").safe
    run = race_test(sellers, faults=["freeze"]).shortest_failure
    assert "freeze" in run.order and "LockNotOwnedError" in run.failure
    assert re.search(r"by redis/lock.py:\d+", run.failure)


def test_a_task_that_raises_in_a_library_is_logged_once(caplog):
    report = crash(on_huey(lambda order: 1 / 0))
    assert report.problem.startswith("with no crash at all, order-1 never took effect")
    assert report.problem.endswith("The library logged ZeroDivisionError('division by zero')")
    assert caplog.text.count("ZeroDivisionError") == 1


def test_a_test_with_no_effects_is_told_to_pass_them():
    assert crash(on_huey(), effects=None).problem.endswith("pass `effects`")


def test_no_crash_point_is_left_out_around_an_effect_that_the_test_cannot_see(tmp_path):
    def charge_to_a_file(order):
        with open(tmp_path / "bank", "a") as file:
            print(order, file=file)

    (tmp_path / "bank").touch()
    shop = on_huey(charge_to_a_file, acks=True, requeue=True)
    report = crash(shop, effects=lambda r: (tmp_path / "bank").read_text().split())
    assert report.guarantee == "at-least-once"


def test_a_tasks_alarm_does_not_outlive_the_test():
    def charge_in_time(order):
        signal.alarm(10_000)
        time.sleep(1)
        bank.rpush("charges", order)

    assert crash(on_huey(charge_in_time)).complete
    assert signal.getitimer(signal.ITIMER_REAL)[0] < 1000  # pytest-timeout's, if any


def test_celery_is_not_blamed_for_state_that_the_test_cannot_reset():
    app = celery.Celery(broker=URL, set_as_current=False)
    senders = dict.fromkeys(["till", "office"], lambda r: app.send_task("charge").id)
    report = race_test(senders, expect=lambda r, _: r.llen("celery") == 2)
    assert report.safe or "a library's own state" in report.problem


def test_importing_mqlearn_loads_no_other_queue():
    program = (
        "import sys, mqlearn, mqlearn.lab, mqlearn.exercises as e; e.catalog(); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], encoding="utf-8").split()
    assert not {"celery", "dramatiq", "huey", "rq"} & set(loaded)
