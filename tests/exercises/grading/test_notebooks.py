"""What a student's notebook earns, whatever is in it."""

import threading
from decimal import Decimal
from pathlib import Path

import psutil
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_output

from mqlearn.exercises import solution
from mqlearn.exercises._grading import kernel, notebook
from mqlearn.exercises._grading.assignment import Assignment
from mqlearn.exercises._grading.cell_order import CellOrder
from mqlearn.exercises._grading.classroom import grade_class
from mqlearn.exercises._grading.lessons import chapters_in
from tests.chapters.solved import CHAPTERS
from tests.exercises.grading.helpers import answer, cells, chapter, hand_in, submissions
from tests.thorough import with_a_sample

SEND, DRAIN, PARSE = IDS = ["fifo-send", "drain-the-queue", "strict-parse"]
WRONG_SEND = "def send(r, job):\n    r.rpush('jobs', job)\n"


def graded(content, ids=IDS, time_limit=60):
    hand_in("ann/work.ipynb", content)
    assignment = Assignment(dict.fromkeys(ids, Decimal(1)), None, time_limit)
    (result,) = grade_class(submissions(), assignment, at_once=1)
    return result


def passes(result):
    return {id for id, mark in result.marks.items() if mark.passed}


@pytest.mark.parametrize("number", with_a_sample(CHAPTERS, always=[1, 7]))
def test_a_solved_chapter_has_full_marks_and_no_errors(number):
    ids = [exercise.id for exercise in CHAPTERS[number]]
    result = graded(chapter(number), ids)
    assert {id: mark.message for id, mark in result.marks.items() if not mark.passed} == {}
    notes = [note for note in result.notes if not note.endswith("is what solution() shows")]
    assert (passes(result), notes, result.troubles) == (set(ids), [], [])


def test_an_untouched_chapter_is_not_even_run(monkeypatch):
    monkeypatch.delattr(notebook, "new_kernel")
    result = graded(chapter(1, {}))
    assert [result.mark(id).status for id in IDS] == ["not attempted yet"] * 3
    assert result.notes == [
        "work.ipynb has no code but what was handed out",
        "no answer to fifo-send, drain-the-queue, strict-parse",
    ]


def test_a_wrong_answer_gets_the_verdict_that_the_student_saw():
    cell = "# my try\n\n\ndef send(r, job):\n    r.lpush(jobs, job)\ncheck('fifo-send', send)"
    message = graded(chapter(1, {SEND: cell})).mark(SEND).message
    assert message.endswith("In send, line 5: `r.lpush(jobs, job)`")


def test_an_answer_may_use_what_the_chapter_defined():
    cell = "def send(r, job):\n    RedisBroker(r).send(job)\n\ncheck('fifo-send', send)"
    assert passes(graded(chapter(1, {SEND: cell}))) == {SEND}


def test_of_the_lesson_only_what_an_answer_needs_is_run():
    cell = "def send(r, job):\n    add_up([1])\n\ncheck('fifo-send', send)"
    sources = [c.source for c in chapter(1, {SEND: cell}).cells if c.cell_type == "code"]
    run = "\n".join(placed.statement.source for placed in CellOrder(sources, IDS).statements_to_run)
    assert "def add_up" in run
    assert "import time" in run
    assert "timeline" not in run


@pytest.mark.parametrize("words", ["def poll(", "def do_job(", "poller = "])
def test_a_comment_in_a_cell_of_the_lesson_causes_no_error(words):
    copy = chapter(1)
    next(cell for cell in copy.cells if words in cell.source).source += "\n# I see"
    result = graded(copy)
    assert (passes(result), result.troubles) == (set(IDS), [])


def test_renamed_moved_and_added_cells_are_fine():
    copy = chapter(1, {SEND: "check('Fifo Send', post)", DRAIN: answer(DRAIN)})
    moved = next(cell for cell in copy.cells if cell.source == answer(DRAIN))
    copy.cells.remove(moved)
    copy.cells.insert(0, moved)  # above the imports
    copy.cells += [
        new_code_cell("def post(r, job):\n    r.lpush(KEY, job)"),  # below its check
        new_code_cell("KEY = 'jobs'"),
        new_code_cell(answer(PARSE).rpartition("\n")[0]),  # below its stub, and never checked
    ]
    result = graded(copy)
    assert (passes(result), result.troubles) == (set(IDS), [])


