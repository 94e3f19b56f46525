"""What `progress()` shows: the next thing to do, and then a line for each chapter."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from mqlearn._support.catalog import exercises_of, stages
from mqlearn._support.notebook import ShownAtOnce
from mqlearn._support.shipped import shipped


@dataclass(frozen=True, repr=False)
class Progress(ShownAtOnce):
    """`chapters` is `{chapter: {exercise id: solved}}`. `problem` is why the file was not read.

    `stages` is `{stage id: passed}`, for the learner's own queue. `added` is `{exercise id:
    solved}`, for a teacher's own exercises.
    """

    chapters: dict[int, dict[str, bool]]
    problem: str | None = None
    stages: dict[str, bool] = field(default_factory=dict)
    added: dict[str, bool] = field(default_factory=dict)
    _in_order: tuple[str, ...] = ()  # the ids, as they were passed

    @property
    def solved(self) -> list[str]:
        groups = [*self.chapters.values(), self.added]
        return [id for group in groups for id, done in group.items() if done]

    def _left(self) -> list["_Step"]:
        """Return what is not passed, from the latest pass onwards. Homework comes last."""
        steps = [step for chapter in self.chapters for step in _steps_of(chapter)]
        ids = [step.id for step in steps]
        after = next((ids.index(id) + 1 for id in reversed(self._in_order) if id in ids), 0)
        left = [step for step in steps[after:] + steps[:after] if step.id not in self._in_order]
        return sorted(left, key=lambda step: step.is_homework)

    def _go_on_from(self, notebook: str) -> str:
        """Return `notebook`, or the next one if only its homework is left."""
        left = [step.notebook for step in self._left() if not step.is_homework]
        return left[0] if left and notebook not in left else notebook

    def _lines(self) -> str:
        total = sum(map(len, self.chapters.values())) + len(self.added)
        lines = [
            f"{len(self.solved)} of {total} exercises solved, "
            f"and {sum(self.stages.values())} of {len(self.stages)} stages of your own queue"
        ]
        for number, exercises in self.chapters.items():
            own = [stage for stage in stages() if stage.chapter == number]
            marks = [f"[{'x' if self.stages[s.id] else ' '}] stage {s.number}" for s in own]
            lines.append(_line(f"Chapter {number:>2}", exercises, marks, any(exercises.values())))
        if self.added:
            lines.append(_line("Added", self.added, [], names_the_rest=True))
        return "\n".join(lines)

    def _opening(self, as_a_link: bool = False) -> str:
        if not (left := self._left()):
            return "Nothing is left: you have passed every exercise and every stage."
        notebook = left[0].notebook
        return f"Next: {left[0].words}, in {f'[{notebook}]({notebook})' if as_a_link else notebook}"

    def __repr__(self) -> str:
        if self.problem:
            return f"Your progress cannot be shown: {self.problem}"
        return f"{self._opening()}\n\n{self._lines()}"

    def _in_a_terminal(self, course: Path) -> str:
        how = f"To open the course, run `mqlearn lab` in {course}"
        return f"{self._opening()}\n{how}\n\n{self._lines()}"

    def _outputs(self) -> list[dict[str, str]]:
        markdown = f"{self._opening(as_a_link=True)}\n\n```text\n{self._lines()}\n```"
        return [{"text/plain": repr(self)} | ({} if self.problem else {"text/markdown": markdown})]


class _Step(NamedTuple):
    id: str
    words: str
    notebook: str
    is_homework: bool = False


def _steps_of(chapter: int) -> Iterator[_Step]:
    (notebook,) = shipped(f"notebooks/{chapter:02}-*.ipynb")
    for exercise in exercises_of(chapter):
        kind = "exercise" if exercise.solution else "homework"
        yield _Step(exercise.id, f"the {kind} {exercise.id}", notebook.name, kind == "homework")
    for stage in stages():
        if stage.chapter == chapter:
            yield _Step(stage.id, f"stage {stage.number} of your own queue", notebook.name)


def _line(name: str, exercises: dict[str, bool], marks: list[str], names_the_rest: bool) -> str:
    left = [id for id, solved in exercises.items() if not solved]
    count = f"{len(exercises) - len(left)}/{len(exercises)}"
    rest = [f"left: {', '.join(left)}"] if left and names_the_rest else []
    return "  ".join([f"{name:10}", f"{count:>5}", *marks, *rest])
