"""Write a tree in Newick format. A node stands at half its height, as in a UPGMA tree."""

import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from numahac.arrays import Bytes, Longs
from numahac.jit import inlined, kernel
from numahac.tree.checked import check_names, check_tree
from numahac.tree.leaves import lay_out

_OPEN, _CLOSE, _COMMA, _LINE_BREAK = b"(),\n"

# A bare underscore stands for a blank, and the others mean something to NEXUS readers.
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]':;,_"{}=]|^$""")
_CANNOT_BE_BARE = re.compile(r"[\s()\[\]':;,]")
_ESCAPES_A_QUOTE = re.compile(r"(?<!\\)\\(\\\\)*('|$)")  # in the eyes of Biopython


class _Lines(NamedTuple):
    text: Bytes  # in UTF-8, between line breaks
    breaks: Longs


def _lines(text: str) -> _Lines:
    encoded = np.frombuffer(text.encode(errors="surrogatepass"), np.uint8)
    return _Lines(encoded, np.flatnonzero(encoded == _LINE_BREAK))


def _quoted(name: str) -> str:
    if "\n" in name or "\r" in name:
        raise ValueError(f"the name {name!r} holds a line break, which Newick cannot")
    if "\\" in name and _ESCAPES_A_QUOTE.search(name):
        if not _CANNOT_BE_BARE.search(name):
            return name
        raise ValueError(
            f"the name {name!r} has a backslash at its end or before an apostrophe, "
            "which Newick readers take in different ways"
        )
    return "'" + name.replace("'", "''") + "'"


def newick_labels(names: list[str]) -> list[str]:
    """Quote the names that need it, and refuse those that cannot be written."""
    needs_quotes = _NEEDS_QUOTES.search
    return [_quoted(name) if needs_quotes(name) else name for name in names]


def _encoded(names: list[str]) -> _Lines:
    lines = "\n".join(["", *newick_labels(names), ""])
    if "\n'''" in lines:
        name = next(name for name in names if name.startswith("'"))
        message = f"the name {name!r} is valid Newick, but Biopython drops its first apostrophe"
        warnings.warn(message, stacklevel=3)
    return _lines(lines)


@inlined
def _copy_line(lines: _Lines, number: int, text: Bytes, at: int) -> int:
    for place in range(lines.breaks[number] + 1, lines.breaks[number + 1]):
        text[at], at = lines.text[place], at + 1
    return at


@kernel
def _add_inner_widths(children: Longs, widths: Longs) -> None:
    for row in range(len(children)):
        inner = widths[children[row, 0]] + widths[children[row, 1]] + len("(,)")
        widths[len(children) + 1 + row] += inner


@kernel
def _write(
    children: Longs, labels: _Lines, endings: _Lines, widths: Longs, starts: Longs, text: Bytes
) -> None:
    """Go by rows: a walk in the order of the text would wait for memory at every step."""
    for node in range(len(widths) - 1, -1, -1):
        row, at = node - len(children) - 1, starts[node]
        if row >= 0:
            left, right = children[row, 0], children[row, 1]
            starts[left], starts[right] = at + 1, at + 2 + widths[left]
            text[at], text[starts[right] - 1] = _OPEN, _COMMA
            at = starts[right] + widths[right] + 1
            text[at - 1] = _CLOSE
        else:
            at = _copy_line(labels, node, text, at)
        _copy_line(endings, node, text, at)


def to_newick(Z: ArrayLike, names: Iterable[object] | None = None) -> str:
    """Return a tree as Newick text, in which the path between two leaves is their merge height.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix. An inversion gives a negative branch length.
    names : list of str, optional
        One for each point, quoted where needed. The default is the row numbers.

    Returns
    -------
    text : str
        One line, with the leaves in `leaf_order` and lengths to 15 digits.

    Raises
    ------
    ValueError
        If a name holds a line break, or a backslash that would come just before a quote.

    Examples
    --------
    >>> to_newick([[0, 1, 1.0, 2], [2, 3, 4.5, 3]], ["a", "b", "E. coli"])
    "('E. coli':2.25,(a:0.5,b:0.5):1.75);"
    """
    tree = check_tree(Z)
    labels = _encoded(check_names(range(tree.points) if names is None else names, tree.points))
    levels = np.concatenate([np.zeros(tree.points), tree.heights / 2])
    lengths = (levels[lay_out(tree).parents] - levels)[:-1]
    endings = _lines("\n:%.15g" * len(lengths) % tuple(lengths.tolist()) + "\n;\n")
    widths = np.diff(endings.breaks) - 1
    widths[: tree.points] += np.diff(labels.breaks) - 1
    _add_inner_widths(tree.children, widths)
    text = np.empty(widths[-1], np.uint8)
    _write(tree.children, labels, endings, widths, np.zeros_like(widths), text)
    return str(text.data, errors="surrogatepass")
