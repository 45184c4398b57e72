"""Objectives: where scores start, and the gradients and Hessians at given scores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from gbjit.api.boosting import idle
from gbjit.api.boosting.labels import (
    LOCAL_ROWS,
    Queries,
    Rows,
    binary_labels,
    one_target,
    whole_labels,
)
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.arrays import as_numbers, copy_as_floats
from gbjit.kernels.jit.threads import balanced_blocks, even_blocks, threads_for
from gbjit.kernels.objectives import gradients, ranking
from gbjit.kernels.search.gain import EPSILON

PAIRS_PER_THREAD = 20_000_000  # of lambdarank, in about a third of a second


class Objective(ABC):
    link = "identity"

    def __init__(self, ds: Dataset, parameters: Parameters, n_threads: int, rows: Rows) -> None:
        self._ds, self._parameters, self._weight = ds, parameters, ds.info.row_weights
        self._rows = rows
        self._n_threads = threads_for(4 * ds.n_rows * parameters.num_class, n_threads)
        self._blocks = even_blocks(ds.n_rows, self._n_threads)
        self.start = np.zeros(parameters.num_class)  # the best constant scores
        self.is_settled = np.zeros(parameters.num_class, bool)  # outputs with nothing to learn
        self._prepare()

    @abstractmethod
    def _prepare(self) -> None:
        """Check the labels, and set `start` and `is_settled`."""

    @abstractmethod
    def gradients(self, scores: Array, stats: Array) -> None:
        """Fill stats[output, row] with a gradient and a Hessian, from scores[output, row]."""

    def _mean(self, values: Array) -> float:
        weight = self._weight
        terms = values if weight is None else np.multiply(values, weight, dtype=np.float64)
        return float(self._shares([_sum_in_order(terms)])[0])

    def _shares(self, sums: Any) -> Array:
        """Weighted sums over the rows, as shares of all their weight."""
        weight = self._ds.n_rows if self._weight is None else _sum_in_order(self._weight)
        self._rows.check_has_weight(self._ds.info)
        totals = self._rows.total(np.append(sums, weight))
        return totals[:-1] / totals[-1]


def _sum_in_order(values: Array) -> float:
    """Like LightGBM's; NumPy's `sum` goes pairwise."""
    return float(values.cumsum(dtype=np.float64)[-1]) if len(values) else 0.0


class Regression(Objective):
    def _prepare(self) -> None:
        self._label = one_target(self._ds.info)
        self.start[0] = self._mean(self._label)

    def gradients(self, scores: Array, stats: Array) -> None:
        gradients.squared_error(
            scores, self._label, self._weight, self._blocks, stats, n_threads=self._n_threads
        )


class Binary(Objective):
    link = "sigmoid"

    def _prepare(self) -> None:
        self._label, p = one_target(self._ds.info), self._parameters
        is_positive = binary_labels(self._ds.info, self._rows, "the binary objective")
        share = min(max(self._mean(is_positive), EPSILON), 1 - EPSILON)
        self.start[0] = math.log(share / (1 - share)) / p.sigmoid
        counts = self._rows.total([np.count_nonzero(~is_positive), np.count_nonzero(is_positive)])
        self.is_settled[0] = not counts.all()
        balance = counts.max() / counts if p.is_unbalance and counts.all() else 1.0
        self._class_weights = balance * np.array([1.0, p.scale_pos_weight])

    def gradients(self, scores: Array, stats: Array) -> None:
        gradients.logistic_loss(
            scores, self._label, self._weight, self._parameters.sigmoid, self._class_weights,
            self._blocks, stats, n_threads=self._n_threads,
        )  # fmt: skip


class Multiclass(Objective):
    link = "softmax"

    def _prepare(self) -> None:
        info, weight, n_classes = self._ds.info, self._weight, len(self.start)
        classes, self._label = whole_labels(info, n_classes, "below num_class"), info.label
        shares = self._shares(np.bincount(classes, weight, n_classes))
        self.start[:] = [math.log(max(share, EPSILON)) for share in shares]
        self.is_settled = (shares <= EPSILON) | (shares >= 1 - EPSILON)

    def gradients(self, scores: Array, stats: Array) -> None:
        odds = np.empty((self._n_threads, len(scores) + 8))  # a cache line apart
        gradients.softmax_loss(
            scores, self._label, self._weight, self._blocks, odds, stats, n_threads=self._n_threads
        )


class LambdaRank(Objective):
    def _prepare(self) -> None:
        p, self._label = self._parameters, self._ds.info.label
        self._queries = queries = Queries(self._ds.info, p.label_gain)
        self._rows.check_has_weight(self._ds.info)
        (best,) = queries.dcg(queries.labels, [p.lambdarank_truncation_level])
        self._scales = np.divide(1, best, out=np.zeros(len(best)), where=best > 0)
        # Ctrl-C waits for a kernel, so each call gets a bounded number of pairs.
        n_pairs = queries.sizes * np.minimum(queries.sizes, p.lambdarank_truncation_level)
        calls = n_pairs.cumsum() // (PAIRS_PER_THREAD * self._n_threads)
        ends = [0, *(np.flatnonzero(np.diff(calls)) + 1), len(calls)]
        self._blocks_of_calls = [
            first + balanced_blocks(queries.ptr[first : stop + 1], self._n_threads)
            for first, stop in pairwise(ends)
        ]

    def gradients(self, scores: Array, stats: Array) -> None:
        p, queries = self._parameters, self._queries
        orders = np.empty((self._n_threads, 2, len(queries.discounts) + 8), np.int64)
        for blocks in self._blocks_of_calls:
            ranking.lambdarank(
                scores[0], queries.gains, self._label, queries.ptr, self._scales, queries.discounts,
                p.sigmoid, p.lambdarank_truncation_level, p.lambdarank_norm, blocks, orders,
                stats[0], n_threads=self._n_threads,
            )  # fmt: skip
        if self._weight is not None:
            stats[0] *= self._weight[:, None]


@dataclass(frozen=True)
class LinkedFunction:
    """A user's objective, with the link that turns its scores into predictions."""

    function: Callable[[Array, Dataset], Any]
    link: str

    def __call__(self, scores: Array, ds: Dataset) -> Any:
        return self.function(scores, ds)


