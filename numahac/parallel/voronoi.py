"""Spread a forest over a team. Each member places and owns one part, and may read the others."""

import contextlib
import functools
from typing import Any

import numpy as np

from numahac.engines.voronoi.engine import Owner, VoronoiEngine
from numahac.engines.voronoi.forest import POINTS, Shape
from numahac.linkages import SINGLE
from numahac.metrics.points import prepare
from numahac.metrics.table import METRICS
from numahac.runtime import blocks
from numahac.runtime.member import Member
from numahac.runtime.team import Team


@functools.cache
def load_kernels() -> None:
    """Compile or load every kernel that a member runs."""
    engine = VoronoiEngine(Shape(SINGLE, POINTS, 1, (1,)), None)
    rows, points = np.zeros(1, np.int64), prepare(np.ones((1, 1)), METRICS["euclidean"]).points
    engine.plant(points, rows, np.ones(1), np.zeros(1, np.int32))
    engine.owner.rebuild(0)
    engine.owner.regroup(0)
    engine.owner.measure(0, rows, np.zeros(2, np.int64))


class Owners:
    def __init__(self, team: Team, shape: Shape) -> None:
        self._team = team
        team.order(_serve, shape)
        path = team.gather_each()[0]
        team.broadcast(path)
        team.gather()
        with contextlib.closing(blocks.SparseBlock.open(path)) as block:
            for part in range(len(shape.counts)):  # mapping placed pages at once saves their faults
                for offset, size in shape.owned(part):
                    block.place(offset, size)
            self.buffer = block.bytes

    def each(self, step: str, *arguments: Any) -> None:
        self._team.broadcast((step, arguments))
        self._team.gather()


def _serve(member: Member, shape: Shape) -> None:
    rank, wiring = member.rank, member.wiring
    if rank == 0:  # some pages are placed by a touch, which a full /dev/shm answers with SIGBUS
        block = blocks.SparseBlock.create(wiring.name(0) + "-job", shape.extents()[-1], True)
    member.report_own(None if rank else block.path)
    path = member.next_order()
    block = blocks.SparseBlock.open(path) if rank else block
    for offset, size in shape.owned(rank):
        block.place(offset, size)
    region = wiring.regions[member.region]
    owner = Owner(shape.forest(block.bytes), sorted(region, key=lambda other: other <= rank))
    member.report(None, any)
    while (order := member.next_order()) is not None:
        step, arguments = order
        getattr(owner, step)(rank, *arguments)
        member.report(None, any)
    is_remote = [wiring.region_of(other) != member.region for other in range(len(wiring.cpus))]
    tile_bytes = owner.forest.leaves[0].nbytes
    member.finish(owner.pairs, int(owner.scout.visits[is_remote].sum()) * tile_bytes)
    block.close()
