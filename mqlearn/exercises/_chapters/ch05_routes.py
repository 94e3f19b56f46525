"""Chapter 5: routes."""

import time
from collections.abc import Generator, Iterator
from queue import Queue
from typing import Any

from mqlearn.exercises._exercise import Exercise, Run, listed
from mqlearn.exercises._solutions import ch05_routes as solutions
from mqlearn.lab._figures.route_diagram import draw_routes
from mqlearn.routing import Report, RouteError, Router


class _Stop:
    def __repr__(self) -> str:
        return "STOP"


def _channel(*messages: object) -> Queue[Any]:
    channel: Queue[Any] = Queue()
    for message in messages:
        channel.put(message)
    return channel


def run_routes(router: Router, run: Run) -> Report:
    """Run what an answer has wired, and show it under the verdict."""
    run.expect(router.report().nodes, "Nothing was added to the router that you were given.")
    try:
        report = router.run()
    except RouteError as error:
        run.expect(False, f"The router refused your wiring: {error}.")
    run.show(draw_routes(report, "Your routes, and what went through them"))
    return report


def judge_batch(answer: Any, run: Run) -> str:
    stop = _Stop()
    cases: list[tuple[int, list[Any]]] = [
        (2, [1, 2, 3, 4, 5]),
        (3, [1, 2, 3]),
        (2, [0, None, ""]),
        (2, []),
    ]
    for size, sent in cases:
        outbox = _channel()
        answer(size, _channel(*sent, stop), outbox, stop)
        wanted = [*(sent[i : i + size] for i in range(0, len(sent), size)), stop]
        got = list(outbox.queue)
        lists = [id(group) for group in got if isinstance(group, list)]
        run.expect(
            len(set(lists)) == len(lists),
            f"It sent the same list again and again, so the next node saw {got}. "
            "A list that has been sent is no longer yours to change.",
        )
        run.expect(got == wanted, f"With size {size}, {[*sent, stop]} gave {got}, not {wanted}.")
    inbox, outbox = _channel(1, 2), _channel()
    run.thread(answer, 2, inbox, outbox, stop)
    try:
        run.wait_until(outbox.qsize, "A batch was full, but was held back until STOP came.")
    finally:
        inbox.put(stop)
    return "Full batches left at once, and the last one left ahead of STOP."


def judge_wide_node(answer: Any, run: Run) -> str:
    stop, started = _Stop(), []
    inbox, outbox = _channel("a", "b", "c", stop), _channel()

    def slow_on_c(message: str) -> str:
        started.append(message)
        run.wait_until(lambda: len(started) >= 3, "With 3 workers, a, b and c never ran at once.")
        # Give a STOP that would overtake this message every chance to do so.
        deadline = time.monotonic() + 0.3
        while message == "c" and stop not in list(outbox.queue) and time.monotonic() < deadline:
            time.sleep(0.005)
        return message.upper()

    node = run.thread(answer, slow_on_c, 3, inbox, outbox, stop)
    try:
        run.wait_until(lambda: outbox.qsize() >= 3 or node.done(), lambda: _stuck(started))
        run.wait_until(node.done, "The node never ended. Does every worker get to see a STOP?")
    finally:
        for _ in range(3):
            inbox.put(stop)
    got = list(outbox.queue)
    story = f"Sent a, b, c, STOP, and c was slow. When the node ended it had sent {listed(got)}"
    run.expect(got.count(stop) == 1, f"{story}. The next node expects exactly one STOP.")
    run.expect(sorted(map(str, got[:-1])) == ["A", "B", "C"], f"{story}: not A, B, C, then STOP.")
    return "Three workers ran at once, and one STOP left behind the slowest."


def _stuck(started: list[str]) -> str:
    if len(started) < 3:
        return f"With 3 workers, a, b and c should run at once. It started only {listed(started)}."
    return "a, b and c were handled, but their results did not all reach the outbox."


