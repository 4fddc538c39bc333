"""What every reader takes and gives."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from numahac.coerce import as_floats
from numahac.metrics.precomputed import looks_like_distances

ROW_NUMBERS = "row numbers, from 1"  # the source of names where a file has none

_SHORTEST_COUNT = 4  # fewer values are consecutive too often by chance
_MOST_LISTED = 12
_LONGEST_QUOTE = 60


class Request(NamedTuple):
    """What the user says about the file, a field for each flag. None leaves it to the reader."""

    columns: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    name_column: str | None = None
    distances: bool | None = None
    sheet: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    skip_rows: int | None = None
    header_rows: int | None = None
    skip_footer: int | None = None

    @property
    def picks_columns(self) -> bool:
        return bool(self.columns or self.exclude or self.name_column)


class Note(NamedTuple):
    topic: str
    text: str


class Dataset(NamedTuple):
    values: Any  # dense or sparse rows of points, or a square or condensed distance matrix
    names: Sequence[str]
    features: Sequence[str] | None  # None for distances
    notes: Sequence[Note]


def numbered(count: int) -> list[str]:
    """Name rows or columns that have no names, from 1."""
    return list(map(str, range(1, count + 1)))


def counts_rows(numbers: Any) -> bool:
    """Tell whether a column is whole numbers that go up by one."""
    return (
        len(numbers) >= _SHORTEST_COUNT
        and float(numbers[-1]) == float(numbers[0]) // 1 + len(numbers) - 1
        and bool((np.diff(numbers) == 1).all())
    )


def is_distance_matrix(values: Any) -> bool:
    return 1 < len(values) == values.shape[1] and looks_like_distances(as_floats(values, "array"))


def quoted(text: str) -> str:
    """Show a user's text on one line, with no control character."""
    return repr(text if len(text) <= _LONGEST_QUOTE else text[:_LONGEST_QUOTE] + "...")


def listed(texts: Iterable[str]) -> str:
    shown = list(map(quoted, texts))
    if len(shown) > _MOST_LISTED:
        shown[_MOST_LISTED - 2 : -1] = [f"... {len(shown) - _MOST_LISTED + 1:,} more ..."]
    return ", ".join(shown)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
