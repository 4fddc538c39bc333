"""Draw a dendrogram with matplotlib. Only the top of a large tree is drawn."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from numahac.arguments import whole_number
from numahac.arrays import Doubles, Longs
from numahac.extras import needs_extra
from numahac.tree.checked import Tree, check_names, check_tree
from numahac.tree.cuts import Cutter, check_count
from numahac.tree.leaves import Runs, lay_out

with needs_extra("plot"):
    from matplotlib.axes import Axes
    from matplotlib.collections import LineCollection

_GREY = "0.45"
_COLOURS = [
    f"tab:{name}"
    for name in ("blue", "orange", "green", "red", "purple", "brown", "pink", "olive", "cyan")
]
_LONGEST_NAME = 40
_INCHES_PER_LEAF = 0.17
_LARGEST_FONT = 9


class _Crown(NamedTuple):
    """The nodes that are drawn."""

    leaves: Longs  # from left to right; each is a point or a collapsed cluster
    forks: Longs  # children first
    places: dict[int, tuple[float, float]]


def plot_dendrogram(
    Z: ArrayLike,
    names: Iterable[object] | None = None,
    n_clusters: int | None = None,
    height: float | None = None,
    ax: Axes | None = None,
    *,
    max_leaves: int = 60,
) -> Axes:
    """Draw a dendrogram, coloured by a cut.

    Parameters
    ----------
    Z : array_like of shape (n - 1, 4)
        A linkage matrix.
    names : list of str, optional
        One for each point, shown as plain text, up to 40 characters. The default is row numbers.
    n_clusters : int, optional
        Colour the clusters that `cut` gives for this number.
    height : float, optional
        Colour the clusters that `cut` gives at this height. Not together with `n_clusters`.
    ax : matplotlib.axes.Axes, optional
        Where to draw. The default is a new figure.
    max_leaves : int
        A larger tree is collapsed to this many leaves, which show their counts in brackets.

    Returns
    -------
    ax : matplotlib.axes.Axes

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> Z = [[0, 1, 1.0, 2], [2, 3, 4.5, 3]]
    >>> ax = plot_dendrogram(Z, ["a", "b", "c"], ax=Figure().subplots(), max_leaves=2)
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['c', '(2)']
    """
    if n_clusters is not None and height is not None:
        raise ValueError("give n_clusters or height, not both")
    if ax is not None and not isinstance(ax, Axes):
        raise TypeError(f"ax must be a matplotlib Axes, not a {type(ax).__name__}")
    tree = check_tree(Z)
    texts = None if names is None else check_names(names, tree.points)
    cutter, runs = Cutter(tree), lay_out(tree)
    if height is None:
        clusters = check_count(1 if n_clusters is None else n_clusters, tree.points)
        level = _level_between(cutter.peaks, clusters)
    else:
        clusters, level = cutter.count_at(height), float(height)
    shown = min(whole_number(max_leaves, "max_leaves", least=2), tree.points)
    crown = _find_crown(tree, runs, cutter.rows[tree.points - shown :])
    ax = ax or _new_axes(shown)
    _draw_branches(ax, tree, crown, _choose_colours(tree, crown, cutter, clusters))
    if np.isfinite(level):
        ax.axhline(level, color=_GREY, linestyle="--", linewidth=0.8)
    _label_leaves(ax, [_leaf_text(leaf, runs, texts) for leaf in crown.leaves])
    if shown < tree.points:
        hidden = f"; grey leaves hold several of the {clusters:,} clusters" * (clusters > shown)
        ax.set_xlabel(f"{tree.points:,} points, counted in brackets{hidden}")
    ax.set_ylabel("height")
    ax.set_ylim(bottom=0)
    ax.spines[["top", "right", "bottom"]].set_visible(False)
    return ax


def _new_axes(leaves: int) -> Axes:
    from matplotlib import pyplot  # it picks a backend, which a caller's own figure does not need

    width = min(max(6.4, 1 + _INCHES_PER_LEAF * leaves), 100)
    return pyplot.subplots(figsize=(width, 4.8), layout="constrained")[1]


def _level_between(peaks: Doubles, clusters: int) -> float:
    """Return a height that gives this many clusters, or NaN if no line would show the cut."""
    if clusters == 1:
        return np.nan
    above = peaks[1 - clusters]
    below = peaks[-clusters] if clusters <= len(peaks) else 0.0
    return below / 2 + above / 2 if below < above else np.nan


def _find_crown(tree: Tree, runs: Runs, rows: Longs) -> _Crown:
    forks = tree.points + rows
    leaves = np.setdiff1d(np.append(tree.children[rows], len(runs.sizes) - 1), forks)
    leaves = leaves[runs.starts[leaves].argsort()]
    places = {leaf: (float(place), 0.0) for place, leaf in enumerate(leaves)}
    for fork, (left, right) in zip(forks, tree.children[rows], strict=True):
        places[fork] = (places[left][0] + places[right][0]) / 2, tree.heights[fork - tree.points]
    return _Crown(leaves, forks, places)


def _choose_colours(tree: Tree, crown: _Crown, cutter: Cutter, clusters: int) -> dict[int, str]:
    """Colours go round from left to right, so that neighbouring clusters always differ."""
    tops = cutter.tops(clusters)
    is_split = np.zeros(len(tops), bool)
    is_split[tree.points + cutter.rows[tree.points - clusters :]] = True
    whole = dict.fromkeys(tops[crown.leaves[~is_split[crown.leaves]]])
    colours = {top: _COLOURS[turn % len(_COLOURS)] for turn, top in enumerate(whole)}
    return {node: colours.get(tops[node], _GREY) for node in crown.places}


def _draw_branches(ax: Axes, tree: Tree, crown: _Crown, colours: dict[int, str]) -> None:
    """Draw a bar for each merge, and a stem from each of its children in the child's colour."""
    lines, nodes = [], []
    for fork in crown.forks:
        children, level = tree.children[fork - tree.points], crown.places[fork][1]
        corners = [(crown.places[child][0], level) for child in children]
        lines += [[crown.places[child], at] for child, at in zip(children, corners, strict=True)]
        lines.append(corners)
        nodes += [*children, fork]
    colouring = [colours[node] for node in nodes]
    ax.add_collection(LineCollection(lines, colors=colouring, capstyle="round"))
    ax.autoscale_view()


def _leaf_text(leaf: int, runs: Runs, names: list[str] | None) -> str:
    if runs.sizes[leaf] > 1:
        return f"({runs.sizes[leaf]:,})"
    name = str(leaf) if names is None else " ".join(names[leaf].split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def _label_leaves(ax: Axes, texts: list[str]) -> None:
    room = ax.bbox.width * 72 / ax.figure.dpi / len(texts)  # in typographic points
    size = min(_LARGEST_FONT, 0.9 * room)
    rotation = 0 if max(map(len, texts)) * size * 0.8 < room else 90
    plain = {"parse_math": False, "usetex": False}
    ax.set_xticks(range(len(texts)), texts, rotation=rotation, fontsize=size, **plain)
    ax.tick_params(axis="x", length=0)
    ax.set_xlim(-0.7, len(texts) - 0.3)
