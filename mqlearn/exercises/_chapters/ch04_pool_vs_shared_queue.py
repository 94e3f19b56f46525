"""Chapter 4: a pool of workers versus a shared queue."""

import queue
from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from typing import Any

from mqlearn.exercises._exercise import Exercise, Run, WrongAnswer, listed
from mqlearn.exercises._solutions import ch04_pool_vs_shared_queue as solutions

# How long to watch for something that must not happen. A slow machine can only make this kinder.
_A_MOMENT = 0.2


def judge_sturdy_worker(answer: Any, run: Run) -> str:
    declined = RuntimeError("card declined")

    def decline() -> None:
        raise declined

    jobs: queue.Queue[Any] = queue.Queue()
    results: list[Any] = []
    worker = run.thread(answer, jobs, results.append)
    run.expect(not wait([worker], _A_MOMENT).done, "It went home as the queue was empty for now.")
    for job in (lambda: "charged", decline, lambda: None, lambda: "shipped", None, None):
        jobs.put(job)
    run.wait_until(worker.done, "It did not return when it took a None.")
    run.expect(
        results == ["charged", declined, None, "shipped"],
        f"`on_result` should get 'charged', the exception {declined!r} itself, None, 'shipped'. "
        f"It got {listed(map(repr, results))}.",
    )
    run.expect(jobs.qsize() == 1, "It should take one None, and leave the other for a colleague.")
    return "It reported all four jobs, outlived the one that raised, and went home at None."


def judge_idle_too_soon(answer: Any, run: Run) -> str:
    inbox: queue.Queue[Any] = queue.Queue()
    idle: queue.Queue[Any] = queue.Queue()
    listed_while_busy: list[int] = []
    worker = run.thread(answer, inbox, idle)
    try:
        for number in (1, 2, 3):
            when = "at the start" if number == 1 else "after its job"
            run.wait_until(
                lambda: idle.qsize() or worker.done(), f"It never joined the idle queue {when}."
            )
            run.expect(idle.qsize(), f"It returned {when}, without joining the idle queue.")
            run.expect(idle.get() is inbox, "It should put its own inbox in the idle queue.")
            listed_while_busy.clear()
            inbox.put(lambda: listed_while_busy.append(idle.qsize()))
            run.wait_until(lambda: listed_while_busy, f"It never ran job {number}.")
            run.expect(
                not any(listed_while_busy),
                f"It was in the idle queue while it ran job {number}, so the next job would wait "
                "behind that one even if other workers were free.",
            )
    finally:
        inbox.put(None)
    run.wait_until(worker.done, "It did not return when it was handed None.")
    return "It was in the idle queue exactly when it had nothing to do."


def judge_hand_off(answer: Any, run: Run) -> str:
    channel = answer()
    puts = [run.thread(channel.put, item) for item in "ab"]
    run.expect(not wait(puts, _A_MOMENT).done, "`put` returned although nobody had called `get`.")
    first = run.thread(channel.get)
    run.wait_until(first.done, "Two threads were waiting in `put`, but `get` never returned.")
    run.expect(first.result() in ("a", "b"), f"a and b were put; `get` gave {first.result()!r}.")
    mine, other = puts if first.result() == "a" else puts[::-1]
    run.wait_until(
        mine.done,
        "Two `put` calls were waiting. `get` took one item, but its `put` never returned.",
    )
    run.expect(not wait([other], _A_MOMENT).done, "One `get` let two `put` calls return.")

    gets = [run.thread(channel.get) for _ in range(2)]
    last_put = run.thread(channel.put, "c")
    run.wait_until(
        lambda: all(call.done() for call in [*puts, *gets, last_put]),
        "There were three calls of `put` and three of `get`, but not all of them returned.",
    )
    got = sorted(call.result() for call in [first, *gets])
    run.expect(got == ["a", "b", "c"], f"Put a, b, c; got {listed(got)}.")
    return "Each `put` waited for its own `get`, and every item arrived once."


class _LoudFuture(Future[Any]):
    """A real future only logs what a callback raises. This one lets it reach the verdict."""

    callback_error: Exception | None = None

    def add_done_callback(self, fn: Callable[[Future[Any]], object]) -> None:
        def call(future: Future[Any]) -> None:
            try:
                fn(future)
            except Exception as error:
                self.callback_error = error

        super().add_done_callback(call)


class _SlowPool(Executor):
    """A pool that finishes a job only when the judge says so."""

    def __init__(self) -> None:
        self.submitted: list[tuple[Callable[[], Any], _LoudFuture]] = []

    def submit(self, fn: Any, /, *args: Any, **kwargs: Any) -> Future[Any]:
        future = _LoudFuture()
        self.submitted.append((lambda: fn(*args, **kwargs), future))
        return future

    def finish(self, number: int) -> None:
        call, future = self.submitted[number]
        try:
            future.set_result(call())
        except Exception as error:
            future.set_exception(error)
        if future.callback_error:
            raise WrongAnswer(
                f"Your callback was called with the future, and raised {future.callback_error!r}."
            )


def judge_hold_back(answer: Any, run: Run) -> str:
    ran: list[int] = []

    def job(number: int) -> Callable[[], None]:
        def charge() -> None:
            ran.append(number)
            if number == 0:
                raise RuntimeError("card declined")

        return charge

    pool = _SlowPool()
    feeder = run.thread(answer, pool, [job(number) for number in range(6)], 3)

    def expect_submitted(count: int, when: str) -> None:
        def story() -> str:
            return f"With a limit of 3, {when}, it had submitted {len(pool.submitted)} of 6 jobs."

        run.wait_until(lambda: len(pool.submitted) >= count or feeder.done(), story)
        wait([feeder], _A_MOMENT)
        run.expect(len(pool.submitted) == count, story())

    expect_submitted(3, "before any job had finished")
    pool.finish(1)
    expect_submitted(4, "once the second job had finished")
    pool.finish(0)
    expect_submitted(5, "once the second had finished and the first had raised")
    pool.finish(2)
    expect_submitted(6, "once three jobs were over")
    for number in (3, 4, 5):
        pool.finish(number)
    run.wait_until(feeder.done, "Every job was over, but it never returned.")
    run.expect(sorted(ran) == list(range(6)), f"Of jobs 0 to 5, these ran: {listed(ran)}.")
    return "It kept three jobs in the pool, and sent the next as soon as any one was over."


EXERCISES = [
    Exercise(
        "sturdy-worker",
        judge_sturdy_worker,
        hint="Start from `work` in `SharedQueue`. The `try` belongs inside the loop, and "
        "`except Exception as error` gives you the exception to pass on.",
        solution=solutions.serve,
    ),
    Exercise(
        "idle-too-soon",
        judge_idle_too_soon,
        hint="Read the loop aloud. At the moment when it says 'I am idle', is that true?",
        solution=solutions.work,
    ),
    Exercise(
        "hand-off",
        judge_hand_off,
        hint="`put` must wait for a taker, so keep a queue of the takers. How did the pool of "
        "workers pass a job to one particular worker?",
        solution=solutions.HandOff,
    ),
    Exercise(
        "hold-back",
        judge_hold_back,
        hint="Take a semaphore's ticket before each `submit`. The future's `add_done_callback` "
        "can give it back, whether the job returned or raised.",
        solution=solutions.feed,
    ),
]
