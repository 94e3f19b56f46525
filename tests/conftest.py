import gc
import os
import re
import shutil
import signal
import sys
import threading

import pytest

from mqlearn import connect
from mqlearn._support.server import RedisServer
from mqlearn.connection import scratch_redis
from tests.thorough import THOROUGH

# A shell starts its background jobs with Ctrl-C ignored, and several tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)

# The tests start hundreds of Pythons that load NumPy, whose idle threads spin as they start.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

# These wait for real servers. One worker runs them all, so that two others have a core each.
MOSTLY_WAITING = r"failover/|test_(network|chaos|browser|kernel|other_systems)\.py|every_stage|junk"


def pytest_collection_finish():
    # The simulator makes much garbage. Without this, each collection goes through every test too.
    gc.freeze()
    # Its threads take turns, which is quicker when they are all on one core. The first worker gets
    # the largest group, the tests that wait, whose servers may use any core.
    worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
    if worker and sys.platform == "linux":
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[worker % len(cores)]])


def pytest_itemcollected(item):
    if re.search(MOSTLY_WAITING, item.nodeid):
        item.add_marker(pytest.mark.xdist_group("waiting"))
    # A test that takes `server` starts a real one in either run, so once is enough.
    if "r" in item.fixturenames and "server" not in item.fixturenames:
        item.add_marker("both_back_ends")
    if item.get_closest_marker("thorough") and not THOROUGH:
        item.add_marker(pytest.mark.skip("slow: set MQLEARN_THOROUGH=1"))


@pytest.fixture
def r():
    """A fresh Redis on the back end that MQLEARN_BACKEND names."""
    with scratch_redis() as client:
        yield client


@pytest.fixture
def needs_redis_server():
    if shutil.which("redis-server") is None:
        pytest.skip("needs redis-server on the PATH")


@pytest.fixture
def server(needs_redis_server):
    """A private real server, whatever the back end."""
    with RedisServer() as running:
        yield running


@pytest.fixture
def real_redis(server):
    with connect(server.url) as client:
        yield client


@pytest.fixture
def no_thread_left():
    before = set(threading.enumerate())
    yield
    assert set(threading.enumerate()) - before == set()


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """Keep the progress file, and whatever else a test writes, out of the checkout."""
    monkeypatch.chdir(tmp_path)
