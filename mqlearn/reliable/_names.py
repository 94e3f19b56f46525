"""Any text can be a namespace, a task's name or a job's id. Redis stores it escaped."""

import functools
from urllib.parse import quote, unquote

_LONGEST = 256
# It has a cache because a few task names are sent again and again.
_quote = functools.lru_cache(functools.partial(quote, safe="", errors="surrogatepass"))


def escape(what: str, name: str) -> str:
    """Return `name` with no colon or space in it: those separate the parts of a key or a line."""
    if not isinstance(name, str):
        raise TypeError(f"{what} must be a string, not {type(name).__name__}")
    if not 1 <= len(name) <= _LONGEST:
        raise ValueError(f"{what} must have 1 to {_LONGEST} characters, not {len(name):,}")
    return _quote(name)


def unescape(stored: str) -> str:
    try:
        return unquote(stored, errors="surrogatepass")
    except UnicodeDecodeError:  # another program wrote it
        return stored


def id_ending(task: str) -> str:
    """An id that we make ends with its task, if that is a plain name. It saves ack.lua a key."""
    return f"~{task}" if len(task) <= 60 and "%" not in task else ""