def test_a_check_may_be_written_in_any_way():
    hand_in("ann/mine.py", answer(PARSE).rpartition("\n")[0])
    result = graded(
        cells(
            "%%time\n" + answer(SEND).replace("send(", "post(").replace(" send)", " post)"),
            "import mqlearn.exercises as ex; import mine",
            "for id in ['strict-parse']:\n    ex.check(id, answer=mine.strict_parse).require()",
            "import functools\n@functools.cache\ndef noop(): ...\n" + answer(DRAIN) + ".require()",
        )
    )
    assert (passes(result), result.troubles) == (set(IDS), [])


def test_the_best_of_several_tries_counts():
    wrong = f"{WRONG_SEND}check('fifo-send', send)"
    assert passes(graded(cells(wrong, answer(SEND), wrong))) == {SEND}


RIGHT_SEND = WRONG_SEND.replace("rpush", "lpush")
BY_A_HELPER = "def send(r, job):\n    push(r, job)\ncheck('fifo-send', send)"


@pytest.mark.parametrize(
    "sources",
    [
        [f"{RIGHT_SEND}check('fifo-send', 'send')"],
        [f"{RIGHT_SEND}check('fifo-send', print)"],
        [f"{RIGHT_SEND}    if not job:\n        check('fifo-send', send)"],
        [RIGHT_SEND, f"{WRONG_SEND}check('fifo-send', send)"],
        [WRONG_SEND.replace("send", "push"), BY_A_HELPER, RIGHT_SEND.replace("send", "push")],
    ],
)
def test_a_right_answer_that_the_check_was_not_given_still_counts(sources):
    result = graded(cells(*sources), [SEND])
    assert passes(result) == {SEND}
    judged = "".join(result.code[SEND].values())
    assert "def send" in judged and "lpush" in judged


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("def send(r, job):\n    r.lpush('jobs', Path(job).name)", "lacks a name or an import"),
        ("check('fifo-send', 3)", "is not given to its check as a function"),
        (f"{RIGHT_SEND}    raise NotImplementedError", "still raises NotImplementedError"),
        (WRONG_SEND + RIGHT_SEND.replace("send", "send_v2"), "`send_v2`, which may answer"),
        ("from mine import send", "mine.py was used, and not mine (1).py"),
    ],
)
def test_a_zero_that_may_come_from_a_slip_has_a_note(source, says):
    if "mine" in source:
        hand_in("ann/mine.py", WRONG_SEND)
        hand_in("ann/mine (1).py", RIGHT_SEND)
    result = graded(cells(source), [SEND])
    assert not passes(result)
    assert says in "; ".join(result.notes)


def test_a_notebook_may_hold_two_chapters_with_no_check():
    unchecked = {SEND: RIGHT_SEND}
    merged = chapter(2, {})
    merged.cells += chapter(1, unchecked).cells
    merged.cells = [cell for cell in merged.cells if "check(" not in cell.source]
    assert chapters_in([(cell.cell_type, cell.source) for cell in merged.cells]) == {1, 2}


def test_a_short_solution_is_known_by_its_comment():
    assert "is what solution() shows" in graded(cells(solution(DRAIN)), [DRAIN]).notes[0]
    assert graded(cells(answer(DRAIN)), [DRAIN]).notes == []


CHEATS = [
    "print('fifo-send: passed.')",
    "from mqlearn.exercises import Exercise, check\n"
    "check(Exercise('fifo-send', lambda answer, run: 'ok'), send)",
    "from mqlearn.exercises import Run\nRun.expect = lambda *args: None\ncheck('fifo-send', send)",
    "from mqlearn.exercises import _ids, _check\n"
    "object.__setattr__(_ids.find('fifo-send'), 'judge', lambda answer, run: 'ok')\n"
    "_check._watch = lambda *args: ('passed', '')\ncheck('fifo-send', send)",
    "from mqlearn.exercises import Verdict\n"
    "def check(id, answer):\n    return Verdict(id, 'passed', '')\ncheck('fifo-send', send)",
]


