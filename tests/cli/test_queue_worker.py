"""`mqlearn worker`, as a real process."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mqlearn import Broker, Client
from mqlearn._support.process import ChildProcess
from mqlearn.lab import RedisServer, wait_until

# -P keeps the current folder off the path, as it is for the installed `mqlearn` command.
WORKER = [sys.executable, "-P", "-m", "mqlearn", "worker"]
TASKS = """
import os, sys
from mqlearn import Broker, Worker, connect

r = connect(os.environ["REDIS_URL"], timeout=None)
worker = Worker(Broker(os.environ["REDIS_URL"]))

@worker.task
def look_around():
    loaded = {"matplotlib", "fakeredis", "IPython"} & set(sys.modules)
    return [worker.concurrency, worker.prefetch, worker.lease, sorted(loaded)]

@worker.task
def hold():
    r.lpush("started", 1)
    return r.brpop("gate")[1]
"""
needs_signals = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture(autouse=True)
def files(monkeypatch):
    monkeypatch.delenv("REDIS_URL", raising=False)
    Path("tasks.py").write_text(TASKS)


@pytest.fixture
def client(server):
    return Client(Broker(server.url))


@pytest.fixture
def start():
    started = []

    def start(*words):
        started.append(ChildProcess([*WORKER, *words]))
        return started[-1]

    yield start
    for process in started:
        process.kill()


@pytest.mark.parametrize(
    "target", ["tasks:worker", "tasks.py", "shop.jobs:worker", "shop/jobs.py:worker", "a b/mine.py"]
)
def test_ways_to_name_a_worker(target, start, server, client):
    for folder in ("shop", "a b"):
        Path(folder).mkdir()
    Path("shop/__init__.py").write_text(TASKS)
    Path("shop/jobs.py").write_text("from . import worker")
    Path("a b/neighbour.py").write_text(TASKS)
    Path("a b/mine.py").write_text("from neighbour import worker")
    start(target, "--url", server.url)
    assert client.send("look_around").result(60) == [1, 1, 10, []]


def test_options_replace_what_the_module_says(start, server, monkeypatch):
    elsewhere = f"unix://{Path.cwd()}/never-contacted"
    Path("tasks.py").write_text(TASKS.replace('os.environ["REDIS_URL"]', repr(elsewhere)))
    monkeypatch.setenv("REDIS_URL", server.url)
    process = start("tasks", "--namespace=shop", "--concurrency=3", "--prefetch=4", "--lease=2.5")
    assert Client(Broker(server.url, "shop")).send("look_around").result(60)[:3] == [3, 4, 2.5]
    assert "INFO" in process.output() and "look_around, hold" in process.output()


def test_with_no_url_it_uses_the_redis_of_the_module(start, server, client):
    Path("tasks.py").write_text(TASKS.replace('os.environ["REDIS_URL"]', repr(server.url)))
    process = start("tasks:worker", "--log-level", "WARNING")
    assert client.send("look_around").result(60)
    assert "INFO" not in process.output()


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ("", "has no append-only file"),
        ("--appendonly yes --maxmemory-policy volatile-lru", "deletes results early"),
        ("--appendonly yes --maxmemory-policy allkeys-lfu", "deletes waiting jobs"),
    ],
)
def test_it_says_once_what_the_server_can_lose(options, says, start, needs_redis_server):
    with RedisServer(*options.split(), directory=Path.cwd()) as server:
        server.kill()  # so that it cannot ask at the start
        process = start("tasks", "--url", server.url)
        wait_until(lambda: "waiting for Redis" in process.output(), timeout=60)
        server.start()
        wait_until(lambda: says in process.output(), timeout=60)
    assert process.output().count("WARNING Redis at") == 1


@needs_signals
def test_a_second_ctrl_c_does_not_wait_for_a_tasks_own_threads(start, server, client, real_redis):
    task = """
@worker.task
def in_a_pool():
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor() as pool:
        pool.submit(hold).result()
