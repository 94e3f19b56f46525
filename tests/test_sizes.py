"""Learners read the source and the manual, so each part has a limit on its size."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
MOST_LINES = {
    "mqlearn/reliable": 2_400,
    "mqlearn": 20_810,  # the aim is 17,000
    "mqlearn mqlearn_chapters": 39_080,  # the aim is 34,000
}


def lines_in(files):
    return sum(Path(file).read_bytes().count(b"\n") for file in files)


@pytest.mark.parametrize("folders", MOST_LINES)
def test_the_source(folders):
    files = [file for folder in folders.split() for file in (ROOT / folder).rglob("*.*")]
    assert 0 < lines_in(file for file in files if file.suffix != ".pyc") <= MOST_LINES[folders]


def test_what_importing_mqlearn_loads():
    program = """import mqlearn, sys
for name, module in sys.modules.items():
    if name.startswith("mqlearn"):
        print(module.__file__)"""
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()
    assert lines_in([*modules, *ROOT.glob("mqlearn/reliable/lua/*")]) <= 3_300


def test_the_manual():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    assert len(pages) <= 14
    assert sum(len(page.read_text("utf-8").split()) for page in pages) <= 22_000
