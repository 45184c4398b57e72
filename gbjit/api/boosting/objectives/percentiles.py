"""Objectives without curvature. Gradients choose the splits, and a percentile each leaf's value."""

from typing import Any

import numpy as np

from gbjit.api.boosting.objectives.base import NO_WEIGHT, Pointwise
from gbjit.api.boosting.objectives.regression import read_target
from gbjit.api.common.arrays import Array
from gbjit.api.trees.partition import RowsByLeaf
from gbjit.kernels.jit.threads import balanced_blocks
from gbjit.kernels.objectives import pointwise
from gbjit.kernels.tree.percentiles import leaf_percentiles


class _Percentile(Pointwise):
    sets_leaves = is_local = True

    def _aim_at(self, alpha: float, weight: Array | None) -> None:
        self._rows.check_has_weight(self._info)
        self._alpha, self._pulls = alpha, NO_WEIGHT if weight is None else weight
        self._select = leaf_percentiles.specialize(self._n_threads)
        n_rows = len(self.label)
        everyone = RowsByLeaf(np.arange(n_rows, dtype=np.int32), np.array([0, n_rows]))
        self.start[:] = self._between(everyone, np.zeros(n_rows), np.float32)

    def leaf_values(self, by_leaf: RowsByLeaf, scores: Array) -> Array:
        return self._between(by_leaf, scores, np.float64)

    def _between(self, by_leaf: RowsByLeaf, scores: Array, dtype: Any) -> Array:
        (rows, ptr), n_threads = by_leaf, self._n_threads
        scratch, out = np.empty((n_threads, 2, np.diff(ptr).max() + 8)), np.zeros((len(ptr) - 1, 3))
        blocks = balanced_blocks(ptr, n_threads)
        self._select.run(
            rows, ptr, self.label, scores, self._pulls, self._alpha, blocks, scratch, out
        )
        first, last = out[:, :2].T.astype(dtype)
        return (first + (last - first) * out[:, 2]).astype(dtype)


class Absolute(_Percentile):
    def _prepare(self) -> None:
        read_target(self)
        self._aim_at(0.5, self.weight)
        self._use(pointwise.absolute_error, self._pulls)


class Quantile(_Percentile):
    def _prepare(self) -> None:
        read_target(self)
        self._aim_at(float(np.float32(self.parameters.alpha)), self.weight)
        self._use(pointwise.pinball, self._alpha)


class Relative(_Percentile):
    """An error counts as a share of its label, or of 1 if that is smaller."""

    def _prepare(self) -> None:
        read_target(self)
        shares = 1 / np.maximum(1, abs(self.label))
        self._aim_at(0.5, shares if self.weight is None else shares * self.weight)
        self._use(pointwise.absolute_error, self._pulls)
