"""Check plain arguments."""

import math
from collections.abc import Collection
from numbers import Integral, Real

MOST_POINTS = 2**30 - 1


def choose(value: object, known: Collection[str], name: str) -> str:
    if not isinstance(value, str) or value not in known:
        fault = ValueError if isinstance(value, str) else TypeError
        raise fault(f"{name} must be one of {', '.join(map(repr, known))}, not {value!r}")
    return value


def whole_number(value: object, name: str, least: int = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if int(value) < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def flag(value: object, name: str) -> bool:
    if not (isinstance(value, bool) or getattr(value, "dtype", None) == "bool"):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def real_number(value: object, name: str, least: float, most: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not (least <= float(value) <= most and math.isfinite(value)):
        span = f"from {least} to {most}" if most < math.inf else f"finite and at least {least}"
        raise ValueError(f"{name} must be {span}, not {value}")
    return float(value)
