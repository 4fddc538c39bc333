"""Read a Parquet table. A column of equally long lists, such as embeddings, is many columns."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from numahac.cli.reading.dataset import Dataset, Note, Request, listed, quoted
from numahac.cli.reading.roles import interpret
from numahac.cli.reading.table import make_table

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def read_parquet(path: Path, request: Request) -> Dataset:
    path.stat()  # Arrow's error for a missing file gives no cause
    stored = pyarrow.parquet.read_table(path)
    stored = stored.slice(0, max(0, len(stored) - (request.skip_footer or 0)))
    index = (stored.schema.pandas_metadata or {}).get("index_columns", [])
    columns: list[tuple[str, pa.ChunkedArray]] = []
    unread = []
    named = zip(stored.column_names, stored.columns, strict=True)
    for name, cells in sorted(named, key=lambda column: column[0] not in index):
        if isinstance(cells.type, _LISTS) and _is_number(cells.type.value_type):
            columns += _spread(name, cells)
        elif _is_number(cells.type):
            columns.append((name, cells))
        else:
            try:
                columns.append((name, cells.cast("string")))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
                unread.append(name)
    notes = [Note("format", "Parquet")]
    if unread:
        notes.append(Note("left out", f"{listed(unread)} (neither numbers nor text)"))
    # pandas' index labels the rows, as a first column with no name does in a CSV file.
    header = ["" if name in index[:1] else name for name, _ in columns]
    return interpret(make_table(header, [cells for _, cells in columns], request, notes), request)


def _is_number(kind: pa.DataType) -> bool:
    tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)
    return any(test(kind) for test in tests)


def _spread(name: str, lists: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    if (odd := lengths != lengths[:1]).any():
        raise ValueError(
            f"row {odd.argmax() + 1}, column {quoted(name)}, has {lengths[odd.argmax()]} values, "
            f"but row 1 has {lengths[0]}"
        )
    for j in range(lengths.max(initial=0)):
        yield f"{name}[{j}]", pc.list_element(lists, j)
