"""Finish a spanning forest in one pass along the stored rows, where scans would read across them.

A *bridge* is the shortest edge from some points of one component to the later points of another.
The edges that the forest lacks are among those, and Kruskal's algorithm picks them.
"""

import math
from typing import NamedTuple

import numpy as np

from numahac import meter, threads
from numahac.arrays import Doubles, Ints, Longs, Records, record, signed
from numahac.engines.space import Merges
from numahac.jit import kernel
from numahac.metrics.stored import Stored, read_run
from numahac.unionfind import find

_PIECE = 256  # points of one component that a thread takes at a time
_RUN = 1024
_BRIDGE = record(length=np.float64, near=np.int32, far=np.int32)


class _Desk(NamedTuple):
    run: Doubles
    # By column:
    gaps: Doubles
    ends: Ints


def bridge_bytes(points: int, components: int) -> int:
    return 3 * _BRIDGE.itemsize * components * (components + points // _PIECE)


@kernel
def _find(stored: Stored, points: Longs, labels: Longs, desk: _Desk, bridges: Records) -> None:
    for j in range(len(labels)):
        desk.gaps[j] = math.inf
    for i in points:
        for start in range(i + 1, len(labels), _RUN):
            run, gaps, ends = desk.run[: len(labels) - start], desk.gaps[start:], desk.ends[start:]
            read_run(stored, i, start, run)
            for k in range(len(run)):
                gap, length, end = gaps[k], run[k], ends[k]
                gaps[k], ends[k] = min(gap, length), np.int32(i) if length < gap else end
    for bridge in bridges:
        bridge.length = math.inf
    for j in range(len(labels)):
        bridge = bridges[labels[j]]
        if desk.gaps[j] < bridge.length:
            bridge.length, bridge.near, bridge.far = desk.gaps[j], desk.ends[j], j


@kernel
def _pick(bridges: Records, parents: Ints, merges: Merges) -> None:
    count = 0
    for bridge in bridges:
        a, b = find(parents, signed(bridge.near)), find(parents, signed(bridge.far))
        if a != b:
            parents[a], merges.distances[count] = b, bridge.length
            merges.pairs[count, 0], merges.pairs[count, 1] = bridge.near, bridge.far
            count += 1


def connect(stored: Stored, roots: Ints) -> Merges:
    """Return the edges that join the components, given the root of each point's."""
    _, labels, sizes = np.unique(roots, return_inverse=True, return_counts=True)
    components = np.split(labels.argsort(kind="stable"), sizes.cumsum()[:-1])
    pieces = [own[at : at + _PIECE] for own in components for at in range(0, len(own), _PIECE)]
    bridges = np.empty((len(pieces), len(sizes)), _BRIDGE)

    def search(index: int) -> None:
        meter.report(index / len(pieces))
        desk = _Desk(np.empty(_RUN), np.empty(len(roots)), np.empty(len(roots), np.int32))
        _find(stored, pieces[index], labels, desk, bridges[index])

    threads.share(search, range(len(pieces)))
    found = bridges[bridges["length"] < math.inf]
    merges = Merges(np.empty((len(sizes) - 1, 2), np.int64), np.empty(len(sizes) - 1))
    _pick(found[found["length"].argsort(kind="stable")], roots.copy(), merges)
    return merges
