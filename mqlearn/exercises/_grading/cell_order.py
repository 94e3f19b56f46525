"""Choose which statements of a notebook to run, and in which order.

Every cell that the student wrote or changed is run. One of the course's own is run only if theirs
need a name from it, because most only draw a figure.
"""

import builtins
from dataclasses import dataclass

from mqlearn.exercises._grading.cells import Cell, Statement, take_apart
from mqlearn.exercises._grading.kernel import GRADER
from mqlearn.exercises._grading.lessons import is_unchanged, stub_names

_ALWAYS_THERE = {*dir(builtins), "check", "display"}


@dataclass(frozen=True)
class PlacedStatement:
    cell: int  # counting the notebook's code cells from 1
    statement: Statement


class CellOrder:
    def __init__(self, sources: list[str], ids: list[str]) -> None:
        """`ids` are the exercises that this notebook may hold."""
        self.cells: dict[int, Cell] = dict(enumerate(map(take_apart, sources), 1))
        self._sources = sources
        self.theirs = [n for n, source in enumerate(sources, 1) if not is_unchanged(source)]
        self.statements_to_run: list[PlacedStatement] = []
        self._done: set[int] = set()
        self._changes: dict[int, list[int]] = {}  # by cell: the answers above that it changes
        for number in sorted(self._with_what_they_need(self.theirs)):
            if number in self.theirs:
                self._add_theirs(number, ids)
            else:
                self._add(number, checks=False)

    def code_behind(self, number: int) -> dict[int, str]:
        """Return a cell, with those of the student's own that it needs."""
        needed = sorted(self._with_what_they_need([number, *self._changes.get(number, [])]))
        return {n: self._sources[n - 1] for n in needed if n in self.theirs}

    def _sources_of(self, number: int) -> list[int]:
        """For each name that a cell needs, the nearest cell above that sets it, or else below."""
        cell, found = self.cells[number], set()
        for name in cell.needs:
            setters = [n for n, other in self.cells.items() if name in other.sets]
            if above := [n for n in setters if n < number]:
                found.add(above[-1])
            elif setters and name not in cell.sets | _ALWAYS_THERE:
                found.add(setters[0])
        return sorted(found)

    def _with_what_they_need(self, numbers: list[int]) -> list[int]:
        chosen = list(numbers)
        for number in chosen:  # the list grows as we go
            chosen += [source for source in self._sources_of(number) if source not in chosen]
        return chosen

    def _add(self, number: int, checks: bool) -> None:
        """A cell that was moved below one that needs it is run early, and again in its place."""
        self._done.add(number)
        for source in self._sources_of(number):
            # A function may use a name from the cell that calls it. That cell must stay below.
            calls_it = source > number and number in self._with_what_they_need([source])
            if source not in self._done and (self.cells[number].checks or not calls_it):
                self._add(source, checks=False)
        statements = self.cells[number].statements
        self.statements_to_run += [
            PlacedStatement(number, s) for s in statements if checks or not s.checks
        ]

    def _add_theirs(self, number: int, ids: list[str]) -> None:
        """An answer that no check is given is still found, if it has its stub's name."""
        self._add(number, checks=True)
        if (cell := self.cells[number]).hides_names and cell.statements:  # so see what it has set
            names = {id: stub_names()[id] for id in ids if id in stub_names()}
            calls = "note_names()", f"take_new_names({names})"
            before, after = (
                PlacedStatement(number, Statement(0, f"{GRADER}.grader.{call}")) for call in calls
            )
            self.statements_to_run.insert(-len(cell.statements), before)
            self.statements_to_run.append(after)
        checked = {(statement.checks, statement.source) for statement in cell.statements}
        for id, name in stub_names().items():
            is_a_try = id in ids and (name in cell.sets or self._mends(number, name))
            if is_a_try and (id, name) not in checked:
                self.statements_to_run.append(PlacedStatement(number, Statement(0, name, id)))

    def _mends(self, number: int, name: str) -> bool:
        """Say whether a cell changes the answer above it: a helper that it needs, or a method."""
        cell = self.cells[number]
        above = [n for n in self.theirs if n < number and name in self.cells[n].sets][-1:]
        needs = {each for n in self._with_what_they_need(above) for each in self.cells[n].needs}
        if above and (cell.sets & needs or f"{name}." in self._sources[number - 1]):
            self._changes.setdefault(number, []).extend(above)
            return True
        return False
