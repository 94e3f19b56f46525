"""Workers that cannot be tested get a clear verdict, and bad arguments a clear error."""

import itertools
import sys
import time
from unittest.mock import Mock

import pytest

from mqlearn.connection import fresh_fakeredis
from mqlearn.lab import crash_test
from tests.lab.testers import crash_workers as known

pytestmark = pytest.mark.usefixtures("no_thread_left")


def divides_by_zero(r, handle):
    return 1 / 0


def spins(r, handle):
    while True:
        pass


def polls_for_ever(r, handle):
    while True:
        known.pop_then_handle(r, handle)
        time.sleep(1)


def only_peeks(r, handle):
    handle(r.lindex("orders", -1))
    return True


def handles_the_whole_reply(r, handle):
    handle(r.brpop("orders", 1))


def trips_over_a_stranded_job(r, handle):
    assert not r.llen("processing"), "left over"
    return known.move_handle_ack(r, handle)


@pytest.mark.parametrize(
    ("step", "says"),
    [
        (divides_by_zero, "step raised ZeroDivisionError: division by zero, at `return 1 / 0`"),
        (lambda r, handle: sys.exit(), "step raised SystemExit"),
        (lambda r, handle: r.get("orders"), "WRONGTYPE"),
        (lambda r, handle: r.bzpopmin("orders", 1), "WRONGTYPE"),
        (lambda r: None, "takes 1 positional argument but 2 were given"),
        (only_peeks, "step never emptied the queue"),
        (lambda r, handle: True, "step never emptied the queue"),
        (lambda r, handle: None, "with no crash at all, nobody ran order-1"),
        (handles_the_whole_reply, "called handle(('orders', 'order-1'))"),
        (trips_over_a_stranded_job, "returned order-1; step raised AssertionError: left over"),
    ],
)
def test_a_broken_step_gets_the_verdict_none_and_a_reason(step, says):
    report = crash_test(known.send, step)
    assert report.guarantee == "none"
    assert says in report.problem
    assert says in str(report)
    assert len(str(report).splitlines()) < 40
    assert report.plot()._repr_mimebundle_()["image/png"]


@pytest.mark.parametrize("step", [spins, polls_for_ever])
def test_a_step_that_never_ends_is_stopped(step):
    report = crash_test(known.send, step, time_limit=0.5)
    assert report.guarantee == "none"
    assert "step never ended" in report.problem
    assert f"in {step.__name__}" in report.problem or "in pop_then_handle" in report.problem


def test_one_stall_is_not_taken_for_an_endless_loop():
    calls = Mock()  # the tester does not look inside, so no run sets it back

    def step(r, handle):
        if calls() and calls.call_count == 11:
            spins(r, handle)
        return known.pop_then_handle(r, handle)

    report = crash_test(known.send, step, time_limit=2)
    assert report == crash_test(known.send, known.pop_then_handle)


def test_a_forgotten_commit_is_pointed_out():
    report = crash_test(
        known.send,
        known.pop_then_handle,
        schema="CREATE TABLE charges (job TEXT)",
        handler=lambda r, job, db: db.execute("INSERT INTO charges VALUES (?)", [job]),
        effects=lambda r, db: db.execute("SELECT job FROM charges"),
    )
    assert "never committed" in str(report)


def test_a_recover_that_blocks_for_ever():
    report = crash_test(known.send, known.pop_then_handle, lambda r: r.brpop("processing"))
    assert "recover never ended" in report.problem


def test_state_in_a_file_is_named_as_the_cause(tmp_path):
    def step(r, handle):
        def once(job):
            if not (tmp_path / job).exists():
                handle(job)
                (tmp_path / job).touch()

        return known.pop_then_handle(r, once)

    assert "a file, a cache or another Redis client" in crash_test(known.send, step).problem


def test_a_worker_that_uses_another_redis_is_told_so():
    r = fresh_fakeredis()
    report = crash_test(
        lambda _, job: known.send(r, job), lambda _, handle: known.pop_then_handle(r, handle)
    )
    assert "it uses another fakeredis than the `r` that it is given" in report.problem
    assert r.keys() == []


def test_a_worker_that_uses_no_redis_is_told_so():
    jobs = []
    report = crash_test(lambda _, job: jobs.append(job), lambda _, handle: None)
    assert "step sent no command to the `r` that it was given" in report.problem


def test_effects_that_are_not_a_list_of_jobs():
    report = crash_test(known.send, known.pop_then_handle, effects=lambda r: 2)
    assert "effects must return a list of jobs, not 2" in report.problem


def test_a_step_that_forgets_to_return_is_understood():
    def step(r, handle):
        known.pop_then_handle(r, handle)

    assert crash_test(known.send, step, jobs=list("abc")).guarantee == "at-most-once"


async def a_coroutine(r, handle):
    pass


@pytest.mark.parametrize(
    ("options", "error", "says"),
    [
        ({"step": None}, TypeError, "step must be a function"),
        ({"step": a_coroutine}, TypeError, "async def"),
        ({"recover": 3}, TypeError, "recover must be a function"),
        ({"jobs": "order-1"}, TypeError, "list of names"),
        ({"jobs": [1]}, TypeError, "must be a string"),
        ({"jobs": []}, ValueError, "1 to 10"),
        ({"jobs": ["a", "a"]}, ValueError, "all different"),
        ({"jobs": map(str, itertools.count())}, ValueError, "1 to 10"),
        ({"downtime": -1}, ValueError, "downtime"),
        ({"downtime": float("nan")}, ValueError, "downtime"),
        ({"downtime": "60"}, TypeError, "downtime"),
        ({"time_limit": 0}, ValueError, "time_limit"),
        ({"schema": "CREATE TABEL t"}, ValueError, "schema"),
        ({"handler": known.charge_once}, TypeError, "handler takes `db`, so pass a schema"),
    ],
)
def test_a_bad_argument_is_refused_by_name(options, error, says):
    with pytest.raises(error, match=says):
        crash_test(**known.worker(known.pop_then_handle) | options)
