"""The learner's copy of a chapter gives no answer away, and loses nothing."""

import itertools
import re
import shutil

import nbformat
import pytest

from mqlearn.cli._pages import MOVED_PAGES, learners_doc, learners_notebook, pointer_to
from tests.course.chapters import NOTEBOOKS, ROOT

every_chapter = pytest.mark.parametrize("source", NOTEBOOKS, ids=lambda path: path.name[:2])


def copy_of(source, monkeypatch, with_a_server=True):
    monkeypatch.setattr(shutil, "which", lambda name: name if with_a_server else None)
    copy = nbformat.reads(learners_notebook(source), 4)
    nbformat.validate(copy)
    return copy.cells


@every_chapter
def test_only_diagrams_and_briefs_keep_their_outputs(source, monkeypatch):
    cells = zip(nbformat.read(source, 4).cells, copy_of(source, monkeypatch), strict=True)
    for ours, theirs in cells:
        if ours.cell_type == "code":
            is_diagram = any("Diagram: " in str(output) for output in ours.outputs)
            kept = is_diagram or ours.source.startswith("brief(")
            assert len(theirs.outputs) == kept * len(ours.outputs)
            assert (theirs.source.endswith(ours.source), theirs.execution_count) == (True, None)


@every_chapter
def test_below_a_predict_no_text_and_no_title_is_on_show(source, monkeypatch):
    below_a_predict = False
    for cell in copy_of(source, monkeypatch):
        hidden = cell.metadata.get("jupyter", {}).get("source_hidden", False)
        if cell.cell_type == "code":
            draws = bool(re.search(r"\bplot_\w+\(|\.(plot|timeline|dashboard)\(", cell.source))
            assert hidden or not (draws and below_a_predict), cell.source
            # A number to change, or a thing to write, must not be hidden with the title.
            assert not (hidden and re.search(r"^[A-Z_]+ = |check\(", cell.source, re.M))
        elif cell.source.startswith(("#", "**Predict:**")):
            below_a_predict = not cell.source.startswith("#")
            assert cell.source.count("**Predict:**") == below_a_predict
        else:
            assert "**Predict:**" not in cell.source
            assert cell.source.startswith("<details>") or not below_a_predict


@pytest.mark.parametrize("chapter", [13, 15, 18])
def test_with_no_server_what_a_cell_shows_is_folded_below_it(chapter, monkeypatch):
    copy = copy_of(NOTEBOOKS[chapter], monkeypatch, with_a_server=False)
    below = {above.id: cell for above, cell in itertools.pairwise(copy)}
    cells = nbformat.read(NOTEBOOKS[chapter], 4).cells
    skipped = [c for c in cells if "if server_installed():" in c.source and c.outputs]
    assert len(copy) - len(cells) == len(skipped) > 0
    for cell in skipped:
        fold = below[cell.id]
        assert fold.source.startswith("<details><summary>That cell needs redis-server")
        figures = [
            {"image/png": png} for o in cell.outputs if (png := o.get("data", {}).get("image/png"))
        ]
        assert list(fold.attachments.values()) == figures
        assert all(output.get("text", "").strip() in fold.source for output in cell.outputs)


def test_a_link_to_a_section_names_its_heading_as_jupyterlab_does():
    docs = {page.name: learners_doc(page).decode() for page in ROOT.glob("docs/*.md")}
    pages = docs | {source.name: learners_notebook(source).decode() for source in NOTEBOOKS}
    pages |= {name: pointer_to(link).decode() for name, link in MOVED_PAGES.items()}
    links = [
        (target or name, section)
        for name, text in pages.items()
        for target, section in re.findall(r"\]\((?:docs/)?([\w-]+\.md)?#(\S+?)\)", text)
    ]
    assert ("set-up.md", "Progress") in links
    for page, section in links:
        headings = re.findall(r"^#+ (.+)", docs[page].replace("`", ""), re.M)
        assert section in [heading.replace(" ", "-") for heading in headings]
