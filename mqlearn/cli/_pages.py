"""The pages of the course, as a learner gets them."""

import json
import posixpath
import re
from pathlib import Path

from mqlearn._support.catalog import stages
from mqlearn._support.shipped import shipped
from mqlearn.cli._folding import folded, with_answers_folded

# A diagram or a brief gives nothing away.
_KEEPS_ITS_OUTPUT = re.compile(r"\A(diagram|brief)\(")
_LOCAL_LINK = re.compile(r"\[([^\]]+)\]\((\.\./[^)\s]+)\)")
_SECTION_LINK = re.compile(r"\]\(((?:docs/)?([\w-]+\.md)?)#([\w-]+)\)")
# A learner keeps their notebooks, which may link to a page that has since joined another.
MOVED_PAGES = {
    "docs/crash-testing.md": "testing.md#crash_test",
    "docs/race-testing.md": "testing.md#race_test",
    "docs/troubleshooting.md": "set-up.md#troubleshooting",
    "docs/grading.md": "teachers.md#grading",
    "docs/simulation.md": "reference.md#simulating-load",
}


def learners_notebook(source: Path) -> bytes:
    """Return a notebook that has not been run, so that no prediction is spoilt."""
    notebook = json.loads(source.read_bytes())
    notebook["cells"] = list(with_answers_folded(notebook["cells"]))
    for cell in notebook["cells"]:
        if cell["cell_type"] == "markdown":
            cell["source"] = [_relinked(line, source) for line in cell["source"]]
        elif cell["cell_type"] == "code":
            if not _KEEPS_ITS_OUTPUT.search("".join(cell["source"])):
                cell["outputs"] = []
            for part in (cell, *cell["outputs"]):
                if "execution_count" in part:
                    part["execution_count"] = None
    return (json.dumps(notebook, indent=1, ensure_ascii=False) + "\n").encode()


def learners_doc(source: Path) -> bytes:
    page = _relinked(source.read_text("utf-8"), source)
    if source.name == "project.md":  # a course folder has no stages' folders to link to
        briefs = (f"\n{stage.brief}\n\n{folded('Hint', stage.hint)}\n" for stage in stages())
        page += "\n## The briefs\n" + "".join(briefs)
    return page.encode()


def pointer_to(link: str) -> bytes:
    page, _, anchor = link.partition("#")
    return f"This page is now [part of another]({page}#{_heading_id(page, anchor)}).\n".encode()


def _relinked(markdown: str, page: Path) -> str:
    """In a course folder the notebooks are at the top, the docs are below, and nothing else is."""
    folder = "docs" if page.suffix == ".md" else "."

    def relink(link: re.Match[str]) -> str:
        words, target = link[1], link[2].removeprefix("../")
        if not target.startswith(("notebooks/", "docs/")):
            return words
        inside = target.removeprefix("notebooks/")
        return f"[{words}]({posixpath.relpath(f'/{inside}', f'/{folder}')})"

    def to_a_section(link: re.Match[str]) -> str:
        return f"]({link[1]}#{_heading_id(link[2] or page.name, link[3])})"

    return _SECTION_LINK.sub(to_a_section, _LOCAL_LINK.sub(relink, markdown))


def _heading_id(page: str, anchor: str) -> str:
    """GitHub writes a heading's id in lower case, with no punctuation. JupyterLab keeps both."""
    (source,) = shipped(f"docs/{page}")
    headings = re.findall(r"^#+ (.+)", source.read_text("utf-8"), re.MULTILINE)
    ids = [heading.replace("`", "").replace(" ", "-") for heading in headings]
    return next((id for id in ids if re.sub(r"[^\w-]", "", id.lower()) == anchor), anchor)
