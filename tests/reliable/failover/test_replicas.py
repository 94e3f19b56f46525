import pickle

import pytest
from click.testing import CliRunner

from mqlearn import Broker, Client, NotReplicated, connect
from mqlearn.cli import main


def careful(pair, replicas=1, timeout=1):
    return Client(Broker(f"{pair.primary.url}?timeout={timeout}", replicas=replicas))


def test_when_send_returns_the_replica_has_the_job(pair):
    client, copy = careful(pair, timeout=60), connect(pair.replica.url)
    for _ in range(20):  # the first teaches the server the script, which is another path
        assert copy.exists(f"mqlearn:1:default:job:{client.send('echo', 1).id}")
    client.send_many("echo", [[n] for n in range(2500)])
    assert copy.llen("mqlearn:1:default:ready:echo") == 2520


def test_an_unconfirmed_send_says_so_and_can_be_sent_again(pair):
    pair.cut()
    with pytest.raises(NotReplicated, match=r"0 of 1 replicas .* may exist.* same job_id") as error:
        careful(pair).send("echo", 1)
    [job_id] = pickle.loads(pickle.dumps(error.value)).job_ids
    assert repr(job_id) in str(error.value)
    # The job exists, so this send has nothing new to write. It must still wait for the first.
    with pytest.raises(NotReplicated):
        careful(pair).options(job_id=job_id).send("echo", 1)
    pair.mend()
    careful(pair, timeout=60).options(job_id=job_id).send("echo", 1)
    assert connect(pair.replica.url).lrange("mqlearn:1:default:ready:echo", 0, -1) == [job_id]


def test_a_connection_that_has_written_nothing_else_waits_for_the_first_send(pair):
    careful(pair, timeout=60).send("echo", 0)
    pair.replica.freeze()
    for _ in range(2):
        with pytest.raises(NotReplicated):
            careful(pair).options(job_id="order-1").send("echo", 1)


def test_one_replica_is_not_two(pair):
    with pytest.raises(NotReplicated, match=r"of 2 replicas .* and 2 more, .* may exist") as error:
        careful(pair, replicas=2).send_many("echo", [[1], [2], [3]])
    assert [careful(pair).job(id).state for id in error.value.job_ids] == ["ready"] * 3


def test_a_send_that_finds_no_server_may_exist_too(server):
    server.kill()
    with pytest.raises(NotReplicated, match=r"cannot use Redis .* may exist"):
        Client(Broker(server.url, replicas=1)).send("echo", 1)


def test_a_server_on_its_own_confirms_nothing(r):
    with pytest.raises(NotReplicated, match="0 of 1 replicas"):
        Client(Broker(r, replicas=1)).send("echo", 1)


@pytest.mark.parametrize("replicas", [-1, 0.5, "1", True])
def test_a_bad_number_of_replicas_is_named(replicas):
    with pytest.raises(ValueError, match="replicas must be"):
        Broker("redis://127.0.0.1:1", replicas=replicas)


def test_the_command_line_can_ask_for_replicas(pair):
    def send(replicas):
        words = ["send", "echo", "--job-id", "a", "--replicas", replicas]
        return CliRunner().invoke(main, [*words, "--url", pair.primary.url])

    assert send("1").output == "a\n"
    assert (refused := send("2")).exit_code == 1
    assert "Job 'a' may exist" in refused.output
