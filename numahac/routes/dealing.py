"""Decide which tree of a team gets which points. That can change the cost, but never an answer."""

import numpy as np

from numahac.arrays import Ints
from numahac.metrics.points import Points, read_rows
from numahac.metrics.table import DIFFERING_BITS, SUM_OF_SQUARES
from numahac.routes.route import Run

_SAMPLE_PER_PART = 2048
_PIECE_CELLS = 1 << 19
_LARGEST_TO_PARTITION = 2.0**900


def deal(run: Run, parts: int) -> Ints:
    """Return each slot's part, and count the distances that this took."""
    job, method = run.job, run.spread.partition
    metric, points, rows = job.metric, job.points, job.distinct.rows
    assert isinstance(points, Points)
    if parts == 1:
        return np.zeros(len(rows), np.int32)
    values = points.as_given  # only under a tuned metric are they read in a safe range
    is_huge = not metric.fold and float(max(values.max(), -values.min())) > _LARGEST_TO_PARTITION
    if method == "block" or metric.fold == DIFFERING_BITS or is_huge:
        return (rows * parts // len(job.distinct.slots)).astype(np.int32)
    from numahac.spatial.partitioning import partition  # a job without a team never loads it

    if method == "voronoi" and not metric.fold:
        named = metric.function or metric.name
        found = partition(values[rows], parts, metric=named, metric_params=metric.parameters)
        labels = found.labels.astype(np.int32)
    else:
        name = metric.name if method == "voronoi" and metric.fold != SUM_OF_SQUARES else None
        step = max(1, _PIECE_CELLS // points.width)
        size = min(_SAMPLE_PER_PART * parts, max(step, 16 * parts))
        sample = read_rows(points, rows[:size])  # slots are in random order
        found, reach = partition(sample, parts, method, metric=name), abs(sample).max()
        labels = np.empty(len(rows), np.int32)
        for start in range(0, len(rows), step):
            piece = read_rows(points, rows[start : start + step])
            # The sample fixes the scale, which an outlier could overflow.
            labels[start : start + step] = found.assign(piece.clip(-reach, reach, out=piece))
    run.evaluations += found.evaluations
    return labels
