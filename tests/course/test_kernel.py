"""In a real kernel: interrupts, a change of folder, and a file with a library's name."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

from mqlearn.cli._folder import copy_course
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


@pytest.mark.parametrize("course", ["course", "term/week-1"])
def test_a_kernel_that_starts_above_the_course_finds_it(course):
    copy_course(Path(course))
    notebook = str(Path(course, "01-client-broker-worker.ipynb").resolve())
    *_, shown = run(
        f"__vsc_ipynb_file__ = {notebook!r}" if "/" in course else "pass",
        "from mqlearn.exercises import check, check_stage, progress, start_from",
        "check('warm-up', sum)\nstart_from(1)\ncheck_stage(1)\nprogress()",
    )
    assert "first-job: passed" in shown
    assert "1 of " in shown
    assert [file.parent for file in Path().rglob("myqueue.py")] == [Path(course)]
    assert progress(course).solved == ["warm-up"]


def test_with_no_course_the_folder_that_was_searched_is_named():
    (shown,) = run("from mqlearn.exercises import check_stage\ncheck_stage(1)")
    assert f"There is no myqueue.py in {Path.cwd()}." in shown


def test_an_answer_that_was_mended_after_its_import_must_be_reloaded():
    Path("mine.py").write_text("def total(prices):\n    return add(prices)\n")
    checking = "from mine import total\ncheck('warm-up', total)"
    mend = "open('mine.py', 'w').write('def total(prices):\\n    return sum(prices)  # mended')"
    _, wrong, _, stale, reloaded = run(
        SET_UP,
        checking,
        mend,
        checking,
        f"import importlib, mine; importlib.reload(mine)\n{checking}",
    )
    assert ("NameError" in wrong, "reload" in wrong) == (True, False)
    assert "`import importlib, mine; importlib.reload(mine)`" in stale
    assert "NameError" not in stale
    assert "warm-up: passed" in reloaded


@pytest.mark.parametrize("name", ["redis.py", "queue.py"])
def test_the_first_cell_names_a_file_that_has_a_librarys_name(name):
    Path(".mqlearn-copies").touch()
    Path(name).write_text("x = 1")
    assert f"Your file {name}" in run(SET_UP)[0]
