"""Chapter 14's puzzles: programs to break, and the judge of an order of moves.

The programs are copies of the chapter's cells, and a test keeps them the same.
"""

import time
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from mqlearn.connection import RedisClient
from mqlearn.exercises import Run
from mqlearn.exercises.kit import listed
from mqlearn.lab._testers.race.tester import race_replay

STOCK = 10
LEASE = 30
RELEASE = """
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
return redis.call('DEL', KEYS[1])
"""
FENCE = """
local highest = tonumber(redis.call('GET', KEYS[1]) or 0)
if tonumber(ARGV[1]) < highest then return false end
redis.call('SET', KEYS[1], ARGV[1])
"""


def fill_shelf(r: RedisClient) -> None:
    r.set("teapots", STOCK)


def count_is_right(r: Any, results: dict[str, bool]) -> None:
    sold, left = sum(results.values()), int(r.get("teapots"))
    assert left == STOCK - sold, f"{sold} of {STOCK} teapots sold, but Redis says {left} are left"


def reserve_and_check(r: RedisClient, order: str) -> Any:
    if r.get("reserved") is not None:
        return False
    r.set("reserved", order)
    return r.get("reserved") == order


def one_winner(r: RedisClient, results: dict[str, bool]) -> None:
    assert sum(results.values()) == 1, "both customers were promised the teapot"


def acquire(r: RedisClient) -> str:
    owner = uuid.uuid4().hex
    while not r.set("lock", owner, nx=True, ex=LEASE):
        time.sleep(1)
    return owner


def release(r: RedisClient, owner: str) -> None:
    r.register_script(RELEASE)(keys=["lock"], args=[owner])


def sell_after_a_last_look(r: Any) -> Any:
    owner = acquire(r)
    left = int(r.get("teapots"))
    still_mine = r.get("lock") == owner
    if still_mine:
        r.set("teapots", left - 1)
    release(r, owner)
    return still_mine


def fenced_set(r: RedisClient, token: int, left: int) -> bool:
    script = FENCE + "return redis.call('SET', KEYS[2], ARGV[2])"
    return bool(r.register_script(script)(keys=["fence", "teapots"], args=[token, left]))


def sell_half_fenced(r: Any) -> bool:
    owner = acquire(r)
    token = r.incr("tokens")
    left = int(r.get("teapots"))
    sold = fenced_set(r, token, left - 1)
    release(r, owner)
    return sold


@dataclass(frozen=True)
class Puzzle:
    """`lesson` is what the learner is told on breaking it."""

    actors: Mapping[str, Callable[..., object]]
    expect: Callable[..., object]
    lesson: str
    setup: Callable[..., object] | None = None
    may_freeze: bool = False

    def judge(self, answer: Any, run: Run) -> str:
        moves = answer()
        run.expect(
            isinstance(moves, list | tuple),
            f'It should return a list of moves, such as ["till", "office"], and not {moves!r}.',
        )
        # Other faults would break the count too, but not through the flaw that is to be found.
        allowed = [*self.actors, *(["freeze"] if self.may_freeze else [])]
        for move in moves:
            run.expect(
                str(move).strip().lower() in allowed,
                f"{move!r} is not a move in this puzzle. Its moves are {listed(allowed)}.",
            )
        played = race_replay(
            self.actors, moves, setup=self.setup, expect=self.expect, downtime=2 * LEASE
        )
        run.show(played.plot(f"Your order: {played.summary}"))
        run.expect(not played.problem, f"Your order cannot be played: {played!r}")
        early = len(moves) < len(played.order)
        then = " When your moves ran out, the clerks finished one after another." if early else ""
        run.expect(played.failure, f"The program held.{then} In your order, {played!r}")
        return f"You broke it: {played.failure}. {self.lesson}"


BOTH_RESERVE = Puzzle(
    {
        "till": partial(reserve_and_check, order="order-1"),
        "office": partial(reserve_and_check, order="order-2"),
    },
    one_winner,
    "Reading a key back only shows that nobody has overwritten it yet.",
)
ONE_LAST_LOOK = Puzzle(
    dict.fromkeys(["till", "office"], sell_after_a_last_look),
    count_is_right,
    "However late the look, a freeze fits between it and the write.",
    setup=fill_shelf,
    may_freeze=True,
)
HALF_A_FENCE = Puzzle(
    dict.fromkeys(["till", "office"], sell_half_fenced),
    count_is_right,
    "The warehouse cannot refuse an old token until it has seen a newer one, so reads must show "
    "theirs too.",
    setup=fill_shelf,
    may_freeze=True,
)
