"""Columns of cells, whichever format they came from, and where each cell was."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from numahac.arrays import Doubles, Singles
from numahac.cli.reading import notation
from numahac.cli.reading.dataset import Note, Request, counted, counts_rows, quoted
from numahac.cli.reading.layout import Layout, Row, filled_rows, wrong_width

_BATCH_CELLS = 1 << 20
_BAND_CELLS = 1 << 17  # stay in the cache while they are transposed
_KIND_ROWS = 2000


class Column:
    """Text or numbers under a name, which is empty if the file gives none."""

    def __init__(self, name: str, position: int, cells: pa.ChunkedArray, mark: str | None) -> None:
        self.name = name
        self.position = position  # from 1
        self.cells = cells
        self.mark = mark

    def __str__(self) -> str:
        return f"column {quoted(self.name) if self.name else self.position}"

    @property
    def label(self) -> str:
        return self.name or str(self.position)

    @cached_property
    def floats(self) -> pa.ChunkedArray:
        """Null stands for each cell that is no number."""
        if self.cells.type == pa.string():
            return notation.parse(self.cells, self.mark)
        kind = "float32" if self.cells.type == pa.float32() else "float64"
        return self.cells.cast(kind, safe=False)

    @cached_property
    def numbers(self) -> Singles | Doubles:
        return self.floats.to_numpy()

    @cached_property
    def is_counter(self) -> bool:
        may_count = self.is_numeric and counts_rows(self.floats[:_KIND_ROWS].to_numpy())
        return may_count and counts_rows(self.numbers)

    @cached_property
    def is_empty(self) -> bool:
        if any(cell.lower() not in notation.MISSING for cell in self.texts(0, 1)):
            return False
        return {cell.lower() for cell in _texts(self.cells.unique())} <= notation.MISSING

    @cached_property
    def is_numeric(self) -> bool:
        """Whether it is meant to hold numbers: at least half of its distinct values are."""
        if self.is_empty or self.cells.type != pa.string():
            return not self.is_empty
        if all(map(notation.is_quantity, self.texts(0, 3))) and not self.floats.null_count:
            return True
        distinct = _texts(self.cells.unique()[:_KIND_ROWS])
        return sum(map(notation.is_quantity, distinct)) >= sum(map(notation.is_word, distinct))

    def texts(self, start: int = 0, count: int | None = None) -> list[str]:
        return _texts(self.cells.slice(start, count))


class Table(NamedTuple):
    columns: list[Column]
    has_header: bool
    place: Callable[[int], str]  # of a row, in the file's own terms; may be slow
    notes: list[Note]

    @property
    def rows(self) -> int:
        return len(self.columns[0].cells)


def make_table(
    header: Sequence[str] | None,
    cells: Sequence[pa.ChunkedArray],
    request: Request,
    notes: Sequence[Note] = (),
    place: Callable[[int], str] = lambda row: f"row {row + 1}",
) -> Table:
    if not cells or not len(cells[0]):
        raise ValueError("it has no rows of data")
    texts = [column for column in cells if column.type == pa.string()]
    rows = 1 + notation.MARK_CELLS // max(1, len(texts))
    mark = request.decimal or notation.find_mark(c for text in texts for c in _texts(text[:rows]))
    notes = [*notes, Note("decimals", "after a comma")] if mark == "," else list(notes)
    columns = [Column(header[j] if header else "", j + 1, c, mark) for j, c in enumerate(cells)]
    columns = [column for column in columns if column.name or not column.is_empty]
    if not columns:
        raise ValueError("it has no values")
    return Table(columns, header is not None, place, notes)


def data_rows(rows: Iterable[Row], layout: Layout, footer: int = 0) -> Iterator[list[str]]:
    """Yield the rows between the header and the footer, and refuse one of another width."""
    held: list[Row] = []
    for later in filled_rows(rows, layout.above):
        held.append(later)
        if len(held) > footer:
            row = held.pop(0)
            if len(row.cells) != layout.width:
                raise wrong_width(row, layout.width)
            yield row.cells


def gather(rows: Iterator[list[str]], width: int) -> list[pa.ChunkedArray]:
    """Turn rows into columns, in batches, since Python's strings take far more memory."""
    batches = []
    while batch := list(islice(rows, 100 + _BATCH_CELLS // width)):
        batches.append([pa.array(cells, pa.string()) for cells in zip(*batch, strict=True)])
    return [pa.chunked_array(chunks) for chunks in zip(*batches, strict=True)]


def find_line(rows: Iterable[Row], layout: Layout, row: int) -> str:
    return f"line {next(islice(filled_rows(rows, layout.above), row, None)).line}"


def without_blank_rows(table: pa.Table) -> pa.Table:
    blank = True
    for column in table.columns:
        if column.type == pa.string():
            blank = pc.and_(blank, pc.equal(pc.utf8_trim_whitespace(column), ""))
        else:
            blank = pc.and_(blank, column.is_null())
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def stack(columns: Sequence[Column]) -> Singles | Doubles:
    """Return the columns' numbers as C-ordered rows, which the library reads without a copy."""
    floats = pa.table([column.floats for column in columns], [column.label for column in columns])
    kind = np.float32 if set(floats.schema.types) == {pa.float32()} else np.float64
    values: Any = np.empty(floats.shape, kind)
    top = 0
    for band in floats.to_batches(100 + _BAND_CELLS // len(columns)):
        values[top : top + len(band)] = band.to_tensor(null_to_nan=True, row_major=False).to_numpy()
        top += len(band)
    return values


def refuse_bad_cells(table: Table, columns: Sequence[Column], values: Singles | Doubles) -> None:
    """Name the first cell of `values` that is not a finite number."""
    good = np.isfinite(values)
    if good.all():
        return
    row, index = divmod(int(good.argmin()), len(columns))
    column = columns[index]
    [cell] = column.texts(row, 1)
    found = f"holds {quoted(cell)}, not a finite number" if cell else "is empty"
    others = good.size - int(good.sum()) - 1
    remedy = "correct it, or leave the column out with --exclude"
    if not any(notation.is_quantity(other.texts(row, 1)[0]) for other in columns):
        remedy = "the row has no numbers: correct it, or see --header-rows and --skip-footer"
    elif not cell.isalpha() and notation.is_quantity(cell):
        remedy = "write plain numbers, see --decimal, or leave the column out with --exclude"
    elif column is table.columns[0]:
        remedy = "correct it, or pass --name-column if the column holds names"
    more = f" (and {counted(others, 'more bad cell')})" if others else ""
    raise ValueError(f"{table.place(row)}, {column}, {found}{more}; {remedy}")


def _texts(cells: pa.Array | pa.ChunkedArray) -> list[str]:
    return [(cell or "").strip() for cell in cells.cast("string").to_pylist()]
