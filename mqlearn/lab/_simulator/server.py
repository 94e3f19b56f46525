"""The Redis under test: fakeredis, made to behave as a real server does where the two differ."""

import hashlib
import re
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any

import redis

from mqlearn._support.adapter import Effect, FakeRedisInside
from mqlearn._support.lua_errors import library_missing_from
from mqlearn.lab._simulator.errors import NoVerdict
from mqlearn.lab._simulator.footprint import FootprintBuilder, Shared

# These touch no key themselves. The commands inside them are seen one by one.
_KEYLESS = re.compile("multi|exec|discard|eval|script|ping|echo|time|hello|client|info")
_LOOKS_AT_THE_CLOCK = ("time", "x")  # a stream's ids and idle times come from the clock
_NOT_IMITATED = {"select", "move", "swapdb", "wait", "waitaof", "config set", "client kill"}
_UNKNOWN = re.compile(r"unknown (?:sub)?command ['`](\w+)", re.IGNORECASE)
# A change to a key trips a WATCH on it. The first commands below trip it even if they change
# nothing, and the second never do.
_TRIPS_WITH_NO_CHANGE = re.compile(
    "p?setex|m?set|getset|append|setrange|(in|de)crby(float)?|incr|decr|hm?set|hincrby(float)?"
    "|lset|ltrim|b?lmove|b?rpoplpush|p?expire(at)?|copy|rename|sort|[sz](union|inter|diff)store"
)
_NEVER_TRIPS = ("xreadgroup", "xack", "xclaim", "xautoclaim", "xgroup", "xsetid")
_READ_ALL = {
    "string": ["GET"],
    "list": ["LRANGE", "0", "-1"],
    "set": ["SMEMBERS"],
    "zset": ["ZRANGE", "0", "-1"],
    "hash": ["HGETALL"],
    "stream": ["XRANGE", "-", "+"],
}


