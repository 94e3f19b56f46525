"""Check a number that a user passed in. Each error names the argument."""

import math
from numbers import Real
from typing import Any

MICROSECOND = 1e-6
# Lua counts microseconds exactly only up to a few centuries.
_CENTURY = 100 * 365 * 24 * 3600


class WrongKindOfNumber(TypeError, ValueError):
    """Such as "5" for a number, or 2.5 for a count. Callers catch it as either kind of error."""


def check_number(name: str, value: Any, least: float, most: float, unit: str = "") -> float:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if is_number and least <= value <= most:  # NaN fails every comparison
        return float(value)
    bounds = f"at least {least:,}" if most == math.inf else f"between {least:,} and {most:,.0f}"
    if is_number:
        raise ValueError(f"{name} must be {bounds}{unit}, not {value!r}")
    raise WrongKindOfNumber(f"{name} must be a number ({bounds}{unit}), not {value!r}")


def check_seconds(name: str, value: Any, least: float = 0, most: float = _CENTURY) -> float:
    return check_number(name, value, least, most, " seconds")


def check_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """5e4 and NumPy's integers are whole numbers too."""
    is_whole = isinstance(value, Real) and value % 1 == 0
    if not is_whole:
        raise WrongKindOfNumber(f"{name} must be a whole number, not {value!r}")
    check_number(name, value, least, most)
    return int(value)
