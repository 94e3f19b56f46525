import pytest

from mqlearn.exercises import check

pytestmark = pytest.mark.both_back_ends


def test_ch09_a_checkout_can_come_between_the_select_and_the_transaction():
    def relay(r, db):
        jobs = [job for (job,) in db.execute("SELECT job FROM outbox ORDER BY id")]
        if jobs:
            with db:
                db.execute("DELETE FROM outbox")
                r.lpush("jobs", *jobs)

    assert "workers get order-1, order-2." in check("batch-relay", relay).message
