"""Metrics of how well scores put one class above another."""

from functools import partial
from itertools import combinations

import numpy as np

from gbjit.api.boosting.labels import Rows, binary_labels, one_target, whole_labels
from gbjit.api.boosting.metrics.base import Metric
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.kernels.objectives.metrics import count_ordered_pairs


def _two_sides(name: str, info: MetaInfo, p: Parameters, rows: Rows) -> list[Array]:
    """Each row's weight as a positive, and as a negative."""
    if p.ranks:  # any grade above 0 is relevant
        is_positive = one_target(info) > 0
    else:
        is_positive = binary_labels(info, rows, f"the metric {name}")
    weight = info.row_weights
    sides = [side if weight is None else side * weight for side in (is_positive, ~is_positive)]
    # Precision, unlike AUC, has a meaning without negative rows.
    if not rows.total([np.count_nonzero(side) for side in sides[: 1 + (name == "auc")]]).all():
        raise ValueError(
            f"the metric {name} needs rows of both classes, but there is only one class with any "
            "weight; stratify the split, or use binary_logloss"
        )
    return sides


def auc(info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    sides = _two_sides("auc", info, p, rows)
    if info.row_weights is None:
        return lambda scores: [("auc", rows.of_all(_area, scores, sides[0]), True)]
    return lambda scores: [("auc", rows.of_all(_weighted_area, scores, *sides), True)]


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


def average_precision(info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    sides = _two_sides("average_precision", info, p, rows)
    return lambda scores: [("average_precision", rows.of_all(_precision, scores, *sides), True)]


def _precision(scores: Array, *sides: Array) -> float:
    _, tie = np.unique(-scores, return_inverse=True)
    positive, negative = (np.bincount(tie, side) for side in sides)
    found, taken = positive.cumsum(), (positive + negative).cumsum()
    return float(positive @ (found / (taken + (taken == 0))) / found[-1])


def auc_mu(info: MetaInfo, p: Parameters, rows: Rows) -> Metric:
    """The mean AUC over pairs of classes (Kleiman and Page, 2019)."""
    n = p.num_class
    classes = whole_labels(info, n, "below num_class")
    weight = np.ones(info.n_rows) if info.row_weights is None else info.row_weights
    if not (totals := rows.total(np.bincount(classes, weight, n))).all():
        raise ValueError(
            f"the metric auc_mu needs rows of every class, but class {totals.argmin()} has no "
            "weight; stratify the split, or use multi_logloss"
        )
    costs = np.reshape(p.auc_mu_weights or np.ones(n * n), (n, n)) * (1 - np.eye(n))
    mean = partial(_mean_area, costs)
    return lambda scores: [("auc_mu", rows.of_all(mean, scores, classes, weight), True)]


def _mean_area(costs: Array, scores: Array, classes: Array, weight: Array) -> float:
    members, areas = [np.flatnonzero(classes == k) for k in range(len(costs))], []
    for i, j in combinations(range(len(costs)), 2):
        own, direction = np.append(members[i], members[j]), costs[i] - costs[j]
        # Not by BLAS, which may round equal rows apart.
        margins = (direction[i] - direction[j]) * sum(
            direction[k] * scores[own, k] for k in np.flatnonzero(direction)
        )
        areas.append(_weighted_area(margins, *(weight[own] * (classes[own] == k) for k in (i, j))))
    return float(np.mean(areas))
