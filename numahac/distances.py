"""Distances between a job's rows, for work outside the engines: measured or given, never all held.

Rows are numbered as the user gave them, duplicates included, and Euclidean distances are not
squared, whatever the job's linkage.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from numahac.arrays import Doubles, Longs, spread_rows
from numahac.inputs import Job
from numahac.jit import kernel
from numahac.metrics.measure import Chunk, Yardstick
from numahac.metrics.probe import Probe, measuring_probe, read_pair, stored_probe
from numahac.metrics.stored import in_place, read_upper_halves

STRIP_ROWS = 64
_TILE_COLUMNS = 1024
_BLOCK_CELLS = 2**20


@kernel
def _read_pairs(probe: Probe, firsts: Longs, seconds: Longs, out: Doubles) -> None:
    for k in range(len(out)):
        out[k] = read_pair(probe, firsts[k], seconds[k], k == 0 or firsts[k] != firsts[k - 1])


class Pairs:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.points = len(job.distinct.slots)
        self._metric = job.metric._replace(rooted=job.metric.name == "euclidean")
        self._stored = None if job.matrix is None else in_place(job.matrix, self.points, 0.0)

    def strips(self) -> Iterator[tuple[int, Doubles]]:
        """Yield the upper triangle, up to a constant factor, in a buffer that is used again.

        Each item is `top` and a strip, with the distance of i < j at `strip[i - top, j]`.
        """
        strip = spread_rows(STRIP_ROWS, self.points)
        for top in range(0, self.points - 1, STRIP_ROWS):
            rows = min(STRIP_ROWS, self.points - top)
            if self._stored:
                read_upper_halves(self._stored, np.arange(top, top + rows), strip)
            else:
                self._measure_strip(top, strip[:rows])
            yield top, strip[:rows]

    def listed(self, firsts: Longs, seconds: Longs) -> Doubles:
        """Return the distance of each pair of different rows. Sorted `firsts` are fastest."""
        job, out = self._job, np.empty(len(firsts))
        if self._stored:
            _read_pairs(stored_probe(self._stored), firsts, seconds, out)
        elif self._metric.fold:
            probe = measuring_probe(self._metric, job.points, np.arange(self.points))
            _read_pairs(probe, firsts, seconds, out)
        else:
            starts = np.flatnonzero(np.diff(firsts, prepend=-1))
            for start, end in zip(starts, [*starts[1:], len(out)], strict=True):
                others = self._yardstick(seconds[start:end])
                out[start:end] = self._block(firsts[start : start + 1], others)[0]
        return self._as_defined(out)

    def nearest(self, rows: Longs, among: Longs) -> tuple[Longs, Doubles]:
        """Return for each of `rows` the nearest of `among`, which are others, and how far it is."""
        found, distances = np.empty(len(rows), np.int64), np.empty(len(rows))
        others = None if self._stored else self._yardstick(among)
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

    def _measure_strip(self, top: int, strip: Doubles) -> None:
        rest = top + len(strip)
        own, tile = np.arange(top, rest), spread_rows(len(strip), _TILE_COLUMNS)
        for start, end in itertools.pairwise(
            [top, *range(rest, self.points, _TILE_COLUMNS), self.points]
        ):
            self._yardstick(np.arange(start, end)).measure(self._chunk(own), tile)
            strip[:, start:end] = tile[:, : end - start]

    def _chunk(self, rows: Longs) -> Chunk:
        """Two chunks with one start count as the same points, so it is the first row."""
        return Chunk(int(rows[0]), rows, self._job.points, rows)

    def _yardstick(self, rows: Longs) -> Yardstick:
        return Yardstick(self._metric, self._chunk(rows))

    def _block(self, rows: Longs, others: Yardstick) -> Doubles:
        out = spread_rows(len(rows), len(others.right.rows))
        others.measure(self._chunk(rows), out)
        return out[:, : len(others.right.rows)]

    def _as_defined(self, values: Doubles) -> Doubles:
        if self._stored:
            return values
        return np.ldexp(values * self._metric.factor, -self._job.exponent * self._metric.degree)
