"""Cluster the rows of a file, and write labels, a tree or a picture."""

import argparse
import codecs
import math
from collections.abc import Callable
from pathlib import Path

from numahac.options import ENGINES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="CSV, TSV or PHYLIP (also .gz, or - for standard input), Parquet, xlsx, .npy or .npz",
    )
    _add_clustering(parser)
    _add_outputs(parser)
    _add_contents(parser)
    _add_form(parser)
    _add_resources(parser)


def run(options: argparse.Namespace) -> int:
    from numahac.cli.clustering import cluster_file  # other commands need not wait for numba

    cluster_file(options)
    return 0


def _add_clustering(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("clustering")
    group.add_argument(
        "--method",
        help="ward (the default; average if the metric is not Euclidean), "
        "single, complete, average, weighted, centroid or median",
    )
    group.add_argument("--metric", help="euclidean (the default), cosine or any other of SciPy's")
    cut = group.add_mutually_exclusive_group()
    cut.add_argument("--clusters", type=_at_least(1), metavar="K", help="cut into K clusters")
    cut.add_argument("--height", type=_height, metavar="H", help="keep merges up to height H")
    group.add_argument("--standardize", action="store_true", help="scale features to variance 1")


def _add_outputs(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "outputs", "With a cut and none of these, labels go to standard output, as with --labels -"
    )
    group.add_argument("--labels", type=Path, metavar="OUT.csv", help="each row's name and cluster")
    group.add_argument("--linkage", type=Path, metavar="OUT.npy|csv", help="SciPy's linkage matrix")
    group.add_argument("--newick", type=Path, metavar="OUT", help="the tree, with the rows' names")
    group.add_argument("--plot", type=Path, metavar="OUT.png|svg|pdf", help="the dendrogram")


def _add_contents(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "what the file holds", "C is a column's name, its position from 1, or a range such as 2-5."
    )
    for flag, purpose in ("--columns", "use just these features"), ("--exclude", "leave these out"):
        group.add_argument(flag, nargs="+", action="extend", metavar="C", help=purpose)
    group.add_argument("--name-column", metavar="C", help="take the rows' names from here")
    group.add_argument("--transpose", action="store_true", help="cluster the columns instead")
    group.add_argument("--distances", action="store_true", help="it is a distance matrix")
    group.add_argument("--sheet", "--key", metavar="NAME", help="a workbook's sheet, or .npz array")


def _add_form(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how the file is written", "By default these are found.")
    group.add_argument("--delimiter", type=_delimiter, help="one character, or tab or space")
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="a point or a comma")
    group.add_argument("--encoding", type=_encoding, help="such as utf-8 or cp1252")
    for flag, purpose in (
        ("--skip-rows", "lines above the table"),
        ("--header-rows", "rows of header, of which the first names the columns; 0 for none"),
        ("--skip-footer", "rows below the table"),
    ):
        group.add_argument(flag, type=_at_least(0), metavar="N", help=purpose)


def _add_resources(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how it runs")
    group.add_argument("--engine", choices=ENGINES)
    team = group.add_mutually_exclusive_group()
    team.add_argument("--workers", type=_at_least(1), metavar="N", help="pin this many processes")
    team.add_argument("--topology", type=Path, metavar="FILE", help="use this JSON layout")
    team.add_argument("--scheduler", type=_address, metavar="ADDRESS", help="use this Dask cluster")
    group.add_argument("--memory-limit", metavar="SIZE", help="for clustering, such as 2GB")


def _at_least(least: int) -> Callable[[str], int]:
    def convert(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up")
        return int(text)

    return convert


def _height(text: str) -> float:
    try:
        height = float(text)
    except ValueError:
        height = math.nan
    if not 0 <= height < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 0 up")
    return height


def _address(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal()):
        raise argparse.ArgumentTypeError(f"{text!r} is no address such as tcp://HOST:8786")
    return text


def _delimiter(text: str) -> str:
    delimiter = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise argparse.ArgumentTypeError(f"{text!r} is not one ASCII character, tab or space")
    return delimiter


def _encoding(text: str) -> str:
    try:
        "a".encode(text)  # unlike a look-up, this also refuses codecs that are not for text
    except LookupError:
        raise argparse.ArgumentTypeError(f"{text!r} is no known encoding") from None
    return codecs.lookup(text).name
