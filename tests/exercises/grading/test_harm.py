"""A student's slip does not reach the teacher's secrets, Redis or Python."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from mqlearn.exercises._grading.environment import students_environment
from mqlearn.lab import wait_until
from tests.chapters.project.helpers import model
from tests.exercises.grading.helpers import GRADE, answer, cells, grade, hand_in, page, zipped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses bash and daemons")


def test_neither_a_queue_nor_a_notebook_sees_the_teachers_variables(monkeypatch):
    monkeypatch.setenv("REDIS_URL", "redis://:hunter2@127.0.0.1:1/0")
    monkeypatch.setenv("API_TOKEN", "hunter2")
    leak = "import os\nraise ValueError([v for v in os.environ.values() if 'hunter' + '2' in v])"
    hand_in("ann/myqueue.py", leak)
    hand_in("ann/work.ipynb", cells(leak, answer("warm-up")))
    assert "myqueue.py could not be imported" in grade("--set=warm-up,stage-1")["ann"]["note"]
    assert page("ann").count("ValueError: []") == 2


def test_the_teachers_redis_is_closed_even_to_code_that_knows_its_port(
    server, real_redis, monkeypatch
):
    monkeypatch.setenv("REDIS_URL", server.url)
    real_redis.set("thesis", "draft")
    flush = f"import redis\nredis.from_url({server.url!r}).flushall()"
    hand_in("ann.ipynb", cells(flush, answer("warm-up")))
    assert grade()["ann"]["total"] == "1"
    assert "is closed to work that is being graded" in page("ann")
    assert real_redis.get("thesis") == "draft"


def test_pip_installs_nothing_however_it_is_called(tmp_path):
    wheel = zipped(
        tmp_path / "slip-1-py3-none-any.whl",
        {
            "slip.py": "",
            "slip-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: slip\nVersion: 1\n",
            "slip-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "slip-1.dist-info/RECORD": "",
        },
    )
    # A Python of the test's own stands in for the teacher's, in case this fails.
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    install = f"{tmp_path}/env/bin/pip install --no-index {wheel}"
    ways = [f"%%capture\n!{install}", f"%%bash\n{install}", f"if True:\n    !{install}"]
    hand_in("ann/work.ipynb", cells(*ways, answer("warm-up")))
    hand_in("ann/myqueue.py", f"import os\nos.system({install!r})\n{model(1)}")
    assert grade("--set=warm-up,stage-1")["ann"]["total"] == "2"
    assert "Errors while" not in page("ann")
    assert not list(tmp_path.glob("env/**/slip.py"))
    subprocess.run(install.split(), check=True, capture_output=True)
    assert list(tmp_path.glob("env/**/slip.py"))


def test_the_teachers_own_variables_come_back(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "x")
    with students_environment():
        assert b"API_TOKEN" not in subprocess.check_output("env")
    assert b"API_TOKEN" in subprocess.check_output("env")


@pytest.mark.parametrize("killed", [False, True])
def test_a_daemon_ends_with_the_grader(tmp_path, needs_redis_server, killed):
    pid_file = tmp_path / "pid"
    server = f"redis-server --port 0 --unixsocket s --daemonize yes --pidfile {pid_file}"
    start = f"import os\nos.system({server!r})"
    wait = f"import os\nwhile not os.path.exists({str(tmp_path / 'go')!r}): pass"
    hand_in("ann.ipynb", cells(start, wait, answer("warm-up")))
    with subprocess.Popen([*GRADE, "class", "--time-limit=120"], stdout=subprocess.PIPE) as cli:
        wait_until(lambda: pid_file.exists() and pid_file.read_text().endswith("\n"), 120)
        daemon = psutil.Process(int(pid_file.read_text()))
        folder = Path(daemon.cwd())
        if killed:
            cli.kill()
        else:
            (tmp_path / "go").touch()
        cli.communicate()
    wait_until(lambda: not daemon.is_running() and not folder.exists(), 60)
