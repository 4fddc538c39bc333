"""Write a tree in Newick format. A node stands at half its height, as in a UPGMA tree."""

import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from numahac.arrays import Bytes, Doubles, Longs, signed
from numahac.jit import inlined, kernel
from numahac.tree.checked import check_names, check_tree
from numahac.tree.decimals import MOST_CHARACTERS, write_byte, write_number
from numahac.tree.leaves import lay_out

_OPEN, _CLOSE, _COMMA, _COLON, _END, _LINE_BREAK = b"(),:;\n"

# A bare underscore stands for a blank, and the others mean something to NEXUS readers.
_NEEDS_QUOTES = re.compile(r"""[\s()\[\]':;,_"{}=]|^$""")
_CANNOT_BE_BARE = re.compile(r"[\s()\[\]':;,]")
_ESCAPES_A_QUOTE = re.compile(r"(?<!\\)\\(\\\\)*('|$)")  # in the eyes of Biopython


class _Labels(NamedTuple):
    text: Bytes  # each point's label in UTF-8, between line breaks
    breaks: Longs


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


def _encoded(names: list[str]) -> _Labels:
    lines = "\n".join(["", *newick_labels(names), ""])
    if "\n'''" in lines:
        name = next(name for name in names if name.startswith("'"))
        message = f"the name {name!r} is valid Newick, but Biopython drops its first apostrophe"
        warnings.warn(message, stacklevel=3)
    text = np.frombuffer(lines.encode(errors="surrogatepass"), np.uint8)
    return _Labels(text, np.flatnonzero(text == _LINE_BREAK))


@inlined
def _write_ending(text: Bytes, at: int, lengths: Doubles, node: int) -> int:
    if node == len(lengths) - 1:
        return write_byte(text, at, _END)
    return write_number(text, write_byte(text, at, _COLON), lengths[node])


@kernel
def _measure(children: Longs, lengths: Doubles, widths: Longs, scratch: Bytes) -> None:
    """Turn the widths of the labels into those of each node's whole text."""
    for node in range(len(widths)):
        row = node - len(children) - 1
        if row >= 0:
            widths[node] = widths[children[row, 0]] + widths[children[row, 1]] + len("(,)")
        widths[node] += _write_ending(scratch, signed(0), lengths, node)


@kernel
def _write(
    children: Longs, lengths: Doubles, labels: _Labels, widths: Longs, starts: Longs, text: Bytes
) -> None:
    """Go by rows: a walk in the order of the text would wait for memory at every step."""
    for node in range(len(widths) - 1, -1, -1):
        row, at = node - len(children) - 1, starts[node]
        if row >= 0:
            left, right = children[row, 0], children[row, 1]
            starts[left] = write_byte(text, at, _OPEN)
            starts[right] = write_byte(text, starts[left] + widths[left], _COMMA)
            at = write_byte(text, starts[right] + widths[right], _CLOSE)
        else:
            for place in range(labels.breaks[node] + 1, labels.breaks[node + 1]):
                at = write_byte(text, at, labels.text[place])
        _write_ending(text, at, lengths, node)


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
    lengths, widths = levels[lay_out(tree).parents] - levels, np.zeros(len(levels), np.int64)
    widths[: tree.points] = np.diff(labels.breaks) - 1
    _measure(tree.children, lengths, widths, np.empty(1 + MOST_CHARACTERS, np.uint8))
    text = np.empty(widths[-1], np.uint8)
    _write(tree.children, lengths, labels, widths, np.zeros_like(widths), text)
    return str(text.data, errors="surrogatepass")
