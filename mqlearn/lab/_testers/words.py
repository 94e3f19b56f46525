"""Put steps into a few words, the same ones on every run."""

import functools
import json
import re
import sqlite3
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from mqlearn._support import text
from mqlearn.lab._simulator.events import (
    Command,
    Commands,
    Event,
    Handle,
    Listen,
    Note,
    ReadClock,
    Side,
    Sleep,
    Start,
    Statement,
    Step,
    Sync,
)

# Cached, because the runs repeat the same commands.
shorten = functools.lru_cache(1024)(text.shorten)

_MOST_VALUES = 4
_A_DAY = 24 * 3600
_SQL_COMMENT = re.compile(r"^(\s*(--.*|/\*[^*]*\*/))+")
_SCRIPTS = ("EVAL", "EVALSHA", "EVAL_RO", "EVALSHA_RO")
_NUMBER = re.compile(r"[-\d.]*")
_CLOCK_READINGS = ("TIME", "TTL", "PTTL")
_TIMESTAMP = re.compile(
    r"(?<![\w-])[12]\d{9}(\d{3}){0,3}(\.\d+)?(?![\w-])|\d{4}-\d\d-\d\dT[\d:.]{8,}(Z|\+00:00)?"
)
_NOT_TEXT = re.compile("[\udc80-\udcff].*[\0-\10]", re.DOTALL)  # pickled or compressed
_RANDOM_ID = re.compile(r"\b\d{13}-\d+\b|(?<![0-9A-Za-z])[0-9a-f]{8,}(-[0-9a-f]{4,})*\b")


class Words:
    """Where there are `jobs` to follow, a reply is cut down to the jobs in it.

    With `number_ids`, random ids are numbered as they turn up, so that they can be told apart.
    """

    def __init__(self, jobs: tuple[str, ...] = (), number_ids: bool = False) -> None:
        self._ids: dict[str, int] | None = {} if number_ids else None
        self._patterns = {}
        for job in jobs:
            spellings = f"{re.escape(job)}|{re.escape(json.dumps(job)[1:-1])}"
            self._patterns[job] = re.compile(rf"(?<![^\W_])({spellings})(?![^\W_])")

    def jobs_in(self, value: Any) -> list[str]:
        """Return the jobs that are named anywhere inside `value`."""
        text = "\n".join(leaves(value))
        return [job for job, pattern in self._patterns.items() if pattern.search(text)]

    def jobs_taken(self, event: Event) -> list[str]:
        """Return the jobs in a command's reply. With none to follow, that is any text but a key."""
        reply = getattr(event.what, "reply", None)
        if self._patterns:
            return self.jobs_in(reply)
        texts = (text for text in leaves(reply) if text != "OK" and not _NUMBER.fullmatch(text))
        keys = event.footprint.reads
        return [self.word(t) for t in texts if t.encode(errors="surrogateescape") not in keys]

    def point(self, side: Side, step: Step) -> str:
        """Name a crash point, such as "after RPOP returned order-1"."""
        match step:
            case Command(commands, reply):
                if side == "after" and (self.jobs_in(reply) or is_nothing(reply)):
                    return f"after {_verb(commands)} returned {self._reply(commands, reply)}"
                return f"{side} {self._name(commands)}"
            case Statement(committed=committed) if committed or side == "before":
                return f"{side} the SQLite commit"
            case Handle(job, finished):
                return f"{'after' if finished else 'before'} the handler ran {job}"
        return f"{side} {self.intent(step)}"

    def intent(self, step: Step, width: int = 100) -> str:
        """Say what a step is, without its outcome."""
        match step:
            case Command(commands):
                return shorten("; ".join(map(self._command, commands)), width)
            case Statement(sql, parameters):
                values = self.jobs_in(parameters) if self._patterns else self._values(parameters)
                text = shorten(" ".join(_SQL_COMMENT.sub("", sql).split()), 60)
                return f"SQL {text}" + (f" with {', '.join(values)}" if values else "")
            case Handle(job, finished):
                return f"the end of handle({job})" if finished else f"handle({job})"
            case Listen():
                return "get a message"
            case Sleep(seconds):
                return f"sleep {duration(seconds)}"
            case ReadClock():
                return "look at the clock"
            case Start(late):
                return f"start, after {duration(late)}" if late else "start"
            case Note(text) | Sync(text):
                return text

    def line(self, step: Step, width: int = 100) -> str:
        """Say what a step was, and what came of it."""
        outcome = ""
        match step:
            case Command(commands, reply):
                outcome = self._reply(commands, reply)
            case Listen(message):
                outcome = " ".join(self._values(message)) or "nothing"
            case Sync():
                outcome = step.outcome
            case Sleep(cut_short=True):
                outcome = "no time passes here"
            case Statement(outcome=Exception() as error):
                outcome = type(error).__name__
            case Statement(outcome=0):
                outcome = "no row changed"
            case Statement(outcome=list() as rows) if not self._patterns:
                outcome = ", ".join(self._values(rows)) or "nothing"
        return self.intent(step, width) + (f" -> {outcome}" if outcome else "")

    def quote(self, value: object, width: int = 200) -> str:
        return self.word(shorten(repr(value), width), width)

    def word(self, word: str, width: int = 28) -> str:
        if word in self._patterns:
            return shorten(word, width)
        steady = _RANDOM_ID.sub(self._id, without_times(word))
        if len(steady) > width and (jobs := self.jobs_in(word)):
            return f"…{jobs[0]}…"
        return "<bytes>" if _NOT_TEXT.search(steady) else shorten(steady, width)

    def _id(self, found: re.Match[str]) -> str:
        if self._ids is None:
            return "<id>"
        return f"<id-{self._ids.setdefault(found[0], len(self._ids) + 1)}>"

    def _reply(self, commands: Commands, reply: Any) -> str:
        if isinstance(reply, Exception):
            return "an error"
        if reply is None and commands[0][0] == "MULTI" and not self._patterns:
            return "refused"  # a key that it watched has been written
        if is_nothing(reply):
            return "nothing"
        if not self._patterns:
            return ", ".join(self._values(reply))
        if isinstance(reply, list) or self.jobs_in(reply) or commands[0][0] in _CLOCK_READINGS:
            return ", ".join(self.jobs_in(reply))
        return self.word(str(reply))

    def _values(self, value: Any) -> list[str]:
        values = [self.word(leaf) for leaf in islice(leaves(value), _MOST_VALUES + 1)]
        return values if len(values) <= _MOST_VALUES else [*values[:_MOST_VALUES], "…"]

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


def is_nothing(reply: Any) -> bool:
    # "0-0" is the cursor that XAUTOCLAIM returns beside its entries.
    return not isinstance(reply, Exception) and set(leaves(reply)) <= {"0-0"}


def without_times(text: str) -> str:
    return _TIMESTAMP.sub("<time>", text)


def leaves(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = list(value.items())
    if isinstance(value, list | tuple | set | sqlite3.Row):
        for item in value:
            yield from leaves(item)
    elif value is not None:
        yield str(value)


def duration(seconds: float) -> str:
    if seconds > 7 * _A_DAY:
        return f"{seconds / _A_DAY:,.0f} days"
    if seconds >= 120 and seconds % 60 == 0:
        return f"{seconds / 60:,.0f} minutes"
    return f"{seconds:g} s"
