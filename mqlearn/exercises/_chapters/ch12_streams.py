"""Chapter 12: streams."""

from collections import Counter
from itertools import product
from typing import Any

from mqlearn.connection import RedisClient
from mqlearn.exercises._crashes import CRASH_TIME_LIMIT, expect_guarantee
from mqlearn.exercises._exercise import Exercise, Run, listed
from mqlearn.exercises._solutions import ch12_streams as solutions


def _send(r: RedisClient, order: str) -> None:
    r.xadd("orders", {"order": order}, id=f"{order.removeprefix('order-')}-0")


def _send_to_billing(r: RedisClient, order: str) -> None:
    if order == "order-1":
        r.xgroup_create("orders", "billing", id="0", mkstream=True)
    _send(r, order)


def _drain(answer: Any, run: Run) -> list[str]:
    """Step until the answer says that there is nothing left, and return what it handled."""
    handled: list[str] = []
    for _ in range(8):
        if not answer(run.r, handled.append):
            break
    return handled


def judge_keep_your_place(answer: Any, run: Run) -> str:
    orders = ["order-1", "order-9", "order-10"]
    for order in orders:
        _send(run.r, order)
    handled: list[str] = []
    found = answer(run.r, handled.append)
    run.expect(
        handled == orders[:1],
        f"The first call should handle just 'order-1'. `handle` got {listed(map(repr, handled))}.",
    )
    run.expect(found, f"It handled order-1 and returned {found!r}, which says there was no entry.")
    handled += _drain(answer, run)
    run.expect(handled == orders, f"Sent {listed(orders)}; `handle` got {listed(handled)}.")
    run.expect(run.r.xlen("orders") == 3, "It deleted entries, which other readers still need.")
    run.r.set("offset", "1-0")
    replayed = _drain(answer, run)
    run.expect(
        replayed == orders[1:],
        f"With `offset` set back to 1-0, it should replay two orders. It ran {listed(replayed)}.",
    )
    expect_guarantee(run, "at-least-once", _send, answer)
    return "It read each order in turn, could be rewound, and lost nothing in any crash."


def judge_quiet_night(answer: Any, run: Run) -> str:
    for order in ("order-1", "order-2", "order-3"):
        _send_to_billing(run.r, order)
    run.r.xreadgroup("billing", "worker-2", {"orders": ">"}, count=1)
    _held_by_worker_2(run.r, seconds=5)
    handled = _drain(answer, run)
    run.expect(
        handled == ["order-2", "order-3"],
        f"Of three orders, worker-2 took order-1 only 5 s ago. Your worker ran {listed(handled)}.",
    )
    pending = run.r.xpending("orders", "billing")["pending"]
    run.expect(pending == 1, f"Only worker-2's order should still be pending, but {pending} are.")
    expect_guarantee(run, "at-least-once", _send_to_billing, answer)
    _held_by_worker_2(run.r, seconds=600)
    handled = _drain(answer, run)
    run.expect(
        handled == ["order-1"],
        "worker-2 died with order-1 ten minutes ago, and no new order has come. "
        f"Your worker ran {listed(handled)}.",
    )
    return "It rescued every abandoned order, and left a live worker's order alone."


def _held_by_worker_2(r: RedisClient, seconds: int) -> None:
    """Make order-1 look as if it had been pending for that long."""
    r.xclaim("orders", "billing", "worker-2", 0, ["1-0"], idle=seconds * 1000)


