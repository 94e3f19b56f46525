"""One trip to Redis: how much it may carry, and what happens if it fails."""

import hashlib
import os
import re
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.resources import files
from typing import Any, TypeVar

from redis import RedisError
from redis.exceptions import NoScriptError

from mqlearn._support.text import printable
from mqlearn.connection import RedisClient, fake_server
from mqlearn.reliable.errors import BrokerUnavailable

T = TypeVar("T")
Command = Sequence[Any]

# Redis serves nobody else while a script runs, and a trip that takes too long times out.
MOST_ITEMS = 1000
MOST_BYTES = 1024 * 1024


def batches(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Split `items` into loads for one trip each. An item over the limit travels alone."""
    batch: list[T] = []
    total = 0
    for item in items:
        total += size(item)
        if batch and (total > MOST_BYTES or len(batch) == MOST_ITEMS):
            yield batch
            batch, total = [], size(item)
        batch.append(item)
    if batch:
        yield batch


class Script:
    """Some files of lua/, joined into one script. Redis knows it by its `sha`."""

    def __init__(self, *names: str) -> None:
        folder = files("mqlearn.reliable") / "lua"
        paths = [folder / f"{name}.lua" for name in ("common", "refusals", *names)]
        body = "\n".join(path.read_text("utf-8") for path in paths)
        self.commands = sorted(set(re.findall(r"redis\.call\('(\w+)'", body)))
        self.source = f"local COMMANDS = {{{', '.join(map(repr, self.commands))}}}\n{body}"
        self.sha = hashlib.sha1(self.source.encode(), usedforsecurity=False).hexdigest()


class Server:
    """One Redis, for any number of threads. A command that fails is never sent again."""

    def __init__(self, r: RedisClient) -> None:
        self.is_fake = fake_server(r) is not None
        self._redis = r  # its connections close when it is dropped
        self._pool = r.connection_pool
        self._settings = self._pool.connection_kwargs
        # Borrowing from the pool takes a tenth of a trip's time, so keep one connection back.
        self._spare: list[Any] = []
        weakref.finalize(self, _release_all, self._pool, self._spare)

    def command(self, *words: Any) -> Any:
        return self._trip([words])

    def script(self, script: Script, prefix: str, *arguments: Any, after: Command = ()) -> Any:
        """Run a script and return its reply. With `after`, it runs as soon as that command ends."""
        command = ("EVALSHA", script.sha, b"1", prefix, *arguments)
        try:
            return self._trip([after, command] if after else [command])
        except NoScriptError:  # a new or restarted server; EVAL teaches it the script
            return self.command("EVAL", script.source, 1, prefix, *arguments)

    def safe_wait(self, seconds: float) -> float:
        """Shorten a blocking pop to end before the socket gives up. Never 0: that is for ever."""
        if patience := self._settings.get("socket_timeout"):
            seconds = min(seconds, patience / 2)
        return max(seconds, 0.01)

    def __str__(self) -> str:
        if self.is_fake:
            return "fakeredis"
        settings = self._settings
        place = settings.get("path") or f"{settings.get('host')}:{settings.get('port', 6379)}"
        return printable(f"{place}/{settings.get('db', 0)}")

    def _trip(self, commands: list[Command]) -> Any:
        """Send the commands together, and return the reply to the last."""
        try:
            connection = self._take_spare() or self._pool.get_connection()
            try:
                connection.send_packed_command(connection.pack_commands(commands))
                for _ in commands:
                    reply = connection.read_response()
            except BaseException:
                connection.disconnect()  # or a late reply would be taken for the next one
                self._pool.release(connection)
                raise
        except NoScriptError:
            raise
        except RedisError as error:
            raise self._unavailable(error) from None
        if self._spare:
            self._pool.release(connection)
        else:
            self._spare.append(connection)
        return reply

    def _take_spare(self) -> Any:
        """Return the spare connection, unless it is in use, closed, or from before a fork."""
        connection = None
        try:
            connection = self._spare.pop()
            if connection.pid == os.getpid() and not connection.can_read():
                return connection
        except (IndexError, RedisError):
            pass
        if connection:
            self._pool.release(connection)  # the pool knows how to mend it
        return None

    def _unavailable(self, error: RedisError) -> BrokerUnavailable:
        reason = str(error)
        # A server that does not know AUTH quotes the whole command back.
        if password := self._settings.get("password"):
            reason = reason.replace(str(password), "***")
        return BrokerUnavailable(f"cannot use Redis at {self}: {printable(reason)}")


def _release_all(pool: Any, connections: list[Any]) -> None:
    for connection in connections:
        pool.release(connection)
