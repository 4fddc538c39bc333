"""Draw the README's chart from the rows of docs/benchmarks.md."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parents[1] / "docs"
JOBS = {
    "ward geonames_cities": "Ward, 234,908 cities, 2 columns",
    "ward kdd04_bio:50000": "Ward, 50,000 proteins, 74 columns",
    "average cosine emb_wordllama": "Average cosine, 32,000 embeddings, 256 columns",
    "average genes_bladder": "Average, 22,283 genes, 57 columns",
    "ward mnist:20000": "Ward, 20,000 images, 784 columns",
    "average precomputed letter": "Average, given distances of 20,000 points",
    "complete jaccard bits": "Complete Jaccard, 10,000 rows of 1,024 bits",
    "single geonames_cities": "Single, 234,908 cities, 2 columns",
}


def main() -> None:
    rows: dict[str, list[str]] = {}
    for line in (DOCS / "benchmarks.md").read_text(encoding="utf-8").splitlines():
        name, *cells = (cell.strip() for cell in line.strip("|").split("|"))
        rows.setdefault(name, cells)
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    for label, column, shift, colour in (
        ("numahac", 0, -0.2, "#1769aa"),
        ("fastest peer", 2, 0.2, "#b0b0b0"),
    ):
        seconds = [float(rows[name][column]) for name in JOBS]
        places = [place + shift for place in range(len(JOBS))]
        bars = axes.barh(places, seconds, 0.4, color=colour, label=label)
        axes.bar_label(bars, fmt="%g s", padding=3, fontsize=8)
    axes.set(xscale="log", xlim=(0.05, 300), xlabel="Seconds on two cores (log scale)")
    axes.set_yticks(range(len(JOBS)), JOBS.values())
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(loc="lower right", frameon=False)
    figure.savefig(DOCS / "images" / "speed.png", dpi=90)


if __name__ == "__main__":
    main()
