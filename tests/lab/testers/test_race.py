"""The race tester's verdicts, and what a step, a wait and a fault mean."""

import contextlib
import gc
import itertools
import random
import threading
import time
import uuid
from unittest.mock import Mock

import pytest
import redis

from mqlearn.connection import fresh_fakeredis
from mqlearn.lab import background, race_test
from tests.lab.testers import race_actors as known
from tests.lab.testers.race_actors import SELLING, TAKING, both

pytestmark = pytest.mark.usefixtures("no_thread_left")


def outcomes(actors, **options):
    """Return every `results` that some order gives, each as a tuple in the order of `actors`."""
    found = set()

    def note(r, results):
        found.add(tuple(results.get(name, "crashed") for name in actors))

    report = race_test(actors, expect=note, **options)
    assert report.safe, report
    return found


def with_watch(r):
    def add_one(pipe):
        sold = int(pipe.get("sold") or 0)
        pipe.multi()
        pipe.set("sold", sold + 1)

    r.transaction(add_one, "sold")


def with_watch_too_late(r):
    sold = int(r.get("sold") or 0)
    r.transaction(lambda pipe: (pipe.multi(), pipe.set("sold", sold + 1)), "sold")


def with_a_script(r):
    r.register_script("redis.call('SET', 'sold', (redis.call('GET', 'sold') or 0) + 1)")()


def with_the_library_s_lock(r):
    with r.lock("lock", timeout=30):
        known.get_then_set(r)


def with_a_sleep_between(r):
    sold = int(r.get("sold") or 0)
    time.sleep(5)
    r.set("sold", sold + 1)


def with_a_spin_lock(r):
    while not r.set("lock", "taken", nx=True):
        pass
    known.get_then_set(r)
    r.delete("lock")


@pytest.mark.parametrize(
    ("actor", "safe"),
    [
        (known.get_then_set, False),
        (with_watch_too_late, False),
        (with_a_sleep_between, False),
        (lambda r: r.incr("sold"), True),
        (with_watch, True),
        (with_a_script, True),
        (known.under_a_lock, True),
        (with_a_spin_lock, True),
        (with_the_library_s_lock, True),
    ],
)
def test_a_known_actor_gets_its_true_verdict(actor, safe):
    report = race_test(both(actor), **SELLING)
    assert (report.safe, report.problem) == (safe, None)
    assert safe or report.shortest_failure.failure == "a sale was lost"


@pytest.mark.both_back_ends
def test_it_leaves_the_notebook_s_redis_alone(r):
    r.set("sold", 7)
    script = r.register_script("return redis.call('INCR', 'sold')")
    assert outcomes(both(lambda r: script())) == {(1, 2), (2, 1)}
    assert r.get("sold") == "7"


def test_expect_can_fail_a_run_by_returning_false():
    report = race_test(both(known.get_then_set), expect=lambda r, _: r.get("sold") == "2")
    assert report.shortest_failure.failure == "expect returned False"


def test_independent_steps_are_tried_in_one_order():
    actors = {name: lambda r, name=name: [r.incr(name) for _ in range(5)] for name in "abcd"}
    report = race_test(actors)
    assert (report.safe, report.tried) == (True, 1)


def test_the_failure_with_the_fewest_switches_is_reported():
    def count_to_four(r):
        for _ in range(4):
            known.get_then_set(r)

    report = race_test(both(count_to_four), expect=lambda r, _: r.get("sold") == "8")
    order = report.shortest_failure.order
    assert sum(a != b for a, b in itertools.pairwise(order)) == 2


def test_a_race_that_needs_many_switches_is_found():
    def write(letter):
        return lambda r: [r.append("word", letter) for _ in range(3)]

    actors = {"a": write("a"), "b": write("b")}
    report = race_test(actors, expect=lambda r, _: r.get("word") != "bababa")
    assert report.shortest_failure.order == tuple("bababa")


# Steps.


