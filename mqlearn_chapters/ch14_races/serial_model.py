"""Hold an answer to a model: however calls overlap, they must end as if they had taken turns."""

import copy
import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from mqlearn.connection import RedisClient
from mqlearn.exercises import Run
from mqlearn.exercises.kit import expect_no_race, fail_with, listed
from mqlearn.lab._testers.race.tester import race_replay

Keys = dict[str, Any]  # None stands for a key that is missing
Call = tuple[Any, ...]  # the arguments after `r`
Replies = dict[str, list[bool]]  # by clerk, one for each call
_TURNS_IN_A_RUSH = 100


@dataclass(frozen=True)
class SerialModel:
    """`model(keys, *call)` does to a dict what `answer(r, *call)` should do to Redis.

    Both return whether they did anything. A missing key is as good as one that holds `blank`.
    """

    run: Run
    answer: Callable[..., object]
    model: Callable[..., bool]
    blank: object = None

    def expect_alone(self, start: Keys, *calls: Call) -> None:
        """Make the calls one after another, and look at the keys after each."""
        keys = self._filled(start)
        for n, call in enumerate(calls):
            scene = f"With {_told(keys)} in Redis, it was called with {_arguments(call)}."
            reply = self.model(keys, *call)
            expect_no_race(
                self.run,
                {"till": partial(self._call, call)},
                scene,
                setup=partial(self._prepare, start, calls[:n]),
                expect=partial(self._require, keys, reply),
            )

    def expect_in_a_rush(self, start: Keys, call: Call) -> None:
        """Others can cut in on a second try too, and on a twentieth."""

        def rush(r: RedisClient) -> None:
            for _ in range(_TURNS_IN_A_RUSH):
                r.incrby(next(iter(start)), 0)

        keys = self._filled(start)
        expect_in_turns(
            self.run,
            {"till": partial(self._call, call), "other clerks": rush},
            _TURNS_IN_A_RUSH,
            f"With {_told(keys)} in Redis, it was called with {_arguments(call)}, in a rush that "
            "lasted a while and changed no count.",
            setup=partial(self._prepare, start, ()),
            expect=partial(self._require, keys, self.model(keys, *call)),
        )

    def expect_together(
        self, start: Keys, till: Call, *office: Call, faults: Sequence[str] = ()
    ) -> None:
        """Let the till make its call and the office its own, in every order of their steps."""
        calls = {"till": [till], "office": list(office)}

        def clerk(name: str, r: RedisClient) -> object:
            replies = [self._call(call, r) for call in calls[name]]
            return replies if len(replies) > 1 else replies[0]

        def as_if_in_turn(r: RedisClient, results: dict[str, Any]) -> None:
            replies = {
                name: [bool(one) for one in (reply if len(calls[name]) > 1 else [reply])]
                for name, reply in results.items()
            }
            found, possible = self._read(r, start), self._outcomes(start, calls, results)
            ends = [
                f"the {name} returned {results[name]!r}" if name in results else f"the {name} died"
                for name in calls
            ]
            assert (replies, found) in possible, (
                f"{' and '.join(ends)}, leaving {_told(found)}. {_instead(replies, possible)}"
            )

        expect_no_race(
            self.run,
            {name: partial(clerk, name) for name in calls},
            f"With {_told(self._filled(start))} in Redis, the till called it with "
            f"{_arguments(till)} and the office with {' and then '.join(map(_arguments, office))}.",
            setup=partial(self._prepare, start, ()),
            expect=as_if_in_turn,
            faults=faults,
        )

    def _outcomes(
        self, start: Keys, calls: Mapping[str, list[Call]], survivors: Collection[str]
    ) -> list[tuple[Replies, Keys]]:
        """A call that crashed may have happened or not, but not by halves."""
        outcomes = []
        for callers in (survivors, calls):
            for turns in itertools.permutations(name for name in callers for _ in calls[name]):
                keys = self._filled(start)
                replies: Replies = {name: [] for name in calls}
                for name in turns:
                    replies[name].append(self.model(keys, *calls[name][len(replies[name])]))
                outcomes.append(({name: replies[name] for name in survivors}, _as_text(keys)))
        return outcomes

    def _prepare(self, start: Keys, earlier: Sequence[Call], r: RedisClient) -> None:
        for key, value in start.items():
            if value is not None:
                r.set(key, value)
        for call in earlier:
            self._call(call, r)

    def _require(self, keys: Keys, wanted: bool, r: RedisClient, results: Keys) -> None:
        found, reply = self._read(r, keys), results["till"]
        assert found == _as_text(keys), f"it left {_told(found)}, and should leave {_told(keys)}."
        assert reply is not None and bool(reply) == wanted, (
            f"it returned {reply!r}, and should return {wanted}."
        )
        expiring = [key for key in keys if r.ttl(key) >= 0]
        assert not expiring, f"now {listed(expiring)} will expire."

    def _call(self, call: Call, r: RedisClient) -> object:
        return self.answer(r, *copy.deepcopy(call))  # an answer may change what it is given

    def _filled(self, keys: Keys) -> Keys:
        return {key: self.blank if value is None else value for key, value in keys.items()}

    def _read(self, r: RedisClient, names: Keys) -> Keys:
        return _as_text(self._filled({key: r.get(key) for key in names}))


def _instead(replies: Replies, possible: list[tuple[Replies, Keys]]) -> str:
    """Say what whole calls, one after the other, would have done."""
    if endings := sorted({_told(keys) for fitting, keys in possible if fitting == replies}):
        return f"That should be {'; or '.join(endings)}."
    counts = {sum(map(sum, fitting.values())) for fitting, _ in possible}
    if sum(map(sum, replies.values())) > max(counts):
        return f"No more than {max(counts)} of the calls can succeed."
    return "A call was refused that should have succeeded."


def _as_text(keys: Keys) -> Keys:
    return {key: None if value is None else str(value) for key, value in keys.items()}


def _told(keys: Keys) -> str:
    return listed(f"`{key}` = {value}" for key, value in keys.items() if value is not None)


def _arguments(call: Call) -> str:
    return f"`{', '.join(map(repr, call))}`"


def expect_in_turns(
    run: Run, actors: Mapping[str, Callable[..., object]], turns: int, scene: str, **options: Any
) -> None:
    """Like `expect_no_race`, for one long order: the actors take a step each, again and again."""
    played = race_replay(actors, [*actors] * turns, **options)
    if played.problem:  # one of them finished early
        played = race_replay(actors, played.order, **options)
    if played.problem or played.failure:
        fail_with(run, played, scene)
