"""Say what went wrong in somebody's function, and on which line."""

import concurrent.futures
import functools
import linecache
import os
import queue
import threading
import traceback
from types import CodeType

from mqlearn._support.frames import CHAPTERS, PACKAGE, in_a_library, is_own, own_frames
from mqlearn._support.lua_errors import explain_script_error
from mqlearn._support.time_limit import TimeLimitExceeded
from mqlearn.lab._simulator.actor import MOST_STEPS
from mqlearn.lab._simulator.errors import NoVerdict, Runaway, TooManySteps
from mqlearn.lab._simulator.events import CallStack, Command, Event
from mqlearn.lab._testers.words import Words, duration

# A busy machine can stall any run. Only a function that never ends overruns on every try.
TRIES = 2
NOT_REPEATABLE = (
    "the same moves, made again, did something else. Look for what differs from run to run: "
    "a counter or a file that is not reset, or a library's own state"
)
_NOT_THE_CALLER = (
    *(os.path.join(PACKAGE, "lab", folder) for folder in ("_simulator", "_testers")),
    f"{PACKAGE}exercises",
    CHAPTERS,
    os.path.dirname(concurrent.futures.__file__),
    threading.__file__,
    queue.__file__,
)


class Problem(Exception):
    """The test cannot go on. The message says why."""


# What ends a run early, and leaves it without a verdict.
RUN_ENDING_ERRORS = (Problem, NoVerdict, Runaway, TimeLimitExceeded, TooManySteps, RecursionError)


def explain(error: BaseException, who: str, words: Words, time_limit: float) -> str:
    if isinstance(error, Problem | NoVerdict | Runaway):
        return str(error)
    if isinstance(error, TimeLimitExceeded):
        return f"{who} never ended: it was stopped after {duration(time_limit)}{_at(error.stack)}"
    if isinstance(error, TooManySteps):
        line = source_line(error.at.stack)
        where = f", at {line}" if line else ""
        return f"{error.at.role} never ended: it was stopped after {MOST_STEPS:,} steps{where}"
    if explanation := explain_script_error(error):
        return f"the {explanation.rstrip('.')}"
    what = words.word(f"{type(error).__name__}: {error}".rstrip(":. "), 200)
    return f"{who} raised {what}{_at(traceback.extract_tb(error.__traceback__))}"


def source_line(stack: CallStack) -> str:
    """Quote the innermost line of `stack` that is the learner's own, or return ""."""
    for code, offset in zip(*stack, strict=True):
        if is_own(code.co_filename):
            number = _line_number(code, offset)
            line = linecache.getline(code.co_filename, number).strip()
            return f"`{line}` in {code.co_name}" if line else f"line {number} in {code.co_name}"
    return ""


def library_line(event: Event) -> str:
    """Say where a library sent a command, such as "rq/queue.py:90 in lmove", or return ""."""
    if not isinstance(getattr(event.what, "step", event.what), Command):
        return ""
    for code, offset in zip(*event.stack, strict=True):
        if file := in_a_library(code.co_filename):
            return f"{file}:{_line_number(code, offset)} in {code.co_name}"
        if is_own(code.co_filename) or code.co_filename.startswith(CHAPTERS):
            break  # a task that the library runs
    return ""


@functools.lru_cache(4096)
def _line_number(code: CodeType, offset: int) -> int:
    return next(n for start, end, n in code.co_lines() if start <= offset < end) or 0


def _at(stack: traceback.StackSummary) -> str:
    own = [frame for frame in own_frames(stack) if frame.line]
    file = in_a_library(stack[-1].filename) if stack else ""
    library = f", by {file}:{stack[-1].lineno} in {stack[-1].name}" if file else ""
    return (f", at `{own[0].line}` in {own[0].name}" if own else "") + library


def is_the_programs_own(stack: CallStack, or_a_judges: bool = False) -> bool:
    """Say whether a step was taken by the program's own line, and not deep inside a library."""
    files = (code.co_filename for code in stack.codes)
    caller = next((name for name in files if not name.startswith(_NOT_THE_CALLER)), None)
    return or_a_judges if caller is None else is_own(caller)
