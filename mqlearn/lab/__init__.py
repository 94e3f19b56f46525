"""Instruments: they record, draw, crash and simulate a queue. `_public.py` lists them.

They are imported on first use. matplotlib takes a second to load, and a judge does without it.
Only `background` is imported at once, because a learner's queue may use it under a judge.
"""

import importlib
from typing import TYPE_CHECKING

from mqlearn._support.background import background as background
from mqlearn.lab._interrupts import watch_for_interrupts

if TYPE_CHECKING:
    from mqlearn.lab._public import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__" or not name.startswith("_"):
            public = importlib.import_module("mqlearn.lab._public")
            if name in ("__all__", *public.__all__):
                return getattr(public, name)
        raise AttributeError(f"module 'mqlearn.lab' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __getattr__("__all__")


watch_for_interrupts()
