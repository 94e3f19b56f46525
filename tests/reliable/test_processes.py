"""Real worker processes, signals, and a job that really kills its worker."""

import multiprocessing
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mqlearn.reliable import Broker, Client, JobFailed
from tests.reliable.helpers import PATIENCE, counts, pass_time, wait_until

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

PROGRAM = """
import multiprocessing, os, signal, subprocess, sys, time
from mqlearn import connect
from mqlearn.reliable import Broker, Worker

r = connect(sys.argv[1], timeout=None)
worker = Worker(Broker(r), concurrency=int(sys.argv[2]), prefetch=4, lease=600)

@worker.task
def job(name):
    r.rpush("started", name)
    if name == "poison":
        os._exit(9)
    if name == "slow":
        r.blpop("gate")
    return name

@worker.task
def convert():
    child = "import sys, time; print(flush=True); time.sleep(600)"
    with subprocess.Popen([sys.executable, "-c", child], stdout=subprocess.PIPE) as program:
        program.stdout.readline()
        r.rpush("started", "convert")
    assert program.returncode == 0

@worker.task
def fork():
    context = multiprocessing.get_context("fork")
    started = context.Event()
    child = context.Process(target=lambda: (started.set(), [time.sleep(0.01) for _ in range(3000)]))
    child.start()
    started.wait()
    child.terminate()
    child.join()
    return child.exitcode

worker.run()
assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
assert signal.getsignal(signal.SIGTERM) is signal.SIG_DFL
"""


@pytest.fixture
def broker(server):
    return Broker(server.url)


@pytest.fixture
def start_worker(server):
    processes = []

    def start(concurrency=1):
        command = [sys.executable, "-c", PROGRAM, server.url, str(concurrency)]
        processes.append(subprocess.Popen(command, cwd=Path(__file__).parents[2], process_group=0))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def busy_worker(real_redis, broker, start_worker):
    """A process that runs one slow job and has prefetched three more."""
    Client(broker).send_many("job", [("slow",), ("a",), ("b",), ("c",)])
    process = start_worker()
    wait_until(lambda: real_redis.llen("started"))
    return process


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_the_running_job_and_hands_back_the_rest(
    real_redis, broker, busy_worker, number
):
    busy_worker.send_signal(number)
    wait_until(lambda: counts(broker) == {"running": 1, "ready": 3})
    real_redis.lpush("gate", "open")
    assert busy_worker.wait(PATIENCE) == 0
    assert counts(broker) == {"done": 1, "ready": 3}


def test_a_second_ctrl_c_does_not_wait(broker, busy_worker):
    busy_worker.send_signal(signal.SIGINT)
    wait_until(lambda: "ready" in counts(broker))
    busy_worker.send_signal(signal.SIGINT)
    assert busy_worker.wait(PATIENCE) != 0
    assert counts(broker) == {"running": 1, "ready": 3}


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_that_kills_a_tasks_program_too_leaves_the_job_ready(
    real_redis, broker, start_worker, number
):
    Client(broker).send("convert")
    process = start_worker()
    wait_until(lambda: real_redis.llen("started"))
    os.killpg(process.pid, number)  # as a terminal does
    assert process.wait(PATIENCE) == 0
    assert counts(broker) == {"ready": 1}


def test_a_forked_child_does_not_share_its_parents_connection(real_redis, broker):
    def connections():
        return real_redis.info("stats")["total_connections_received"]

    Client(broker).send("job")
    assert counts(broker) == {"ready": 1}
    before = connections()
    child = multiprocessing.get_context("fork").Process(target=Client(broker).send, args=["job"])
    child.start()
    child.join(PATIENCE)
    assert counts(broker) == {"ready": 2}
    assert connections() == before + 1


def test_a_tasks_forked_child_still_dies_of_sigterm(broker, start_worker):
    start_worker()
    jobs = Client(broker).send_many("fork", [()] * 10)
    assert {job.result(PATIENCE) for job in jobs} == {-signal.SIGTERM}


def test_kill_9_loses_nothing(real_redis, broker, busy_worker, start_worker):
    busy_worker.kill()
    busy_worker.wait()
    pass_time(real_redis, 601)
    wait_until(lambda: real_redis.info("clients")["blocked_clients"] == 0)
    real_redis.lpush("gate", "open")
    start_worker()
    wait_until(lambda: counts(broker) == {"done": 4})


@pytest.mark.parametrize("concurrency", [1, 3])
def test_a_poison_job_goes_dead_without_its_neighbours(
    real_redis, broker, start_worker, concurrency
):
    names = ["a", "poison", "b", "c", "d", "e"]
    jobs = dict(zip(names, Client(broker).send_many("job", zip(names)), strict=True))
    for _ in range(5):
        assert start_worker(concurrency).wait(PATIENCE) == 9
        wait_until(lambda: real_redis.info("clients")["blocked_clients"] == 0)
        pass_time(real_redis, 601)
    start_worker(concurrency)
    with pytest.raises(JobFailed, match="5 times"):
        jobs.pop("poison").result(PATIENCE)
    assert [job.result(PATIENCE) for job in jobs.values()] == list(jobs)
    assert real_redis.lrange("started", 0, -1).count("poison") == 5
