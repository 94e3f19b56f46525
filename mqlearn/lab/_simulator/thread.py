"""A thread under test is a real thread, and only one of them runs at a time.

After a crash it stays paused until the run is over, so that no `finally` block affects the run.
It is then *unwound* by SystemExit, which `except Exception` does not catch.
"""

import _thread
import inspect
import sys
import traceback
from collections.abc import Callable, Hashable
from types import FrameType
from typing import Any, NoReturn, TypeVar, cast

from mqlearn._support.frames import OUR_MODULES
from mqlearn._support.time_limit import raise_exit_in
from mqlearn.lab._simulator.actor import Actor, Process
from mqlearn.lab._simulator.errors import NoVerdict
from mqlearn.lab._simulator.events import ActorId, Step
from mqlearn.lab._simulator.footprint import NOTHING, Resources
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.turns import acquire, current, release, taken_lock

S = TypeVar("S", bound=Step)
__all__ = ["Thread", "current", "never_awaited"]
_MOST_REFUSALS = 20  # a dead thread that tries to act more often than this is in a loop


class NoMoreWork(BaseException):
    """Takes a worker out of a call that blocks with no timeout, once nothing more can come."""


class Thread(Actor):
    def __init__(self, scheduler: Any, process: Process, id: ActorId, name: str) -> None:
        super().__init__(scheduler, process, id, name)
        self.thread = self
        self.object: Any = None  # the `threading.Thread` that the code under test sees
        self.daemon = self.ended = False
        self.unwinding = False  # its code is being ended by an exception, and takes no more steps
        self.result: Any = None
        self.error: BaseException | None = None
        self.started_at = traceback.StackSummary()
        self.tasks: dict[Any, Actor] = {}  # by asyncio task
        self.clock_reads = 0  # in this turn
        self.importing = ""  # the library that it is importing just now
        self.ident = 0
        self.chosen: Actor = self  # the actor whose step is next: this one, or one of its tasks
        self._function: Callable[[], object] = lambda: None
        self._refusals = 0
        self._go, self._gone = taken_lock(), taken_lock()  # released to wake it, and as it ends

    # What its own code calls.

    def step(self, step: S, subject: Hashable, take: Callable[[], S]) -> S:
        """Pause until the scheduler moves us. Then call `take`, and return the finished step."""
        self.raise_if_unwinding()
        self.ask(step, subject, take)
        self.wait_for_a_turn()
        if self.will_be_interrupted and self.timed_out:
            self.unwinding = True  # so that no `finally` block has any effect, until it comes back
            raise NoMoreWork
        return cast(S, self.outcome)

    def sleep(self, seconds: float) -> None:
        self.raise_if_unwinding()
        self.ask_to_sleep(seconds)
        self.wait_for_a_turn()

    def wait_without_a_step(
        self, seconds: float | None, until_a_change_of: Resources = NOTHING
    ) -> None:
        """Unlike a sleep, this is no step, and is never cut short."""
        self.raise_if_unwinding()
        self.ask_to_wait(seconds, until_a_change_of)
        self.wait_for_a_turn()

    def share(self, *objects: object) -> None:
        """Hand `objects` to another thread. A change to them then conflicts with all its steps."""
        scheduler, process = self.scheduler, self.process
        if scheduler.exhaustive:
            known = process.thread_variables or Snapshot([], besides=scheduler.shared_variables)
            if known.a_variable_has_changed():
                scheduler.touched.writes.add(("variables", process.number))
            process.thread_variables = known.with_more(objects)

    def abort_run(self, error: Exception) -> NoReturn:
        """End the run with `error`, which no `except` in the code under test can hide."""
        self.raise_if_unwinding()
        self.scheduler.stop(error)
        while True:
            self.wait_without_a_step(None)

    def wait_for_a_turn(self) -> None:
        while True:
            if self.scheduler.turns.pass_on() is not self:
                acquire(self._go)
                self.raise_if_unwinding()
            # While an event loop is held up in a plain call, its tasks' commands still reach Redis.
            if self.chosen.take_step() and (self.chosen is self or not self.has_asked_for_a_step):
                return

    def raise_if_unwinding(self) -> None:
        if not self.unwinding:
            return
        self._refusals += 1
        if self._refusals > _MOST_REFUSALS:
            _raise_in_the_except_block()
        raise SystemExit if self.scheduler.is_over else NoMoreWork

    def stop_unwinding(self) -> None:
        self.unwinding, self._refusals, self.will_be_interrupted = self.scheduler.is_over, 0, False

    def _run(self) -> None:
        self.ident, current.thread = _thread.get_ident(), self
        sys.settrace(self.scheduler.trace)
        try:
            if not self.take_step():
                self.wait_for_a_turn()
            self.result = self._function()
            if inspect.iscoroutine(self.result):
                self.result.close()
                self.abort_run(never_awaited(self.result))
        except BaseException as error:
            if not self.unwinding:  # an error that is raised while it is being ended does not count
                self.error = error
        finally:
            self._function, self.ended, current.thread = lambda: None, True, None
            release(self._gone)
            self.scheduler.turns.pass_on()

    # What the scheduler calls.

    def begin(self, function: Callable[[], object]) -> None:
        """It will run `function`, from its first turn on."""
        self._function = function
        self.process.threads.append(self)
        self.scheduler.threads.append(self)

    def wake(self) -> None:
        if self.ident:
            release(self._go)
        else:
            self.ident = -1
            _thread.start_new_thread(self._run, ())

    def terminate(self, is_stuck: bool) -> None:
        """End it. One that is stuck inside a call ends when that call does."""
        self.unwinding = True
        if self._go.locked():
            release(self._go)
        for attempt in range(25):
            if self.ended or not self.ident or acquire(self._gone, True, 0.02):
                return
            if is_stuck or attempt > 10:
                raise_exit_in(self.ident)


def never_awaited(coroutine: Any) -> NoVerdict:
    return NoVerdict(
        f"nobody awaits the coroutine `{coroutine.__qualname__}`, so it never runs. Await it, or "
        "hand it to `asyncio.run`"
    )


def _raise_in_the_except_block() -> None:
    """End a loop that catches everything and tries again, as `while True:` with `except:` does.

    A trace function, the hook that debuggers use, raises at the next line of the worker's code.
    That line belongs to the `except` block, which its own `try` does not protect.
    """

    def raise_exit(frame: FrameType, event: str, _: object) -> Any:
        if event == "line":
            raise SystemExit
        return raise_exit

    frame: FrameType | None = sys._getframe()
    while frame:
        module = frame.f_globals.get("__name__", "")
        if not module.startswith(("redis.", "threading", *OUR_MODULES)):
            frame.f_trace = raise_exit
        frame = frame.f_back
    sys.settrace(lambda *_: None)
