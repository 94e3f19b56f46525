"""A picture of what is in Redis now."""

from itertools import islice

from matplotlib.colors import to_rgba

from mqlearn._support.text import shorten
from mqlearn.connection import RedisClient, as_client, fake_server
from mqlearn.lab._figures.chart import Chart, house_style
from mqlearn.lab._figures.colors import COLORS

_KEYS_SHOWN = 16
_ITEMS_SHOWN = 6
_CHARACTERS_ACROSS = 76


@house_style
def show_keys(r: RedisClient, *keys: str, title: str = "What is in Redis now") -> Chart:
    """Draw each of `keys` with its contents, or every key if you name none.

    A list is drawn as Redis keeps it, with its left end on the left. Only a `fresh_redis()` is
    searched for keys: on any other server, name the ones that you want.
    """
    r = as_client(r)
    if not keys and not fake_server(r) and not hasattr(r, "started_by_mqlearn"):
        raise ValueError("mqlearn does not scan a server that it did not start: name the keys")
    names = list(keys) or sorted(set(r.scan_iter(count=1000)))
    rows = [(name, *read_key(r, name)) for name in names[:_KEYS_SHOWN]]
    notes = [] if names else ["Redis is empty"]
    if len(names) > _KEYS_SHOWN:
        notes = [f"and {len(names) - _KEYS_SHOWN:,} more keys"]

    described = [
        f"{shorten(name, 40)} ({kind}): {', '.join(shorten(item, 40) for item in items)}"
        for name, kind, items in rows
    ]
    height = len(rows) + len(notes)
    chart = Chart(title, "; ".join(described + notes) + ".", (8, 0.55 + 0.55 * height))
    (panel,) = chart.panels()
    panel.set(xlim=(0, 1), ylim=(height - 0.5, -0.5))
    panel.axis("off")
    for row, (name, kind, items) in enumerate(rows):
        panel.text(
            0.22, row - 0.02, shorten(name, 22), ha="right", va="bottom", weight="bold", size=9
        )
        panel.text(0.22, row + 0.04, kind, ha="right", va="top", size=8, color="#555555")
        color = COLORS["ready" if kind.startswith("list") else "blocked"]
        box = {"fc": to_rgba(color, 0.2), "ec": color, "pad": 4}
        x = 0.25
        for item in items:
            words = shorten(item, _CHARACTERS_ACROSS // len(items) - 3)
            panel.text(x, row, words, va="center", family="monospace", size=9, bbox=box)
            x += 0.75 * (len(words) + 3) / _CHARACTERS_ACROSS
    for note in notes:
        panel.text(0.25, len(rows), note, va="center", color="#555555")
    return chart


def read_key(r: RedisClient, key: str) -> tuple[str, list[str]]:
    """Return a key's type and size in words, and a few of its items."""
    kind, last = r.type(key), _ITEMS_SHOWN - 1
    if kind == "string":
        return kind, [r.getrange(key, 0, 200)]
    if kind == "list":
        size = r.llen(key)
        if size <= _ITEMS_SHOWN:
            return f"list of {size}", r.lrange(key, 0, last)
        return f"list of {size:,}", [*r.lrange(key, 0, 1), "…", *r.lrange(key, -2, -1)]
    if kind == "hash":
        size = r.hlen(key)
        items = sorted(f"{f}: {value}" for f, value in islice(r.hscan_iter(key), 100))
    elif kind == "set":
        size, items = r.scard(key), sorted(islice(r.sscan_iter(key), 100))
    elif kind == "zset":
        kind, size = "sorted set", r.zcard(key)
        items = [f"{m} @ {score:.13g}" for m, score in r.zrange(key, 0, last, withscores=True)]
    elif kind == "stream":
        size = r.xlen(key)
        items = [" ".join(fields.values()) for _, fields in r.xrange(key, count=_ITEMS_SHOWN)]
    else:
        return "no such key" if kind == "none" else kind, []
    return f"{kind} of {size:,}", items if size <= _ITEMS_SHOWN else [*items[:4], "…"]
