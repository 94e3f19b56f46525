"""Small random programs with threads, for comparing the search with brute force.

A program is data: for each actor a list of instructions, one of which may start a thread. So the
brute force here can follow it with a model of its own, which shares no code with the simulator.
"""

import asyncio
import queue
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor, as_completed

import redis.asyncio

from mqlearn.lab._simulator.snapshot import Snapshot
from mqlearn.lab._simulator.under_test import simulation
from mqlearn.lab._testers.race.explore import Exploration
from mqlearn.lab._testers.race.tester import _checked_race


def random_program(seed):
    dice = random.Random(seed)

    def block():
        key, (lock, other) = dice.choice("xy"), dice.sample("ab", 2)
        add_one = [("get", key), ("set", key)]
        return dice.choice(
            [
                add_one,
                [("incr", key)],
                [("acquire", lock), *add_one, ("release", lock)],
                [("acquire", lock), ("acquire", other), ("release", other), ("release", lock)],
                [("acquire", lock), ("release", lock)],
                [("locked", lock)],
                [("signal", None)],
                [("signal", None), ("clear", None)],
                [("wait", None), ("incr", key)],
                [("is_set", None)],
                [("put", None)],
                [("put", None), ("take", None)],
                [("read variable", None), ("write variable", None)],
                # Here only a reply that is on its way comes between a command and the variable.
                [("incr", key), ("write variable", "at once")],
                [("incr", key), ("read variable", "at once")],
            ]
        )

    def actor():
        if dice.random() < 0.4:
            return [*block(), *block()]
        joins = [("join", None)] * (dice.random() < 0.7)
        return [("start", tuple(block())), *block(), *joins, *block() * (dice.random() < 0.3)]

    return {"till": actor(), "office": actor()}


def outcomes_by_brute_force(program):
    """A state is the shared things, and for each thread its instructions to come and its notes."""
    found, seen = set(), set()
    shared = {"x": 0, "y": 0, "a": False, "b": False, "event": False, "queue": (), "variable": 0}
    states = [(shared, {name: (tuple(code), ()) for name, code in program.items()})]
    while states:
        shared, threads = states.pop()
        if (key := repr((shared, sorted(threads.items())))) in seen:
            continue
        seen.add(key)
        following = [_move(dict(shared), dict(threads), name) for name in threads]
        states += filter(None, following)
        if any(code for code, _ in threads.values()):
            found |= set() if any(following) else {"stuck"}
        else:
            notes = sorted((name, list(notes)) for name, (_, notes) in threads.items())
            found.add(repr((notes, shared["x"], shared["y"], shared["variable"])))
    return found


def _move(shared, threads, name):
    code, notes = threads[name]
    if not code:
        return None
    (verb, what), last = code[0], notes[-1] if notes else 0
    must_wait = {
        "acquire": lambda: shared[what],
        "wait": lambda: not shared["event"],
        "take": lambda: not shared["queue"],
        "join": lambda: threads[f"{name}/1"][0],
    }
    if must_wait.get(verb, bool)():
        return None
    match verb:
        case "get" | "locked":
            notes += (shared[what],)
        case "set":
            shared[what] = last + 1
        case "incr":
            shared[what] += 1
            notes += (shared[what],)
        case "acquire" | "release":
            shared[what] = verb == "acquire"
        case "signal" | "clear":
            shared["event"] = verb == "signal"
        case "is_set":
            notes += (shared["event"],)
        case "put":
            shared["queue"] += (name,)
        case "take":
            notes, shared["queue"] = (*notes, shared["queue"][0]), shared["queue"][1:]
        case "read variable":
            notes += (shared["variable"],)
        case "write variable":
            shared["variable"] = last + 1
        case "start":
            threads[f"{name}/1"] = what, ()
    threads[name] = code[1:], notes
    return shared, threads


