"""What the course's own notebooks hold, to tell a student's work from the lesson around it."""

import functools
import re
from collections import Counter

from mqlearn._support.course_folder import OVER_A_FIGURE
from mqlearn._support.shipped import shipped
from mqlearn.exercises._grading.cells import checks_in
from mqlearn.exercises._grading.handed_in import read_cells
from mqlearn.exercises._ids import by_chapter

_ENOUGH_CELLS = 3  # one or two may have been pasted from another chapter


@functools.cache
def lesson_cells() -> dict[int, set[str]]:
    return {
        int(file.name[:2]): {source for _, source in read_cells(file)}
        for file in shipped("notebooks/*.ipynb")
    }


@functools.cache
def stub_names() -> dict[str, str]:
    """The name under which each exercise asks for its answer."""
    sources = "\n".join(source for cells in lesson_cells().values() for source in cells)
    return dict(re.findall(r'^check\("(.+)", (\w+)\)$', sources, re.MULTILINE))


def is_unchanged(source: str) -> bool:
    return any(source.removeprefix(OVER_A_FIGURE) in cells for cells in lesson_cells().values())


def chapters_in(cells: list[tuple[str, str]]) -> set[int]:
    """Return the chapters that a notebook is a copy of, and those whose exercises it checks."""
    sources = {source for _, source in cells}
    shared = Counter({number: len(sources & ours) for number, ours in lesson_cells().items()})
    checked = {id for kind, source in cells if kind == "code" for id in checks_in(source)}
    copied = {number for number, count in shared.most_common(1) if count >= _ENOUGH_CELLS}
    copied |= {number for number, ours in lesson_cells().items() if shared[number] > len(ours) / 3}
    return copied | {n for n, group in by_chapter() if checked & {each.id for each in group}}
