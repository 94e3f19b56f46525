"""An ordinary redis-py client, with a crash point on each side of every command that it sends."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import redis

from mqlearn.connection import RedisClient
from mqlearn.lab._tester.process import Process
from mqlearn.lab._tester.server import Server, blocking_timeout
from mqlearn.lab._tester.words import Words

# redis-py sends these of its own accord. They change no data, so they need no crash points.
_HOUSEKEEPING = {"SCRIPT", "UNWATCH"}


class Connections:
    """Stands in for one process's connection pool, and borrows from the server's."""

    def __init__(self, server: Server, process: Process, words: Words) -> None:
        self._server, self._process, self._words = server, process, words
        self._pool = server.r.connection_pool
        self._borrowed: list[_Connection] = []
        self._idle: list[_Connection] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)

    def client(self) -> RedisClient:
        pool: Any = self
        return redis.Redis(connection_pool=pool)

    def get_connection(self, *_: object, **__: object) -> "_Connection":
        with self._process.lock:
            self._process.require_alive()
            if self._idle:
                return self._idle.pop()
            real = self._pool.get_connection()
            self._borrowed.append(_Connection(real, self._server, self._process, self._words))
            return self._borrowed[-1]

    def release(self, connection: "_Connection") -> None:
        self._idle.append(connection)

    def hang_up(self) -> None:
        """Give the connections back, as if the process had closed them."""
        while self._borrowed:
            connection = self._borrowed.pop()
            if connection.has_state:
                connection.real.disconnect()
            self._pool.release(connection.real)


class _Connection:
    """Holds each command back until its reply is asked for, so a pipeline runs one at a time."""

    def __init__(self, real: Any, server: Server, process: Process, words: Words) -> None:
        self.real = real
        self.has_state = False  # a WATCH, MULTI or subscription that Redis would still remember
        self._server, self._process, self._words = server, process, words
        self._unsent: deque[list[str]] = deque()
        self._transaction: list[list[str]] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def pack_commands(self, commands: Iterable[Any]) -> list[Any]:
        return list(commands)

    def send_command(self, *command: Any, **_: object) -> None:
        self.send_packed_command([command])

    def send_packed_command(self, commands: list[Any], check_health: bool = True) -> None:
        encoder = self.real.encoder
        for command in commands:
            name, *rest = (encoder.decode(bytes(encoder.encode(word))) for word in command)
            words = [*name.upper().split(), *rest]
            if words[0].endswith("SUBSCRIBE"):  # its replies are read later, or never
                self._process.require_alive()
                self.has_state = True
                self.real.send_command(*words)
            else:
                self._unsent.append(words)

    def disconnect(self, *_: object, **__: object) -> None:
        self._unsent.clear()
        self._transaction = None
        # A dead process's connection may be in other hands by now.
        if self._process.alive:
            self.real.disconnect()

    def read_response(self, **options: Any) -> Any:
        if not self._unsent:  # a subscriber waits for a message
            self._process.require_alive()
            return self.real.read_response(**options)
        words = self._unsent.popleft()
        with self._process.lock:
            if not self._process.alive and words[0] == "UNWATCH":
                return "OK"  # a pipeline that is being garbage-collected must not raise
            self._process.require_alive()
            self.has_state |= words[0] in ("WATCH", "MULTI", "SELECT")
            if words[0] == "MULTI":
                self._transaction = []
            elif words[0] == "DISCARD":
                self._transaction = None
            elif self._transaction is not None and words[0] != "EXEC":
                self._transaction.append(words)  # queued: nothing happens until EXEC
            elif words[0] not in _HOUSEKEEPING:
                return self._run_between_crash_points(words, options)
            return self._server.run(self.real, words)

    def _run_between_crash_points(self, words: list[str], options: dict[str, Any]) -> Any:
        if words[0] == "EVALSHA" and words[1] not in self._server.scripts:
            # redis-py now loads the script and sends this again. Only that second try counts.
            raise redis.exceptions.NoScriptError("No matching script. Please use EVAL.")
        commands = [words] if self._transaction is None else [["MULTI"], *self._transaction, words]
        self._transaction = None
        timeout = blocking_timeout(words)
        self._process.point(self._words.before(commands))
        try:
            if timeout is None:
                reply = self._server.run(self.real, words, **options)
            else:
                reply = self._server.run_without_blocking(self.real, words)
        except redis.ResponseError as error:
            reply = error
        if timeout is not None and not reply:
            if timeout == 0:
                self._process.tell(self._words.line(commands, "waits for a job"))
                self._process.block_for_ever()
            self._server.move_clock(timeout)
        self._process.tell(self._words.line(commands, self._words.reply(commands, reply)))
        self._process.point(self._words.after(commands, reply))
        if isinstance(reply, Exception):
            raise reply
        return reply
