"""What can happen in a run. Events hold facts; putting them into words is left to the testers."""

from dataclasses import dataclass
from types import CodeType
from typing import Any, Literal, NamedTuple

from mqlearn.lab._tester.machine.footprint import Footprint

Commands = list[list[str]]  # one command, or a transaction from MULTI to EXEC
Site = tuple[tuple[CodeType, int], ...]  # the calls that led to a step, innermost first
# (2,) is the third process's main thread, and (2, 0) the first thread that that one starts.
ActorId = tuple[int, ...]
Side = Literal["before", "after"]
Fault = Literal["crash", "freeze", "lost-reply"]


class Point(NamedTuple):
    """A place for a fault: on one side of an actor's step."""

    actor: ActorId
    step: int
    side: Side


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
class Start:
    """A thread begins. A process may begin some seconds `late`."""

    late: float = 0


@dataclass(frozen=True)
class Sync:
    """Threads meet: at a lock, an event or a queue, by `join`, or at an attribute."""

    text: str
    outcome: str = ""


WAIT_FOR_AN_EVENT = Sync("wait for an event")  # with a timeout, people use it as a sleep


@dataclass(frozen=True)
class Note:
    """Something that is told in the words of whoever made it happen."""

    text: str
    is_a_fault: bool = False


Step = Command | Listen | Statement | Handle | Sleep | ReadClock | Start | Sync | Note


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
    expired: tuple[str, ...] = ()  # the keys that it cost


Happening = Step | Blocked | Crash | LostReply | Uncommitted | Ended | TimePassed


class Event(NamedTuple):
    what: Happening
    actor: str = ""  # its column in a story
    role: str = ""  # which of its functions the actor was in
    site: Site = ()
    footprint: Footprint = Footprint()
    point: Point | None = None  # the one just before the step, if a fault can come there
    era: int = 0  # how often the clock had moved because nobody else could
