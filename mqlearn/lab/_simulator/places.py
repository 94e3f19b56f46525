"""Each kind of place that holds Python state, with how to read it and put it back."""

import ast
import gc
import operator
import os
import queue
import sqlite3
import sys
import threading
from collections.abc import Callable, Iterator
from itertools import count
from types import CellType
from typing import Any, NamedTuple

Contents = tuple[Any, ...]
# The state of these is put back too. Each use of them is a step, so they are not variables.
_SYNCHRONISED = {
    threading.Event: ("_flag",),
    threading.Semaphore: ("_value",),
    threading.Barrier: ("_state", "_count"),
    queue.Queue: ("unfinished_tasks",),
}
_SIMPLE_QUEUE = dict(vars(queue.SimpleQueue))  # its real methods, before any stand-in
_ENVIRON = vars(os.environ)["_data"]  # its values stay the same objects until they change


class Place(NamedTuple):
    """Something that can change: a variable, or a container."""

    key: object
    read: Callable[[], Contents]
    write: Callable[[Contents], object]
    is_a_variable: bool = True


def variable(namespace: dict[str, Any], name: str) -> Place:
    def write(contents: Contents) -> None:
        if contents:
            namespace[name] = contents[0]
        else:
            namespace.pop(name, None)

    return Place(
        (id(namespace), name), lambda: (namespace[name],) if name in namespace else (), write
    )


def closure_cell(cell: CellType) -> Place:
    def read() -> Contents:
        try:
            return (cell.cell_contents,)
        except ValueError:  # it has no value yet
            return ()

    def write(contents: Contents) -> None:
        if contents:
            cell.cell_contents = contents[0]
        else:
            del cell.cell_contents

    return Place(id(cell), read, write)


def items_of(container: Any) -> Place:
    def read() -> Contents:
        return (*container, *container.values()) if isinstance(container, dict) else (*container,)

    def write(contents: Contents) -> None:
        container.clear()
        if isinstance(container, dict):
            for key, value in _pairs(contents):
                container[key] = value
        elif isinstance(container, set):
            container.update(contents)
        else:
            container.extend(contents)

    return Place(id(container), read, write)


def text_of(buffer: Any) -> Place:
    def read() -> Contents:
        return () if buffer.closed else (sys.intern(repr((buffer.getvalue(), buffer.tell()))),)

    def write(contents: Contents) -> None:
        if contents and not buffer.closed:
            text, position = ast.literal_eval(contents[0])
            buffer.truncate(buffer.seek(0))
            buffer.write(text)
            buffer.seek(position)

    return Place(id(buffer), read, write)


def _set_environ(contents: Contents) -> None:
    wanted = {os.fsdecode(name): os.fsdecode(value) for name, value in _pairs(contents)}
    for name in os.environ.keys() - wanted.keys():
        del os.environ[name]
    os.environ.update(wanted.items() - os.environ.items())


ENVIRONMENT = Place(id(os.environ), lambda: (*_ENVIRON, *_ENVIRON.values()), _set_environ)


def _simple_queue(inbox: Any) -> Place:
    def write(contents: Contents) -> Contents:
        taken = tuple(_SIMPLE_QUEUE["get"](inbox) for _ in range(_SIMPLE_QUEUE["qsize"](inbox)))
        for item in contents:
            _SIMPLE_QUEUE["put"](inbox, item)
        return taken

    def read() -> Contents:
        write(contents := write(()))
        return contents

    return Place(id(inbox), read, write)


def cache(function: Any) -> Place:
    """What a `functools.cache` holds cannot be put back, but it can be forgotten."""

    def read() -> Contents:
        return (True,) * int(function.cache_info().currsize)

    def write(contents: Contents) -> None:
        if read() != contents:
            function.cache_clear()

    return Place(id(function), read, write)


def attributes(owner: Any, counts: Callable[[str], bool], key: object) -> Place:
    def present() -> dict[str, Any]:
        slots = () if isinstance(owner, type) else getattr(owner, "__slots__", ())
        found = {name: getattr(owner, name) for name in slots if hasattr(owner, name)}
        found = {**getattr(owner, "__dict__", {}), **found}
        return {name: value for name, value in found.items() if counts(name)}

    def read() -> Contents:
        attributes = present()
        return (*attributes, *attributes.values())

    def write(contents: Contents) -> None:
        now, wanted = present(), dict(_pairs(contents))
        for name in now.keys() - wanted.keys():
            delattr(owner, name)
        for name, value in wanted.items():
            if name not in now or now[name] is not value:
                setattr(owner, name, value)

    return Place(key, read, write)


def _pairs(keys_then_values: Contents) -> Iterator[tuple[Any, Any]]:
    half = len(keys_then_values) // 2
    return zip(keys_then_values[:half], keys_then_values[half:], strict=True)


def is_a_built_in_iterator(value: object) -> bool:
    return hasattr(type(value), "__next__") and type(value).__module__ in ("builtins", "itertools")


def progress_of(value: Any) -> Place:
    """How far an iterator or a database has got. That can be seen, but not set back."""

    def read() -> Contents:
        if type(value) is count:
            return (sys.intern(repr(value)),)
        if type(value) is sqlite3.Connection or type(value).__module__ == "itertools":
            return (object(),)  # these do not show it, so they always seem to have changed
        offset = getattr(getattr(value, "gi_frame", None), "f_lasti", None)
        return sys.intern(f"{offset} {operator.length_hint(value)}"), *gc.get_referents(value)

    return Place(id(value), read, lambda _: None)


def count_from(contents: Contents) -> Iterator[Any]:
    """Make a count from its repr, such as "count(7, 2)"."""
    return count(*ast.literal_eval(f"[{contents[0][6:-1]}]"))


def synchronised(value: Any) -> Iterator[Place]:
    for kind, names in _SYNCHRONISED.items():
        if isinstance(value, kind):
            yield from (variable(vars(value), name) for name in names)
    if isinstance(value, queue.Queue):
        yield items_of(value.queue)
    elif isinstance(value, queue.SimpleQueue):
        yield _simple_queue(value)
