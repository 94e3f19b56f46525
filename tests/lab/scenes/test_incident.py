"""Each drill's fault shows in the instruments. tests/exercises tries the mends."""

import pytest

from mqlearn.lab import incident

pytestmark = pytest.mark.both_back_ends


def test_a_short_lease_shows_as_lost_jobs(r, no_thread_left):
    shop = incident(1, r)
    assert shop.run() == "Charged more than once: order-1, order-2, order-3."
    assert str(shop.worker.lease) == "0.05"  # the reader is told to print it
    assert set(shop.trace.jobs("lost")) >= {"charge-1", "charge-2", "charge-3"}
    assert ["lease" in letter.error for letter in shop.broker.dead()] == [True] * 3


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


def test_there_is_no_fourth_incident():
    with pytest.raises(ValueError, match="1, 2 and 3"):
        incident(4)
