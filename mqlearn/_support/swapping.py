"""Put stand-ins in the place of a library's functions, for a while."""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any


def swap(
    stand_ins: Iterable[tuple[Any, str, Any]], namespaces: Iterable[dict[str, Any]], undo: ExitStack
) -> None:
    """Set each `(owner, name, stand-in)`, also where `from time import ...` copied the original."""
    by_original = {}
    for owner, name, stand_in in stand_ins:
        original = getattr(owner, name)
        by_original[id(original)] = stand_in
        setattr(owner, name, stand_in)
        undo.callback(setattr, owner, name, original)
    for namespace in namespaces:
        for name, value in list(namespace.items()):
            if id(value) in by_original:
                namespace[name] = by_original[id(value)]
                undo.callback(namespace.__setitem__, name, value)
