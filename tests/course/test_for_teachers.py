"""The chapters' homework, tags and slides, and the term plan that is built on them."""

import re

import nbformat
import pytest
from bs4 import BeautifulSoup

from mqlearn._support.catalog import chapter_numbers, homework_of, stages
from mqlearn.cli._slides import as_slides
from mqlearn.exercises import solution
from mqlearn.exercises._grading.assignment import points_as_set
from mqlearn.exercises._ids import by_chapter
from tests.chapters.solved import SOLVED
from tests.course.chapters import NOTEBOOKS, ROOT

HOMEWORK = {n: homework_of(n) for n in chapter_numbers() if homework_of(n)}
every_chapter = pytest.mark.parametrize("chapter", range(len(NOTEBOOKS)))


def test_every_chapter_has_homework_whose_solution_is_not_in_the_package():
    assert list(HOMEWORK) == list(range(1, len(NOTEBOOKS)))
    for exercise in HOMEWORK.values():
        assert solution(exercise.id) == "# This exercise comes with no solution."
        assert SOLVED[exercise.id].solution.__module__.startswith("tests.")


@every_chapter
def test_the_cells_that_earn_marks_are_tagged(chapter):
    cells = nbformat.read(NOTEBOOKS[chapter], 4).cells

    def ids(tag):
        tagged = [cell for cell in cells if tag in cell.metadata.get("tags", [])]
        return [re.search(r'check\w*\("(.+?)"', cell.source)[1] for cell in tagged]

    assert ids("exercise") == [e.id for e in dict(by_chapter())[chapter]]  # as `progress` goes on
    assert ids("homework") == [e.id for number, e in HOMEWORK.items() if number == chapter]
    assert ids("stage") == [stage.id for stage in stages() if stage.chapter == chapter]


@every_chapter
def test_a_chapter_is_a_deck_that_holds_back_each_answer(chapter):
    notebook = nbformat.read(NOTEBOOKS[chapter], 4)
    assert all("slideshow" in cell.metadata for cell in notebook.cells)
    deck = BeautifulSoup(as_slides(NOTEBOOKS[chapter]), "html.parser")
    slides = deck.select("section > section")
    assert len(slides) >= 15
    questions = [slide for slide in slides if slide.find("strong", string="Predict:")]
    assert len(questions) == sum(c.source.count("**Predict:**") for c in notebook.cells) > 0
    for slide in questions:
        assert slide.select(".jp-OutputArea") == slide.select(".fragment .jp-OutputArea") != []
    for part in deck.select("section > section, .fragment"):
        assert len(part.find_all("aside", recursive=False)) <= 1  # reveal.js shows only the first


@pytest.mark.parametrize("chapter", range(1, len(NOTEBOOKS)))
def test_a_chapter_closes_with_questions_whose_answers_are_folded(chapter):
    sources = [cell.source for cell in nbformat.read(NOTEBOOKS[chapter], 4).cells]
    (questions,) = [source for source in sources if source.startswith("## Recall")]
    answers = sources[sources.index(questions) + 1]
    numbers = [re.findall(r"^\d\. ", text, re.M) for text in (questions, answers)]
    assert numbers[0] == numbers[1]
    assert len(numbers[0]) in (3, 4)
    assert answers.startswith("<details>")
    assert chapter == 1 or re.search(r"[Cc]hapters? \d", questions)


def test_the_term_plan_sets_all_the_homework_and_skips_no_stage_for_100_points(needs_redis_server):
    plan = (ROOT / "docs/teachers.md").read_text("utf-8")
    points = points_as_set(tuple(re.findall(r"^\| \d.*`(homework-.+)` \|$", plan, re.M)))
    coursework = stages()[: len(points) - len(HOMEWORK)]
    assert set(points) == {part.id for part in [*HOMEWORK.values(), *coursework]}
    assert sum(points.values()) == 100
