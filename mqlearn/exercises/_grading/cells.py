"""Take a code cell apart: its statements, its checks, and the names that it sets and needs."""

import ast
import functools
import re
import symtable
import threading
from dataclasses import dataclass, field

from IPython.core.inputtransformer2 import TransformerManager

from mqlearn._support.catalog import plain_id
from mqlearn.exercises._as_cell import globals_in

_CHECK = re.compile(r"""^[^#\n]*\bcheck\(\s*["']([^"'\n]+)["']""", re.MULTILINE)
_HIDE_NAMES = {"get_ipython", "exec", "globals"}
_parsing = threading.Lock()  # before Python 3.11.8, two threads cannot safely parse at once


@dataclass(frozen=True)
class Statement:
    """If it is just `check("id", answer)`, then `checks` is the id and `source` is the answer."""

    line: int
    source: str
    checks: str | None = None


@dataclass
class Cell:
    """`checks` are the ids that it names in a check, and `syntax_error` is its syntax error."""

    checks: list[str]
    statements: list[Statement] = field(default_factory=list)
    sets: set[str] = field(default_factory=set)
    needs: set[str] = field(default_factory=set)
    hides_names: bool = False  # it may set more than `sets`, as `%run` and `%%time` do
    syntax_error: str | None = None


def checks_in(source: str) -> list[str]:
    return [plain_id(id) for id in _CHECK.findall(source)]


@functools.lru_cache(maxsize=1000)
def take_apart(source: str) -> Cell:
    cell = Cell(checks_in(source))
    try:
        with _parsing:
            python = TransformerManager().transform_cell(source)  # type: ignore[no-untyped-call]
            tree = ast.parse(python, "<cell>")
            # A cell may await, but since Python 3.14 symtable refuses that outside a function.
            without_await = re.sub(r"\b(await|async) ", "", ast.unparse(tree))
            scope = symtable.symtable(without_await, "<cell>", "exec")
    except SyntaxError as error:
        line = f": `{error.text.strip()[:200]}`" if error.text else ""
        cell.syntax_error = f"{type(error).__name__}: {error.msg}\nIn line {error.lineno}{line}"
    except (ValueError, RecursionError, MemoryError) as error:
        cell.syntax_error = f"{type(error).__name__}: {error}"
    else:
        cell.statements = _statements(tree, python)
        cell.sets = {symbol.get_name() for symbol in scope.get_symbols() if symbol.is_local()}
        cell.needs = set(globals_in(scope))
        if "get_ipython" in cell.needs:  # a magic such as %%time hides its code in a string
            cell.needs |= set(re.findall(r"\w+", source))
        cell.hides_names = bool(cell.needs & _HIDE_NAMES or "import *" in without_await)
    return cell


def _statements(tree: ast.Module, python: str) -> list[Statement]:
    statements = []
    for node in tree.body:
        decorators = getattr(node, "decorator_list", [])
        line = min(part.lineno for part in [node, *decorators])
        match node:
            case ast.Expr(ast.Call(ast.Name("check"), [ast.Constant(str(id)), answer])):
                statements.append(Statement(line, ast.unparse(answer), plain_id(id)))
            case _ if decorators:
                lines = python.split("\n")[line - 1 : node.end_lineno]
                statements.append(Statement(line, "\n".join(lines)))
            case _:
                statements.append(Statement(line, ast.get_source_segment(python, node) or ""))
    return statements
