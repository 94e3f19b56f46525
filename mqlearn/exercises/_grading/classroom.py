"""Grade a class, several students at a time."""

import threading
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, as_completed

from mqlearn.exercises._grading.assignment import Assignment
from mqlearn.exercises._grading.environment import students_environment
from mqlearn.exercises._grading.files import Unreadable
from mqlearn.exercises._grading.handed_in import Submission
from mqlearn.exercises._grading.kernel import Stopped
from mqlearn.exercises._grading.marks import Result
from mqlearn.exercises._grading.notebook import NotebookGrader
from mqlearn.exercises._grading.notes import notes_on
from mqlearn.exercises._grading.project import grade_queue, queues_to_grade


def grade_class(
    submissions: list[Submission], assignment: Assignment, at_once: int
) -> Generator[Result, None, None]:
    """Yield each result when it is ready. Closing the generator ends the work that is going on."""
    stop = threading.Event()
    with students_environment(), ThreadPoolExecutor(at_once) as pool:
        try:
            work = [pool.submit(_grade, one, assignment, stop) for one in submissions]
            for finished in as_completed(work):
                yield finished.result()
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def _grade(submission: Submission, assignment: Assignment, stop: threading.Event) -> Result:
    result = Result(submission.student)
    queues = queues_to_grade(submission, result) if assignment.stages else []
    for file in (submission.notebooks if assignment.exercises else []) + queues:
        try:
            if file in queues:
                grade_queue(file, submission, assignment.stages, result, stop)
            else:
                NotebookGrader(file, submission, assignment, result).grade(stop)
        except Stopped:
            raise
        except Unreadable as why:
            result.notes.append(f"{file} {why}")
        except Exception as error:  # one odd file must not cost the whole class its marks
            result.notes.append(f"{file} could not be graded: {error}")
    result.notes += notes_on(submission, assignment, result)
    return result
