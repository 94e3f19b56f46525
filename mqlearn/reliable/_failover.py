"""Follow the primary, when Sentinel or a Cluster gives that role to another server."""

import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

import redis

from mqlearn._support.groups import Cluster, Sentinels, View
from mqlearn._support.text import printable
from mqlearn._support.threads import start_thread
from mqlearn.reliable._redis import Script, Server, read_info, unavailable
from mqlearn.reliable.errors import BrokerUnavailable

_PAUSE = 0.05
# A replica reports to its primary every second. Its offset is 0 while it loads its first copy.
_IN_SYNC = re.compile(r"state=online,offset=[1-9]\d*,lag=[01]\b")


class NoPrimary(BrokerUnavailable):
    """No server has taken over yet."""


@dataclass
class _Known:
    server: Server
    view: View
    in_sync: int  # how many of its replicas are keeping up


class Primary:
    """Stands in for a `Server`, and passes each trip to the one that is the primary of `key` now.

    Unlike a Server, it sends a failed trip again. That is safe: a second send, ack or requeue
    changes nothing, and a claim that we never heard of is reaped.
    """

    is_fake = False

    def __init__(self, group: Sentinels | Cluster, key: str) -> None:
        self._group, self._key = group, key
        self._timeout = group.settings["socket_timeout"] or 4
        self._known: _Known | None = None
        self._ask_again_at = 0.0

    def command(self, *words: Any) -> Any:
        return self._follow(lambda known: known.server.command(*words))

    def script(self, script: Script, *arguments: Any, **first: Any) -> Any:
        return self._follow(lambda known: known.server.script(script, *arguments, **first))

    def write(self, script: Script, *arguments: Any, replicas: int) -> Any:
        """Run a script, and return once any server that may take over has what it wrote.

        One replica's word is not enough. In a failover, those that are not promoted stay with the
        old primary for a while, and confirm writes that are about to be thrown away.
        """

        def trip(known: _Known) -> Any:
            wanted = max(replicas, known.in_sync)
            reply, copies = known.server.script_and_wait(script, arguments, wanted, seconds=1)
            if copies < max(wanted, known.view.replicas) or not known.view.settled:
                # A replica may be missing because it is down, or because it has been promoted.
                wanted = max(replicas, self._count_in_sync(known))
                self._check_is_primary(known)
                if copies < wanted:
                    reason = f"{copies} of {wanted} replicas of {self} confirmed in time"
                    raise BrokerUnavailable(reason, is_outage=True)
            return reply

        return self._follow(trip)

    def wait_until_settled(self) -> None:
        """Return once the group agrees that the server which we use is its primary."""
        self._follow(self._check_is_primary)

    def safe_wait(self, seconds: float) -> float:
        return max(min(seconds, float(self._timeout) / 2), 0.01)

    def __str__(self) -> str:
        return printable(str(self._group))

    def _follow(self, trip: Callable[[_Known], Any]) -> Any:
        """Try for one timeout from the first failure. A refusal is raised at once."""
        deadline = None
        while True:
            try:
                return trip(self._find(after_failure=deadline is not None))
            except BrokerUnavailable as error:
                if not error._is_outage and deadline is None:
                    raise
                deadline = deadline or time.monotonic() + self._timeout
                if time.monotonic() >= deadline:
                    raise NoPrimary(str(error), is_outage=True) from None
            time.sleep(_PAUSE)

    def _find(self, after_failure: bool) -> _Known:
        if not self._known:
            self._ask()
        elif after_failure:
            with suppress(BrokerUnavailable):  # if nobody answers, try the same server again
                self._ask()
        if time.monotonic() >= self._ask_again_at:
            # An old primary may never tell us. So keep asking, in a thread: answers may be slow.
            self._ask_again_at = time.monotonic() + 1
            with suppress(RuntimeError):  # Python starts no thread while it exits
                start_thread(self._refresh)[0].join(_PAUSE)
        return cast(_Known, self._known)

    def _refresh(self) -> None:
        self._ask(silent_too=True)
        self._count_in_sync(cast(_Known, self._known))

    def _ask(self, silent_too: bool = False) -> View:
        try:
            view = self._group.view(self._key, silent_too)
        except redis.RedisError as error:
            raise unavailable(self, self._group.settings, error) from None
        if (known := self._known) and known.view.primary == view.primary:
            known.view = view
        else:
            server = Server(redis.Redis(*view.primary, **self._group.settings))
            self._known = _Known(server, view, in_sync=view.replicas)
        return view

    def _check_is_primary(self, known: _Known) -> None:
        view = self._ask()
        if view.primary != known.view.primary or not view.settled:
            raise BrokerUnavailable(f"cannot tell which of {self} is the primary", is_outage=True)

    def _count_in_sync(self, known: _Known) -> int:
        """If the server will not say, each write waits for them all, and then takes what it got."""
        info = read_info(known.server, "replication")
        count = len(_IN_SYNC.findall(info))
        known.in_sync = count if info else known.view.replicas
        return count
