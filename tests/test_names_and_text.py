"""In both queues and in routes, a user's text stays text and a clash of names is noticed."""

import functools
import logging
import warnings

import pytest

from mqlearn import JobFailed, Retry, basic, reliable
from mqlearn.routing import Router

NASTY = "a\x1b[2J\x9b\u202e\nERROR forged"
both_queues = pytest.mark.parametrize("queue", [basic, reliable], ids=["basic", "reliable"])


def assert_is_text(text):
    assert "\\x1b" in text
    assert text.replace("\n", "").isprintable()
    assert "\nERROR forged" not in text


def fail(*args):
    raise ValueError(NASTY)


def test_the_reliable_queues_logs_reprs_and_errors(r, caplog):
    caplog.set_level(logging.DEBUG, "mqlearn")
    broker = reliable.Broker(r, NASTY)
    client, worker = reliable.Client(broker), reliable.Worker(broker, id=NASTY)
    worker.task(fail, name=NASTY, retry=Retry(attempts=2, base=0))
    job = client.options(job_id=NASTY).send(NASTY)
    with worker, pytest.raises(JobFailed) as caught:
        job.result(60)
    assert caught.value.error == f"ValueError: {NASTY}"
    assert len(caplog.messages) >= 4
    assert_is_text("\n".join(caplog.messages))
    for text in (str(caught.value), *map(repr, [broker, client, worker, job, broker.dead()])):
        assert_is_text(text)


def test_the_basic_queues_log(r, caplog):
    worker = basic.Worker(basic.Broker(r), id=NASTY)
    worker.task(fail, name=NASTY)
    basic.Client(basic.Broker(r)).send(NASTY)
    worker.drain()
    assert_is_text(caplog.messages[0])


def test_a_route_and_its_report():
    router = Router()
    assert_is_text(repr(router.route(NASTY).source([1]).sink(fail)))
    assert_is_text(repr(router.run()))


def charge_in(module):
    namespace = {"__name__": module}
    exec("def charge(): pass", namespace)
    return namespace["charge"]


@both_queues
@pytest.mark.parametrize("wrap", [lambda f: f, functools.partial], ids=["function", "partial"])
def test_two_modules_that_use_one_name_get_a_warning(r, queue, wrap):
    worker = queue.Worker(queue.Broker(r))
    worker.task(wrap(charge_in("cards")), name="charge")
    with pytest.warns(UserWarning, match="'charge' of batteries replaces .* from cards") as seen:
        worker.task(name="charge")(wrap(charge_in("batteries")))
    assert seen[0].filename == __file__


@both_queues
def test_a_cell_that_is_run_again_is_quiet(r, queue):
    worker = queue.Worker(queue.Broker(r))
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        worker.task(charge_in("__main__"))
        worker.task(charge_in("__main__"))
    assert seen == []
