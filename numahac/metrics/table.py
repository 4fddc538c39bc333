"""The table of metrics."""

from dataclasses import dataclass

# How a row is read so that the metric becomes a squared Euclidean distance.
AS_GIVEN, UNIT, CENTRED_UNIT = range(3)


@dataclass(frozen=True)
class Metric:
    """A metric, as `factor` times the squared Euclidean distance, or its root, of rows in `form`."""

    name: str
    form: int
    factor: float = 1.0
    rooted: bool = False


EUCLIDEAN = Metric("euclidean", AS_GIVEN, rooted=True)

METRICS = {
    metric.name: metric
    for metric in (
        EUCLIDEAN,
        Metric("sqeuclidean", AS_GIVEN),
        Metric("cosine", UNIT, factor=0.5),
        Metric("correlation", CENTRED_UNIT, factor=0.5),
    )
}
