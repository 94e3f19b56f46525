import pytest

from mqlearn import Broker
from mqlearn._support.group_urls import read_group_url
from mqlearn._support.urls import hide_passwords


@pytest.mark.parametrize(
    "url",
    [
        "redis+sentinel://a:26379,b:26380/shop",
        " Redis+Sentinel://a, b:26380,/shop/ \n",
        "redis+sentinel://a,b:26380/%73hop?protocol=3",
    ],
)
def test_a_url_as_people_type_it(url):
    group = read_group_url(url)
    assert (group.addresses, group.service) == ([("a", 26379), ("b", 26380)], "shop")
    assert group.settings == {"ssl": False}


def test_all_that_a_url_can_say():
    group = read_group_url(
        "rediss+sentinel://me:a%2Cb,c@[::1]:1,[::2]/shop/3?timeout=9&sentinel_password=x%26y"
    )
    assert group.addresses == [("::1", 1), ("::2", 26379)]
    login = {"username": "me", "password": "a,b,c"}
    assert group.settings == {**login, "db": 3, "socket_timeout": 9, "ssl": True}
    assert group.sentinel_login == {"password": "x&y"}
    assert read_group_url("redis+cluster://a/0").addresses == [("a", 6379)]
    assert read_group_url("redis://a") is None


@pytest.mark.parametrize(
    ("url", "says"),
    [
        ("redis+sentinel://:secret@a:1", "does not name the Sentinels' service"),
        ("redis+sentinel://:secret@/shop", "names no host"),
        ("redis+sentinel://:secret@a:1,,b:2/shop", "names no host"),
        ("redis+sentinel://:secret@a:one/shop", r"write it as redis\+sentinel"),
        ("redis+sentinel://:secret@a:1/shop/x", "number of a database"),
        ("redis+sentinel://me:1/secret@a:1/shop", "percent-encode"),
        ("redis+sentinel://me:1#secret@a:1/shop", "percent-encode"),
        ("redis+cluster://me:1?secret@a:1", "percent-encode"),
        ("redis+cluster://:secret@a:1/2", "no numbered databases"),
        ("redis+cluster://a:1?sentinel_password=secret", "no Sentinels"),
        ("redis+cluster://:secret@a:1?colour=red", "option 'colour'"),
        ("redis+cluster://:secret@a:1?socket_type=1", "option 'socket_type'"),
        ("sentinel://:secret@a:1/shop", r"redis\+sentinel://"),
    ],
)
def test_a_bad_url_is_refused_and_its_password_is_not_shown(url, says):
    with pytest.raises(ValueError, match=says) as error:
        Broker(url)
    assert "secret" not in str(error.value) + hide_passwords(url)


def test_a_group_is_not_contacted_until_it_is_used():
    assert "127.0.0.1:1 (Cluster)" in repr(Broker("redis+cluster://127.0.0.1:1"))
    assert "127.0.0.1:1/shop (Sentinel)" in repr(Broker("redis+sentinel://127.0.0.1:1/shop"))
