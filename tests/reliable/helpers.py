"""Ways to make time pass, workers die and replies vanish, on both back ends."""

import threading
from contextlib import contextmanager

import redis

from mqlearn import lab
from mqlearn.reliable._in_hand import JobsInHand

PREFIX = "mqlearn:1:default:"
PATIENCE = 60  # only a failing test waits this long


def wait_until(condition):
    lab.wait_until(condition, PATIENCE)


def pass_time(r, seconds, leases_only=False):
    """Nobody can move a real server's clock on, so move every stored time back instead."""
    shift = seconds * 1_000_000
    for timers in ["leases"] if leases_only else ["leases", "scheduled"]:
        if times := dict(r.zrange(PREFIX + timers, 0, -1, withscores=True)):
            r.zadd(PREFIX + timers, {name: int(at) - shift for name, at in times.items()})
    keys = [] if leases_only else r.keys(PREFIX + "job:*")
    records = {}
    for key, record in zip(keys, r.mget(keys) if keys else [], strict=True):
        if record and record.startswith("queued "):
            _, due, rest = record.split(" ", 2)
            records[key] = f"queued {int(due) - shift} {rest}"
    if records:
        r.mset(records)


def claim_and_die(broker, task, count=1, lease=10):
    """Claim jobs as a worker would, and then do nothing. Return what it would need to wake up."""
    hand = JobsInHand(broker, lease)
    return hand, hand.ack_and_claim([task], count).jobs


def lose_leases(r, broker, task, count, times, leases_only=False):
    for _ in range(times):
        _, jobs = claim_and_die(broker, task, count)
        assert len(jobs) == count
        pass_time(r, 11, leases_only)


def counts(broker):
    stats = broker.stats()
    return {s: stats[s] for s in ("scheduled", "ready", "running", "done", "dead") if stats[s]}


def places(r):
    """Read the keys themselves, and return (id, state) for each place that a job is in."""
    found = [(name.split(":")[1], "scheduled") for name in r.zrange(PREFIX + "scheduled", 0, -1)]
    for key in r.keys(PREFIX + "*"):
        kind, _, name = key.removeprefix(PREFIX).partition(":")
        if kind in ("ready", "suspects", "lease"):
            state = "running" if kind == "lease" else "ready"
            found += [(job, state) for job in r.lrange(key, 0, -1)]
        elif kind == "dead":
            found += [(job, "dead") for job in r.zrange(key, 0, -1)]
        elif kind == "job" and r.get(key).startswith("done "):
            found.append((name, "done"))
    return sorted(found)


class Gate:
    """A task that says when it has started, and then waits to be let through."""

    def __init__(self):
        self.entered = []
        self.open = threading.Event()

    def __call__(self, name=None):
        self.entered.append(name)
        assert self.open.wait(PATIENCE)
        return name

    def wait_for(self, count=1):
        wait_until(lambda: len(self.entered) >= count)


@contextmanager
def in_thread(function):
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    yield thread
    thread.join(PATIENCE)
    assert not thread.is_alive()


class Wire:
    """Watches the commands that a broker sends, and can lose a script's reply."""

    def __init__(self, r, monkeypatch):
        self.sent = []  # (thread, words)
        self.replies_to_drop = 0
        kind = r.connection_pool.connection_class
        send, read = kind.send_command, kind.read_response

        def send_command(connection, *words, **options):
            self.sent.append((threading.current_thread(), words))
            send(connection, *words, **options)
            if words[0] in ("EVAL", "EVALSHA"):  # a WAIT may follow before the reply is read
                connection.sent_script = True

        def read_response(connection, *args, **options):
            sent_script = vars(connection).pop("sent_script", False)
            reply = read(connection, *args, **options)
            if self.replies_to_drop and sent_script:
                self.replies_to_drop -= 1
                connection.disconnect()
                raise redis.ConnectionError("the reply was lost")
            return reply

        monkeypatch.setattr(kind, "send_command", send_command)
        monkeypatch.setattr(kind, "read_response", read_response)

    def named(self, *names):
        return [words for _, words in self.sent if words[0] in names]
