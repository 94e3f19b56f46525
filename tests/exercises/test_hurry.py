"""A hurried answer has no timeout to hide behind, and nobody else notices."""

import queue
import threading
import time

import pytest
from mqlearn.exercises._hurry import hurry

from mqlearn.exercises import Exercise, check
from tests.exercises.cells import run_cell

HOUR = 3600
HURRIED = Exercise("hurried", lambda answer, run: str(hurry(run, answer, lambda a, run: a())))


def replaceable():
    return time.sleep, time.time, threading.Condition.wait, threading.Thread.join, queue.Queue.get


@pytest.mark.parametrize(
    "waits",
    [
        "time.sleep(HOUR)",
        "sleep(HOUR)",
        "threading.Event().wait(HOUR)",
        "with (changed := threading.Condition()): changed.wait_for(bool, timeout=HOUR)",
        "with suppress(queue.Empty): queue.Queue().get(True, HOUR)",
        "timer = threading.Timer(HOUR, bool); timer.start(); timer.join()",
        "end = time.monotonic() + HOUR\n    while time.monotonic() < end: pass",
    ],
)
def test_each_kind_of_wait_is_cut_short(waits):
    imports = (
        "import queue, threading, time\nfrom contextlib import suppress\nfrom time import sleep"
    )
    names = run_cell(f"{imports}\ndef answer():\n    {waits}", {"HOUR": HOUR})
    verdict = check(HURRIED, names["answer"])
    verdict.require()
    assert float(verdict.message) == (HOUR if "sleep" in waits else 0)
    assert names["sleep"] is time.sleep


def test_a_thread_that_was_there_before_keeps_the_true_clock():
    asked, told = queue.SimpleQueue(), queue.SimpleQueue()

    def tell_the_time():
        asked.get()
        told.put([time.time(), time.time()])

    def answer():
        asked.put("now")
        first, second = told.get()
        assert second - first < HOUR

    threading.Thread(target=tell_the_time, daemon=True).start()
    check(HURRIED, answer).require()


def test_everything_is_put_back_when_the_answer_never_ends():
    def answer():
        while True:
            time.sleep(1)

    before = replaceable()
    assert "still running" in check(HURRIED, answer, time_limit=0.1).message
    assert replaceable() == before
