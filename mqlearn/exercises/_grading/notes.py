"""Tell the teacher what to look at, so that a zero with no note can only be a wrong answer."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from mqlearn._support.course_folder import QUEUE_FILE
from mqlearn._support.text import plural
from mqlearn.exercises._as_cell import as_cell
from mqlearn.exercises._exercise import listed
from mqlearn.exercises._grading.assignment import Assignment
from mqlearn.exercises._grading.files import Unreadable
from mqlearn.exercises._grading.handed_in import Submission, read_cells, without_copy_number
from mqlearn.exercises._grading.lessons import chapters_in, is_unchanged, stub_names
from mqlearn.exercises._grading.marks import NOT_FOUND, Result
from mqlearn.exercises._ids import by_chapter
from mqlearn.exercises._model import model_after
from mqlearn.exercises._verdict import FAILED, NO_VERDICT, NOT_ATTEMPTED, SKIPPED

# `solution(id)` at the start of a line only shows it.
_FETCHES = re.compile(r"^[^#\n]*([(=,] *[\w.]*\bsolution\(|\bmqlearn_chapters\b)", re.MULTILINE)
# Verdicts that tell of a slip in handing in, more likely than of a wrong answer.
_SLIPS = {
    r"raised (NameError|ImportError|ModuleNotFoundError)": "lacks a name or an import",
    r"^The answer must be a function": "is not given to its check as a function",
    r"^Remove the `raise": "still raises NotImplementedError, though its cell was changed",
}
_COMMENTS = re.compile(r'""".*?"""|#[^\n]*', re.DOTALL)
_FEWEST_LINES = 8  # an honest answer may well be the same as a shorter solution
_NEARLY_ALL = 0.95


def notes_on(submission: Submission, assignment: Assignment, result: Result) -> Iterator[str]:
    yield from (f"{name} {why}" for name, why in submission.unopened.items())
    handed_in = f" (only {listed(submission.names)})" if submission.names else ""
    ids: list[str] = []
    for kind, names, parts in [
        ("notebook", submission.notebooks, [e.id for e in assignment.exercises]),
        (QUEUE_FILE, submission.queues, [stage.id for stage in assignment.stages]),
    ]:
        if parts and not names:
            yield f"no {kind} was handed in{handed_in}"
        ids += parts if names else []
    statuses = {id: result.mark(id).status for id in ids}
    missing = [id for id in ids if statuses[id] in (NOT_FOUND, NOT_ATTEMPTED)]
    failed = [id for id in ids if statuses[id] == FAILED]
    if assignment.exercises:
        yield from _on_notebooks(submission, assignment, missing, failed)
    for slip, words in _SLIPS.items():
        if slipped := [id for id in missing + failed if re.search(slip, result.mark(id).message)]:
            yield f"the answer to {listed(slipped)} {words}"
    for name in submission.other_modules if missing or failed else ():
        if name != (plain := without_copy_number(name)) and plain in submission.files:
            yield f"{plain} was used, and not {name}"
    if missing:
        yield f"no answer to {listed(missing)}"
    if undecided := [id for id in ids if statuses[id] in (NO_VERDICT, SKIPPED)]:
        yield f"no verdict on {listed(undecided)}"
    if result.troubles and not all(result.mark(id).passed for id in ids):
        yield f"{plural(len(result.troubles), 'error')} on the feedback page may have cost marks"
    yield from _on_copying(submission, assignment, result)


def _on_notebooks(
    one: Submission, assignment: Assignment, missing: list[str], failed: list[str]
) -> Iterator[str]:
    were_set = {n for n, group in by_chapter() if any(e in assignment.exercises for e in group)}
    copies: Counter[int] = Counter()
    for name in one.notebooks:
        with suppress(Unreadable):  # that has its note already
            cells = read_cells(one.files[name])
            chapters = chapters_in(cells)
            code = [source for kind, source in cells if kind == "code" and not is_unchanged(source)]
            prose = "\n".join(s for kind, s in cells if kind != "code" and not is_unchanged(s))
            copies.update(chapters & were_set if any(code) else [])
            for id in missing + failed:
                stub, theirs = stub_names().get(id), "\n".join(code)
                if re.search(rf"\b(def|class) {stub}\b", prose):
                    yield f"{name} has its answer to {id} in a text cell"
                for other in re.findall(rf"^(?:def|class) ({stub}\w+|\w+{stub})\b", theirs, re.M):
                    if not re.search(rf"check\(.*\b{other}\b", theirs):
                        yield f"{name} has `{other}`, which may answer {id} but is not checked"
            if missing and chapters and not chapters & were_set and not any(copies):
                yield f"{name} is chapter {listed(sorted(chapters))}, which was not set"
            elif missing and chapters & were_set and not any(code):
                yield f"{name} has no code but what was handed out"
    for chapter, count in copies.items():
        if count > 1:
            yield f"{count} notebooks hold chapter {chapter}; the best answers count"


def _on_copying(one: Submission, assignment: Assignment, result: Result) -> Iterator[str]:
    passed = {id: "\n".join(c.values()) for id, c in result.code.items() if result.mark(id).passed}
    if fetched := [id for id in assignment.points if _FETCHES.search(passed.get(id, ""))]:
        yield f"the code for {listed(fetched)} fetches a model answer"
    solved = [(e.id, as_cell(e.solution)) for e in assignment.exercises if e.solution]
    if pasted := [id for id, solution in solved if _holds(passed.get(id, ""), solution)]:
        yield f"the answer to {listed(pasted)} is what solution() shows"
    stages = [stage for stage in reversed(assignment.stages) if stage.id in passed]
    modules = {str(name): one.text_of(name) for name in one.other_modules} if stages else {}
    for stage in stages:
        files = result.code[stage.id] | modules
        if holding := [name for name, text in files.items() if _holds(text, model_after(stage))]:
            yield f"{listed(holding)} holds the model answer to stage {stage.number}"
            break


def _holds(theirs: str, model: str) -> bool:
    wanted = _lines(model)
    found = wanted & _lines(theirs)
    has_our_comment = any(comment in theirs for comment in re.findall("# .+", model))
    is_telling = len(wanted) >= _FEWEST_LINES or has_our_comment
    return is_telling and len(found) >= _NEARLY_ALL * len(wanted)


def _lines(code: str) -> set[str]:
    """Comments, spaces and the kind of quotes make no difference."""
    return set(re.sub(r"[ \t'\"]", "", _COMMENTS.sub("", code)).split())
