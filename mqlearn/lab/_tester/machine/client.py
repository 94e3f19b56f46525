"""An ordinary redis-py client, whose every command is a step of its actor."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import Any, Protocol

import redis

from mqlearn.connection import RedisClient
from mqlearn.lab._tester.machine.actor import ReplyLost, S, Stage, WouldBlock
from mqlearn.lab._tester.machine.events import Command, Listen
from mqlearn.lab._tester.machine.footprint import Shared, Touches
from mqlearn.lab._tester.machine.server import Server, blocking_timeout

# redis-py sends these of its own accord. They change no data, so they need not be steps.
_HOUSEKEEPING = {"SCRIPT", "UNWATCH"}


class Stepper(Protocol):
    """Whose client it is: an actor, or a program's pretend process."""

    alive: bool
    number: int
    stage: Stage
    touched: Touches
    injected_error: Exception | None

    def step(self, step: S, subject: Hashable, take: Callable[[], S]) -> S: ...
    def require_alive(self) -> None: ...


class Connections:
    """Stands in for one actor's connection pool, and borrows from the server's."""

    def __init__(self, server: Server, actor: Stepper) -> None:
        self._server, self._actor = server, actor
        self._pool = server.r.connection_pool
        self._borrowed: list[_Connection] = []
        self._idle: list[_Connection] = []

    def __getattr__(self, name: str) -> Any:
        return getattr(self._pool, name)

    def client(self) -> RedisClient:
        pool: Any = self
        return redis.Redis(connection_pool=pool)

    def hand_to(self, actor: Stepper) -> None:
        self._actor, self._idle = actor, []

    def get_connection(self, *_: object, **__: object) -> "_Connection":
        self._actor.require_alive()
        try:
            return self._idle.pop()
        except IndexError:
            connection = _Connection(self._server.lend_connection(), self._server, self._actor)
            self._borrowed.append(connection)
            return connection

    def release(self, connection: "_Connection") -> None:
        if connection in self._borrowed:  # a pipeline may be garbage-collected after `hang_up`
            self._idle.append(connection)

    def hang_up(self) -> None:
        """Give the connections back, as if the process had closed them."""
        while self._borrowed:
            connection = self._borrowed.pop()
            connection.forget_state()
            self._server.spare_connections.append(connection.real)


class _Connection:
    """Holds each command back until its reply is asked for, so a pipeline runs one at a time."""

    def __init__(self, real: Any, server: Server, actor: Stepper) -> None:
        self.real = real
        self._server, self._actor = server, actor
        self._unsent: deque[list[str]] = deque()
        self._inbox: list[Any] = []
        self._subscriber: object = None
        # What Redis remembers about this connection.
        self._transaction: list[list[str]] | None = None
        self._watched: list[str] = []
        self._subscribed = self._selected = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.real, name)

    def forget_state(self) -> None:
        if self._subscribed:
            self._actor.touched.change(Shared.CHANNELS)
        if self._subscribed or self._selected or self._watched or self._transaction is not None:
            self.real.disconnect()
        self._transaction, self._watched = None, []
        self._subscribed = self._selected = False

    # What redis-py calls.

    def register_connect_callback(self, callback: object) -> None:
        """Never call it, or a dead subscriber would subscribe again for the next borrower.

        Holding it keeps the garbage collector from closing the subscriber at a moment of its own.
        """
        self._subscriber = callback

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
                self._subscribe(words)
            else:
                self._unsent.append(words)

    def disconnect(self, *_: object, **__: object) -> None:
        self._unsent.clear()
        self._inbox.clear()
        # A dead actor's connection may be in other hands by now.
        if self._actor.alive:
            self.forget_state()

    def can_read(self, timeout: float | None = 0) -> bool:
        if not self._actor.stage.clock.stands_still:
            return bool(self.real.can_read(timeout))
        if not self._inbox:
            self._listen(timeout)
        return bool(self._inbox)

    def read_response(self, **options: Any) -> Any:
        if not self._unsent:  # a subscriber waits for a message
            self._actor.require_alive()
            if not self._actor.stage.clock.stands_still:
                return self.real.read_response(**options)
            self.can_read(timeout=None)
            return self._inbox.pop()
        words = self._unsent.popleft()
        if not self._actor.alive and words[0] == "UNWATCH":
            return "OK"  # a pipeline that is being garbage-collected must not raise
        self._actor.require_alive()
        if words[0] == "MULTI":
            self._transaction = []
        elif words[0] == "DISCARD":
            self._transaction, self._watched = None, []
        elif self._transaction is not None and words[0] != "EXEC":
            self._transaction.append(words)  # queued: nothing happens until EXEC
        elif words[0] == "UNWATCH":
            self._watched = []
        elif words[0] not in _HOUSEKEEPING:
            return self._command(words, options)
        return self._server.run(self.real, words)

    # The steps.

    def _command(self, words: list[str], options: dict[str, Any]) -> Any:
        if words[0] == "EVALSHA" and words[1] not in self._server.scripts:
            # redis-py now loads the script and sends this again. Only that second try counts.
            raise redis.exceptions.NoScriptError("No matching script. Please use EVAL.")
        commands = [words] if self._transaction is None else [["MULTI"], *self._transaction, words]
        timeout = blocking_timeout(words)

        def take() -> Command:
            nonlocal words
            self._note_state(words)
            try:
                if timeout is None:
                    return Command(commands, self._server.run(self.real, words, **options))
                words = self._server.with_last_ids(self.real, words)
                reply = self._server.run_without_blocking(self.real, words)
            except redis.ResponseError as error:
                return Command(commands, error)
            if not reply:
                raise WouldBlock(Command(commands, reply), timeout or None)
            return Command(commands, reply)

        reply = self._step(Command(commands), take).reply
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _note_state(self, words: list[str]) -> None:
        if words[0] == "WATCH":
            self._watched += words[1:]
        elif words[0] == "SELECT":
            self._selected = True
        elif words[0] == "EXEC":
            reads = self._actor.stage.touches.reads
            for key in self._watched:
                reads |= {self.real.encoder.encode(key), Shared.CLOCK}  # it may have expired
            self._transaction, self._watched = None, []

    def _subscribe(self, words: list[str]) -> None:
        def take() -> Command:
            self._subscribed = True
            self._server.send(self.real, words)
            return Command([words], "OK")

        self._actor.require_alive()
        if self._actor.stage.clock.stands_still:
            self._step(Command([words]), take)
        else:
            take()

    def _listen(self, timeout: float | None) -> None:
        def take() -> Listen:
            self._actor.stage.touches.reads.add(Shared.CHANNELS)
            if self.real.can_read(0):
                self._actor.stage.touches.changes.add(self._actor.number)  # so this is no idle poll
                self._inbox.append(self.real.read_response())
                return Listen(self._inbox[0])
            if timeout != 0:
                raise WouldBlock(Listen(), timeout)
            return Listen()

        self._actor.step(Listen(), None, take)

    def _step(self, command: Command, take: Any) -> Command:
        subject = tuple(tuple(words[:2]) for words in command.commands)
        try:
            return self._actor.step(command, subject, take)
        except ReplyLost:
            self._actor.injected_error = redis.ConnectionError("the reply was lost on its way")
            raise self._actor.injected_error from None
