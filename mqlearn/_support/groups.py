"""Ask a group of servers which of them is the primary, and whether they agree."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import redis
from redis.cluster import ClusterNode
from redis.crc import key_slot
from redis.sentinel import Sentinel

from mqlearn._support.group_urls import GroupUrl

Address = tuple[str, int]
Settings = dict[str, Any]

# One server's silence must not use up all the time for finding another.
_QUICK: Settings = {"socket_connect_timeout": 1, "socket_timeout": 1}
_OUR_WAY = ("protocol", "decode_responses", "retry")


@dataclass(frozen=True)
class View:
    """What a group says of itself."""

    primary: Address
    replicas: int  # how many it knows of, working or not
    settled: bool  # at least half have answered, and none knows of a failover


class _Group:
    def __init__(self, addresses: list[Address], settings: Settings, login: Settings) -> None:
        self.settings = settings
        self._addresses = addresses
        self._login = login | _QUICK
        self._clients: dict[Address, Any] = {}
        self._silent: set[Address] = set()

    def _ask(
        self, addresses: list[Address], question: Callable[[Any], Any], silent_too: bool
    ) -> dict[Address, Any]:
        """Return the answers that come, or raise if none does. Skip those that were silent."""
        answers, errors = {}, []
        for at in [at for at in addresses if silent_too or at not in self._silent] or addresses:
            if at not in self._clients:
                self._clients[at] = redis.Redis(*at, **self._login)
            try:
                answers[at] = question(self._clients[at])
                self._silent.discard(at)
            except redis.RedisError as error:
                self._silent.add(at)
                errors.append(error)
        if not answers:  # a refused login says more than a server that is down
            raise max(errors, key=lambda error: isinstance(error, redis.AuthenticationError))
        return answers


class Sentinels(_Group):
    """Some Sentinels, which watch a primary that they know as `service`."""

    _service: str
    _forced_host: str | None = None

    @classmethod
    def at(cls, url: GroupUrl, settings: Settings) -> Self:
        shared = {k: v for k, v in settings.items() if k.startswith(("ssl", *_OUR_WAY))}
        group = cls(url.addresses, settings, shared | url.sentinel_login)
        group._service = str(url.service)
        return group

    @classmethod
    def behind(cls, pool: Any, settings: Settings) -> Self:
        """Take them from the pool of somebody's `master_for(...)`, and leave that as it is."""
        if not pool.is_master:
            raise ValueError("a replica takes no writes: pass master_for(...), not slave_for(...)")
        theirs = pool.sentinel_manager
        each = [sentinel.connection_pool.connection_kwargs for sentinel in theirs.sentinels]
        tls = issubclass(pool.connection_class, redis.SSLConnection)
        login = theirs.sentinel_kwargs | {name: settings[name] for name in _OUR_WAY}
        group = cls([(at["host"], at["port"]) for at in each], settings | {"ssl": tls}, login)
        group._service, group._forced_host = pool.service_name, theirs._force_master_ip
        return group

    def client(self) -> Any:
        sentinels: Any = Sentinel(self._addresses, sentinel_kwargs=self._login)
        # redis-py's own reorders the Sentinels with no lock, so two threads can lose one for good.
        sentinels.discover_master = lambda _: self.view("").primary
        settings = {k: v for k, v in self.settings.items() if k != "ssl" or v}
        return sentinels.master_for(self._service, **settings)

    def view(self, key: str, silent_too: bool = False) -> View:
        try:
            reports = list(self._ask(self._addresses, self._report, silent_too).values())
        except redis.RedisError as error:  # its own words may quote a password
            raise self._no_answer(error) from None
        # Each failover has a higher number, its epoch. A Sentinel may not have heard of the last.
        epoch = max(report["config-epoch"] for report in reports)
        latest = [report for report in reports if report["config-epoch"] == epoch]
        agreed = all(r["primary"] == latest[0]["primary"] and not r["promoting"] for r in latest)
        replicas = max(report["num-slaves"] for report in latest)
        return View(latest[0]["primary"], replicas, agreed and _half(reports, self._addresses))

    def _report(self, sentinel: Any) -> dict[str, Any]:
        report: dict[str, Any] = sentinel.execute_command("SENTINEL MASTER", self._service)
        # Only this question names the new primary while the other replicas are still being told.
        host, port = sentinel.execute_command("SENTINEL GET-MASTER-ADDR-BY-NAME", self._service)
        unchanged = (host, port) == (report["ip"], report["port"])
        promoting = unchanged and "failover_in_progress" in report["flags"]
        return report | {"primary": (self._forced_host or host, port), "promoting": promoting}

    def _no_answer(self, error: redis.RedisError) -> redis.RedisError:
        if isinstance(error, redis.AuthenticationError):
            return type(error)("the Sentinels refused the login: give it as ?sentinel_password=")
        if "certificate verify failed" in str(error):
            return redis.RedisError("a Sentinel's certificate is not trusted: see ?ssl_ca_certs=")
        name = self._service
        return redis.ConnectionError(f"no Sentinel that answered knows a primary called {name!r}")

    def __str__(self) -> str:
        return f"{_listed(sorted(self._addresses))}/{self._service} (Sentinel)"


