"""The exercises of chapter 18, each with its judge and its hint.

A judge imports its library when it is called, so that listing the exercises loads none of them.
"""

import copy
import threading
import time
from collections import Counter
from functools import partial
from typing import Any

import redis

from mqlearn.connection import RedisClient
from mqlearn.exercises import Exercise, Run
from mqlearn.exercises.kit import (
    TESTER_TIME_LIMIT,
    SimulatedRun,
    expect_guarantee,
    expect_no_race,
    listed,
    plural,
    run_simulated,
)
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn_chapters.ch18_the_queue_at_work import solutions

URL = "redis://127.0.0.1:1"  # no server is there: under test, a client gets the test's Redis
_DAY = 24 * 3600


def _huey_with_poison(answer: Any, run: SimulatedRun, app: Any, send: Any, most: int) -> None:
    variables = Snapshot([answer])

    def requeue() -> None:
        variables.restore()
        answer(app, run.r, most)

    run.r.flushall()
    turns, poison = Counter[str](), []
    # The second poison has the same order as the first, and comes when that has had its turns.
    for scene in ("A job for order-1", "Later, a new job for order-1"):
        poison.append(send("order-1").id)
        unlucky = send("order-2").id  # it kills only one worker
        for _ in range(most + 2):
            while job := app.dequeue():
                turns[job.id] += 1
                if job.id == unlucky and turns[job.id] > 1:
                    app.ack(job)
            requeue()
            run.expect(not app.pending(), "It put back a job whose lease was still running.")
            run.scheduler.pass_time(40 * _DAY, "idle")
            requeue()
            requeue()
        back = turns[poison[-1]] - 1
        run.expect(
            back == most,
            f"With most={most}: {scene} killed every worker that took it, and was put back "
            f"{plural(back, 'time')}. Your function was called three times for each death, each "
            "time in a new process, and weeks went by.",
        )
        run.expect(
            turns[unlucky] == min(2, 1 + most),
            f"With most={most}, order-2 killed one worker, and had {turns[unlucky]} turns in all.",
        )
    run.expect(
        turns[poison[0]] == 1 + most, "A job with no turn left went back along with newer ones."
    )
    dead = [app.deserialize_task(message).id for message in app.storage.dlq_items()]
    run.expect(set(poison) <= set(dead), "A job with no turn left is gone from the dead letters.")


def judge_poison(answer: Any, run: Run) -> str:
    from huey import RedisHuey  # type: ignore[import-untyped]

    app = RedisHuey("shop", url=URL, acks=True, blocking=False)
    send = app.task(name="charge")(lambda order: None)
    for most in (2, 1, 0, 5):
        run_simulated(answer, partial(_huey_with_poison, app=app, send=send, most=most))
    return "Each job went back as often as it might, and the poison stayed with the dead letters."


def task_for_rq(error: str = "") -> None:
    """Raise, or else wait to be killed."""
    if error:
        raise RuntimeError(error)
    threading.Event().wait()


def _rq_after_a_bad_night(answer: Any, run: SimulatedRun) -> None:
    import rq

    connection, scheduler = redis.from_url(URL), run.scheduler
    queue, other = (rq.Queue(name, connection=connection) for name in ("charges", "emails"))
    scheduler.log = lambda record: None

    def work_and_die(queue: Any) -> None:
        worker = scheduler.process("worker")
        scheduler.start(worker, lambda: rq.SimpleWorker([queue]).work(burst=True))
        time.sleep(30)
        scheduler.kill(worker)

    run.expect(answer(queue) == 0, "No job had failed, so it should return 0.")
    errors = ["card declined", "AbandonedJobError: stuck in intermediate queue"]
    raised = [queue.enqueue(task_for_rq, error).id for error in errors]
    left = {}
    for name in ("one that was deleted since", "one whose worker died in mid-job"):
        left[name] = queue.enqueue(task_for_rq).id
        work_and_die(queue)
    left["one whose worker died just after LMOVE"] = queue.enqueue(task_for_rq).id
    connection.lmove(queue.key, queue.intermediate_queue_key)
    elsewhere = other.enqueue(task_for_rq).id
    work_and_die(other)
    for reaped in (queue, other, queue):
        scheduler.pass_time(1000, "idle")
        work_and_die(reaped)
    connection.delete(rq.job.Job.key_for(left.pop("one that was deleted since")))

    count = answer(queue)
    failed = queue.failed_job_registry.get_job_ids()
    for name, job_id in left.items():
        run.expect(job_id in queue.job_ids, f"Of the failed jobs, {name} was not put back.")
        run.expect(job_id not in failed, f"Of the failed jobs, {name} is still listed as failed.")
    for error, job_id in zip(errors, raised, strict=True):
        run.expect(
            job_id in failed and job_id not in queue.job_ids,
            f"A task raised RuntimeError({error!r}). Its job should stay among the failed ones.",
        )
    run.expect(len(queue) == 2, f"Two jobs should be put back, and the queue holds {len(queue)}.")
    run.expect(elsewhere not in other.job_ids, "It put back a job of another queue.")
    run.expect(count == 2, f"It put back 2 jobs, and returned {count!r}.")
    run.expect(answer(queue) == 0 and len(queue) == 2, "A second call should find nothing to do.")


def judge_rescue(answer: Any, run: Run) -> str:
    import rq  # noqa: F401 (before the test, which has a time limit)

    run_simulated(answer, _rq_after_a_bad_night)
    return "The jobs that a crash had left went back, and those that had raised stayed."


def _points(r: RedisClient) -> int:
    return int(r.get("points") or 0)


