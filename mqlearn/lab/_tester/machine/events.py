"""What can happen in a run. Events hold facts; putting them into words is left to the testers."""

from dataclasses import dataclass
from types import CodeType
from typing import Any, Literal, NamedTuple

from mqlearn.lab._tester.machine.footprint import Footprint

Commands = list[list[str]]  # one command, or a transaction from MULTI to EXEC
Site = tuple[tuple[CodeType, int], ...]  # the calls that led to a step, innermost first
Side = Literal["before", "after"]
Fault = Literal["crash", "freeze", "lost-reply"]


class Point(NamedTuple):
    """A place for a fault: on one side of an actor's step.

    Steps of the threads that an actor starts are counted apart, so that their timing cannot shift
    the rest.
    """

    actor: int
    step: int
    side: Side
    in_main_thread: bool = True


# The steps. An actor stops before each of these.


@dataclass(frozen=True)
class Command:
    commands: Commands
    reply: Any = None


@dataclass(frozen=True)
class Listen:
    """A subscriber asks for a message."""

    message: Any = None


@dataclass(frozen=True)
class Statement:
    sql: str
    parameters: Any
    outcome: Any = None  # the rows that it found, the number that it changed, or its error
    committed: bool = False


@dataclass(frozen=True)
class Handle:
    job: str
    finished: bool


@dataclass(frozen=True)
class Sleep:
    seconds: float
    cut_short: bool = False  # others could still move, so the clock did not


@dataclass(frozen=True)
class ReadClock:
    pass


@dataclass(frozen=True)
class Note:
    """Something that is told in the words of whoever made it happen."""

    text: str
    is_a_fault: bool = False


Step = Command | Listen | Statement | Handle | Sleep | ReadClock | Note


# What befalls an actor, or the world.


@dataclass(frozen=True)
class Blocked:
    step: Step
    for_ever: bool


@dataclass(frozen=True)
class Crash:
    side: Side
    step: Step


@dataclass(frozen=True)
class LostReply:
    pass


@dataclass(frozen=True)
class Uncommitted:
    """An actor ended in the middle of a SQLite transaction."""


@dataclass(frozen=True)
class Ended:
    result: Any
    error: BaseException | None


@dataclass(frozen=True)
class TimePassed:
    seconds: float
    why: Literal["freeze", "nobody can move", "restart", "idle"]
    expired: tuple[str, ...] = ()  # the keys that a freeze cost


Happening = Step | Blocked | Crash | LostReply | Uncommitted | Ended | TimePassed


class Event(NamedTuple):
    what: Happening
    actor: str = ""
    role: str = ""  # which of its functions the actor was in
    site: Site = ()
    footprint: Footprint = Footprint()
    point: Point | None = None  # the one just before the step
    era: int = 0  # how often the clock had moved because nobody else could
