"""Decide which columns of a table are features, which one names the rows, and which are neither."""

import re
from collections.abc import Sequence

import numpy as np

from numahac.cli.reading.dataset import (
    ROW_NUMBERS,
    Dataset,
    Note,
    Request,
    listed,
    numbered,
    quoted,
)
from numahac.cli.reading.matrices import find_distances
from numahac.cli.reading.table import Column, Table, refuse_bad_cells, stack

_SHORTEST_SUM = 4
_SHORTEST_RISE = 10
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|code|zip)|id[\W_].*|index|idx|row|no\.?|nr\.?|#|unnamed: \d+)"
    r"|.*[a-z]I[Dd]|id[A-Z].*"
)
_DATE = re.compile(r"\d+([-/.])\d+\1\d+")
_DATE_NAME = re.compile(r"(?i:(.*[\W_])?date([\W_].*)?)|.*[a-z]Date")
_DATE_NUMBERS = (18_264, 73_415), (1900_01_01, 2100_12_31)  # a spreadsheet's days, and digits
_CLASS_NAMES = ("class", "cluster", "label", "target")
_SUMMARY = re.compile(r"(?i)(grand )?totals?:?|sum|mean|average")

_EMPTY, _TEXT, _ROW_LABELS, _DATES = "empty", "text", "row labels", "dates"
_COUNTER, _ID, _CLASS = "counts the rows", "an ID", "class numbers"


def interpret(table: Table, request: Request) -> Dataset:
    namer = _select_one(table, request.name_column) if request.name_column else None
    excluded = _select(table, request.exclude or [], "--exclude")
    offered = _select(table, request.columns, "--columns") if request.columns else table.columns
    offered = [column for column in offered if column not in excluded and column is not namer]
    if request.distances is not False and (found := find_distances(table, offered, namer, request)):
        return found

    reasons = dict.fromkeys(table.columns, "not in --columns")
    reasons |= dict.fromkeys(excluded, "in --exclude")
    features = []
    for column in offered:
        if not request.columns and (reason := _why_no_feature(column, table)):
            reasons[column] = reason
        else:
            features.append(column)
            del reasons[column]
    namer = namer or _find_namer(table, [c for c in reasons if c not in excluded])
    if not features:
        found_instead = "; ".join(_group(reasons))
        raise ValueError(f"no column is a feature: {found_instead}; see --columns and --delimiter")
    values = stack(features)
    if request.skip_footer is None:
        _refuse_summary(table, features)
    refuse_bad_cells(table, features, values)

    if namer:
        names = [name or str(number) for number, name in enumerate(namer.texts(), 1)]
        reason = reasons.pop(namer, None)
        source = f"{namer} ({reason}, so no feature)" if reason in (_COUNTER, _ID) else str(namer)
    else:
        names, source = numbered(table.rows), ROW_NUMBERS
    labels = [column.label for column in features]
    notes = [*table.notes, Note("names", source), Note("used", listed(labels))]
    notes += [Note("left out", group) for group in _group(reasons)]
    return Dataset(values, names, labels, notes)


def is_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


def _why_no_feature(column: Column, table: Table) -> str | None:
    if column.is_empty:
        return _EMPTY
    if _is_unnamed_margin(column, table):
        return _ROW_LABELS
    if not column.is_numeric:
        return _TEXT
    is_named_id = is_id_name(column.name)
    is_first = column is table.columns[0]
    if column.is_counter:
        return _COUNTER
    if _holds_dates(column):
        return _DATES
    is_named_class = column.name.lower() in _CLASS_NAMES
    if not (is_named_id or is_named_class or is_first) or _has_fractions(column):
        return None
    if is_named_id or is_named_class:
        return _ID if is_named_id else _CLASS
    if _may_be_id(column):
        raise ValueError(
            f"{column} may be an ID or a feature: for an ID, pass --name-column "
            f"{quoted(column.label)}; for a feature, list the features, as in "
            f"--columns {column.position}-{table.columns[-1].position}"
        )
    return None


