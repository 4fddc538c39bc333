"""What the merge loop asks of an engine.

A *space* is the engine's compiled state, a NamedTuple with a `rule` and with `clusters`, records
that have a `size`. It implements the functions below.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from numahac.arrays import Doubles, Ints, Longs
from numahac.engines.candidates import Lists
from numahac.jit import ByClass, kernel

settle = ByClass()
"""(space, lists, x, exact_up_to): sharpen x's nearest entry as far as the space can by itself.
Exactness is wanted only for a bound up to `exact_up_to`."""

unite = ByClass()
"""(space, lists, kept, gone, height, lowest): merge `gone` into `kept`, whose list then holds for
the union. Neither has a cluster nearer than `lowest`."""

expect = ByClass(is_optional=True)
"""(space, x, stage): start fetching what x will soon need. Each stage, from 0 to 2, may read what
the one before it fetched."""

must_scan = ByClass()
"""(space): whether no more may be merged before the next scan."""


class Merges(NamedTuple):
    pairs: Longs  # slots
    distances: Doubles

    def followed_by(self, later: "Merges") -> "Merges":
        pairs = np.concatenate((self.pairs, later.pairs))
        return Merges(pairs, np.concatenate((self.distances, later.distances)))

    def by_height(self) -> "Merges":
        order = self.distances.argsort(kind="stable")
        return Merges(self.pairs.take(order, axis=0), self.distances[order])

    def in_order(self) -> "Merges":
        """Sort by height the merges of a whole tree, each of which follows those of its parts."""
        _raise_parents(self, np.zeros(len(self.distances) + 1))
        return self.by_height()


@kernel
def _raise_parents(merges: Merges, summits: Doubles) -> None:
    """Among ties, rounding must not sort a parent before its child."""
    for step in range(len(merges.distances)):
        kept, gone = merges.pairs[step, 0], merges.pairs[step, 1]
        summits[kept] = max(merges.distances[step], summits[kept], summits[gone])
        merges.distances[step] = summits[kept]


Monitor = Callable[[Doubles, Callable[[], float]], bool]
"""Is told the distances merged so far, and says whether that is enough. The second argument gives a
lower bound on all later merges; under centroid and median, on the next."""


class Request(NamedTuple):
    queries: Ints
    merged: Longs  # the pairs since the last request
    waiting: Ints  # rows of (slot, query) whose distance the space could not give by itself


class Pace(NamedTuple):
    """When the merge loop stops for a scan."""

    most_queries: int
    most_held: int


class Engine(Protocol):
    """A space whose lists have had their first pass, and the means to refill them."""

    space: Any
    lists: Lists
    pace: Pace  # it may shrink as the run goes on

    @property
    def evaluations(self) -> int:
        """The distances and bounds that the space has computed by itself."""

    def refill(self, request: Request) -> Ints:
        """Scan the queries, and perhaps others. Return all slots whose lists are now refilled.

        Some queries may be left for the next call to return. One without queries leaves none.
        """


class SpanningEngine(Engine, Protocol):
    def refill_apart(self, queries: Ints, groups: Ints) -> None:
        """Scan points for their nearest in other groups."""
