"""What Redis remembers of one connection, and the steps that its commands make."""

from collections import deque
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

import redis

from mqlearn._support.tap import as_text as command_as_text
from mqlearn.lab._simulator.actor import Actor, WouldBlock
from mqlearn.lab._simulator.errors import NoVerdict
from mqlearn.lab._simulator.events import Command, Listen, Step
from mqlearn.lab._simulator.footprint import FootprintBuilder, Shared
from mqlearn.lab._simulator.server import as_text, decoded

_NO_REPLY = object()


class Request(NamedTuple):
    """The arguments of `Actor.ask`."""

    step: Step
    subject: Hashable
    take: Callable[[], Any]


class Session:
    """It holds each command back until its reply is asked for, so a pipeline runs one at a time."""

    def __init__(self, world: Any, protocol: int, socket_timeout: float | None) -> None:
        self.unsent: deque[list[bytes]] = deque()
        self.reply: Any = _NO_REPLY
        self.pending_subscriptions: list[Actor] = []  # its SUBSCRIBE commands
        self.subscribed = False
        self.is_cut: bool = world.server.is_down  # by an outage; it then stays so
        self._world, self._server = world, world.server
        self._protocol, self._socket_timeout = protocol, socket_timeout
        self._socket = world.run_step(None, lambda: self._server.connect(protocol))
        self._transaction: list[list[str]] | None = None
        self._watched: set[bytes] = set()
        self._refused = False  # a command of the transaction

    @property
    def has_a_reply(self) -> bool:
        return self.reply is not _NO_REPLY

    def take_reply(self) -> Any:
        reply, self.reply = self.reply, _NO_REPLY
        return reply

    def hang_up(self, touches: FootprintBuilder) -> None:
        self._server.watchers.pop(self, None)
        for actor in self.pending_subscriptions:
            actor.scheduler.paused.pop(actor.id, None)
        if self.subscribed:
            touches.change(Shared.CHANNELS)
        if self.subscribed or self._transaction is not None:
            self._world.run_step(None, self._socket.hang_up)
        else:
            self._socket.replies.clear()
            self._server.take_back(self._socket, self._protocol)

    def unless_cut(self, request: Request) -> Request:
        """Return the same step, which fails if the connection has been cut by then."""

        def take() -> Step:
            if not self.is_cut:
                return request.take()  # type: ignore[no-any-return]
            error = self.reply = redis.ConnectionError("the connection to Redis is gone")
            step = request.step
            return Command(step.commands, error) if isinstance(step, Command) else Listen(error)

        return request._replace(take=take)

    def next_command(self) -> Request | None:
        """Return the step for the next command. One that needs no step gets its reply at once."""
        words = self.unsent.popleft()
        text = command_as_text(words)
        name, in_a_transaction = text[0], self._transaction is not None
        if self.is_cut:
            return Request(Command([text]), None, lambda: None)  # `unless_cut` makes it fail
        if name == "UNWATCH" and not in_a_transaction:
            self._forget_watches()
            self.reply = b"OK"
        elif name in ("MULTI", "DISCARD", "SCRIPT") or (in_a_transaction and name != "EXEC"):
            self._world.run_step(None, lambda: self._server.run(self._socket, words))
            self.reply = self._socket.replies.popleft()
            self._note_queued(text)
        elif name.startswith("EVALSHA") and text[1].lower() not in self._server.scripts:
            # redis-py now loads the script and sends this again. Only that second try counts.
            self.reply = redis.exceptions.NoScriptError("No matching script. Please use EVAL.")
        else:
            queued = [] if self._transaction is None else [["MULTI"], *self._transaction]
            commands = [*queued, text]
            subject = tuple([tuple(command[:2]) for command in commands])
            return Request(Command(commands), subject, self._step_function(words, commands))
        return None

    def _note_queued(self, command: list[str]) -> None:
        if command[0] == "DISCARD":
            self._transaction = None
            self._forget_watches()
        elif self._transaction is not None:
            self._transaction.append(command)
            if isinstance(self.reply, Exception) and command[0] not in ("MULTI", "WATCH"):
                self._refused = True
        elif command[0] == "MULTI":
            self._transaction, self._refused = [], False

    def _step_function(
        self, words: list[bytes], commands: list[list[str]]
    ) -> Callable[[], Command]:
        tried = False

        def take() -> Command:
            nonlocal tried
            again, tried, name = tried, True, commands[-1][0]
            timeout = None
            if name == "WATCH" and words[1:]:
                self._watch(words[1:])
            elif name == "EXEC" and self._transaction is not None:
                self._execute(words)
            else:
                timeout = self._server.run(self._socket, words, again)
                self.reply = self._socket.replies.pop()
            if timeout is None:
                return Command(commands, decoded(self.reply, as_text))
            if self._socket_timeout and not 0 < timeout < self._socket_timeout:
                timeout, self.reply = self._socket_timeout, redis.TimeoutError("Timeout reading")
            raise WouldBlock(Command(commands, decoded(self.reply, as_text)), timeout or None)

        return take

    # fakeredis trips a WATCH for other commands than Redis does, so the server keeps ours.

    def _watch(self, keys: list[bytes]) -> None:
        if not self._watched:
            self._server.watchers[self] = self._watched
        self._watched.update(keys)
        self._server.note_reads(keys)
        self.reply = b"OK"

    def _execute(self, words: list[bytes]) -> None:
        tripped = self._watched and self not in self._server.watchers and not self._refused
        self._server.note_reads(self._watched)
        self._transaction = None
        self._forget_watches()
        self._server.run(self._socket, [b"DISCARD"] if tripped else words)
        reply = self._socket.replies.pop()
        self.reply = None if tripped else reply

    def _forget_watches(self) -> None:
        self._server.watchers.pop(self, None)
        self._watched = set()

    # Pub/sub.

    def subscription(self, words: list[bytes], by: Actor | None) -> Request:
        """Return the step for a command whose replies are read later, or never."""
        commands = [command_as_text(words)]
        self.subscribed = True

        def take() -> Command:
            if by in self.pending_subscriptions[1:]:  # they arrive in the order of sending
                self._world.touches.reads.add(Shared.CHANNELS)
                raise WouldBlock(Command(commands), None)
            self.pending_subscriptions[:1] = []
            self._server.run(self._socket, words)
            return Command(commands, "OK")

        return Request(Command(commands), tuple(commands[0][:2]), take)

    def listening(self, timeout: float | None) -> Request:
        def take() -> Listen:
            touches = self._world.touches
            touches.reads.add(Shared.CHANNELS)
            if not self.subscribed:
                raise NoVerdict("it listens to a subscription that was made outside this process")
            if self._socket.replies:
                touches.changes.add(("inbox", 0))  # so this is no idle poll
                self.reply = self._socket.replies.popleft()
                return Listen(decoded(self.reply, as_text))
            if timeout != 0:
                raise WouldBlock(Listen(), timeout)
            return Listen()

        return Request(Listen(), None, take)
