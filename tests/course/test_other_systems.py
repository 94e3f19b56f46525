"""Windows and macOS cannot be run here, so these tests imitate what differs on them."""

import json
import os
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from mqlearn._support.process import ChildProcess
from mqlearn.lab import wait_until
from tests.course.chapters import NOTEBOOKS, ROOT
from tests.thorough import with_a_sample

FOLDER = "Zoë's café course"


@pytest.fixture(autouse=True)
def like_windows(tmp_path, monkeypatch):
    temporary = tmp_path / "Données temporaires"
    temporary.mkdir()
    for name, value in {
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).with_name("like_windows")), str(ROOT)]),
        "TMPDIR": str(temporary),
        "PYTHONIOENCODING": "cp1252",
        # A file opened with no encoding would get the code page, so make that an error.
        "PYTHONWARNDEFAULTENCODING": "1",
    }.items():
        monkeypatch.setenv(name, value)


def python(*arguments, cwd=None):
    command = [sys.executable, *arguments]
    result = subprocess.run(command, cwd=cwd, capture_output=True, encoding="cp1252", timeout=280)
    assert result.returncode == 0, result.stdout + result.stderr
    assert not re.search(r"(mqlearn/(?!\.venv)\S+\.py|<cell>):\d+: EncodingWarning", result.stderr)
    return result.stdout


def test_the_imitation_is_in_force():
    seen = "hasattr(os, 'fork'), time.time() * 64 % 1, multiprocessing.get_start_method(), 'é'"
    assert python("-c", f"import multiprocessing, os, time; print({seen})") == "False 0.0 spawn é\n"


RUN_A_CHAPTER = """
import json, sys
from tests.course.chapters import cells_of, run_cell
names = {"__name__": "__main__"}
print(json.dumps([run_cell(cell.source, names) for cell in cells_of(int(sys.argv[1]))]))
"""


@pytest.mark.parametrize("chapter", with_a_sample(range(len(NOTEBOOKS)), always=[0, 6]))
def test_a_chapter_prints_what_it_does_on_linux(chapter, request, monkeypatch):
    if chapter in (13, 15):
        request.getfixturevalue("needs_redis_server")
    if chapter == 18:
        monkeypatch.setenv("PATH", "")  # Celery's workers need `fork`, so do without a server
    Path(FOLDER).mkdir()
    shown = json.loads(python("-c", RUN_A_CHAPTER, str(chapter), cwd=FOLDER))
    cells = json.loads(NOTEBOOKS[chapter].read_bytes())["cells"]
    code = [cell for cell in cells if cell["cell_type"] == "code"]
    for cell, text in zip(code, shown, strict=True):
        for output in [] if chapter == 18 and text.startswith("Skipped") else cell["outputs"]:
            assert "".join(output.get("text", "")) in text


SOLVE_EVERYTHING = """
from mqlearn.exercises import check, solution
from tests.chapters.solved import SOLVED
for exercise in SOLVED.values():
    names = {}
    exec(solution(exercise), names)
    check(exercise.id, names[exercise.solution.__name__], time_limit=60).require()
"""


@pytest.mark.thorough
def test_every_solution_passes_and_is_noted_in_a_folder_with_accents():
    assert FOLDER in python("-m", "mqlearn", "lab", FOLDER, "--copy-only")
    python("-c", SOLVE_EVERYTHING, cwd=Path(FOLDER, "docs"))
    assert re.search(r"\b(\d+) of \1 exercises", python("-m", "mqlearn", "progress", FOLDER))
    assert "→" in Path(FOLDER, NOTEBOOKS[0].name).read_text(encoding="utf-8")


def test_a_queue_of_ones_own_is_checked_in_a_folder_with_accents():
    python("-m", "mqlearn", "lab", FOLDER, "--copy-only")
    python("-m", "mqlearn", "model", "5", "--start", cwd=FOLDER)
    assert "Stage 5, pool: passed" in python("-m", "mqlearn", "check", "--stage=5", cwd=FOLDER)


