"""Make users' text safe to show."""


def printable(text: str) -> str:
    """Return `text` as one line in which no character can give orders to a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
