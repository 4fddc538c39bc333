"""Sketches: clusters rounded to small integers, from which distances are bounded below.

A sketch is one row of int32 words: a header, then the codes, two to a word. In a *coarse* one
they are four to a word. With `q` the codes,

    bound(x, y) = (NORM x + NORM y - SCALE x * SCALE y * (q x . q y)) / (LIGHTNESS x + LIGHTNESS y)

never exceeds the distance, once multiplied by `SHRINK`. The product of codes is exact, so a bound
does not depend on the tile or the process that computed it. docs/architecture.md has the proof.
"""

import math

import numpy as np

from numahac.arrays import Codes, Doubles, Ints, signed
from numahac.jit import inlined, vectorized
from numahac.metrics.points import peak, squared_norm
from numahac.simd import as_float, as_word

# Header words. Those marked "float" hold float32 bits.
SLOT = 0
GROUP = 1  # sketches of one group never meet
NORM = 2  # float; NaN once the cluster is gone
SCALE = 3  # float; negative in coarse sketches
LIGHTNESS = 4  # float
FLOOR = 5  # float: this cluster wants to hear of published clusters under this bound
CEILING = 6  # float: if positive, this query wants every cluster under this bound
PUBLISH = 7  # whether this query is to be offered to the clusters that it passes
HEADER = 8
OFFSET = HEADER  # before coarse codes: -128 times their sum

GONE = int(np.float32(np.nan).view(np.int32))

REACH = 2.0**36  # coordinates are zoomed to at most this, so that float32 cannot overflow
NEGLIGIBLE = 2.0**-80  # smaller bounds count as zero, so that float32 cannot underflow
SHRINK = 1 - 2.0**-20  # covers the float32 roundings that are relative to the bound itself
GROW = 1 + 2.0**-19

_CODE_NORM = 32767.0  # every code fits 16 bits, and every product of two sketches 32
SLACK = 2.0**-9  # t in (D - e)² >= (1 - t) D² - e² / t
COARSE_SLACK = 2.0**-6
LARGEST_BYTE = 127
WIDEST_COARSE = 2**16  # columns whose products fit 32 bits
_COARSE_BLUR = 0.02  # under this share of two norms, a coarse bound says little
_CANCELLATION = 10 * 2.0**-24  # covers the float32 roundings that are relative to the norms


def sketch_words(columns: int, is_coarse: bool = False) -> int:
    """Return the length of a sketch."""
    return HEADER + (1 + (columns + 3) // 4 if is_coarse else (columns + 1) // 2)


def blur(columns: int, is_coarse: bool = False) -> float:
    """Return the share of two norms under which a bound may be over 1% short."""
    if is_coarse:
        return _COARSE_BLUR
    return 100 * (2 * columns / 12 / _CODE_NORM**2 / SLACK + _CANCELLATION)


@vectorized
def _round_to_codes(vector: Doubles, factor: float, codes: Codes) -> tuple[float, float, float]:
    total = kept = lost = 0.0
    for k in range(len(vector)):
        wanted = vector[k] * factor
        code = np.rint(wanted)
        codes[k] = np.int32(code)
        total += code
        kept += code * code
        lost += (wanted - code) * (wanted - code)
    return total, kept, lost


@inlined
def draw(sketch: Ints, is_coarse: bool, centre: Doubles, spread: float, lightness: float) -> None:
    """Sketch a zoomed centre."""
    squared, slack = squared_norm(centre), COARSE_SLACK if is_coarse else SLACK
    step = peak(centre) / LARGEST_BYTE if is_coarse else math.sqrt(squared) / _CODE_NORM
    step, factor = (step, 1 / step) if squared > NEGLIGIBLE else (0.0, 0.0)
    if is_coarse:
        total, kept, lost = _round_to_codes(centre, factor, sketch[OFFSET + 1 :].view(np.int8))
        sketch[OFFSET] = np.int32(-128 * total)
    else:
        _, kept, lost = _round_to_codes(centre, factor, sketch[HEADER:].view(np.int16))
    error = lost * step * step if step else NEGLIGIBLE
    norm = (1 - slack) * kept * step * step + spread
    sketch[NORM] = as_word(norm * (1 - _CANCELLATION) - 2 * error / slack)
    sketch[SCALE] = as_word(step * math.sqrt(2 * (1 - slack)) * (-1 if is_coarse else 1))
    sketch[LIGHTNESS] = as_word(lightness)


@inlined
def _product(left: Codes, right: Codes) -> int:
    product = np.int32(0)
    for k in range(len(left)):
        product = np.int32(product + np.int32(left[k]) * np.int32(right[k]))
    return signed(product)


@inlined
def pair_bound(sketches: Ints, x: int, y: int) -> float:
    """Return the numerator of one pair's bound; tiles compute many at once."""
    left, right = sketches[x, HEADER:], sketches[y, HEADER:]
    if sketches[x, SCALE] < 0:
        product = _product(left[1:].view(np.int8), right[1:].view(np.int8))
    else:
        product = _product(left.view(np.int16), right.view(np.int16))
    scale = np.float64(as_float(sketches[x, SCALE])) * as_float(sketches[y, SCALE])
    return norm_sum(sketches, x, y) - scale * product


@inlined
def norm_sum(sketches: Ints, x: int, y: int) -> float:
    return np.float64(as_float(sketches[x, NORM])) + as_float(sketches[y, NORM])
