import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from mqlearn import BrokerUnavailable
from mqlearn.lab import Deployment, server_installed, wait_until

CHAPTER = Path(__file__).parents[3] / "notebooks" / "13-real-redis-real-processes.ipynb"
TASKS = """
import os
from mqlearn import Broker, Worker

worker = Worker(Broker(os.environ["REDIS_URL"]))
worker.task(lambda: [os.getpid(), os.getcwd()], name="whereabouts")
"""


def test_a_deployment_runs_commands_and_leaves_nothing(needs_redis_server, capsys):
    with Deployment(TASKS) as shop:
        worker = shop.start("mqlearn worker tasks:worker --lease 5")
        shop.run("mqlearn send whereabouts --job-id 'my job'")
        pid, folder = shop.client.job("my job").result(60)
        assert pid == worker.pid and shop.folder.samefile(folder)
    assert capsys.readouterr().out == "$ mqlearn send whereabouts --job-id 'my job'\nmy job\n"
    assert not worker.running
    assert not shop.folder.exists()
    assert list(Path().iterdir()) == []
    with pytest.raises(BrokerUnavailable):
        shop.broker.stats()


def test_a_command_that_cannot_start_says_why(needs_redis_server):
    with Deployment("1 / 0") as shop:
        with pytest.raises(RuntimeError, match="ZeroDivisionError"):
            shop.start("mqlearn worker tasks:worker")
        with pytest.raises(ValueError, match="mqlearn stats"):
            shop.run("redis-cli ping")


def test_a_python_command_knows_of_no_server_but_ours(needs_redis_server, monkeypatch, capsys):
    monkeypatch.setenv("CELERY_BROKER_URL", "redis://127.0.0.1:1")
    with Deployment("import os; print(*(v for v in os.environ.values() if '://' in v))") as shop:
        shop.run("python tasks.py")
        sleeper = shop.start("python -c 'import threading; threading.Event().wait()'")
        assert sleeper.running
    assert capsys.readouterr().out == f"$ python tasks.py\n{shop.redis.url}\n"
    assert not sleeper.running


def test_with_no_server_it_says_so_and_leaves_no_folder(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert not server_installed()
    assert capsys.readouterr().out.startswith("Skipped")
    deployment = Deployment(TASKS)
    with pytest.raises(RuntimeError, match="not on the PATH"), deployment:
        pass
    assert not deployment.folder.exists()


def test_with_no_server_the_chapter_still_passes(tmp_path):
    pytest.importorskip("nbval")
    # notebooks/conftest.py then holds each server cell to saying that it was skipped.
    environment = os.environ | {"PATH": str(tmp_path), "MQLEARN_BACKEND": "fakeredis"}
    command = [sys.executable, "-m", "pytest", "-q", "-n0", "-p", "no:cacheprovider", CHAPTER]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    cells = json.loads(CHAPTER.read_text(encoding="utf-8"))["cells"]
    assert result.returncode == 0, result.stdout
    assert f"{sum(cell['cell_type'] == 'code' for cell in cells)} passed" in result.stdout


def test_the_chapter_was_saved_with_a_server():
    assert "Skipped:" not in CHAPTER.read_text(encoding="utf-8")


@pytest.mark.parametrize("how", ["interrupt", "kill"])
def test_nothing_outlives_an_interrupted_or_killed_kernel(how, needs_redis_server, tmp_path):
    psutil = pytest.importorskip("psutil")
    manager = pytest.importorskip("jupyter_client.manager")
    cell = f"""
import time
from mqlearn.lab import Deployment

with Deployment({TASKS!r}) as shop:
    shop.start("mqlearn worker tasks:worker")
    open("started", "w").close()
    while True:
        time.sleep(0.01)
"""

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    kernel, client = manager.start_new_kernel(env=os.environ | {"TMPDIR": str(tmp_path)})
    try:
        client.execute(cell)
        wait_until(Path("started").exists, timeout=120)
        kernel_process = psutil.Process(kernel.provisioner.pid)
        started = kernel_process.children(recursive=True)
        assert len(started) == 5  # Redis, the worker, a keeper for each, and the folder's sweeper
        assert list(tmp_path.glob("mqlearn-*"))
        if how == "interrupt":
            kernel.interrupt_kernel()
        else:
            kernel_process.kill()
        wait_until(lambda: all(map(has_ended, started)))
        wait_until(lambda: not list(tmp_path.glob("mqlearn-*")))
    finally:
        client.stop_channels()
        kernel.shutdown_kernel(now=True)


def test_a_worker_that_logs_nothing_is_seen_to_start(needs_redis_server):
    with Deployment(TASKS) as shop:
        worker = shop.start("mqlearn worker tasks:worker --log-level error")
        assert (worker.running, worker.output()) == (True, "")


def test_start_and_run_each_refuse_the_others_command(needs_redis_server, capsys):
    with Deployment(TASKS) as shop:
        with pytest.raises(ValueError, match="never ends, so use `start`"):
            shop.run("mqlearn worker tasks:worker")
        with pytest.raises(RuntimeError, match="ended"):
            shop.start("mqlearn stats")
        shop.run("mqlearn worker nothing:worker")
        assert "no module 'nothing'" in capsys.readouterr().out


def test_a_skipped_cell_says_how_to_get_a_server(monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert not server_installed()
    assert "apt install redis-server" in capsys.readouterr().out
