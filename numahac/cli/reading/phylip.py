"""Read PHYLIP distance matrices: a count, then a name and its distances for each point."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from numahac.arrays import Doubles
from numahac.cli.reading.dataset import Dataset, Note, Request, counted, numbered
from numahac.cli.reading.notation import is_quantity

_STRICT_NAME = 10

# For each shape, the columns that row i of n holds.
_SHAPES: dict[str, Callable[[int, int], range]] = {
    "square": lambda i, n: range(n),
    "lower triangle": lambda i, n: range(i),
    "lower triangle and diagonal": lambda i, n: range(i + 1),
    "upper triangle": lambda i, n: range(i + 1, n),
}
_NAME_ENDS: tuple[Callable[[str], int], ...] = (
    lambda record: record.index(word := record.split(maxsplit=1)[0]) + len(word),
    lambda record: len(record.partition("\t")[0]),
    lambda record: _STRICT_NAME,
)


def is_phylip(head: Sequence[str]) -> bool:
    """Tell whether a lone count stands over lines that are more than a column of numbers."""
    count, *records = [line.strip() for line in head if line.strip()][:3] or [""]
    return count.isdecimal() and any(len(record.split()) > 1 for record in records)


def read_phylip(stream: Iterable[str], request: Request, encoding: str) -> Dataset:
    if request.picks_columns:
        raise ValueError("a PHYLIP matrix has no columns to choose from")
    (_, first), *lines = [(n, line.rstrip()) for n, line in enumerate(stream, 1) if line.strip()]
    count = int(first)
    records = lines if len(lines) == count else _unwrap(lines)
    if len(records) != count:
        raise ValueError(
            f"as a PHYLIP matrix it promises {counted(count, 'row')} but has {len(records):,}; "
            "if its first line is a title, pass --skip-rows 1"
        )
    shape, name_end = _find_shape(records)
    values = np.zeros((count, count))
    for i, (line, record) in enumerate(records):
        held = _SHAPES[shape](i, count)
        columns = slice(held.start, held.stop)
        values[i, columns] = _distances(line, record[name_end(record) :])
        if shape != "square":
            values[columns, i] = values[i, columns]
    names = [record[: name_end(record)].strip() for _, record in records]
    features = numbered(count) if request.distances is False else None
    return Dataset(values, names, features, [Note("format", f"PHYLIP {shape}, in {encoding}")])


def _unwrap(lines: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    """Join each row's lines: one that starts with a space and a number goes on from the last."""
    records: list[tuple[int, list[str]]] = []
    for number, line in lines:
        if records and line[0].isspace() and is_quantity(line.split(maxsplit=1)[0]):
            records[-1][1].append(line)
        else:
            records.append((number, [line]))
    return [(number, "".join(parts)) for number, parts in records]


def _find_shape(records: Sequence[tuple[int, str]]) -> tuple[str, Callable[[str], int]]:
    """Return the shape and the end of names that give every row the right number of values."""
    misfits = []
    for name_end in _NAME_ENDS:
        ends = [record[name_end(record) :] for _, record in records]
        lengths = [len(end.split()) for end in ends]
        for shape, held in _SHAPES.items():
            wanted = [len(held(i, len(records))) for i in range(len(records))]
            wrong = [i for i, length in enumerate(lengths) if length != wanted[i]]
            if wrong:
                error = sum(abs(lengths[i] - wanted[i]) for i in wrong)
                misfits.append((error, wrong[0], lengths[wrong[0]], wanted[wrong[0]]))
            # Names such as "Sample 1" make a bare triangle look as if it had a diagonal.
            elif "diagonal" not in shape or not ends[0].strip("-0. \t"):
                return shape, name_end
    _, row, found, expected = min(misfits, key=lambda misfit: misfit[0])
    raise ValueError(f"line {records[row][0]} has {counted(found, 'distance')}, not {expected}")


def _distances(line: int, text: str) -> Doubles:
    try:
        return np.array(text.split(), np.float64)
    except ValueError as fault:
        raise ValueError(f"the row from line {line}: {fault}") from None
