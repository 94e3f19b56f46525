"""Chapter 10: results and workflows."""

import itertools
import json
import time
from concurrent import futures
from typing import Any

from mqlearn.connection import RedisClient
from mqlearn.exercises._crashes import finished_report
from mqlearn.exercises._exercise import Exercise, Run, listed
from mqlearn.exercises._interleave import after_each_command
from mqlearn.exercises._solutions import ch10_results_and_workflows as solutions


def judge_inbox(answer: Any, run: Run) -> str:
    inbox = answer(run.r, "replies:till-7")

    def reply(request: str, result: object) -> None:
        run.r.lpush("replies:till-7", json.dumps({"id": request, "result": result}))

    def expect_result(request: str, result: object, story: str) -> None:
        try:
            got = inbox.wait(request, 2)
        except TimeoutError:
            run.expect(False, f"{story} Waiting for {request} timed out.")
        run.expect(got == result, f"{story} Waiting for {request} gave {got!r}, not {result!r}.")

    def expect_timeout(story: str) -> None:
        try:
            got = inbox.wait("z", 0.1)
        except TimeoutError:
            return
        run.expect(False, f"{story} Waiting for z gave {got!r}. It should raise TimeoutError.")

    results = {"a": 4, "b": 0, "c": 90}
    for request, result in results.items():
        reply(request, result)
    for request in "cab":
        story = "Replies came for a (4), b (0) and c (90), and the till asked for c, a, b."
        expect_result(request, results[request], story)
    expect_timeout("No reply came.")
    reply("e", 12)
    expect_timeout("Only a reply to e came.")
    expect_result("e", 12, "The reply to e came during an earlier wait, which timed out.")

    def reply_soon() -> None:
        time.sleep(0.05)
        reply("d", 7)

    run.thread(reply_soon)
    expect_result("d", 7, "The reply to d came a moment after the wait began.")

    waiting = run.thread(expect_timeout, "Only other replies came.")
    for number in range(150):
        if waiting.done():
            return "Each reply reached the call that waited for it, whatever order they came in."
        reply(f"other-{number}", 1)
        time.sleep(0.015)
    raise AssertionError("While other replies kept coming, a wait of 0.1 s went on for over 2 s.")


def judge_expiring_reply(answer: Any, run: Run) -> str:
    r, key = run.r, "replies:till-7"
    for message, ttl in (("first", 600), ("second", 3000)):
        answer(r, key, message, ttl)
        run.expect(r.type(key) == "list", f"After the {message} reply there is no list `{key}`.")
        left = r.ttl(key)
        run.expect(left != -1, f"After the {message} reply, TTL gives -1: the list never expires.")
        run.expect(
            ttl - 100 < left <= ttl,
            f"The {message} reply had ttl={ttl}, but the list has {left} s to live.",
        )
    replies = r.rpop(key, 10)
    run.expect(replies == ["first", "second"], f"Sent first, second; RPOP gave {listed(replies)}.")

    def step(r: RedisClient, handle: object) -> None:
        if message := r.rpop("jobs"):
            answer(r, key, message, 3000)

    def cleared_up(r: RedisClient) -> list[str]:
        return ["order-1"] if r.exists("sent") and r.ttl(key) != -1 else []

    def send(r: RedisClient, job: str) -> None:
        r.pipeline().lpush("jobs", job).set("sent", 1).execute()

    report = finished_report(run, send, step, jobs=["order-1"], effects=cleared_up)
    if leak := report.shortest_loss:
        run.expect(False, f"The worker crashed {leak.crashes[0]}, and the list never expires.")
    return "Wherever the worker crashed, it left no list without a time to live."


def _race(answer: Any, run: Run, order: str, item: str, gap: int) -> bool:
    """Report `item`, with a report of the mug after command number `gap`, if there is one."""
    commands = itertools.count(1)
    rivals: list[futures.Future[Any]] = []

    def other_picker(execute: Any, reply: Any) -> None:
        if next(commands) == gap:
            # In a thread, and not awaited for long, because the first picker may hold a lock.
            rivals.append(run.thread(answer, run.r, order, "mug", 300, 2))
            futures.wait(rivals, timeout=1)

    with after_each_command(run.r, other_picker):
        answer(run.r, order, item, 300, 2)
    for rival in rivals:
        rival.result()
    return bool(rivals)


