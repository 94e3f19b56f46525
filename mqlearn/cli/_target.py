"""Find the Worker that `mqlearn worker MODULE:NAME` means."""

import importlib
import sys
import traceback
from pathlib import Path
from types import ModuleType

from mqlearn.reliable import Worker
from mqlearn.reliable._loop import why_not_run

_RUN_IS_OURS = 'this command calls run() itself: put yours under `if __name__ == "__main__":`'


def load_worker(target: str, show_traceback: bool = False) -> Worker:
    """Import "tasks:worker" or "shop/tasks.py:worker". A module's only Worker needs no name."""
    where, colon, name = target.strip().rpartition(":")
    if not colon or "/" in name or "\\" in name:  # the colon in C:\shop\tasks.py names nothing
        where, name = target.strip(), ""
    module = _import(where.strip(), show_traceback)
    workers = {key: value for key, value in vars(module).items() if isinstance(value, Worker)}
    name = name.strip()
    if not name and len(set(workers.values())) == 1:
        name = next(iter(workers))
    if name not in workers:
        raise ValueError(_no_such_worker(module, where, name, list(workers)))
    if not workers[name].tasks:
        raise ValueError(f"{where}:{name} has no tasks: put @{name}.task above a function")
    return workers[name]


def _no_such_worker(module: ModuleType, where: str, name: str, others: list[str]) -> str:
    if hasattr(module, name):
        kind = type(getattr(module, name))
        what = f"{kind.__module__.partition('._')[0]}.{kind.__name__}".removeprefix("builtins.")
        problem = f"{where}:{name} is of type {what}, not a mqlearn.Worker"
    elif name:
        problem = f"{where} has nothing called {name!r}"
    else:
        problem = f"{where} has {'several Workers' if others else 'no mqlearn.Worker'}"
    if others:
        return f"{problem}: try {' or '.join(f'{where}:{other}' for other in others)}"
    return f"{problem} (it was imported from {getattr(module, '__file__', None) or where})"


def _import(where: str, show_traceback: bool) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))  # as `python tasks.py` would
    is_file = where.endswith(".py") or "/" in where or "\\" in where
    name = _put_on_path(where) if is_file else where
    if not name or name.startswith("."):
        raise ValueError("write the worker as MODULE:NAME, such as tasks:worker")
    if name in sys.stdlib_module_names:
        raise ValueError(f"{name} is the name of one of Python's own modules: rename your file")
    # A module that ran its worker now would serve jobs before the options were applied.
    refusal = why_not_run.set(_RUN_IS_OURS)
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise ValueError(
                f"there is no module {error.name!r} in this folder or on Python's path; "
                "name the worker as in tasks:worker or shop/tasks.py:worker"
            ) from None
        if show_traceback:
            traceback.print_exc()
        problem = f"importing {where} raised {_describe(error, name)}"
        if isinstance(error, KeyError) and error.args == ("REDIS_URL",):
            problem += ": set that environment variable, or name a Redis with --url"
        elif isinstance(error, SystemExit):
            problem += ": it calls sys.exit(), so there is no worker to run"
        raise ValueError(problem) from None
    finally:
        why_not_run.reset(refusal)


def _put_on_path(where: str) -> str:
    """Make a file importable, inside its package if it has one, and return its module's name."""
    file = Path(where.removesuffix(".py") + ".py").expanduser().absolute()
    if not file.is_file():
        raise ValueError(f"there is no file {where}")
    folder, name = file.parent, file.stem
    while (folder / "__init__.py").is_file() and folder.name.isidentifier():
        folder, name = folder.parent, f"{folder.name}.{name}"
    sys.path.insert(0, str(folder))
    return name


def _describe(error: BaseException, module: str) -> str:
    """Say what went wrong, and on which line of the user's module."""
    lines = [
        f" (line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__") == module
    ]
    return f"{type(error).__name__}: {error}{lines[-1] if lines else ''}"
