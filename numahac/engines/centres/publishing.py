"""Describe a batch to the shards, and publish the young.

Under centroid and median a new cluster may undercut other floors. It is then *young*: compared
directly with each later new cluster, until a scan publishes it to the lists of all that it passes.
"""

from numahac.arrays import Ints, Longs, signed
from numahac.engines.candidates import MERGES, Lists
from numahac.engines.centres import sketches as sk
from numahac.engines.centres.clusters import MOST_YOUNG, YOUNG, Centres
from numahac.engines.centres.refinement import HUNGRY_MEALS, limit_word, wants_exact_scan
from numahac.jit import kernel

_FEW_YOUNG = 4  # then one of them is likely a hub, and publishing it would reach every list


@kernel
def list_moved(lists: Lists, merged: Longs, moved: Ints) -> int:
    """List, once each, the live clusters that the latest merges changed."""
    count, first = 0, lists.tally[MERGES] - len(merged)
    for index in range(len(merged)):
        moved[count] = merged[index, 0]
        count += lists.changed[moved[count]] == 2 * (first + index + 1)
    return count


@kernel
def publish(centres: Centres, lists: Lists, merges: int, queries: Ints, count: int) -> int:
    """Add the young to the first `count` of `queries`, and return the new count.

    A few that grew fast in the last `merges` stay young, as they would soon be young again.
    """
    young, kept = centres.young[: centres.tally[YOUNG]], 0
    for x in young:
        head = lists.heads[x]
        recent = lists.changed[x] > 2 * (lists.tally[MERGES] - max(merges, 1))
        is_growing = head.hungry or head.meals >= HUNGRY_MEALS or len(young) <= _FEW_YOUNG
        if recent and is_growing and kept < MOST_YOUNG // 4:
            young[kept] = x
            kept += 1
            continue
        centres.sketches[x, sk.PUBLISH] = 1
        listed = False
        for index in range(count):
            listed |= queries[index] == x
        queries[count] = x
        count += not listed
    centres.tally[YOUNG] = kept
    return count


@kernel
def ask(centres: Centres, lists: Lists, queries: Ints, most_open: int) -> tuple[int, int]:
    """Make sketches into queries, until `most_open` are exact or published. Return both counts."""
    opened = 0
    for index in range(len(queries)):
        x = signed(queries[index])
        exact = wants_exact_scan(lists, x)
        if exact or centres.sketches[x, sk.PUBLISH]:
            if opened == most_open:
                return index, opened
            opened += 1
        centres.sketches[x, sk.CEILING] = limit_word(lists.heads[x].ceiling) if exact else 0
    return len(queries), opened
