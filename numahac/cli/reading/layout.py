"""Find the header and the first row of data among the first rows of a file.

No row that could be data is passed over: in doubt it stays, and its bad cells are named later.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from numahac.cli.reading.dataset import Note, Request, counted, quoted
from numahac.cli.reading.notation import is_quantity, is_word

HEAD_ROWS = 200

_SAMPLE_ROWS = 30
_SAMPLE_COLUMNS = 200
_YEARS = range(1800, 2101)
_LONG_RUN = 6  # so many numbers rise by chance in one row of 720
_PLAIN = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")


class Row(NamedTuple):
    line: int  # the last one that it takes, from 1
    cells: list[str]


class Layout(NamedTuple):
    header: list[str] | None
    width: int
    above: int  # lines before the data
    notes: list[Note]


def filled_rows(rows: Iterable[Row], after: int = 0) -> Iterator[Row]:
    return (row for row in rows if row.line > after and any(map(str.strip, row.cells)))


def find_layout(first_rows: Iterable[Row], request: Request) -> Layout:
    rows = [
        Row(line, [cell.strip() for cell in cells])
        for line, cells in filled_rows(first_rows, request.skip_rows or 0)
    ]
    if not rows:
        raise ValueError("it has no rows")
    later = rows[len(rows) // 2 :]
    widths = Counter(len(row.cells) for row in later)
    width = max(widths, key=lambda width: (widths[width], width))
    body = [row.cells for row in later if len(row.cells) == width][:_SAMPLE_ROWS]
    numeric = [j for j in range(min(width, _SAMPLE_COLUMNS)) if _is_numeric(body, j)]
    has_margin = not any(cells[-1] for cells in body)
    fitted = [_fit(row.cells, width, has_margin) for row in rows]

    top = 0 if request.skip_rows is not None else _find_top(fitted, numeric, width)
    header_rows = request.header_rows
    if header_rows is None:
        below = [cells for cells in fitted[top + 1 :][:_SAMPLE_ROWS] if len(cells) == width]
        header_rows = int(_is_header(Row(rows[top].line, fitted[top]), below, numeric))
    notes = []
    if top:
        title = quoted(" ".join(rows[0].cells).strip())
        notes.append(Note("skipped", f"all above line {rows[top].line}, from {title}"))
    if not header_rows:
        above = rows[top - 1].line if top else request.skip_rows or 0
        return Layout(None, width, above, [*notes, Note("header", "none")])
    if len(fitted[top]) != width:
        raise wrong_width(rows[top], width)
    if any(is_quantity(fitted[top][j]) for j in numeric):
        doubt = "if its numbers are data, pass --header-rows 0"
        notes.append(Note("header", f"line {rows[top].line}; {doubt}"))
    return Layout(fitted[top], width, rows[: top + header_rows][-1].line, notes)


def wrong_width(row: Row, width: int) -> ValueError:
    return ValueError(
        f"line {row.line}, from {quoted(row.cells[0])}, has {counted(len(row.cells), 'field')} "
        f"where other rows have {width}; correct it, or see --skip-rows, --skip-footer "
        "and --delimiter"
    )


def _is_numeric(body: Sequence[list[str]], column: int) -> bool:
    quantities = sum(is_quantity(cells[column]) for cells in body)
    return quantities >= max(1, sum(is_word(cells[column]) for cells in body))


def _fit(cells: list[str], width: int, has_margin: bool) -> list[str]:
    """Line a row up with the columns as if it were the header."""
    if cells[0] == "#" and len(cells) == width + 1:  # NumPy's savetxt
        cells = cells[1:]
    cells = [cells[0].removeprefix("# "), *cells[1:]]
    if len(cells) == width - 1:  # R gives the column of row names no field
        return [*cells, ""] if has_margin else ["", *cells]
    return cells if any(cells[width:]) else cells[:width]


def _find_top(rows: Sequence[list[str]], numeric: Sequence[int], width: int) -> int:
    """Return the first row of the table: its header, or else its first data."""
    measures = []  # each row's cells in the numeric columns, down to the first row of numbers
    for cells in rows:
        padded = cells + [""] * (width - len(cells))
        measures.append([padded[j] for j in numeric if j or padded[j]])  # a corner may be blank
        if _mostly(is_quantity, measures[-1]):
            break
    else:
        return 0
    above = range(len(measures) - 1)
    headers = [
        i
        for i in above
        if _mostly(bool, measures[i]) and (len(rows[i]) == width or rows[i][0] != "#")
    ]
    if headers:
        return max(headers, key=lambda i: (len(rows[i]) == width, sum(map(bool, rows[i]))))
    return next((i for i in above if any(map(is_quantity, measures[i]))), len(above))


def _mostly(test: Callable[[str], bool], cells: Sequence[str]) -> bool:
    return 2 * sum(map(test, cells)) > len(cells)


def _is_header(row: Row, below: Sequence[list[str]], numeric: Sequence[int]) -> bool:
    cells = row.cells
    present = [j for j in numeric if j < len(cells)]
    words = [cells[j] for j in present if is_word(cells[j])]
    numbered = [j for j in present if is_quantity(cells[j])]
    if not numeric or len(words) > len(numbered):
        return True
    if not numbered or not below:
        return False
    first_column = [other[0] for other in below]
    if len(below) > 1 and cells[1:][: len(below)] == first_column:  # labelled, or else symmetric
        return 0 not in numbered
    labels = [cells[j] for j in numbered]
    if not cells[0] and (0 not in numeric or _rising(first_column) or _rising(labels)):
        return True
    verdict = _are_labels(labels, [[other[j] for j in numbered] for other in below])
    if verdict or (words == cells[:1] and len(_rising(labels)) > 1):
        return True
    if words or verdict is None:
        correction = f"correct {quoted(words[0])}" if words else "pass --header-rows 0"
        raise ValueError(
            f"line {row.line} may be a header or data: for a header, pass --header-rows 1; "
            f"for data, {correction}"
        )
    return False


def _are_labels(cells: Sequence[str], below: Sequence[Sequence[str]]) -> bool | None:
    """Tell whether numbers name the columns, as years, times or positions do. None is doubt."""

    def stands_out(test: Callable[[Sequence[str]], object]) -> bool:
        return bool(test(cells)) and not any(map(test, below))

    if not _rising(cells):
        return False
    is_unlike = stands_out(_rising) if len(cells) >= _LONG_RUN else False
    is_unlike |= stands_out(_are_whole) and len(below) >= _LONG_RUN
    if stands_out(_are_years) or (is_unlike and _are_positions(cells)):
        return True
    return None if is_unlike or stands_out(_are_positions) else False


def _rising(cells: Sequence[str]) -> list[float]:
    """Return the cells' numbers if each is larger than the last."""
    if not all(map(_PLAIN.fullmatch, cells)):
        return []
    numbers = [float(cell.replace(",", ".")) for cell in cells]
    return numbers if all(a < b for a, b in pairwise(numbers)) else []


def _are_whole(cells: Sequence[str]) -> bool:
    return all(cell.removeprefix("-").isdecimal() for cell in cells)


def _are_years(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and _are_whole(cells) and all(int(cell) in _YEARS for cell in cells)


def _are_positions(cells: Sequence[str]) -> bool:
    counts = ([str(start + j) for j in range(len(cells))] for start in (0, 1))
    return len(cells) > 2 and list(cells) in counts
