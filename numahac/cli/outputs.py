"""The files that `numahac cluster` can write."""

import argparse
import csv
import importlib
import io
import re
import sys
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import numahac
from numahac.arrays import Doubles, Longs
from numahac.cli.destinations import check_destinations, write_all
from numahac.cli.reading.formats import STANDARD_STREAM
from numahac.tree.newick import newick_labels

_SUFFIXES = {"linkage": (".npy", ".csv"), "plot": (".png", ".svg", ".pdf")}
_NOT_TEXT = (".xlsx", ".parquet", ".npy", ".npz", ".gz")
_MOST_NAMED, _COLLAPSED = 150, 60  # leaves in a picture
_FORMULA = re.compile(r"(?![-+][0-9.]*\Z)[-=+@\t\r]")  # what a spreadsheet would run


class Outcome(NamedTuple):
    Z: Doubles
    names: Sequence[str]
    labels: Longs | None
    cut: Mapping[str, Any]


def check_outputs(options: argparse.Namespace, has_cut: bool) -> dict[str, Path]:
    """Return the path of each output wanted, once it is known that all can be written."""
    wanted = {kind: getattr(options, kind) for kind in _RENDERERS if getattr(options, kind)}
    if "labels" in wanted and not has_cut:
        raise ValueError("--labels needs a cut: give --clusters K or --height H")
    for kind, path in wanted.items():
        suffix = _suffix(path)
        if kind in _SUFFIXES and suffix not in _SUFFIXES[kind]:
            raise ValueError(f"--{kind} must end in {' or '.join(_SUFFIXES[kind])}, unlike {path}")
        if kind not in _SUFFIXES and suffix in _NOT_TEXT:
            raise ValueError(f"--{kind} writes plain text, so its name cannot end in {suffix}")
    check_destinations(list(wanted.values()), list(filter(None, [options.file, options.topology])))
    if "plot" in wanted:
        importlib.import_module("numahac.plot")  # to miss matplotlib now, not after the run
    return wanted or ({"labels": STANDARD_STREAM} if has_cut else {})


def check_names(wanted: Mapping[str, Path], names: Sequence[str]) -> None:
    """Refuse, before the run, a name that an output cannot hold."""
    if "newick" in wanted:
        newick_labels(list(names))


def write_outputs(wanted: Mapping[str, Path], outcome: Outcome) -> None:
    contents = {}
    for kind, path in wanted.items():
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            contents[path] = _RENDERERS[kind](outcome, _suffix(path))
        if caught:  # a font gives one for every character that it lacks
            print(f"numahac: --{kind}: {caught[0].message}", file=sys.stderr)
    write_all(contents)
    if files := [str(path) for path in wanted.values() if path != STANDARD_STREAM]:
        print(f"Wrote {', '.join(files)}", file=sys.stderr)


def _suffix(path: Path) -> str:
    return ".csv" if path == STANDARD_STREAM else path.suffix.lower()


def _delimited(
    header: Sequence[str], rows: Iterable[Iterable[object]], suffix: str, quote_all: bool = False
) -> bytes:
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter="\t" if suffix == ".tsv" else ",",
        lineterminator="\n",
        quoting=csv.QUOTE_NONNUMERIC if quote_all else csv.QUOTE_MINIMAL,
    )
    writer.writerow(header)
    writer.writerows(rows)
    return text.getvalue().encode()


def _labels(outcome: Outcome, suffix: str) -> bytes:
    assert outcome.labels is not None
    names = (f"'{name}" if _FORMULA.match(name) else name for name in outcome.names)
    rows = zip(names, outcome.labels.tolist(), strict=True)
    has_return = any("\r" in name for name in outcome.names)  # Python 3.11 would leave it bare
    return _delimited(("name", "cluster"), rows, suffix, quote_all=has_return)


def _linkage(outcome: Outcome, suffix: str) -> bytes:
    if suffix == ".csv":
        merges = ((int(a), int(b), height, int(size)) for a, b, height, size in outcome.Z.tolist())
        return _delimited(("left", "right", "height", "size"), merges, suffix)
    content = io.BytesIO()
    np.save(content, outcome.Z)
    return content.getvalue()


def _newick(outcome: Outcome, suffix: str) -> bytes:
    return f"{numahac.to_newick(outcome.Z, outcome.names)}\n".encode()


def _plot(outcome: Outcome, suffix: str) -> bytes:
    from matplotlib.figure import Figure

    leaves = len(outcome.names) if len(outcome.names) <= _MOST_NAMED else _COLLAPSED
    figure = Figure(figsize=(max(6, 1 + leaves / 6), 6), layout="constrained")
    content = io.BytesIO()
    numahac.plot_dendrogram(
        outcome.Z, outcome.names, ax=figure.subplots(), max_leaves=max(2, leaves), **outcome.cut
    )
    figure.savefig(content, format=suffix[1:], dpi=150)
    return content.getvalue()


_RENDERERS: dict[str, Callable[[Outcome, str], bytes]] = {
    "labels": _labels,
    "linkage": _linkage,
    "newick": _newick,
    "plot": _plot,
}
