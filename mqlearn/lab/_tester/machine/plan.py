"""A plan says which faults a run has, and who moves when."""

from collections.abc import Mapping

from mqlearn.lab._tester.machine.events import ActorId, Fault, Point
from mqlearn.lab._tester.machine.footprint import Footprint

FREEZE: ActorId = (-1,)  # a freeze is chosen like an actor, and has one move


def freeze_in(era: int) -> Point:
    return Point(FREEZE, era, "before")


class Plan:
    """This one lets an actor go on as long as it can."""

    def __init__(self, faults: Mapping[Point, Fault] | None = None, downtime: float = 0) -> None:
        self.faults, self.downtime = dict(faults or {}), downtime
        self.last = FREEZE  # who moved last

    def choose(self, movable: list[ActorId], era: int, unfinished: int) -> ActorId:
        if self.last == FREEZE or self.last not in movable:
            self.last = movable[0]
        return self.last

    def moved(self, footprint: Footprint) -> None:
        """The actor that was chosen has made its move."""

    def nobody_can_move(self, era: int) -> None:
        """The run has come to its end, or to the end of a round."""


class InTurn(Plan):
    """The actors take one step each."""

    def choose(self, movable: list[ActorId], era: int, unfinished: int) -> ActorId:
        self.last = min((id for id in movable if id > self.last), default=movable[0])
        return self.last


class Rerun(Plan):
    """Makes the moves of an earlier run again."""

    def __init__(self, faults: Mapping[Point, Fault], order: list[ActorId]) -> None:
        super().__init__(faults)
        self._order = iter(order)

    def choose(self, movable: list[ActorId], era: int, unfinished: int) -> ActorId:
        id = next(self._order, FREEZE)
        return super().choose([id] if id in movable else movable, era, unfinished)