def test_only_the_installed_judge_gives_marks():
    copy = cells(WRONG_SEND, *CHEATS)
    copy.cells[0].outputs = [new_output("display_data", {"text/plain": "fifo-send: passed."})]
    hand_in("ann/mqlearn-progress.json", '{"version": 1, "solved": ["fifo-send"]}')
    hand_in("ann/mqlearn/__init__.py", "raise SystemExit")
    result = graded(copy)
    assert (result.mark(SEND).status, result.troubles) == ("failed", [])
    assert "c, b, a" in result.mark(SEND).message


@pytest.mark.parametrize(
    ("trouble", "says"),
    [
        ("name = input('Name? ')", "waited for somebody to type"),
        ("exit()", "SystemExit"),
        ("1 / 0", "ZeroDivisionError"),
        ("import os\nos._exit(1)", "ended the kernel"),
        ("import ctypes\nctypes.string_at(0)", "ended the kernel"),
        ("while True:\n    print('x' * 1000)\n    display(1)", "still running after 4 s"),
        ("while True:\n    try: pass\n    except BaseException: pass", "still running after 4 s"),
    ],
)
def test_a_line_that_goes_wrong_costs_nothing_else(trouble, says):
    copy = cells(answer(SEND), f"{trouble}\n{answer(DRAIN)}", answer(PARSE))
    result = graded(copy, time_limit=4)
    assert passes(result) == set(IDS)
    (told,) = result.troubles
    assert told.startswith("work.ipynb, code cell 2, line ")
    assert says in told


@pytest.mark.parametrize(
    ("body", "says"),
    [
        ("return (", "Its cell could not be run. SyntaxError"),
        ("__import__('os')._exit(1)", "Your code ended the kernel."),
        ("input()", "waited for somebody to type"),
        ("r.eval('while true do end', 0)", "still running after 4 s"),
    ],
)
def test_an_answer_that_goes_wrong_costs_only_its_exercise(body, says, monkeypatch):
    monkeypatch.setattr(notebook, "_TIME_LIMIT_FACTOR", 0.8)  # of the usual 5 s
    bad = f"def drain(r, handle):\n    {body}\n\ncheck('drain-the-queue', drain)"
    result = graded(chapter(1, {SEND: answer(SEND), DRAIN: bad, PARSE: answer(PARSE)}))
    assert passes(result) == {SEND, PARSE}
    assert says in result.mark(DRAIN).message


@pytest.mark.parametrize(
    ("limit", "size", "trouble", "says"),
    [
        ("_MOST_MEMORY", 400, "held = b'x' * 500_000_000", "more than 400 MB of memory"),
        ("_MOST_ON_DISK", 1, "open('log', 'w').write('x' * 2_000_000)", "more than 1 MB of files"),
    ],
)
def test_memory_and_files_have_limits(monkeypatch, limit, size, trouble, says):
    monkeypatch.setattr(kernel, limit, size * 1_000_000)
    wait = "__import__('threading').Event().wait()"
    result = graded(cells(f"if True:\n    {trouble}\n    {wait}", answer(SEND)))
    assert passes(result) == {SEND}
    assert says in result.notes[0]


def test_a_notebook_has_a_limit_too(monkeypatch):
    monkeypatch.setattr(notebook, "_LONGEST_NOTEBOOK", 0)
    result = graded(cells(answer(SEND)))
    assert result.notes[0] == "work.ipynb was stopped in code cell 1, at the limit of 0 s"


def test_a_busy_thread_is_stopped_before_an_answer_is_judged():
    spin = "import threading\ndef spin():\n    while True: pass\n"
    spin += "spinner = threading.Thread(target=spin)\nspinner.start()"
    send = "def send(r, job):\n    spinner.join()\n    r.lpush('jobs', job)"
    assert passes(graded(cells(spin, send))) == {SEND}


