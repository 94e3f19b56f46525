"""Record the commands that clients send to Redis."""

import io
import re
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import redis
from fakeredis import FakeRedis

from mqlearn._support.time_limit import shielded
from mqlearn.connection import RedisClient, as_client, fake_server

# What redis-py sends by itself on each new connection.
HANDSHAKE = {b"AUTH", b"CLIENT", b"HELLO", b"SELECT"}
_END = "end of monitor"
_ESCAPES = {
    "\\": "\\\\",
    '"': '\\"',
    "\n": "\\n",
    "\r": "\\r",
    "\t": "\\t",
    "\a": "\\a",
    "\b": "\\b",
}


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
    server = fake_server(r)
    return _monitor_real(r) if server is None else _monitor_fake(server)


@contextmanager
def _monitor_real(r: RedisClient) -> Iterator[Commands]:
    commands = Commands()
    marker = f"{_END} {uuid.uuid4().hex}"
    connection = r.connection_pool.get_connection()

    def listen() -> None:
        try:
            while connection.can_read(timeout=None) and marker not in (
                line := connection.read_response()
            ):
                client, command = re.split(r'\] (?=")', line, maxsplit=1)
                name = command.split('"')[1].upper().encode()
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


# fakeredis has no MONITOR. So while any monitor is open, we wrap the method through which
# redis-py sends commands to it. The last monitor to close takes the wrapper off.
_watching: dict[object, tuple[object, Commands]] = {}
_opening_or_closing = threading.Lock()
_wrapper = ExitStack()


@contextmanager
def _monitor_fake(server: object) -> Iterator[Commands]:
    commands, ticket = Commands(), object()
    try:
        with shielded(), _opening_or_closing:
            if not _watching:
                _wrapper.enter_context(_recording_sends())
            _watching[ticket] = (server, commands)
        yield commands
    finally:
        with shielded(), _opening_or_closing:
            _watching.pop(ticket, None)
            if not _watching:
                _wrapper.close()


def _recording_sends() -> AbstractContextManager[object]:
    # Its name differs from one version of fakeredis to the next.
    connection_class: Any = FakeRedis().connection_pool.connection_class
    send = connection_class.send_packed_command

    def send_and_record(connection: Any, command: list[bytes], check_health: bool = True) -> None:
        for server, commands in list(_watching.values()):
            if server is connection._server:
                sent = unpack(b"".join(command))
                commands += [_show(words) for words in sent if words[0].upper() not in HANDSHAKE]
        send(connection, command, check_health)

    return patch.object(connection_class, "send_packed_command", send_and_record)


def unpack(packed: bytes) -> Iterator[list[bytes]]:
    """Read the wire format: "*" and a count of words, then "$", a length and the bytes of each."""
    stream = io.BytesIO(packed)
    while header := stream.readline():
        yield [stream.read(int(stream.readline()[1:]) + 2)[:-2] for _ in range(int(header[1:]))]


def _show(words: list[bytes]) -> str:
    def escape(byte: int) -> str:
        return _ESCAPES.get(chr(byte), chr(byte) if 32 <= byte < 127 else f"\\x{byte:02x}")

    return " ".join('"' + "".join(map(escape, word)) + '"' for word in words)
