"""All that the simulator knows of the private parts of fakeredis and redis-py.

It tests this file before it first uses it, in `lab/_simulator/under_test.py`.
"""

import functools
import importlib
import json
import math
import pickle
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import redis
import redis.asyncio

# Every connection of redis-py's is one of these, whatever its transport.
CONNECTION: Any = redis.connection.AbstractConnection
ASYNC_CONNECTION: Any = redis.asyncio.connection.AbstractConnection
_MOVES = ("lmove", "blmove", "rpoplpush", "brpoplpush")
_CLIENT_INFO = {"addr": "127.0.0.1:50000", "laddr": "127.0.0.1:6379", "fd": 8}
_JSON_TOKEN = re.compile(r'\[\]|"(?:[^"\\]|\\.)*"|-?\d[\d.e+-]*')


@functools.cache
def fake_connection_classes() -> tuple[Any, Any]:
    """Return fakeredis's connection class, and the one for asyncio."""
    import fakeredis  # slow to import, and a worker on a real server never needs it

    clients = fakeredis.FakeRedis(), fakeredis.FakeAsyncRedis()
    plain, for_asyncio = (client.connection_pool.connection_class for client in clients)
    return plain, for_asyncio


def connect_callbacks(connection: Any) -> list[Any]:
    """Return what redis-py calls when it connects: a subscriber's function to subscribe again."""
    return [callback for weak in connection._connect_callbacks if (callback := weak())]


@dataclass
class Effect:
    """What one command did. Each command of a script or a transaction has its own."""

    name: str
    arguments: list[bytes]
    in_a_script: bool
    may_write: bool
    before: dict[bytes, bytes] = field(default_factory=dict)  # each key that it looked at
    after: dict[bytes, bytes] = field(default_factory=dict)  # only if it may write
    stored: set[bytes] = field(default_factory=set)  # also those that got the same value again
    saw_every_key: bool = False
    blocks_for: float | None = None  # if it would have blocked; 0 is for ever


class FakeRedisInside:
    """Runs commands on a fakeredis server with no blocking, and lists their `effects`.

    It watches the keys themselves, because a script may make up its keys as it goes.
    """

    def __init__(self, server: Any) -> None:
        self.server = server
        self.effects: list[Effect] = []
        self.running: Effect | None = None
        self._db = server.dbs[0]
        self._db.__class__, self._db.inside = _watched_database(self._db.__class__), self

    def connect(self) -> Any:
        """Return the server's end of a new connection. It has `run`, `replies` and `hang_up`."""
        return _socket_class()(self)

    def empty(self) -> None:
        self._db._dict.clear()

    def keys(self) -> list[bytes]:
        return sorted(self._db._dict)

    def expiry_time(self, key: bytes) -> float | None:
        return getattr(self._db._dict.get(key), "expireat", None)

    def state_of(self, key: bytes) -> bytes:
        item = self._db._dict.get(key)
        if item is None or self._db.expired(item):
            return b""
        return pickle.dumps((item.value, item.expireat))  # only compared, never loaded

    def look_at(self, key: bytes) -> None:
        if (effect := self.running) and key not in effect.before:
            effect.before[key] = self.state_of(key) if effect.may_write else b""

    def look_at_all(self) -> None:
        if self.running:
            self.running.saw_every_key = True


@functools.cache
def _watched_database(database_class: Any) -> type:
    if hasattr(database_class, "inside"):
        return database_class  # type: ignore[no-any-return]

    class Watched(database_class):  # type: ignore[misc]
        inside: Any = None

        def __getitem__(self, key: bytes) -> Any:
            self.inside.look_at(key)
            return super().__getitem__(key)

        def notify_watch(self, key: bytes) -> None:  # called just before a key is stored
            if self.inside.running:
                self.inside.look_at(key)
                self.inside.running.stored.add(key)
            super().notify_watch(key)

        def __iter__(self) -> Any:
            self.inside.look_at_all()
            return super().__iter__()

        def __len__(self) -> Any:
            self.inside.look_at_all()
            return super().__len__()

    return Watched


