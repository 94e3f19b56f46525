"""Each drill's fault shows in the instruments. test_every_exercise.py tries the mends."""

import threading

import pytest

from mqlearn import Retry
from mqlearn._support.catalog import drill_numbers
from mqlearn.connection import fresh_fakeredis
from mqlearn.exercises import check
from mqlearn.lab import incident
from mqlearn_chapters.ch16_on_call.drills.d02_bank_stays_down import unluckiest
from tests.exercises.cells import run_cell


@pytest.fixture
def r():
    return fresh_fakeredis()


def test_a_real_server_is_refused(real_redis):
    with pytest.raises(ValueError, match="cannot use a real server"):
        incident(1, real_redis)


def test_a_short_lease_shows_as_lost_jobs(r, no_thread_left):
    shop = incident(1, r)
    assert shop.run() == "Charged more than once: order-1, order-2, order-3."
    assert str(shop.worker.lease) == "0.05"  # the reader is told to print it
    assert set(shop.trace.jobs("lost")) >= {"charge-1", "charge-2", "charge-3"}
    assert shop.broker.stats()["tasks"]["charge"]["done"] == 3  # but each ran twice


def test_a_retry_storm_shows_as_failures(r):
    shop = incident(2, r)
    assert shop.run().startswith("Never charged: order-1, order-2, order-3.")
    assert shop.trace.count("failed") == 36
    assert "half a second of quiet" in shop.broker.dead()[0].error


def test_an_unserved_task_shows_in_the_stats_and_can_be_mended_in_place(r):
    shop = incident(3, r)
    assert shop.run() == "Never shipped: order-1, order-2, order-3."
    assert shop.broker.stats()["tasks"]["ship"]["ready"] == 3
    shop.worker.task(shop.ship)
    assert shop.run() == "The shop is well."
    assert shop.broker.stats()["tasks"]["ship"]["done"] == 6


def test_an_incident_that_does_not_exist_is_named():
    last = len(drill_numbers())
    with pytest.raises(ValueError, match=f"1 to {last}, not {last + 1}"):
        incident(last + 1)


def test_the_shop_runs_with_the_concurrency_that_it_is_given(r, no_thread_left):
    shop, all_three = incident(3, r), threading.Barrier(3, timeout=8)

    @shop.worker.task
    def ship(order):
        all_three.wait()
        shop.ship(order)

    shop.worker.configure(concurrency=3)
    assert shop.run() == "The shop is well."


def test_the_shop_runs_with_the_prefetch_that_it_is_given(r):
    shop, in_hand = incident(3, r), []
    shop.worker.task(lambda order: in_hand.append(shop.broker.stats()["running"]), name="charge")
    shop.worker.configure(prefetch=3)
    shop.run()
    assert in_hand[0] == 3


@pytest.mark.parametrize("drill", ["charged-again", "bank-stays-down", "no-parcels"])
def test_more_threads_are_tried_and_cure_no_drill(drill):
    verdict = check(f"drill-{drill}", lambda shop: shop.worker.configure(concurrency=3, prefetch=2))
    assert verdict.status == "failed"
    assert "ran with concurrency=3 and prefetch=2" in verdict.message


def test_work_that_ends_after_closing_time_is_late(r, monkeypatch):
    shop = incident(3, r)

    @shop.worker.task
    def ship(order):
        if order == "order-3":
            monkeypatch.setattr(shop, "_closes", 0)
        shop.ship(order)

    assert shop.run() == "Not finished within 10 s: order-3."


@pytest.mark.parametrize(
    ("retry", "trouble"),
    [
        (Retry(attempts=5, base=1), ""),
        (Retry(attempts=2, base=1.2), ""),
        (Retry(attempts=2, base=9.5), ""),
        (Retry(attempts=2, base=0.6, jitter=False), ""),
        (Retry(attempts=2, base=0.6), "goes dead after attempt 2"),
        (Retry(attempts=2, base=0.5, jitter=False), "goes dead after attempt 2"),
        (Retry(attempts=4, base=0.25), "goes dead after attempt 4"),
        # Its shortest waits would do, but the three orders can spoil one another's quiet.
        (Retry(attempts=5, base=0.25), "goes dead after attempt 5"),
        (Retry(attempts=9, base=1, cap=0.4), "goes dead after attempt 9"),
        (Retry(attempts=2, base=10.5), "not done within 10 s"),
        (Retry(attempts=35, base=0), "more than 100 times"),
    ],
)
def test_the_unluckiest_jitter_is_found(retry, trouble):
    worst = unluckiest(retry, threads=1)
    assert trouble in worst.trouble
    assert bool(trouble) == bool(worst.trouble)
    assert unluckiest(retry, threads=1) == worst


@pytest.mark.parametrize(
    ("cell", "culprit"),
    [
        (
            "def mend(s):\n    shop.worker.task(shop.ship)",
            "`mend` uses the notebook's global `shop`",
        ),
        (
            "def ship(order):\n    shop.ship(order)\ndef mend(shop):\n    shop.worker.task(ship)",
            "`ship` uses the notebook's global `shop`",
        ),
        (
            "ship = shop.ship\ndef mend(shop):\n    shop.worker.task(ship)",
            "`mend` uses the notebook's global `ship`",
        ),
        ("def mend(shop):\n    shop.worker.configure(lease=5)", "The shop is not well"),
    ],
)
def test_a_mend_of_the_notebooks_own_shop_is_named(r, cell, culprit):
    verdict = check("drill-no-parcels", run_cell(cell, {"shop": incident(3, r)})["mend"])
    assert verdict.status == "failed"
    assert verdict.message.startswith(culprit)
