"""Have a crew measure every pair once, tile by tile. Each worker has all the points."""

from collections.abc import Iterator

import numpy as np

from numahac import meter
from numahac.arrays import Doubles, Longs
from numahac.engines.pairwise.nearest import Nearest, combine, no_nearest
from numahac.engines.pairwise.part import Layout, Part
from numahac.metrics.measure import Chunk, Yardstick
from numahac.metrics.stored import in_place, write_tile
from numahac.parallel.dask.cluster import MESSAGE_BYTES
from numahac.parallel.dask.crew import Crew
from numahac.parallel.dask.host import Site

_ROUNDS = 16  # of a pass that returns no tiles: enough to show progress


def _all_tiles(layout: Layout) -> Longs:
    """Return rows of (row, column). Those of one column are adjacent, and share a yardstick."""
    return np.column_stack(np.tril_indices(layout.grid.bands))[::-1, ::-1]


def _deals(crew: Crew, tiles: Longs, each: int) -> Iterator[dict[str, Longs]]:
    """Yield, round by round, up to `each` tiles for every thread that is left."""
    done = 0
    while done < len(tiles):
        meter.report(done / len(tiles))
        some = tiles[done : done + each * crew.cluster.threads]
        yield crew.cluster.divide(some)
        done += len(some)


def survey_all(crew: Crew, layout: Layout) -> Nearest:
    """Return each point's nearest. What a lost worker had found is measured again."""
    nearest, tiles = no_nearest(len(layout.sizes)), _all_tiles(layout)
    while len(tiles):
        dealt = {address: [tiles[:0]] for address in crew.cluster.workers}
        each = -(-len(tiles) // (_ROUNDS * crew.cluster.threads))
        crew.ask_all(_Surveyor, layout)
        for deal in _deals(crew, tiles, each):
            crew.ask({address: (_Surveyor.meet, share) for address, share in deal.items()})
            for address, share in deal.items():
                dealt[address].append(share)
        for address in crew.cluster.workers:  # in turn, as each has lists for all points
            for found in crew.ask({address: (_Surveyor.nearest,)}).values():
                combine([nearest, found])
                del dealt[address]
        tiles = np.concatenate([tiles[:0], *(share for lost in dealt.values() for share in lost)])
    return nearest


def gather_condensed(crew: Crew, layout: Layout, points: Chunk) -> Doubles:
    """Return all distances, in the order of `pdist`. A lost worker's tiles are dealt again."""
    grid, tiles = layout.grid, _all_tiles(layout)
    condensed = np.empty(grid.points * (grid.points - 1) // 2)
    stored = in_place(condensed, grid.points, 0.0)
    widest = max(worker.threads for worker in crew.cluster.workers.values())
    crew.ship(tuple(points))
    crew.ask_all(_Measurer, layout)
    while len(tiles):
        lost = [tiles[:0]]
        for deal in _deals(crew, tiles, max(1, MESSAGE_BYTES // (widest * grid.tile_bytes))):
            requests = {address: (_Measurer.measure, share) for address, share in deal.items()}
            for address, measured in crew.ask(requests).items():
                for bands, tile in zip(deal.pop(address).tolist(), measured, strict=True):
                    rows, columns = map(grid.band, bands)
                    write_tile(stored, rows.start, columns.start, tile[: len(rows)], len(columns))
            lost += deal.values()
        tiles = np.concatenate(lost)
    return condensed


class _Measurer:
    def __init__(self, site: Site, layout: Layout) -> None:
        self._site, self._layout = site, layout
        self._chunks = Chunk(*site.shipped).split(layout.grid.side)

    def measure(self, tiles: Longs) -> Doubles:
        chunks, side = self._chunks, self._layout.grid.side
        out = np.zeros((len(tiles), side, side))

        def measure_some(indices: Longs) -> None:
            yardstick = None
            for index in indices:
                self._site.check()
                left, right = (chunks[band] for band in tiles[index])
                if not yardstick or yardstick.right is not right:
                    yardstick = Yardstick(self._layout.metric, right)
                yardstick.measure(left, out[index])
                size = len(left.rows)
                self._site.count(
                    size * (size - 1) // 2 if left is right else size * len(right.rows)
                )

        self._site.each(measure_some, np.array_split(np.arange(len(tiles)), self._site.threads))
        return out


class _Surveyor(_Measurer):
    def __init__(self, site: Site, layout: Layout) -> None:
        super().__init__(site, layout)
        self._parts = [
            Part(layout, np.empty(0, np.uint8), lambda offset, size: None)
            for _ in range(site.threads)
        ]

    def meet(self, tiles: Longs) -> None:
        shares = np.array_split(tiles, len(self._parts))

        def meet_some(index: int) -> None:
            part = self._parts[index]
            for row, column in shares[index]:
                self._site.check()
                part.meet(self._chunks[row], self._chunks[column])
            self._site.count(part.pairs)
            part.pairs = 0

        self._site.each(meet_some, range(len(shares)))

    def nearest(self) -> Nearest:
        return combine([part.nearest for part in self._parts])
