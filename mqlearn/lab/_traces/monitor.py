"""Record the commands that clients send to Redis."""

import re
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import redis

from mqlearn._support.tap import HANDSHAKE, before_each_command
from mqlearn.connection import RedisClient, as_client, fake_server

_END = "end of monitor"
_ESCAPES = {'"': '\\"', "\a": "\\a", "\b": "\\b"}  # for any other byte, Redis agrees with Python


class Commands(list[str]):
    """One line for each command, as `redis-cli monitor` shows it, less the time and address."""

    def counts(self) -> Counter[str]:
        """Return how often each command was sent, by its name in capitals."""
        return Counter(line.split('"')[1].upper() for line in self)

    def __repr__(self) -> str:
        return "\n".join(self) or "(no commands)"


def monitor(r: RedisClient) -> AbstractContextManager[Commands]:
    """Record what every client of `r`'s server sends during a `with` block.

    Read the result after the block. A Lua script counts as the one command that ran it, and the
    commands that open a connection are left out.
    """
    r = as_client(r)
    return _monitor_fake(r) if fake_server(r) else _monitor_real(r)


@contextmanager
def _monitor_real(r: RedisClient) -> Iterator[Commands]:
    commands = Commands()
    marker = f"{_END} {uuid.uuid4().hex}"
    connection = r.connection_pool.get_connection()

    def listen() -> None:
        try:
            while connection.can_read(timeout=None):
                if marker in (line := connection.read_response()):
                    return
                client, command = re.split(r'\] (?=")', line, maxsplit=1)
                name = command.split('"')[1].upper()
                ours = name in HANDSHAKE or command.startswith(f'"ECHO" "{_END}')
                if not ours and not client.endswith(" lua"):
                    commands.append(command)
        except redis.ConnectionError:
            pass  # the server has gone, and the ECHO below reports that

    listener = threading.Thread(target=listen, name="monitor", daemon=True)
    try:
        connection.send_command("MONITOR")
        connection.read_response()
        listener.start()
        try:
            yield commands
        finally:
            r.echo(marker)  # once the listener sees this, it has seen every earlier command
            listener.join()
    finally:
        connection.disconnect()
        r.connection_pool.release(connection)


@contextmanager
def _monitor_fake(r: RedisClient) -> Iterator[Commands]:
    """fakeredis has no MONITOR, but all of its clients are in this process."""
    commands = Commands()
    with before_each_command(r, lambda command: commands.append(_show(command))):
        yield commands


def _show(command: list[str]) -> str:
    def escape(byte: int) -> str:
        return _ESCAPES.get(chr(byte)) or chr(byte).encode("unicode_escape").decode()

    words = (word.encode(errors="surrogateescape") for word in command)
    return " ".join('"' + "".join(map(escape, word)) + '"' for word in words)
