#!/usr/bin/env python3
"""Draw the pictures of docs/partitioning.md and docs/covertree.md. It needs matplotlib."""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import numahac

IMAGES = Path(__file__).parents[1] / "docs" / "images"
SETS = ("covtype", "letter", "corel_10k", "kdd04_bio", "optdigits", "mnist")


def draw_partitions() -> Figure:
    rng = np.random.default_rng(1)
    groups = rng.integers(9, size=4000)
    X = (
        rng.random((9, 2))[groups]
        + rng.normal(size=(4000, 2)) * rng.uniform(0.04, 0.1, (9, 1))[groups]
    )
    figure = Figure((10.5, 3.7), layout="constrained")
    for axes, method in zip(figure.subplots(1, 3), ("voronoi", "kd", "grid"), strict=True):
        result = numahac.partition(X, 8, method, eps=0.01)
        axes.scatter(*X.T, s=5, c=result.labels, cmap="Set2", linewidths=0, antialiased=False)
        axes.scatter(*X[result.affected].T, s=5, c="black", linewidths=0, antialiased=False)
        title = f"{method}: bias {result.bias:.2f}, {result.affected.mean():.1%} affected"
        axes.set(title=title, aspect="equal", xticks=[], yticks=[])
    return figure


def draw_expansion(folder: Path) -> Figure:
    figure = Figure((6.5, 3.8), layout="constrained")
    axes = figure.subplots()
    print("| Data | Mean | Maximum |\n|---|--:|--:|")
    for name in SETS:
        constants, maximum, mean = numahac.expansion_constant(np.load(folder / f"{name}.npz")["X"])
        axes.ecdf(constants, label=name)
        print(f"| {name} | {mean:,.0f} | {maximum:,.0f} |")
    axes.set(xscale="log", xlabel="Expansion constant c", ylabel="Share of points with at most c")
    axes.grid(alpha=0.3)
    axes.legend()
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="folder of NAME.npz, for the expansion constants")
    options = parser.parse_args()
    draw_partitions().savefig(IMAGES / "partitions.png", dpi=90)
    if options.data:
        draw_expansion(options.data).savefig(IMAGES / "expansion.png", dpi=90)


if __name__ == "__main__":
    main()
