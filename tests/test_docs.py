"""The docs' snippets run as printed, their links lead somewhere, and no public name is missing."""

import importlib
import importlib.util
import itertools
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from mqlearn._support.background import wait_until
from mqlearn._support.process import ChildProcess
from mqlearn._support.server import _free_port
from mqlearn.cli import main
from mqlearn.exercises import solution
from tests.exercises.grading.helpers import cells, hand_in

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
OTHER_PAGES = [ROOT / "CHANGELOG.md", ROOT / "benchmarks" / "README.md"]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
WHERE_THE_NAMES_ARE = {
    "": "reference reliable",
    ".basic": "reference",
    ".reliable": "reliable",
    ".pools": "pools-and-routes",
    ".routing": "pools-and-routes",
    ".lab": "reference testing pools-and-routes",
    ".exercises": "reference",
    ".exercises.kit": "teachers",
}
# The blocks under these headings are run by another test, which needs more around them.
RUN_ELSEWHERE = {
    "mqlearn": ".ci/run",
    "With nbgrader": "tests/cli/test_nbgrader.py",
    "Writing your own exercise": "tests/exercises/test_adding.py",
}


def markdown_cells(path):
    cells = json.loads(path.read_bytes())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "markdown"]


def markdown(path):
    return path.read_text("utf-8") if path.suffix == ".md" else "\n".join(markdown_cells(path))


def prose(path):
    return re.sub(r"^```.*?^```", "", markdown(path), flags=re.S | re.M)


def blocks(page):
    """Yield the heading, the language and the text of each fenced block."""
    heading = ""
    for found in re.finditer(r"^#+ ([^\n]*)|^```(\w*)\n(.*?)^```", markdown(page), re.S | re.M):
        heading = found[1] or heading
        if found[3]:
            yield heading, found[2], found[3]


def snippets(page, language):
    return [text for _, kind, text in blocks(page) if kind == language]


