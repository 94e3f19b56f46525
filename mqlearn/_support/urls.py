"""Read a Redis URL without guessing, and keep its password out of messages."""

import re
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.connection import parse_url

from mqlearn._support.checks import MICROSECOND, check_seconds

# No error here quotes the URL, because it may hold a password.
_FORM = (
    "write it as redis://[user:password@]host:port/number, "
    "and percent-encode any / # ? or @ in the password"
)
# mqlearn depends on the shape of replies and on never retrying, so a URL cannot change these.
_IGNORED = (
    "protocol",
    "legacy_responses",
    "decode_responses",
    "encoding",
    "encoding_errors",
    "retry",
)
_PASSWORDS = [
    # In a Redis URL, a password may hold anything, so go to the last @. _FORM is not a URL.
    re.compile(r"(?P<before>(?i:rediss?(\+\w+)?|unix):/++(?!\[user:)([^/:@\s]*:)?).*(?=@)"),
    re.compile(r"(?P<before>://(?!\[user:)[^/:@\s]*:)\S*(?=@)"),  # any other URL
    re.compile(r"(?P<before>:)[^\s/*]\S*(?=@[\w.-]+:\d)"),  # :password@host:port
    re.compile(r"(?P<before>password=)\S+"),
]


def read_url(url: str, form: str = _FORM) -> dict[str, Any]:
    """Return the settings in `url`, as redis-py's connection pool takes them."""
    scheme, _, rest = url.strip().partition("://")
    if scheme.lower() not in ("redis", "rediss", "unix"):
        raise ValueError(
            "a Redis URL starts with redis://, rediss:// or unix://; "
            "or for several servers, with redis+sentinel:// or redis+cluster://"
        )
    url = f"{scheme.lower()}://{rest}"
    try:
        settings: dict[str, Any] = parse_url(url)  # type: ignore[no-untyped-call]
    except ValueError as error:
        # Of redis-py's errors, only this one is sure not to quote a piece of the password.
        option = re.match(r"Invalid value for ('\w+')", str(error))
        advice = f"its option {option[1]} has a bad value" if option else form
        raise ValueError(f"cannot read the Redis URL: {advice}") from None
    if problem := _problem_with_address(url, settings, form):
        raise ValueError(f"the Redis URL {problem}")
    if "timeout" in settings:
        settings["socket_timeout"] = check_seconds("timeout", settings.pop("timeout"), MICROSECOND)
    settings = {name: value for name, value in settings.items() if name not in _IGNORED}
    for name, value in settings.items():
        _check_option(name, value, settings.get("connection_class", redis.Connection))
    return settings


def _problem_with_address(url: str, settings: dict[str, Any], form: str) -> str | None:
    """Where redis-py cannot find the host, it uses localhost, which may be somebody's Redis."""
    parts = urlsplit(url)
    if parts.scheme == "unix":
        whole_path = "path" in settings and parts.netloc.rpartition("@")[2] in ("", "localhost")
        return None if whole_path else "needs a whole path, as in unix:///run/redis.sock"
    after_host = url.partition(f"//{parts.netloc}")[2]
    if "@" in re.sub(r"(password|username|client_name)=[^&#]*", "", after_host):
        return f"has a / # or ? before its @, which hides the host: {form}"
    if "host" not in settings:
        return f"names no host: {form}"
    if parts.netloc.endswith(":") or parts.port == 0:
        return f"has no port after its colon: {form}"
    if not re.fullmatch(r"/*[0-9]*/*", parts.path):
        return f"must end in the number of a database: {form}"
    return None


def _check_option(name: str, value: Any, connection_class: Any) -> None:
    """Try the option now. redis-py would first trip over it deep inside some later command."""
    if name in ("socket_timeout", "socket_connect_timeout"):
        check_seconds(name, value, MICROSECOND)
    elif name not in ("connection_class", "max_connections"):  # these two are the pool's
        try:
            connection_class(**{name: value})
        except (TypeError, ValueError, AttributeError, redis.RedisError):
            cure = ""
            if name.startswith("ssl") and connection_class is not redis.SSLConnection:
                cure = ": it is for TLS, whose URL starts with rediss://"
            elif name == "ssl_cert_reqs":  # Celery takes CERT_NONE, and redis-py does not
                cure = ": write ssl_cert_reqs=none, =optional or =required"
            raise ValueError(f"cannot use the option {name!r} in the Redis URL{cure}") from None


def hide_passwords(message: str) -> str:
    """Put stars in place of the password of any URL that `message` quotes."""
    for pattern in _PASSWORDS:
        message = pattern.sub(r"\g<before>***", message)
    return message