"""
    Path("tasks.py").write_text(TASKS + task)
    client.send("in_a_pool")
    process = start("tasks", "--url", server.url)
    wait_until(lambda: real_redis.llen("started"), timeout=60)
    os.kill(process.pid, signal.SIGINT)
    wait_until(lambda: "stopping" in process.output(), timeout=60)
    os.kill(process.pid, signal.SIGINT)
    assert process.wait(60) == 1
    assert process.output().endswith("Aborted!\n")


def test_a_worker_on_fakeredis_warns_that_nobody_can_reach_it(start, monkeypatch):
    monkeypatch.setenv("MQLEARN_BACKEND", "fakeredis")
    Path("tasks.py").write_text(
        "from mqlearn import Broker, Worker, fresh_redis\n"
        "worker = Worker(Broker(fresh_redis()))\nworker.task(print)"
    )
    process = start("tasks")
    wait_until(lambda: "started" in process.output(), timeout=60)
    assert "WARNING no other process can send jobs to fakeredis" in process.output()


@pytest.mark.parametrize(
    ("more_code", "words", "says"),
    [
        ("", ["taks:worker"], "there is no module 'taks'"),
        ("", ["taks.py:worker"], "there is no file taks.py"),
        ("", [":worker"], "MODULE:NAME"),
        ("", ["queue:worker"], "rename your file"),
        ("", ["tasks:app"], "nothing called 'app': try tasks:worker"),
        ("", ["tasks:hold"], "of type function, not a mqlearn.Worker"),
        ("", ["tasks", "--concurrency", "0"], "concurrency must be"),
        ("other = Worker(worker.broker)", ["tasks"], "try tasks:worker or tasks:other"),
        ("other = Worker(worker.broker)", ["tasks:other"], "has no tasks"),
        ("del worker", ["tasks"], "has no mqlearn.Worker"),
        ("import no_such_thing", ["tasks"], "No module named 'no_such_thing' (line 17)"),
        ("worker.run()", ["tasks"], 'under `if __name__ == "__main__":` (line 17)'),
        ("sys.exit(0)", ["tasks"], "it calls sys.exit(), so there is no worker"),
        ("sys.exit('no config')", ["tasks"], "SystemExit: no config (line 17)"),
        ("def oops(:", ["tasks"], "SyntaxError"),
    ],
)
def test_a_worker_that_cannot_start_says_why_in_one_line(more_code, words, says, tmp_path):
    Path("tasks.py").write_text(TASKS + more_code)
    command = [*WORKER, *words, "--url", f"unix://{tmp_path}/never-contacted"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert says in line


def test_a_worker_with_too_many_abandoned_threads_says_so_and_fails(start, server, client):
    Path("tasks.py").write_text(f"{TASKS}worker.task(hold, timeout=0.001)")
    client.send_many("hold", [()] * 51)
    process = start("tasks", "--url", server.url)
    assert process.wait(60) == 1
    assert process.output().splitlines()[-1].startswith("Error: the worker stopped: 50 tasks ran")
    assert client.broker.stats()["ready"] == 1


def test_a_module_that_needs_a_url_is_told_how_to_get_one():
    result = subprocess.run([*WORKER, "tasks"], capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert "set that environment variable, or name a Redis with --url" in result.stderr


def test_debug_shows_where_an_import_failed():
    command = [*WORKER, "tasks", "--log-level", "debug"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert "Traceback" in result.stderr and "KeyError: 'REDIS_URL'" in result.stderr


@pytest.fixture
def busy(start, server, client, real_redis):
    """A worker that is running one job, and has two more prefetched."""
    jobs = client.send_many("hold", [(), (), ()])
    process = start("tasks:worker", "--url", server.url, "--prefetch", "3", "--lease", "600")
    wait_until(lambda: real_redis.llen("started"), timeout=60)
    assert [job.state for job in jobs] == ["running"] * 3
    return process, jobs


@needs_signals
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "Ctrl-C"])
def test_a_signal_finishes_the_running_job_and_hands_back_the_rest(number, busy, real_redis):
    process, (running, *prefetched) = busy
    os.kill(process.pid, number)
    wait_until(lambda: all(job.state == "ready" for job in prefetched))
    assert process.running
    real_redis.lpush("gate", "finished")
    assert process.wait(30) == 0
    assert running.result(0) == "finished"
    assert [job.state for job in prefetched] == ["ready", "ready"]
    assert "Traceback" not in process.output()


@needs_signals
def test_a_second_ctrl_c_does_not_wait(busy):
    process, (running, _, last) = busy
    os.kill(process.pid, signal.SIGINT)
    wait_until(lambda: last.state == "ready")
    os.kill(process.pid, signal.SIGINT)
    assert process.wait(30) == 1
    assert running.state in ("running", "ready")  # still owed to somebody
    assert "Traceback" not in process.output()
