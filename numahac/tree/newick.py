"""Write a tree in Newick format. A node stands at half its height, as in a UPGMA tree."""

import re
import warnings
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from numahac.arrays import Bytes, Doubles, Longs
from numahac.jit import kernel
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


@kernel
def _write(children: Longs, parents: Longs, lengths: Doubles, labels: _Labels, text: Bytes) -> int:
    points, root = len(children) + 1, len(parents) - 1
    node, at = root, 0
    while True:
        while node >= points:
            at = write_byte(text, at, _OPEN)
            node = children[node - points, 0]
        for place in range(labels.breaks[node] + 1, labels.breaks[node + 1]):
            at = write_byte(text, at, labels.text[place])
        while node != root:
            at = write_number(text, write_byte(text, at, _COLON), lengths[node])
            if node == children[parents[node] - points, 0]:
                break
            at = write_byte(text, at, _CLOSE)
            node = parents[node]
        if node == root:
            return write_byte(text, at, _END)
        at = write_byte(text, at, _COMMA)
        node = children[parents[node] - points, 1]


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
    parents = lay_out(tree).parents
    levels = np.concatenate([np.zeros(tree.points), tree.heights / 2])
    text = np.empty(len(labels.text) + len(levels) * (MOST_CHARACTERS + len(":,()")), np.uint8)
    end = _write(tree.children, parents, levels[parents] - levels, labels, text)
    return str(text[:end].data, errors="surrogatepass")
