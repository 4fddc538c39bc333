"""Write numbers as text from compiled code: Python's formatting takes seconds for millions."""

import math

import numpy as np

from numahac.arrays import Bytes, signed
from numahac.jit import helper, inlined

MOST_CHARACTERS = 22  # as in -1.23456789012345e-300

_DIGITS = 15
_LEAST_FIXED = -4  # smaller exponents, and those from `_DIGITS`, are written out, as by "%g"
_MOST_SHIFT = 300
_TENS = np.array([float(10**power) for power in range(_MOST_SHIFT + 1)])
_ZERO, _POINT, _MINUS, _EXPONENT = b"0.-e"


@inlined
def write_byte(text: Bytes, at: int, byte: int) -> int:
    """Like every writer here, return the place after what was written."""
    text[at] = byte
    return at + 1


@helper
def _write_digits(text: Bytes, at: int, number: int, decimals: int) -> int:
    """Write `number / 10**decimals`."""
    digits = decimals + 1
    while number >= _TENS[digits]:
        digits += 1
    end = place = at + digits + (decimals > 0)
    for digit in range(digits):
        if digit == decimals and decimals:
            place -= 1
            text[place] = _POINT
        place -= 1
        text[place] = _ZERO + number % 10
        number //= 10
    return end


@inlined
def _shifted(value: float, places: int) -> int:
    """Return `value * 10**places`, rounded."""
    if places < 0:
        return round(value / _TENS[-places])
    return round(value * _TENS[min(places, _MOST_SHIFT)] * _TENS[max(places - _MOST_SHIFT, 0)])


@helper
def write_number(text: Bytes, at: int, value: float) -> int:
    """Write a finite value to 15 significant digits, without trailing zeros."""
    if value == 0:
        return write_byte(text, at, _ZERO)
    if value < 0:
        at = write_byte(text, at, _MINUS)
    exponent = math.floor(math.log10(abs(value)))
    number = _shifted(abs(value), _DIGITS - 1 - exponent)
    is_fixed = _LEAST_FIXED <= exponent < _DIGITS
    decimals = _DIGITS - 1 - (exponent if is_fixed else 0)
    while decimals and number % 10 == 0:
        number, decimals = number // 10, decimals - 1
    at = _write_digits(text, at, number, decimals)
    if is_fixed:
        return at
    at = write_byte(text, at, _EXPONENT)
    if exponent < 0:
        at = write_byte(text, at, _MINUS)
    return _write_digits(text, at, abs(exponent), signed(0))
