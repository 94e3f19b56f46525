"""A library that is first imported under test loads as it would have done before the test.

That happens in one run only, so it must take no step. It may also take longer than a step may.
"""

import sys
from functools import partial
from importlib.machinery import ModuleSpec
from typing import Any

from mqlearn._support.frames import is_own
from mqlearn.lab._tester.machine.stand_ins.table import STAND_INS, for_real
from mqlearn.lab._tester.machine.thread import here

_IMPORT_SYSTEM = sys.modules["importlib._bootstrap"]
_real_load = partial(_IMPORT_SYSTEM._load_unlocked)  # a plain copy would get the stand-in too


def _load(spec: ModuleSpec) -> Any:
    thread = here.thread
    if not thread or is_own(spec.origin or ""):
        return _real_load(spec)
    here.importer, thread.importing = thread, spec.name
    try:
        return for_real(_real_load, spec)
    finally:
        here.importer, thread.importing = None, ""


STAND_INS.append((_IMPORT_SYSTEM, "_load_unlocked", _load))
