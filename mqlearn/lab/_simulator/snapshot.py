"""The Python variables that some functions can reach: note their values, and put them back.

A simulated crash does not wipe a global variable, and a new run does not start with fresh ones.
So we look for the variables: in the functions' globals, closures and defaults, and onwards.
Of a library's objects, we look only into those that talk to Redis or hold one of the program's own.
"""

import copy
import functools
import inspect
import io
import operator
import os
import sqlite3
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from mqlearn._support.frames import code_in, is_own
from mqlearn.lab._simulator import places
from mqlearn.lab._simulator.library_objects import ids_made_by_libraries, talks_to_redis, values_in
from mqlearn.lab._simulator.places import Contents, Place, count_from

_PLAIN = (str, bytes, int, float, bool, type(None))
_CACHE = type(functools.cache(int))
_METHODS_IN_C: Any = type([].append), type([].__len__)


class Snapshot:
    """What `functions` can reach just now, apart from what is in `besides`.

    With `only_named_attributes`, an object's attribute counts only if their code names it.
    """

    def __init__(
        self,
        functions: Iterable[object],
        besides: "Snapshot | None" = None,
        only_named_attributes: bool = False,
    ) -> None:
        self.namespaces: list[dict[str, Any]] = []  # the globals of the functions that were met
        self.reached: dict[object, object] = {}  # every object that was met, by its id
        self.one_way: list[object] = []  # those that cannot be put back, such as a generator
        self.has_library_objects = False
        self._roots, self._besides = list(functions), besides
        self._noted: dict[object, tuple[Place, Contents]] = {}
        self._names: set[str] = set()
        self._only_named = only_named_attributes
        names_known = -1
        while names_known != len(self._names):  # a named method may name further attributes
            names_known = len(self._names)
            self._explore()
        self._variables = [pair for pair in self._noted.values() if pair[0].is_a_variable]

    def has_changed(self) -> bool:
        return _any_has_changed(self._noted.values())

    def a_variable_has_changed(self) -> bool:
        return _any_has_changed(self._variables)

    def with_more(self, roots: Iterable[object]) -> "Snapshot":
        new = [r for r in roots if not isinstance(r, _PLAIN) and id(r) not in self.reached]
        return Snapshot([*self._roots, *new], self._besides) if new else self.retake()

    def library_ids(self) -> list[str]:
        values = chain.from_iterable(noted for _, noted in self._noted.values())
        return ids_made_by_libraries(self.reached.values(), values)

    def with_texts(self, new: Mapping[str, str]) -> "Snapshot":
        """Return the same variables, with new strings in the place of some old ones."""
        other = copy.copy(self)
        other._noted = {
            key: (place, tuple(new.get(v, v) if type(v) is str else v for v in noted))
            for key, (place, noted) in self._noted.items()
        }
        other._variables = [pair for pair in other._noted.values() if pair[0].is_a_variable]
        return other

    def retake(self) -> "Snapshot":
        if not self.has_changed():
            return self
        return Snapshot(self._roots, self._besides, self._only_named)

    def restore(self) -> None:
        if self.has_changed():
            # An `itertools.count` cannot be set back, so a new one takes its place.
            counts = (p for key, p in self._noted.items() if type(self.reached.get(key)) is count)
            new = {place.key: count_from(was) for place, was in counts if place.read() != was}
            for place, noted in self._noted.values():
                place.write(tuple(new.get(id(value), value) for value in noted) if new else noted)

    def state(self) -> tuple[object, ...]:
        """Return something that is equal for two memories that hold equal values."""
        return tuple(
            tuple(value if isinstance(value, _PLAIN) else type(value) for value in noted)
            for _, noted in self._noted.values()
        )

    def _explore(self) -> None:
        self._noted.clear()
        self.reached.clear()
        self.one_way.clear()
        unexplored = list(self._roots)
        while unexplored:
            value = unexplored.pop()
            if isinstance(value, _PLAIN) or id(value) in self.reached:
                continue
            self.reached[id(value)] = value
            unexplored += (fixed := _fixed_parts(value))
            self.one_way += [part for part in fixed if type(part) is count]  # none can replace it
            for place in self._places_in(value):
                if place.key not in self._noted and not self._is_excepted(place):
                    self._noted[place.key] = place, place.read()
                    unexplored += self._noted[place.key][1]

    def _is_excepted(self, place: Place) -> bool:
        return self._besides is not None and place.key in self._besides._noted

    def _has_attribute(self, owner: object, name: str) -> bool:
        if self._besides and (id(owner), True) in self._besides._noted:
            return not self._besides._has_attribute(owner, name)
        # Python calls methods such as `__iter__` without anybody naming them.
        implied = name.startswith("__") and name not in ("__init__", "__post_init__")
        return not self._only_named or name in self._names or implied

    def _places_in(self, value: Any) -> Iterator[Place]:
        if isinstance(value, FunctionType):
            yield from map(places.closure_cell, value.__closure__ or ())
            if is_own(value.__code__.co_filename):
                yield from self._globals_of(value)
                self._names.update(_names_in(value.__code__) if self._only_named else ())
                yield places.items_of(vars(value))
                if "environ" in _names_in(value.__code__):
                    yield places.ENVIRONMENT
        elif isinstance(value, list | dict | set | deque | bytearray):
            yield places.items_of(value)
        elif isinstance(value, _CACHE) and _is_own_module(inspect.getmodule(value)):
            yield places.cache(value)
        elif isinstance(value, io.StringIO | io.BytesIO):
            yield places.text_of(value)
        elif value is os.environ:
            yield places.ENVIRONMENT
        elif places.is_a_built_in_iterator(value) or type(value) is sqlite3.Connection:
            self.one_way += [] if type(value) is count else [value]  # `restore` replaces a count
            yield places.progress_of(value)
        else:
            yield from (place._replace(is_a_variable=False) for place in places.synchronised(value))
        if _is_own_class(value) or _is_own_class(type(value)) or type(value) is SimpleNamespace:
            counts = functools.partial(self._has_attribute, value)
            yield places.attributes(value, counts, key=(id(value), self._only_named))
        elif not self._only_named and talks_to_redis(value):
            self.has_library_objects = True
            yield places.items_of(vars(value))

    def _globals_of(self, function: FunctionType) -> Iterator[Place]:
        names, namespaces = _names_in(function.__code__), [function.__globals__]
        for name in names:
            module = function.__globals__.get(name)
            if isinstance(module, ModuleType) and _is_own_module(module):
                namespaces.append(vars(module))  # as in `state.job = job`
        if not any(known is function.__globals__ for known in self.namespaces):
            self.namespaces.append(function.__globals__)
        return (places.variable(namespace, name) for namespace in namespaces for name in names)