def judge_wire(answer: Any, run: Run) -> str:
    baskets = [(True, ["tea", "pot"]), (False, ["mug"]), (True, []), (True, ["tea"])]
    orders = [
        {"id": f"order-{number}", "paid": paid, "items": items}
        for number, (paid, items) in enumerate(baskets, 1)
    ]
    audited: list[Any] = []
    packed: list[Any] = []

    def audit(order: Any) -> None:
        audited.append(order)

    def pack(item: Any) -> None:
        packed.append(item)

    router = Router()
    answer(router, orders, audit, pack)
    run.expect(not audited and not packed, "Only add the routes. The check runs the router.")
    for error in run_routes(router, run).errors:
        run.expect(False, f"{error.node} raised {error.exception!r} on {error.message!r}.")
    ids = sorted(order["id"] if isinstance(order, dict) else repr(order) for order in audited)
    run.expect(
        ids == [order["id"] for order in orders],
        f"There were four orders, and order-2 was unpaid. `audit` got {listed(ids)}.",
    )
    run.expect(
        not any(seen is order for seen in audited for order in orders),
        "`audit` was given the orders themselves, so it could change them. It should get copies.",
    )
    run.expect(
        sorted(map(str, packed)) == ["pot", "tea", "tea"],
        f"The paid orders held tea, pot and tea. `pack` got {listed(packed)}.",
    )
    return "Every order was audited, and each paid item was packed."


def judge_redis_source(answer: Any, run: Run) -> str:
    orders = [f"order-{number}" for number in range(1, 31)]
    run.r.lpush("orders", *orders)
    router, shipped = Router(capacity=1), []

    def ship_and_stop(order: str) -> None:
        shipped.append(order)
        router.stop()

    source = answer(run.r, router)
    run.expect(isinstance(source, Iterator), "The answer should be a generator: use `yield`.")
    router.route("main").source(source).sink(ship_and_stop)
    for error in router.run().errors:
        raise error.exception
    kept = [*shipped, *run.r.lrange("orders", 0, -1)[::-1]]
    if isinstance(source, Generator):
        source.close()  # or its `finally` would run at some later time, when this Redis is gone
    run.expect(
        shipped[:1] == orders[:1],
        f"It should yield the string 'order-1' first, but yielded {listed(map(repr, shipped))}.",
    )
    lost = [order for order in orders if order not in kept]
    run.expect(
        not lost or run.r.llen("orders") + len(shipped) == len(kept),
        "It puts orders back when it is closed, but the router only leaves it paused at a `yield`.",
    )
    run.expect(not lost, f"After stop(), these were neither shipped nor in Redis: {listed(lost)}.")
    run.expect(kept == orders, f"Shipped, and then still in Redis: {listed(kept)}.")

    run.r.delete("orders")
    idle, late = Router(), list[str]()
    reading = run.thread(late.extend, answer(run.r, idle))
    time.sleep(0.3)  # so that it finds the list empty
    run.r.lpush("orders", "order-31")
    run.wait_until(lambda: late or reading.done(), "An order that came later was never yielded.")
    run.expect(late == ["order-31"], f"The list was empty, then order-31 came; got {listed(late)}.")
    time.sleep(0.05)  # so that it is waiting for the next one
    idle.stop()
    run.wait_until(reading.done, "The list was empty and the router stopping, but it went on.")
    return "It lost nothing at stop(), waited for a late order, and ended when asked."


EXERCISES = [
    Exercise(
        "batch-node",
        judge_batch,
        hint="Start from the chapter's `node`. When STOP arrives, what may still be in your hands?",
        solution=solutions.batch,
    ),
    Exercise(
        "stop-comes-last",
        judge_wide_node,
        hint="One worker reads STOP while another is still busy. Who knows when all of them have "
        "ended? Look at what leaving a pool's `with` block waits for.",
        solution=solutions.wide_node,
    ),
    Exercise(
        "wire-the-warehouse",
        judge_wire,
        hint="You need two routes. The order of the nodes decides what the tap gets to see.",
        solution=solutions.wire,
    ),
    Exercise(
        "source-loses-nothing",
        judge_redis_source,
        hint="Where are the orders that your generator has popped and not yet yielded? How many "
        "can it safely hold when it pauses?",
        solution=solutions.orders_from,
    ),
]
