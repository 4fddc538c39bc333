"""Distances between a job's rows, for work outside the engines: measured or given, never all held.

Rows are numbered as the user gave them, duplicates included, and Euclidean distances are not
squared, whatever the job's linkage.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from numahac.arrays import Doubles, Longs, spread_rows
from numahac.jit import kernel
from numahac.metrics.measure import Chunk, measure, pack
from numahac.metrics.probe import Probe, measuring_probe, read_pair, stored_probe
from numahac.metrics.stored import Stored, in_place, read_run
from numahac.metrics.table import PRECOMPUTED
from numahac.metrics.tiles import LANES

if TYPE_CHECKING:
    from numahac.inputs import Job

STRIP_ROWS = 32  # a multiple of `LANES`
_BLOCK_CELLS = 2**20


@kernel
def _read_strip(stored: Stored, top: int, rows: int, strip: Doubles) -> None:
    for i in range(top, top + rows):
        read_run(stored, i, i + 1, strip[i - top, i + 1 : len(stored.row_starts)])


@kernel
def _read_pairs(probe: Probe, firsts: Longs, seconds: Longs, out: Doubles) -> None:
    for k in range(len(out)):
        out[k] = read_pair(probe, firsts[k], seconds[k], k == 0 or firsts[k] != firsts[k - 1])


class Pairs:
    def __init__(self, job: "Job") -> None:
        self._job = job
        self.points = len(job.distinct.slots)
        self._metric = job.metric._replace(rooted=job.metric.name == "euclidean")
        self._stored = in_place(job.values, self.points, 0.0) if job.metric is PRECOMPUTED else None

    def strips(self) -> Iterator[tuple[int, Doubles]]:
        """Yield the upper triangle, up to a constant factor, in a buffer that is used again.

        Each item is `top` and a strip, with the distance of i < j at `strip[i - top, j]`.
        """
        strip = spread_rows(STRIP_ROWS, self.points)
        everything = None if self._stored else self._pack(np.arange(self.points))
        for top in range(0, self.points - 1, STRIP_ROWS):
            rows = min(STRIP_ROWS, self.points - top)
            if everything:
                own, rest = everything.piece(top, rows), top + rows
                measure(self._metric, own, own, strip, top)
                if rest < self.points:
                    later = everything.piece(rest, self.points - rest)
                    measure(self._metric, own, later, strip, rest)
            elif self._stored:
                _read_strip(self._stored, top, rows, strip)
            yield top, strip[:rows]

    def listed(self, firsts: Longs, seconds: Longs) -> Doubles:
        """Return the distance of each pair of different rows. Sorted `firsts` are fastest."""
        job, out = self._job, np.empty(len(firsts))
        if self._stored:
            _read_pairs(stored_probe(self._stored), firsts, seconds, out)
        elif self._metric.fold:
            probe = measuring_probe(self._metric, job.points, np.arange(self.points), job.columns)
            _read_pairs(probe, firsts, seconds, out)
        else:
            starts = np.flatnonzero(np.diff(firsts, prepend=-1))
            for start, end in zip(starts, [*starts[1:], len(out)], strict=True):
                others = self._pack(seconds[start:end])
                out[start:end] = self._block(firsts[start : start + 1], others)[0]
        return self._as_defined(out)

    def nearest(self, rows: Longs, among: Longs) -> tuple[Longs, Doubles]:
        """Return for each of `rows` the nearest of `among`, which are others, and how far it is."""
        found, distances = np.empty(len(rows), np.int64), np.empty(len(rows))
        others = None if self._stored else self._pack(among)
        step = max(STRIP_ROWS, _BLOCK_CELLS // len(among))
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            if others:
                block = self._block(part, others)
            else:
                block = self.listed(part.repeat(len(among)), np.tile(among, len(part)))
                block = block.reshape(len(part), -1)
            found[start : start + step] = among[block.argmin(axis=1)]
            distances[start : start + step] = block.min(axis=1)
        return found, self._as_defined(distances)

    def _pack(self, rows: Longs) -> Chunk:
        return pack(self._metric, self._job.points, rows, self._job.columns)

    def _block(self, rows: Longs, others: Chunk) -> Doubles:
        out = spread_rows(len(rows) + LANES, len(others.rows))
        own = self._pack(rows)._replace(start=len(others.rows))  # equal starts mean equal chunks
        measure(self._metric, own, others, out)
        return out[: len(rows), : len(others.rows)]

    def _as_defined(self, values: Doubles) -> Doubles:
        if self._stored:
            return values
        return np.ldexp(values * self._metric.factor, -self._job.exponent * self._metric.degree)
