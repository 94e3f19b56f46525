"""In a real kernel: interrupts, a change of folder, and a file with a library's name."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from mqlearn.exercises import progress

SET_UP = """
import os, signal, threading, time
from mqlearn import fresh_redis
from mqlearn.exercises import check, progress
from mqlearn.lab import background

def interrupt(kernel=os.getpid()):  # a process under test has an id of its own
    os.kill(kernel, signal.SIGINT)

def deaf(stop):
    while True:
        r.rpop("jobs")
        time.sleep(0.001)

r, clock = fresh_redis(), time.time
"""


def run(*sources):
    """Return all the text that each cell shows."""
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    notebook = nbformat.v4.new_notebook(cells=cells)
    NotebookClient(notebook, timeout=120, kernel_name="python3", allow_errors=True).execute()
    return [
        "".join(
            o.get("text") or o.get("data", {}).get("text/plain") or f"{o.ename}: {o.evalue}"
            for o in cell.outputs
        )
        for cell in notebook.cells
    ]


def test_an_interrupt_ends_a_background_loop_and_names_any_other():
    _, ended, left, told = run(
        SET_UP,
        "with background(deaf, 'till'):\n    threading.Timer(0.2, interrupt).start()",
        "[thread for thread in threading.enumerate() if thread.name == 'till']",
        "threading.Thread(target=deaf, args=[None], name='mine', daemon=True).start()\n"
        "interrupt()\ntime.sleep(100)",
    )
    assert ("KeyboardInterrupt" in ended, "Still running" in ended, left) == (True, False, "[]")
    assert "Still running: the thread 'mine' (in deaf, at `" in told
    assert "Restart Kernel" in told


def test_an_interrupted_crash_test_and_a_flood_leave_the_kernel_as_it_was():
    _, interrupted, flood, after = run(
        SET_UP,
        "def stuck(r):\n    interrupt()\n    while True:\n        pass\n"
        "check('crash-proof-recovery', stuck)",
        "def loud(prices):\n    while True:\n        print(prices)\n"
        "check('warm-up', loud, time_limit=1)",
        "def right(r):\n    while r.lmove('processing', 'jobs', 'LEFT', 'RIGHT'):\n        pass\n"
        "print(time.time is clock)\ncheck('crash-proof-recovery', right)",
    )
    assert interrupted == "KeyboardInterrupt: "
    assert len(flood.splitlines()) < 60
    assert "warm-up: failed. Your code was still running" in flood
    assert after.startswith("True\ncrash-proof-recovery: passed")


@pytest.mark.parametrize("copied_by_us", [True, False])
def test_progress_stays_beside_the_notebook(copied_by_us):
    Path("data").mkdir()
    if copied_by_us:
        Path(".mqlearn-copies").touch()
    *_, shown = run("import os; os.chdir('data')", SET_UP, "check('warm-up', sum)\nprogress()")
    assert "1 of " in shown
    assert (progress().solved, list(Path("data").iterdir())) == (["warm-up"], [])


@pytest.mark.parametrize("name", ["redis.py", "queue.py"])
def test_the_first_cell_names_a_file_that_has_a_librarys_name(name):
    Path(".mqlearn-copies").touch()
    Path(name).write_text("x = 1")
    assert f"Your file {name}" in run(SET_UP)[0]
