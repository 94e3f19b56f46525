"""Try every order of moves that can matter, and no more.

Two orders that differ only by swapping independent steps end in the same way, so one of them is
enough. We run one order, and look in it for races: steps of two actors that conflict, with nothing
else between them to hold them in that order. For each race we plan a run in which it goes the other
way. The method is source-DPOR (Abdulla, Aronis, Jonsson and Sagonas, 2014).
"""

import heapq
import itertools
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

from mqlearn.lab._simulator.events import ActorId, Fault, Point
from mqlearn.lab._simulator.footprint import Footprint, Shared, Taken
from mqlearn.lab._simulator.plan import FREEZE, Plan

T = TypeVar("T")


class AlreadyExplored(Exception):
    """Whatever could follow from here is tried by another run."""


class NotRepeatable(Exception):
    """The same moves, made again, did something else."""


@dataclass
class _Choice:
    """A moment in a run, with the moves that can follow it."""

    movable: list[ActorId]
    clock_jumps: int
    unfinished: int
    switches: int
    # The paper's "sleep set": moves that need not be tried here, because an earlier run made
    # them from here, or from further back with no conflict since.
    covered: dict[ActorId, Footprint]
    planned: set[ActorId] = field(default_factory=set)
    made: dict[ActorId, "_Move"] = field(default_factory=dict)


@dataclass
class _Move:
    actor: ActorId
    footprint: Footprint
    start: _Choice
    needs: int = 0  # bit n is set if move n of the run has to come before this one
    then: _Choice | None = None


class Search:
    """Searches the orders that go with one set of faults, fewest switches first.

    With `fewer_switches_than`, it skips nothing, but tries only the orders that switch less often.
    If the actors are `alike`, it then tries only one of them as the first to move.
    """

    names_may_vary = False  # whether a key may have another name in each run, as with `id(self)`

    def __init__(
        self,
        faults: Mapping[Point, Fault],
        downtime: float = 0,
        fewer_switches_than: int | None = None,
        alike: bool = False,
    ) -> None:
        self.alike = alike
        self.faults, self.downtime, self.bound = faults, downtime, fewer_switches_than
        self.first_choice: _Choice | None = None
        self._tie_breaker = itertools.count()
        self._to_try: list[tuple[int, int, list[ActorId]]] = [(0, next(self._tie_breaker), [])]

    def runs(self, play: Callable[["SearchPlan"], T]) -> Iterator[T | None]:
        """Yield what `play` returns for each order, or None if it was broken off as nothing new."""
        while self._to_try:
            _, _, beginning = heapq.heappop(self._to_try)
            try:
                yield play(SearchPlan(self, beginning))
            except AlreadyExplored:
                yield None

    def skip_the_first_run(self, earlier: "Search") -> None:
        """Every search of the same faults begins with the same run, so one need only look it up."""
        plan, choice = SearchPlan(self, self._to_try.pop()[-1]), earlier.first_choice
        with suppress(AlreadyExplored):
            while choice:
                actor = plan.choose(choice.movable, choice.clock_jumps, choice.unfinished)
                move = choice.made[actor]
                plan.moved(move.footprint)
                choice = move.then

    def add_run(self, beginning: list[ActorId], switches: int) -> None:
        heapq.heappush(self._to_try, (switches, next(self._tie_breaker), beginning))


