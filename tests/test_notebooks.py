"""What holds for every chapter, beyond the saved outputs that nbval compares."""

import html
import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

from mqlearn._support.catalog import chapter_numbers
from mqlearn.exercises import catalog
from tests.thorough import with_a_sample

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
every_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)

NOTE_THREADS = "import threading as _threading; _before = set(_threading.enumerate())"
# The kernel's own messaging library starts a thread when it first sends a large figure.
NO_THREAD_LEFT = """
_left = [t for t in set(_threading.enumerate()) - _before if "zmq" not in type(t).__module__]
assert not _left, _left
"""


def code_cells(path):
    return [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]


def run(sources, **options):
    notebook = nbformat.v4.new_notebook(cells=[new_code_cell(source) for source in sources])
    return NotebookClient(notebook, timeout=120, kernel_name="python3", **options).execute().cells


def test_the_course_is_whole():
    assert (
        [int(path.name[:2]) for path in NOTEBOOKS]
        == list(range(len(NOTEBOOKS)))
        == chapter_numbers()
    )
    assert len(catalog()) >= 97


@every_notebook
def test_it_was_saved_from_one_clean_run(path):
    # nbval never compares a cell that was saved unexecuted.
    cells = code_cells(path)
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    for output in (output for cell in cells for output in cell.outputs):
        assert output.output_type != "error"
        assert output.get("name") != "stderr"
        text = output.get("text") or output.data["text/plain"]
        assert not re.search(r"/(tmp|home|root|Users)/|site-packages", text)


@every_notebook
def test_every_figure_has_alt_text_beyond_its_title(path):
    outputs = [output.get("data", {}) for cell in code_cells(path) for output in cell.outputs]
    figures = [data for data in outputs if "image/png" in data]
    assert len(figures) >= 2
    for figure in figures:
        alt = html.unescape(re.search(r'<img alt="([^"]*)"', figure["text/html"])[1])
        assert ". " in alt, alt


def shown(cell):
    """A cell's text and its figures' titles. How the text is split into outputs varies."""
    parts = [o.text for o in cell.outputs if "text" in o]
    for data in (o.data for o in cell.outputs if "data" in o):
        alt = re.search(r'<img alt="([^"]*)"', data.get("text/html", ""))
        parts.append(alt[1].partition(". ")[0] if alt else data["text/plain"])
    return "".join(parts)


@pytest.mark.parametrize("path", with_a_sample(NOTEBOOKS, ["00", "02"], lambda path: path.name[:2]))
def test_a_cell_shows_the_same_whenever_it_is_run_again_and_leaves_nothing(path, tmp_path):
    saved = code_cells(path)
    # Forwards, and then backwards: each cell is run again after all those below it.
    order = [*saved, *reversed(saved)]
    cells = run([NOTE_THREADS, *(cell.source for cell in order), NO_THREAD_LEFT])
    first, again = cells[1 : len(saved) + 1], cells[-2 : len(saved) : -1]
    assert [shown(cell) for cell in again] == [shown(cell) for cell in first]
    assert not [o.text for cell in cells for o in cell.outputs if o.get("name") == "stderr"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.both_back_ends
@pytest.mark.skipif(sys.platform == "win32", reason="interrupts the kernel with a POSIX signal")
def test_an_interrupt_stops_background_workers_and_spares_redis():
    interrupted = """
import os, signal, time
from mqlearn import Broker, Worker, basic, fresh_redis
from mqlearn.lab import background
r = fresh_redis()
workers = [basic.Worker(basic.Broker(r)), Worker(Broker(r))]
for worker in workers:
    worker.task(name="charge")(print)
with workers[0], workers[1], background(lambda stop: stop.wait()):
    os.killpg(os.getpid(), signal.SIGINT)  # as the stop button does: the kernel leads its group
    time.sleep(100)
"""
    cells = run([NOTE_THREADS, interrupted, f"{NO_THREAD_LEFT}r.ping()"], allow_errors=True)
    assert [output.ename for output in cells[1].outputs] == ["KeyboardInterrupt"]
    assert cells[2].outputs[0].data["text/plain"] == "True"


def test_nbval_notices_a_wrong_saved_sum():
    chapter = NOTEBOOKS[1].read_text(encoding="utf-8")
    Path("wrong.ipynb").write_text(chapter.replace("7,2 is: 9", "7,2 is: 8", 1), encoding="utf-8")
    Path("conftest.py").write_bytes((ROOT / "notebooks" / "conftest.py").read_bytes())
    command = [sys.executable, "-m", "pytest", "-x", "-c", ROOT / "pyproject.toml", "--rootdir=."]
    result = subprocess.run([*command, "-n0", "wrong.ipynb"], capture_output=True, text=True)
    assert result.returncode == 1
    assert "7,2 is: 8" in result.stdout
