"""The starter, the briefs, the marks, the model answer and the finale, as a learner meets them."""

import json
import re
from pathlib import Path

import pytest

from mqlearn._support.catalog import find_stage, stages
from mqlearn.cli._folder import copy_course
from mqlearn.cli._pages import learners_doc, learners_notebook
from mqlearn.exercises import (
    brief,
    catalog,
    check,
    check_stage,
    hint,
    kill_nine,
    measure_queue,
    progress,
    solution,
    start_from,
    what_changed,
)
from mqlearn.exercises._progress import record_solved
from tests.chapters.project.helpers import as_ones_own, model, statuses, verdicts
from tests.course.chapters import NOTEBOOKS, ROOT

MINE = Path("myqueue.py")


def passed():
    return [stage for stage, done in progress().stages.items() if done]


def test_the_stages_have_their_ids_and_share_none_with_an_exercise():
    ids = """first-job named-tasks many-workers wait-well pool survive-a-crash slow-jobs retries
        send-once results kill-nine outage time-limit"""
    now = [stage.id for stage in stages()]
    assert now == list(progress().stages)
    assert now[: len(ids.split())] == ids.split()
    assert not set(now) & set(catalog())


@pytest.mark.parametrize("stage", stages(), ids=lambda stage: stage.id)
def test_the_chapter_and_the_learners_page_show_the_brief_from_the_stages_folder(stage):
    page = learners_doc(ROOT / "docs/project.md").decode()
    assert f"{brief(stage.id)}\n\n<details><summary>Hint</summary>\n\n{hint(stage.id)}" in page
    cells = json.loads(learners_notebook(NOTEBOOKS[stage.chapter]))["cells"]
    at = [cell["source"] for cell in cells].index([f"brief({stage.number})"])
    assert "".join(cells[at]["outputs"][0]["data"]["text/markdown"]) == brief(stage.number)
    assert cells[at + 1]["source"][-1].endswith(f'check_stage("{stage.id}")')
    assert f"hint({stage.number})" in cells[at + 1]["source"][0]


def test_the_starter_is_not_attempted_and_each_check_reads_the_file_anew():
    assert f"There is no myqueue.py in {Path.cwd()}." in check_stage(1).message
    copy_course(Path())
    verdict = check_stage("retries")
    assert (verdict.exercise, verdict.status) == ("first-job", "not attempted yet")
    assert "in send: `raise NotImplementedError`" in verdict.message
    assert "`start_from(7)`" in verdict.message

    MINE.write_text(as_ones_own(model(2)), encoding="utf-8")
    verdict = check_stage(" Many workers ")
    assert (verdict.exercise, verdict.status) == ("many-workers", "failed")
    assert "These two steps conflict" in verdict.message
    assert "till: (1) LRANGE jobs" in verdict.chart.alt
    assert verdict.chart.get_suptitle().startswith("A promise broke: order-1 was sent once and ran")
    assert passed() == ["first-job", "named-tasks"]
    assert re.search(r"Chapter  2 .*\[x\] stage 2  \[ \] stage 3", repr(progress()))
    assert progress().solved == []


@pytest.mark.parametrize(
    "source",
    [
        "from mqlearn import *",
        "from mqlearn_chapters.project.s01_first_job.model import *",
        "import mqlearn as m\nBroker, Worker = m.Broker, m.Worker\nclass Client(m.Client): pass",
    ],
)
def test_a_file_that_leaves_the_work_to_ours_earns_no_mark(source):
    MINE.write_text(source)
    verdict = check_stage(1)
    assert verdict.passed
    assert "earns no mark" in verdict.message
    assert passed() == []


def test_importing_retry_and_job_failed_costs_no_mark():
    MINE.write_text(f"from mqlearn import JobFailed, Retry\n{model(1)}", encoding="utf-8")
    assert check_stage(1).passed
    assert passed() == ["first-job"]


def test_starting_from_the_model_loses_nothing(capsys):
    for work in ("mine = 1", "mine = 2"):
        MINE.write_text(work)
        start_from(5, again=True)
        start_from("pool", again=True)
    assert "kept as myqueue_old_2.py" in capsys.readouterr().out
    assert MINE.read_text("utf-8") == solution(5)
    assert [path.read_text() for path in sorted(Path().glob("*_old_*"))] == ["mine = 1", "mine = 2"]


def test_running_start_from_again_leaves_later_work_in_place(capsys):
    start_from(2)
    assert "edits that are in no file" in capsys.readouterr().out
    MINE.write_text(work := as_ones_own(model(3)), encoding="utf-8")
    assert check_stage(3).passed
    for stage, why in [(2, "started from stage 2 before"), (1, "passed a stage after 1")]:
        start_from(stage)
        assert f"{why}. To start over, run start_from({stage}, again" in capsys.readouterr().out
        assert MINE.read_text("utf-8") == work
    MINE.unlink()
    start_from(2)
    assert MINE.read_text("utf-8") == solution(2)
    assert passed() == ["first-job", "named-tasks", "many-workers"]


def test_the_model_earns_no_tick_even_with_a_name_on_top_and_takes_none_away():
    record_solved("named-tasks")
    MINE.write_text(f"# mine\n{model(1)}\n\n", encoding="utf-8")
    verdict = check_stage(1)
    assert verdict.passed
    assert "earns no tick" in verdict.message
    assert passed() == ["named-tasks"]


def test_what_a_stage_changed():
    assert "+    def renew(self, receipt, lease):" in what_changed(7)
    assert "class Client" not in what_changed(7)
    assert "+class Client" in what_changed(1)
    assert "changes nothing" in what_changed(11)
    assert 230 < len(solution(10).splitlines()) < 280
    assert len(solution(13).splitlines()) <= 320


def test_a_stage_that_does_not_exist_is_named():
    last = len(stages())
    for ask in (brief, check_stage, what_changed, start_from, hint, solution):
        with pytest.raises(
            ValueError, match=f"no stage {last + 1}. Give a number from 1 to {last}"
        ):
            ask(last + 1)
    with pytest.raises(ValueError, match="The nearest are: slow-jobs"):
        hint("slow-job")
    with pytest.raises(ValueError, match=r"run check_stage\('pool'\)"):
        check("pool", print)


def test_with_no_server_the_stage_that_needs_one_is_skipped(monkeypatch):
    monkeypatch.setenv("PATH", "")
    found = verdicts(model(len(stages())))
    assert statuses(found) == ["skipped" if s.needs_server else "passed" for s in stages()]
    assert "apt install redis-server" in found[find_stage("kill-nine").number - 1].message
    with pytest.raises(RuntimeError, match="redis-server is not on the PATH"):
        measure_queue("model")


def test_the_finale_tells_of_an_error_in_a_real_process(needs_redis_server):
    MINE.write_text(model(10, ("self.broker.reap()", "self.broker.raep()")), encoding="utf-8")
    verdict = kill_nine()
    assert verdict.status == "failed"
    assert "in step: `self.broker.raep()`" in verdict.message
    with pytest.raises(RuntimeError, match="only a queue that passes stage 11"):
        measure_queue()


@pytest.mark.thorough
def test_the_model_makes_the_four_trips_that_chapter_13_tells_of(needs_redis_server):
    ours, theirs = measure_queue("reliable"), measure_queue("model")
    assert (round(ours.trips), round(theirs.trips)) == (1, 4)
    assert min(ours.drain_rate, theirs.drain_rate, ours.recovery, theirs.recovery) > 0
