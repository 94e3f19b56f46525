"""Grade a student's own queue."""

import re
import shutil
import threading
from contextlib import closing
from pathlib import PurePosixPath

from mqlearn._support.catalog import Stage, stages
from mqlearn._support.process import temporary_folder
from mqlearn._support.shipped import shipped
from mqlearn.exercises._exercise import listed
from mqlearn.exercises._grading.handed_in import Submission
from mqlearn.exercises._grading.kernel import Stopped
from mqlearn.exercises._grading.marks import NOT_REACHED, Mark, Result
from mqlearn.exercises._stages import check_file
from mqlearn.exercises._verdict import FAILED

_MOST_QUEUES = 5


def queues_to_grade(submission: Submission, result: Result) -> list[PurePosixPath]:
    """Leave out the starter and any second copy. Of the rest, the best will count."""
    by_text = {submission.text_of(name).strip(): name for name in reversed(submission.queues)}
    by_text.pop(shipped("notebooks/myqueue.py")[0].read_text("utf-8").strip(), None)
    names = [name for name in submission.queues if name in by_text.values()][:_MOST_QUEUES]
    if len(by_text) > 1:
        result.note(f"{len(by_text)} queues were handed in; the best of {listed(names)} counts")
    return names or submission.queues[:1]


def grade_queue(
    name: PurePosixPath,
    submission: Submission,
    wanted: list[Stage],
    result: Result,
    stop: threading.Event,
) -> None:
    code = {str(name): submission.text_of(name)}
    with temporary_folder() as scratch:
        copy = submission.copy_into(scratch, name) / name.name.removesuffix(".txt")
        shutil.copyfile(submission.files[name], copy)
        with closing(check_file(copy, wanted[-1], course=None)) as verdicts:
            for verdict in verdicts:
                if stop.is_set():
                    raise Stopped
                mark = Mark(FAILED, verdict.message) if verdict._borrowed else Mark.of(verdict)
                result.record(verdict.exercise, mark, code)
                if verdict._borrowed:
                    result.note(f"{name} leaves the work to mqlearn's own queue")
    for stage in stages()[verdict.stage :]:
        why = f"Stage {verdict.stage}, {verdict.exercise}, has to pass first."
        result.record(stage.id, Mark(NOT_REACHED, why))
    if re.search("^(Importing your file|Python cannot read)", verdict.message, re.MULTILINE):
        result.note(f"{name} could not be imported")
    if verdict.stage < wanted[0].number:  # it has no box of its own on the student's page
        result.troubles.append(repr(verdict))
