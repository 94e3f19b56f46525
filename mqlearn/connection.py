"""The only place where a Redis client is made."""

import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from mqlearn._support.server import RedisServer

__all__ = ["connect", "fresh_redis"]

# redis-py types each reply as "a value or an awaitable", which would need a cast at every call.
RedisClient = Any

_SETTINGS: dict[str, Any] = {
    # These two fix the shape of every reply, on both back ends.
    "protocol": 2,
    "decode_responses": True,
    # Bytes that are not UTF-8 must not raise after a pop, when the message has left its list.
    "encoding_errors": "surrogateescape",
    # Sent again after a dropped reply, an LPUSH queues a job twice and an RPOP loses one.
    "retry": Retry(NoBackoff(), 0),
    # Each blocked thread holds a connection, and redis-py stops at 100.
    "max_connections": 10_000,
}
_MARKS_OF_OURS = ("protocol", "decode_responses", "encoding_errors")
_CONNECT_TIMEOUT = 2
_REPLY_TIMEOUT = 4
# The redis-py settings that say where a server is and how to get in. "server" is fakeredis's.
_ADDRESS = ("host", "port", "path", "db", "username", "password", "credential", "ssl", "server")


def connect(url: str, *, timeout: float | None = _REPLY_TIMEOUT) -> RedisClient:
    """Return a client for the Redis at `url`, such as "redis://127.0.0.1:6379/0".

    Replies are strings, and a failed command is never sent again. A command raises when its reply
    takes more than `timeout` seconds, so a blocking pop must block for less than that.
    """
    # The errors do not quote the URL, because it may hold a password.
    scheme, _, rest = url.strip().partition("://")
    if scheme.lower() not in ("redis", "rediss", "unix"):
        raise ValueError("a Redis URL starts with redis://, rediss:// or unix://")
    url = f"{scheme.lower()}://{rest}"
    try:
        parts = urlsplit(url)
        database = parts.path.strip("/")
        if parts.scheme != "unix" and database and not database.isdigit():
            raise ValueError  # redis-py would silently use database 0
        return redis.Redis.from_url(
            url, socket_timeout=timeout, socket_connect_timeout=_CONNECT_TIMEOUT, **_SETTINGS
        )
    except ValueError:
        raise ValueError(
            "cannot read the Redis URL: write it as redis://[user:password@]host:port/number, "
            "and percent-encode any / # ? or @ in the password"
        ) from None


def fresh_redis() -> RedisClient:
    """Return a client for a new, empty Redis that nothing else uses.

    It is fakeredis, which lives inside this process. With MQLEARN_BACKEND=redis-server it is a
    private real server on loopback, which ends when the client is dropped or this process ends.
    """
    return _start_redis()[0]


@contextmanager
def scratch_redis() -> Iterator[RedisClient]:
    """Lend a fresh Redis that ends with the block, whoever still holds its client."""
    r, end = _start_redis()
    try:
        yield r
    finally:
        end()


def _start_redis() -> tuple[RedisClient, Callable[[], object]]:
    """Return a client for a new Redis, and a function that ends that Redis."""
    backend = os.environ.get("MQLEARN_BACKEND", "").strip().lower() or "fakeredis"
    if backend == "fakeredis":
        import fakeredis  # slow to import, and a worker on a real server never needs it

        fake = fakeredis.FakeServer()
        r: RedisClient = fakeredis.FakeRedis(server=fake, **_SETTINGS)
        _set_up_fake_server(r.connection_pool)

        def end_fake() -> None:
            if fake.connected:
                r.set("ended", 1)  # an outage alone does not wake a blocked pop, but a write does
            fake.connected = False

        return r, end_fake
    if backend == "redis-server":
        server = RedisServer().start()
        # fakeredis never times out, and the two back ends should behave alike.
        r = connect(server.url, timeout=None)
        r.started_by_mqlearn = True
        return r, weakref.finalize(r.connection_pool, server.kill)
    raise ValueError(
        f"unknown MQLEARN_BACKEND {backend!r}: set it to 'fakeredis' or 'redis-server', or unset it"
    )


def as_client(r: RedisClient | str) -> RedisClient:
    """Turn what a Broker was given, a URL or any redis-py client, into a client set up as ours."""
    if isinstance(r, str):
        return connect(r)
    if not isinstance(r, redis.Redis):
        raise TypeError(
            f"expected a Redis client or a URL, not {type(r).__name__}: "
            "pass fresh_redis() or connect(url)"
        )
    pool = r.connection_pool
    if all(pool.connection_kwargs.get(name) == _SETTINGS[name] for name in _MARKS_OF_OURS):
        return r
    # Somebody else's client: keep the way to its server and leave its other settings behind.
    address = {k: v for k, v in pool.connection_kwargs.items() if k.startswith(_ADDRESS)}
    address |= {"socket_timeout": _REPLY_TIMEOUT, "socket_connect_timeout": _CONNECT_TIMEOUT}
    if pool.connection_class.__module__.startswith("fakeredis"):
        address["server"] = _set_up_fake_server(pool)
        address.pop("path", None)  # fakeredis takes a server or a path, not both
    ours = redis.ConnectionPool(connection_class=pool.connection_class, **address, **_SETTINGS)
    return redis.Redis.from_pool(ours)


def _set_up_fake_server(pool: Any) -> Any:
    """Make the fakeredis server and database behind `pool` exist now, and return the server.

    fakeredis makes each on first use, with no lock. Two threads that got there together would get
    one each, and the worker would never see the client's job.
    """
    connection = pool.connection_class(**pool.connection_kwargs)
    connection._server.dbs[connection.db]  # looking it up makes it
    return connection._server
