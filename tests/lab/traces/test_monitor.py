import fakeredis
import pytest

from mqlearn import fresh_redis
from mqlearn.lab import monitor

pytestmark = pytest.mark.usefixtures("no_thread_left")


def test_commands_read_as_redis_cli_shows_them(r):
    r.set("before", 1)
    with monitor(r) as commands:
        r.lpush("jobs", "7,2", 'a "b"\\\né')
        r.pipeline().rpop("jobs").execute()
        r.eval("return redis.call('LLEN', 'jobs')", 0)
        fresh_redis().set("on another server", 1)
    r.set("after", 1)
    assert commands == [
        r'"LPUSH" "jobs" "7,2" "a \"b\"\\\n\xc3\xa9"',
        '"MULTI"',
        '"RPOP" "jobs"',
        '"EXEC"',
        '"EVAL" "return redis.call(\'LLEN\', \'jobs\')" "0"',
    ]


def test_monitors_nest_and_end_on_an_error(r):
    with pytest.raises(KeyError), monitor(r) as outer:
        with monitor(r) as inner:
            r.get("a")
        r.get("b")
        raise KeyError
    assert (inner, outer) == (['"GET" "a"'], ['"GET" "a"', '"GET" "b"'])


def test_any_client_of_a_fake_server_is_seen():
    server = fakeredis.FakeServer()
    with monitor(fakeredis.FakeRedis(server=server)) as commands:
        fakeredis.FakeRedis(server=server).incr("orders")
    assert commands.counts() == {"INCRBY": 1}


def test_a_fake_client_that_names_no_server_is_seen():
    r = fakeredis.FakeRedis()
    with monitor(r) as commands:
        r.get("orders")
    assert commands == ['"GET" "orders"']


def test_fakeredis_is_left_as_it_was_in_whatever_order_monitors_close():
    r = fakeredis.FakeRedis()
    kind = r.connection_pool.connection_class
    before = dict(vars(kind))
    first, second = monitor(r), monitor(r)
    first.__enter__()
    with second as commands:
        first.__exit__(None, None, None)
        r.get("a")
    assert commands == ['"GET" "a"']
    assert dict(vars(kind)) == before
