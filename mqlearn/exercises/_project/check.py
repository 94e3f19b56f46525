"""Check the learner's file, stage by stage, in processes that end with the check."""

import os
import re
import sys
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from mqlearn._support.course_folder import QUEUE_FILE
from mqlearn._support.process import KeptProcess
from mqlearn.exercises._progress import ProgressError, keeper_of, own_folder, record_solved
from mqlearn.exercises._project.files import snapshot
from mqlearn.exercises._project.finding import Finding
from mqlearn.exercises._project.real.storm import weather_the_storm
from mqlearn.exercises._stages import STAGES, Stage, find_stage
from mqlearn.exercises._verdict import FAILED, NOT_ATTEMPTED, PASSED, SKIPPED, Verdict

_SLOW_STAGES = (6, 7, 8)  # each of these gets a process of its own, to use more cores
_NO_MARK = " It earns no mark, because the queue that did the work is mqlearn's."


@dataclass(repr=False)
class StageVerdict(Verdict):
    stage: int = 0
    _borrowed: bool = False

    @property
    def _heading(self) -> str:
        return f"Stage {self.stage}, {self.exercise}: {self.status}."

    @property
    def _lets_the_next_run(self) -> bool:
        return self.status in (PASSED, SKIPPED)


def check_stage(stage: int | str = len(STAGES), file: str | Path | None = None) -> Verdict:
    """Check your queue, as it is now saved, from stage 1 up to `stage`, a number or an id.

    It stops at the first stage that does not pass, and returns the last verdict. A notebook shows
    them all. `file` defaults to myqueue.py in the course folder.
    """
    last = find_stage(stage)
    path = own_folder() / QUEUE_FILE if file is None else Path(file).expanduser()
    if file is None and not path.exists():
        advice = f"There is no {QUEUE_FILE} here. `mqlearn lab` puts one in your course folder."
        verdicts: Iterator[Verdict] = iter([verdict_on(STAGES[0], Finding(NOT_ATTEMPTED, advice))])
    else:
        verdicts = check_file(path, last, own_folder() if file is None else keeper_of(path.parent))
    for verdict in verdicts:
        verdict._ipython_display_()
    return verdict


def check_file(
    file: Path, last: Stage, course: Path | None, pictures: bool = True
) -> Generator[StageVerdict, None, None]:
    """Yield each stage's verdict when it is known. Passes are noted in the `course` folder."""
    borrowed = False
    with snapshot(file) as copy:
        for stage, finding in _findings(copy, file.resolve(), STAGES[: last.number]):
            verdict = verdict_on(stage, finding, pictures)
            borrowed |= finding.borrowed
            if verdict.passed and borrowed:
                verdict.message += _NO_MARK
                verdict._borrowed = True
            elif verdict.passed and course:
                try:
                    record_solved(stage.id, course)
                except ProgressError as error:
                    verdict.message += f"\nYour progress was not saved: {error}"
            elif verdict.status == NOT_ATTEMPTED:
                verdict.message += _ways_forward(stage, last)
            yield verdict
            if not verdict._lets_the_next_run:
                return


def verdict_on(stage: Stage, finding: Finding, pictures: bool = True) -> StageVerdict:
    verdict = StageVerdict(stage.id, finding.status, finding.message, stage=stage.number)
    if finding.story:
        verdict.message += f"\nThis is the run in which it broke:\n{finding.story.as_text()}"
    if finding.story and pictures:
        from mqlearn.lab._tester.picture import draw_story

        verdict.chart = draw_story(finding.title, finding.story)
    return verdict


def _ways_forward(stage: Stage, wanted: Stage) -> str:
    advice = (
        f'\nIts brief is at the end of chapter {stage.chapter}, and `hint("{stage.id}")` helps.'
    )
    if stage.chapter < wanted.chapter and wanted is not STAGES[-1]:
        advice += f" Or join here, with `start_from({wanted.number - 1})`."
    return advice


def _findings(copy: Path, original: Path, stages: list[Stage]) -> Iterator[tuple[Stage, Finding]]:
    pretend = [stage for stage in stages if stage is not STAGES[-1]]
    with ExitStack() as undo:
        judges: dict[Stage, _Judge] = {}
        quick = [stage for stage in pretend if stage.number not in _SLOW_STAGES]
        for share in filter(None, [quick, *([stage] for stage in pretend if stage not in quick)]):
            judge = _Judge(copy, original, share)
            undo.callback(judge.process.kill)
            judges |= dict.fromkeys(share, judge)
        for stage in pretend:
            yield stage, judges[stage].finding_on(stage)
    if STAGES[-1] in stages:
        yield STAGES[-1], weather_the_storm(copy, original)[0]


class _Judge:
    """A process that judges some stages, and leaves its findings in its own folder."""

    def __init__(self, copy: Path, original: Path, stages: list[Stage]) -> None:
        self._copy, self._folder = copy, copy.parent / f"judge-{stages[0].number}"
        self._folder.mkdir()
        command = [sys.executable, "-P", "-m", f"{__package__}.judge", str(copy), str(original)]
        command += [str(stage.number) for stage in stages]
        # With a fixed hash seed, a set of strings has the same order in every check.
        self.process = KeptProcess(command, self._folder, {**os.environ, "PYTHONHASHSEED": "0"})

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
