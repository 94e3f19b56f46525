"""A changed number gives a true result, or one line that says why there is none."""

import itertools
import subprocess
import sys

import pytest

from tests.course.chapters import NOTEBOOKS, ROOT, cells_of, run_as_far_as, run_cell
from tests.course.sweep import numbers_in, says_why, variants
from tests.thorough import with_a_sample

WITH_NUMBERS = [
    chapter
    for chapter in range(len(NOTEBOOKS))
    if any(any(numbers_in(cell.source, full=False)) for cell in cells_of(chapter))
]


@pytest.mark.parametrize("chapter", with_a_sample(WITH_NUMBERS, always=[1]))
def test_each_named_number_can_be_halved_and_doubled(chapter):
    command = [sys.executable, "-m", "tests.course.sweep", str(chapter)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_sweep_changes_numbers_and_tells_a_refusal_from_a_fault():
    changed = dict(variants('A = 4\nB = {"x": 0.5}\nf(size=3, c=A)', full=True))
    assert list(changed) == [
        "A = 2",
        "A = 8",
        "B['x'] = 0.25",
        "B['x'] = 1.0",
        "size = 1",
        "size = 6",
    ]
    assert changed["size = 6"].endswith("f(size=6, c=A)")
    for source, refusal in [
        ("assert 0, 'Too few.'", True),
        ("assert 0", False),
        ("(a,) = []", False),
    ]:
        with pytest.raises((AssertionError, ValueError)) as raised:
            run_cell(source, {})
        assert says_why(raised.value) == refusal


FULL_JITTER = ("random.uniform(0.5, 1)", "random.uniform(0, 1)")
# The chapter, words from the cell, the change, and what the cell must then show.
CHANGES = [
    (0, "trace.timeline", ("ORDERS = 6", "ORDERS = 10"), "order-10 is paid\nFigure: 10 orders"),
    (4, "charging =", ("max_workers=1, trace", "max_workers=2, trace"), "is finished: True"),
    (5, "have left", ("capacity=2), thr", "capacity=1), thr"), "5 items have left"),
    (5, "packing =", ("writers=2", "writers=1"), "phone-3 could not be sent"),
    (5, "packing =", ("writers=2", "writers=3"), "waiting for a Stop that nobody sends"),
    (5, "draw_routes(r", ("= 4005", "= 4004"), "3 filtered out, 0 failed, 9 confirmed"),
    (5, "draw_routes(r", ("report = shop", "shop.run()\nreport = shop"), "1 failed, 8 confirmed"),
    (5, "slowest =", ('"email": 0.015', '"email": 0.07'), "green all along: email"),
    (6, "was fetched", ("MAX_DEPTH = 3", "MAX_DEPTH = 10"), "Gave up, with"),
    (6, "draw_site(", ("MAX_DEPTH = 3", "MAX_DEPTH = 1"), "No broken link"),
    (5, 'from_list(r, "', ("yield popped", "yield poped"), "source failed: NameError"),
    (
        6,
        "jammed =",
        ('in page["links"]:\n            if', 'in page["link"]:\n            if'),
        "KeyError",
    ),
    (6, "jam.timeline", ("Queue(maxsize=1), Trace", "Queue(), Trace"), "never full"),
    (7, "by_name =", ("LEASE = 30", "LEASE = 45"), "till's ack is accepted"),
    (7, "\ncrash_test_leases(claim)", ("LEASE = 30", "LEASE = 900"), "at-least-once"),
    (7, "def reap_receipts_now", ("LEASE = 30", "LEASE = 900"), "at-least-once"),
    (8, "storm =", ("failures: 1,", "failures: 0.5,"), "510 orders paid and 690 still waiting"),
    (8, "storm =", ("failures: 1,", "failures: 0,"), "510 orders paid and 690 still waiting"),
    (8, "spread_out =", FULL_JITTER, "500 orders paid and 0 still waiting"),
    (10, 'print("Leeds', ('simply(r, "Leeds")', 'simply(r, "Paris")'), "we do not deliver there"),
    (11, "last_tried =", ("ORDER_RATE = 20", "ORDER_RATE = 40"), "Work for 20 needs 2"),
    (12, "skipped =", ("KEEP = 25", "KEEP = 50"), "cost 0 customers"),
    (12, "skipped =", ("SPEED = 4", "SPEED = 2"), "cost 17 customers"),
    (12, "chart =", ("SPEED = 4", "SPEED = 2"), "does not catch up"),
]


@pytest.mark.parametrize(("chapter", "cell", "change", "shows"), CHANGES)
def test_a_changed_number_gives_a_true_result(chapter, cell, change, shows):
    assert shows in run_as_far_as(chapter, cell, change)[0]


def test_a_crawl_of_a_closed_site_says_so():
    _, names = run_as_far_as(6, "same pages and depths")
    assert "the DemoSite is closed" in run_cell("crawl(workers=8)", names)


def test_a_slip_in_the_crawlers_own_code_is_raised():
    with pytest.raises(KeyError, match="staus"):
        run_as_far_as(6, "same pages and depths", ('0 < page["status"]', '0 < page["staus"]'))


def test_a_worker_with_no_order_is_drawn_idle():
    _, names = run_as_far_as(8, "def three_to_one", ("STANDARD = 4", "STANDARD = 3"))
    trace = names["express_rush"](names["express_first"])
    assert (len(set(trace.jobs("done"))), trace.time_blocked()) == (19, 1)


def test_a_lease_that_outlasts_the_downtime_is_named():
    changes = [("LEASE = 30", "LEASE = 900"), (", downtime=2 * LEASE", "")]
    shown, _ = run_as_far_as(7, "\ncrash_test_leases(claim)", *changes)
    assert "outlasts `downtime`, which is 10 minutes: raise that" in shown
    shown, _ = run_as_far_as(12, "crash_test(send, hopeful_step")
    assert "still in the stream" in shown
    assert "downtime" not in shown


@pytest.mark.parametrize(("chapter", "cell"), [(0, "trace.slider()"), (1, "five_baskets.slider()")])
def test_a_step_through_slider_goes_from_no_job_done_to_all(chapter, cell):
    step, picture = run_as_far_as(chapter, cell)[1]["_"].children
    jobs = {0: 6, 1: 5}[chapter]
    assert f"to send ({jobs})" in picture.value
    step.value = step.max
    assert f"done ({jobs})" in picture.value


@pytest.mark.parametrize("cell", ["explore(one_worker", "explore(long_contest"])
def test_chapter_11s_sliders_draw_a_chart_at_every_corner(cell):
    *sliders, picture = run_as_far_as(11, cell)[1]["_"].children
    pictures = set()
    for corner in itertools.product([0, -1], repeat=len(sliders)):
        for slider, end in zip(sliders, corner, strict=True):
            slider.index = end % len(slider.options)
        assert picture.value.startswith("<img")
        pictures.add(picture.value)
    assert len(pictures) == 8
