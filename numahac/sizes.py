"""Byte counts as people write them."""

import math
import re
from numbers import Real

_SIZE = re.compile(r"\s*(\d+\.?\d*|\.\d+)\s*(?:([kmgt])(i?))?b?\s*", re.IGNORECASE)
_PREFIXES = "kmgt"


def parse_size(size: float | str, name: str) -> int:
    """Read a number of bytes, or text such as "2GB" (powers of 1000) or "512MiB" (of 1024)."""
    count = size
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        number, prefix, binary = match.groups()
        power = _PREFIXES.index(prefix.lower()) + 1 if prefix else 0
        count = float(number) * (1024 if binary else 1000) ** power
    if isinstance(count, bool) or not isinstance(count, Real) or not 1 <= count < math.inf:
        raise ValueError(f'{name} must be a number of bytes or text such as "2GB", not {size!r}')
    return int(count)


def format_size(count: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if count < 999.5:
            return f"{count:.3g} {unit}"
        count /= 1000
    return f"{count:,.2f} TB"
