"""Skipping orders must never hide an outcome: the search finds just what brute force finds."""

import os
from itertools import product

import fakeredis
import pytest

from mqlearn.lab import race_test
from mqlearn.lab._tester.machine.events import Point
from mqlearn.lab._tester.machine.machine import Plan, freeze_in
from mqlearn.lab._tester.machine.memory import Memory
from mqlearn.lab._tester.machine.world import new_world, under_test
from mqlearn.lab._tester.race.explore import Exploration
from mqlearn.lab._tester.race.heat import Heat
from mqlearn.lab._tester.race.tester import _checked_race
from tests.thorough import with_a_sample

from . import random_actors
from .random_actors import as_actors, random_programs

TIMES_AS_MANY = int(os.environ.get("MQLEARN_SEEDS", 1))
READ = {
    "string": lambda r, key: r.get(key),
    "list": lambda r, key: r.lrange(key, 0, -1),
    "set": lambda r, key: sorted(r.smembers(key)),
    "zset": lambda r, key: r.zrange(key, 0, -1),
    "hash": lambda r, key: sorted(r.hgetall(key).items()),
    "stream": lambda r, key: [fields for _, fields in r.xrange(key)],
}


def fill(r):
    r.set("x", "1")
    r.lpush("p", "1")


def outcome(r, results):
    keys = sorted(set(r.keys("*")) - {"began"})
    stored = [(key, READ[r.type(key)](r, key), r.ttl(key) > 0) for key in keys]
    return repr((sorted(results.items()), stored))


# Brute force that shares no code with the tester.


def outcomes_of_every_order(programs):
    r = fakeredis.FakeRedis(server=fakeredis.FakeServer(), decode_responses=True, protocol=2)
    found, beginnings, orders = set(), [[]], 0
    while beginnings:
        order, orders = beginnings.pop(), orders + 1
        r.flushall()
        fill(r)
        running, results = {name: steps(r) for name, steps in programs.items()}, {}
        for steps in running.values():
            next(steps)
        moves = 0
        while running:
            if moves == len(order):
                first, *others = running
                beginnings += [[*order, other] for other in others]
                order.append(first)
            name, moves = order[moves], moves + 1
            try:
                next(running[name])
            except StopIteration as end:
                results[name] = end.value
                del running[name]
        found.add(outcome(r, results))
    return found, orders


def outcomes_of_the_race_test(programs):
    found = set()
    report = race_test(
        as_actors(programs), setup=fill, expect=lambda r, results: found.add(outcome(r, results))
    )
    assert report.safe, report
    return found, report.tried


@pytest.mark.parametrize("batch", with_a_sample(range(4 * TIMES_AS_MANY), always=[0]))
def test_commands_scripts_and_transactions(batch):
    runs = orders = racy = 0
    for seed in range(30 * batch, 30 * (batch + 1)):
        shapes = [(3, 3), (2, 4), (2, 2, 1), (1, 1, 1, 1)]
        programs = random_programs(seed, random_actors.plain_commands, shapes)
        expected, every_order = outcomes_of_every_order(programs)
        found, tried = outcomes_of_the_race_test(programs)
        assert found == expected, f"seed {seed}"
        runs, orders, racy = runs + tried, orders + every_order, racy + (len(found) > 1)
    assert racy > 15, "the programs must race, or this proves little"
    assert runs < orders / 2, "the search must skip, or this proves nothing"


# Waits, clocks and faults exist only in the machine, so here brute force drives the machine.


class EveryChoice(Plan):
    def __init__(self, faults, downtime, order, beginnings):
        super().__init__(faults, downtime)
        self.order, self.beginnings, self.moves = order, beginnings, 0

    def choose(self, movable, era, unfinished):
        if self.moves == len(self.order):
            self.beginnings += [[*self.order, other] for other in movable[1:]]
            self.order.append(movable[0])
        self.moves += 1
        return self.order[self.moves - 1]


def every_heat(race, world, faults):
    beginnings = [[]]
    while beginnings:
        plan = EveryChoice(faults, race.downtime, beginnings.pop(), beginnings)
        yield Heat(race, world, plan, set(), may_freeze="freeze" in faults.values()).run()


def every_fault(kind, heats):
    if kind == "freeze":
        eras = max(heat.machine.stage.era for heat in heats) + 1
        return [{freeze_in(era): kind} for era in range(eras)]
    steps = {
        (actor.number, step)
        for heat in heats
        for actor in heat.actors.values()
        for step in range(actor.steps_taken.total() + 1)
    }
    return [{Point(*step, side): kind} for step, side in product(steps, ["before", "after"])]


def compare_on_the_machine(programs, fault, schema=None):
    stored = []

    def setup(r):
        fill(r)
        r.set("began", r.time()[0])

    def expect(r, results, db=None):
        rows = db and db.execute("SELECT * FROM rows ORDER BY who").fetchall()
        stored.append((outcome(r, results), repr(rows)))

    def ending(heat):
        assert not heat.problem
        return stored.pop() if stored else (repr(sorted(heat.results.items())), heat.failure)

    race = _checked_race(as_actors(programs, bool(schema)), setup, expect, schema, 10, 30)
    with under_test(race.functions), new_world(schema, exact=True) as world:
        heats = {heat: ending(heat) for heat in every_heat(race, world, {})}
        expected = set(heats.values())
        for faults in every_fault(fault, heats) if fault else []:
            expected |= {ending(heat) for heat in every_heat(race, world, faults)}
        search = Exploration(race, world, [fault] if fault else [], Memory(race.actors.values()))
        return {ending(heat) for heat in search.heats() if heat}, expected


@pytest.mark.parametrize("batch", range(TIMES_AS_MANY))
@pytest.mark.parametrize(
    ("menu", "fault", "shapes", "seeds"),
    [
        (random_actors.waiting_commands, None, [(2, 2), (3, 2), (2, 1, 1)], 40),
        (random_actors.waiting_commands, "crash", [(2, 1), (2, 2)], 10),
        (random_actors.waiting_commands, "freeze", [(2, 1), (2, 2)], 10),
        (random_actors.plain_commands, "lost-reply", [(2, 1), (2, 2)], 10),
        (random_actors.sql_statements, None, [(2, 1), (2, 2), (1, 1, 1)], 12),
        (random_actors.sql_statements, "crash", [(1, 1), (2, 1)], 4),
    ],
)
def test_waits_clocks_databases_and_faults(menu, fault, shapes, seeds, batch):
    schema = random_actors.SCHEMA if menu is random_actors.sql_statements else None
    racy = 0
    for seed in range(seeds * batch, seeds * (batch + 1)):
        found, expected = compare_on_the_machine(random_programs(seed, menu, shapes), fault, schema)
        assert found == expected, f"seed {seed}"
        racy += len(found) > 1
    assert racy, "the programs must race, or this proves little"
