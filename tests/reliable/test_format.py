"""Version 1 of the stored format. Never change format-1.json: people's servers hold such data."""

import json
import re
from importlib.resources import files
from pathlib import Path

import pytest

from mqlearn.reliable import Broker, Client, DeadLetter, Worker

SAMPLE = json.loads(Path(__file__).with_name("format-1.json").read_text("utf-8"))
SCRIPTS = sorted((files("mqlearn.reliable") / "lua").iterdir(), key=lambda path: path.name)


@pytest.fixture
def broker(r):
    r.mset(SAMPLE["strings"])
    for key, items in SAMPLE["lists"].items():
        r.rpush(key, *items)
    for key, scores in SAMPLE["sorted sets"].items():
        r.zadd(key, scores)
    for key, members in SAMPLE["sets"].items():
        r.sadd(key, *members)
    for key, fields in SAMPLE["hashes"].items():
        r.hset(key, mapping=fields)
    return Broker(r, "shop")


def test_the_sample_can_be_read(broker, client):
    ids = ["order-1", "order-2", "order-3", "order:4", "order-5"]
    states = ["done", "dead", "running", "ready", "scheduled"]
    assert [client.job(job_id).state for job_id in ids] == states
    assert [broker.stats()[state] for state in states] == [1] * 5
    assert broker.stats()["tasks"]["send email"]["scheduled"] == 1
    assert client.job("order-1").result(0) == {"charged": 25}
    error = "ValueError: card declined"
    traceback = f"Traceback (most recent call last):\n{error}\n"
    assert broker.dead() == [
        DeadLetter("order-2", "charge", ["order-2"], {"amount": 30}, error, traceback, 1700000002)
    ]


def test_the_samples_jobs_can_be_run(broker):
    worker, charged = Worker(broker), []
    worker.task(lambda order, amount: charged.append((order, amount)), name="charge")
    broker.requeue("order-2")
    worker.drain()
    assert charged == [("order-3", 35), ("order:4", 40), ("order-2", 30)]


def test_what_is_written_today_matches_the_sample(r):
    broker = Broker(r, "shop")
    client, worker = Client(broker), Worker(broker)
    worker.task(lambda order: {"charged": 25}, name="charge")
    client.options(job_id="order-1").send("charge", "order-1")
    worker.step()
    client.options(job_id="order:4").send("charge", "order:4", amount=40)
    for key in ("mqlearn:1:shop:job:order-1", "mqlearn:1:shop:job:order%3A4"):
        assert re.sub(r"\d{16}", "1700000001000000", r.get(key)) == SAMPLE["strings"][key]
    assert r.lrange("mqlearn:1:shop:ready:charge", 0, -1) == ["order%3A4"]


def test_the_documented_key_map_has_every_kind_of_key():
    page = (Path(__file__).parents[2] / "docs" / "storage-format.md").read_text("utf-8")
    documented = set(re.findall(r"^\| `([a-z]+)[:`]", page, re.MULTILINE))
    source = "".join(script.read_text("utf-8") for script in SCRIPTS)
    used = set(re.findall(r"(?:key\(|KEYS\[1\] \.\. )'([a-z]+)'", source))
    assert len(used) == 13
    assert used <= documented


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_a_script_is_short_says_what_it_takes_and_suits_both_back_ends(script):
    source = script.read_text("utf-8")
    assert len(source.splitlines()) <= 45
    # fakeredis lacks most of these, and a real cjson changes the values that pass through it.
    assert not re.search(r"cjson|cmsgpack|struct\.|bit\.|sha1hex", source)
    if script.stem != "common":
        assert re.match(r"(--.*\n)+?-- Keys:.*\n-- Arguments:.*\n(--.*\n)*-- Reply:", source)
