"""Give each of a crew's workers a copy of the forest, and each thread a part to search.

A team shares one buffer. Here the words that have changed travel instead. A worker undoes its own
changes once it has reported them, so all copies are alike, and any worker can take any part.
"""

from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Bytes, Longs, aligned_zeros
from numahac.engines.voronoi.engine import Owner
from numahac.engines.voronoi.forest import Shape
from numahac.parallel.dask.cluster import MESSAGE_BYTES
from numahac.parallel.dask.crew import Crew
from numahac.parallel.dask.host import Site

# Other steps cost less than sending what they write. In these, no two parts share a word, except
# where either's value will do.
_REMOTE_STEPS = ("search", "measure")
_SPAN = MESSAGE_BYTES // 8


class _Patch(NamedTuple):
    start: int
    marks: Bytes  # a bit for each word from `start`
    words: Longs

    def apply(self, target: Longs) -> None:
        span = target[self.start : self.start + _SPAN]
        span[np.unpackbits(self.marks, count=len(span)).view(bool)] = self.words


def _patches(old: Longs, new: Longs) -> list[_Patch]:
    patches = []
    for start in range(0, len(new), _SPAN):
        span = new[start : start + _SPAN]
        if (differs := span != old[start : start + _SPAN]).any():
            patches.append(_Patch(start, np.packbits(differs), span[differs]))
    return patches


class _Copy:
    """A forest, and its words as all workers last had them."""

    def __init__(self, shape: Shape) -> None:
        self.buffer = aligned_zeros(shape.extents()[-1])
        self._forest, self._words = shape.forest(self.buffer), self.buffer.view(np.int64)
        self._agreed = np.zeros_like(self._words)


class CrewOwners(_Copy):
    def __init__(self, crew: Crew, shape: Shape) -> None:
        super().__init__(shape)
        self._crew, self._owner = crew, Owner(self._forest)
        crew.ask_all(_Server, shape)

    def each(self, step: str, *arguments: Any) -> None:
        crew, parts = self._crew, np.arange(len(self._forest.parts))
        if step not in _REMOTE_STEPS:
            for part in parts.tolist():
                getattr(self._owner, step)(part, *arguments)
            return
        for patch in _patches(self._agreed, self._words):
            patch.apply(self._agreed)
            crew.ask_all(_Server.take, patch)
        while len(parts):
            shares = crew.cluster.divide(parts)
            requests = {a: (_Server.step, step, share, arguments) for a, share in shares.items()}
            for address, patches in crew.ask(requests).items():
                del shares[address]
                for patch in patches:
                    patch.apply(self._words)
            parts = np.concatenate([parts[:0], *shares.values()])


class _Server(_Copy):
    def __init__(self, site: Site, shape: Shape) -> None:
        super().__init__(shape)
        self._site = site

    def take(self, patch: _Patch) -> None:
        patch.apply(self._words)
        patch.apply(self._agreed)

    def step(self, step: str, parts: Longs, arguments: tuple[Any, ...]) -> list[_Patch]:
        def take_step(part: int) -> None:
            owner = Owner(self._forest, parts.tolist())
            getattr(owner, step)(part, *arguments)
            self._site.count(owner.pairs)

        self._site.each(take_step, parts.tolist())
        patches = _patches(self._agreed, self._words)
        for patch in patches:
            span = slice(patch.start, patch.start + _SPAN)
            self._words[span] = self._agreed[span]
        return patches
