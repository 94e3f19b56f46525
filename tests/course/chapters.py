"""Read a chapter's cells, and run them without a kernel."""

import ast
import io
import json
import symtable
import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from mqlearn.lab import Chart

ROOT = Path(__file__).parents[2]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))


@dataclass
class Cell:
    source: str
    binds: set  # the global names that it sets
    needs: set  # those that it takes from earlier cells, also through the functions that it calls

    @property
    def is_exercise(self):
        return "raise NotImplementedError" in self.source


def cells_of(chapter):
    saved = json.loads(NOTEBOOKS[chapter].read_bytes())["cells"]  # nbformat is slow to import
    sources = ["".join(cell["source"]) for cell in saved if cell["cell_type"] == "code"]
    cells, reads_when_called, sets_when_called = [], {}, {}
    for source in sources:
        binds, reads = set(), set()
        for statement in ast.parse(source).body:
            scope = symtable.symtable(ast.unparse(statement), "cell", "exec")
            names = {s.get_name() for s in scope.get_symbols() if s.is_local()}
            inner = [symbol for child in scope.get_children() for symbol in _globals(child)]
            later = {symbol.get_name() for symbol in inner}
            for name in names:
                reads_when_called[name] = later
                sets_when_called[name] = {s.get_name() for s in inner if s.is_assigned()}
            binds |= names
            reads |= {s.get_name() for s in scope.get_symbols() if s.is_referenced()}
            if not isinstance(statement, ast.FunctionDef | ast.ClassDef):
                reads |= later
        while more := {n for name in reads for n in reads_when_called.get(name, ())} - reads:
            reads |= more
        binds |= {n for name in reads for n in sets_when_called.get(name, ())}
        cells.append(Cell(source, binds, reads - binds))
    return cells


def _globals(scope):
    yield from (symbol for symbol in scope.get_symbols() if symbol.is_global())
    for child in scope.get_children():
        yield from _globals(child)


def run_cell(source, names):
    """Run a cell in the namespace `names`, and return what it shows. A figure is its title."""

    def display(value):
        if isinstance(value, Chart):
            value._repr_mimebundle_()
            print(f"Figure: {' '.join(value.get_suptitle().split())}")
        elif value is not None:
            print(repr(value))

    tree = ast.parse(source)
    last = tree.body.pop() if isinstance(tree.body[-1], ast.Expr) else None
    names["display"] = display
    # As in a kernel, the cells' names are those of `__main__`. RQ looks for a task there.
    main = SimpleNamespace(__name__="__main__", __spec__=None)
    vars(main).update(names)
    with redirect_stdout(io.StringIO()) as shown, pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "__main__", main)
        exec(compile(tree, "<cell>", "exec"), names)
        if last:
            names["_"] = eval(compile(ast.Expression(last.value), "<cell>", "eval"), names)
            display(names["_"])
    return shown.getvalue()


def run_as_far_as(chapter, words, *changes):
    """Run the cell that holds `words`, after only the cells that it needs.

    `changes` are pairs of (our text, the learner's). Return what it shows, and the namespace.
    """
    cells = cells_of(chapter)
    for old, _ in changes:
        assert any(old in cell.source for cell in cells), old
    last = next(number for number, cell in enumerate(cells) if words in f"\n{cell.source}")
    chosen, needed = [cells[last]], set(cells[last].needs)
    for cell in reversed(cells[:last]):
        if cell.binds & needed:
            chosen.insert(0, cell)
            needed = (needed - cell.binds) | cell.needs
    names = {"__name__": "__main__"}
    for cell in chosen:
        source = cell.source
        for old, new in changes:
            source = source.replace(old, new)
        shown = run_cell(source, names)
    return shown, names
