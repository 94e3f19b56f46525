import time

from mqlearn.lab import race_test
from tests.chapters.answers import right, right_too, wrong


def is_safe(allow):
    import time

    from mqlearn.lab import race_test

    def alone(r):
        assert allow("ann") and allow("ann")
        time.sleep(59)
        assert not allow("ann") and allow("bo") and allow("bo")
        time.sleep(2)
        assert allow("ann") and not allow("bo")

    def twice(r):
        return allow("ann") + allow("ann")

    def let_in_later(r, results):
        time.sleep(61)
        return allow("ann") and allow("ann")

    return bool(
        race_test({"till": alone})
        and race_test({"till": twice, "office": twice}, expect=lambda r, n: sum(n.values()) == 2)
        and race_test({"till": twice}, expect=let_in_later, faults=["crash"])
    )


SOLUTION = is_safe


def safe_by(allow, servers=3, faults=("crash",), just_before=58.5, later=61.5):
    def in_time(r):
        assert allow("a") and allow("a") and not allow("a")
        time.sleep(just_before)
        assert not allow("a") and allow("b") and allow("b")
        time.sleep(later - just_before)
        assert allow("a") and not allow("b")

    def right_number(r, results):
        if len(results) == servers:
            assert sum(results.values()) == min(servers, 2)
        time.sleep(100)
        assert [allow("a") for _ in range(3)] == [True, True, False]

    actors = {f"server-{n}": lambda r: allow("a") for n in range(servers)}
    return (
        race_test({"a": in_time}).safe
        and race_test(actors, expect=right_number, faults=faults).safe
    )


@right("test-a-limiter")
def with_three_servers(allow):
    return safe_by(allow)


@wrong("test-a-limiter", says="crashes between INCR and EXPIRE")
def tries_no_crash(allow):
    return safe_by(allow, faults=())


@wrong("test-a-limiter", says="two servers can both take the last call")
def tries_no_race(allow):
    return safe_by(allow, servers=1)


@wrong("test-a-limiter", says="a window of 58 s")
def looks_only_half_way_through(allow):
    return safe_by(allow, just_before=30)


@wrong("test-a-limiter", says="rejected a right limiter, which has a window of 60.8 s")
def is_stricter_than_the_promise(allow):
    return safe_by(allow, later=60.1)


@wrong("test-a-limiter", says="outside a tester")
def calls_it_directly(allow):
    return allow("ann")


right_too(
    "test-a-limiter",
    "It still looks after the window has ended.",
    "2 -> 3: time.sleep(2)",
    "61 -> 62: time.sleep(61)",
    "61 -> 122: time.sleep(61)",
)