def _expect_no_race(answer: Any, run: Run) -> None:
    orders = (f"order-{number}" for number in itertools.count(3))
    for item in ("book", "mug"):
        for gap, order in enumerate(orders, 1):
            run.r.delete("parcels")
            if item == "mug":
                answer(run.r, order, "book", 300, 2)
            if not _race(answer, run, order, item, gap):
                break
            parcels = run.r.lrange("parcels", 0, -1)
            run.expect(
                parcels == [f"{order} 600"],
                f"{order} has a book and a mug. While you reported the {item}, another picker "
                "reported the mug between two of your commands. "
                f"`parcels` should hold {order} 600, and holds {listed(parcels)}.",
            )


def judge_weigh_the_parcel(answer: Any, run: Run) -> str:
    both = ["order-1 1500", "order-2 340"]
    reports = [
        ("order-1", "book", 300, 3, []),
        ("order-1", "book", 300, 3, []),
        ("order-2", "mug", 300, 2, []),
        ("order-1", "mug", 300, 3, []),
        ("order-1", "lamp", 900, 3, both[:1]),
        ("order-1", "lamp", 900, 3, both[:1]),
        ("order-2", "pen", 40, 2, both),
        ("order-2", "mug", 300, 2, both),
        ("order-2", "pen", 40, 2, both),
    ]
    told = []
    for order, item, grams, items, expected in reports:
        answer(run.r, order, item, grams, items)
        told.append(f"{item} of {order}")
        parcels = run.r.lrange("parcels", 0, -1)[::-1]
        run.expect(
            parcels == expected,
            f"order-1 has 3 items and order-2 has 2. Reported: {listed(told, 9)}.\n"
            f"`parcels` should hold {listed(expected)}, and holds {listed(parcels)}.",
        )

    def send(r: RedisClient, order: str) -> None:
        r.lpush("jobs", "book", "mug")

    def step(r: RedisClient, handle: object) -> Any:
        # The job leaves the list only afterwards, so a crash delivers it again.
        if item := r.lindex("jobs", -1):
            answer(r, "order-1", item, 300, 2)
            r.rpop("jobs")
        return item

    def shipped(r: RedisClient) -> list[str]:
        return ["order-1" for parcel in r.lrange("parcels", 0, -1) if parcel == "order-1 600"]

    # With a `recover`, even an idle one, the tester crashes each run once, which is enough here.
    report = finished_report(run, send, step, lambda r: None, jobs=["order-1"], effects=shipped)
    failing = report.shortest_loss or report.shortest_duplicate
    harm = "the right parcel is never sent" if report.shortest_loss else "the parcel is sent twice"
    run.expect(not failing, f"Duplicates do no harm, but after a crash {harm}:\n{failing!r}")
    _expect_no_race(answer, run)
    return "Each order made one parcel of the right weight, through duplicates, crashes and races."


def judge_saga(answer: Any, run: Run) -> str:
    # A task with a ! fails.
    stories = [
        "reserve charge ship email",
        "reserve charge ship! refund release",
        "reserve charge! release",
        "reserve!",
        "reserve charge ship email! email! email",
        "reserve charge ship! refund! refund release! release",
        "reserve charge! release! release",
        "reserve charge ship! refund! refund! refund! refund release",
    ]
    for story in stories:
        history: list[tuple[str, bool]] = []
        for word in [*story.split(), ""]:
            expected, chosen = word.rstrip("!") or None, answer(list(history))
            past = listed(f"{task} {'worked' if worked else 'failed'}" for task, worked in history)
            run.expect(
                chosen == expected,
                f"So far: {past}. Next should be {expected!r}, and yours chose {chosen!r}.",
            )
            history.append((chosen, not word.endswith("!")))
    return "Every order ended either shipped and confirmed, or with all its steps undone."


EXERCISES = [
    Exercise(
        "reply-inbox",
        judge_inbox,
        hint="Start from `ask`. Where it throws a reply away, keep it in a dict by its id, and "
        "look in that dict before you pop. Work out the deadline once.",
        solution=solutions.Inbox,
        time_limit=10,
    ),
    Exercise(
        "expiring-reply",
        judge_expiring_reply,
        hint="Try `r.expire('nothing', 60)` in a cell. When you have mended that, ask what a "
        "crash between the two commands would leave behind.",
        solution=solutions.send_reply,
        time_limit=20,
    ),
    Exercise(
        "weigh-the-parcel",
        judge_weigh_the_parcel,
        hint="Start from the script `CHECK_IN`, with a hash in place of the set. HSET, like SADD, "
        "replies 1 only for a new field. Add up the weights with `ipairs`, and join the message "
        "with `..`.",
        solution=solutions.collect,
        time_limit=20,
    ),
    Exercise(
        "saga-next-task",
        judge_saga,
        hint="First decide which way the order is going: has reserve, charge or ship failed? Then "
        "write out the plan for that direction, and pick its first task that has not yet worked.",
        solution=solutions.next_task,
    ),
]
