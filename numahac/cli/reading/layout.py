"""Find the header and the first row of data among the first rows of a file.

No row that could be data is passed over: in doubt it stays, and its bad cells are named later.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from numahac.cli.reading.dataset import Note, Request, quoted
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

    top = 0 if request.skip_rows is not None else _find_top(fitted, numeric)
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
        f"line {row.line}, from {quoted(row.cells[0])}, has {len(row.cells)} fields where other "
        f"rows have {width}; correct it, or see --skip-rows, --skip-footer and --delimiter"
    )


def _is_numeric(body: Sequence[list[str]], column: int) -> bool:
    quantities = sum(is_quantity(cells[column]) for cells in body)
    return quantities >= max(1, sum(is_word(cells[column]) for cells in body))


def _fit(cells: list[str], width: int, has_margin: bool) -> list[str]:
    """Line a row up with the columns as if it were the header."""
    if cells[0] == "#" and len(cells) > width:  # NumPy's savetxt
        cells = cells[1:]
    cells = [cells[0].removeprefix("# "), *cells[1:]]
    if len(cells) == width - 1:  # R gives the column of row names no field
        return [*cells, ""] if has_margin else ["", *cells]
    return cells if any(cells[width:]) else cells[:width]


def _find_top(rows: Sequence[list[str]], numeric: Sequence[int]) -> int:
    """Return the first row of the table: its header, or else its first data."""
    if not numeric:
        return 0
    width = len(rows[-1])
    measures = []
    for cells in rows:
        measures.append([cells[j] for j in numeric if j < len(cells)])
        if 2 * sum(map(is_quantity, measures[-1])) > len(numeric):
            break
    above = range(len(measures) - 1)
    wide = [i for i in above if 2 * sum(map(bool, measures[i])) > len(numeric)]
    if wide:
        return max(wide, key=lambda i: (len(rows[i]) == width, sum(map(bool, rows[i]))))
    if any(is_word(cell) for cell in measures[-1]):
        return len(above)
    return next((i for i in above if any(map(is_quantity, measures[i]))), len(above))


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
    if cells[1:][: len(below)] == first_column:  # a matrix labelled with numbers
        return True
    has_corner = not cells[0] and all(first_column)
    if has_corner and (0 not in numeric or _rising(first_column)):
        return True
    labels = [cells[j] for j in numbered]
    values = [[other[j] for j in numbered] for other in below]
    run = _rising(labels)
    if run and (words or has_corner or (_are_years(labels) and not any(map(_are_years, values)))):
        return True
    is_odd_one_out = bool(run) and (
        (len(run) >= _LONG_RUN and not any(map(_rising, values)))
        or (len(values) >= 5 and _are_whole(labels) and not any(map(_are_whole, values)))
    )
    if is_odd_one_out and len(run) > 2 and run == list(range(len(run))):  # pandas' default
        return True
    if words or is_odd_one_out:
        correction = f"correct {quoted(words[0])}" if words else "pass --header-rows 0"
        raise ValueError(
            f"line {row.line} may be a header or data: for a header, pass --header-rows 1; "
            f"for data, {correction}"
        )
    return False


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
