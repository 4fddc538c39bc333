"""Read NumPy's .npy and .npz, and SciPy's sparse .npz. Nothing is ever unpickled."""

from pathlib import Path
from typing import Any

import numpy as np

from numahac.cli.reading.dataset import (
    ROW_NUMBERS,
    Dataset,
    Note,
    Request,
    counts_rows,
    is_distance_matrix,
    listed,
    numbered,
    quoted,
)
from numahac.metrics.precomputed import count_points

_NUMBERED = Note("names", ROW_NUMBERS)


def read_npy(path: Path, request: Request) -> Dataset:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError:
        raise ValueError("it is no whole NumPy array of numbers; pickles are never read") from None
    return _interpret(array, request, Note("format", f"NumPy, {array.dtype}"))


def read_npz(path: Path, request: Request) -> Dataset:
    with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
        if {"format", "shape", "data"} <= set(archive):
            return _read_sparse(path, request)
        key = request.sheet or ("X" if "X" in archive else None)
        if key is None and len(archive) == 1:
            [key] = archive
        if key is None or key not in archive:
            raise ValueError(f"choose one of its arrays with --key: {listed(archive)}")
        array = np.asarray(archive[key])
        return _interpret(array, request, Note("format", f"NumPy, {quoted(key)}, {array.dtype}"))


def _read_sparse(path: Path, request: Request) -> Dataset:
    from scipy.sparse import load_npz

    if request.picks_columns or request.distances:
        raise ValueError("a sparse matrix is read whole, as points; it has no columns to choose")
    try:
        values = load_npz(path).tocsr()
    except (KeyError, NotImplementedError) as fault:
        raise ValueError(f"it is no whole sparse matrix: {fault}") from None
    values.check_format()
    notes = [Note("format", f"sparse, {values.nnz:,} stored values"), _NUMBERED]
    return Dataset(values, numbered(values.shape[0]), numbered(values.shape[-1]), notes)


def _interpret(array: np.ndarray[Any, Any], request: Request, form: Note) -> Dataset:
    if array.dtype.kind not in "biuf" or array.ndim not in (1, 2) or not array.size:
        raise ValueError(f"it holds {array.dtype} of shape {array.shape}, not rows of numbers")
    if array.ndim == 1 and request.distances is None:
        raise ValueError(
            "it has one dimension; pass --distances if these are condensed distances, "
            "or --metric euclidean if each value is a point"
        )
    if not request.picks_columns and (
        request.distances or (request.distances is None and is_distance_matrix(array))
    ):
        return Dataset(array, numbered(count_points(array.shape)), None, [form, _NUMBERED])
    rows = array.reshape(len(array), -1)
    if request.picks_columns or any(map(counts_rows, rows.T)):
        import pyarrow as pa

        from numahac.cli.reading.roles import interpret
        from numahac.cli.reading.table import make_table

        native = rows.astype(rows.dtype.newbyteorder("="), copy=False)
        cells = [pa.chunked_array([column]) for column in native.T]
        return interpret(make_table(None, cells, request, [form]), request)
    return Dataset(rows, numbered(len(rows)), numbered(rows.shape[1]), [form, _NUMBERED])