def anchors(path):
    headings = re.findall(r"^#+ (.*)", prose(path), flags=re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def run(*command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def activated(monkeypatch):
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)


def test_every_block_is_of_a_kind_that_a_test_runs():
    for page in PAGES + OTHER_PAGES:
        for heading, language, text in blocks(page):
            if language == "json":
                json.loads(text)
            elif heading == "Three terminals":
                assert language in ("py", "console")
            elif heading not in RUN_ELSEWHERE:
                assert language in ("python", "ipython", "sh"), (page.name, heading)
                assert page in PAGES


@pytest.mark.both_back_ends
@pytest.mark.parametrize("page", [p for p in PAGES if snippets(p, "python")], ids=lambda p: p.name)
def test_the_examples_run(page):
    Path("examples.py").write_text("\n".join(snippets(page, "python")), encoding="utf-8")
    run(sys.executable, "examples.py")


@pytest.mark.parametrize("cell", [cell for page in PAGES for cell in snippets(page, "ipython")])
def test_a_cell_runs_in_a_new_notebook(cell):
    Path("myqueue.py").write_text(solution(1), encoding="utf-8")
    Path("cell.ipy").write_text(cell, encoding="utf-8")
    assert "order-1" in run(
        sys.executable, "-m", "IPython", f"--ipython-dir={Path.cwd()}", "cell.ipy"
    )


@pytest.mark.skipif(sys.platform == "win32", reason="the commands are for a POSIX shell")
@pytest.mark.parametrize(
    "commands",
    [
        pytest.param(text, id=heading)
        for page in PAGES
        for heading, language, text in blocks(page)
        if language == "sh" and heading not in RUN_ELSEWHERE
    ],
)
def test_the_commands_run(commands, request):
    Path(".venv").symlink_to(sys.prefix)
    if not commands.startswith(".venv/"):
        request.getfixturevalue("activated")
    shutil.copytree(ROOT / "notebooks", "notebooks")
    Path("myqueue.py").write_text(solution(1), encoding="utf-8")
    hand_in("ann.ipynb", cells('check("one-clock", print)')).parent.rename("week-7")
    run("sh", "-ec", commands)


@pytest.mark.skipif(sys.platform == "win32", reason="the commands are for a POSIX shell")
def test_the_three_terminals(needs_redis_server, activated, request):
    def without_what_varies(text):
        return re.sub(r"[0-9a-f]{20}|\d{4}-\d\d-\d\d [\d:]{8}|[\d.]+ s\b", "*", text).split()

    page, port = ROOT / "docs" / "command-line.md", str(_free_port())
    (tasks,) = snippets(page, "py")
    Path("tasks.py").write_text(tasks, encoding="utf-8")
    # Only the port is changed, because somebody's own Redis may be on the one that is printed.
    server, worker, *sender = [text.replace("6400", port) for text in snippets(page, "console")]
    for terminal, ready in [(server, "Ready to accept"), (worker, "started, with tasks")]:
        process = ChildProcess(["sh", "-ec", terminal.replace("$ ", "")])
        request.addfinalizer(process.kill)
        wait_until(lambda: ready in process.output())  # noqa: B023
    export, *steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", "".join(sender), re.M)
    for command, shown in steps:
        # A reader types slowly enough for the retry to come first.
        def shows_that(command=command, shown=shown):
            printed = run("sh", "-ec", f"{export[0]}; {command}")
            if command != "mqlearn stats":
                assert without_what_varies(printed) == without_what_varies(shown)
            return without_what_varies(printed) == without_what_varies(shown)

        wait_until(shows_that, timeout=60)


@pytest.mark.parametrize("page", PAGES + OTHER_PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_a_command_in_the_prose_names_what_exists(page):
    for span in re.findall(r"`([^`\n]+)`", prose(page)):
        if found := re.match(r"(?:\S+[/\\])?mqlearn (\w+)(.*)", span):
            flags = {
                flag for parameter in main.commands[found[1]].params for flag in parameter.opts
            }
            assert {word for word in shlex.split(found[2]) if word[:2] == "--"} <= flags, span
        elif found := re.match(r"python -m ([\w.]+)", span):
            assert importlib.util.find_spec(found[1]), span
        elif found := re.match(r"(?:bash |python )?((?:tests|benchmarks|\.ci)/[\w./]*)", span):
            assert (ROOT / found[1]).exists(), span


def local_links(path):
    text = re.sub(r"`[^`\n]*`", "code", prose(path))
    return [link for link in re.findall(r"\]\(([^)]+)\)", text) if not link.startswith("http")]


@pytest.mark.parametrize("path", PAGES + OTHER_PAGES + NOTEBOOKS, ids=lambda path: path.name)
def test_the_links_lead_somewhere(path):
    for link in local_links(path):
        name, _, anchor = link.partition("#")
        target = path.parent / name if name else path
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
        # A learner's folder holds the notebooks and the docs, and nothing else.
        assert path not in NOTEBOOKS or target.resolve() in NOTEBOOKS + PAGES[1:], link


def test_each_chapter_leads_to_the_next_and_the_readme_to_everything():
    for chapter, following in itertools.pairwise(NOTEBOOKS):
        assert following.name in local_links(chapter), chapter.name
    linked = {ROOT / link.partition("#")[0] for link in local_links(PAGES[0])}
    assert linked >= {*NOTEBOOKS, *PAGES[1:], *OTHER_PAGES}


@pytest.mark.parametrize("module", WHERE_THE_NAMES_ARE)
def test_every_public_name_is_on_its_page(module):
    pages = WHERE_THE_NAMES_ARE[module].split()
    text = "".join(markdown(ROOT / "docs" / f"{page}.md") for page in pages)
    names = importlib.import_module(f"mqlearn{module}").__all__
    assert [name for name in names if not re.search(rf"`{name}\b", text)] == []


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.name)
def test_each_chapter_closes_with_two_or_three_things_to_read(path):
    close = markdown_cells(path)[-1].partition("## Further reading")[2]
    assert len(re.findall(r"^- \[.+\]\(https://.+\), .+: .+\.$", close, flags=re.M)) in (2, 3)