class Custom(Objective):
    """A user's function of (scores, dataset). As in LightGBM, it must apply weights itself."""

    def _prepare(self) -> None:
        if not self._rows.total(self._ds.n_rows):
            raise ValueError("the dataset has no rows")
        self._function: Callable[[Array, Dataset], Any] = self._parameters.objective
        if isinstance(self._function, LinkedFunction):
            self.link = self._function.link

    def gradients(self, scores: Array, stats: Array) -> None:
        given = by_row(scores).copy()
        result = self._function(given, self._ds)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("the objective must return a pair: (grad, hess)")
        for k, name in enumerate(["the objective's gradient", "the objective's Hessian"]):
            values = as_numbers(name, result[k])
            if values.shape != given.shape:
                raise ValueError(f"{name} has shape {values.shape}, but scores have {given.shape}")
            written = copy_as_floats(values, by_row(stats[..., k]))
            if not np.isfinite(written).all():
                at = tuple(np.argwhere(~np.isfinite(written))[0])
                raise ValueError(
                    f"{name} must be finite as float32, but row {at[0]} is {values[at]}"
                )


def by_row(scores: Array) -> Array:
    """A view as users expect scores: (n_rows,) for one output, else (n_rows, n_outputs)."""
    return scores[0] if len(scores) == 1 else scores.T


def make_objective(
    ds: Dataset, parameters: Parameters, n_threads: int, rows: Rows = LOCAL_ROWS
) -> Objective:
    built_in: dict[str, Callable[[Dataset, Parameters, int, Rows], Objective]] = {
        "regression": Regression,
        "binary": Binary,
        "multiclass": Multiclass,
        "lambdarank": LambdaRank,
    }
    kind = Custom if callable(parameters.objective) else built_in[parameters.objective]
    idle.check_fields(ds.info, parameters)
    return kind(ds, parameters, n_threads, rows)
