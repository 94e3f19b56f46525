"""Read the URL of a group of servers: some Sentinels, or a Cluster."""

import inspect
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

import redis

from mqlearn._support.urls import read_url

_SCHEME = re.compile(r"(rediss?)\+(sentinel|cluster)://", re.IGNORECASE)
_PARTS = re.compile(r"(?P<login>[^/?#]*@)?(?P<hosts>[^/?#@]*)(?P<path>[^?#@]*)(\?(?P<options>.*))?")
_FORMS = {
    "sentinel": "redis+sentinel://[user:password@]host:port,host:port/service",
    "cluster": "redis+cluster://[user:password@]host:port,host:port",
}
_USUAL_PORTS = {"sentinel": 26379, "cluster": 6379}


@dataclass
class GroupUrl:
    addresses: list[tuple[str, int]]
    service: str | None  # the name that the Sentinels know the primary by; a Cluster has none
    settings: dict[str, Any]  # as `redis.Redis` takes them
    sentinel_login: dict[str, str]


def read_group_url(url: str) -> GroupUrl | None:
    """Return what `url` says, or None if it is not a group's. No error quotes it."""
    url = url.strip()
    if not (scheme := _SCHEME.match(url)):
        return None
    plain, kind = scheme[1].lower(), scheme[2].lower()
    form = f"write it as {_FORMS[kind]}, and percent-encode any / # ? or @ in the password"
    if not (parts := _PARTS.fullmatch(url, scheme.end())):
        raise ValueError(f"cannot read the Redis URL: {form}")

    service, database = None, parts["path"].strip("/")
    if kind == "sentinel":
        service, _, database = database.partition("/")
        if not service:
            raise ValueError(f"the Redis URL does not name the Sentinels' service: {form}")

    # The rest is read as the URL of each server in turn.
    addresses = []
    for host in parts["hosts"].strip(", ").split(","):
        one = f"{plain}://{parts['login'] or ''}{host.strip()}/{database}"
        options, sentinel_login = _take_sentinel_login(parts["options"] or "")
        settings = read_url(f"{one}?{options}", form)
        addresses.append((settings.pop("host"), settings.pop("port", _USUAL_PORTS[kind])))
    if kind == "cluster" and (settings.pop("db", 0) or sentinel_login):
        raise ValueError(f"a Cluster has no numbered databases and no Sentinels: {form}")
    settings["ssl"] = settings.pop("connection_class", None) is not None
    for name in settings.keys() - inspect.signature(redis.Redis).parameters.keys():
        raise ValueError(f"cannot use the option {name!r} in the Redis URL")
    return GroupUrl(addresses, service and unquote(service), settings, sentinel_login)


def _take_sentinel_login(options: str) -> tuple[str, dict[str, str]]:
    others, login = [], {}
    for option in options.split("&"):
        name, _, value = option.partition("=")
        if name in ("sentinel_username", "sentinel_password"):
            login[name.removeprefix("sentinel_")] = unquote(value)
        else:
            others.append(option)
    return "&".join(others), login
