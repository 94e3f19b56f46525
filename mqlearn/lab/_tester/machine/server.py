"""The Redis under test: empty it, age it, run a command on it, and list what it holds."""

import hashlib
from typing import Any

from mqlearn.connection import RedisClient, fake_server
from mqlearn.lab._tester.machine.clock import Clock
from mqlearn.lab._tester.machine.stand_ins import fakeredis_on
from mqlearn.lab._tester.machine.watcher import Watcher

_BLOCKING_POPS = {"BLPOP", "BRPOP", "BRPOPLPUSH", "BLMOVE", "BZPOPMIN", "BZPOPMAX"}
_READ_ALL = {
    "string": ["GET"],
    "list": ["LRANGE", "0", "-1"],
    "set": ["SMEMBERS"],
    "zset": ["ZRANGE", "0", "-1"],
    "hash": ["HGETALL"],
    "stream": ["XRANGE", "-", "+"],
}
# Goes in front of a script, on one line so that the line numbers in its errors stay right.
_SHIFT_TIME_IN_LUA = (
    "local function shifted(call) return function(name, ...) local reply = call(name, ...) "
    "if string.upper(name) ~= 'TIME' then return reply end "
    "local us = reply[1] * 1e6 + reply[2] + %d "
    "return {string.format('%%d', us / 1e6), string.format('%%d', us %% 1e6)} end end "
    "local redis = setmetatable("
    "{call = shifted(redis.call), pcall = shifted(redis.pcall)}, {__index = redis}) "
)


class Server:
    """fakeredis reads the stand-in clock. A real one cannot, so we move its stored times."""

    def __init__(self, r: RedisClient, clock: Clock, watcher: Watcher | None) -> None:
        self.r = r
        self._clock, self._watcher = clock, watcher
        self.scripts: dict[str, str] = {}  # by SHA-1; like Redis's own cache, it outlives a flush
        self.spare_connections: list[Any] = []  # the pool checks each one that it lends: too slow
        self._real = fake_server(r) is None

    def reset(self) -> None:
        if self._watcher:
            self._watcher.empty_redis()
        else:
            self.r.flushall()

    def lend_connection(self) -> Any:
        try:
            return self.spare_connections.pop()
        except IndexError:
            return self.r.connection_pool.get_connection()

    def return_connections(self) -> None:
        while self.spare_connections:
            self.r.connection_pool.release(self.spare_connections.pop())

    def age(self, seconds: float) -> None:
        if not self._real:
            return
        milliseconds = round(seconds * 1000)
        for key in self.r.keys("*"):
            if self.r.type(key) == "stream":
                self._age_pending_entries(key, milliseconds)
            if (left := self.r.pttl(key)) >= 0:
                self.r.pexpire(key, left - milliseconds)

    def _age_pending_entries(self, stream: str, milliseconds: int) -> None:
        for group in (info["name"] for info in self.r.xinfo_groups(stream)):
            for entry in self.r.xpending_range(stream, group, "-", "+", 1000):
                idle = entry["time_since_delivered"] + milliseconds
                ids = [entry["message_id"]]
                self.r.xclaim(stream, group, entry["consumer"], 0, ids, idle=idle, justid=True)

    def run(self, connection: Any, words: list[str], **read_options: Any) -> Any:
        """Run one command on the moved clock, and return its reply."""
        ahead = round(self._clock.ahead * 1_000_000) if self._real else 0
        if words[0] == "EVALSHA" and words[1] in self.scripts:
            words = ["EVAL", self.scripts[words[1]], *words[2:]]
        elif words[0] == "EVAL":
            self.scripts[sha1_of(words[1])] = words[1]
        elif words[:2] == ["SCRIPT", "LOAD"]:
            self.scripts[sha1_of(words[2])] = words[2]
        if ahead and words[0] == "EVAL":
            words = ["EVAL", _with_time_shifted(words[1], ahead), *words[2:]]
        self.send(connection, words)
        reply = connection.read_response(**read_options)
        if ahead and words[0] == "TIME" and reply != "QUEUED":
            now = int(reply[0]) * 1_000_000 + int(reply[1]) + ahead
            return [str(part) for part in divmod(now, 1_000_000)]
        return reply

    def send(self, connection: Any, words: list[str]) -> None:
        with fakeredis_on(self._clock):  # fakeredis runs the command at once, in this thread
            if self._watcher:
                self._watcher.send(connection, words)
            else:
                connection.send_command(*words)

    def with_last_ids(self, connection: Any, words: list[str]) -> list[str]:
        """XREAD's "$" means "after what is there now", however often we have to ask again."""
        if words[0] != "XREAD" or "$" not in words:
            return words
        first_key = [word.upper() for word in words].index("STREAMS") + 1
        streams = (len(words) - first_key) // 2
        words = words.copy()
        for at in range(first_key + streams, len(words)):
            if words[at] == "$":
                newest = ["XREVRANGE", words[at - streams], "+", "-", "COUNT", "1"]
                entries = self.run(connection, newest)
                words[at] = entries[0][0] if entries else "0-0"
        return words

    def run_without_blocking(self, connection: Any, words: list[str]) -> Any:
        """Try a blocking command once. The waiting is left to the machine."""
        if words[0].startswith("XREAD"):
            at = _block_option(words)
            return self.run(connection, words[:at] + words[at + 2 :])
        # Inside a transaction, no command blocks.
        self.run(connection, ["MULTI"])
        try:
            self.run(connection, words)
        finally:
            (reply,) = self.run(connection, ["EXEC"])
        if isinstance(reply, Exception):
            raise reply
        return reply

    def contents(self) -> dict[str, Any]:
        """Return all that is stored, by place, such as "the list orders"."""
        found = {}
        connection = self.r.connection_pool.get_connection()
        try:
            for key in sorted(self.run(connection, ["KEYS", "*"])):
                kind = self.run(connection, ["TYPE", key])
                name, *options = _READ_ALL.get(kind, ["TYPE"])
                noun = {"zset": "sorted set", "string": "key"}.get(kind, kind)
                found[f"the {noun} {key}"] = [key, self.run(connection, [name, key, *options])]
        finally:
            self.r.connection_pool.release(connection)
        return found


def sha1_of(source: str) -> str:
    return hashlib.sha1(source.encode(errors="surrogateescape"), usedforsecurity=False).hexdigest()


def _with_time_shifted(source: str, microseconds: int) -> str:
    flags = source[: source.find("\n") + 1] if source.startswith("#!") else ""  # must stay first
    return flags + _SHIFT_TIME_IN_LUA % microseconds + source.removeprefix(flags)


def blocking_timeout(words: list[str]) -> float | None:
    """Return how long a command may block, where 0 is for ever, or None if it does not block."""
    try:
        if words[0] in _BLOCKING_POPS:
            return float(words[-1])
        if words[0] in ("BLMPOP", "BZMPOP"):
            return float(words[1])
        if words[0].startswith("XREAD"):
            return float(words[_block_option(words) + 1]) / 1000
    except (ValueError, IndexError):
        pass  # it has no BLOCK, or is malformed and Redis will say so
    return None


def _block_option(words: list[str]) -> int:
    upper = [word.upper() for word in words]
    return upper.index("BLOCK", 4 if words[0] == "XREADGROUP" else 1, upper.index("STREAMS"))
