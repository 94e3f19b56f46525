"""Find out whether an answer makes the same idempotency keys after its worker is restarted.

The crash tester stays inside one Python. So it cannot see a key that depends on what each Python
makes afresh: a random number at the top of a cell, the `hash` of a string, the day it started on.
Here the answer's definition, and those that it needs, are run again in two new Pythons.
"""

import ast
import inspect
import json
import linecache
import os
import re
import subprocess
import symtable
import sys
import time
import uuid
from typing import Any

from mqlearn.exercises._as_cell import globals_in
from mqlearn.exercises._exercise import Run

_LATER = ((400 * 24 + 13) * 60 + 17) * 60 + 23  # so that each part of the date and time differs
_LOOKS_RANDOM = re.compile(r"[0-9a-f]{8}")
_MAY_SET_NAMES = ast.Assign, ast.AnnAssign, ast.AugAssign, ast.If, ast.Try


def expect_the_same_keys(run: Run, answer: Any, keys_for: str) -> None:
    """`keys_for` is the source of a function `keys_for(answer, job)`, which lists the keys used."""
    first = _keys_in_a_new_python(answer, keys_for, ["order-1"], seed=1, ahead=0)
    # This worker starts later, and has had another job first.
    second = _keys_in_a_new_python(answer, keys_for, ["order-2", "order-1"], 5, ahead=_LATER)
    if first is None or second is None:
        _expect_nothing_random(run, answer)
        return
    run.expect(
        first == second,
        "A new worker made a different key for order-1. It runs all of your code afresh, on "
        "another day, so a key cannot depend on the time, on anything random or on earlier jobs."
        + _about_hash(answer),
    )


def _about_hash(answer: Any) -> str:
    if inspect.isfunction(answer) and "hash" in answer.__code__.co_names:
        return " Even `hash` of a string differs from one Python process to the next."
    return ""


def _keys_in_a_new_python(
    answer: Any, keys_for: str, jobs: list[str], seed: int, ahead: int
) -> Any:
    """Return the keys of the last of `jobs`, or None if the answer cannot be run there."""
    names = getattr(inspect.unwrap(answer), "__globals__", {})
    name = next((n for n, value in names.items() if value is answer and not n.startswith("_")), "")
    source = "\n".join(_definitions(name, _statements_around(answer))) if name else ""
    if not source:
        return None
    arguments = source, name, keys_for, jobs, seed, int(time.time()) + ahead
    path = os.pathsep.join(map(str, sys.path))  # the answer may import the learner's own files
    ended = subprocess.run(
        [sys.executable, "-m", f"{__package__}._new_worker"],
        input=json.dumps(arguments).encode(),
        env=os.environ | {"PYTHONHASHSEED": str(seed), "PYTHONPATH": path},
        capture_output=True,
        timeout=60,
    )
    return None if ended.returncode else json.loads(ended.stdout.splitlines()[-1])


def _statements_around(answer: Any) -> list[ast.stmt]:
    """The top-level statements of the answer's file, or of every cell that its kernel has run."""
    function = inspect.unwrap(answer)
    own = "".join(linecache.getlines(function.__code__.co_filename))
    history = function.__globals__.get("_ih", [])  # kept by IPython
    statements = []
    for source in [own, *history]:
        try:
            statements += ast.parse(source).body
        except SyntaxError:
            pass  # that cell defined nothing
    return statements


def _definitions(name: str, statements: list[ast.stmt]) -> list[str]:
    """The statements that gave `name` its value, after those that define the names in them."""
    makers: dict[str, list[ast.stmt]] = {}
    for statement in statements:
        for bound, is_new in _names_set(statement):
            makers[bound] = [statement] if is_new else [*makers.get(bound, []), statement]
    sources = []

    def add(name: str) -> None:
        for statement in dict.fromkeys(makers.pop(name, [])):
            if isinstance(statement, ast.FunctionDef):
                statement.decorator_list = []  # one may register the function somewhere
            source = ast.unparse(statement)
            for needed in globals_in(symtable.symtable(source, "", "exec")):
                add(needed)
            sources.append(source)

    add(name)
    return sources


def _names_set(statement: ast.stmt) -> list[tuple[str, bool]]:
    """Say of each whether its value is all new. After `x += 1` or `x[0] = 1`, it is not."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [(statement.name, True)]
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return [(alias.asname or alias.name.partition(".")[0], True) for alias in statement.names]
    nodes: list[Any] = list(ast.walk(statement)) if isinstance(statement, _MAY_SET_NAMES) else []
    read = {node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is ast.Load}
    targets = [node for node in nodes if isinstance(getattr(node, "ctx", None), ast.Store)]
    names = [re.split(r"\W", ast.unparse(target))[0] for target in targets]
    assigns = isinstance(statement, ast.Assign | ast.AnnAssign)
    return [(name, assigns and name not in read) for name in names]


def _expect_nothing_random(run: Run, answer: Any) -> None:
    """With no source to run again, all that is left is to look at the values that it reads."""
    if not inspect.isfunction(answer):
        return
    run.expect(
        not _about_hash(answer), f"A new worker would make another key.{_about_hash(answer)}"
    )
    variables = inspect.getclosurevars(answer)
    defaults = {name: p.default for name, p in inspect.signature(answer).parameters.items()}
    for name, value in {**variables.globals, **variables.nonlocals, **defaults}.items():
        run.expect(
            not (isinstance(value, str | float | uuid.UUID) and _LOOKS_RANDOM.search(str(value))),
            f"`{name}` looks random, and the check cannot see how it was made. If a new worker "
            "would make it afresh, leave it out of the key. If it is fixed, write its value "
            "inside your function.",
        )
