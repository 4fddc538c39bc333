"""The table of metrics, which serves all engines."""

from collections.abc import Callable
from typing import Any, NamedTuple

# How a row is read.
AS_GIVEN, UNIT, CENTRED_UNIT = range(3)

# How the differences of two rows are folded. Metrics with no tuned tile go through SciPy.
UNTUNED, SUM_OF_SQUARES, SUM, LARGEST, DIFFERING_BITS, WHOLE_SQUARES = range(6)

LARGEST_DISTANCE = 2.0**1023  # a mean of larger ones could round up to infinity

Formula = tuple[float, float, float, float, float, float]  # see `bits`


class Metric(NamedTuple):
    """A tuned metric is `factor` times the `fold` of two rows in `form`, or its root."""

    name: str
    fold: int = UNTUNED
    form: int = AS_GIVEN
    factor: float = 1.0
    rooted: bool = False
    zero_on_duplicates: bool = True  # d(x, x) is defined and 0 for every x
    function: Callable[..., float] | None = None
    parameters: dict[str, Any] | None = None
    formula: Formula = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
    unit: float = 1.0  # of a sum of WHOLE_SQUARES

    @property
    def degree(self) -> int:
        """How often a factor on the rows enters a tuned distance."""
        return 2 if self.fold == SUM_OF_SQUARES and not self.rooted else 1


PRECOMPUTED = Metric("precomputed", zero_on_duplicates=False)

_ALIASES = {
    Metric("euclidean", SUM_OF_SQUARES, rooted=True): "euclid eu e l2",
    Metric("sqeuclidean", SUM_OF_SQUARES): "sqe sqeuclid",
    Metric("cosine", SUM_OF_SQUARES, UNIT, factor=0.5): "cos",
    Metric("correlation", SUM_OF_SQUARES, CENTRED_UNIT, factor=0.5): "co",
    Metric("cityblock", SUM): "cblock cb c manhattan l1",
    Metric("chebyshev", LARGEST): "chebychev cheby cheb ch",
    Metric("canberra"): "",
    Metric("hamming"): "matching hamm ha h",
    Metric("jaccard"): "jacc ja j",
    Metric("mahalanobis"): "mahal mah",
    Metric("minkowski"): "mi m pnorm",
    Metric("seuclidean"): "se s",
    Metric("braycurtis", zero_on_duplicates=False): "",
    Metric("jensenshannon", zero_on_duplicates=False): "js",
    # These have their usual meaning on booleans only.
    **{
        Metric(name, zero_on_duplicates=False): ""
        for name in (
            "dice",
            "kulczynski1",
            "rogerstanimoto",
            "russellrao",
            "sokalmichener",
            "sokalsneath",
            "yule",
        )
    },
    PRECOMPUTED: "",
}

NAMES = sorted(metric.name for metric in _ALIASES)
METRICS = {name: m for m, aliases in _ALIASES.items() for name in (m.name, *aliases.split())}
