"""Chapter 9's homework: forget the idempotency keys that are no longer needed."""

import sqlite3
import time
from collections.abc import Callable
from contextlib import closing
from itertools import pairwise
from typing import Any

from mqlearn.connection import RedisClient
from mqlearn.exercises import Exercise, Run
from mqlearn.exercises.kit import (
    AWKWARD_JOBS,
    TESTER_TIME_LIMIT,
    ack_step,
    crash_report,
    expect_no_race,
    listed,
    send,
)
from mqlearn.lab._testers.crash.run import CrashRun

Database = sqlite3.Connection

_SCHEMA = """
CREATE TABLE charges (order_id TEXT);
CREATE TABLE done (key TEXT PRIMARY KEY, at REAL);
"""
_HOUR, _DAY = 3600, 86400
_PLACES = ("jobs", "processing", "scheduled", "dead")


def _charges(r: RedisClient, db: Database) -> list[str]:
    return [job for (job,) in db.execute("SELECT order_id FROM charges")]


def _put(r: RedisClient, place: str, job: str) -> None:
    if place == "dead":
        r.hset(place, job, "the bank timed out")
    elif place == "scheduled":
        r.zadd(place, {job: 1000})
    else:
        r.lpush(place, job)


def _held(r: RedisClient) -> list[Any]:
    lists = r.lrange("jobs", 0, -1), r.lrange("processing", 0, -1)
    return [*lists, r.zrange("scheduled", 0, -1, withscores=True), r.hgetall("dead")]


def _expect_forgotten(answer: Any, run: Run, keep: float, now: float, **held: list[str]) -> None:
    """Some jobs are just old enough, and some are not. Those in `held` are old, but in Redis."""
    r, old = run.r, now - keep - 0.25
    places = {job: place for place, jobs in held.items() for job in jobs}
    gone = ["order-1", "o'neill-1", *(f"gone-{number}" for number in range(120))]
    times = dict.fromkeys([*gone, *places], old) | {"order-2": now - keep, "order-3": now}
    r.flushall()
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(_SCHEMA)
        ledger = answer(r, db, keep)

        def call(method: str, *args: object) -> None:
            getattr(ledger, method)(*args)
            run.expect(not db.in_transaction, f"`{method}` returned without committing.")

        for job, at in [*times.items(), *((job, now) for job in times)]:
            call("charge", job, at)
            count = _charges(r, db).count(job)
            run.expect(count == 1, f"After `charge({job!r}, {at})`, it had {count} charges, not 1.")
        for job, place in places.items():
            _put(r, place, job)
        before = _held(r)
        call("forget", now)
        run.expect(_held(r) == before, "`forget` changed the jobs in Redis.")
        run.expect(sorted(_charges(r, db)) == sorted(times), "`forget` changed `charges`.")
        for job, at in times.items():
            call("charge", job, now)
            where = f"in `{places[job]}`" if job in places else "nowhere in Redis"
            run.expect(
                _charges(r, db).count(job) == (2 if job in gone else 1),
                f"With keep={keep}, {job} was charged at {at}, came again at {now}, and was "
                f"{where}. After `forget({now})`, it was {'still' if job in gone else 'not'} "
                "remembered.",
            )
        r.flushall()
        call("forget", now)
        (left,) = db.execute("SELECT count(*) FROM done").fetchone()
        run.expect(
            left == len(times) - len(places),
            f"Redis was emptied. {len(places)} keys were old, and {len(times) - len(places)} were "
            f"not. After one more `forget`, `done` had {left} rows.",
        )


def _harm_of_staying_down(answer: Any, run: Run, hours: float) -> CrashRun | None:
    def restart(r: RedisClient, db: Database) -> None:
        answer(r, db, _DAY).forget(time.time())
        r.lmove("processing", "jobs", "LEFT", "RIGHT")

    report = crash_report(
        run,
        send,
        ack_step,
        restart,
        jobs=["order-1"],
        schema=_SCHEMA,
        handler=lambda r, job, db: answer(r, db, _DAY).charge(job, time.time()),
        effects=_charges,
        downtime=hours * _HOUR,
    )
    return report.shortest_loss or report.shortest_duplicate


