"""The grader's part inside a student's kernel. It takes the answers, and judges them when asked."""

import dataclasses
import importlib
import inspect
import json
import os
import random
import sys
import threading
import time
from pathlib import Path
from typing import Any

import mqlearn.exercises
from mqlearn._support.catalog import plain_id
from mqlearn._support.frames import own_frames
from mqlearn._support.notebook import shell
from mqlearn._support.time_limit import stack_of, stop_threads
from mqlearn.exercises._adding import add_from
from mqlearn.exercises._check import try_answer
from mqlearn.exercises._exercise import Exercise
from mqlearn.exercises._globals import functions_of
from mqlearn.exercises._grading.marks import Mark
from mqlearn.exercises._ids import ADDED, find
from mqlearn.exercises._verdict import PASSED, Verdict

_JUDGING_CODE = (
    "mqlearn_chapters",
    "mqlearn.exercises",
    "mqlearn.lab._simulator",
    "mqlearn.lab._testers",
)


class KernelGrader:
    """It is made before any of the student's code runs, or any of their files is in reach."""

    def __init__(self, reply: str, limits: dict[str, float], module: str | None) -> None:
        self._reply = Path(reply)
        if module:
            add_from(Path(module))
        self._teachers_own = set(ADDED)
        self._exercises = {
            id: dataclasses.replace(find(id), time_limit=limit) for id, limit in limits.items()
        }
        self._answers: dict[str, Any] = {}
        self._names_before: dict[str, Any] = {}
        self._stand_in_for_the_checks()
        self._judging_code = _functions_and_classes(Path(module).stem if module else None)
        _throw_output_away()
        # Its own error is a kind of NotImplementedError, which would read as "not attempted yet".
        shell().kernel.raw_input = _nobody_types

    def _stand_in_for_the_checks(self) -> None:
        vars(mqlearn.exercises).update(
            check=self.take, check_stage=lambda *_, **__: Verdict("stage", PASSED, "")
        )
        # IPython's `exit` would end the kernel a moment later, during some other statement.
        shell().user_ns.update(check=self.take, exit=sys.exit, quit=sys.exit)

    def enter(self, folder: str) -> None:
        self._folder = Path(folder).resolve()
        os.chdir(folder)
        importlib.invalidate_caches()
        random.seed(0)

    def take(self, exercise: str | Exercise, answer: Any, **_: Any) -> Verdict:
        """Only the id counts. A judge that comes with it is the student's, and is not used."""
        id = plain_id(exercise if isinstance(exercise, str) else exercise.id)
        if id in self._exercises:
            self._answers[id] = answer
        return Verdict(id, PASSED, "")  # so that `check(...).require()` lets the cell go on

    def note_names(self) -> None:
        self._names_before = dict(shell().user_ns)

    def take_new_names(self, names: dict[str, str]) -> None:
        for id, name in names.items():
            if (answer := shell().user_ns.get(name)) is not self._names_before.get(name):
                self.take(id, answer)

    def list_answers(self) -> None:
        self._send(list(self._answers))

    def drop(self, id: str) -> None:
        del self._answers[id]

    def judge(self, id: str) -> None:
        for owner, name, original in self._judging_code:
            if vars(owner).get(name) is not original:
                setattr(owner, name, original)
        # A loop that a cell left running would take the judge's time.
        others = [t for t in threading.enumerate() if t is not threading.current_thread()]
        stop_threads([thread for thread in others if own_frames(stack_of(thread))], timeout=0.1)
        random.seed(0)
        exercise, began = self._exercises[id], time.monotonic()
        answer = self._answers.pop(id)
        verdict = try_answer(exercise, answer, id in self._teachers_own)
        overran = time.monotonic() - began >= exercise.time_limit
        self._send([dataclasses.asdict(Mark.of(verdict)), overran, self._files_of(answer)])

    def _files_of(self, answer: Any) -> dict[str, str]:
        """Return the student's own .py files that `answer` came from, by name."""
        paths = {Path(function.__code__.co_filename).resolve() for function in functions_of(answer)}
        theirs = [path for path in paths if path.is_relative_to(self._folder) and path.is_file()]
        return {path.name: path.read_text("utf-8", "replace") for path in sorted(theirs)}

    def _send(self, reply: object) -> None:
        self._reply.write_text(json.dumps(reply), encoding="utf-8")


def _functions_and_classes(teachers_module: str | None) -> list[tuple[Any, str, Any]]:
    """List what the judges are made of, so that anything a notebook replaces can be put back."""
    owners: list[Any] = [
        module
        for name, module in sys.modules.items()
        if name.startswith(_JUDGING_CODE) or name == teachers_module
    ]
    owners += [
        value
        for module in owners
        for value in vars(module).values()
        if inspect.isclass(value) and value.__module__ == module.__name__
    ]
    return [
        (owner, name, value)
        for owner in owners
        for name, value in vars(owner).items()
        if callable(value) or isinstance(value, property)
    ]


def _nobody_types(prompt: object = "") -> str:
    raise EOFError("it waited for somebody to type, and nobody can while it is graded")


def _throw_output_away() -> None:
    sys.stdout = sys.stderr = open(os.devnull, "w", encoding="utf-8")  # noqa: SIM115 (kept open)
    for stream in (1, 2):  # where the programs that a cell starts write
        os.dup2(sys.stdout.fileno(), stream)
    shell().display_pub.publish = lambda *_, **__: None
    shell().ast_node_interactivity = "none"
