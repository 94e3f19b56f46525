import hashlib
import sqlite3
import uuid

from tests.exercises.answers import right, wrong


@right("take-stock-once")
def take_stock_and_roll_back_a_repeat(r, order, connection):
    connection.execute("UPDATE stock SET units = units - 1")
    try:
        connection.execute("INSERT INTO done VALUES (?)", (order + "/stock",))
        connection.commit()
    except sqlite3.IntegrityError:
        connection.rollback()


@wrong("take-stock-once", says="order-3 was charged first, and then it took no stock")
def take_stock_with_the_key_of_charge(r, job, db):
    with db:
        if db.execute("INSERT OR IGNORE INTO done VALUES (?)", [job]).rowcount:
            db.execute("UPDATE stock SET units = units - 1")


@wrong("take-stock-once", says="crashed after the SQLite commit; order-1 never took effect")
def take_stock_in_two_transactions(r, job, db):
    with db:
        new = db.execute("INSERT OR IGNORE INTO done VALUES (?)", [f"stock:{job}"]).rowcount
    if new:
        with db:
            db.execute("UPDATE stock SET units = units - 1")


@right("stable-key")
def pay_with_a_hash(bank, job):
    bank(hashlib.sha256(job.encode()).hexdigest(), job)


@wrong("stable-key", says="took effect twice")
def pay_with_a_new_key_each_time(bank, job):
    bank(key=uuid.uuid4().hex, order=job)


@wrong("stable-key", says="with no crash at all, order-2 never took effect")
def pay_with_one_key_for_all(bank, job):
    bank(key="charge", order=job)


KEYS = {}


@wrong("stable-key", says="A crash wipes the worker's variables")
def pay_with_a_remembered_key(bank, job):
    bank(key=KEYS.setdefault(job, uuid.uuid4().hex), order=job)


@wrong("stable-key", says="differs from one Python process to the next")
def pay_with_the_built_in_hash(bank, job):
    bank(key=hash(job), order=job)


@right("batch-relay")
def relay_up_to_the_last_id(r, db):
    rows = list(db.execute("SELECT id, job FROM outbox ORDER BY id"))
    if rows:
        r.lpush("jobs", *(row[1] for row in rows))
        db.execute("DELETE FROM outbox WHERE id <= ?", (rows[-1][0],))
        db.commit()


@right("batch-relay")
def relay_inside_the_transaction(r, db):
    with db:
        db.execute("BEGIN IMMEDIATE")
        jobs = [job for (job,) in db.execute("SELECT job FROM outbox ORDER BY id")]
        db.execute("DELETE FROM outbox")
        if jobs:
            r.lpush("jobs", *jobs)


@wrong("batch-relay", says="crashed in recover, after the SQLite commit; nobody ran order-1")
def relay_that_deletes_first(r, db):
    rows = db.execute("SELECT id, job FROM outbox ORDER BY id").fetchall()
    if rows:
        with db:
            db.execute("DELETE FROM outbox")
        r.lpush("jobs", *[job for _, job in rows])


@wrong("batch-relay", says="After two calls, workers get order-1, order-2.")
def relay_that_deletes_everything(r, db):
    rows = db.execute("SELECT id, job FROM outbox ORDER BY id").fetchall()
    if rows:
        r.lpush("jobs", *[job for _, job in rows])
        with db:
            db.execute("DELETE FROM outbox")


@wrong("batch-relay", says="without committing")
def relay_that_never_commits(r, db):
    for row_id, job in db.execute("SELECT id, job FROM outbox ORDER BY id").fetchall():
        r.lpush("jobs", job)
        db.execute("DELETE FROM outbox WHERE id = ?", [row_id])


@right("double-click")
def checkout_that_catches_the_clash(r, order, db):
    try:
        with db:
            db.execute("INSERT INTO outbox (job) VALUES (?)", [order])
            db.execute("INSERT INTO orders VALUES (?)", [order])
    except sqlite3.IntegrityError:
        pass


@wrong("double-click", says="Workers get order-1, order-2, order-1")
def checkout_that_always_queues(r, job, db):
    with db:
        db.execute("INSERT OR IGNORE INTO orders VALUES (?)", [job])
        db.execute("INSERT INTO outbox (job) VALUES (?)", [job])


@wrong("double-click", says="crashed in send, after LPUSH of order-1; it never took effect")
def checkout_that_pushes_inside_the_transaction(r, job, db):
    with db:
        if db.execute("INSERT OR IGNORE INTO orders VALUES (?)", [job]).rowcount:
            r.lpush("jobs", job)
