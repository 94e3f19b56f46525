"""Have a queue judged, in processes that end with the check, and collect what they find."""

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from mqlearn._support.catalog import Stage
from mqlearn._support.process import ChildProcess
from mqlearn.exercises._stages import StageVerdict
from mqlearn.exercises._verdict import FAILED
from mqlearn_chapters.project.judge.finding import Finding
from mqlearn_chapters.project.queue_file import temporary_copy

_JUDGES = 4  # processes, to use several cores. It is fixed, so that no verdict depends on those
_SETTINGS = {
    "PYTHONHASHSEED": "0",  # so that a set of strings has the same order in every check
    "OPENBLAS_NUM_THREADS": "1",  # fakeredis loads NumPy, whose idle threads spin as they start
}


def verdicts(file: Path, stages: list[Stage], pictures: bool) -> Iterator[StageVerdict]:
    """Yield a verdict for each stage. Those in the simulator are dealt out among the judges."""
    simulated = [stage for stage in stages if not stage.needs_server]
    shares = [simulated[first::_JUDGES] for first in range(_JUDGES)]
    with ExitStack() as undo:
        copy, original = undo.enter_context(temporary_copy(file)), file.resolve()
        judges: dict[Stage, _Judge] = {}
        for share in filter(None, shares):
            judge = _Judge(copy, original, share)
            undo.callback(judge.process.kill)
            judges |= dict.fromkeys(share, judge)
        for stage in stages:
            if stage.needs_server:
                finding = stage.module("promises").judge(stage, copy, original)
            else:
                finding = judges[stage].finding_on(stage)
            yield finding.as_verdict(stage, pictures)


class _Judge:
    """A process that judges some stages, and leaves its findings in its own folder."""

    def __init__(self, copy: Path, original: Path, stages: list[Stage]) -> None:
        self._copy, self._folder = copy, copy.parent / f"judge-{stages[0].number}"
        self._folder.mkdir()
        command = [sys.executable, "-P", "-m", str(__package__), str(copy), str(original)]
        command += [str(stage.number) for stage in stages]
        self.process = ChildProcess(command, self._folder, os.environ | _SETTINGS)

    def finding_on(self, stage: Stage) -> Finding:
        path = self._folder / f"{stage.number}.json"
        while self.process.running and not path.exists():
            time.sleep(0.01)
        return Finding.read(path) if path.exists() else Finding(FAILED, self._last_words())

    def _last_words(self) -> str:
        """It hung or crashed inside C code, where only Python's own fault handler could look."""
        log = self._folder / "stacks"
        if not log.exists():
            raise RuntimeError(f"the check could not start:\n{self.process.output()}")
        stacks = log.read_text("utf-8", "replace")
        what = "never came back from one call" if "Timeout" in stacks else "ended the process"
        found = re.search(rf'{re.escape(self._copy.name)}", line (\d+)', stacks)
        if not found:
            return f"Your code {what}."
        line = self._copy.read_text("utf-8", "replace").split("\n")[int(found[1]) - 1].strip()
        return f"Your code {what}.\n{self._copy.name}, line {found[1]}: `{line[:200]}`"