@pytest.mark.parametrize(
    ("transaction", "seen"), [(True, {"00", "11"}), (False, {"00", "10", "11"})]
)
def test_a_transaction_is_one_step_and_a_plain_pipeline_is_many(transaction, seen):
    actors = {
        "writer": lambda r: r.pipeline(transaction).set("a", 1).set("b", 1).execute() and None,
        "reader": lambda r: "".join(value or "0" for value in r.mget("a", "b")),
    }
    assert {read for _, read in outcomes(actors)} == seen


STOCK = "CREATE TABLE stock (teapots INT); INSERT INTO stock VALUES (1);"


def select_then_update(r, db):
    with db:
        if db.execute("SELECT teapots FROM stock").fetchone()[0]:
            return db.execute("UPDATE stock SET teapots = teapots - 1").rowcount
    return 0


def update_if_enough(r, db):
    with db:
        return db.execute("UPDATE stock SET teapots = teapots - 1 WHERE teapots > 0").rowcount


def lock_then_select(r, db):
    db.execute("BEGIN IMMEDIATE")
    return select_then_update(r, db)


@pytest.mark.parametrize(
    ("actor", "oversells"),
    [(select_then_update, True), (update_if_enough, False), (lock_then_select, False)],
)
def test_each_sqlite_statement_is_a_step(actor, oversells):
    assert outcomes(both(actor), schema=STOCK) == {(1, 0), (0, 1), *[(1, 1)] * oversells}


# Time and waiting.


def test_a_sleep_synchronises_nothing():
    def wait_and_read(r):
        time.sleep(60)
        return r.get("ready")

    actors = {"writer": lambda r: r.set("ready", "yes"), "reader": wait_and_read}
    assert outcomes(actors) == {(True, "yes"), (True, None)}


def test_the_clock_moves_only_when_nobody_can():
    def time_two_commands(r):
        began = time.time()
        r.incr("sold")
        r.incr("sold")
        return time.time() - began

    def time_a_sleep(r):
        began = time.time()
        time.sleep(3600)
        return round(time.time() - began)

    assert outcomes(both(time_two_commands)) == {(0, 0)}
    assert outcomes({"sleeper": time_a_sleep}) == {(3600,)}


def test_a_loop_that_polls_gets_a_verdict():
    def poll(r):
        while not (order := r.rpop("orders")):
            time.sleep(0.01)
        return order

    assert outcomes({"worker": poll, "till": lambda r: r.lpush("orders", "a")}) == {("a", 1)}
    assert (
        "worker polls 2,000 times in vain" in race_test({"worker": poll}).shortest_failure.failure
    )


def test_a_loop_that_gives_up_after_some_tries_is_followed_exactly():
    def try_five_times(r):
        return next((n for n in range(5) if r.get("ready")), "gave up")

    actors = {"reader": try_five_times, "writer": lambda r: r.set("ready", 1)}
    assert {tries for tries, _ in outcomes(actors)} == {0, 1, 2, 3, 4, "gave up"}


@pytest.mark.parametrize(
    "take",
    [
        lambda r: r.brpop("orders", timeout=1)[1],
        lambda r: r.blmove("orders", "processing", 1),
        lambda r: r.xread({"log": 0}, block=1000)[0][1][0][1]["order"],
    ],
)
def test_a_blocked_actor_stands_until_it_is_served(take):
    def send(r):
        r.incr("sent")
        r.lpush("orders", "a")
        r.xadd("log", {"order": "a"})

    assert outcomes({"worker": take, "till": send}) == {("a", None)}


def test_a_timeout_ends_a_wait_when_nobody_else_can_move():
    def wait(r):
        return r.brpop("orders", timeout=5) and "served"

    actors = {**both(wait), "customer": lambda r: r.lpush("orders", "a")}
    assert outcomes(actors) == {("served", None, 1), (None, "served", 1)}


def test_a_subscriber_hears_only_what_is_published_after_it_subscribed():
    def listen(r):
        subscriber = r.pubsub()
        subscriber.subscribe("news")
        subscriber.get_message(timeout=1)
        return (subscriber.get_message(timeout=1) or {}).get("data")

    actors = {"listener": listen, "shop": lambda r: r.publish("news", "open")}
    assert outcomes(actors) == {("open", 1), (None, 0)}


