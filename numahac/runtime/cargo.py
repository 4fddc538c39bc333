"""Put one copy of a value's arrays into a block, where several processes can then use them."""

import pickle
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from numahac.arrays import Bytes

_PIECE = 256 * 1024


class Piece(NamedTuple):
    offset: int
    content: Bytes


class Manifest(NamedTuple):
    """The value without its arrays, and where those lie in `size` bytes."""

    outline: bytes
    extents: list[slice]
    size: int

    def unpack(self, hold: Bytes) -> Any:
        return pickle.loads(self.outline, buffers=[hold[extent].data for extent in self.extents])


def pack(value: object) -> tuple[Manifest, Iterator[Piece]]:
    buffers: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(value, pickle.HIGHEST_PROTOCOL, buffer_callback=buffers.append)
    contents = [np.frombuffer(buffer.raw(), np.uint8) for buffer in buffers]
    extents, size = [], 0
    for content in contents:
        extents.append(slice(size, size + len(content)))
        size += -(-len(content) // 64) * 64
    pieces = (
        Piece(extent.start + at, content[at : at + _PIECE])
        for extent, content in zip(extents, contents, strict=True)
        for at in range(0, len(content), _PIECE)
    )
    return Manifest(outline, extents, size), pieces
