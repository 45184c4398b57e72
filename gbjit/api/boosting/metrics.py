"""LightGBM's metrics. Each is made for one dataset, and then takes its predictions."""

from collections.abc import Callable

import numpy as np

from gbjit.api.boosting.labels import Queries, Rows, binary_labels, one_target, whole_labels
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.kernels.objectives.metrics import count_ordered_pairs
from gbjit.kernels.search.gain import EPSILON

Score = tuple[str, float, bool]  # a name, a value, and whether higher is better
Metric = Callable[[Array], list[Score]]

# These take raw scores, because a link can round different scores to one prediction.
BY_RANK = "auc", "ndcg"
OF_PROBABILITIES = "binary_logloss", "binary_error", "multi_logloss"

_WORST_LOG_LOSS = float(np.float32(-np.log(EPSILON)))  # LightGBM rounds it to float32


def _log_loss(p_of_label: Array) -> Array:
    return np.where(p_of_label > EPSILON, -np.log(np.maximum(p_of_label, EPSILON)), _WORST_LOG_LOSS)


def _of_label(p: Array, y: Array) -> Array:
    return np.take_along_axis(p, y[:, None], axis=1)


# Each row's loss, from its prediction and its label.
_LOSSES: dict[str, Callable[[Array, Array], Array]] = {
    "l2": lambda p, y: (p - y) ** 2,
    "rmse": lambda p, y: (p - y) ** 2,
    "l1": lambda p, y: abs(p - y),
    "binary_logloss": lambda p, y: _log_loss(np.where(y > 0, p, 1 - p)),
    "binary_error": lambda p, y: (p > 0.5) != (y > 0),
    "multi_logloss": lambda p, y: _log_loss(_of_label(p, y)[:, 0]),
    "multi_error": lambda p, y: (p >= _of_label(p, y)).sum(axis=1) > 1,  # a tie is an error
}


def make_metric(name: str, info: MetaInfo, parameters: Parameters, rows: Rows) -> Metric:
    if name == "ndcg":
        return _ndcg(info, parameters, rows)
    if name == "auc":
        return _auc(info, parameters, rows)
    return _mean_loss(name, info, parameters.num_class, rows)


def _mean_loss(name: str, info: MetaInfo, n_classes: int, rows: Rows) -> Metric:
    if name.startswith("binary"):
        label = binary_labels(info, rows, f"the metric {name}")
    elif n_classes > 1:
        label = whole_labels(info, n_classes, "below num_class")
    else:
        label = one_target(info)
    rows.check_has_weight(info)
    weights = None if (weight := info.row_weights) is None else weight.astype(np.float64)

    def mean_loss(predicted: Array) -> list[Score]:
        mean = _average(_LOSSES[name](predicted, label), weights, rows)
        return [(name, mean**0.5 if name == "rmse" else mean, False)]

    return mean_loss


def _average(values: Array, weights: Array | None, rows: Rows) -> float:
    terms = values if weights is None else values * weights
    total, weight = rows.total([terms.sum(), len(values) if weights is None else weights.sum()])
    return float(total / weight)


def _auc(info: MetaInfo, parameters: Parameters, rows: Rows) -> Metric:
    if parameters.objective == "lambdarank":  # any grade above 0 is relevant
        is_positive = one_target(info) > 0
    else:
        is_positive = binary_labels(info, rows, "the metric auc")
    rows.check_has_weight(info)
    weight = info.row_weights
    sides = [side if weight is None else side * weight for side in (is_positive, ~is_positive)]
    if not rows.total([np.count_nonzero(side) for side in sides]).all():
        raise ValueError(
            "the metric auc needs rows of both classes, but there is only one class with any "
            "weight; stratify the split, or use binary_logloss"
        )
    if weight is None:
        return lambda predicted: [("auc", rows.of_all(_area, predicted, is_positive), True)]
    return lambda predicted: [("auc", rows.of_all(_weighted_area, predicted, *sides), True)]


def _area(predicted: Array, is_positive: Array) -> float:
    """Without weights only the values need sorting, which is faster than finding their order."""
    positives = np.sort(predicted.compress(is_positive))
    negatives = np.sort(predicted.compress(~is_positive))
    in_order = np.empty(1)
    count_ordered_pairs(positives, negatives, in_order)
    return float(in_order[0] / (len(positives) * len(negatives)))


def _weighted_area(predicted: Array, *sides: Array) -> float:
    _, tie = np.unique(predicted, return_inverse=True)
    positive, negative = (np.bincount(tie, side) for side in sides)
    n_pairs = positive.sum() * negative.sum()
    in_order = (positive * (negative.cumsum() - negative / 2)).sum()
    return float(in_order / n_pairs)


def _ndcg(info: MetaInfo, parameters: Parameters, rows: Rows) -> Metric:
    """A query weighs the mean of its rows' weights, and scores 1 if no row is relevant."""
    queries = Queries(info, parameters.label_gain)
    cutoffs = sorted(set(parameters.eval_at))
    ideal = queries.ideal_dcg(cutoffs)
    weights = None
    if (row_weights := info.row_weights) is not None:
        totals = np.bincount(queries.query, row_weights, len(queries.sizes))
        weights = totals / np.maximum(queries.sizes, 1)
    rows.check_has_weight(info)
    if not rows.total(np.count_nonzero(ideal[-1] > 0)):
        raise ValueError(
            "the metric ndcg needs a relevant row, but no label has any gain, so it would always "
            "be 1; use other queries"
        )

    def ndcg(predicted: Array) -> list[Score]:
        scores = []
        for k, dcg, best in zip(cutoffs, queries.dcg(predicted, cutoffs), ideal, strict=True):
            shares = np.divide(dcg, best, out=np.ones(len(best)), where=best > 0)
            scores.append((f"ndcg@{k}", _average(shares, weights, rows), True))
        return scores

    return ndcg
