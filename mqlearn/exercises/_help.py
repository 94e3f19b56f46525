"""Hints and solutions."""

import ast
import inspect
import re
import textwrap
from collections.abc import Callable
from typing import Any

from mqlearn.exercises._catalog import find
from mqlearn.exercises._exercise import Exercise
from mqlearn.exercises._verdict import callout
from mqlearn.lab._figures.chart import COLORS

_WRAPPED_SIGNATURE = re.compile(r"(def \w+\()\n([\w\s,]*?),?\s*\):")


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
    source = _without_annotations(textwrap.dedent(inspect.getsource(answer)))
    # Without its annotations, a signature that was wrapped fits on one line.
    source = _WRAPPED_SIGNATURE.sub(
        lambda found: f"{found[1]}{' '.join(found[2].split())}):", source
    )
    return _Code(f"{_imports(source, answer)}\n\n\n{source}".strip())


def _without_annotations(source: str) -> str:
    """Cut the type annotations, whose names a notebook has not imported, and keep the comments."""
    text = source.encode()  # ast counts columns in bytes
    line_starts = [0]
    for line in text.splitlines(keepends=True):
        line_starts.append(line_starts[-1] + len(line))

    cuts = []
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.FunctionDef):
            annotation, mark = node.returns, b"->"
        elif isinstance(node, ast.arg) or (isinstance(node, ast.AnnAssign) and node.value):
            annotation, mark = node.annotation, b":"
        else:
            continue
        if annotation and annotation.end_lineno and annotation.end_col_offset:
            begins = line_starts[annotation.lineno - 1] + annotation.col_offset
            start = len(text[: text.rindex(mark, 0, begins)].rstrip())
            end = line_starts[annotation.end_lineno - 1] + annotation.end_col_offset
            has_default = isinstance(node, ast.arg) and text[end : end + 3] == b" = "
            cuts.append((start, end + 3, b"=") if has_default else (start, end, b""))
    for start, end, replacement in sorted(cuts, reverse=True):
        text = text[:start] + replacement + text[end:]
    return text.decode()


def _imports(source: str, answer: Callable[..., Any]) -> str:
    """Write the imports that `source` needs from the module where `answer` lives."""
    home = vars(inspect.getmodule(answer) or answer)
    used = {node.id for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Name)}
    lines = []
    for name in used & home.keys():
        origin = getattr(home[name], "__module__", answer.__module__)
        if inspect.ismodule(home[name]):
            lines.append(f"import {home[name].__name__}")
        elif origin != answer.__module__:
            lines.append(f"from {origin.partition('._')[0].lstrip('_')} import {name}")
    return "\n".join(sorted(lines, key=lambda line: (line.startswith("from"), line)))
