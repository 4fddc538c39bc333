"""A cover tree for each region, in a block of its master's, which all its workers search at once.

Every batch goes to every member. A region's master brings the tree up to date and tells its workers
so; then each claims queries until none is left. The count of claims is their only shared write.
"""

import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

import cloudpickle
import numpy as np

from numahac.arrays import Bytes, Doubles, Ints, Longs
from numahac.engines.centres.clusters import new_centres
from numahac.engines.covertree.engine import CentreEngine, LocalScanner, PointEngine, queries_for
from numahac.engines.covertree.ranking import combine, no_answer
from numahac.engines.covertree.shards import Batch, Holdings, new_shard
from numahac.engines.space import Request
from numahac.jit import kernel
from numahac.linkages import COMPLETE, SINGLE, WARD
from numahac.metrics.points import prepare
from numahac.metrics.table import METRICS, Metric
from numahac.runtime import blocks, cargo
from numahac.runtime.member import Member
from numahac.runtime.port import room
from numahac.runtime.team import Team
from numahac.runtime.wiring import CALLER
from numahac.simd import fetch_and_add

_SHARES_EACH = 8  # of a batch, for each worker: the cost of a query varies widely
_EUCLIDEAN = METRICS["euclidean"]
_MERGE = Request(np.empty(0, np.int32), np.array([[0, 1]]), np.empty((0, 2), np.int32))


class _Brief(NamedTuple):
    metric: bytes
    import_path: list[str]  # for a metric that is pickled by reference
    in_memfd: bool


@kernel
def _claim(claims: Longs) -> int:
    """Return a number that no other process gets."""
    return fetch_and_add(claims, 0, 1)


def _shares(claims: Longs, queries: int, workers: int) -> Iterator[slice]:
    size = queries // (_SHARES_EACH * workers) + 1 if workers > 1 else queries + 1
    while (start := size * _claim(claims)) < queries:
        yield slice(start, start + size)


def _load_common() -> None:
    _claim(np.zeros(1, np.int64))
    queries = queries_for(np.zeros(1, np.int32), 1)
    combine(queries, [no_answer(queries), no_answer(queries)])


@functools.cache
def load_centre_kernels() -> None:
    """Compile or load every kernel that a member runs."""
    centres = new_centres(prepare(np.eye(2), _EUCLIDEAN).points, WARD, np.arange(2), np.ones(2))
    CentreEngine(scanner := LocalScanner(2), centres, _EUCLIDEAN)
    moved, places = np.zeros(1, np.int32), np.zeros((1, scanner.holdings.grove.places.shape[1]))
    scanner.scan(Batch(queries_for(moved[:0], 1), moved=moved, moved_places=places))
    _load_common()


def _exercise(metric: Metric) -> None:
    points = prepare(np.eye(2), metric).points
    for rule in SINGLE, COMPLETE:
        engine = PointEngine(LocalScanner(2), rule, metric, points, np.arange(2), np.ones(2))
        engine.refill_apart(np.zeros(1, np.int32), np.arange(2, dtype=np.int32))
    engine.refill(_MERGE)
    _load_common()


@functools.cache
def load_tuned_kernels() -> None:
    _exercise(_EUCLIDEAN)


@functools.cache
def load_calling_kernels() -> None:
    _exercise(Metric("discrete", function=lambda first, second: 1.0))


class TeamScanner:
    def __init__(self, team: Team, regions: Ints, in_memfd: bool) -> None:
        """`regions` names one for each slot."""
        self._team, self._regions, self._in_memfd = team, regions, in_memfd

    def plant(self, metric: Metric, holdings_of: Callable[[Longs], Holdings]) -> None:
        team = self._team
        path = [os.path.abspath(entry) for entry in sys.path if metric.function]
        team.order(_serve, _Brief(cloudpickle.dumps(metric), path, self._in_memfd))
        for region, master in enumerate(team.wiring.masters):
            self._ship(holdings_of(np.flatnonzero(self._regions == region)), master)

    def _ship(self, holdings: Holdings, master: int) -> None:
        port, outlets = self._team.port, [self._team.ends.to[master]]
        manifest, pieces = cargo.pack((holdings, np.zeros(1, np.int64)))
        port.send(manifest, outlets)
        for piece in pieces:
            port.send(piece, outlets)
            port.run(room(outlets))
        port.send(None, outlets)

    def scan(self, batch: Batch) -> Doubles:
        self._team.broadcast(batch)
        return combine(batch.queries, self._team.gather())


def _receive(member: Member, block: blocks.SparseBlock) -> Bytes:
    block.place(0, len(block.bytes))
    while (piece := member.port.receive(member.ends.of[CALLER])) is not None:
        block.bytes[piece.offset :][: len(piece.content)] = piece.content
    return block.bytes


def _serve(member: Member, brief: _Brief) -> None:
    sys.path += [entry for entry in brief.import_path if entry not in sys.path]
    if not member.is_master:
        manifest, path = member.port.receive(member.ends.broadcast_of[member.master])
        _answer_all(member, brief, *manifest.unpack(blocks.map_path(path)))
        return
    manifest = member.port.receive(member.ends.of[CALLER])
    name = member.wiring.name(member.rank) + "-tree"
    block = blocks.SparseBlock.create(name, manifest.size, brief.in_memfd)
    holdings, claims = manifest.unpack(_receive(member, block))
    member.port.send((manifest, block.path), member.ends.broadcast)
    _answer_all(member, brief, holdings, claims)
    block.close()


def _answer_all(member: Member, brief: _Brief, holdings: Holdings, claims: Longs) -> None:
    shard, port = new_shard(holdings, cloudpickle.loads(brief.metric)), member.port
    while (batch := member.next_order()) is not None:
        if member.is_master:
            shard.update(batch)
            claims[0] = 0
            port.send(None, member.ends.broadcast)
        else:
            port.receive(member.ends.broadcast_of[member.master])
        answer = shard.answer(batch, _shares(claims, len(batch.queries), 1 + len(member.workers)))
        member.report(answer, functools.partial(combine, batch.queries))
    member.finish(shard.pairs)