def test_everybody_waiting_for_ever_is_a_failure():
    def take(first, second):
        return lambda r: [r.brpop(first), r.brpop(second), r.lpush(first, 1), r.lpush(second, 1)]

    actors = {"till": take("pen", "paper"), "office": take("paper", "pen")}
    report = race_test(actors, setup=lambda r: (r.lpush("pen", 1), r.lpush("paper", 1)))
    assert "till waits for ever" in report.shortest_failure.failure
    assert "office waits for ever" in report.shortest_failure.failure


def test_an_actor_that_raises_is_a_failure_that_names_its_line():
    def take(r):
        if r.llen("orders"):
            return r.rpop("orders").upper()

    report = race_test(both(take), setup=lambda r: r.lpush("orders", "a"))
    assert "raised AttributeError" in report.shortest_failure.failure
    assert '`return r.rpop("orders").upper()` in take' in report.shortest_failure.failure


# Faults.


def test_one_actor_crashes_at_any_point_and_is_missing_from_the_results():
    found = set()

    def two_writes(r):
        try:
            r.append("log", "1")
            r.append("log", "2")
        finally:
            r.append("log", "3")

    def note(r, results):
        found.add((r.get("log"), *results))

    assert race_test({"till": two_writes}, expect=note, faults=["crash"]).safe
    assert found == {(None,), ("1",), ("12",), ("123",), ("123", "till")}


def test_a_run_has_at_most_one_fault():
    found = outcomes(both(lambda r: r.ping()), faults=["crash", "lost-reply"])
    assert found == {(True, True), ("crashed", True), (True, "crashed")}


def test_a_crash_leaves_a_lock_with_no_expiry_taken_for_ever():
    assert not race_test(both(with_a_spin_lock), faults=["crash"], **SELLING).safe
    assert race_test(both(known.under_a_lock), faults=["crash"], **SELLING).safe


@pytest.mark.parametrize("actor", [known.under_a_lock, with_the_library_s_lock])
@pytest.mark.parametrize(("downtime", "safe"), [(29, True), (31, False)])
def test_a_freeze_breaks_a_lock_that_it_outlasts(actor, downtime, safe):
    report = race_test(both(actor), faults=["freeze"], downtime=downtime, **SELLING)
    assert (report.safe, report.problem) == (safe, None)


def test_a_freeze_can_come_between_a_look_at_the_clock_and_a_command():
    def write_if_in_time(r):
        deadline = time.time() + 30
        if time.time() < deadline:
            return r.time()[0] < deadline

    assert outcomes({"till": write_if_in_time}, faults=["freeze"]) == {(True,), (False,), (None,)}


def send_until_it_works(send):
    def actor(r):
        while True:
            try:
                return send(r)
            except redis.ConnectionError:
                pass

    return actor


def test_a_command_whose_reply_is_lost_has_run():
    push = send_until_it_works(lambda r: r.lpush("orders", "a"))
    add = send_until_it_works(lambda r: r.sadd("seen", "a"))
    together = send_until_it_works(lambda r: r.pipeline().incr("a").incr("b").execute()[1])
    assert outcomes({"till": push}, faults=["lost-reply"]) == {(1,), (2,)}
    assert outcomes({"till": add}, faults=["lost-reply"]) == {(1,), (0,)}
    assert outcomes({"till": together}, faults=["lost-reply"]) == {(1,), (2,)}


def test_a_lost_reply_that_is_not_caught_counts_as_a_crash():
    assert outcomes({"till": known.pop}, faults=["lost-reply"]) == {(None,), ("crashed",)}


def test_another_error_after_a_lost_reply_is_a_failure():
    def careless(r):
        try:
            order = r.rpop("orders")
        except redis.ConnectionError:
            pass
        return order

    report = race_test({"till": careless}, faults=["lost-reply"])
    assert "UnboundLocalError" in report.shortest_failure.failure


