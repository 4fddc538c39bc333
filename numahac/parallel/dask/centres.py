"""Spread the shards of sketches over a crew: one for each thread, dealt slot by slot.

A shard holds nothing but each sketch as it was last sent. The caller keeps a copy of those; so
after a loss it deals the live ones again, and the answers stay the same.
"""

from collections.abc import Callable

import numpy as np

from numahac import meter
from numahac.arrays import Ints, Longs
from numahac.engines.centres.engine import chunk_rows
from numahac.engines.centres.shard import (
    Answer,
    Batch,
    Shard,
    combine,
    combine_nearest,
    keep_nearest,
    no_neighbors,
)
from numahac.engines.centres.sketches import GONE, HEADER, NORM, SLOT
from numahac.parallel.dask.cluster import MESSAGE_BYTES
from numahac.parallel.dask.crew import Crew
from numahac.parallel.dask.host import Site


class CrewScanner:
    def __init__(self, crew: Crew) -> None:
        self._crew = crew
        self._holders: list[str] = []  # the workers that all live sketches were dealt to

    def first_pass(self, sketches: Ints, depth: int) -> Longs:
        slots, words = sketches.shape
        self._sketches, self._depth = sketches.copy(), depth
        self._step = max(1, MESSAGE_BYTES // (4 * words + 8 * depth))
        self._owners = np.empty(slots, np.int32)  # each slot's place in `_holders`
        nearest, debts = no_neighbors(slots, depth), [(np.arange(slots), 0)]
        for held, heard in debts:
            debts += self._meet_all(nearest, held, heard)
        if len(debts) > 1:
            self._holders = []
        return nearest

    def _meet_all(self, nearest: Longs, held: Longs, heard: int) -> list[tuple[Longs, int]]:
        """Have every sketch meet those `held`; slots under `heard` have their keys from them.

        Return the same two for each share that was lost: its own keys went with it.
        """
        crew, shares = self._crew, self._deal(held)
        heard_of = dict.fromkeys(shares, heard)
        for start in meter.along_triangle(range(0, len(nearest), self._step)):
            chunk = self._sketches[start : start + self._step]
            for address, keys in crew.ask_all(_Server.meet, chunk).items():
                if start >= heard:
                    keep_nearest(nearest, chunk[:, SLOT].copy(), keys)
                    heard_of[address] = start + len(chunk)
        for address, lists in crew.ask_all(_Server.end_first_pass).items():
            del shares[address]
            for own_slots, own_nearest in lists:
                keep_nearest(nearest, own_slots, own_nearest)
        return [(share, heard_of[address]) for address, share in shares.items() if len(share)]

    def _deal(self, held: Longs) -> dict[str, Longs]:
        """Give the crew new shards. Dealt in turn, all get equal shares of the pairs."""
        crew, (slots, words) = self._crew, self._sketches.shape
        threads = [worker.threads for worker in crew.cluster.workers.values()]
        self._holders = list(crew.cluster.workers)
        self._owners[held] = owners = np.resize(np.arange(len(threads)).repeat(threads), len(held))
        shares = {address: held[owners == index] for index, address in enumerate(self._holders)}
        crew.ask_all(_Server, slots, words, self._depth, -(-len(held) // sum(threads)))
        for start in range(0, max(map(len, shares.values())), self._step):
            pieces = ((a, shares[a][start : start + self._step]) for a in crew.cluster.workers)
            crew.ask({address: (_Server.adopt, self._sketches[some]) for address, some in pieces})
        return shares

    def begin(self, batch: Batch) -> Callable[[], Answer]:
        return lambda: self._scan(batch)

    def _scan(self, batch: Batch) -> Answer:
        for rows in batch.moved, batch.notes:
            self._sketches[rows[:, SLOT], : rows.shape[1]] = rows
        while True:
            if self._holders != list(self._crew.cluster.workers):
                batch = self._rebuild(batch)
                continue
            requests = {
                address: (_Server.scan, self._share(batch, index))
                for index, address in enumerate(self._holders)
            }
            if len(answers := self._crew.ask(requests)) == len(requests):
                return combine(list(answers.values()))

    def _rebuild(self, batch: Batch) -> Batch:
        """Deal again, and return a batch that brings the new shards to where `batch` would."""
        alive = np.flatnonzero(self._sketches[:, NORM] != GONE)
        self._deal(alive)
        self._crew.ask_all(_Server.skip_first_pass)
        return batch._replace(moved=batch.moved[:0], notes=self._sketches[alive, :HEADER])

    def _share(self, batch: Batch, holder: int) -> Batch:
        moved, notes = (
            rows[self._owners[rows[:, SLOT]] == holder] for rows in (batch.moved, batch.notes)
        )
        return batch._replace(moved=moved, notes=notes)


class _Server:
    def __init__(self, site: Site, slots: int, words: int, depth: int, capacity: int) -> None:
        self._site, self._depth, self._adopted = site, depth, 0
        self._shards = [
            Shard(slots, words, no_neighbors(capacity, depth)) for _ in range(site.threads)
        ]

    def adopt(self, sketches: Ints) -> None:
        count = len(self._shards)
        for index, shard in enumerate(self._shards):
            shard.adopt(sketches[(index - self._adopted) % count :: count].copy())
        self._adopted += len(sketches)

    def meet(self, sketches: Ints) -> Longs:
        def meet_one(shard: Shard) -> Longs:
            nearest = no_neighbors(len(sketches), self._depth)
            step = chunk_rows(sketches.shape[1], self._depth)
            for at in range(0, len(sketches), step):
                self._site.check()
                shard.meet(sketches[at : at + step], nearest[at : at + step])
            return nearest

        parts = self._site.each(meet_one, self._shards)
        self._count_pairs()
        return combine_nearest(parts)

    def end_first_pass(self) -> list[tuple[Ints, Longs]]:
        return [shard.end_first_pass() for shard in self._shards]

    def skip_first_pass(self) -> None:
        self.end_first_pass()

    def scan(self, batch: Batch) -> Answer:
        answers = self._site.each(lambda shard: shard.scan(batch), self._shards)
        self._count_pairs()
        return combine(answers)

    def _count_pairs(self) -> None:
        for shard in self._shards:
            self._site.count(shard.pairs)
            shard.pairs = 0