def _any_has_changed(pairs: Iterable[tuple[Place, Contents]]) -> bool:
    for place, noted in pairs:
        now = place.read()
        if len(now) != len(noted) or not all(map(operator.is_, now, noted)):
            return True
    return False


def _fixed_parts(value: Any) -> list[Any]:
    if isinstance(value, FunctionType):
        return [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__, getattr(value, "__self__", None)]
    if isinstance(value, _METHODS_IN_C):  # as in `note = log.append`
        return [value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, *value.args, *value.keywords.values()]
    if isinstance(value, tuple | frozenset):
        return list(value)
    if isinstance(value, _CACHE):
        return [value.__wrapped__]
    if _is_own_class(value):
        return list(value.__bases__)
    return [type(value)] if _is_own_class(type(value)) else _own_objects_in(value)


def _own_objects_in(value: object) -> list[object]:
    """A library's object may hold one of the program's own, as a logger holds a filter."""
    parts = [] if issubclass(type(value), type | ModuleType) else values_in(value)
    parts += [item for part in parts if type(part) is list for item in part]
    return [part for part in parts if _is_own_class(type(part))]


@functools.lru_cache(1024)
def _names_in(code: CodeType) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for part in code_in(code) for name in part.co_names))


def _is_own_module(module: ModuleType | None) -> bool:
    if module is None or module.__name__ == "__main__":
        return True
    return bool(file := vars(module).get("__file__")) and is_own(str(file))


def _is_own_class(value: object) -> bool:
    if not isinstance(value, type) or value.__module__ == "builtins":
        return False
    return _is_own_module(inspect.getmodule(value))
