"""Spread the shards of sketches over a team: one for each member, dealt slot by slot."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from numahac.arrays import Ints, Longs
from numahac.engines.centres.engine import LocalScanner, chunk_rows
from numahac.engines.centres.shard import (
    Answer,
    Batch,
    Shard,
    combine,
    combine_nearest,
    keep_nearest,
    no_neighbors,
)
from numahac.engines.centres.sketches import HEADER, SLOT
from numahac.parallel import bidirectional, unidirectional
from numahac.runtime.member import Member
from numahac.runtime.team import Team

_MOST_MOVING_CHUNKS = 64  # under the bidirectional handshake, each one held has an index of slots


class _Brief(NamedTuple):
    slots: int
    words: int
    depth: int
    chunks: int
    both_ways: bool


@functools.cache
def load_kernels() -> None:
    """Compile or load every kernel that a member runs."""
    LocalScanner().first_pass(np.zeros((1, HEADER + 1), np.int32), 8)


class TeamScanner:
    def __init__(self, team: Team, both_ways: bool) -> None:
        self._team, self._both_ways = team, both_ways

    def first_pass(self, sketches: Ints, depth: int) -> Longs:
        team, (slots, words) = self._team, sketches.shape
        step = chunk_rows(words, depth)
        if self._both_ways:
            step = max(min(step, slots // 16 + 1), slots // _MOST_MOVING_CHUNKS + 1)
        chunks = [sketches[start : start + step] for start in range(0, slots, step)]
        team.order(_serve, _Brief(slots, words, depth, len(chunks), self._both_ways))
        if self._both_ways:
            team.port.run(bidirectional.feed(team.ends, chunks))
            return combine_nearest(team.gather())
        nearest, ranks = no_neighbors(slots, depth), range(len(team.pids))

        def fold(index: int, answer: Answer) -> None:
            keep_nearest(nearest, chunks[index][:, SLOT].copy(), answer.nearest)

        deals = ({rank: _share(chunk, rank, len(ranks)) for rank in ranks} for chunk in chunks)
        team.port.run(unidirectional.feed(team.wiring, team.ends, deals, chunks, fold))
        for own_slots, own_nearest in team.gather_each():
            keep_nearest(nearest, own_slots, own_nearest)
        return nearest

    def begin(self, batch: Batch) -> Callable[[], Answer]:
        self._team.broadcast(batch)
        return lambda: combine(self._team.gather())


def _share(chunk: Ints, rank: int, members: int) -> Ints:
    """Return a member's sketches. Dealt in turn, all get equal shares of the triangle of pairs."""
    return chunk[(rank - chunk[0, SLOT]) % members :: members].copy()


def _serve(member: Member, brief: _Brief) -> None:
    capacity = -(-brief.slots // len(member.wiring.cpus))
    shard = Shard(brief.slots, brief.words, no_neighbors(capacity, brief.depth))
    if brief.both_ways:
        _meet_both_ways(member, brief, shard)
    else:
        member.port.run(unidirectional.take_part(member, shard, combine))
        member.report_own(shard.end_first_pass())
    while (batch := member.next_order()) is not None:
        member.report(shard.scan(batch), combine)
    member.finish(shard.pairs)


def _meet_both_ways(member: Member, brief: _Brief, shard: Shard) -> None:
    """Keep lists for all slots, as any two chunks may meet here; fill `shard` as R goes by."""
    nearest = no_neighbors(brief.slots, brief.depth)

    def hold(chunk: Ints) -> _Held:
        shard.adopt(_share(chunk, member.rank, len(member.wiring.cpus)))
        return _Held(chunk, nearest, shard)

    member.port.run(bidirectional.Link(member, brief.chunks, hold).take_part())
    shard.end_first_pass()
    member.report(nearest, combine_nearest)


class _Held:
    """A passing chunk of R, as a shard of its own. Its pairs count as those of `host`."""

    def __init__(self, chunk: Ints, nearest: Longs, host: Shard) -> None:
        self._nearest, self._host = nearest, host
        self._shard = Shard(len(nearest), chunk.shape[1], self._lists_of(chunk))
        self._shard.adopt(chunk)

    def _lists_of(self, chunk: Ints) -> Longs:
        return self._nearest[chunk[0, SLOT] : chunk[0, SLOT] + len(chunk)]

    def meet(self, chunk: Ints) -> None:
        before = self._shard.pairs
        self._shard.meet(chunk, self._lists_of(chunk))
        self._host.pairs += self._shard.pairs - before
