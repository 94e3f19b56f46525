"""What actors share outside Redis gets its true verdict, or none: caches, iterators and files."""

import asyncio
import functools
import io
import itertools
import logging.handlers
import os
import shutil
import sqlite3
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import redis.asyncio

from mqlearn.lab import crash_test, race_test
from tests.lab.testers.race_actors import both
from tests.lab.testers.test_anybodys_code import NOWHERE, verdict

pytestmark = pytest.mark.usefixtures("no_thread_left")


def fill(r, cache):
    cache["price"] = r.get("price")


def fill_unless_changed(r, cache):
    changes, price = cache.get("changes"), r.get("price")
    if cache.get("changes") == changes:
        cache["price"] = price


def raise_the_price(r, cache):
    r.set("price", "2")
    cache.clear()
    cache["changes"] = 1


@pytest.mark.parametrize(("reader", "truth"), [(fill, "unsafe"), (fill_unless_changed, "safe")])
@pytest.mark.parametrize("faults", [[], ["crash"]])
def test_a_cache_can_change_while_a_reply_is_on_its_way(reader, truth, faults):
    cache = {}
    actors = {"till": lambda r: reader(r, cache), "office": lambda r: raise_the_price(r, cache)}

    def is_fresh(r, results):
        return "office" not in results or cache.get("price", "2") == "2"

    options = {"setup": lambda r: r.set("price", "1"), "expect": is_fresh, "faults": faults}
    assert verdict(actors, **options) == truth
    if run := race_test(actors, **options).shortest_failure:
        assert "till waits for the reply" in run.order
        assert ("till", "gets its reply only now") in run.story


def test_so_can_one_that_is_filled_from_the_database():
    cache = {}

    def read(r, db):
        cache["price"] = db.execute("SELECT price FROM prices").fetchone()

    def write(r, db):
        db.executescript("UPDATE prices SET price = 2")
        cache.clear()

    schema = "CREATE TABLE prices (price); INSERT INTO prices VALUES (1)"
    options = {"schema": schema, "expect": lambda r, _: cache.get("price") != (1,)}
    assert verdict({"till": read, "office": write}, **options) == "unsafe"


def in_threads(r):
    cache = {}
    with ThreadPoolExecutor(2) as pool:
        pool.submit(fill, r, cache)
        pool.submit(raise_the_price, r, cache)
    return cache.get("price")


SHARED = {}


def in_tasks(r):
    async def read(r):
        SHARED["price"] = await r.get("price")

    async def write(r):
        await r.set("price", "2")
        SHARED.clear()

    async def main(r):
        await asyncio.gather(read(r), write(r))

    asyncio.run(main(redis.asyncio.from_url(NOWHERE, decode_responses=True)))
    return SHARED.get("price")


@pytest.mark.parametrize("program", [in_threads, in_tasks])
def test_so_can_one_that_threads_or_tasks_share(program):
    options = {"setup": lambda r: r.set("price", "1"), "expect": lambda r, got: got["shop"] != "1"}
    assert verdict({"shop": program}, **options) == "unsafe"


def test_tasks_may_share_one_call_in_a_thread():
    async def load_once(r):
        loading = asyncio.create_task(asyncio.to_thread(r.incr, "sold"))
        return await asyncio.gather(loading, loading)

    assert verdict(lambda r: asyncio.run(load_once(r))) == "safe"


class Customer(logging.Filter):
    id = None


LOG = logging.Logger("shop")
LOG.addFilter(Customer())
BUFFER = io.StringIO()


@pytest.mark.parametrize(
    ("keep", "recall"),
    [
        (lambda id: os.environ.update(CUSTOMER=id), lambda: os.environ.get("CUSTOMER")),
        (lambda id: BUFFER.write(id), lambda: BUFFER.getvalue()[-1:]),
        (lambda id: setattr(LOG.filters[0], "id", id), lambda: LOG.filters[0].id),
    ],
)
def test_state_inside_the_standard_library_is_raced_and_put_back(keep, recall):
    def serve(id):
        return lambda r: (r.ping(), keep(id), r.ping(), recall())[-1] == id

    actors = {"till": serve("a"), "office": serve("b")}
    assert verdict(actors, expect=lambda r, results: all(results.values())) == "unsafe"
    assert not recall()


