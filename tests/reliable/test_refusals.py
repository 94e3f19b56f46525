"""Redis refuses a command in the middle of a script, and every job is still in one place."""

import re
from contextlib import suppress

import pytest

from mqlearn import connect
from mqlearn.reliable import Broker, BrokerUnavailable, Client, Retry, Worker
from mqlearn.reliable.broker import _ACK_AND_CLAIM, _REQUEUE, _SEND
from tests.reliable.helpers import PATIENCE, PREFIX, claim_and_die, counts, pass_time, places

SOURCES = _ACK_AND_CLAIM.source + _REQUEUE.source + _SEND.source
# LSET is only for junk, and EXPIRE only for a group of servers.
COMMANDS = sorted(set(re.findall(r"call\('(\w+)'", SOURCES)) - {"LSET", "EXPIRE"})
FATES = ["done", "retry", "dead"]


def shop_worker(broker, before_each=lambda: None):
    worker = Worker(broker, prefetch=3)

    @worker.task(retry=Retry(attempts=2, base=5))
    def work(fate):
        before_each()
        return {"done": 1, "dead": {"a set is not JSON"}}[fate]  # "retry" raises KeyError

    return worker


def assert_each_job_is_in_one_place_and_ends(r):
    ids = sorted(key.removeprefix(PREFIX + "job:") for key in r.keys(PREFIX + "job:*"))
    assert [job for job, _ in places(r)] == ids
    broker = Broker(r)
    for _ in range(2):
        pass_time(r, 11)
        shop_worker(broker).drain()
    assert [job for job, _ in places(r)] == ids
    assert {Client(broker).job(job_id).state for job_id in ids} == {"done", "dead"}
    assert counts(broker).keys() == {"done", "dead"}
    assert not [letter for letter in broker.dead() if "corrupt" in letter.error]


@pytest.fixture
def r(real_redis):
    """Holds dead jobs, and jobs that are ready, due, and under a lease that has run out."""
    broker = Broker(real_redis)
    Client(broker).options(job_id="buried").send("work", "dead")
    Client(broker).options(job_id="unwanted").send("work", "dead")
    shop_worker(broker).drain()
    Client(broker).send_many("work", zip(FATES * 2))
    Client(broker).options(delay=5).send_many("work", zip(FATES))
    claim_and_die(broker, "work", 3)
    pass_time(real_redis, 11)
    return real_redis


@pytest.mark.parametrize("command", COMMANDS)
def test_a_user_who_may_not_run_one_command(server, r, command):
    def set_permission(sign):
        rules = f"on >pw ~{PREFIX}* +@scripting +@read +@write +time +select {sign}{command}"
        r.execute_command("ACL SETUSER", "till", *rules.split())

    broker = Broker(server.url.replace("//", "//till:pw@"))
    set_permission("-")
    refusals, quitter = [], shop_worker(broker, lambda: quitter.stop())
    for call in (
        quitter.drain,  # which gives jobs back
        shop_worker(broker).drain,
        lambda: Client(broker).send("work", "done"),
        lambda: Client(broker).options(delay=1).send("work", "done"),
        lambda: Client(broker).options(job_id="buried").send("work", "dead"),  # a repeat
        lambda: broker.requeue("buried"),
        lambda: broker.discard("unwanted"),
        broker.stats,
        # This one loses the permission between its claim and its ack.
        lambda: (set_permission("+"), shop_worker(broker, lambda: set_permission("-")).drain()),
    ):
        try:
            call()
        except BrokerUnavailable as error:
            refusals.append(str(error))
    assert refusals
    assert_each_job_is_in_one_place_and_ends(r)


@pytest.mark.parametrize("key", ["ready:work", "dead:work", "scheduled", "leases", "counts"])
@pytest.mark.parametrize("in_mid_job", [False, True])
def test_a_key_that_is_of_the_wrong_type_for_a_while(r, key, in_mid_job):
    def spoil():
        if not r.exists("spoilt"):
            r.copy(PREFIX + key, "kept")
            r.mset({PREFIX + key: "junk", "spoilt": 1})

    broker = Broker(r)
    if not in_mid_job:
        spoil()
    with pytest.raises(BrokerUnavailable, match="WRONGTYPE"):
        shop_worker(broker, spoil).drain()
    with suppress(BrokerUnavailable):
        Client(broker).send("work", "done")
    r.delete(PREFIX + key)
    r.copy("kept", PREFIX + key)
    assert_each_job_is_in_one_place_and_ends(r)


def test_a_full_server_still_reaps_promotes_counts_and_buries(r):
    r.config_set("maxmemory", 1)
    with pytest.raises(BrokerUnavailable, match="maxmemory"):
        Client(Broker(r)).send("work", "done")
    assert counts(Broker(r)) == {"ready": 6, "running": 3, "dead": 2}
    assert shop_worker(Broker(r)).drain() == 9
    r.config_set("maxmemory", 0)
    assert_each_job_is_in_one_place_and_ends(r)


def test_the_documented_permissions_are_enough(server):
    with connect(server.url) as admin:
        rules = f"on >pw ~{PREFIX}* +@scripting +@read +@write +time +select"
        admin.execute_command("ACL SETUSER", "till", *rules.split())
    broker = Broker(f"redis://till:pw@127.0.0.1:{server.port}/1")
    with shop_worker(broker):
        assert Client(broker).options(delay=0.01).send("work", "done").result(PATIENCE) == 1


def test_a_user_who_may_only_read_can_look(server, r):
    counts(Broker(r))  # moves the jobs that are due
    r.execute_command("ACL SETUSER", "eye", "on", ">pw", "~*", "+@read", "+@scripting", "+time")
    broker = Broker(server.url.replace("//", "//eye:pw@"))
    assert counts(broker) == counts(Broker(r))
    assert Client(broker).job("buried").state == "dead"
