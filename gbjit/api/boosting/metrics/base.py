"""What a metric is. Each is made for one dataset, and then takes its predictions."""

from collections.abc import Callable

from gbjit.api.boosting.labels import Rows
from gbjit.api.common.arrays import Array

Score = tuple[str, float, bool]  # a name, a value, and whether higher is better
Metric = Callable[[Array], list[Score]]


def average(values: Array, weights: Array | None, rows: Rows) -> float:
    terms = values if weights is None else values * weights
    total, weight = rows.total(
        [terms.sum(), len(values) if weights is None else weights.sum(dtype=float)]
    )
    return float(total / weight)