class Cluster(_Group):
    """A Redis Cluster, of which we know some servers."""

    def __init__(self, addresses: list[Address], settings: Settings, remap: Any = None) -> None:
        super().__init__(addresses, settings, settings)
        self._remap = remap or (lambda address: address)
        self._nearby: list[Address] = []  # the key's shard, and two other primaries

    @classmethod
    def behind(cls, r: Any, settings: Settings) -> Self:
        """Take the addresses from somebody's `RedisCluster`, and leave that as it is."""
        tls = issubclass(
            r.get_connection_kwargs().get("connection_class", object), redis.SSLConnection
        )
        nodes = [*r.nodes_manager.startup_nodes.values(), *r.get_nodes()]
        addresses = list(dict.fromkeys((node.host, node.port) for node in nodes))
        return cls(addresses, {"ssl": tls} | settings, r.nodes_manager.address_remap)

    def client(self) -> Any:
        return redis.RedisCluster(
            startup_nodes=[ClusterNode(*at) for at in self._addresses],  # type: ignore[no-untyped-call]
            dynamic_startup_nodes=False,  # or it forgets these, and they may be the stable names
            address_remap=self._remap,
            require_full_coverage=False,  # a namespace needs only its own slot
            **self.settings,
        )

    def view(self, key: str, silent_too: bool = False) -> View:
        # If every server has moved, only the addresses that we were given can lead to them.
        working = [at for at in self._nearby if at not in self._silent]
        ask = list(dict.fromkeys(self._nearby + (self._addresses if len(working) < 2 else [])))
        answers = self._ask(ask, lambda server: self._report(server, key), silent_too)
        votes = Counter(shard[0] for shard, _ in answers.values())
        [(primary, _)] = votes.most_common(1)
        shard, others = next(answer for answer in answers.values() if answer[0][0] == primary)
        self._nearby = nearby = shard + others[:2]
        heard = answers.keys() & nearby
        return View(primary, len(shard) - 1, len(votes) == 1 and _half(heard, nearby))

    def _report(self, server: Any, key: str) -> tuple[list[Address], list[Address]]:
        """Return the servers that hold `key`, the primary first, and the other primaries."""
        own_host, slot = server.get_connection_kwargs()["host"], key_slot(key.encode())
        shard, primaries = [], set()
        for first, last, *servers in server.execute_command("CLUSTER", "SLOTS"):
            addresses = [self._remap((host or own_host, port)) for host, port, *_ in servers]
            primaries.add(addresses[0])
            if first <= slot <= last:
                shard = addresses
        if not shard:
            raise redis.ConnectionError("no server of the Cluster holds the namespace's slot")
        return shard, sorted(primaries - {shard[0]})

    def __str__(self) -> str:
        return f"{_listed(self._addresses)} (Cluster)"


def _half(answers: Any, addresses: list[Address]) -> bool:
    return 2 * len(answers) >= len(addresses)


def _listed(addresses: list[Address]) -> str:
    return ",".join(f"{host}:{port}" for host, port in addresses)
