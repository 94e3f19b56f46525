"""Ask a group of servers which of them is the primary. redis-py does the asking."""

import copy
import math
from typing import Any, Self

import redis
from redis.cluster import ClusterNode
from redis.sentinel import MasterNotFoundError, Sentinel

from mqlearn._support.group_urls import GroupUrl

Address = tuple[str, int]
Settings = dict[str, Any]

# One server's silence must not use up all the time for finding another.
_QUICK: Settings = {"socket_connect_timeout": 1, "socket_timeout": 1}
_REFUSALS = {
    "AuthenticationError": "the Sentinels refused the login: a URL gives it as ?sentinel_password=",
    "certificate verify failed": "a Sentinel's certificate is not trusted: see ?ssl_ca_certs=",
}


class Sentinels:
    """Some Sentinels, which watch a primary that they know as `service`."""

    # An old primary may go on taking writes, and never tell us. So we keep asking.
    answer_lasts = 1.0

    def __init__(self, sentinels: Any, service: str, settings: Settings) -> None:
        self.settings = settings
        self._sentinels = sentinels
        self._service = service

    @classmethod
    def at(cls, url: GroupUrl, settings: Settings) -> Self:
        shared = {k: v for k, v in settings.items() if k.startswith(("ssl", "retry", "protocol"))}
        login = shared | url.sentinel_login | _QUICK
        sentinels = Sentinel(url.addresses, sentinel_kwargs=login)
        return cls(sentinels, str(url.service), settings)

    @classmethod
    def behind(cls, pool: Any, settings: Settings) -> Self:
        """Take them from the pool of somebody's `master_for(...)`, and leave that as it is."""
        if not pool.is_master:
            raise ValueError("a replica takes no writes: pass master_for(...), not slave_for(...)")
        sentinels = copy.copy(pool.sentinel_manager)
        login = sentinels.sentinel_kwargs | _QUICK | {"retry": settings["retry"]}
        sentinels.sentinels = [redis.Redis(*at, **login) for at in _addresses(sentinels)]
        tls = issubclass(pool.connection_class, redis.SSLConnection)
        return cls(sentinels, pool.service_name, settings | {"ssl": tls})

    def client(self) -> Any:
        settings = self.settings.copy()
        if not settings["ssl"]:
            del settings["ssl"]
        return self._sentinels.master_for(self._service, **settings)

    def primary(self, key: str) -> Address:
        try:
            host, port = self._sentinels.discover_master(self._service)
        except MasterNotFoundError as error:  # its own words may quote a password
            for sign, refusal in _REFUSALS.items():
                if sign in str(error):
                    raise redis.AuthenticationError(refusal) from None
            raise redis.ConnectionError(
                f"no Sentinel that answered knows a working primary called {self._service!r}"
            ) from None
        return host, port

    def __str__(self) -> str:
        return f"{_listed(sorted(_addresses(self._sentinels)))}/{self._service} (Sentinel)"


class Cluster:
    """A Redis Cluster, of which we know some servers."""

    answer_lasts = math.inf  # a server that has lost a key's slot says so

    def __init__(self, addresses: list[Address], settings: Settings, remap: Any = None) -> None:
        self.settings = settings
        self._addresses = addresses
        self._remap = remap
        self._map: Any = None  # made at the first question, because making it contacts a server

    @classmethod
    def behind(cls, r: Any, settings: Settings) -> Self:
        """Take the addresses from somebody's `RedisCluster`, and leave that as it is."""
        tls = issubclass(
            r.get_connection_kwargs().get("connection_class", object), redis.SSLConnection
        )
        addresses = [(node.host, node.port) for node in r.get_nodes()]
        return cls(addresses, {"ssl": tls} | settings, r.nodes_manager.address_remap)

    def client(self, **settings: Any) -> Any:
        return redis.RedisCluster(
            startup_nodes=[ClusterNode(*at) for at in self._addresses],  # type: ignore[no-untyped-call]
            address_remap=self._remap,
            require_full_coverage=False,  # a namespace needs only its own slot
            **self.settings | settings,
        )

    def primary(self, key: str) -> Address:
        try:
            if self._map is None:
                self._map = self.client(**_QUICK)
            else:
                self._map.nodes_manager.initialize()
            node = self._map.get_node_from_key(key)
        except redis.exceptions.RedisClusterException as error:  # which is no RedisError
            cause = error.__cause__
            if isinstance(cause, redis.RedisError):
                raise cause from None
            raise (redis.RedisError if cause else redis.ConnectionError)(cause or error) from None
        return node.host, node.port

    def __str__(self) -> str:
        return f"{_listed(self._addresses)} (Cluster)"


def _addresses(sentinels: Any) -> list[Address]:
    each = [sentinel.connection_pool.connection_kwargs for sentinel in sentinels.sentinels]
    return [(settings["host"], settings["port"]) for settings in each]


def _listed(addresses: list[Address]) -> str:
    return ",".join(f"{host}:{port}" for host, port in addresses)
