"""The crash tester. Read `tester` first, then `replay`, then `process`."""

from mqlearn.lab._tester.report import CrashReport
from mqlearn.lab._tester.run import CrashRun
from mqlearn.lab._tester.tester import crash_test

__all__ = ["CrashReport", "CrashRun", "crash_test"]
