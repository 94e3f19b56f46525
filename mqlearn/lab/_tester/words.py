"""Put commands and replies into a few words, the same ones on every run and both back ends."""

import functools
import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from mqlearn.lab._figures import chart

Commands = list[list[str]]  # one command, or a transaction from MULTI to EXEC

# Cached, because the runs repeat the same commands.
shorten = functools.lru_cache(1024)(chart.shorten)

_SCRIPTS = ("EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO")
_CLOCK_READINGS = ("TIME", "TTL", "PTTL")
_TIMESTAMP = re.compile(r"(?<![\w-])[12]\d{9}(\d{3}){0,3}(\.\d+)?(?![\w-])")
_RANDOM_ID = re.compile(r"\b\d{13}-\d+\b|(?<![0-9A-Za-z])[0-9a-f]{8,}(-[0-9a-f]{4,})*\b")


class Words:
    def __init__(self, jobs: tuple[str, ...]) -> None:
        self._patterns = {}
        for job in jobs:
            spellings = f"{re.escape(job)}|{re.escape(json.dumps(job)[1:-1])}"
            self._patterns[job] = re.compile(rf"(?<![^\W_])({spellings})(?![^\W_])")

    def jobs_in(self, value: Any) -> list[str]:
        """Return the jobs that are named anywhere inside `value`."""
        text = "\n".join(_leaves(value))
        return [job for job, pattern in self._patterns.items() if pattern.search(text)]

    def before(self, commands: Commands) -> str:
        return f"before {self._name(commands)}"

    def after(self, commands: Commands, reply: Any) -> str:
        if self.jobs_in(reply) or _is_nothing(reply):
            return f"after {_verb(commands)} returned {self.reply(commands, reply)}"
        return f"after {self._name(commands)}"

    def line(self, commands: Commands, reply: str) -> str:
        text = "; ".join(map(self._command, commands))
        return shorten(text, 100) + (f" -> {reply}" if reply else "")

    def reply(self, commands: Commands, reply: Any) -> str:
        if isinstance(reply, Exception):
            return "an error"
        if _is_nothing(reply):
            return "nothing"
        if isinstance(reply, list) or self.jobs_in(reply) or commands[0][0] in _CLOCK_READINGS:
            return ", ".join(self.jobs_in(reply))
        return self.word(str(reply))

    def statement(self, sql: str, parameters: Any) -> str:
        jobs = ", ".join(self.jobs_in(parameters))
        return "SQL " + shorten(" ".join(sql.split()), 60) + (f" with {jobs}" if jobs else "")

    def word(self, word: str, width: int = 28) -> str:
        if word in self._patterns:
            return shorten(word, width)
        steady = _RANDOM_ID.sub("<id>", _TIMESTAMP.sub("<time>", word))
        if len(steady) > width and (jobs := self.jobs_in(word)):
            return f"…{jobs[0]}…"
        return shorten(steady, width)

    def _command(self, words: list[str]) -> str:
        if words[0] in _SCRIPTS:
            return " ".join(["script", *map(self.word, words[3:])])
        return " ".join(map(self.word, words))

    def _name(self, commands: Commands) -> str:
        jobs = self.jobs_in([words[1:] for words in commands])
        return _verb(commands) + (f" of {', '.join(jobs)}" if jobs else "")


def _verb(commands: Commands) -> str:
    name = commands[0][0]
    if name in _SCRIPTS:
        return "the script"
    return "the transaction" if name == "MULTI" else name


def _is_nothing(reply: Any) -> bool:
    # "0-0" is the cursor that XAUTOCLAIM returns beside its entries.
    return not isinstance(reply, Exception) and set(_leaves(reply)) <= {"0-0"}


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, list | tuple | set):
        for item in value:
            yield from _leaves(item)
    elif value is not None:
        yield str(value)


def duration(seconds: float) -> str:
    if seconds >= 120 and seconds % 60 == 0:
        return f"{seconds / 60:,.0f} minutes"
    return f"{seconds:g} s"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