class SearchPlan(Plan):
    """The plan of one run: follow `beginning`, and go on with as few switches as possible."""

    def __init__(self, search: Search, beginning: list[ActorId]) -> None:
        super().__init__(search.faults, search.downtime)
        self.order: list[ActorId] = []
        self.switches = 0
        self.branch_limit: int | None = None  # from this move on, no other orders are planned
        self.left_orders_untried = False
        self._search, self._beginning = search, beginning
        self._moves: list[_Move] = []
        self._choice: _Choice

    def choose(self, movable: list[ActorId], clock_jumps: int, unfinished: int) -> ActorId:
        choice = self._choice = self._arrive(movable, clock_jumps, unfinished)
        bound = self._search.bound
        if len(self.order) < len(self._beginning):
            actor = self._beginning[len(self.order)]
        else:
            fresh = [actor for actor in movable if actor not in choice.covered]
            if not fresh:
                raise AlreadyExplored
            actor = min(fresh, key=lambda actor: (actor == FREEZE, self._is_a_switch(actor)))
            choice.planned.add(actor)
            mirrored = self._search.alike and not self.order
            for other in movable if bound and not mirrored else ():
                # Each unfinished actor needs its turn, which takes another switch.
                if self.switches + self._is_a_switch(other) + unfinished - 1 < (bound or 0):
                    self._queue_run(len(self._moves), choice, other)
        self.switches += self._is_a_switch(actor)
        if bound is not None and self.switches >= bound:
            raise AlreadyExplored
        self.order.append(actor)
        return actor

    def moved(self, footprint: Footprint) -> None:
        actor = self.order[-1]
        if move := self._choice.made.get(actor):
            if move.footprint != footprint and not self._search.names_may_vary:
                raise NotRepeatable
            move.footprint = footprint
        else:
            move = self._choice.made[actor] = _Move(actor, footprint, self._choice)
            if self._search.bound is None:
                self._reverse_races_of(move)
        self._moves.append(move)

    def _arrive(self, movable: list[ActorId], clock_jumps: int, unfinished: int) -> _Choice:
        last = self._moves[-1] if self._moves else None
        if choice := last.then if last else self._search.first_choice:
            if choice.movable != movable:
                raise NotRepeatable
            return choice
        choice = _Choice(movable, clock_jumps, unfinished, self.switches, covered={})
        if last is None:
            self._search.first_choice = choice
            return choice
        last.then = choice
        if self._search.bound is None:
            choice.covered = _still_covered(last) if clock_jumps == last.start.clock_jumps else {}
            self._plan_disabled_moves(movable, clock_jumps)
        return choice

    def nobody_can_move(self, clock_jumps: int) -> None:
        if self._moves and self._search.bound is None:
            self._plan_disabled_moves([], clock_jumps)

    def _plan_disabled_moves(self, movable: list[ActorId], clock_jumps: int) -> None:
        """If the last move has left an actor unable to move, plan a run in which it goes first."""
        before = self._moves[-1].start
        for actor in before.movable:
            if actor not in movable or clock_jumps != before.clock_jumps:
                self._queue_run(len(self._moves) - 1, before, actor)

    def _reverse_races_of(self, new: _Move) -> None:
        races = []
        unchecked = (1 << len(self._moves)) - 1
        while unchecked := unchecked & ~new.needs:
            n = unchecked.bit_length() - 1  # the latest first
            move, unchecked = self._moves[n], unchecked ^ 1 << n
            if move.start.clock_jumps != new.start.clock_jumps:
                break  # every actor was waiting when the clock jumped, so no move can cross that
            enables = not move.footprint.writes.isdisjoint(new.footprint.enabled_by)
            if enables or move.actor == new.actor:
                new.needs |= move.needs | 1 << n
            elif move.footprint.conflicts_with(new.footprint):
                new.needs |= move.needs | 1 << n
                races.append(n)
        if Shared.SLEEP_CUT_SHORT in new.footprint.reads and len(new.start.planned) == 1:
            # It might have lasted its time, if the others had all gone first.
            others = [a for a in new.start.movable if a != new.actor and a not in new.start.covered]
            for other in others[:1]:
                self._queue_run(len(self._moves), new.start, other)
        for n in races + self._earlier_takers(new):
            choice, firsts = self._moves[n].start, self._who_could_go_first(n) or [new.actor]
            if choice.planned.isdisjoint(firsts) and choice.covered.keys().isdisjoint(firsts):
                self._queue_run(n, choice, new.actor if new.actor in firsts else firsts[0])

    def _earlier_takers(self, new: _Move) -> list[int]:
        """Taking a lock follows its release, which would hide the race with its last taker."""
        races, jumps = [], new.start.clock_jumps
        for taken in (thing for thing in new.footprint.enabled_by if isinstance(thing, Taken)):
            moves = list(enumerate(self._moves))[::-1]
            n = next((n for n, move in moves if taken in move.footprint.writes), None)
            own = next((m.needs | 1 << k for k, m in moves if m.actor == new.actor), 0)
            if n is not None and not own >> n & 1 and self._moves[n].start.clock_jumps == jumps:
                races.append(n)
        return races

    def _who_could_go_first(self, n: int) -> list[ActorId]:
        """Return the actors whose later moves need neither move n nor any move after it."""
        return [move.actor for move in self._moves[n + 1 :] if not move.needs >> n]

    def _queue_run(self, n: int, choice: _Choice, actor: ActorId) -> None:
        """Plan a run that is like this one up to move n, where `actor` moves."""
        if actor not in choice.movable or actor in choice.planned or actor in choice.covered:
            return
        if self.branch_limit is not None and n >= self.branch_limit:
            self.left_orders_untried = True
        else:
            choice.planned.add(actor)
            switches = choice.switches + _is_a_switch(self.order[:n], actor)
            self._search.add_run([*self.order[:n], actor], switches)

    def _is_a_switch(self, actor: ActorId) -> bool:
        return _is_a_switch(self.order, actor)


def _is_a_switch(order: list[ActorId], actor: ActorId) -> bool:
    last = next((earlier for earlier in reversed(order) if earlier != FREEZE), actor)
    return actor not in (last, FREEZE)


def _still_covered(last: _Move) -> dict[ActorId, Footprint]:
    """A move that was tried before `last` need not be tried after it, unless the two conflict."""
    covered = dict(last.start.covered)
    for actor, move in last.start.made.items():
        if move is last:
            break
        covered[actor] = move.footprint
    # Two moves that each number a new object may be using the same one.
    new_object = last.footprint.reads & {Shared.NEW_OBJECT}
    return {
        actor: steps
        for actor, steps in covered.items()
        if not steps.conflicts_with(last.footprint) and new_object.isdisjoint(steps.reads)
    }
