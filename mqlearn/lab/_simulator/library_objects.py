"""Tell which objects of a library hold a worker's state, as a broker or a consumer does."""

import re
import sys
from collections import Counter
from collections.abc import Iterable

import redis
import redis.asyncio

from mqlearn._support.frames import in_a_library

_MOST_HOPS = 3  # from a task to its app, from there to its storage, and on to the client
_UUID4 = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}")


def talks_to_redis(value: object, hops: int = _MOST_HOPS) -> bool:
    """Say whether `value` is a library's object with a Redis client among its attributes."""
    module = sys.modules.get(type(value).__module__)
    if not hops or not in_a_library(getattr(module, "__dict__", {}).get("__file__") or ""):
        return False
    return any(
        issubclass(type(part), redis.Redis | redis.asyncio.Redis) or talks_to_redis(part, hops - 1)
        for part in values_in(value)
    )


def values_in(value: object) -> list[object]:
    """A library may hand out proxies, on which `isinstance` or `getattr` would run its code."""
    try:
        return list(object.__getattribute__(value, "__dict__").values())
    except AttributeError:
        return []


def ids_made_by_libraries(objects: Iterable[object], values: Iterable[object]) -> list[str]:
    """Return each random id that a library's object has given itself, such as a worker's name.

    One that also turns up elsewhere among `values` was given to it, or is part of a key.
    """
    texts = "\n".join(value for value in values if type(value) is str)
    uses = Counter(_UUID4.findall(texts))
    held = (part for value in objects if talks_to_redis(value) for part in vars(value).values())
    return [part for part in held if type(part) is str and uses[part] == 1]


def id_in_process(id: str, number: int) -> str:
    return f"{(int(id[:8], 16) + number + 1) % 16**8:08x}{id[8:]}"
