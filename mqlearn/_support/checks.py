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
    if isinstance(value, bool) or not isinstance(value, Real):
        raise WrongKindOfNumber(f"{name} must be a number{unit and ' of' + unit}, not {value!r}")
    number: Any = value
    if not least <= number <= most:  # NaN fails every comparison
        bounds = f"at least {least:,}" if most == math.inf else f"between {least:,} and {most:,.0f}"
        raise ValueError(f"{name} must be {bounds}{unit}, not {value!r}")
    return float(number)


def check_seconds(name: str, value: Any, least: float = 0, most: float = _CENTURY) -> float:
    return check_number(name, value, least, most, " seconds")


def check_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """5e4 and NumPy's integers are whole numbers too."""
    if not isinstance(value, Real) or value % 1 != 0:
        raise WrongKindOfNumber(f"{name} must be a whole number, not {value!r}")
    check_number(name, value, least, most)
    return math.floor(value)