def judge_trim_safely(answer: Any, run: Run) -> str:
    # For each group: how many of the 12 orders it has read, and those that it has not acknowledged.
    scenes: list[dict[str, tuple[int, list[int]]]] = [
        {"billing": (8, []), "email": (3, [])},
        {"billing": (8, [2, 5]), "email": (6, [])},
        {"billing": (8, []), "email": (11, [])},
        {"billing": (12, []), "email": (5, []), "audit": (0, [])},
        {"billing": (12, [])},
    ]
    by_hand = [f"{number}-0" for number in range(1, 13)]
    in_one_millisecond = [f"7-{number}" for number in range(1, 13)]
    for ids, scene in product([by_hand, in_one_millisecond], scenes):
        run.r.delete("orders")
        for number, entry_id in enumerate(ids, 1):
            run.r.xadd("orders", {"order": f"order-{number}"}, id=entry_id)
        story = [
            _read_as(run.r, group, ids[:read], [ids[number - 1] for number in pending])
            for group, (read, pending) in scene.items()
        ]
        answer(run.r)
        oldest_needed = min(min([read + 1, *pending]) for read, pending in scene.values())
        wanted = ids[oldest_needed - 1 :]
        left = [entry_id for entry_id, _ in run.r.xrange("orders")]
        told = f"Of entries {ids[0]} to {ids[-1]}, {'; '.join(story)}."
        lost = [entry_id for entry_id in wanted if entry_id not in left]
        run.expect(not lost, f"{told} It trimmed {listed(lost)}, too soon.")
        spare = [entry_id for entry_id in left if entry_id not in wanted]
        run.expect(not spare, f"{told} It kept {listed(spare)}, which nobody needs.")
    return "It trimmed up to the oldest entry that some group still needed, and no further."


def _read_as(r: RedisClient, group: str, read: list[str], pending: list[str]) -> str:
    r.xgroup_create("orders", group, id="0")
    for entry_id in read:
        r.xreadgroup(group, "worker-1", {"orders": ">"}, count=1)
        if entry_id not in pending:
            r.xack("orders", group, entry_id)
    unfinished = f", with {listed(pending)} pending" if pending else ""
    return f"{group} had read {len(read)}{unfinished}"


def judge_rebalance(answer: Any, run: Run) -> str:
    for before, alive, fewest_moves in (
        ([1, 2, 3, 1, 2, 3], [1, 3], 2),
        ([1, 1, 1, 2, 2, 2], [1, 2, 3], 2),
        ([2, 1, 2], [1, 2], 0),
        ([3, 3, 3, 3, 3, 2, 4], [1, 2, 3], 3),
        ([2, 3], [1, 2, 3], 0),
    ):
        owners = {partition: f"worker-{number}" for partition, number in enumerate(before)}
        workers = [f"worker-{number}" for number in alive]
        after = answer(dict(owners), list(workers))
        told = f"`rebalance({owners}, {workers})` returned {after!r}."
        run.expect(
            isinstance(after, dict) and after.keys() == owners.keys(),
            f"{told} It should be a dict with the same partitions.",
        )
        shares = Counter(after.values())
        gone = [worker for worker in shares if worker not in workers]
        run.expect(not gone, f"{told} {listed(gone)} is not among the workers.")
        sizes = [shares[worker] for worker in workers]
        run.expect(max(sizes) - min(sizes) <= 1, f"{told} The shares are uneven: {listed(sizes)}.")
        moves = sum(after[partition] != owners[partition] for partition in owners)
        run.expect(moves == fewest_moves, f"{told} It moved {moves}, and {fewest_moves} would do.")
    return "Every partition had one live owner, the shares were even, and none moved needlessly."


EXERCISES = [
    Exercise(
        "keep-your-place",
        judge_keep_your_place,
        hint="Get the offset, read one entry after it, and save that entry's id. Saving is an "
        "acknowledgement: does it belong before the work or after?",
        solution=solutions.offset_step,
        time_limit=CRASH_TIME_LIMIT,
    ),
    Exercise(
        "quiet-night",
        judge_quiet_night,
        hint="The worker died holding the last order of the day. Which lines does the next "
        "worker reach when no new order comes?",
        solution=solutions.my_step,
        time_limit=CRASH_TIME_LIMIT,
    ),
    Exercise(
        "trim-safely",
        judge_trim_safely,
        hint="A group needs its oldest pending entry or, if none is pending, whatever follows "
        "its last delivered id. Compare ids as pairs of numbers, not as text.",
        solution=solutions.trim,
    ),
    Exercise(
        "rebalance",
        judge_rebalance,
        hint="First hand out the partitions whose owner has gone, each to whoever has fewest. "
        "If the shares are still uneven, who should give one to whom?",
        solution=solutions.rebalance,
    ),
]
