"""Recognise a table that holds distances between its rows rather than their features."""

import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np

from numahac.arrays import Doubles, Singles
from numahac.cli.reading.dataset import (
    ROW_NUMBERS,
    Dataset,
    Note,
    Request,
    counted,
    is_distance_matrix,
    listed,
    numbered,
)
from numahac.cli.reading.table import Column, Table, refuse_bad_cells, stack

_OR_POINTS = "to cluster its rows as points, pass --metric euclidean"


def find_distances(
    table: Table, columns: Sequence[Column], namer: Column | None, request: Request
) -> Dataset | None:
    """Return the distances in `columns`, or None if they are features."""
    texts = [column for column in columns if not column.is_numeric and not column.is_empty]
    columns = [column for column in columns if column not in texts]
    if namer is None and texts:
        namer, *texts = texts
    elif namer is None and len(columns) == table.rows + 1:
        namer, *columns = columns
    labels = [column.label for column in columns]
    if len(columns) != table.rows:
        if request.distances or _is_part_of_matrix(table, namer, labels):
            shape = f"{counted(table.rows, 'row')} and {counted(len(columns), 'column')}"
            raise ValueError(
                f"distances need a column for each row, but it has {shape}; "
                f"see --header-rows, --skip-footer and --exclude; {_OR_POINTS}"
            )
        return None
    names = namer.texts() if namer else labels if table.has_header else numbered(table.rows)
    down, across = _as_seen(names), _as_seen(labels)
    is_labelled = namer is not None and table.has_header and sorted(down) == sorted(across)
    if is_labelled and len(set(down)) == len(down):
        by_label = dict(zip(across, columns, strict=True))
        columns = [by_label[name] for name in down]
    values = stack(columns)
    notes = list(table.notes)
    if texts:
        notes.append(Note("left out", f"{listed(column.label for column in texts)} (text)"))
    if (is_labelled or request.distances) and _complete_triangle(values, columns):
        notes.append(Note("triangle", "one is blank, and mirrors the other"))
    if not request.distances and not is_distance_matrix(values):
        if not is_labelled:
            return None
        refuse_bad_cells(table, columns, values)
        raise ValueError(
            "its rows and columns have the same names, but it is not symmetric, zero on the "
            "diagonal and free of negatives, as distances are; pass --distances to find the cell; "
            f"{_OR_POINTS}"
        )
    refuse_bad_cells(table, columns, values)
    source = namer or ("the header" if table.has_header else ROW_NUMBERS)
    return Dataset(values, names, None, [*notes, Note("names", str(source))])


def _as_seen(names: Iterable[str]) -> list[str]:
    """Make equal the names that differ only in how an accent or a space is stored."""
    return [unicodedata.normalize("NFKC", name) for name in names]


def _is_part_of_matrix(table: Table, namer: Column | None, labels: Sequence[str]) -> bool:
    """Tell whether rows and columns share their names, though one or the other lacks a few."""
    if namer is None or namer.is_numeric or not table.rows / 2 < len(labels) < table.rows * 2:
        return False
    shared = set(_as_seen(namer.texts())) & set(_as_seen(labels))
    return len(shared) == min(table.rows, len(labels))


def _complete_triangle(values: Singles | Doubles, columns: Sequence[Column]) -> bool:
    """Mirror one triangle into the other, if that is wholly blank."""
    if not np.isnan(values[[0, -1], [-1, 0]]).any():
        return False
    is_upper_blank = np.isnan(values[0, -1])
    for j, column in enumerate(columns):
        if any(column.texts(0, j) if is_upper_blank else column.texts(j + 1)):
            return False
    square = values if is_upper_blank else values.T
    for j, column in enumerate(columns):
        square[:j, j] = square[j, :j]
        if column.texts(j, 1) in ([""], ["-"]):
            square[j, j] = 0
    return True
