"""Check plain arguments."""

from collections.abc import Collection
from numbers import Integral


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
