"""One trip to Redis: how much it may carry, and what happens if it fails."""

import hashlib
import os
import re
import time
from collections.abc import Callable, Sequence
from importlib.resources import files
from typing import Any, TypeVar

from redis import RedisError, exceptions
from redis.exceptions import NoScriptError

from mqlearn._support.text import printable
from mqlearn.connection import RedisClient, fake_server
from mqlearn.reliable.errors import BrokerUnavailable

T = TypeVar("T")
Command = Sequence[Any]

# Redis serves nobody else while a script runs, and a trip that takes too long times out.
_MOST_ITEMS = 1000
_MOST_BYTES = 1024 * 1024
_BACK_TO_BACK = 0.0005  # seconds
# The server is gone, or no longer has our keys. We never follow an ASK to a Cluster's other
# server: while a slot migrates each has some of the keys, and a script needs them all.
_OUTAGES = (
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ClusterDownError,
    exceptions.AskError,  # of which MOVED is a kind
    exceptions.TryAgainError,
)
_DEMOTED = re.compile("read only replica|^UNBLOCKED")


def batches(items: list[T], size: Callable[[T], int]) -> list[list[T]]:
    """Halve `items` until each part fits in one trip. An item over the limit travels alone."""
    if len(items) <= 1 or (len(items) <= _MOST_ITEMS and sum(map(size, items)) <= _MOST_BYTES):
        return [items]
    half = len(items) // 2
    return batches(items[:half], size) + batches(items[half:], size)


class Script:
    """Some files of lua/, joined into one script. Redis knows it by its `sha`."""

    def __init__(self, *names: str) -> None:
        folder = files("mqlearn.reliable") / "lua"
        parts = [(folder / f"{name}.lua").read_text("utf-8") for name in ("common", *names)]
        self.source = "\n".join(parts)
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest().encode()


class Server:
    """One Redis, for any number of threads. It never retries after a connection error."""

    def __init__(self, r: RedisClient) -> None:
        self.is_fake = fake_server(r) is not None
        self._redis = r  # its connections close when it is dropped
        self._pool = r.connection_pool
        self._settings = self._pool.connection_kwargs
        # Borrowing from the pool adds a fifth to a trip's time. So if the pool is large, keep one
        # connection back. It is kept on `r`, so that all of its brokers share it.
        self._spare: list[Any] = r.__dict__.setdefault("mqlearn_spare_connection", [])
        self._pool_is_large = self._pool.max_connections >= 1000
        self._used_at = 0.0

    def command(self, *words: Any) -> Any:
        return self._trip(words)[0]

    def script(self, script: Script, *arguments: Any, first: Command = ()) -> Any:
        """Run a script, whose first argument is its key. `first` is a command to send before it."""
        return self._script(script, arguments, first, ())[-1]

    def write(self, script: Script, *arguments: Any, replicas: int) -> Any:
        """Run a script, and return once so many replicas have what it wrote."""
        reply, copies = self.script_and_wait(script, arguments, replicas, seconds=2)
        if copies < replicas:
            reason = f"{copies} of {replicas} replicas of {self} confirmed in time"
            raise BrokerUnavailable(reason, is_outage=True)
        return reply

    def script_and_wait(
        self, script: Script, arguments: Command, replicas: int, seconds: float
    ) -> list[Any]:
        """Return a script's reply, and how many replicas had confirmed it when the wait ended."""
        if not replicas or self.is_fake:  # fakeredis has no replicas, and no WAIT
            return [self.script(script, *arguments), 0]
        wait = ("WAIT", replicas, int(1000 * self.safe_wait(seconds)))
        return self._script(script, arguments, (), wait)

    def safe_wait(self, seconds: float) -> float:
        """Shorten a blocking pop to end before the socket gives up. Never 0: that is for ever."""
        if socket_timeout := self._settings.get("socket_timeout"):
            seconds = min(seconds, socket_timeout / 2)
        return max(seconds, 0.01)

    def __str__(self) -> str:
        if self.is_fake:
            return "fakeredis"
        settings = self._settings
        place = settings.get("path") or f"{settings.get('host')}:{settings.get('port', 6379)}"
        return printable(f"{place}/{settings.get('db', 0)}")

    def _script(self, script: Script, words: Command, first: Command, last: Command) -> list[Any]:
        try:
            return self._trip(first, ("EVALSHA", script.sha, b"1", *words), last)
        except NoScriptError:  # a new or restarted server; EVAL teaches it the script
            return self._trip(("EVAL", script.source, 1, *words), last)

    def _trip(self, *steps: Command) -> list[Any]:
        """Send the commands together, on one connection, and return their replies."""
        commands = [command for command in steps if command]
        connection = None
        try:
            connection = self._connection()
            for command in commands:
                connection.send_command(*command)
            replies = [connection.read_response() for _ in commands]
        except BaseException as error:
            if connection:
                connection.disconnect()  # or a late reply would be taken for the next one
                self._pool.release(connection)
            if isinstance(error, RedisError) and not isinstance(error, NoScriptError):
                raise unavailable(self, self._settings, error) from None
            raise
        if self._pool_is_large and not self._spare:
            self._used_at = time.perf_counter()
            self._spare.append(connection)
        else:
            self._pool.release(connection)
        return replies

    def _connection(self) -> Any:
        """Use the spare one for trips that come back to back. Otherwise let the pool check it."""
        try:
            spare = self._spare.pop()
        except IndexError:
            return self._pool.get_connection()
        if time.perf_counter() - self._used_at < _BACK_TO_BACK and spare.pid == os.getpid():
            return spare
        self._pool.release(spare)  # Redis may have hung up since, or this process has forked
        return self._pool.get_connection()


def read_info(server: Any, section: str) -> str:
    """Return a section of the server's INFO, or nothing if it will not say."""
    try:
        return "" if server.is_fake else str(server.command("INFO", section))
    except BrokerUnavailable as error:
        if error._is_outage:
            raise
        return ""


def unavailable(place: object, settings: dict[str, Any], error: RedisError) -> BrokerUnavailable:
    reason = str(error)
    if isinstance(error, exceptions.MovedError | exceptions.ClusterCrossSlotError):
        reason = "it is only one server of a Cluster, whose URL starts with redis+cluster://"
    elif isinstance(error, exceptions.AskError):
        reason = "the namespace's slot is migrating to another server"
    # A server that does not know AUTH quotes the whole command back.
    if password := settings.get("password"):
        reason = reason.replace(str(password), "***")
    is_outage = isinstance(error, _OUTAGES) or bool(_DEMOTED.search(reason))
    if isinstance(error, exceptions.AuthenticationError):  # redis-py's kind of ConnectionError
        is_outage = False
    return BrokerUnavailable(f"cannot use Redis at {place}: {printable(reason)}", [], is_outage)
