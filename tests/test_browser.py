"""Follow the course as a learner does: `mqlearn lab`, then JupyterLab in a real browser."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import nbformat
import pytest

from mqlearn._support.catalog import find_stage
from mqlearn._support.process import ChildProcess
from mqlearn.cli._folder import where_to_go_on
from mqlearn.exercises import progress, solution
from mqlearn.exercises._model import put_model_in
from mqlearn.lab import wait_until
from tests.chapters.project.helpers import as_ones_own
from tests.course.chapters import NOTEBOOKS
from tests.thorough import THOROUGH

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect
FOLDER = "my course"
PATIENCE_MS = 120_000


@pytest.fixture
def page(tmp_path, monkeypatch):
    chromium = shutil.which("chromium")
    if chromium is None:
        pytest.skip("needs chromium on the PATH")
    for variable in ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(variable, str(tmp_path / variable))
    settings = tmp_path / "JUPYTER_CONFIG_DIR" / "lab" / "user-settings" / "@jupyterlab"
    for name, values in {
        "notebook-extension/tracker": {"windowingMode": "none"},  # keep every cell in the page
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    }.items():
        path = settings / f"{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))

    monkeypatch.setenv("PATH", os.defpath)  # as when the venv has not been activated
    monkeypatch.setenv("SHELL", "/bin/bash")
    options = ["--no-browser", "--allow-root", "--port=0"]
    lab = ChildProcess([sys.executable, "-m", "mqlearn", "lab", FOLDER, *options])
    address = re.compile(r"http://127\.0\.0\.1:[1-9]\d*/lab\S*token=\w+")
    try:
        wait_until(lambda: address.search(lab.output()) or not lab.running, timeout=120)
        assert lab.running, lab.output()
        with playwright.sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=chromium)
            page = browser.new_page(viewport={"width": 1280, "height": 900})
            page.set_default_timeout(PATIENCE_MS)
            expect.set_options(timeout=PATIENCE_MS)
            page.goto(address.search(lab.output())[0])
            yield page
            menu(page, "Kernel", "Shut Down All Kernels…")
            page.get_by_role("button", name="Shut Down All").last.click()
            expect(page.get_by_text("No Kernel").first).to_be_attached()
            browser.close()
    finally:
        lab.kill()


def menu(page, name, item):
    page.get_by_role("menuitem", name=name, exact=True).click()
    page.locator(".lm-Menu").get_by_text(item, exact=True).click()


def wait_for_kernel(page, notebook):
    """JupyterLab drops a run that comes too early, and its indicator starts out as "idle"."""
    expect(notebook.locator(".jp-Toolbar-kernelName")).to_contain_text("Python")
    expect(page.locator("#jp-main-statusbar")).to_contain_text("| Idle")
    expect(notebook.locator(".jp-Notebook-ExecutionIndicator")).to_have_attribute(
        "data-status", "idle"
    )


def run_all(page, title):
    """Run the notebook in front, and return it once its last cell has run."""
    notebook = page.locator(".jp-NotebookPanel", has=page.locator("h1", has_text=title))
    wait_for_kernel(page, notebook)
    last_prompt = notebook.locator(".jp-CodeCell .jp-InputPrompt").last
    expect(last_prompt).to_have_text("[ ]:")
    menu(page, "Run", "Run All Cells")
    expect(last_prompt).to_have_text(re.compile(r"\[\d+\]:"))
    expect(notebook.locator('[data-mime-type="application/vnd.jupyter.stderr"]')).to_have_count(0)
    return notebook


def answer(page, cell, line):
    cell.locator(".cm-line").nth(1).click()  # the body of the stub
    page.keyboard.press("End")
    page.keyboard.press("Shift+Home")
    page.keyboard.insert_text(line)
    page.keyboard.press("Control+Enter")
    return cell.locator(".jp-OutputArea")


def test_a_learners_first_hour(page):
    expect(page.locator("h1")).to_contain_text("Start here")
    expect(page.locator(".jp-OutputArea-child")).to_have_count(0)
    page.get_by_role("link", name="chapter 1", exact=True).click()
    expect(page.get_by_alt_text("The client leaves a job")).to_be_visible()
    expect(page.locator(".jp-OutputArea-child")).to_have_count(2)  # the diagram and the brief
    chapter = run_all(page, "1. Client, broker, worker")
    expect(chapter.get_by_text("Sum of 7,2 is: 9").first).to_be_visible()
    expect(chapter.get_by_alt_text("The client leaves a job")).to_be_visible()

    cell = chapter.locator(".jp-CodeCell", has_text='check("fifo-send"')
    expect(cell).to_contain_text("not attempted yet")
    verdict = answer(page, cell, 'r.rpush("jobs", job)')
    expect(verdict).to_contain_text("failed. Sent a, b, c; received c, b, a.")
    page.screenshot(path="wrong.png")
    verdict = answer(page, cell, 'r.lpush("jobs", job)')
    expect(verdict).to_contain_text("fifo-send: passed")
    expect(verdict.locator(".mqlearn-callout")).to_have_count(1)
    page.screenshot(path="right.png")
    assert progress(Path(FOLDER)).solved == ["fifo-send"]

    chapter.get_by_role("slider").click()
    page.keyboard.press("ArrowRight")
    expect(chapter.locator(".widget-html")).to_contain_text("7,2 sent")
    page.screenshot(path="slider.png")

    after_a_restart_the_first_cell_is_enough(page, chapter)
    the_queue_is_written_beside_the_notebook(page, chapter)
    the_glossary_opens(page)
    a_link_lands_on_its_section(page)
    the_scheduler_can_be_played(page)
    the_terminal_has_the_command(page)


def run_cell(page, cell):
    cell.locator(".cm-line").first.click()
    page.keyboard.press("Control+Enter")


def after_a_restart_the_first_cell_is_enough(page, chapter):
    menu(page, "Kernel", "Restart Kernel and Clear Outputs of All Cells…")
    page.locator(".jp-Dialog").get_by_role("button", name="Confirm Kernel Restart").click()
    expect(chapter.locator(".jp-OutputArea-child")).to_have_count(0)
    wait_for_kernel(page, chapter)
    first = chapter.locator(".jp-CodeCell").first
    run_cell(page, first)
    expect(first.locator(".jp-InputPrompt")).to_have_text("[1]:")
    cell = chapter.locator(".jp-CodeCell", has_text='check("drain-the-queue"')
    cell.locator(".cm-line").first.click()
    page.keyboard.press("Home")
    page.keyboard.insert_text('hint("drain-the-queue")\nprogress()\n')
    page.keyboard.press("Control+Enter")
    for words in ("Hint.", "Next: the exercise drain-the-queue", "not attempted yet"):
        expect(cell.locator(".jp-OutputArea")).to_contain_text(words)
    page.screenshot(path="restarted.png")


def the_queue_is_written_beside_the_notebook(page, chapter):
    chapter.get_by_role("link", name="open beside this notebook").click()
    briefs = page.locator(".jp-MarkdownViewer")
    briefs.get_by_text("Hint", exact=True).first.click()
    expect(briefs.get_by_text("is a good start")).to_be_visible()
    page.screenshot(path="briefs.png")
    menu(page, "File", "Close Tab")

    # The list must not gain this file, and so shift, between the two clicks.
    page.locator('[data-command="filebrowser:refresh"]').click()
    expect(page.locator(".jp-DirListing-item", has_text="mqlearn-progress.json")).to_be_visible()
    page.locator(".jp-DirListing-item", has_text="myqueue.py").dblclick()
    page.get_by_role("tab", name="myqueue.py").hover()
    page.mouse.down()
    page.mouse.move(1230, 450, steps=10)
    page.mouse.up()
    editor, cell = page.locator(".jp-FileEditor"), chapter.locator(".jp-CodeCell").last
    expect(editor).to_be_visible()
    expect(chapter).to_be_visible()
    mine = as_ones_own(solution(1))
    for source, words in [(mine.replace("rpop", "lpop"), "failed"), (mine, "passed")]:
        editor.locator(".cm-line").first.click()
        page.keyboard.press("Control+a")
        page.keyboard.insert_text(source)
        page.keyboard.press("Control+s")
        wait_until(lambda saved=source: Path(FOLDER, "myqueue.py").read_text() == saved, 120)
        run_cell(page, cell)
        expect(cell.locator(".jp-OutputArea")).to_contain_text(f"Stage 1, first-job: {words}")
        expect(cell.locator(".jp-OutputArea img")).to_have_count(int(words == "failed"))
        if words == "failed":
            the_failure_can_be_read(page, cell.locator(".jp-OutputArea"))
        page.screenshot(path=f"queue-{words}.png")
    assert progress(Path(FOLDER)).stages["first-job"]
    told = put_model_in(Path(FOLDER), find_stage(2))
    page.get_by_role("tab", name="myqueue.py").click()
    menu(page, *re.search(r"choose (\w+) > (.+)\.", told).groups())
    expect(editor).to_contain_text(solution(2).splitlines()[2])


def the_failure_can_be_read(page, output):
    """Beside the editor, the pane is narrow."""
    output.get_by_text("The run, as text").click()
    right = "element => element.getBoundingClientRect().right"
    assert output.locator("table").evaluate(right) <= output.evaluate(right)
    output.get_by_text("The run, as text").click()
    output.get_by_role("slider").click()
    for key, presses, shows in [("ArrowRight", 3, "order-2"), ("ArrowLeft", 2, "order-1")]:
        for _ in range(presses):
            page.keyboard.press(key)
        stepper = output.locator(".mqlearn-stepper")
        expect(stepper.locator("div[style*=background]").first).to_contain_text(shows)
    expect(stepper).to_contain_text(re.compile("Your line:.*lpush.*the list jobs"))
    stepper.scroll_into_view_if_needed()


def the_glossary_opens(page):
    page.get_by_role("tab", name="00-start-here.ipynb").click()
    page.get_by_role("link", name="glossary", exact=True).click()
    expect(page.locator(".jp-MarkdownViewer h1")).to_contain_text("Glossary")
    page.screenshot(path="glossary.png")


def a_link_lands_on_its_section(page):
    page.get_by_role("tab", name="00-start-here.ipynb").click()
    page.get_by_role("link", name="Troubleshooting", exact=True).click()
    expect(page.locator(".jp-MarkdownViewer h2", has_text="Troubleshooting")).to_be_in_viewport()


def the_scheduler_can_be_played(page):
    page.get_by_role("tab", name="00-start-here.ipynb").click()
    page.get_by_role("link", name="14. Races", exact=True).click()
    chapter = run_all(page, "14. Races")
    game = chapter.locator(".jp-CodeCell", has_text="race_game(lookers").locator(".jp-OutputArea")
    for move in [*["till moves"] * 3, "freeze", *["office moves"] * 5, *["till moves"] * 2]:
        rows = game.locator("tr").count()
        game.get_by_role("button", name=move).click()
        expect(game.locator("tr")).not_to_have_count(rows)
    expect(game).to_contain_text("You win")
    game.screenshot(path="game.png")


def the_terminal_has_the_command(page):
    page.get_by_role("menuitem", name="File", exact=True).click()
    page.locator(".lm-Menu").get_by_text("New", exact=True).click()
    page.locator(".lm-Menu").get_by_text("Terminal", exact=True).click()
    page.locator(".xterm-screen").click()
    # The terminal is drawn on a canvas, so read what it prints from a file.
    page.keyboard.type("cd docs; mqlearn progress > ../part 2>&1; mv ../part ../printed\n")
    wait_until(Path(FOLDER, "printed").exists, timeout=120)
    assert Path(FOLDER, "printed").read_text().startswith("Next: ")
    page.get_by_role("tab", name="01-client-broker-worker.ipynb").click()


def test_no_predict_shows_its_answer_before_its_cell_has_run(page):
    expect(page.locator("h1")).to_contain_text("Start here")
    for source in NOTEBOOKS if THOROUGH else [NOTEBOOKS[0], NOTEBOOKS[11]]:
        page.locator(".jp-DirListing-item", has_text=source.name).dblclick()
        shipped = {cell.id: cell for cell in nbformat.read(source, 4).cells}
        ours = [shipped.get(c.id, c) for c in nbformat.read(Path(FOLDER, source.name), 4).cells]
        title = page.locator("h1", has_text=ours[0].source.splitlines()[0][2:])
        notebook = page.locator(".jp-NotebookPanel", has=title)
        cells, below_a_predict, hidden = notebook.locator(".jp-Cell"), False, 0
        expect(cells).to_have_count(len(ours))
        for number, cell in enumerate(ours):
            if cell.cell_type == "markdown" and cell.source.startswith(("#", "**Predict:**")):
                below_a_predict = not cell.source.startswith("#")
            elif below_a_predict and (cell.cell_type == "markdown" or has_a_title(cell)):
                one_line = re.compile(r"^\s*(Run the cells|# Run this cell|That cell needs).*\s*$")
                expect(cells.nth(number)).to_have_text(one_line, use_inner_text=True)
                hidden += 1
        assert hidden
        wait_for_kernel(page, notebook)
        if source == NOTEBOOKS[11]:
            a_folded_cell_runs_and_its_text_opens(page, notebook)
        if source != NOTEBOOKS[0]:
            menu(page, "File", "Close and Shut Down Notebook…")
            page.locator(".jp-Dialog").get_by_role("button", name="Ok").click()


def has_a_title(cell):
    return "image/png" in str(cell.outputs) and '"' in cell.source


def a_folded_cell_runs_and_its_text_opens(page, notebook):
    folded = notebook.locator(".jp-CodeCell", has_text="Run this cell to draw").first
    answer = notebook.locator("p", has_text="The load did not even double")
    notebook.locator(".jp-MarkdownCell", has_text="Predict:").first.click()
    menu(page, "Run", "Run All Above Selected Cell")
    for _ in range(3):  # the question, the experiment and the figure
        page.keyboard.press("Shift+Enter")
    expect(folded.locator("img")).to_be_visible()
    expect(answer).to_be_hidden()
    page.screenshot(path="folded.png")
    notebook.locator("summary", has_text="Run the cells above").first.click()
    expect(answer).to_be_visible()
    page.screenshot(path="unfolded.png")
    page.keyboard.press("Control+s")
    wait_until(lambda: where_to_go_on(Path(FOLDER)) == NOTEBOOKS[11].name, 120)