# Python's own state.


def test_ids_differ_between_actors_and_not_between_tests():
    def ids(r):
        r.incr("sold")
        return uuid.uuid4(), random.random()

    ((till, office),) = found = outcomes(both(ids))
    assert till[0] != office[0] and till[1] != office[1]
    assert outcomes(both(ids)) == found


def test_the_reader_s_random_numbers_are_left_as_they_were():
    before = random.getstate()
    race_test(both(lambda r: r.set("sold", random.random())))
    assert random.getstate() == before


def test_a_race_through_a_python_variable_is_found():
    shop = {"sold": 0}

    def sell(r):
        sold = shop["sold"]
        r.ping()
        shop["sold"] = sold + 1

    def count(r, results):
        assert shop["sold"] == 2, f"sold {shop['sold']}"

    report = race_test(both(lambda r: (r.ping(), sell(r))), expect=count)
    assert report.shortest_failure.failure == "sold 1"


def test_each_run_starts_with_the_variables_as_they_were():
    taken = []
    actors = both(lambda r: taken.append(r.rpop("orders")))
    assert race_test(actors, setup=known.fill, expect=lambda r, _: len(taken) == 2).safe


def test_a_heartbeat_keeps_a_lock_while_its_actor_works():
    def hold(r):
        def heartbeat(stop):
            while not stop.wait(10):
                r.expire("lock", 30)

        r.set("lock", "taken", ex=30)
        with background(heartbeat):
            time.sleep(100)
        return r.get("lock")

    assert outcomes({"till": hold}) == {("taken",)}


# When there is no verdict.


def test_a_search_that_is_cut_short_is_never_safe():
    actors = both(lambda r: [r.incr("sold") for _ in range(3)])
    assert race_test(actors).tried == 20
    assert race_test(actors, max_runs=20).safe
    report = race_test(actors, max_runs=19)
    assert not report.safe and report.shortest_failure is None
    assert "limit of 19 runs" in report.problem
    assert "safe" not in repr(report).lower()


CALLS = Mock()  # a library's object, which no run sets back


def spins(r):
    while True:
        pass


def counts_for_ever(r):
    while True:
        r.incr("sold")


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ({"actors": {"till": spins}, "time_limit": 0.3}, "till never ended"),
        ({"actors": {"till": counts_for_ever}}, 'after 2,000 steps, at `r.incr("sold")`'),
        ({"actors": {"till": lambda r: fresh_fakeredis().ping()}}, "another fakeredis"),
        ({"actors": both(lambda r: r.incr(CALLS() and CALLS.call_count) and r.incr("a"))}, "again"),
        ({"setup": lambda r: 1 / 0}, "setup raised ZeroDivisionError"),
        ({"setup": lambda r: r.brpop("nothing")}, "setup never ended"),
        ({"setup": counts_for_ever}, "setup never ended"),
        ({"expect": lambda r: True}, "expect raised TypeError"),
        ({"faults": ["crash"]}, "An actor that crashed is missing from `results`"),
    ],
)
def test_a_test_that_cannot_be_finished_says_why(arguments, says):
    report = race_test(**{"actors": both(known.pop), **TAKING, **arguments})
    assert says in report.problem
    assert not report.safe and report.shortest_failure is None


@pytest.mark.parametrize(
    ("arguments", "error", "says"),
    [
        ({"actors": [known.pop]}, TypeError, "actors must map names to functions"),
        ({"actors": {}}, ValueError, "1 to 8 actors"),
        ({"actors": {"till": None}}, TypeError, "till must be a function"),
        ({"actors": {"freeze": known.pop}}, ValueError, "cannot be an actor's name"),
        ({"actors": {"till": update_if_enough}}, TypeError, "pass a schema"),
        ({"faults": ["fire"]}, ValueError, "not 'fire'"),
        ({"faults": True}, TypeError, "faults must be a list"),
        ({"downtime": -1}, ValueError, "downtime"),
        ({"max_runs": 0}, ValueError, "max_runs"),
        ({"schema": "CREATE"}, ValueError, "schema must be SQL"),
    ],
)
def test_a_bad_argument_is_named(arguments, error, says):
    with pytest.raises(error, match=says):
        race_test(**{"actors": both(known.pop), **arguments})


