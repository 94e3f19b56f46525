import math
from fractions import Fraction

import numpy
import pytest

from mqlearn._support.checks import check_count, check_seconds


@pytest.mark.parametrize("value", [4, 4.0, numpy.int64(4), Fraction(8, 2)])
def test_any_kind_of_number_comes_back_plain(value):
    assert repr((check_count("n", value), check_seconds("t", value))) == "(4, 4.0)"


@pytest.mark.parametrize("error", [TypeError, ValueError])
@pytest.mark.parametrize("value", ["4", None, True, 2.5, math.nan, math.inf])
def test_what_is_no_count_can_be_caught_as_either_error(value, error):
    with pytest.raises(error, match=r"^workers must be a"):
        check_count("workers", value)


def test_both_bounds_are_allowed_and_named():
    assert [check_seconds("lease", n, least=1, most=1000) for n in (1, 1000)] == [1, 1000]
    for value in (0.99, 1000.1, math.nan):
        with pytest.raises(ValueError, match="lease must be between 1 and 1,000 seconds"):
            check_seconds("lease", value, least=1, most=1000)
