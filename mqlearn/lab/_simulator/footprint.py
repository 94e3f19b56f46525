"""What a step touched. Two steps can swap places unless one writes what the other touches."""

from collections.abc import Hashable
from enum import Enum, auto
from typing import NamedTuple


class Shared(Enum):
    """The things, other than Redis keys, through which one actor can affect another."""

    EVERYTHING = auto()
    CLOCK = auto()
    SQLITE = auto()
    CHANNELS = auto()
    VARIABLES = auto()
    WHO_IS_AWAKE = auto()  # a sleep moves the clock only if no other actor can move
    SLEEP_CUT_SHORT = auto()  # marks such a move, so that the search tries the whole sleep too
    NEW_OBJECT = auto()  # a lock or the like was used for the first time, and so got its number


class LockNumber(NamedTuple):
    """A lock. Taking it and letting it go changes nothing that a loop could be waiting for."""

    number: int


class Taken(NamedTuple):
    """Only taking a lock writes this, so the search can find the previous taker."""

    lock: Hashable
    what: str = "taken"


Resources = frozenset[Hashable]
NOTHING: Resources = frozenset()


def overlap(some: Resources, others: Resources) -> bool:
    if not some or not others:
        return False
    return Shared.EVERYTHING in some or Shared.EVERYTHING in others or not some.isdisjoint(others)


class Footprint(NamedTuple):
    """`reads` and `writes` say which steps conflict. `changes` says which waits are over."""

    reads: Resources = NOTHING
    writes: Resources = NOTHING
    changes: Resources = NOTHING  # writing the same value again trips a WATCH, but changes nothing
    enabled_by: Resources = NOTHING  # it could not have come before the steps that wrote these

    def conflicts_with(self, other: "Footprint") -> bool:
        return (
            overlap(self.writes, other.writes)
            or overlap(self.writes, other.reads)
            or overlap(self.reads, other.writes)
            or Shared.EVERYTHING in self.writes
            or Shared.EVERYTHING in other.writes
        )


NO_FOOTPRINT = Footprint()


class FootprintBuilder:
    """Collects a footprint while a step runs."""

    def __init__(self) -> None:
        self.reads: set[Hashable] = set()
        self.writes: set[Hashable] = set()
        self.changes: set[Hashable] = set()
        self.enabled_by: set[Hashable] = set()

    def change(self, thing: Hashable) -> None:
        self.writes.add(thing)
        self.changes.add(thing)

    def add(self, footprint: Footprint) -> None:
        self.reads |= footprint.reads
        self.writes |= footprint.writes
        self.changes |= footprint.changes
        self.enabled_by |= footprint.enabled_by

    def take(self) -> Footprint:
        """Return what has been collected, and start afresh."""
        parts = self.reads, self.writes, self.changes, self.enabled_by
        if not any(parts):
            return NO_FOOTPRINT
        footprint = Footprint._make([frozenset(part) if part else NOTHING for part in parts])
        for part in parts:
            part.clear()
        return footprint