class Server:
    def __init__(self, fake: Any, touches: FootprintBuilder) -> None:
        self.fake, self._touches = fake, touches
        self.scripts: dict[str, str] = {}  # by SHA-1; like Redis's own cache, it outlives a flush
        self.address: object = None  # the first address that the code under test connected to
        self.watchers: dict[Any, set[bytes]] = {}  # the keys of each WATCH that is not tripped yet
        self.spare_connections: dict[Any, list[Any]] = {}  # by pool
        self.is_down = False
        self._inside = FakeRedisInside(fake)
        self._spare_sockets: dict[int, list[Any]] = {2: [], 3: []}  # by protocol
        self._expiring_keys: set[bytes] = set()  # keys that have had an expiry time in this run

    @property
    def has_deadlines(self) -> bool:
        return bool(self._expiring_keys)

    def reset(self) -> None:
        self._inside.empty()
        self._expiring_keys.clear()
        self.is_down = False

    def forget_scripts(self) -> None:
        socket = self.connect(2)
        socket.run([b"SCRIPT", b"FLUSH"])
        socket.replies.clear()
        self.take_back(socket, 2)
        self.scripts.clear()

    def connect(self, protocol: int) -> Any:
        if spare := self._spare_sockets[protocol]:
            return spare.pop()
        socket = self._inside.connect()
        if protocol == 3:
            socket.run([b"HELLO", b"3"])
            socket.replies.clear()
        return socket

    def take_back(self, socket: Any, protocol: int) -> None:
        self._spare_sockets[protocol].append(socket)

    def run(self, socket: Any, words: list[bytes], again: bool = False) -> float | None:
        """Run a command, and note what it touches. Return its timeout if it would have blocked."""
        effects = self._inside.effects
        effects.clear()
        try:
            socket.run(words, again)
        except (AttributeError, AssertionError) as error:
            raise NoVerdict(f"fakeredis fails on {effects[-1].name.upper()}: {error}") from None
        before: dict[bytes, bytes] = {}
        after: dict[bytes, bytes] = {}
        for effect in effects:
            self._note(effect)
            before = {key: effect.before[key] for key in effect.after} | before
            after |= effect.after
        for key, state in after.items():
            if state != before[key]:
                self._touches.change(key)
        if socket.replies and isinstance(socket.replies[-1], redis.ResponseError):
            _refuse_what_fakeredis_lacks(str(socket.replies[-1]), words)
        return effects[0].blocks_for if effects else None

    def _note(self, effect: Effect) -> None:
        name, touches = effect.name, self._touches
        if name in _NOT_IMITATED or (effect.in_a_script and effect.blocks_for is not None):
            where = " inside a script" * effect.in_a_script
            raise NoVerdict(f"the test's Redis cannot imitate {name.upper()}{where}")
        if name in ("eval", "eval_ro", "script load") and effect.arguments:
            self._remember_script(effect.arguments[0].decode(errors="surrogateescape"))
        # HEXPIRE and HSETEX set a deadline on one field of a hash.
        has_a_deadline = name.startswith("h") and ("expire" in name or "etex" in name)
        for key in effect.before:
            if has_a_deadline or self._inside.expiry_time(key) is not None:
                self._expiring_keys.add(key)
        self.note_reads(effect.before)
        if name.startswith(_LOOKS_AT_THE_CLOCK):
            touches.reads.add(Shared.CLOCK)
        goes_nowhere = name == "smove" and len(effect.after) == 1
        if effect.after and not (name.startswith(_NEVER_TRIPS) or goes_nowhere):
            written = {key for key, state in effect.after.items() if state != effect.before[key]}
            if _TRIPS_WITH_NO_CHANGE.fullmatch(name) or (name == "getex" and effect.arguments[2:]):
                written |= {key for key in effect.stored if effect.after[key]}
            touches.writes |= written
            self.trip_watches(written)
        if effect.saw_every_key or name == "randomkey":
            touches.reads.add(Shared.EVERYTHING)
        elif name.endswith(("publish", "subscribe")) or name.startswith("pubsub"):
            touches.change(Shared.CHANNELS)
        elif not effect.before and not _KEYLESS.match(name):
            touches.change(Shared.EVERYTHING)  # we do not know, so assume the worst

    def note_reads(self, keys: Collection[bytes]) -> None:
        self._touches.reads.update(keys)
        if not self._expiring_keys.isdisjoint(keys):
            self._touches.reads.add(Shared.CLOCK)

    def _remember_script(self, script: str) -> None:
        if missing := library_missing_from(script):
            raise NoVerdict(missing)
        self.scripts[sha1_of(script)] = script

    def trip_watches(self, keys: Iterable[bytes]) -> None:
        for watcher, watched in list(self.watchers.items()):
            if not watched.isdisjoint(keys):
                del self.watchers[watcher]

    def state(self) -> Hashable:
        """Return something that is equal for two moments only if Redis holds the same at both."""
        return tuple((key, self._inside.state_of(key)) for key in self._inside.keys())  # noqa: SIM118

    def holds(self, key: bytes, until: float) -> bool:
        """Say whether `key` exists, and will not have expired by that time."""
        expires = self._inside.expiry_time(key) or until
        return bool(self._inside.state_of(key)) and expires >= until

    def expiry_times(self) -> dict[bytes, float]:
        times = {key: self._inside.expiry_time(key) for key in sorted(self._expiring_keys)}
        return {key: time for key, time in times.items() if time is not None}

    def contents(self) -> dict[str, Any]:
        """Return all that is stored, by place, such as "the list orders"."""
        found, socket = {}, self.connect(2)

        def ask(*words: str) -> Any:
            socket.run([word.encode(errors="surrogateescape") for word in words])
            return decoded(socket.replies.popleft(), as_text)

        for key in sorted(ask("KEYS", "*")):
            name, *options = _READ_ALL.get(kind := ask("TYPE", key), ["TYPE"])
            noun = {"zset": "sorted set", "string": "key"}.get(kind, kind)
            found[f"the {noun} {key}"] = [key, ask(name, key, *options)]
        self.take_back(socket, 2)
        return found


def _refuse_what_fakeredis_lacks(error: str, words: list[bytes]) -> None:
    """An unknown command is no typing mistake if redis-py has a method for it."""
    if unknown := _UNKNOWN.search(error):
        names = unknown[1].lower(), as_text(b"_".join(words[:2])).lower(), "cluster", "sentinel"
        if any(hasattr(redis.Redis, name) for name in names[:2]) or names[0] in names[2:]:
            raise NoVerdict(f"fakeredis lacks the command {unknown[1].upper()}")


def decoded(reply: Any, decode: Callable[[bytes], Any]) -> Any:
    if isinstance(reply, bytes):
        return decode(reply)
    if isinstance(reply, list):
        return [decoded(item, decode) for item in reply]
    if isinstance(reply, dict):
        return {decoded(key, decode): decoded(item, decode) for key, item in reply.items()}
    return reply


def as_text(word: bytes) -> str:
    return word.decode(errors="surrogateescape")


def sha1_of(source: str) -> str:
    return hashlib.sha1(source.encode(errors="surrogateescape"), usedforsecurity=False).hexdigest()
