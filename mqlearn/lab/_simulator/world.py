"""All that the processes share: a Redis, perhaps a SQLite database, and a clock."""

import copy
import time
from collections.abc import Callable, Hashable
from logging import LogRecord
from typing import Any, TypeVar

from mqlearn.connection import RedisClient, fake_server, fresh_fakeredis
from mqlearn.lab._simulator.actor import Actor
from mqlearn.lab._simulator.database import DatabaseFile
from mqlearn.lab._simulator.footprint import FootprintBuilder
from mqlearn.lab._simulator.server import Server
from mqlearn.lab._simulator.thread import current

T = TypeVar("T")


class World:
    """Its clock stands still unless it is moved, so that a run can be repeated exactly.

    `now` counts the seconds since `epoch`. Its Redis is that of `r`, or else a new fakeredis.
    """

    def __init__(
        self, schema: str | None = None, epoch: int | None = None, r: RedisClient | None = None
    ) -> None:
        self.now, self.runs = 0.0, 0
        self.epoch = int(time.time()) if epoch is None else epoch
        self.uptime = int(time.monotonic()) if epoch is None else 5000  # what `monotonic` adds
        self.touches = FootprintBuilder()  # of the step that is being taken
        self.logged: dict[tuple[str, int], LogRecord] = {}  # by libraries, from each line
        self.files: dict[str, Any] = {}  # who has read each, and who has written it
        self.r = fresh_fakeredis() if r is None else r
        self.server = Server(fake_server(self.r), self.touches)
        self.disk = None if schema is None else DatabaseFile(schema)

    def client(self) -> RedisClient:
        r = copy.copy(self.r)  # a new client takes longer to make than a run does
        r.auto_close_connection_pool = False
        return r

    def reset(self) -> None:
        self.server.reset()
        if self.disk:
            self.disk.reset()
        self.now = 0

    def close(self) -> None:
        if self.disk:
            self.disk.close()

    def run_step(self, actor: Actor | None, step: Callable[[], T]) -> T:
        """Run the simulator's own code. Its locks are real, and fakeredis reads our clock."""
        before = current.thread, current.step_of, current.world
        current.thread, current.step_of, current.world = None, actor, self
        try:
            return step()
        finally:
            current.thread, current.step_of, current.world = before

    def move_clock(self, seconds: float) -> None:
        if self.server.watchers:
            self.server.trip_watches(self.expiring(seconds))
        self.now += seconds

    def expiring(self, seconds: float) -> dict[Any, float]:
        """Return the keys that will be gone after so many seconds, and when each goes."""
        times = {key: at - self.epoch for key, at in self.server.expiry_times().items()}
        return {key: at for key, at in times.items() if self.now <= at < self.now + seconds}

    def contents(self) -> dict[str, Any]:
        """Return all that is stored, by place, such as "the list orders"."""
        tables = self.disk.tables() if self.disk else {}
        stored = self.run_step(None, self.server.contents)
        return stored | {f"the table {name}": tables[name] for name in tables}

    def state(self) -> Hashable:
        """Return something that is equal for two moments only if the world is the same at both."""
        return self.server.state(), repr(self.disk and self.disk.tables()), round(self.now, 6)
