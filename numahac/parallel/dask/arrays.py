"""Bring a `dask.array` into this process, whose merge loop needs every point."""

import math
from typing import Any

import numpy as np

from numahac.extras import is_instance
from numahac.sizes import format_size

_GROUP_BYTES = 1 << 26  # of blocks that are fetched together


def computed(y: Any, client: Any, memory_limit: float) -> Any:
    """Return a Dask array's values, by `client` or else Dask's default; anything else as it is."""
    if not is_instance(y, "dask.array", "Array"):
        return y
    import dask
    from dask.array.core import slices_from_chunks

    if math.isnan(y.size):
        raise ValueError("y is a Dask array of unknown size; call y.compute_chunk_sizes() first")
    block = y.itemsize * math.prod(y.chunksize)
    step = max(1, _GROUP_BYTES // max(block, 1))
    need = y.nbytes + (y.nbytes if client is None else min(step * block, y.nbytes))
    if need > memory_limit:
        raise ValueError(
            f"y is a Dask array of {format_size(y.nbytes)}, and bringing it into this process "
            f"takes {format_size(need)}, but the memory limit is {format_size(memory_limit)}"
        )
    # Unlike `compute`, this never joins the blocks on one worker, which might not hold them.
    held = y.persist(scheduler=client)  # the cluster drops the blocks when this name goes
    blocks = held.to_delayed().ravel()
    values, places = np.empty(y.shape, y.dtype), slices_from_chunks(y.chunks)
    for start in range(0, len(blocks), step):
        group = dask.compute(*blocks[start : start + step], scheduler=client)
        for place, found in zip(places[start : start + step], group, strict=True):
            _put(found, values[*place, ...])
    return values


def _put(block: Any, out: np.ndarray[Any, Any]) -> None:
    """Copy a block. Dask does not check that it is what the array declares."""
    if not isinstance(block, np.ndarray | np.generic) or np.ma.is_masked(block):
        kind = type(block).__name__
        raise TypeError(f"the blocks of y must be dense and have no masked value; one is a {kind}")
    if block.shape != out.shape or not np.can_cast(block.dtype, out.dtype):
        raise ValueError(
            f"a block of y is {block.dtype} of shape {block.shape}, "
            f"but y declares {out.dtype} of shape {out.shape}"
        )
    out[...] = block
