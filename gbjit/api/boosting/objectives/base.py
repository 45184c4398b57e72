"""What an objective is: where scores start, and the gradients and Hessians at given scores."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gbjit.api.boosting.labels import Rows
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.trees.partition import RowsByLeaf
from gbjit.kernels.jit.threads import threads_for

NO_WEIGHT = np.empty(0, np.float32)


class Objective(ABC):
    link, link_scale = "identity", 1.0
    sets_leaves = False  # whether it has `leaf_values`, in place of Newton steps
    is_local = False  # whether it needs all the rows in one process
    label: Any

    def __init__(self, info: MetaInfo, parameters: Parameters, n_threads: int, rows: Rows) -> None:
        self._info = info
        self.parameters = parameters
        self.weight = info.row_weights
        self._rows = rows
        self._n_threads = threads_for(4 * info.n_rows * parameters.num_class, n_threads)
        self.start = np.zeros(parameters.num_class)  # the best constant scores
        self.is_settled = np.zeros(parameters.num_class, bool)  # outputs with nothing to learn
        self._prepare()

    @abstractmethod
    def _prepare(self) -> None:
        """Check the labels, and set `start` and `is_settled`."""

    @abstractmethod
    def gradients(self, scores: Array, stats: Array) -> None:
        """Fill stats[output, row] with a gradient and a Hessian, from scores[output, row]."""

    def leaf_values(self, by_leaf: RowsByLeaf, scores: Array) -> Array:
        """The best step for each leaf, from the (n_rows,) scores."""
        raise NotImplementedError

    def _mean(self, values: Array) -> float:
        terms = values if self.weight is None else values.astype(float) * self.weight
        return float(self._shares([_sum_in_order(terms)])[0])

    def _shares(self, sums: Any) -> Array:
        """Turn weighted sums over the rows into shares of all their weight."""
        weight = self._info.n_rows if self.weight is None else _sum_in_order(self.weight)
        self._rows.check_has_weight(self._info)
        totals = self._rows.total(np.append(sums, weight))
        return totals[:-1] / totals[-1]


class Pointwise(Objective):
    """One whose gradients come from a kernel of `kernels/objectives/pointwise.py`."""

    def _use(self, loss: Any, *settings: Any) -> None:
        self._loss = loss.specialize(self._n_threads)
        self._arguments = self.label, NO_WEIGHT if self.weight is None else self.weight, *settings

    def gradients(self, scores: Array, stats: Array) -> None:
        self._loss.run(scores, *self._arguments, stats)


def _sum_in_order(values: Array) -> float:
    """Sum as LightGBM does; NumPy's `sum` goes pairwise."""
    return float(values.cumsum(dtype=np.float64)[-1]) if len(values) else 0.0