def test_each_run_starts_a_count_afresh_and_the_test_leaves_it_so():
    ids = itertools.count(1, 2)
    take = lambda r: r.sadd("ids", next(ids))  # noqa: E731
    assert verdict(take, expect=lambda r, _: r.smembers("ids") == {"1", "3"}) == "safe"
    assert next(ids) == 1


def test_a_crash_starts_a_count_afresh():
    ids = itertools.count()

    def step(r, handle):
        if (job := r.lindex("jobs", -1)) and r.sadd("claimed", next(ids)):
            handle(job)
        return r.rpop("jobs")

    report = crash_test(lambda r, job: r.lpush("jobs", job), step)
    between_jobs = (run for run in report.runs if run.crashes == ("after RPOP returned order-1",))
    assert next(between_jobs).lost == ["order-2"]


def numbers():
    yield from range(9)


ITERATORS = {
    "list_iterator": lambda: iter([0, 1, 2]),
    "generator": numbers,
    "map": lambda: map(int, "012"),
    "cycle": lambda: itertools.cycle([0, 1, 2]),
}


@pytest.mark.parametrize("kind", ITERATORS)
def test_an_iterator_gets_a_verdict_only_if_setup_makes_it(kind):
    state = {"tickets": ITERATORS[kind]()}

    def renew(r):
        state["tickets"] = ITERATORS[kind]()

    def take(r):
        return next(state["tickets"]), r.ping()

    def differ(r, got):
        return got["till"] != got["office"]

    assert f"a `{kind}` object from before the test" in verdict(take, expect=differ)
    assert verdict(take, setup=renew, expect=differ) == "safe"
    assert verdict(take, setup=renew, expect=lambda r, got: got["till"][0] == 0) == "unsafe"


@pytest.mark.parametrize("hold", [lambda c: c.__next__, lambda c: functools.partial(next, c)])
def test_a_count_that_cannot_be_replaced_gets_no_verdict(hold):
    new_id = hold(itertools.count())
    assert "`count` object" in race_test(both(lambda r: r.sadd("ids", new_id()))).problem


def sql(statement):
    db = sqlite3.connect("state", isolation_level=None)
    db.execute(statement)
    db.close()


def renamed():
    Path("draft").write_text("x")
    os.replace("draft", "state")


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (lambda: Path("state").write_text("x"), lambda: Path("state").read_text()),
        (lambda: open("state", "a").close(), lambda: os.path.getsize("state")),
        (lambda: Path("state").unlink(), lambda: Path("state").exists()),
        (lambda: os.close(os.open("state", os.O_WRONLY)), lambda: open("state").close()),
        (renamed, lambda: Path("state").read_bytes()),
        (lambda: sql("CREATE TABLE IF NOT EXISTS t (a)"), lambda: sql("SELECT 1")),
    ],
)
def test_a_file_that_actors_share_gets_no_verdict(write, read):
    actors = {"till": lambda r: (r.ping(), read()), "office": lambda r: (r.ping(), write())}
    report = race_test(actors, setup=lambda r: Path("state").write_text(""))
    assert "it keeps state in the file state" in report.problem


def test_nor_does_a_folder_that_serves_as_a_lock():
    def take(r):
        if not os.path.exists("taken"):
            r.incr("sold")
            os.makedirs("taken", exist_ok=True)

    assert "it keeps state in the file taken" in race_test(both(take)).problem


def test_a_log_a_setting_and_a_scratch_file_do_not_cost_the_verdict():
    def sell(r):
        handler = logging.handlers.RotatingFileHandler("rotating.log", maxBytes=10_000)
        handler.emit(logging.makeLogRecord({"msg": "sold"}))
        handler.close()
        with open("sales.log", "a") as log, tempfile.NamedTemporaryFile() as scratch:
            print("sold", os.stat(scratch.name), file=log)
        with tempfile.TemporaryFile(), tempfile.TemporaryDirectory() as folder:
            Path(folder, "draft").write_text("")
        Path(folder := tempfile.mkdtemp(), "draft").write_text("")
        shutil.rmtree(folder)
        os.makedirs(".", exist_ok=True)
        r.incr("sold", int(Path("amount").read_text()))

    assert verdict(sell, setup=lambda r: Path("amount").write_text("1")) == "safe"
