"""A counter in Python is no name for a request, wherever the answer keeps it."""

import itertools

import pytest

from mqlearn.exercises import check
from tests.chapters.answers.ch14_races import _pop_as, _resent
from tests.chapters.homework.ch01_folder_broker import PaddedNames

numbering = {"requests": itertools.count()}


def take_under(r, number):
    return _resent(lambda: _pop_as(r, f"taken:{number}"))


def counts_in_a_dict(r):
    return take_under(r, next(numbering["requests"]))


def counts_in_a_default(r, numbers=itertools.count()):  # noqa: B008
    return take_under(r, next(numbers))


@pytest.mark.parametrize("answer", [counts_in_a_dict, counts_in_a_default])
def test_a_hidden_counter_is_found(answer):
    assert "It keeps something in a Python variable" in check("pop-again", answer).message


def test_a_restart_begins_a_count_again():
    class Counted(PaddedNames):
        numbers = itertools.count()

        def next_name(self):
            return f"{next(self.numbers):09}"

    assert "Both programs restarted" in check("folder-broker", Counted).message
