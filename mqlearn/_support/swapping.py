"""Put stand-ins in the place of a library's functions, for a while."""

import ctypes
import functools
import gc
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from types import BuiltinFunctionType, CellType, FunctionType, MethodType, ModuleType
from typing import Any

_IMMUTABLE_TYPE = 1 << 8  # in a type's `__flags__`


class Swaps:
    """Each of `stand_ins` is (owner, name, stand-in), where the owner is a class or a module."""

    def __init__(self, stand_ins: Iterable[tuple[Any, str, Any]]) -> None:
        self._swaps = [(owner, name, vars(owner)[name], new) for owner, name, new in stand_ins]
        functions = [(old, new) for owner, _, old, new in self._swaps if not _is_a_class(owner)]
        self._stand_in_for = {id(old): new for old, new in functions}
        self._original_of = {id(new): old for old, new in functions}
        self._classes = {owner for owner, *_ in self._swaps if _is_a_class(owner)}
        self._modules_seen: set[str] = set()
        self._module_count = 0
        self._holders_in_modules: list[tuple[Any, Any]] = []

    def put_in(self, undo: ExitStack) -> None:
        """This also reaches the copies that `from time import sleep` has made in any module."""
        undo.callback(self._set, put_in=False)
        self._set(put_in=True)

    def put_into(self, objects: Iterable[object], undo: ExitStack) -> None:
        """Reach the copies in `objects` too, such as a default argument or `self.clock`."""
        for holder, name, value in [found for thing in objects for found in _held_by(thing)]:
            new = self._stand_in_for.get(id(value))
            if isinstance(value, BuiltinFunctionType) and new is None:
                # A method that was looked up earlier, as in `now = datetime.now`.
                owner = value.__self__
                if (owner if _is_a_class(owner) else type(owner)) in self._classes:
                    new = getattr(owner, value.__name__)
            if new is not None and new != value:
                undo.callback(_replace, holder, name, {id(new): value})
                _replace(holder, name, {id(value): new})

    def _set(self, put_in: bool) -> None:
        for owner, name, old, new in self._swaps:
            _set_attribute(owner, name, new if put_in else old)
        if self._module_count != len(sys.modules):
            self._search_new_modules()
        for holder, name in self._holders_in_modules:
            _replace(holder, name, self._stand_in_for if put_in else self._original_of)

    def _search_new_modules(self) -> None:
        ours, self._module_count = self._stand_in_for | self._original_of, len(sys.modules)
        for name, module in list(sys.modules.items()):
            if name not in self._modules_seen and type(module) is ModuleType:
                self._modules_seen.add(name)
                parts = list(vars(module).values())
                parts += [vars(part).get("__init__") for part in parts if type(part) is type]
                for thing in [vars(module), *(p for p in parts if type(p) is FunctionType)]:
                    found = ((h, n) for h, n, value in _held_by(thing, False) if id(value) in ours)
                    self._holders_in_modules += found


def _is_a_class(value: object) -> bool:
    return isinstance(value, type)


def _set_attribute(owner: Any, name: str, value: object) -> None:
    if _is_a_class(owner) and owner.__flags__ & _IMMUTABLE_TYPE:
        # A class that is written in C, such as a lock's, refuses `setattr`. So write in the dict
        # behind it, and then have Python forget the methods that it has cached.
        gc.get_referents(vars(owner))[0][name] = value
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(owner))
    else:
        setattr(owner, name, value)


def _held_by(thing: Any, with_closure: bool = True) -> Iterator[tuple[Any, Any, Any]]:
    """Yield (holder, name, value) for each place in `thing` where a function may be kept."""
    if isinstance(thing, dict):
        yield from ((thing, name, value) for name, value in list(thing.items()))
    elif isinstance(thing, FunctionType):
        yield from ((thing, n, value) for n, value in enumerate(thing.__defaults__ or ()))
        yield from _held_by(thing.__kwdefaults__ or {})
        for cell in thing.__closure__ or () if with_closure else ():
            yield from ((cell, "cell_contents", value) for value in gc.get_referents(cell))
    elif not isinstance(thing, MethodType | ModuleType | functools.partial):
        attributes = list(getattr(thing, "__dict__", {}).items())
        yield from ((thing if _is_a_class(thing) else vars(thing), *pair) for pair in attributes)


def _replace(holder: Any, name: Any, by_id: Mapping[int, object]) -> None:
    if isinstance(holder, dict):
        if id(holder.get(name)) in by_id:
            holder[name] = by_id[id(holder[name])]
    elif isinstance(holder, CellType | type):
        if id(value := getattr(holder, name, None)) in by_id:
            setattr(holder, name, by_id[id(value)])
    else:
        holder.__defaults__ = tuple(by_id.get(id(value), value) for value in holder.__defaults__)
