"""When a learner's Lua script fails, say which script it was, and what the likely mistake is."""

import functools
import re
import traceback
from collections.abc import Mapping
from types import CodeType
from typing import Any

from redis import ResponseError
from redis.commands.core import Script

from mqlearn._support.frames import own_frames_of

_LOOKS_LIKE_LUA = re.compile(r"redis\.p?call|KEYS\[|ARGV\[")
_STRING_OR_COMMENT = re.compile(r"""'[^'\n]*'|"[^"\n]*"|--.*""")
_OPTIONAL_PARTS = re.compile(
    r"(?<![\w.])(cmsgpack(?=\.)|struct(?=\.)|bit(?=\.)"
    r"|redis\.(?:sha1hex|replicate_commands|set_repl|acl_check_cmd|REDIS_VERSION\w*))"
)
# Other commands, such as GET, reply `false` when they find nothing, and are rightly tested so.
_COUNTS = r"\w*(LEN|CARD|TTL|(IN|DE)CR|REM|EXISTS|ISMEMBER|NX)\w*|[HX]?DEL|[SZ]ADD|HSET"
_CALL_FOR_A_NUMBER = re.compile(rf"""redis\.call\(\s*['"]({_COUNTS})['"]""", re.I)
# What Redis and fakeredis wrap round the reason, such as the script's hash.
_NOISE = re.compile(
    r"^.*caused error: |Error \w+ script \(.*?\): |@user_script:\?: |\nstack traceback.*"
    r"| script: [0-9a-f]{40}.*",
    re.DOTALL,
)
# Python's habits, as they look in a script.
_MISTAKES = {
    r"(KEYS|ARGV)\[\s*0\s*\]": "Lua counts from 1, so the first of {1} is `{1}[1]`, not `{0}`.",
    r"!=": "In Lua, `!=` is written `~=`.",
    r"[+-]=": "Lua has no `{0}`: write it out, as in `n = n + 1`.",
    r"\b(True|False|None)\b": "Lua has no `{0}`. Return 1 or 0, and test with `if not x then`.",
    r"(?m)^\s*(if|for|while|else)\b.*:\s*$": "A Lua block opens with `then` or `do`, not a colon.",
    r"\belif\b": "In Lua, `elif` is written `elseif`.",
    r"# ": "A Lua comment starts with `--`.",
    r"\bfor (\w+) in (?=ipairs|\w+ do)": "A loop is written `for _, {1} in ipairs(...) do`.",
    r"redis\.call\(\s*([A-Z]+)\s*[,)]": "The command's name needs quotes: `'{1}'`.",
    r"\bif (not )?tonumber\([^()]*\) then": (
        "In Lua even 0 counts as true, so compare a count with `== 0` or `== 1`."
    ),
    r"(tonumber\(([^()]|\([^()]*\))*\)|\b\d+) *[=~]= *ARGV\[|[<>]=? *ARGV\[": (
        "`ARGV` holds strings: to compare one with a number, use `tonumber`."
    ),
}
_ADVICE_FOR_REASON = {
    r"global variables: |readonly table": "A new variable needs `local` in front of it.",
    r"compare \w+ with string|compare string": "To compare a string as a number, use `tonumber`.",
    r"must be strings or integers|nonexistent global": (
        "A script cannot see Python's variables: pass them in `keys` and `args`."
    ),
    r"must be strings or integers": (
        "Or was the value missing? A reply of nothing, as from an empty list, is `false` in Lua."
    ),
}


def explain_script_error(error: BaseException) -> str | None:
    """Return a sentence or two on `error`, or None if it did not come from such a script."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    own = own_frames_of(error)
    called = any(frame.f_code.co_name in ("eval", "evalsha") for frame in frames)
    # In a pipeline, the error quotes the command. fakeredis lets some out as they are, from lupa.
    refused = isinstance(error, ResponseError) and (called or "(EVAL" in str(error))
    if not own or not (refused or any("lupa" in frame.f_code.co_filename for frame in frames)):
        return None

    # The innermost frames are redis-py's, and hold the very script that was sent.
    in_sight = [
        pair
        for frame in reversed(frames)
        for pair in scripts_in(frame.f_code, frame.f_globals, frame.f_locals)
    ]
    source = in_sight[0][1] if in_sight else ""
    names = [f" `{name}`" for name, text in in_sight if text == source and name.isupper()]
    reason = re.sub(r'(user_script|\[string "<python>"\]):(\d+):', r"line \2:", str(error))
    reason = _NOISE.sub("", reason).rstrip(".")
    advice = mistakes_in(source) or [
        words for pattern, words in _ADVICE_FOR_REASON.items() if re.search(pattern, reason)
    ]
    return " ".join([f"Lua script{''.join(names[:1])} in {own[0].name} failed: {reason}.", *advice])


def library_missing_from(script: str) -> str | None:
    """If `script` needs a part of Redis's Lua that fakeredis lacks, return words that say so."""
    for name in _OPTIONAL_PARTS.findall(_STRING_OR_COMMENT.sub("''", script)):
        if not re.search(rf"\blocal\b[\w\s,]*\b{name}\b", script) and not _fakeredis_has(name):
            return f"a script uses `{name}`, which a real Redis has and fakeredis lacks"
    return None


def library_that_failed(error: BaseException) -> str | None:
    """The same, for the script that raised `error`."""
    for frame, _ in reversed(list(traceback.walk_tb(error.__traceback__))):
        for _, script in scripts_in(frame.f_code, frame.f_globals, frame.f_locals):
            missing = library_missing_from(script)
            if missing and re.split(r"[`.]", missing)[-2] in str(error):
                return missing
    return None


@functools.cache
def _fakeredis_has(name: str) -> bool:
    import fakeredis

    try:
        return bool(fakeredis.FakeRedis().eval(f"return {name} ~= nil", 0))
    except ResponseError:
        return False


def advice_on(scripts: list[str], said: str) -> list[str]:
    """Some mistakes raise no error, and only make a script do the wrong thing. Name each once."""
    mistakes = dict.fromkeys(mistake for script in scripts for mistake in mistakes_in(script))
    return [f"Look at your script too. {mistake}" for mistake in mistakes if mistake not in said]


def mistakes_in(script: str) -> list[str]:
    """Return a sentence of advice for each of Python's habits that shows in `script`."""
    code = _STRING_OR_COMMENT.sub("''", _CALL_FOR_A_NUMBER.sub("tonumber(''", script))
    found = ((re.search(pattern, code), advice) for pattern, advice in _MISTAKES.items())
    return [advice.format(mistake[0], *mistake.groups()) for mistake, advice in found if mistake]


def scripts_in(
    code: CodeType, global_names: Mapping[str, Any], local_names: Mapping[str, Any]
) -> list[tuple[str, str]]:
    """Return the scripts that a function has in hand or names, each with its variable's name."""
    values = [*local_names.items(), *((name, global_names.get(name)) for name in code.co_names)]
    values += [("", constant) for constant in code.co_consts]
    texts = [(name, v.script if isinstance(v, Script) else v) for name, v in values]
    return [
        (n, text) for n, text in texts if isinstance(text, str) and _LOOKS_LIKE_LUA.search(text)
    ]
