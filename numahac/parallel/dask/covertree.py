"""Give each of a crew's workers a whole cover tree, and each thread a share of the searches.

All trees take every change, so any worker can answer for one that is lost.
"""

from collections.abc import Callable, Iterator

import numpy as np

from numahac.arrays import Doubles, Longs
from numahac.engines.covertree.ranking import combine
from numahac.engines.covertree.shards import Batch, Holdings, new_shard
from numahac.metrics.table import Metric
from numahac.parallel.dask.crew import Crew
from numahac.parallel.dask.host import Site

_SHARES_EACH = 8  # of a batch, dealt in turn: the cost of a query varies along the tree


class CrewScanner:
    def __init__(self, crew: Crew, slots: int) -> None:
        self._crew, self._slots = crew, slots

    def plant(self, metric: Metric, holdings_of: Callable[[Longs], Holdings]) -> None:
        self._crew.ship(holdings_of(np.arange(self._slots)))
        self._crew.ask_all(_Server, metric)

    def scan(self, batch: Batch) -> Doubles:
        is_new = True
        while True:
            ranks = self._crew.cluster.ranks()
            answers = self._crew.ask_all(_Server.scan, batch, ranks, is_new)
            if len(answers) == len(ranks):
                return combine(batch.queries, list(answers.values()))
            is_new = False


class _Server:
    def __init__(self, site: Site, metric: Metric) -> None:
        self._site, self._counted = site, 0
        self._shards = [new_shard(site.shipped, metric) for _ in range(site.threads)]

    def scan(self, batch: Batch, ranks: dict[str, range], is_new: bool) -> Doubles:
        if is_new:
            self._shards[0].update(batch)
        own, threads = ranks[self._site.address], sum(map(len, ranks.values()))

        size = len(batch.queries) // (_SHARES_EACH * threads) + 1

        def shares(rank: int) -> Iterator[slice]:
            for start in range(rank * size, len(batch.queries), threads * size):
                self._site.check()
                yield slice(start, start + size)

        def answer(index: int) -> Doubles:
            return self._shards[index].answer(batch, shares(own[index]))

        answers = self._site.each(answer, range(len(own)))
        pairs = sum(shard.pairs for shard in self._shards)
        self._site.count(pairs - self._counted)
        self._counted = pairs
        return combine(batch.queries, answers)
