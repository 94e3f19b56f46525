import pytest

from mqlearn.lab import ClusterGroup, LinkedPair, SentinelGroup


@pytest.fixture
def pair(needs_redis_server):
    with LinkedPair() as pair:
        yield pair


@pytest.fixture
def watched(needs_redis_server):
    with SentinelGroup() as group:
        yield group


@pytest.fixture
def cluster(needs_redis_server):
    with ClusterGroup() as group:
        yield group


@pytest.fixture
def bare_cluster(needs_redis_server):
    with ClusterGroup(replicas=0) as group:
        yield group
