"""Single linkage by Prim's algorithm, which reads each distance once.

It pairs each point with the one that joined just before it. Sorted stably by height, those pairs
unite the same clusters as the tree's own edges would (Müllner 2011, section 3.3).
"""

import functools

import numpy as np

from numahac.arrays import Doubles, Ints, signed, unsigned
from numahac.engines.space import Merges
from numahac.engines.whole.turns import in_turns, least
from numahac.jit import kernel
from numahac.metrics.stored import Stored, read_column, read_run


@kernel
def _advance(
    stored: Stored, outside: Ints, work: Doubles, merges: Merges, first: int, stop: int
) -> None:
    """The points outside the tree ascend, and each has its gap to the tree in the same place."""
    gaps, row = work[0], work[1]
    for step in range(first, stop):
        newest, count = merges.pairs[step - 1, 1] if step else 0, len(outside) - step
        before = signed(0)
        for k in range(count):
            before += outside[k] < newest
        read_column(stored, outside[:before], newest, row)
        for k in range(before):
            gaps[k] = min(gaps[k], row[k])
        read_run(stored, newest, newest + 1, row[newest + 1 :])
        for k in range(unsigned(before), unsigned(count - 1)):  # they close up on the newest
            outside[k] = outside[k + unsigned(1)]
            gaps[k] = min(gaps[k + unsigned(1)], row[np.uint32(outside[k])])
        place = least(gaps[: count - 1])
        merges.pairs[step, 0], merges.pairs[step, 1] = newest, outside[place]
        merges.distances[step] = gaps[place]


def span(stored: Stored) -> Merges:
    count = len(stored.row_starts)
    outside, work = np.arange(count, dtype=np.int32), np.full((2, count), np.inf)
    return in_turns(count, functools.partial(_advance, stored, outside, work)).by_height()
