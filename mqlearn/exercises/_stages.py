"""Check the learner's own queue, stage by stage, and note the stages that it passes."""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mqlearn._support.catalog import Stage, content, find_stage, stages
from mqlearn._support.course_folder import QUEUE_FILE
from mqlearn._support.text import printable_lines
from mqlearn.exercises._model import is_a_model
from mqlearn.exercises._progress import ProgressError, own_folder, progress_folder_of, record_solved
from mqlearn.exercises._verdict import (
    FAILED,
    NOT_ATTEMPTED,
    PASSED,
    SKIPPED,
    Verdict,
    callout,
    color_of,
)
from mqlearn.lab._testers.stepper import stepper
from mqlearn.lab._testers.story import Story, fitted

THE_RUN = "\nThis is the run in which it broke:"
_NO_TICK = " It earns no tick, because the file is the model answer as it came."
_NO_MARK = " It earns no mark, because the queue that did the work is mqlearn's."


@dataclass(repr=False)
class StageVerdict(Verdict):
    stage: int = 0
    _borrowed: bool = False  # it passed, but one of mqlearn's own queues did the work
    _story: Story | None = None  # `message` ends with it
    file: Path | None = None  # the one that was checked

    @property
    def _heading(self) -> str:
        return f"Stage {self.stage}, {self.exercise}: {self.status}."

    @property
    def _lets_the_next_run(self) -> bool:
        return self.status in (PASSED, SKIPPED)

    @property
    def _without_the_run(self) -> str:
        return self.message.rpartition(THE_RUN)[0] if self._story else self.message

    def _repr_html_(self) -> str:
        box = callout(self._heading, self._without_the_run, color_of(self.status))
        if not self._story:
            return box
        return f"{box}<details><summary>The run, as text</summary>{self._story.as_html()}</details>"

    def _outputs(self) -> list[dict[str, str]]:
        if not (self._story and any(row.moment for row in self._story.rows)):
            return super()._outputs()
        return [*super()._outputs(), stepper(self._story)._repr_mimebundle_()]

    def _for_a_terminal(self, width: int) -> str:
        """The end is what stays on the screen, so a failure ends with its headline."""
        if self.status != FAILED:
            return fitted(repr(self), width)
        headline, _, details = self._without_the_run.partition("\n")
        run = f"{THE_RUN}\n{self._story.as_text(width)}\n" if self._story else ""
        nudge = f"For a nudge, run `mqlearn hint {self.stage}`."
        parts = [run, details, nudge, f"{self._heading} {headline}"]
        return fitted(printable_lines("\n".join(filter(None, parts))), width)


def check_stage(stage: int | str | None = None, file: str | Path | None = None) -> Verdict:
    """Check your queue, as it is now saved, from stage 1 up to `stage`, a number or an id.

    With no `stage`, it checks them all. It stops at the first that does not pass, and returns the
    last verdict. A notebook shows them all. `file` defaults to myqueue.py in the course folder.
    """
    last = None if stage is None else find_stage(stage)
    path = own_folder() / QUEUE_FILE if file is None else Path(file).expanduser()
    if file is None and not path.exists():
        advice = (
            f"There is no {QUEUE_FILE} in {path.parent.resolve()}. `mqlearn lab` puts one in your "
            "course folder. If yours is elsewhere, pass it as `file=`."
        )
        verdicts: Iterator[Verdict] = iter(
            [StageVerdict(stages()[0].id, NOT_ATTEMPTED, advice, stage=1)]
        )
    else:
        verdicts = check_file(
            path, last, own_folder() if file is None else progress_folder_of(path.parent)
        )
    for verdict in verdicts:
        verdict._ipython_display_()
    return verdict


def check_file(
    file: Path, last: Stage | None, course: Path | None, in_a_terminal: bool = False
) -> Generator[StageVerdict, None, None]:
    """Yield each stage's verdict when it is known. Passes are noted in the `course` folder."""
    judge, borrowed = content("project", "judge", "launch"), False
    wanted = stages()[: last.number if last else None]
    untouched = bool(course) and is_a_model(file)
    with closing(judge.verdicts(file, wanted, pictures=not in_a_terminal)) as verdicts:
        for stage, verdict in zip(wanted, verdicts, strict=True):
            verdict.file = file
            borrowed |= verdict._borrowed
            verdict._borrowed = verdict.passed and borrowed
            if verdict._borrowed:
                verdict.message += _NO_MARK
            elif verdict.passed and untouched:
                verdict.message += _NO_TICK
            elif verdict.passed and course:
                try:
                    record_solved(stage.id, course)
                except ProgressError as error:
                    verdict.message += f"\nYour progress was not saved: {error}"
            elif verdict.status == NOT_ATTEMPTED:
                verdict.message += _ways_forward(stage, last, in_a_terminal)
            yield verdict
            if not verdict._lets_the_next_run:
                return


def _ways_forward(stage: Stage, wanted: Stage | None, in_a_terminal: bool) -> str:
    hint = f"mqlearn hint {stage.number}" if in_a_terminal else f'hint("{stage.id}")'
    advice = f"\nIts brief is at the end of chapter {stage.chapter}, and `{hint}` helps."
    if wanted and stage.chapter < wanted.chapter:
        before = wanted.number - 1
        start = f"mqlearn model {before} --start" if in_a_terminal else f"start_from({before})"
        advice += f" Or join here, with `{start}`."
    return advice


def kill_nine(queue: str | Path = QUEUE_FILE) -> Verdict:
    """Run the stage kill-nine alone, and draw it. `queue` is a file, or "model" or "reliable"."""
    verdict: Verdict = find_stage("kill-nine").module("measure").run_and_draw(queue)
    verdict._ipython_display_()
    return verdict


def measure_queue(queue: str | Path = QUEUE_FILE) -> Any:
    """Measure a queue that passes kill-nine. `queue` is a file, or "model" or "reliable".

    `drain_rate` is the jobs a second that one worker takes from 1,000 that do next to nothing,
    and `trips` is how often it speaks to Redis for each.
    `recovery` is the mean time from a `kill -9` until an idle worker has the job, with `lease=1`.
    """
    return find_stage("kill-nine").module("measure").measure(queue)
