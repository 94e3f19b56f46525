"""A changed number gives a true result, or one line that says why there is none."""

import ast
import itertools
import re
import subprocess
import sys
from unittest.mock import Mock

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
def test_each_named_number_can_go_from_zero_to_ten_times_as_much(chapter):
    command = [sys.executable, "-m", "tests.course.sweep", str(chapter)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("chapter", WITH_NUMBERS)
def test_a_refused_number_never_labels_the_results_of_the_run_before(chapter):
    """After a refusal the number has its new value, and the rest of that cell has not run."""
    made_with = {}  # each name, and the numbers that could have kept it from being made anew
    for cell in cells_of(chapter):
        nodes = list(ast.walk(ast.parse(cell.source)))
        quoted = {ast.unparse(n.value) for n in nodes if isinstance(n, ast.FormattedValue)}
        for number in {number for name in cell.needs for number in made_with.get(name, ())}:
            assert not any(re.search(rf"\b{number}\b", text) for text in quoted), cell.source
        guards = " ".join(ast.unparse(n.test) for n in nodes if isinstance(n, ast.Assert))
        numbers = {name for name in cell.binds if name.isupper() and name in guards}
        functions = {n.name for n in nodes if isinstance(n, ast.FunctionDef)}
        made_with |= {name: numbers for name in cell.binds - functions if not name.isupper()}


def test_the_sweep_changes_numbers_and_tells_a_refusal_from_a_fault():
    changed = dict(variants('A = 4\nB = {"x": 0.5}\nf(size=3, c=A)', full=True))
    assert list(changed) == [
        *(f"A = {value}" for value in [0, 2, 8, 40]),
        *(f"B['x'] = {value}" for value in [0, 0.25, 1.0, 5.0]),
        *(f"size = {value}" for value in [1, 6]),
    ]
    assert changed["size = 6"].endswith("f(size=6, c=A)")
    for change, source, refusal in [
        ("size = 1", "assert 0, 'Too few.'", True),
        ("size = 1", "assert 0", False),
        ("size = 1", "(a,) = []", False),
        ("SIZE = 0", "assert 0, 'Too few.'", False),
        ("SIZE = 0", "assert 0, 'Keep SIZE above 0.'", True),
    ]:
        with pytest.raises((AssertionError, ValueError)) as raised:
            run_cell(source, {})
        assert says_why(raised.value, change) == refusal


FULL_JITTER = ("random.uniform(0.5, 1)", "random.uniform(0, 1)")
# The chapter, words from the cell, the change, and what the cell must then show.
CHANGES = [
    (0, "trace.timeline", ("ORDERS = 6", "ORDERS = 10"), "order-10 is paid\nFigure: 10 orders"),
    (4, "charging =", ("max_workers=1, trace", "max_workers=2, trace"), "is finished: True"),
    (5, "has taken", ("capacity=2), thr", "capacity=1), thr"), "has taken 5 items"),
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
        "errors = router.run",
        ('in page["links"]:\n            if', 'in page["link"]:\n            if'),
        "KeyError",
    ),
    (6, "jammed =", ("Queue(maxsize=1), Trace", "Queue(), Trace"), "never full"),
    (7, "by_name =", ("LEASE = 30", "LEASE = 45"), "till's ack is accepted"),
    (7, "\ncrash_test_leases(claim)", ("LEASE = 30", "LEASE = 900"), "at-least-once"),
    (7, "def reap_receipts_now", ("LEASE = 30", "LEASE = 900"), "at-least-once"),
    (8, "storm =", ("failures: 1,", "failures: 0.5,"), "510 orders paid and 690 still waiting"),
    (8, "storm =", ("failures: 1,", "failures: 0,"), "510 orders paid and 690 still waiting"),
    (8, "spread_out =", FULL_JITTER, "500 orders paid and 0 still waiting"),
    (8, "strict, in_turns", ("EXPRESS = 16", "EXPRESS = 2"), "2 s with strict priority, and 2 s"),
    (10, 'print("Leeds', ('simply(r, "Leeds")', 'simply(r, "Paris")'), "we do not deliver there"),
    (11, "last_tried =", ("ORDER_RATE = 20", "ORDER_RATE = 40"), "Work for 20 needs 2"),
    (12, "Trimming to", ("KEEP = 25", "KEEP = 50"), "cost 0 customers"),
    (12, "Trimming to", ("SPEED = 4", "SPEED = 2"), "cost 17 customers"),
    (12, "chart =", ("SPEED = 4", "SPEED = 2"), "does not catch up"),
]


@pytest.mark.parametrize(("chapter", "cell", "change", "shows"), CHANGES)
def test_a_changed_number_gives_a_true_result(chapter, cell, change, shows):
    assert shows in run_as_far_as(chapter, cell, change)[0]


@pytest.mark.parametrize(
    ("chapter", "cell", "ours", "value"),
    [
        (1, "greedy =", "BURST = 200", 0),
        (3, "polled_every =", "ORDERS = 20", 0),
        (3, "polled_every =", "INTERVAL = 0.2", 2),
        (8, "waves =", "RUSH = 500", 60),
        (8, "retried =", "REFUSALS = 4", 100),
        (11, "last_tried =", "CHARGE_TIME = 0.5", 0),
        (11, "last_tried =", "CHARGE_TIME = 0.5", 30),
        (12, "in_use =", "PARTITIONS = 2", 0),
    ],
)
def test_a_number_with_no_true_result_is_refused_by_name(chapter, cell, ours, value):
    name = ours.split()[0]
    with pytest.raises(AssertionError, match=name):
        run_as_far_as(chapter, cell, (ours, f"{name} = {value}"))


def test_a_search_that_is_interrupted_announces_no_size():
    _, names = run_as_far_as(11, "work, p99, needed =")
    search, figure = (
        next(cell.source for cell in cells_of(11) if words in cell.source)
        for words in ("work, p99, needed =", "last_tried =")
    )
    names["worst_p99"] = Mock(side_effect=[9, KeyboardInterrupt])
    with pytest.raises(KeyboardInterrupt):
        run_cell(search, names)
    with pytest.raises(AssertionError, match="did not finish"):
        run_cell(figure, names)


def test_an_order_that_waits_for_its_retry_is_shown_in_redis():
    trace = run_as_far_as(8, "retried =")[1]["retried"]
    step, picture = trace.slider().children
    step.value = 1 + [event.event for event in trace.events].index("scheduled")
    assert "scheduled (1)" in picture.value
    assert "jobs (3)" in picture.value
    assert {event.worker for event in trace.events if event.event == "started"} == {"the worker"}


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
