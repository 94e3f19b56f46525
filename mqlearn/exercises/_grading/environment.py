"""Keep students' code from the teacher's secrets, Redis and Python. This stops slips only."""

import os
import re
import shutil
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest.mock import patch

from mqlearn._support.process import HARMLESS_VARIABLE

_USUAL_PORTS = ["6379", "26379"]


def students_environment() -> AbstractContextManager[Any]:
    """Change this process's own variables, so that whatever it starts gets only the new ones."""
    kept = {name: value for name, value in os.environ.items() if HARMLESS_VARIABLE.fullmatch(name)}
    # pip and uv install into the Python that these name. `true` is a program that does nothing.
    no_python = shutil.which("true") or os.devnull
    no_installs = {"PIP_PYTHON": no_python, "UV_PYTHON": no_python}
    no_installs |= {"CONDA_DRY_RUN": "true", "MAMBA_DRY_RUN": "true"}
    ports = _USUAL_PORTS + re.findall(r":(\d+)\b(?!.*@)", os.environ.get("REDIS_URL", ""))
    paths = [str(Path(__file__).with_name("at_start")), os.environ.get("PYTHONPATH", "")]
    closed_ports = {
        "MQLEARN_CLOSED_PORTS": " ".join(ports),
        "PYTHONPATH": os.pathsep.join(filter(None, paths)),
    }
    return patch.dict(os.environ, kept | no_installs | closed_ports, clear=True)
