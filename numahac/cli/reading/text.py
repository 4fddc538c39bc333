"""Read delimited text: chardet names the encoding, CleverCSV the dialect, and Arrow parses."""

import codecs
import csv
import io
import mmap
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import chardet
import clevercsv
import pyarrow as pa
import pyarrow.csv

from numahac.cli.reading import phylip
from numahac.cli.reading.dataset import Dataset, Note, Request
from numahac.cli.reading.layout import HEAD_ROWS, Layout, Row, filled_rows, find_layout
from numahac.cli.reading.notation import find_mark
from numahac.cli.reading.roles import interpret, is_id_name
from numahac.cli.reading.table import data_rows, find_line, gather, make_table, without_blank_rows

_DELIMITERS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
_ENCODING_BYTES = 1 << 24
_HEAD_CHARACTERS = 1 << 21
_DIALECT_LINES = 30
_DIALECT_CHARACTERS = 10_000
_BLOCK_BYTES = 1 << 24
_DIGITS = re.compile(r" *-?(0|[1-9][0-9]*)([.,][0-9]+)?([eE][-+]?[0-9]+)? *")


class _Text(NamedTuple):
    content: bytes | mmap.mmap
    encoding: str

    def open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(pa.BufferReader(self.content), self.encoding, newline="")


class _Dialect(NamedTuple):
    delimiter: str
    quote: str
    escape: str | None
    is_padded: bool  # by spaces that must go before a field can be recognised

    def split(self, lines: Iterable[str]) -> Iterator[Row]:
        if self.delimiter == " ":
            lines = (line.strip() + "\n" for line in lines)
        reader = csv.reader(
            lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=self.is_padded,
        )
        try:
            yield from (Row(reader.line_num, cells) for cells in reader)
        except csv.Error as fault:
            raise ValueError(f"line {reader.line_num}: {fault}; is a quote left open?") from None


def read_text(content: bytes | mmap.mmap, request: Request) -> Dataset:
    text = _Text(content, request.encoding or _detect_encoding(content))
    head = text.open().readlines(_HEAD_CHARACTERS)[: HEAD_ROWS + (request.skip_rows or 0)]
    encoding = text.encoding + ("" if request.encoding else " (--encoding overrides)")
    if request.skip_rows is None and phylip.is_phylip(head):
        return phylip.read_phylip(text.open(), request, encoding)
    dialect = _detect_dialect(head[request.skip_rows :], request.delimiter)
    layout = find_layout(dialect.split(head), request)
    rows = data_rows(dialect.split(text.open()), layout, request.skip_footer or 0)
    first_rows = [row.cells for row in filled_rows(dialect.split(head), layout.above)]
    if not request.decimal:
        likely = None if dialect.delimiter == ";" else "."
        mark = find_mark((cell.strip() for cells in first_rows for cell in cells), likely)
        request = request._replace(decimal=mark)
    if dialect.is_padded or request.skip_footer or not first_rows:  # Arrow allows none of these
        cells = gather(rows, layout.width)
    else:
        try:
            cells = _parse(text, dialect, layout, request, first_rows[0])
        except pa.ArrowInvalid:
            deque(rows, maxlen=0)  # Arrow's threads do not know the line; this raises with it
            raise
    if not request.delimiter and _may_be_one_column(dialect, layout, head):
        raise ValueError(
            "its commas may be decimal marks or separators; "
            "pass --delimiter ';' for the first, or --delimiter , for the second"
        )
    separators = _DELIMITERS.get(dialect.delimiter, repr(dialect.delimiter))
    table = make_table(
        layout.header,
        cells,
        request,
        [Note("format", f"text with {separators}, in {encoding}"), *layout.notes],
        lambda row: find_line(dialect.split(text.open()), layout, row),
    )
    return interpret(table, request)


def _detect_encoding(content: bytes | mmap.mmap) -> str:
    found = chardet.detect(
        content[: _ENCODING_BYTES + 1],
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=_ENCODING_BYTES,
    )
    if not found["encoding"]:
        raise ValueError(
            f"it holds {found['mime_type']}, not text; "
            "other formats must be named .gz, .parquet, .xlsx, .npy or .npz"
        )
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]


def _detect_dialect(head: list[str], delimiter: str | None) -> _Dialect:
    """Judge by the last lines of the head, which lie below any title and the header."""
    lines = [line.strip("\r\n ").replace("\0", "") for line in head if line.strip()]
    count = min(_DIALECT_LINES, 2 + _DIALECT_CHARACTERS // max(map(len, [" ", *lines])))
    sample = "\n".join((lines[1:] if len(lines) > 2 else lines)[-count:])
    found = clevercsv.Detector().detect(sample, [delimiter] if delimiter else _DELIMITERS)
    if found is None and not delimiter:
        raise ValueError("its separator is unclear; name it with --delimiter")
    delimiter = delimiter or (found and found.delimiter) or ","
    quote = "'" if found and found.quotechar == "'" else '"'
    escape = "\\" if found and found.escapechar == "\\" else None
    is_padded = delimiter == " " or any(f"{delimiter} {quote}" in line for line in head)
    return _Dialect(delimiter, quote, escape, is_padded)


def _may_be_one_column(dialect: _Dialect, layout: Layout, head: list[str]) -> bool:
    """Tell whether one name stands over lines such as 1,5, which R's row names also give."""
    if dialect.delimiter != "," or layout.width != 2 or not layout.header or layout.header[0]:
        return False
    return "," not in head[layout.above - 1] and head[-1].lstrip("-")[0].isdecimal()


def _may_hold_names(layout: Layout, request: Request, first_row: list[str]) -> Iterator[int]:
    """Yield the columns that must stay text, lest a name such as 007 become a number."""
    header = layout.header or [""] * layout.width
    leading = next(j for j, cell in enumerate(first_row) if cell.strip())
    for j, (name, cell) in enumerate(zip(header, first_row, strict=False)):
        is_chosen = request.name_column in (name, str(j + 1))
        if j <= leading or is_chosen or is_id_name(name) or not _DIGITS.fullmatch(cell):
            yield j


def _parse(
    text: _Text, dialect: _Dialect, layout: Layout, request: Request, first_row: list[str]
) -> list[pa.ChunkedArray]:
    """Return columns of numbers where every cell is a plain one, and else of text."""
    names = list(map(str, range(layout.width)))
    is_native = codecs.lookup(text.encoding).name in ("utf-8", "utf-8-sig")
    padding = f"{dialect.delimiter}{dialect.quote}"
    table = pyarrow.csv.read_csv(
        pa.BufferReader(text.content),
        pyarrow.csv.ReadOptions(
            column_names=names,
            skip_rows=layout.above,
            encoding="utf8" if is_native else text.encoding,
            block_size=_BLOCK_BYTES,
        ),
        pyarrow.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote,
            escape_char=dialect.escape or False,
            newlines_in_values=text.content.find(dialect.quote.encode()) >= 0,
            invalid_row_handler=lambda row: "error" if row.text.strip(f" \t{padding}") else "skip",
        ),
        pyarrow.csv.ConvertOptions(
            column_types={str(j): pa.string() for j in _may_hold_names(layout, request, first_row)},
            null_values=[""],
            decimal_point=request.decimal or ".",
        ),
    )
    return without_blank_rows(table).columns
