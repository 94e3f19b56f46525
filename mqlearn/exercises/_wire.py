"""A client whose commands a judge sees, and may replace, on their way to Redis."""

from collections.abc import Callable
from typing import Any

import redis

from mqlearn.connection import RedisClient
from mqlearn.lab._traces.monitor import unpack

Command = list[str]
# Gets what was sent earlier on this loan of a connection, and what is being sent together now.
Tap = Callable[[list[Command], list[Command]], list[Command]]


def tapped(r: RedisClient, tap: Tap) -> RedisClient:
    """Return a client of `r`'s Redis. As in a busy program, no connection is lent to it twice."""

    class Connection(r.connection_pool.connection_class):  # type: ignore[misc]
        earlier: list[Command] = []  # noqa: RUF012 (replaced, never changed)

        def send_packed_command(self, packed: list[bytes], check_health: bool = True) -> None:
            commands = [_decoded(words) for words in unpack(b"".join(packed))]
            earlier, self.earlier = self.earlier, [*self.earlier, *commands]
            super().send_packed_command(self.pack_commands(tap(earlier, commands)), check_health)

    class Pool(redis.ConnectionPool):
        def release(self, connection: Any) -> None:
            connection.earlier = []
            super().release(connection)

    return redis.Redis.from_pool(Pool(Connection, **r.connection_pool.connection_kwargs))


def in_a_transaction(earlier: list[Command]) -> bool:
    marks = [name for name, *_ in earlier if name in ("MULTI", "EXEC", "DISCARD")]
    return marks[-1:] == ["MULTI"]


def _decoded(words: list[bytes]) -> Command:
    name, *rest = (word.decode(errors="surrogateescape") for word in words)
    return [name.upper(), *rest]
