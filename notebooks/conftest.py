import functools
import re
import shutil

import pytest
from nbformat.v4 import new_output
from nbval.plugin import IPyNbCell

from mqlearn.lab._servers.deployment import SKIPPED
from tests.thorough import THOROUGH

WITH_REAL_SERVERS = ("13", "15", "18")
ALWAYS_ON_BOTH = ("01", "03", "07", "12")  # lists, pub/sub, scripts and streams


def pytest_collectstart(collector):
    # A figure's HTML form holds its pixels, which vary from run to run. Every output that has an
    # HTML form has a plain-text form too, and nbval still compares that.
    if hasattr(collector, "skip_compare"):
        collector.skip_compare += ("text/html",)


@functools.cache
def uses_the_back_end(notebook):
    return bool(re.search(r"fresh_redis|crash_test|incident", notebook.read_text(encoding="utf-8")))


def pytest_itemcollected(item):
    # A chapter's cells share a kernel, and so a group. tests/conftest.py explains "waiting".
    waits = item.path.name.startswith(WITH_REAL_SERVERS)
    item.add_marker(pytest.mark.xdist_group("waiting" if waits else item.path.stem))
    if uses_the_back_end(item.path) and (THOROUGH or item.path.name.startswith(ALWAYS_ON_BOTH)):
        item.add_marker("both_back_ends")


def pytest_collection_modifyitems(items):
    # With no server, a cell that needs one must say that it was skipped, and show nothing else.
    if shutil.which("redis-server") is None:
        for item in items:
            if isinstance(item, IPyNbCell) and "if server_installed():" in item.cell.source:
                item.cell.outputs = [new_output("stream", name="stdout", text=f"{SKIPPED}\n")]
