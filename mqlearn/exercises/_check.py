"""Run an answer past its judge, within the time limit."""

import dataclasses
import importlib
import inspect
import sys
import threading
import time
from concurrent.futures import wait
from typing import Any

from mqlearn._support.output import limited_output
from mqlearn._support.time_limit import stack_at, stack_of, stop_threads
from mqlearn.connection import scratch_redis
from mqlearn.exercises._exercise import Exercise, Run
from mqlearn.exercises._explain import (
    blame_the_global,
    explain_error,
    explain_overrun,
    lua_advice,
    reload_advice,
)
from mqlearn.exercises._globals import functions_of, watch_global_clients
from mqlearn.exercises._ids import ADDED, find
from mqlearn.exercises._progress import ProgressError, record_solved
from mqlearn.exercises._verdict import FAILED, NO_VERDICT, PASSED, Verdict

_LONGEST_MESSAGE = 4000
_MOST_PRINTED_LINES = 50


def check(exercise: str | Exercise, answer: Any, *, time_limit: float | None = None) -> Verdict:
    """Try `answer` on a fresh Redis and return the verdict, which a notebook also shows.

    A wrong answer never raises, whatever it does. `time_limit` replaces the exercise's own, in
    seconds. Passing one of the course's exercises, or an added one, is noted for `progress()`.
    """
    found = find(exercise)
    added = found in ADDED.values()
    if time_limit is not None:
        found = dataclasses.replace(found, time_limit=time_limit)
    verdict = try_answer(found, answer, teachers_own=added or not isinstance(exercise, str))
    if not verdict.passed and (advice := reload_advice(answer)):
        verdict = Verdict(found.id, NO_VERDICT, advice)  # it would quote lines that never ran
    if verdict.passed and (added or isinstance(exercise, str)):
        try:
            record_solved(found.id)
        except ProgressError as error:
            verdict.message += f"\nYour progress was not saved: {error}"
    verdict._ipython_display_()
    return verdict


def try_answer(exercise: Exercise, answer: Any, teachers_own: bool) -> Verdict:
    # A judge may draw, and matplotlib's first import must not count against the answer's time.
    importlib.import_module("mqlearn.lab._public")
    with limited_output(_MOST_PRINTED_LINES), watch_global_clients(answer) as uses:
        verdict = _judge(exercise, answer)
    # A teacher's judge may share a client with the answer on purpose. The course's never do.
    if uses and (verdict.status in (FAILED, NO_VERDICT) or (verdict.passed and not teachers_own)):
        verdict = blame_the_global(verdict, exercise, *uses[0])
    elif verdict.status == FAILED:
        verdict.message = "\n".join([verdict.message, *lua_advice(answer, verdict.message)])
    if len(verdict.message) > _LONGEST_MESSAGE:
        verdict.message = verdict.message[:_LONGEST_MESSAGE] + "…"
    return verdict


def _judge(exercise: Exercise, answer: Any) -> Verdict:
    if not callable(answer):
        problem = (
            f"The answer must be a function or a class, and this is a {type(answer).__name__}. "
            "Pass its name, with no brackets after it."
        )
        return Verdict(exercise.id, FAILED, problem)
    if inspect.iscoroutinefunction(answer):
        return Verdict(exercise.id, FAILED, "Write the answer with `def`, not `async def`.")

    earlier_threads, earlier_ids = set(threading.enumerate()), set(sys._current_frames())
    threads: list[threading.Thread] = []
    try:
        with scratch_redis() as r:
            run = Run(r)
            try:
                status, message = _watch(exercise, answer, run)
            finally:
                run._over.set()
                threads = [thread for thread, _ in run._threads]
                threads += _started_by(answer, set(threading.enumerate()) - earlier_threads)
                stop_threads(threads, timeout=0.02)
    finally:
        stop_threads(threads)  # those that were blocked on Redis, which has now ended
    stacks = map(stack_at, sys._current_frames().keys() - earlier_ids)
    if any("fakeredis" in f.filename and f.name == "eval" for stack in stacks for f in stack):
        message += "\nYour Lua script never ended, and cannot be stopped. Restart the kernel."
    return Verdict(exercise.id, status, message, run._chart)


def _watch(exercise: Exercise, answer: Any, run: Run) -> tuple[str, str]:
    """Run the judge until it returns, a thread of the run raises, or time is up."""
    deadline = time.monotonic() + exercise.time_limit
    judged = run.thread(exercise.judge, answer, run)
    while True:
        finished = wait([judged], timeout=0.01).done
        # The judge comes last: when a worker has raised, that is why the judge is unhappy.
        for _, outcome in sorted(run._threads, key=lambda pair: pair[1] is judged):
            if outcome.done() and (error := outcome.exception()) is not None:
                return explain_error(error, exercise)
        if finished:
            return PASSED, str(judged.result() or "")
        if time.monotonic() >= deadline:
            return FAILED, explain_overrun(exercise, run)


def _started_by(answer: Any, threads: set[threading.Thread]) -> list[threading.Thread]:
    """Pick the threads that are running code from the answer's own cell or file."""
    files = {function.__code__.co_filename for function in functions_of(answer)}
    return [t for t in threads if any(frame.filename in files for frame in stack_of(t))]