def _has_fractions(column: Column) -> bool:
    return bool((np.floor(column.numbers) < column.numbers).any())


def _holds_dates(column: Column) -> bool:
    """Tell whether its numbers are dates that have lost their format, as 45306 or 20240115."""
    return bool(_DATE_NAME.fullmatch(column.name)) and any(
        not ((column.numbers < first) | (column.numbers > last)).any()
        for first, last in _DATE_NUMBERS
    )


def _may_be_id(column: Column) -> bool:
    """Tell whether whole numbers are distinct, and named, ordered or padded as IDs are."""
    numbers = column.numbers
    if not np.isfinite(numbers).all() or len(np.unique(numbers)) < len(numbers):
        return False
    is_padded = any(re.match(r"0\d+$", cell) for cell in column.texts(0, 1000))
    is_orderly = (np.diff(numbers) > 0).all() or np.ptp(numbers) == len(numbers) - 1
    is_named = column.name.lower().endswith(("id", "number", " no", "_no", "key"))
    return is_padded or is_named or (len(numbers) >= _SHORTEST_RISE and bool(is_orderly))


def _is_unnamed_margin(column: Column, table: Table) -> bool:
    return table.has_header and not column.name and column is table.columns[0]


def _find_namer(table: Table, columns: Sequence[Column]) -> Column | None:
    """Return the first column that tells the rows apart. Dates and bare row numbers come last."""
    last_resort = None
    for column in columns:
        if column.is_counter and not column.name:
            last_resort = last_resort or column
        elif _is_unnamed_margin(column, table):
            return column
        elif column.is_counter or not column.is_numeric or is_id_name(column.name):
            least_distinct = table.rows * (0.5 if column is table.columns[0] else 0.9)
            if column.is_empty or len(column.cells.unique()) <= least_distinct:
                continue
            if not _DATE.match(column.texts(0, 1)[0]):
                return column
            last_resort = last_resort or column
    return last_resort


def _refuse_summary(table: Table, features: Sequence[Column]) -> None:
    last = table.rows - 1
    is_named = any(
        _SUMMARY.fullmatch(cell) and cell not in column.texts(0, last)  # else it is a category
        for column in table.columns[:3]
        for cell in column.texts(last)
    )
    sums = (np.isclose(c.numbers[:-1].sum(), c.numbers[-1], atol=0) for c in features)
    if is_named or (last >= _SHORTEST_SUM and len(features) > 1 and all(sums)):
        raise ValueError(
            f"{table.place(last)} looks like a summary of the rows above it; "
            "pass --skip-footer 1 to leave it out, or --skip-footer 0 to cluster it"
        )


def _group(reasons: dict[Column, str]) -> list[str]:
    return [
        f"{listed(column.label for column in reasons if reasons[column] == reason)} ({reason})"
        for reason in dict.fromkeys(reasons.values())
    ]


def _select_one(table: Table, term: str) -> Column:
    found = _select(table, [term], "--name-column")
    if len(found) > 1:
        raise ValueError(f"--name-column {quoted(term)} fits several columns; give a position")
    return found[0]


def _select(table: Table, terms: Sequence[str], flag: str) -> list[Column]:
    """Find columns by name, or else by position or range of positions. Commas may join terms."""
    chosen = []
    for term in terms:
        for part in [term] if _match(table, term) else term.split(","):
            if not (found := _match(table, part.strip())):
                known = listed(column.label for column in table.columns)
                raise ValueError(f"{flag}: no column is called {quoted(part)}; there are {known}")
            chosen += found
    return list(dict.fromkeys(chosen))


def _match(table: Table, term: str) -> list[Column]:
    if named := [c for c in table.columns if c.name == term or c.name.startswith(f"{term}[")]:
        return named
    if span := re.fullmatch(r"([0-9]+)(?:-([0-9]+))?", term):
        first, last = int(span[1]), int(span[2] or span[1])
        if last <= table.columns[-1].position:
            return [column for column in table.columns if first <= column.position <= last]
    return []
