"""With MQLEARN_THOROUGH=1, the tests also make the checks that are too slow for every change."""

import os

import pytest

THOROUGH = os.environ.get("MQLEARN_THOROUGH") == "1"


def with_a_sample(values, always, name=str):
    """Parameters, of which only those named in `always` are tried on every change."""
    assert set(map(str, always)) <= set(map(name, values))
    return [
        pytest.param(
            value,
            id=name(value),
            marks=[] if name(value) in map(str, always) else pytest.mark.thorough,
        )
        for value in values
    ]
