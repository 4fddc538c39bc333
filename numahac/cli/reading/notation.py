"""Numbers as people write them. Each pattern means the same to Python and to Arrow."""

import re
from collections.abc import Iterable
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from numahac.cli.reading.dataset import quoted

MISSING = frozenset(
    {"", "-", "--", ".", "?", "na", "n/a", "nan", "nd", "n.d.", "null", "none", "missing", "#n/a"}
)
MARK_CELLS = 20_000  # enough to find the decimal mark
TRUTHS = {"false": "0", "true": "1"}

_MINUS = "\u2212"
_SPACERS = " '\u00a0\u2019\u202f"
_GROUPERS = {".": f"[,{_SPACERS}]", ",": f"[.{_SPACERS}]", None: f"[{_SPACERS}]"}


def _pattern(known_mark: str | None) -> str:
    mark = known_mark or "."
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{_GROUPERS[known_mark]}[0-9]{{3}})+)"
    return f"[-+{_MINUS}]?(?:{whole}(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][-+]?[0-9]+)?"


_WITH_POINT, _WITH_COMMA = re.compile(_pattern(".")), re.compile(_pattern(","))
_EITHER = f"(?:{_WITH_POINT.pattern}|{_WITH_COMMA.pattern})"
# A number that may have a currency, a unit, a bound or an accountant's sign.
_QUANTITY = re.compile(
    f"[-(<>≤≥~]? ?[$€£¥]? ?{_EITHER}(?: ?[%€°]| [a-zA-Zµ°/²]{{1,5}})?[-)]?|[-+]?(?i:inf(?:inity)?)"
)


def is_quantity(cell: str) -> bool:
    """Tell whether a cell is meant as a number, even if it cannot be read as one."""
    return bool(_QUANTITY.fullmatch(cell)) or cell.lower() in TRUTHS


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING and not is_quantity(cell)


def find_mark(cells: Iterable[str], likely: str | None = ".") -> str | None:
    """Return the decimal mark that most cells prove, or None if none does.

    A cell such as 1.234 or 1,234 proves nothing: it passes only if its mark is the `likely` one.
    """
    points = commas = 0
    doubtful = None
    for cell in islice(cells, MARK_CELLS):
        point, comma = bool(_WITH_POINT.fullmatch(cell)), bool(_WITH_COMMA.fullmatch(cell))
        points += point and not comma
        commas += comma and not point
        if point and comma and not set(cell).isdisjoint({".", ","} - {likely}):
            doubtful = doubtful or cell
    if points or commas:
        return "," if commas > points else "."
    if doubtful:
        raise ValueError(
            f"{quoted(doubtful)} may have decimals or thousands; "
            "name the decimal mark with --decimal . or --decimal ,"
        )
    return None


def parse(cells: pa.ChunkedArray, mark: str | None) -> pa.ChunkedArray:
    """Convert text to float64, with null for what is no number."""
    if mark != "," or not pc.any(pc.match_substring(cells, ".")).as_py():
        try:
            return (pc.replace_substring(cells, ",", ".") if mark == "," else cells).cast("float64")
        except pa.ArrowInvalid:
            pass  # some cell is more than digits, so each must be looked at
    cells = pc.utf8_lower(pc.utf8_trim_whitespace(cells))
    for truth, digit in TRUTHS.items():
        cells = pc.if_else(pc.equal(cells, truth), digit, cells)
    cells = pc.if_else(pc.match_substring_regex(cells, f"^{_pattern(mark)}$"), cells, None)
    cells = pc.replace_substring_regex(cells, _GROUPERS[mark], "")
    return pc.replace_substring(pc.replace_substring(cells, ",", "."), _MINUS, "-").cast("float64")