@pytest.mark.parametrize("faults", ["lost-reply", ["Lost reply"], ("lost_reply", " lost-reply ")])
def test_faults_may_be_typed_loosely(faults):
    assert outcomes({"till": known.pop}, faults=faults) == {(None,), ("crashed",)}


def test_a_watched_key_that_expires_refuses_the_transaction():
    def extend(r):
        with r.pipeline() as pipe, contextlib.suppress(redis.WatchError):
            pipe.watch("lock")
            if pipe.exists("lock"):
                pipe.multi()
                return pipe.expire("lock", 3600).execute()
        return "too late"

    seen = set()
    report = race_test(
        {"till": extend},
        setup=lambda r: r.set("lock", "mine", ex=30),
        expect=lambda r, results: seen.add(str(results["till"])),
        faults=["freeze"],
    )
    assert report.safe and seen == {"[True]", "too late"}


@pytest.mark.parametrize(("timeout", "safe"), [(1, False), (3600, True), (0, True)])
def test_a_freeze_ends_a_timeout_that_it_outlasts(timeout, safe):
    actors = {"till": known.fill, "worker": lambda r: r.brpop("orders", timeout)}
    served = lambda r, results: bool(results["worker"])  # noqa: E731
    assert race_test(actors, expect=served, faults=["freeze"]).safe == safe


@pytest.mark.parametrize(("draw", "safe"), [("srandmember", False), ("spop", True)])
def test_two_actors_can_draw_the_same_member(draw, safe):
    def take(r):
        r.srem("orders", order := getattr(r, draw)("orders"))
        return order

    fill = lambda r: r.sadd("orders", *"abcdef")  # noqa: E731
    assert race_test(both(take), setup=fill, expect=known.nobody_shares).safe == safe


@pytest.mark.parametrize("too_soon", [False, True])
def test_an_event_is_a_variable_that_can_be_waited_for(too_soon):
    ready = threading.Event()

    def till(r):
        r.set("open", 1)
        if too_soon:
            ready.set()
        r.set("stock", 1)
        ready.set()

    def office(r):
        ready.wait()
        assert r.get("stock")

    assert race_test({"till": till, "office": office}).safe != too_soon
    assert not ready.is_set()


def test_a_test_leaves_the_variables_as_they_were_so_the_next_agrees():
    seen = set()

    def first_to_look(r):
        r.get("a")
        if not seen:
            r.get("b")
            seen.add("a")
            return True

    one_wins = lambda r, results: not all(results.values())  # noqa: E731
    assert [race_test(both(first_to_look), expect=one_wins).safe for _ in "12"] == [False, False]
    assert not seen


def test_a_generator_is_refused_because_it_would_never_run():
    def till(r):
        yield r.get("sold")

    with pytest.raises(TypeError, match="till must be a plain function"):
        race_test({"till": till})


def test_a_sleep_can_end_early_if_it_began_before_the_other_ended():
    def till(r):
        r.set("lock", "taken", ex=3)
        r.set("a", 1)

    def office(r):
        r.get("b")
        time.sleep(5)

    seen = set()
    race_test({"till": till, "office": office}, expect=lambda r, _: seen.add(r.get("lock")))
    assert seen == {"taken", None}


def test_the_garbage_collector_does_not_choose_when_a_subscription_ends():
    def till(r):
        garbage = [r.pubsub()]
        garbage[0].subscribe("news")
        garbage[0].get_message(timeout=1)
        garbage.append(garbage)
        garbage = [[] for _ in range(10 * gc.get_threshold()[0])]
        return r.publish("news", "open")

    assert race_test({"till": till}, expect=lambda r, results: results["till"] == 1).safe
