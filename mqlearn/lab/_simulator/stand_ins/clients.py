"""Stand-ins that connect every redis-py client to the test's Redis, whatever its address.

The real sockets are never touched. Plain and asyncio connections share the same coroutines here:
for a plain one they never suspend, because its whole thread is paused instead.
"""

import functools
import inspect
from collections.abc import Callable, Coroutine, Iterator
from typing import Any

import redis
import redis.asyncio
from redis.commands.core import Script

from mqlearn._support import adapter
from mqlearn._support.addresses import is_fake, server_of
from mqlearn._support.tap import unpack
from mqlearn.lab._simulator.actor import Actor
from mqlearn.lab._simulator.errors import NoVerdict
from mqlearn.lab._simulator.server import decoded
from mqlearn.lab._simulator.session import Request, Session
from mqlearn.lab._simulator.stand_ins.loops import step_of_task
from mqlearn.lab._simulator.stand_ins.registry import make_stand_in, outside_the_test, stands_in_for
from mqlearn.lab._simulator.thread import Thread, current


def _session(thread: Thread, connection: Any) -> Session:
    thread.raise_if_unwinding()
    sessions, world = thread.process.sessions, thread.scheduler.world
    if connection not in sessions:
        where = server_of(connection)
        if isinstance(where, str):
            world.server.address = world.server.address or where
            if where != world.server.address:
                both = " and ".join(sorted([where, world.server.address]))
                thread.abort_run(NoVerdict(f"it uses two Redises, {both}, and the test has one"))
        elif where is not world.server.fake:
            thread.abort_run(NoVerdict("it uses another fakeredis than the `r` that it is given"))
        wait_limit = connection.socket_timeout if isinstance(where, str) else None
        sessions[connection] = Session(world, int(connection.protocol or 2), wait_limit)
    return sessions[connection]  # type: ignore[no-any-return]


async def _take(thread: Thread, connection: Any, request: Request) -> None:
    actor: Actor = thread
    session = _session(thread, connection)
    request = session.unless_cut(request)
    if isinstance(connection, adapter.ASYNC_CONNECTION):
        actor = await step_of_task(thread, lambda task: task.ask(*request))
    else:
        thread.step(*request)
    if isinstance(session.reply, redis.ConnectionError):
        await _disconnect(thread, connection)
        raise session.take_reply()
    if actor.reply_lost:
        await _disconnect(thread, connection)
        actor.process.injected_error = redis.ConnectionError("the reply was lost on its way")
        raise actor.process.injected_error


async def _send(thread: Thread, connection: Any, command: Any, check_health: bool = True) -> None:
    for words in unpack(command):
        if thread.unwinding and words[0] == b"UNWATCH":
            return  # a pipeline is tidying up
        await _connect(thread, connection)
        session = _session(thread, connection)
        if not words[0].upper().endswith(b"SUBSCRIBE"):
            session.unsent.append(words)
        elif thread.scheduler.slow_subscriptions and not session.is_cut:
            pending = thread.child(Actor, thread.column)
            pending.name = f"{thread.name} subscribes"
            session.pending_subscriptions.append(pending)
            pending.ask(*session.subscription(words, pending))
        else:
            await _take(thread, connection, session.subscription(words, None))


async def _can_read(thread: Thread, connection: Any, timeout: float | None = 0) -> bool:
    await _connect(thread, connection)
    session = _session(thread, connection)
    if (session.subscribed or session.is_cut) and not (session.has_a_reply or session.unsent):
        await _take(thread, connection, session.listening(timeout))
    return session.has_a_reply or bool(session.unsent)


async def _read(thread: Thread, connection: Any, disable_decoding: Any = False, **how: Any) -> Any:
    session = _session(thread, connection)
    try:
        if session.unsent:
            if request := session.next_command():
                await _take(thread, connection, request)
        elif not session.has_a_reply:
            is_async = isinstance(connection, adapter.ASYNC_CONNECTION)
            timeout = how.get("timeout") if is_async else None
            await _take(thread, connection, session.listening(timeout))
    except NoVerdict as error:  # from a command that needs no step
        thread.abort_run(error)
    except BaseException:
        if how.get("disconnect_on_error", True):
            await _disconnect(thread, connection)
        raise
    reply = session.take_reply() if session.has_a_reply else None
    if isinstance(reply, Exception):
        raise reply
    return reply if disable_decoding else decoded(reply, connection.encoder.decode)