def _points_on_dramatiq(answer: Any, run: Run) -> None:
    import dramatiq
    from dramatiq.brokers.redis import RedisBroker

    broker = RedisBroker(url=URL, maintenance_chance=1_000_000)  # type: ignore[no-untyped-call]
    actor = dramatiq.actor(broker=broker, actor_name="add_points")(lambda order: None)

    def step(r: RedisClient, handle: Any) -> bool:
        consumer = broker.consume("default")
        if (message := next(consumer)) is None:
            return False
        handle(*message.args)
        consumer.ack(message)
        return True

    expect_guarantee(
        run,
        "effectively-once",
        lambda r, order: actor.send(order),
        step,
        jobs=["order-1"],
        handler=lambda r, order: answer(r, order, 1),
        effects=lambda r: {"order-1": _points(r)},
    )


def _points_for_a_month(answer: Any, run: SimulatedRun) -> None:
    def gain(order: str, points: int = 1) -> int:
        before = _points(run.r)
        answer(run.r, order, points)
        return _points(run.r) - before

    orders = {"order-11": 25, "order-1": 3, "points": 0, "order-1:gift": 3, "o'neill-1": 140}
    for order, points in orders.items():
        gained = gain(order, points)
        run.expect(gained == points, f"{order} was new, and worth {points}. It added {gained}.")
    for day in range(1, 31):
        run.scheduler.pass_time(_DAY - 1 if day == 1 else _DAY, "idle")
        run.expect(gain(f"order-{day}00") == 1, f"On day {day}, a new order added nothing.")
        repeats = orders if day == 7 else {f"order-{day - 6}00": 1} if day > 7 else {}
        for order, points in repeats.items():
            run.expect(not gain(order, points), f"{order} came again in 7 days, and counted twice.")
    run.scheduler.pass_time(2, "idle")
    gain("order-2")
    run.expect(_points(run.r) == 202, f"The points should come to 202, and are {_points(run.r)}.")
    run.expect(gain("order-1") == 1, "After 30 days of orders, it still remembers order-1.")


def judge_points(answer: Any, run: Run) -> str:
    _points_on_dramatiq(answer, run)

    def counted_once(r: RedisClient, results: dict[str, Any], second: str) -> None:
        wanted = 5 * len({"order-1", second})
        assert _points(r) == wanted, f"the points come to {_points(r)}, and not to {wanted}."

    def race(second: str) -> None:
        expect_no_race(
            run,
            {"till": lambda r: answer(r, "order-1", 5), "office": lambda r: answer(r, second, 5)},
            f"The till had order-1 and the office had {second}, each worth 5.",
            expect=lambda r, results: counted_once(r, results, second),
        )

    race("order-1")
    race("order-2")

    def forgotten_in_a_month(r: RedisClient, results: dict[str, Any]) -> None:
        for day in range(31):
            time.sleep(_DAY)
            answer(r, f"order-{day}00", 0)
        before = _points(r)
        answer(r, "order-1", 5)
        assert _points(r) > before, "after 30 days of orders, it still remembers order-1."

    till = {"till": lambda r: answer(r, "order-1", 5)}
    run_simulated(answer, _points_for_a_month)
    expect_no_race(
        run, till, "The till had order-1.", expect=forgotten_in_a_month, faults=["crash"]
    )
    return "On Dramatiq itself, each order counted once, whatever the crash."


def judge_risks(answer: Any, run: Run) -> str:
    lost, repeated = {"lost in a crash"}, {"repeated after a crash"}
    also_alive = repeated | {"repeated with no crash"}
    late = {"task_acks_late": True}

    def timeout(seconds: float) -> dict[str, Any]:
        return {"broker_transport_options": {"visibility_timeout": seconds}}

    for settings, seconds, wanted in [
        ({}, 5, lost),
        (late, 5, repeated),
        (late | timeout(60), 61, also_alive),
        (late | timeout(60), 59.5, repeated),
        (late | timeout(7200), 7199, repeated),
        (late, 3599.5, repeated),
        (late, 3600.5, also_alive),
        (timeout(60), 61, lost),
        ({"task_acks_late": False}, 4000, lost),
        (late | {"broker_transport_options": {"max_retries": 3}}, 4000, also_alive),
        (late | {"visibility_timeout": 7200}, 4000, also_alive),
    ]:
        got = answer(copy.deepcopy(settings), seconds)
        run.expect(isinstance(got, set | frozenset), f"It should return a set, not {got!r}.")
        run.expect(
            got == wanted,
            f"With {settings} and a job of {seconds} s, it gave {listed(sorted(map(str, got)))}. "
            f"It should give {listed(sorted(wanted))}.",
        )
    return "It read every setting as Celery does, defaults included."


EXERCISES = [
    Exercise(
        "huey-poison",
        judge_poison,
        hint="Keep a count for each job in a hash. Which stays the same from one delivery to the "
        "next: the receipt, the order, or the job's id?",
        solution=solutions.requeue_a_few_times,
        time_limit=TESTER_TIME_LIMIT,
    ),
    Exercise(
        "rq-rescue",
        judge_rescue,
        hint="Do not look for the words that RQ uses for a crash: it has several, and a task's own "
        "error may hold any of them. Look at how the text begins.",
        solution=solutions.rescue,
        time_limit=TESTER_TIME_LIMIT,
    ),
    Exercise(
        "points-once",
        judge_points,
        hint="One bug is between the two commands, and chapter 7 has the cure. For the other, ask "
        "how long a dead worker's job may wait before it comes again.",
        solution=solutions.add_points,
        time_limit=TESTER_TIME_LIMIT,
    ),
    Exercise(
        "celery-risks",
        judge_risks,
        hint="Go through the three experiments. After an early ack, is there anything left in "
        "`unacked` for the timeout to bring back?",
        solution=solutions.risks,
    ),
]
