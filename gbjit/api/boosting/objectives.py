"""Objectives: where scores start, and the gradients and Hessians at given scores."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any

import numpy as np

from gbjit.api.boosting import idle, labels
from gbjit.api.boosting.labels import LOCAL_ROWS, Queries, Rows
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.inputs.arrays import as_numbers, copy_as_floats
from gbjit.kernels.jit.threads import balanced_blocks, threads_for
from gbjit.kernels.objectives import gradients, ranking
from gbjit.kernels.search.gain import EPSILON

PAIRS_PER_THREAD = 50_000_000  # of lambdarank, in about a third of a second


class Objective(ABC):
    link = "identity"
    label: Any

    def __init__(self, ds: Dataset, parameters: Parameters, n_threads: int, rows: Rows) -> None:
        self._ds = ds
        self.parameters = parameters
        self.weight = ds.info.row_weights
        self._rows = rows
        self._n_threads = threads_for(4 * ds.n_rows * parameters.num_class, n_threads)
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
        terms = values if self.weight is None else values.astype(float) * self.weight
        return float(self._shares([_sum_in_order(terms)])[0])

    def _shares(self, sums: Any) -> Array:
        """Turn weighted sums over the rows into shares of all their weight."""
        weight = self._ds.n_rows if self.weight is None else _sum_in_order(self.weight)
        self._rows.check_has_weight(self._ds.info)
        totals = self._rows.total(np.append(sums, weight))
        return totals[:-1] / totals[-1]


def _sum_in_order(values: Array) -> float:
    """Sum as LightGBM does; NumPy's `sum` goes pairwise."""
    return float(values.cumsum(dtype=np.float64)[-1]) if len(values) else 0.0


class Regression(Objective):
    def _prepare(self) -> None:
        self.label = labels.one_target(self._ds.info)
        self.start[0] = self._mean(self.label)
        self._loss = gradients.squared_error.specialize(self._n_threads)

    def gradients(self, scores: Array, stats: Array) -> None:
        self._loss.run(scores, self.label, self.weight, stats)


class Binary(Objective):
    link = "sigmoid"

    def _prepare(self) -> None:
        p = self.parameters
        self.label = labels.one_target(self._ds.info)
        is_positive = labels.binary_labels(self._ds.info, self._rows, "the binary objective")
        share = min(max(self._mean(is_positive), EPSILON), 1 - EPSILON)
        self.start[0] = math.log(share / (1 - share)) / p.sigmoid
        counts = self._rows.total([np.count_nonzero(~is_positive), np.count_nonzero(is_positive)])
        self.is_settled[0] = not counts.all()
        balance = counts.max() / counts if p.is_unbalance and counts.all() else 1.0
        self.class_weights = balance * np.array([1.0, p.scale_pos_weight])
        self._odds = np.empty((self._n_threads, gradients.BATCH))
        self._loss = gradients.logistic_loss.specialize(self._n_threads)

    def gradients(self, scores: Array, stats: Array) -> None:
        sigmoid, by_class = self.parameters.sigmoid, self.class_weights
        self._loss.run(scores, self.label, self.weight, sigmoid, by_class, self._odds, stats)


class Multiclass(Objective):
    link = "softmax"

    def _prepare(self) -> None:
        n_classes = len(self.start)
        classes = labels.whole_labels(self._ds.info, n_classes, "below num_class")
        self.label = self._ds.info.label
        shares = self._shares(np.bincount(classes, self.weight, n_classes))
        self.start[:] = [math.log(max(share, EPSILON)) for share in shares]
        self.is_settled = (shares <= EPSILON) | (shares >= 1 - EPSILON)

    def gradients(self, scores: Array, stats: Array) -> None:
        odds = np.empty((self._n_threads, len(scores) + 8))  # a cache line apart
        gradients.softmax_loss(scores, self.label, self.weight, odds, stats, n_threads=len(odds))


