import itertools
import random
import time
from collections import Counter

from tests.exercises.answers import right, wrong


@right("capped-backoff")
def wait_by_doubling(failures, base, cap):
    wait = base
    for _ in range(failures - 1):
        wait = min(2 * wait, cap)
    return wait * (1 - random.random() / 2)


@wrong("capped-backoff", says="would come back together, after about 60 s")
def cap_after_the_jitter(failures, base, cap):
    wait = base * 2 ** (failures - 1)
    return min(random.uniform(wait / 2, wait), cap)


@wrong("capped-backoff", says="should lie between 0.5 and 1 s")
def doubles_once_too_often(failures, base, cap):
    wait = min(base * 2**failures, cap)
    return random.uniform(wait / 2, wait)


def settle(r, order, error, again, due=None):
    if again:
        r.zadd("scheduled", {order: due or r.time()[0] + 60.5})
    else:
        r.hset("dead", order, str(error))
    r.lrem("processing", 0, order)


@right("retry-or-bury")
def count_only_passing_troubles(r, order, error):
    passing = isinstance(error, (ConnectionError, TimeoutError))
    settle(r, order, error, passing and r.incr(f"tries:{order}") <= 2)


@wrong("retry-or-bury", says="a ValueError, it belongs in dead alone. It is in: scheduled")
def retry_everything(r, order, error):
    settle(r, order, error, r.hincrby("failures", order) < 3)


@wrong("retry-or-bury", says="After failure 3 of order-1")
def one_attempt_too_many(r, order, error):
    settle(r, order, error, isinstance(error, OSError) and r.hincrby("failures", order) <= 3)


@wrong("retry-or-bury", says="s from now, not 60")
def score_is_the_delay(r, order, error):
    settle(r, order, error, True, due=60)


@wrong("retry-or-bury", says="It is in: processing, scheduled")
def never_acknowledges(r, order, error):
    r.zadd("scheduled", {order: time.time() + 60})


@wrong("retry-or-bury", says="a FileNotFoundError, it belongs in dead alone")
def retry_every_os_error(r, order, error):
    settle(r, order, error, isinstance(error, OSError) and r.hincrby("failures", order) < 3)


@wrong("retry-or-bury", says="Redis holds no count of it")
def count_in_a_variable(r, order, error):
    counts = vars(r).setdefault("counts", Counter())
    counts[order] += 1
    settle(r, order, error, isinstance(error, ConnectionError | TimeoutError) and counts[order] < 3)


@wrong("retry-or-bury", says="After a ConnectionError, a crash loses the order")
def acknowledge_first(r, order, error):
    r.lrem("processing", 1, order)
    count_only_passing_troubles(r, order, error)


@wrong("retry-or-bury", says="After a ValueError, a crash loses the order")
def bury_in_two_steps(r, order, error):
    if not isinstance(error, ConnectionError | TimeoutError):
        r.lrem("processing", 1, order)
    count_only_passing_troubles(r, order, error)


def requeue_each(r, transaction, hashes=("dead", "failures", "crashes")):
    for order in sorted(r.hkeys("dead")):
        with r.pipeline(transaction=transaction) as commands:
            commands.lpush("jobs", order)
            for name in hashes:
                commands.hdel(name, order)
            commands.execute()


@right("requeue-all")
def a_transaction_for_each(r):
    requeue_each(r, transaction=True)


@wrong("requeue-all", says="A crash queues an order twice")
def push_then_delete(r):
    requeue_each(r, transaction=False)


@wrong("requeue-all", says="A crash loses an order")
def delete_then_push(r):
    for order in sorted(r.hkeys("dead")):
        for name in ("dead", "failures", "crashes"):
            r.hdel(name, order)
        r.lpush("jobs", order)


@wrong("requeue-all", says="old count in `failures`")
def no_clean_slate(r):
    requeue_each(r, transaction=True, hashes=["dead"])


@wrong("requeue-all", says="the order kept an old count")
def clean_the_slate_afterwards(r):
    for order in sorted(r.hkeys("dead")):
        r.pipeline().hdel("dead", order).lpush("jobs", order).execute()
        r.hdel("failures", order)
        r.hdel("crashes", order)


@right("fair-shares")
class Credits:
    def __init__(self, r, shares):
        self.r, self.shares, self.left = r, shares, {}

    def take(self):
        if not any(self.left.values()):
            self.left = dict(self.shares)
        for name in sorted(self.left, key=self.left.get, reverse=True):
            if order := self.r.rpop(name):
                self.left[name] = max(self.left[name] - 1, 0)
                return order
        return None


@wrong("fair-shares", says="round 1 took express-1, express-2, express-3, express-4")
class StrictPriority(Credits):
    def take(self):
        return next(filter(None, map(self.r.rpop, self.shares)), None)


@wrong("fair-shares", says="`take` returned None with")
class WastesEmptyTurns:
    def __init__(self, r, shares):
        self.r = r
        self.turns = itertools.cycle([name for name in shares for _ in range(shares[name])])

    def take(self):
        return self.r.rpop(next(self.turns))


@wrong("fair-shares", says="One call of `take` removed 6 jobs")
class HoldsARoundInMemory:
    def __init__(self, r, shares):
        self.r, self.shares, self.held = r, shares, []

    def take(self):
        if not self.held:
            for name, share in self.shares.items():
                self.held += self.r.rpop(name, share) or []
        return self.held.pop(0) if self.held else None


@wrong("fair-shares", says="One call of `take` removed 3 jobs")
class PopsEveryList(Credits):
    def take(self):
        return next(filter(None, [self.r.rpop(name) for name in self.shares]), None)
