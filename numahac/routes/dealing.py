"""Decide which process's tree gets which points."""

import numpy as np

from numahac.arrays import Ints
from numahac.inputs import Job
from numahac.metrics.points import MAGNITUDE, Points, read_rows

_SAMPLE_PER_PART = 2048
_PIECE_CELLS = 1 << 19


def deal(job: Job, parts: int, method: str) -> Ints:
    """Return each slot's part. The boundaries come from a sample."""
    rows, points = job.distinct.rows, job.points
    labels = np.zeros(len(rows), np.int32)
    if parts == 1:
        return labels
    if method == "block":
        return (rows * parts // len(job.distinct.slots)).astype(np.int32)
    from numahac.spatial.partitioning import partition  # a job without a team never loads it

    assert isinstance(points, Points)
    scale, step = 2.0**-MAGNITUDE, max(1, _PIECE_CELLS // job.columns)
    sample = rows[: min(_SAMPLE_PER_PART * parts, max(step, 16 * parts))]  # in random order
    boundaries = partition(read_rows(points, sample) * scale, parts, method)
    for start in range(0, len(rows), step):
        piece = read_rows(points, rows[start : start + step])
        labels[start : start + step] = boundaries.assign(np.multiply(piece, scale, out=piece))
    return labels
