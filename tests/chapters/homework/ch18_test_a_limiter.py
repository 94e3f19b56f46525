import time

from mqlearn.lab import race_test
from tests.chapters.answers import right, wrong


def is_safe(allow):
    import time

    from mqlearn.lab import race_test

    def alone(r):
        seen = [allow("ann"), allow("ann"), allow("bo")]
        time.sleep(59)
        seen.append(allow("ann"))
        time.sleep(2)
        assert [*seen, allow("ann")] == [True, True, True, False, True]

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


def safe_by(allow, servers=3, faults=("crash",), just_before=59.5):
    def in_time(r):
        assert allow("a") and allow("a") and not allow("a") and allow("b")
        time.sleep(just_before)
        assert not allow("a")
        time.sleep(60.5 - just_before)
        assert allow("a")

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


@wrong("test-a-limiter", says="rejected a right limiter")
def trusts_nobody(allow):
    return False


@wrong("test-a-limiter", says="outside a tester")
def calls_it_directly(allow):
    return allow("ann")
