"""Sketches: clusters rounded to 16-bit integers, from which distances are bounded below.

A sketch is one row of int32 words: a header, then the codes, two to a word. With `q` the codes,

    bound(x, y) = (NORM x + NORM y - SCALE x * SCALE y * (q x . q y)) / (LIGHTNESS x + LIGHTNESS y)

never exceeds the distance, once multiplied by `SHRINK`. The product of codes is exact, so a bound
does not depend on the tile or the process that computed it. docs/architecture.md has the proof.
"""

import math

import numpy as np

from numahac.arrays import Doubles, Ints, Shorts
from numahac.jit import inlined, vectorized
from numahac.metrics.points import squared_norm
from numahac.simd import as_float, as_word

# Header words. Those marked "float" hold float32 bits.
SLOT = 0
GROUP = 1  # sketches of one group never meet
NORM = 2  # float; NaN once the cluster is gone
SCALE = 3  # float
LIGHTNESS = 4  # float
FLOOR = 5  # float: this cluster wants to hear of published clusters under this bound
CEILING = 6  # float: if positive, this query wants every cluster under this bound
PUBLISH = 7  # whether this query is to be offered to the clusters that it passes
HEADER = 8

GONE = int(np.float32(np.nan).view(np.int32))

REACH = 2.0**36  # coordinates are zoomed to at most this, so that float32 cannot overflow
NEGLIGIBLE = 2.0**-80  # smaller bounds count as zero, so that float32 cannot underflow
SHRINK = 1 - 2.0**-20  # covers the float32 roundings that are relative to the bound itself
GROW = 1 + 2.0**-19

_CODE_NORM = 32767.0  # every code fits 16 bits, and every product of two sketches 32
SLACK = 2.0**-9  # t in (D - e)² >= (1 - t) D² - e² / t
_CANCELLATION = 10 * 2.0**-24  # covers the float32 roundings that are relative to the norms


def sketch_words(columns: int) -> int:
    """Return the length of a sketch."""
    return HEADER + (columns + 1) // 2


def blur(columns: int) -> float:
    """Return the share of two norms under which a bound may be over 1% short."""
    return 100 * (2 * columns / 12 / _CODE_NORM**2 / SLACK + _CANCELLATION)


@vectorized
def _round_to_codes(vector: Doubles, factor: float, codes: Shorts) -> tuple[float, float]:
    kept = lost = 0.0
    for k in range(len(vector)):
        wanted = vector[k] * factor
        code = np.rint(wanted)
        codes[2 * HEADER + k] = np.int32(code)
        kept += code * code
        lost += (wanted - code) * (wanted - code)
    return kept, lost


@inlined
def draw(sketch: Ints, codes: Shorts, centre: Doubles, spread: float, lightness: float) -> None:
    """Sketch a zoomed centre. `codes` is the same row as `sketch`, viewed as int16."""
    squared = squared_norm(centre)
    step = math.sqrt(squared) / _CODE_NORM if squared > NEGLIGIBLE else 0.0
    kept, lost = _round_to_codes(centre, 1 / step if step else 0.0, codes)
    error = lost * step * step if step else NEGLIGIBLE
    norm = (1 - SLACK) * kept * step * step + spread
    sketch[NORM] = as_word(norm * (1 - _CANCELLATION) - 2 * error / SLACK)
    sketch[SCALE] = as_word(step * math.sqrt(2 * (1 - SLACK)))
    sketch[LIGHTNESS] = as_word(lightness)


@inlined
def pair_bound(sketches: Ints, codes: Shorts, x: int, y: int) -> float:
    """Return the numerator of one pair's bound; tiles compute many at once."""
    left, right = codes[x, 2 * HEADER :], codes[y, 2 * HEADER :]
    product = np.int32(0)
    for k in range(len(left)):
        product = np.int32(product + np.int32(left[k]) * np.int32(right[k]))
    scale = np.float64(as_float(sketches[x, SCALE])) * as_float(sketches[y, SCALE])
    return norm_sum(sketches, x, y) - scale * product


@inlined
def norm_sum(sketches: Ints, x: int, y: int) -> float:
    return np.float64(as_float(sketches[x, NORM])) + as_float(sketches[y, NORM])