class LambdaRank(Objective):
    def _prepare(self) -> None:
        info, p = self._ds.info, self.parameters
        self.label = info.label
        self.queries = queries = Queries(info, p.label_gain)
        self._rows.check_has_weight(info)
        (best,) = queries.ideal_dcg([p.lambdarank_truncation_level])
        self.loss = ranking.PairLoss(
            group_ptr=queries.ptr, gains=queries.gains, discounts=queries.discounts,
            scales=np.divide(1, best, out=np.zeros(len(best)), where=best > 0), sigmoid=p.sigmoid,
            table=_chance_table(p.sigmoid), normalise=p.lambdarank_norm,
            truncation=p.lambdarank_truncation_level,
            weight=np.ones(info.n_rows, np.float32) if self.weight is None else self.weight,
        )  # fmt: skip
        self._calls = list(_short_calls(queries, self.loss.truncation, self._n_threads))

    def gradients(self, scores: Array, stats: Array) -> None:
        queries, n_threads = self.queries, self._n_threads
        order = queries.ranked(scores[0], balanced_blocks(queries.ptr, n_threads))
        scratch = np.empty((n_threads, 4, queries.longest + 8))  # a cache line apart
        totals = np.zeros(len(queries.sizes))
        stats.fill(0)
        for blocks, ranks in self._calls:
            ranking.sum_pairs(
                scores[0], order, self.loss, ranks, blocks, scratch, totals, stats[0],
                n_threads=n_threads,
            )  # fmt: skip


def _short_calls(queries: Queries, truncation: int, n_threads: int) -> Iterator[tuple[Array, ...]]:
    """Cut the pairs into calls, since Ctrl-C waits for a kernel.

    A call has blocks of queries, and a range of ranks: all of them, unless a query is huge.
    """
    n_ranks = np.minimum(queries.sizes, truncation)
    call_of_query = (queries.sizes * n_ranks).cumsum() // (PAIRS_PER_THREAD * n_threads)
    ends = [0, *(np.flatnonzero(np.diff(call_of_query)) + 1), len(call_of_query)]
    for first, stop in pairwise(ends):
        blocks = first + balanced_blocks(queries.ptr[first : stop + 1], n_threads)
        last_rank = n_ranks[first:stop].max(initial=0)
        step = max(1, PAIRS_PER_THREAD // queries.sizes[first:stop].max(initial=1))
        for rank in range(0, last_rank, step):
            yield blocks, np.array([rank, min(rank + step, last_rank)], np.int64)


@lru_cache(maxsize=1)
def _chance_table(sigmoid: float) -> Array:
    """The table takes 8 MB and about 10 ms to make, so models share it."""
    table = np.empty(ranking.SIGMOID_STEPS)
    ranking.tabulate_chances(sigmoid, table)
    return table


class LinkedFunction(partial[Any]):
    """A user's objective, with the link that turns its scores into predictions."""

    link: str


class Custom(Objective):
    """A user's function of (scores, dataset). As in LightGBM, it must apply weights itself."""

    def _prepare(self) -> None:
        if not self._rows.total(self._ds.n_rows):
            raise ValueError("the dataset has no rows")
        if isinstance(self.parameters.objective, LinkedFunction):
            self.link = self.parameters.objective.link

    def gradients(self, scores: Array, stats: Array) -> None:
        given = by_row(scores).copy()
        result = self.parameters.objective(given, self._ds)
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise TypeError("the objective must return a pair: (grad, hess)")
        for k, name in enumerate(["the objective's gradient", "the objective's Hessian"]):
            values = as_numbers(name, result[k])
            if values.shape != given.shape:
                raise ValueError(f"{name} has shape {values.shape}, but scores have {given.shape}")
            if not (is_finite := np.isfinite(copy_as_floats(values, by_row(stats[..., k])))).all():
                row, value = np.argwhere(~is_finite)[0, 0], values[~is_finite][0]
                raise ValueError(f"{name} must be finite as float32, but row {row} is {value}")


def by_row(scores: Array) -> Array:
    """View scores as users expect them: (n_rows,) for one output, else (n_rows, n_outputs)."""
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