def outcomes_of_the_search(program):
    locks, event, inbox = (
        {name: threading.Lock() for name in "ab"},
        threading.Event(),
        queue.Queue(),
    )
    state = {"variable": 0}

    def follow(r, name, code):
        notes = []
        for verb, what in code:
            match verb:
                case "get":
                    notes.append(int(r.get(what) or 0))
                case "set":
                    r.set(what, notes[-1] + 1)
                case "incr":
                    notes.append(r.incr(what))
                case "acquire" | "release":
                    getattr(locks[what], verb)()
                case "locked":
                    notes.append(locks[what].locked())
                case "signal":
                    event.set()
                case "clear" | "wait":
                    getattr(event, verb)()
                case "is_set":
                    notes.append(event.is_set())
                case "put":
                    inbox.put(name)
                case "take":
                    notes.append(inbox.get())
                case "read variable":
                    what or r.ping()
                    notes.append(state["variable"])
                case "write variable":
                    what or r.ping()
                    state["variable"] = notes[-1] + 1
                case "start":
                    r.ping()
                    (child := threading.Thread(target=follow, args=[r, f"{name}/1", what])).start()
                case "join":
                    child.join()
        r.set(f"notes:{name}", repr(notes))

    found = set()

    def expect(r, results):
        notes = sorted((key[6:], eval(r.get(key))) for key in r.keys("notes:*"))
        found.add(repr((notes, int(r.get("x") or 0), int(r.get("y") or 0), state["variable"])))

    actors = {name: lambda r, name=name: follow(r, name, program[name]) for name in program}
    race = _checked_race(actors, None, expect, None, 10, 30)
    with simulation(race.functions) as world:
        for execution in Exploration(race, world, [], Snapshot(actors.values())).executions():
            assert not (execution and execution.problem)
            if execution and execution.failure:
                assert "waits for ever" in execution.failure
                found.add("stuck")
    return found


# These need the simulator's clock or its stand-ins, so the brute force has to drive the machine.


def random_actors(seed):
    dice = random.Random(seed)
    lock, event, tickets = threading.Lock(), threading.Event(), threading.Semaphore(0)
    changed = threading.Condition()

    def in_a_daemon(r):
        threading.Thread(target=r.incr, args=["x"], daemon=True).start()
        return r.get("x")

    def in_a_pool(r):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(r.incr, "x").result()

    def first_to_finish(r):
        pool = ThreadPoolExecutor(2)
        return next(as_completed([pool.submit(r.incr, "x")])).result()

    def with_a_timer(r):
        (timer := threading.Timer(2, r.incr, ["x"])).start()
        return r.brpop("q", 2), timer.cancel()

    def with_a_timer_and_a_sleep(r):
        (timer := threading.Timer(2, r.incr, ["y"])).start()
        time.sleep(2)
        timer.cancel()

    def in_two_tasks(r):
        async def main():
            client = redis.asyncio.Redis(port=1)
            return await asyncio.gather(client.incr("x"), client.incr("x"))

        return asyncio.run(main())

    def notify(r):
        with changed:
            changed.notify()

    def be_notified(r):
        with changed:
            return changed.wait(2)

    def hold(r):
        with lock:
            time.sleep(3)

    menu = [
        *[
            in_a_daemon,
            in_a_pool,
            first_to_finish,
            with_a_timer,
            with_a_timer_and_a_sleep,
            in_two_tasks,
        ],
        *[notify, be_notified, hold],
        lambda r: lock.acquire(timeout=2) and (lock.release() or "got it"),
        lambda r: (event.wait(2), r.incr("x")),
        lambda r: (r.incr("x"), event.set()),
        lambda r: tickets.acquire(timeout=2),
        lambda r: (tickets.release(), r.lpush("q", 1)),
        lambda r: r.incr("x"),
    ]
    pairs = [(notify, be_notified), (hold, menu[9]), (menu[10], menu[11]), (menu[12], menu[13])]
    chosen = (
        dice.choice(pairs) if dice.random() < 0.3 else (dice.choice(menu), dice.choice(menu[6:]))
    )
    return dict(zip(["till", "office"], chosen, strict=True))