async def _disconnect(thread: Thread, connection: Any, *_: object, **__: object) -> None:
    if session := thread.process.sessions.pop(connection, None):
        session.hang_up(thread.scheduler.touched)


async def _connect(thread: Thread, connection: Any, *_: object, **__: object) -> None:
    """A subscriber that has lost its connection subscribes again, as it does on a real server."""
    if connection in thread.process.sessions or thread.scheduler.world.server.is_down:
        return
    for callback in adapter.connect_callbacks(connection):
        _session(thread, connection)
        if inspect.isawaitable(subscribing := callback(connection)):
            await subscribing


async def _get_connection(thread: Thread, pool: Any, *_: object, **__: object) -> Any:
    """The real pool is left alone, so it has no limit, and no dead thread can use it up."""
    thread.raise_if_unwinding()
    spare = thread.scheduler.world.server.spare_connections.setdefault(pool, [])
    if spare:
        return spare.pop()
    return outside_the_test(pool.connection_class, **pool.connection_kwargs)


async def _release_connection(thread: Thread, pool: Any, connection: Any) -> None:
    await _disconnect(thread, connection)
    thread.scheduler.world.server.spare_connections.setdefault(pool, []).append(connection)


_CONNECTION: dict[str, Any] = {
    "connect": _connect,
    "disconnect": _disconnect,
    "send_packed_command": _send,
    "can_read": _can_read,
    "can_read_destructive": _can_read,
    "read_response": _read,
}
_POOL: dict[str, Any] = {"get_connection": _get_connection, "release": _release_connection}


def stand_ins() -> Iterator[tuple[Any, str, Any]]:
    plain, for_asyncio = adapter.fake_connection_classes()
    for classes, methods, adapt in [
        (plain.__mro__, _CONNECTION, _at_once),
        (for_asyncio.__mro__, _CONNECTION, _awaited),
        ([redis.ConnectionPool, redis.BlockingConnectionPool], _POOL, _at_once),
        ([redis.asyncio.ConnectionPool, redis.asyncio.BlockingConnectionPool], _POOL, _awaited),
    ]:
        for kind in classes:
            for name in methods.keys() & vars(kind).keys():
                # There, that method would be the one which a judge's `tap` has put in.
                if (kind, name) != (redis.Connection, "send_packed_command"):
                    real = _not_in_an_import(vars(kind)[name])
                    yield kind, name, make_stand_in(kind, real, adapt(methods[name]))
    for kind in (adapter.CONNECTION, adapter.ASYNC_CONNECTION):
        if real := vars(kind).get("is_connected"):
            yield kind, "is_connected", property(make_stand_in(kind, real.fget, _is_connected))


def _not_in_an_import(real: Callable[..., Any]) -> Callable[..., Any]:
    """A library loads outside the test, but it must not reach a real server from there."""

    @functools.wraps(real)
    def call(*args: Any, **kwargs: Any) -> Any:
        if (thread := current.importer) and real.__name__ != "disconnect":
            why = f"`{thread.importing}` talks to Redis as it is imported, which happens only once"
            thread.scheduler.stop(NoVerdict(why))
            raise SystemExit
        return real(*args, **kwargs)

    return call


def _is_connected(thread: Thread, _: object, connection: Any) -> bool:
    return not thread.unwinding and connection in thread.process.sessions


def _awaited(function: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., Any]:
    return lambda thread, _, *args, **kwargs: function(thread, *args, **kwargs)


def _at_once(function: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., Any]:
    def call(thread: Thread, _: object, *args: Any, **kwargs: Any) -> Any:
        try:
            function(thread, *args, **kwargs).send(None)
        except StopIteration as end:
            return end.value

    return call


@stands_in_for(Script, "__call__")
def _call_script(
    thread: Thread,
    original: Any,
    script: Any,
    keys: Any = None,
    args: Any = None,
    client: Any = None,
) -> Any:
    # A script remembers the client that registered it, which in a notebook is another fakeredis.
    own = script.registered_client
    is_a_pipeline = hasattr(own, "command_stack")
    if client is None and not is_a_pipeline and is_fake(own.connection_pool.connection_class):
        client = thread.process.r
    return original(script, keys, args, client)
