"""Read one sheet of an Excel workbook."""

import datetime
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl

from numahac.cli.reading.dataset import Dataset, Note, Request, listed, quoted
from numahac.cli.reading.layout import HEAD_ROWS, Row, find_layout
from numahac.cli.reading.notation import is_quantity
from numahac.cli.reading.roles import interpret
from numahac.cli.reading.table import data_rows, find_line, gather, make_table


def read_workbook(path: Path, request: Request) -> Dataset:
    # openpyxl warns of styles and extensions that it would lose on saving.
    with warnings.catch_warnings(action="ignore"):
        try:
            with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
                sheets = {sheet.title: sheet for sheet in book.worksheets}
                title = _choose_sheet(sheets, request.sheet)
                ragged = list(_rows(sheets.pop(title)))
        except (KeyError, SyntaxError) as fault:  # a part is missing, or is not XML
            raise ValueError(f"it is not a whole Excel workbook: {fault}") from None
    width = max((len(row.cells) for row in ragged), default=0)
    rows = [Row(line, cells + [""] * (width - len(cells))) for line, cells in ragged]
    layout = find_layout(rows[: HEAD_ROWS + (request.skip_rows or 0)], request)
    others = f"; --sheet chooses from {listed(sheets)}" if sheets else ""
    table = make_table(
        layout.header,
        gather(data_rows(rows, layout, request.skip_footer or 0), width),
        request,
        [Note("format", f"Excel, sheet {quoted(title)}{others}"), *layout.notes],
        lambda row: find_line(rows, layout, row),
    )
    return interpret(table, request)


def _choose_sheet(sheets: dict[str, Any], title: str | None) -> str:
    """Return the sheet asked for, or else the first visible one that is more than a cover."""
    if title is not None:
        if title not in sheets:
            raise ValueError(f"no sheet is called {quoted(title)}; there are {listed(sheets)}")
        return title

    def promise(title: str) -> tuple[bool, int]:
        head = islice(_rows(sheets[title]), HEAD_ROWS)
        numeric_rows = sum(any(map(is_quantity, row.cells)) for row in head)
        return sheets[title].sheet_state == "visible", min(numeric_rows, 5)

    return max(sheets, key=promise)


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record wrong ones
    for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
        yield Row(line, list(map(_as_text, values)))


def _as_text(value: object) -> str:
    if isinstance(value, datetime.datetime):
        return str(value).removesuffix(" 00:00:00")
    return "" if value is None else str(value)
