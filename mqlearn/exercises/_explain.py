"""Put what went wrong with an answer into words, and point at the learner's line."""

import inspect
import sys
import traceback
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from mqlearn._support.frames import code_in, is_own, own_frames
from mqlearn._support.lua_errors import (
    advice_on,
    explain_script_error,
    library_that_failed,
    scripts_in,
)
from mqlearn._support.time_limit import TimeLimitExceeded, stack_of
from mqlearn.exercises._exercise import Exercise, Run, WrongAnswer
from mqlearn.exercises._globals import functions_of
from mqlearn.exercises._verdict import FAILED, NO_VERDICT, NOT_ATTEMPTED, Verdict
from mqlearn.lab._simulator.errors import NoVerdict, Runaway

_OWN_REDIS = (
    "Use the client that the check passes in: hand it on to any helper function or script, and "
    "in a class keep it as `self.r`."
)
_NO_REPLY_YET = (
    "A pipeline only collects its commands, and has no replies until `execute`. It sends them at "
    "once only between `watch` and `multi`."
)
_NEVER_ENDS = "Your code was still running. Look for a loop or a wait that never ends."


def took_a_pipeline_for_a_reply(error: BaseException) -> bool:
    return isinstance(error, TypeError) and "'Pipeline'" in str(error)


def blame_the_global(
    verdict: Verdict, exercise: Exercise, name: str, stack: traceback.StackSummary
) -> Verdict:
    where = _readers_line(stack, exercise)
    if not where:
        return verdict  # it was the judge
    message = f"Your code uses the notebook's global `{name}`, which is another Redis. {_OWN_REDIS}"
    seen = "" if verdict.passed else f"\nWhat the check saw: {verdict.message}"
    return Verdict(exercise.id, FAILED, f"{message}\n{where}{seen}", verdict.chart)


def lua_advice(answer: Any, said: str) -> list[str]:
    scripts = [
        s for f in functions_of(answer) for _, s in scripts_in(f.__code__, f.__globals__, {})
    ]
    return advice_on(scripts, said)


def reload_advice(answer: Any) -> str:
    """If the answer's file has changed since it was imported, say how to load the new code."""
    for function in functions_of(answer):
        module, code = sys.modules.get(function.__module__), function.__code__
        loader = getattr(module, "__loader__", None)
        if type(loader) is not SourceFileLoader or not is_own(code.co_filename):
            continue
        try:
            saved = compile(Path(loader.path).read_bytes(), loader.path, "exec", dont_inherit=True)
        except (OSError, SyntaxError, ValueError):
            continue
        in_use = [f.__code__ for f in [function, *vars(module).values()] if inspect.isfunction(f)]
        if not {c for c in in_use if c.co_filename == loader.path} <= set(code_in(saved)):
            return (
                f"{Path(loader.path).name} has changed since it was imported, and Python still has "
                f"the old code. Run `import importlib, {loader.name}; importlib.reload("
                f"{loader.name})`, and import your answer again. Or restart the kernel."
            )
    return ""


def _cannot_tell(why: object) -> str:
    return f"The check cannot tell whether your answer is right, because {why}."


def explain_error(error: BaseException, exercise: Exercise) -> tuple[str, str]:
    if isinstance(error, NotImplementedError):
        offer = f' For a nudge, run `hint("{exercise.id}")`.' if exercise.hint else ""
        return NOT_ATTEMPTED, f"Remove the `raise NotImplementedError` line to begin.{offer}"
    if why := error if isinstance(error, NoVerdict) else library_that_failed(error):
        return NO_VERDICT, _cannot_tell(why)
    if isinstance(error, TimeLimitExceeded):
        return FAILED, f"{_NEVER_ENDS}\n{_readers_line(error.stack, exercise)}".strip()
    if isinstance(error, Runaway):
        return FAILED, f"Your code was stopped: {error}."
    stack = traceback.extract_tb(error.__traceback__)
    where = _readers_line(stack, exercise)
    if isinstance(error, WrongAnswer) or (isinstance(error, AssertionError) and not where):
        return FAILED, str(error) or f"This did not hold: `{stack[-1].line}`"
    if where and (explanation := explain_script_error(error)):
        return FAILED, f"Your {explanation}\n{where}"
    if isinstance(error, NameError) and error.name == "r":
        return FAILED, f"Your code uses a global `r`, and there is none. {_OWN_REDIS}\n{where}"
    what = "".join(traceback.format_exception_only(error)).strip()[:500]
    if where:
        advice = f"\n{_NO_REPLY_YET}" if took_a_pipeline_for_a_reply(error) else ""
        return FAILED, f"Your code raised {what}\n{where}{advice}"
    return FAILED, f"The check could not use your answer, or what it returned. {what}"


def explain_overrun(exercise: Exercise, run: Run) -> str:
    waiting_for = run._waiting_for
    if waiting_for:
        return waiting_for() if callable(waiting_for) else waiting_for
    lines = (_readers_line(stack_of(thread), exercise) for thread, _ in run._threads)
    return (
        f"Your code was still running after {exercise.time_limit:g} s. "
        f"Look for a loop or a wait that never ends.\n{next(filter(None, lines), '')}"
    ).strip()


def _readers_line(stack: traceback.StackSummary, exercise: Exercise) -> str:
    """Name the innermost line that belongs neither to a library nor to the judge."""
    judge = getattr(exercise.judge, "__code__", None)
    for frame in own_frames(stack):
        in_judge = judge and (frame.filename, frame.name) == (judge.co_filename, judge.co_name)
        if not in_judge:
            code = f": `{frame.line}`" if frame.line else ""
            return f"In {frame.name}, line {frame.lineno}{code}"
    return ""
