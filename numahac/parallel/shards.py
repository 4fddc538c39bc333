"""Spread the `neighbors` engine's shards over a team: one for each member."""

import numpy as np

from numahac.arrays import Ints, Longs
from numahac.engines.neighbors import LocalScanner, chunk_rows
from numahac.engines.shard import Answer, Batch, Shard, combine, keep_nearest, no_neighbors
from numahac.engines.sketches import HEADER
from numahac.parallel import unidirectional
from numahac.runtime.member import Member
from numahac.runtime.team import Team


def load_kernels() -> None:
    """Compile or load every kernel that a member runs."""
    LocalScanner().first_pass(np.zeros((1, HEADER + 1), np.int32), 8)


class TeamScanner:
    def __init__(self, team: Team) -> None:
        self._team = team

    def first_pass(self, sketches: Ints, depth: int) -> Longs:
        slots, words = sketches.shape
        members = len(self._team.pids)
        every = np.arange(slots, dtype=np.int32)
        nearest = no_neighbors(slots, depth)

        def fold(start: int, answer: Answer) -> None:
            keep_nearest(nearest, every[start : start + len(answer.nearest)], answer.nearest)

        self._team.order(_serve, slots, -(-slots // members), words, depth)
        # Dealt in turn, so that every member gets an equal share of the triangle of pairs.
        unidirectional.feed(self._team, sketches, every % members, chunk_rows(words, depth), fold)
        for own_slots, own_nearest in self._team.gather_each():
            keep_nearest(nearest, own_slots, own_nearest)
        return nearest

    def scan(self, batch: Batch) -> Answer:
        self._team.broadcast(batch)
        return combine(self._team.gather())

    def finish(self) -> list[int]:
        self._team.broadcast(None)
        return self._team.gather_each()


def _serve(member: Member, slots: int, capacity: int, words: int, depth: int) -> None:
    shard = Shard(slots, capacity, words, depth)
    unidirectional.take_part(member, shard, combine)
    member.report_own(shard.end_first_pass())
    while (batch := member.next_order()) is not None:
        member.report(shard.scan(batch), combine)
    member.report_own(shard.pairs)
