"""What a release offered still works, and what it stored still opens. Each has a folder here."""

import json
import pkgutil
import shutil
from importlib.resources import files
from pathlib import Path

import pytest
from click.testing import CliRunner

from mqlearn import Broker, Client, JobFailed, Worker, basic
from mqlearn.cli import main
from mqlearn.cli._folder import _fingerprint
from mqlearn.exercises import catalog, check, progress
from tests.releases.record import AWKWARD, flags, parameters
from tests.test_docs import anchors, local_links

RELEASES = [path.parent for path in Path(__file__).parent.glob("*/surface.json")]
NEW_DEFAULTS = {
    "stage POSITIONAL_OR_KEYWORD = 11": "stage POSITIONAL_OR_KEYWORD = None",  # still all of them
    "replicas KEYWORD_ONLY = 0": "replicas KEYWORD_ONLY = None",  # see CHANGELOG.md
    "job_ids POSITIONAL_OR_KEYWORD": "job_ids POSITIONAL_OR_KEYWORD = ()",
}
REMOVED_SCRIPTS = {"finish", "reclaim"}  # CHANGELOG.md has the step to take
WRITE = {
    "string": lambda r, key, value: r.set(key, value),
    "list": lambda r, key, value: r.rpush(key, *value),
    "set": lambda r, key, value: r.sadd(key, *value),
    "zset": lambda r, key, value: r.zadd(key, value),
    "hash": lambda r, key, value: r.hset(key, mapping=value),
}


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request):
    return request.param


@pytest.fixture
def surface(release):
    return json.loads((release / "surface.json").read_text())


@pytest.fixture
def stored(r, release):
    for key, (kind, value) in json.loads((release / "redis.json").read_text()).items():
        WRITE[kind](r, key, value)
    return r


def test_every_public_name_takes_the_arguments_that_it_took(surface):
    for path, before in surface["names"].items():
        value = pkgutil.resolve_name(path)
        if before := [NEW_DEFAULTS.get(parameter, parameter) for parameter in before]:
            now = parameters(value.fget if isinstance(value, property) else value)
            assert [p for p in now if p in before] == before, path
            positional = [p for p in before if "POSITIONAL" in p]
            assert now[: len(positional)] == positional, path
            assert all(" = " in p for p in now if p not in before), path


def test_every_flag_is_still_there(surface):
    for command, before in surface["flags"].items():
        assert set(before) <= set(flags()[command])


def test_every_exercise_is_still_there(surface):
    assert set(surface["exercises"]) <= set(catalog())


def test_a_learners_copy_of_chapter_10_finds_the_scripts_that_it_reads(surface):
    for name in set(surface["scripts"]) - REMOVED_SCRIPTS:
        assert (files("mqlearn.reliable") / "lua" / f"{name}.lua").is_file()


def test_finished_jobs_can_be_read(stored):
    client = Client(Broker(stored, "the shop"))
    assert client.job("done").result(0) == AWKWARD
    with pytest.raises(JobFailed, match="ZeroDivisionError"):
        client.job("dead").result(0)
    [letter] = client.broker.dead()
    assert (letter.id, letter.task, letter.args) == ("dead", "fail", AWKWARD)
    assert client.job("retry").state == "scheduled"


def test_unfinished_jobs_can_be_run(stored):
    broker, ran = Broker(stored, "the shop"), []
    worker = Worker(broker)
    worker.task(lambda job_id, values: ran.append((job_id, values)), name="send email")
    worker.task(lambda *args: args, name="fail")
    broker.requeue("dead")
    worker.drain()
    assert ran == [(job_id, AWKWARD) for job_id in ("running:1", "running:2", "ready", "delayed")]
    assert Client(broker).job("dead").result(0) == AWKWARD
    counts = broker.stats()
    assert [counts[state] for state in ("scheduled", "ready", "running", "done")] == [1, 0, 0, 6]


def test_the_basic_queues_jobs_can_be_run(stored):
    broker, sums = basic.Broker(stored), []
    worker = basic.Worker(broker)
    worker.task(lambda a, b: sums.append(a + b), name="add")
    assert (worker.drain(), sums) == (1, [9])
    assert [(entry["message"], entry["worker"]) for entry in broker.failed()] == [
        ("not JSON", "till")
    ]


def test_progress_is_kept_and_added_to(release):
    shutil.copy(release / "progress.json", "mqlearn-progress.json")
    check("fifo-send", lambda r, job: r.lpush("jobs", job)).require()
    assert progress().solved == ["warm-up", "fifo-send"]


def test_a_course_folder_is_recognised_and_left_alone(release):
    shutil.copy(release / "copies.txt", ".mqlearn-copies")
    names = [line.split()[2] for line in (release / "copies.txt").read_text().splitlines()]
    Path("docs").mkdir()
    for name in names:
        Path(name).write_text("my work")
    result = CliRunner().invoke(main, ["lab", "--copy-only"], catch_exceptions=False)
    assert f"is in {Path.cwd()} " in result.output
    assert "differs" not in result.output
    assert {Path(name).read_text() for name in names} == {"my work"}


@pytest.mark.parametrize(
    "release", [r for r in RELEASES if (r / "links.txt").exists()], ids=lambda path: path.name
)
def test_a_course_folders_links_lead_to_todays_pages(release):
    names = [line.split()[2] for line in (release / "copies.txt").read_text().splitlines()]
    Path("docs").mkdir()
    for name in names:
        Path(name).write_text("as it was copied")
    unchanged = _fingerprint(b"as it was copied")
    Path(".mqlearn-copies").write_text("".join(f"v1 {unchanged} {name}\n" for name in names))
    CliRunner().invoke(main, ["lab", "--copy-only"], catch_exceptions=False)

    links = [(Path(), link) for link in (release / "links.txt").read_text().split()]
    for page in Path("docs").iterdir():
        assert page.read_text("utf-8") != "as it was copied"
        links += [(page.parent, link) for link in local_links(page) if link[0] != "#"]
    for folder, link in links:
        name, _, anchor = link.partition("#")
        assert (folder / name).is_file(), link
        assert not anchor or anchor.lower() in anchors(folder / name), link
