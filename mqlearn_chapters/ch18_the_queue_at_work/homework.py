"""Chapter 18's homework: a test for a rate limiter, judged by the limiters that it tells apart."""

from collections.abc import Callable
from typing import Any

import redis

from mqlearn.connection import RedisClient
from mqlearn.exercises import Exercise, Run
from mqlearn.exercises.kit import TESTER_TIME_LIMIT
from mqlearn_chapters.ch18_the_queue_at_work.exercises import URL

Count = Callable[[RedisClient, str], int]  # counts a user's call, and says which one it was
_SCRIPT = """
local calls = redis.call('INCR', KEYS[1])
if calls == 1 then redis.call('EXPIRE', KEYS[1], 60) end
return calls
"""


def _in_a_transaction(r: RedisClient, user: str, window: float | None = 60) -> int:
    milliseconds = window and round(1000 * window)
    return int(r.pipeline().set(user, 0, nx=True, px=milliseconds).incr(user).execute()[1])


def _expires_in_a_second_command(r: RedisClient, user: str) -> int:
    if (calls := int(r.incr(user))) == 1:
        r.expire(user, 60)
    return calls


def _reads_first(r: RedisClient, user: str) -> int:
    calls = int(r.get(user) or 0) + 1
    _in_a_transaction(r, user)
    return calls


def _starts_the_count_in_two_commands(r: RedisClient, user: str) -> int:
    if not r.exists(user):
        r.set(user, 0, ex=60)
    return _in_a_transaction(r, user)


def _counts_first(r: RedisClient, user: str) -> int:
    _in_a_transaction(r, user)
    return int(r.get(user))


_RIGHT: dict[str, Count] = {
    "counts in a script": lambda r, user: r.eval(_SCRIPT, 1, f"calls:{user}"),
    "has a window of 59.2 s": lambda r, user: _in_a_transaction(r, user, 59.2),
    "has a window of 60.8 s": lambda r, user: _in_a_transaction(r, user, 60.8),
}
_BROKEN: dict[str, Count] = {
    "allows three calls": lambda r, user: _in_a_transaction(r, user) - 1,
    "allows only one call": lambda r, user: _in_a_transaction(r, user) + 1,
    "has one count for all users": lambda r, user: _in_a_transaction(r, "calls"),
    "has one window for all users": (
        lambda r, user: (
            r.pipeline().hincrby("calls", user).expire("calls", 60, nx=True).execute()[0]
        )
    ),
    "never lets a user in again": lambda r, user: _in_a_transaction(r, user, None),
    "has a window of 58 s": lambda r, user: _in_a_transaction(r, user, 58),
    "has a window of 62 s": lambda r, user: _in_a_transaction(r, user, 62),
    "starts the 60 s again at each call": (
        lambda r, user: r.pipeline().incr(user).expire(user, 60).execute()[0]
    ),
    "reads the count and then adds to it, so two servers can both take the last call": _reads_first,
    "adds to the count and then reads it, so two servers can both be refused": _counts_first,
    "can set the count back to 0, if two servers both find none": _starts_the_count_in_two_commands,
    "shuts a user out if it crashes between INCR and EXPIRE": _expires_in_a_second_command,
}


def _limiter(count: Count) -> Callable[[str], bool]:
    r = redis.from_url(URL)
    return lambda user: count(r, user) <= 2


def judge(answer: Any, run: Run) -> str:
    for is_right, limiters in (True, _RIGHT), (False, _BROKEN):
        for what, count in limiters.items():
            try:
                verdict = answer(_limiter(count))
            except redis.ConnectionError:
                verdict = None
                run.expect(False, "It called `allow` outside a tester, where there is no Redis.")
            run.expect(
                isinstance(verdict, bool), f"It should return True or False, not {verdict!r}."
            )
            did = "rejected a right" if is_right else "accepted a broken"
            run.expect(verdict == is_right, f"Your test {did} limiter, which {what}.")
    return (
        f"It accepted the {len(_RIGHT)} right limiters, and caught the {len(_BROKEN)} broken ones."
    )


HOMEWORK = Exercise(
    "test-a-limiter",
    judge,
    hint="Write three small tests, and return whether all are safe. One actor alone can check the "
    "counts and the clock. Two actors with two calls each can check the races. For a crash, let "
    "`expect` sleep and then call `allow`.",
    time_limit=TESTER_TIME_LIMIT,
)