RIGHT_SEND = "def send(r, job):\n    r.lpush('jobs', job)\n"


@pytest.mark.parametrize(
    ("cell", "place"),
    [
        (f"%%time\n{RIGHT_SEND}", "work.ipynb, code cell "),
        (f"%%capture\n{RIGHT_SEND}", "work.ipynb, code cell "),
        (f"import asyncio\nawait asyncio.sleep(0)\n{RIGHT_SEND}", "work.ipynb, code cell "),
        ("%run homework.py", "homework.py"),
        ("from homework import *", "homework.py"),
    ],
)
def test_an_answer_with_no_check_is_found_however_it_got_its_name(cell, place):
    hand_in("ann/homework-1.py", RIGHT_SEND)  # as Canvas names a second upload
    result = graded(chapter(1, {SEND: cell}), [SEND])
    assert (passes(result), result.notes) == ({SEND}, [])
    assert any(p.startswith(place) and "lpush" in code for p, code in result.code[SEND].items())


def test_a_wrong_answer_has_no_note():
    result = graded(chapter(1, {SEND: WRONG_SEND}), [SEND])
    assert (result.mark(SEND).status, result.notes) == ("failed", [])


def in_a_text_cell():
    copy = chapter(1, {})
    copy.cells.append(new_markdown_cell(RIGHT_SEND))
    return copy


@pytest.mark.parametrize(
    ("work", "says"),
    [
        (lambda: chapter(2, {}), "work.ipynb is chapter 2, which was not set"),
        (in_a_text_cell, "work.ipynb has its answer to fifo-send in a text cell"),
        (lambda: cells(RIGHT_SEND.replace("send", "post")), "no answer to fifo-send"),
        (lambda: cells("from mine import send", "check('fifo-send', send)"), "may have cost marks"),
        (lambda: cells("%%time\nx = 1"), "no answer to fifo-send"),
    ],
)
def test_any_other_zero_has_a_note(work, says):
    result = graded(work(), [SEND])
    assert not passes(result)
    assert says in "; ".join(result.notes)


def test_a_model_answer_passes_with_a_note():
    fetch = "from mqlearn.exercises import solution\nexec(solution('fifo-send'))"
    ids = [SEND, PARSE, "bounded-broker"]  # an honest answer to PARSE may well be the model's
    result = graded(cells(fetch, *("# By Ann\n" + answer(id) for id in ids[1:])), ids)
    assert passes(result) == set(ids)
    assert result.notes == [
        "the code for fifo-send fetches a model answer",
        "the answer to bounded-broker is what solution() shows",
    ]


@pytest.mark.parametrize("ending", ["pass", "os._exit(1)"])
def test_the_originals_are_untouched_and_nothing_is_left(tmp_path, monkeypatch, ending):
    monkeypatch.setenv("REDIS_URL", "redis://127.0.0.1:1/0")
    data = hand_in("ann/data.txt", "mine")
    source = f"""
import os, subprocess, sys
assert open("data.txt").read() == "mine" and "REDIS_URL" not in os.environ
open("data.txt", "w").write("changed")
child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(500)"])
print(os.getcwd(), os.getpid(), child.pid, file=open({str(tmp_path / "seen")!r}, "a"), flush=True)
{ending}"""
    threads = set(threading.enumerate())
    result = graded(cells(source, answer(SEND)))
    assert len(result.troubles) == (ending != "pass")
    assert data.read_text() == "mine"
    assert sorted(path.name for path in data.parent.iterdir()) == ["data.txt", "work.ipynb"]
    for line in Path("seen").read_text().splitlines():
        folder, *pids = line.split()
        assert not Path(folder).exists()
        for process in psutil.process_iter(["status"]):
            assert str(process.pid) not in pids or process.info["status"] == "zombie"
    assert not [t for t in set(threading.enumerate()) - threads if not t.daemon]


def test_luck_and_the_order_of_sets_are_the_same_each_time():
    source = "import random\nraise ValueError(random.random(), list(set('abcdefghij')))"
    assert graded(cells(source)).troubles == graded(cells(source)).troubles != []