def test_a_letter_that_the_code_page_lacks_is_no_error():
    assert r"\u8ab2" in python("-m", "mqlearn", "lab", "課", "--copy-only")


# On Windows an interrupt only sets a flag, which a thread sees between two waits.
INTERRUPTED = """
import _thread, itertools, os, threading, time
from mqlearn import Broker, Client, Worker, basic, fresh_redis
from mqlearn.exercises import check
from mqlearn.lab import Trace, background, crash_test, wait_until
from mqlearn.pools import PoolOfWorkers
from mqlearn.routing import Router

def spin(*_):
    reached.set()
    while not over.is_set():
        time.sleep(0.001)

def compute(*_):  # under the simulator, a sleep takes no time and an event stays inside the test
    os.write(pipe[1], b".")
    while True:
        pass

def hear_the_pipe():
    while os.read(pipe[0], 1):
        reached.set()

pipe = os.pipe()
threading.Thread(target=hear_the_pipe, daemon=True).start()

def leave_a_block_that_waits(block):
    with block:
        reached.wait()

def run_a_router():
    router = Router()
    router.route("a").source(itertools.count()).sink(lambda _: reached.set())
    router.run()

def with_a_busy(queue):
    broker = queue.Broker(fresh_redis())
    worker = queue.Worker(broker)
    worker.task(spin)
    queue.Client(broker).send("spin")
    leave_a_block_that_waits(worker)

def submit_to_a_full_pool():
    pool = PoolOfWorkers(1)
    pool.submit(spin)
    pool.submit(spin)

def interrupt():
    reached.wait()
    time.sleep(0.3)  # any moment is right, but one inside the wait proves most
    _thread.interrupt_main()

import mqlearn
for wait in [
    lambda: check("fifo-send", spin, time_limit=1000),
    lambda: check("crash-proof-recovery", compute, time_limit=1000),
    lambda: crash_test(compute, compute, time_limit=1000),
    lambda: leave_a_block_that_waits(background(spin)),
    lambda: reached.set() or Trace().wait_for("done", timeout=1000),
    lambda: wait_until(reached.set, timeout=1000),
    lambda: reached.set() or Client(Broker(fresh_redis())).send("a").result(timeout=1000),
    lambda: with_a_busy(basic),
    lambda: with_a_busy(mqlearn),
    submit_to_a_full_pool,
    run_a_router,
]:
    reached, over, clock = threading.Event(), threading.Event(), time.time
    threading.Thread(target=interrupt).start()
    try:
        wait()
    except KeyboardInterrupt:
        print("interrupted", time.time is clock)
    over.set()
    time.sleep(0.05)
"""


def test_every_long_wait_hears_an_interrupt_as_windows_delivers_it():
    assert python("-c", INTERRUPTED).splitlines() == ["interrupted True"] * 11


def test_the_browser_opens_by_itself_on_the_first_page(tmp_path, monkeypatch):
    pytest.importorskip("jupyterlab")
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\necho "$1" > "$0.part" && mv "$0.part" "$0.opened"\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    # The server itself needs POSIX's signals on Linux, so only the paths are imitated here.
    monkeypatch.delenv("PYTHONPATH")
    for variable in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR"):
        monkeypatch.setenv(variable, str(tmp_path / f"Zoë's {variable}"))
    lab = ChildProcess([sys.executable, "-m", "mqlearn", "lab", FOLDER, "--allow-root", "--port=0"])
    try:
        opened = tmp_path / "browser.opened"
        wait_until(lambda: opened.exists() or not lab.running, timeout=120)
        assert "Save your notebooks" in lab.output()
        # It is given a local page, which passes it on to the server with the token.
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        page = direct.open(opened.read_text().strip()).read().decode()
        address = re.search(r'url=(http://127\.0\.0\.1:[1-9][^"]+)', page)[1]
        assert "/lab/tree/00-start-here.ipynb" in address
        notebook = direct.open(address.replace("/lab/tree/", "/api/contents/")).read()
        assert b"# Start here" in notebook
    finally:
        lab.kill()