@functools.cache
def _socket_class() -> Any:
    commands = importlib.import_module("fakeredis.model._command_info")
    may_write = functools.cache(
        lambda name: " " in name or commands.is_write_command(name.encode())
    )

    class Socket(importlib.import_module("fakeredis._socket").FakeSocket):  # type: ignore[misc]
        def __init__(self, inside: FakeRedisInside) -> None:
            super().__init__(inside.server, 0, client_class=redis.Redis, client_info=_CLIENT_INFO)
            self.inside = inside
            self.replies: deque[Any] = deque()
            self._blocked_read: Callable[[bool], Any] | None = None

        def run(self, words: list[bytes], again: bool = False) -> None:
            """`again` says that this is another try of a command that would have blocked."""
            self._blocked_read = self._blocked_read if again else None
            self._process_command(words)

        def hang_up(self) -> None:
            self.kill()

        def put_response(self, reply: Any) -> None:
            self.replies.append(reply)

        def _run_command(self, function: Any, signature: Any, words: Any, in_a_script: bool) -> Any:
            inside, outer, name = self.inside, self.inside.running, signature.name
            effect = inside.running = Effect(name, words, in_a_script, may_write(name))
            inside.effects.append(effect)
            try:
                return self._as_redis_does(
                    effect, super()._run_command(function, signature, words, in_a_script)
                )
            finally:
                inside.running = outer
                if effect.may_write:
                    effect.after = {key: inside.state_of(key) for key in effect.before}

        def _as_redis_does(self, effect: Effect, reply: Any) -> Any:
            """Put right what fakeredis does differently, and return the reply."""
            name = effect.name
            for key in effect.stored:
                if (self.inside.expiry_time(key) or math.inf) <= self._db.time:
                    del self._db._dict[key]  # as after EXPIRE 0
            for key in effect.before if name.endswith("lmpop") else ():
                if getattr(self._db._dict.get(key), "value", None) == []:
                    del self._db._dict[key]
            source = effect.arguments[0] if name in _MOVES and effect.arguments else None
            if source is not None and effect.before.get(source) == b"":
                effect.stored.clear()  # there was nothing to move, whatever the other key holds
                if name.startswith("b"):
                    self._blocking(float(effect.arguments[-1]), lambda _: None)
                return None
            if name == "xpending" and len(effect.arguments) == 2 and isinstance(reply, list):
                reply[-1] = [[who, b"%d" % int(count)] for who, count in reply[-1] or []] or None
            elif name.startswith("xread") and isinstance(reply, list | dict):
                if effect.in_a_script and isinstance(reply, dict):
                    reply = [*map(list, reply.items())]
                return reply or None
            return reply

        def _blocking(self, timeout: float | None, read: Any, shape: Any = None) -> Any:
            effect = self.inside.running
            assert effect
            if effect.name == "xread":  # its "$" means the end of the stream at the first try
                read = self._blocked_read = self._blocked_read or read
            reply = read(True)
            if effect.in_a_script or (reply is None and not self._in_transaction):
                effect.blocks_for = timeout or 0
            self._blocked_read = None if effect.blocks_for is None else self._blocked_read
            return shape(reply) if shape else reply

        def _get_server_runtime(self, server: Any) -> Any:
            is_new = not hasattr(server, "_lua_runtime")
            lua = super()._get_server_runtime(server)
            if is_new:
                cjson = lua.globals()[b"cjson"]
                cjson[b"encode"] = functools.partial(_encode_as_redis_does, cjson[b"encode"])
            return lua

    return Socket


def _encode_as_redis_does(encode: Callable[[Any], bytes], value: Any) -> bytes:
    """Redis's cjson rounds to 14 digits, escapes "/" but no other alphabet, and has no "[]"."""

    def rewrite(token: re.Match[str]) -> str:
        if token[0].startswith('"'):
            return json.dumps(json.loads(token[0]), ensure_ascii=False).replace("/", r"\/")
        return "{}" if token[0] == "[]" else f"{float(token[0]):.14g}"

    return _JSON_TOKEN.sub(rewrite, encode(value).decode()).encode()
