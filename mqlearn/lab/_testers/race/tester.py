"""The three ways to run a race: in every order, in one order, or by hand."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from itertools import islice
from typing import Any, cast, get_args

from mqlearn._support.checks import check_count
from mqlearn._support.time_limit import TimeLimitExceeded
from mqlearn.lab._simulator.events import Fault
from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.under_test import self_test
from mqlearn.lab._testers.arguments import checked_times, taking_db_first
from mqlearn.lab._testers.problems import TRIES
from mqlearn.lab._testers.race.execution import Race
from mqlearn.lab._testers.race.explore import Exploration
from mqlearn.lab._testers.race.moves import FREEZE_MOVE, read_move
from mqlearn.lab._testers.race.replay import Replayer
from mqlearn.lab._testers.race.report import RaceReport, RaceRun

Function = Callable[..., object]
_MOST_ACTORS = 8
_MOST_MOVES = 100_000


def race_test(
    actors: Mapping[str, Function],
    *,
    setup: Function | None = None,
    expect: Function | None = None,
    faults: Iterable[str] = (),
    schema: str | None = None,
    downtime: float = 600,
    time_limit: float = 3,
    max_runs: int = 5000,
) -> RaceReport:
    """Run the actors' steps in every order that can matter, and report one that fails.

    An actor is a function of a Redis client. A step is one command, script, transaction or SQLite
    statement, or one use of a lock, an event or a queue. Each run has an empty fakeredis.
    `setup(r)` runs first, alone. `expect(r, results)` runs last, and fails the run by `assert` or
    by returning False; `results` holds what each actor returned, by name. A run also fails if an
    actor raises, or waits for ever.

    `faults` may list "crash", "freeze" and "lost-reply". Each is tried at every point, one in a
    run. A freeze moves the clock on by `downtime` seconds. `schema` is SQL that sets up a SQLite
    database, which is passed to each function that has a parameter named `db`. The code may run for
    `time_limit` seconds between steps. If `max_runs` runs are not enough, it is not `safe`.
    """
    race = _checked_race(actors, setup, expect, schema, downtime, time_limit)
    fault_kinds, max_runs = _checked_faults(faults), check_count("max_runs", max_runs)
    if trouble := self_test():
        return RaceReport(None, trouble, 0, fault_kinds, None)
    replayer = Replayer(race)
    for _ in range(TRIES):
        with replayer.fresh_world() as world:
            found = Exploration(race, world, fault_kinds, replayer.variables)
            found.run(max_runs)
        if not (found.bad_run and isinstance(found.bad_run.error, TimeLimitExceeded)):
            break
    replayer.facts = found.facts
    run = replayer.record(found.bad_run) if found.bad_run else None
    if run and run.failure:
        return RaceReport(run, None, found.tried, fault_kinds, None)
    needs_a_freeze = found.depends_on_time and "freeze" not in fault_kinds
    return RaceReport(
        None, found.problem, found.tried, fault_kinds, run, needs_a_freeze, found.hit_run_limit
    )


def race_replay(
    actors: Mapping[str, Function],
    order: Iterable[str],
    *,
    setup: Function | None = None,
    expect: Function | None = None,
    schema: str | None = None,
    downtime: float = 600,
    time_limit: float = 3,
) -> RaceRun:
    """Run the actors once, in `order`. When it runs out, they finish one after another.

    A move is an actor's name, for its next step, or a fault: "till crashes", "till moves and
    crashes", "till loses the reply" or "freeze". The other arguments are those of `race_test`.
    """
    race = _checked_race(actors, setup, expect, schema, downtime, time_limit)
    return Replayer(race).replay(_checked_order(order, race))


def race_game(
    actors: Mapping[str, Function],
    *,
    setup: Function | None = None,
    expect: Function | None = None,
    faults: Iterable[str] = (),
    schema: str | None = None,
    downtime: float = 600,
    time_limit: float = 3,
) -> Any:
    """Return a notebook widget in which you choose who moves next, and win by making a run fail.

    The arguments are those of `race_test`. The widget's `order` is the list of your moves so far.
    """
    from mqlearn.lab._testers.race.game import Game  # needs ipywidgets, from the `course` extra

    race = _checked_race(actors, setup, expect, schema, downtime, time_limit)
    return Game(Replayer(race), _checked_faults(faults))


def _checked_race(
    actors: Mapping[str, Function],
    setup: Function | None,
    expect: Function | None,
    schema: str | None,
    downtime: float,
    time_limit: float,
) -> Race:
    if not isinstance(actors, Mapping) or not all(isinstance(n, str) and n for n in actors):
        raise TypeError('actors must map names to functions, as in {"till": take, "office": take}')
    if not 1 <= len(actors) <= _MOST_ACTORS:
        raise ValueError(f"there must be 1 to {_MOST_ACTORS} actors, not {len(actors):,}")
    if FREEZE_MOVE in actors:
        raise ValueError(f"{FREEZE_MOVE!r} is a move in an order, so it cannot be an actor's name")
    for name, function in [*actors.items(), ("setup", setup), ("expect", expect)]:
        if inspect.isgeneratorfunction(function):
            raise TypeError(f"{name} must be a plain function: with `yield`, it would never run")
    has_db = schema is not None
    return Race(
        {name: taking_db_first(name, function, has_db) for name, function in actors.items()},
        None if setup is None else taking_db_first("setup", setup, has_db),
        None if expect is None else taking_db_first("expect", expect, has_db),
        schema,
        *checked_times(downtime, time_limit),
        alike=len(set(map(id, actors.values()))) == 1,
        one_way=Snapshot(actors.values()).one_way,
    )


def _checked_faults(faults: Iterable[str] | None) -> tuple[Fault, ...]:
    listed = [faults] if isinstance(faults, str) else faults or []
    if not isinstance(listed, Iterable):
        raise TypeError(f'faults must be a list, such as ["crash"], not {faults!r}')
    names = ["-".join(str(fault).lower().replace("_", " ").split()) for fault in islice(listed, 99)]
    for name in names:
        if name not in get_args(Fault):
            raise ValueError(f'faults may be "crash", "freeze" and "lost-reply", not {name!r}')
    return cast(tuple[Fault, ...], tuple(dict.fromkeys(names)))


def _checked_order(order: Iterable[str], race: Race) -> list[str]:
    if isinstance(order, str) or not isinstance(order, Iterable):
        raise TypeError(f"order must be a list of moves, such as {list(race.actors)}")
    as_typed = {name.lower(): name for name in race.actors}
    moves = []
    for move in islice(order, _MOST_MOVES + 1):
        tidy = " ".join(str(move).lower().split())
        name = max((name for name in as_typed if tidy.startswith(name)), key=len, default="")
        spellings = [str(move), as_typed.get(name, "") + tidy[len(name) :]]
        if not (known := [spelling for spelling in spellings if read_move(spelling, race.actors)]):
            name = next(iter(race.actors))
            raise ValueError(
                f"{move!r} is not a move. A move is one of {list(race.actors)}, or a fault: "
                f"'{name} crashes', '{name} loses the reply' or 'freeze'"
            )
        moves.append(known[0])
    if len(moves) > _MOST_MOVES:
        raise ValueError(f"an order may have at most {_MOST_MOVES:,} moves")
    return moves
