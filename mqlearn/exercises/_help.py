"""Briefs, hints and solutions, for the exercises and for the stages of the project."""

from mqlearn._support.catalog import Stage, find_stage, stage_named
from mqlearn._support.notebook import ShownAtOnce
from mqlearn.exercises._as_cell import as_cell
from mqlearn.exercises._exercise import Exercise
from mqlearn.exercises._ids import find
from mqlearn.exercises._model import changes_in, model_after, put_model_in, start_once
from mqlearn.exercises._progress import own_folder
from mqlearn.exercises._verdict import callout
from mqlearn.lab._figures.colors import COLORS


class _Shown(str, ShownAtOnce):
    """A string that a notebook shows in a richer form."""

    forms: dict[str, str]

    def __repr__(self) -> str:
        return str(self)

    def _outputs(self) -> list[dict[str, str]]:
        return [{"text/plain": str(self), **self.forms}]


def _show(text: str, kind: str, form: str) -> str:
    shown = _Shown(text)
    shown.forms = {f"text/{kind}": form}
    shown._ipython_display_()
    return shown


def _show_code(code: str, language: str = "python") -> str:
    return _show(code, "markdown", f"````{language}\n{code}\n````")


def brief(stage: int | str) -> str:
    """Return what a stage asks of your own queue, as Markdown. A notebook also shows it."""
    text = find_stage(stage).brief
    return _show(text, "markdown", text)


def hint(exercise: str | int | Exercise) -> str:
    """Return a nudge for an exercise or a stage, but not the answer. A notebook also shows it."""
    nudge = _exercise_or_stage(exercise).hint or "This exercise has no hint."
    return _show(nudge, "html", callout("Hint.", nudge, COLORS["scheduled"]))


def solution(exercise: str | int | Exercise) -> str:
    """Return the source of one right answer, ready to paste. A notebook also shows it.

    For a stage of the project, that is the whole model answer as it stands after the stage.
    """
    found = _exercise_or_stage(exercise)
    if isinstance(found, Stage):
        return _show_code(model_after(found))
    if not found.solution:
        return _show_code("# This exercise comes with no solution.")
    return _show_code(as_cell(found.solution))


def what_changed(stage: int | str) -> str:
    """Return what a stage changed in the model answer, as a diff. A notebook also shows it."""
    return _show_code(changes_in(find_stage(stage)), "diff")


def start_from(stage: int | str, *, again: bool = False) -> None:
    """Make myqueue.py the model answer after `stage`. Your own is kept under another name.

    If you have started from that stage before, or passed a later one, it needs `again=True`.
    """
    print((put_model_in if again else start_once)(own_folder(), find_stage(stage)))


def _exercise_or_stage(name: str | int | Exercise) -> Exercise | Stage:
    return find_stage(name) if isinstance(name, int) else stage_named(name) or find(name)