def _survive_crashes(answer: Any, run: Run) -> None:
    if failing := _harm_of_staying_down(answer, run, 12.1):
        why = "At 11.9 hours all is well: it takes two crashes to make a key a day old. "
        if _harm_of_staying_down(answer, run, 11.9):
            why = ""
        run.expect(
            False,
            "`keep` was a day. The worker called `forget` whenever it started, and stayed down for "
            f"12.1 hours after each crash. {why}Your shortest failing run:\n{failing!r}",
        )


def _mover(*route: str) -> Callable[..., None]:
    def move(r: RedisClient, ledger: Any) -> None:
        for source, place in pairwise(route):
            transaction = r.pipeline().delete(source)
            _put(transaction, place, "order-1")
            transaction.execute()

    return move


def _race(answer: Any, run: Run, scene: str, place: str, **workers: Callable[..., None]) -> None:
    """order-1 was charged long ago, and is in `place`, if any. Its key is needed at the end."""

    def setup(r: RedisClient, db: Database) -> None:
        answer(r, db, 10).charge("order-1", 0)
        if place:
            _put(r, place, "order-1")

    def actor(work: Callable[..., None]) -> Callable[[RedisClient, Database], None]:
        def act(r: RedisClient, db: Database) -> None:
            try:
                work(r, answer(r, db, 10))
            except (sqlite3.IntegrityError, sqlite3.OperationalError):
                db.rollback()  # SQLite may turn away the loser of a race, who can try again

        return act

    def the_keys_hold(r: RedisClient, results: dict[str, Any], db: Database) -> None:
        for job in ("order-1", "order-2"):
            answer(r, db, 10).charge(job, 100)
        charged = sorted(_charges(r, db))
        assert charged.count("order-1") <= (1 if place else 2) and charged.count("order-2") == 1, (
            f"once order-1 and order-2 are delivered again, `charges` holds {listed(charged)}."
        )

    actors = {name: actor(work) for name, work in workers.items()}
    expect_no_race(run, actors, scene, schema=_SCHEMA, setup=setup, expect=the_keys_hold)


def judge(answer: Any, run: Run) -> str:
    def charge(r: RedisClient, ledger: Any) -> None:
        ledger.charge("order-2", 100)

    def forget(r: RedisClient, ledger: Any) -> None:
        ledger.forget(100)

    def forget_and_charge(r: RedisClient, ledger: Any) -> None:
        ledger.forget(100)
        ledger.charge("order-1", 100)

    _expect_forgotten(answer, run, keep=60, now=100.5)
    _survive_crashes(answer, run)
    held = {place: [f"order-1{n}", f"{place}:o'neill"] for n, place in enumerate(_PLACES)}
    held["jobs"] += [*AWKWARD_JOBS, *(f"order-{number}" for number in range(100, 220))]
    _expect_forgotten(answer, run, 7 * _DAY, 1_700_000_000.5, **held)
    _race(answer, run, "Two workers had order-2.", "jobs", till=charge, office=charge)
    scene = "The key of order-1 was old. The till called `forget`, while the office"
    for place in ("jobs", "scheduled", "dead"):
        office = _mover("jobs", "processing", place, "processing" if place == "jobs" else "jobs")
        _race(answer, run, f"{scene} moved that job about.", "jobs", till=forget, office=office)
    scene += " did so too, and then charged order-1 anew, which makes a new key."
    _race(answer, run, scene, "", till=forget, office=forget_and_charge)
    return "Old keys went, but never one whose job could still come back from Redis."


HOMEWORK = Exercise(
    "forget-old-keys",
    judge,
    hint="A job can move between two of your reads, so read all four places in one transaction: "
    "`execute()` returns a list of the replies. A key can change between a `SELECT` and a "
    "`DELETE` too, so let the `DELETE` test its age, with `WHERE key = ? AND at < ?`.",
    time_limit=TESTER_TIME_LIMIT + TESTER_TIME_LIMIT,
)
