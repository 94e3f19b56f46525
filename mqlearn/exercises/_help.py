"""Hints and solutions."""

import ast
import inspect
import sys
import textwrap
from collections.abc import Callable
from typing import Any

from mqlearn.exercises._catalog import find
from mqlearn.exercises._exercise import Exercise
from mqlearn.exercises._verdict import callout
from mqlearn.lab._figures.chart import COLORS


class _Hint(str):
    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return callout("Hint.", self, COLORS["scheduled"])


class _Code(str):
    def __repr__(self) -> str:
        return str(self)

    def _repr_markdown_(self) -> str:
        return f"````python\n{self}\n````"


def hint(exercise: str | Exercise) -> str:
    """Return a nudge that does not give the answer away."""
    return _Hint(find(exercise).hint or "This exercise has no hint.")


def solution(exercise: str | Exercise) -> str:
    """Return the source of one right answer, ready to paste into a cell."""
    answer = find(exercise).solution
    if answer is None:
        return _Code("# This exercise comes with no solution.")
    source = textwrap.dedent(inspect.getsource(answer))
    return _Code(f"{_imports(source, answer)}\n\n\n{source}".strip())


def _imports(source: str, answer: Callable[..., Any]) -> str:
    """Write the imports that `source` needs from the module where `answer` lives."""
    home = vars(inspect.getmodule(answer) or answer)
    nodes = list(ast.walk(ast.parse(source)))
    lines = []
    for name in home.keys() & {node.id for node in nodes if isinstance(node, ast.Name)}:
        value, origin = home[name], getattr(home[name], "__module__", answer.__module__)
        if inspect.ismodule(value):
            lines.append(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
        elif origin != answer.__module__ and hasattr(sys.modules.get(origin), name):
            lines.append(f"from {origin.partition('._')[0].lstrip('_')} import {name}")
    lines.sort(key=lambda line: (line.startswith("from"), line))
    if any(getattr(node, "annotation", None) or getattr(node, "returns", None) for node in nodes):
        # A teacher's annotations may use names that the notebook lacks.
        lines.insert(0, "from __future__ import annotations")
    return "\n".join(lines)
