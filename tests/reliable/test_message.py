"""Values come back exactly as they were sent, or are refused."""

import collections
import datetime
import enum
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mqlearn.reliable import BadMessage, JobFailed, Retry
from mqlearn.reliable.message import decode_call, encode_call

MIB = 1024 * 1024


def nested(depth):
    value = []
    for _ in range(depth - 1):
        value = [value]
    return value


def cycle():
    value = {}
    value["self"] = [value]
    return value


def doubling():
    """A few hundred bytes in memory, and more than any disk holds as JSON."""
    value = ["x"]
    for _ in range(90):
        value = [value, value]
    return value


GOOD = {
    "empty": [[], {}, "", [[]], {"": {}}],
    "constants": [None, True, False, 0, 1, 1.0],
    "floats": [0.1 + 0.2, -0.0, 5e-324, 1.7976931348623157e308, 1e22],
    "big integers": [2**53 + 1, -(2**64), 10**400],
    "unicode": "é ✉ 😀 \0 \n \r \u2028 \x85 \\n \" '",
    "lone surrogates": ["\ud800", "a\udc80b", "\udc00\ud800", {"\udfff": "\\ud800"}],
    "text like our own lines": "x done 1\ny dead {}",
    "key order": {"b": 1, "a": 2},
    "deepest": nested(100),
}
BAD = {
    "set": ({1}, "no set"),
    "bytes": (b"x", "no bytes"),
    "nan": ([float("nan")], "no nan"),
    "infinity": (float("-inf"), "no -inf"),
    "int key": ({1: 2}, "key must be a string"),
    "none key": ([{"a": {None: 2}}], "key must be a string"),
    "date": (datetime.date(2030, 1, 1), "no date"),
    "enum": (enum.IntEnum("Size", "S")(1), "no Size"),
    "dict subclass": (collections.Counter("aa"), "no Counter"),
    "cycle": (cycle(), "contains itself"),
    "too deep": (nested(101), "more than 100 deep"),
    "far too deep": (nested(5000), "more than 100 deep"),
    "long string": ("x" * MIB, "1 MiB"),
    "wide characters": ("✉" * (MIB // 3 + 1), "1 MiB"),
    "long list": ([0] * MIB, "1 MiB"),
    "long when escaped": ("\n" * (MIB // 2), "1 MiB"),
    "many long integers": ([10**40_000] * 100_000, "1 MiB"),
    "shared parts": (doubling(), "1 MiB"),
    "too many digits": (1 << 5_000_000, "50,000 digits"),
    "surrogate pair": ("\ud83d\ude00", "surrogates"),
}


@pytest.mark.parametrize("name", GOOD)
def test_a_value_comes_back_exactly(client, worker, ran, name):
    jobs = [client.send("echo", GOOD[name]), client.send("echo", value=GOOD[name])]
    worker.drain()
    # repr tells 1 from 1.0 and True, and 0.0 from -0.0.
    assert {repr(value) for value in ran + [job.result(0) for job in jobs]} == {repr(GOOD[name])}


def test_integers_longer_than_python_will_print(client, worker):
    value = [10**4300 + 1, -(10**50_000 - 1), 7]
    job = client.send("echo", value)
    worker.step()
    assert job.result(0) == value


def test_a_string_cannot_pass_for_a_long_integer(client, worker):
    value = {"\ud800": ["\udc00", 10**700, '"\ud800', '\udc00"', "\U00010000", "1" * 700]}
    job = client.send("echo", value)
    worker.step()
    assert job.result(0) == value


def test_a_task_may_be_named_by_a_member_of_an_enum(client, worker):
    names = enum.Enum("Names", {"ECHO": "echo", "VALUE": "value"}, type=str)
    job = client.send(names.ECHO, **{names.VALUE: 1})
    worker.step()
    assert job.result(0) == 1


def test_a_tuple_comes_back_as_a_list(client, worker):
    job = client.send("echo", (1, ()))
    worker.step()
    assert job.result(0) == [1, []]


def test_a_value_survives_a_retry_and_a_requeue(broker, client, worker):
    seen = []

    @worker.task(retry=Retry(attempts=2, base=0))
    def fail(value):
        seen.append(value)
        raise ValueError

    job = client.send("fail", GOOD | {"deepest": None})
    worker.drain()
    assert broker.dead()[0].args == seen[:1]
    broker.requeue(job.id)
    worker.drain()
    assert [repr(value) for value in seen] == [repr(GOOD | {"deepest": None})] * 4


@pytest.mark.parametrize("name", BAD)
def test_a_bad_argument_is_named_and_nothing_is_queued(r, client, name):
    value, reason = BAD[name]
    with pytest.raises(BadMessage, match=rf"argument 2 \(args\[1\]\) of 'echo': .*{reason}"):
        client.send("echo", "fine", value)
    with pytest.raises(BadMessage, match=f"argument 'tags' of 'echo': .*{reason}"):
        client.send("echo", "fine", fine=1, tags=value)
    assert r.keys() == []


def test_the_limit_is_on_the_whole_message_to_the_byte():
    spare = MIB - len(encode_call("echo", [""], {}))
    assert len(encode_call("echo", ["x" * spare], {})) == MIB
    assert len(encode_call("echo", ["é" * (spare // 2)], {}).encode()) <= MIB
    for args in (["x" * (spare + 1)], ["x" * (MIB // 2)] * 2, ["é" * (spare // 2 + 1)]):
        with pytest.raises(BadMessage):
            encode_call("echo", args, {})


def test_the_largest_message_gets_through(client, worker):
    text = "x" * (MIB - len(encode_call("echo", [""], {})))
    job = client.send("echo", text)
    worker.step()
    assert job.result(0) == text


@pytest.mark.parametrize("name", ["set", "nan", "cycle", "long string"])
def test_a_result_that_cannot_be_stored_fails_with_no_retry(client, worker, name):
    worker.task(lambda: BAD[name][0], name="odd", retry=Retry(attempts=5, base=0))
    job = client.send("odd")
    assert worker.drain() == 1
    with pytest.raises(JobFailed, match=f"cannot store the result: .*{BAD[name][1]}"):
        job.result(0)


SCALARS = st.none() | st.booleans() | st.integers() | st.text()
VALUES = st.recursive(
    SCALARS | st.floats(allow_nan=False, allow_infinity=False),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=10,
)


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(st.lists(VALUES, max_size=3), st.dictionaries(st.text(), VALUES, max_size=3))
def test_a_message_is_what_the_standard_library_would_write(args, kwargs):
    message = encode_call("t", args, kwargs)
    call = {"v": 1, "task": "t", "args": args, "kwargs": kwargs}
    assert message == json.dumps(call, separators=(",", ":"), ensure_ascii=False)
    assert repr(decode_call(message)) == repr((args, kwargs))
