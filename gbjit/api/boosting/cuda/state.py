"""The `RowState` of training on a GPU."""

import math
from typing import Any

import numpy as np

from gbjit.api.boosting.cuda.objectives import on_device
from gbjit.api.boosting.cuda.sampling import DeviceSampler
from gbjit.api.boosting.objectives import Objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.discretizer import GradientDiscretizer
from gbjit.api.inputs.device_arrays import DeviceArray
from gbjit.api.trees.learner import TreeLearner
from gbjit.api.trees.tree import Tree
from gbjit.kernels.cuda import columns, gradients
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer


class DeviceState:
    def __init__(
        self, ds: Dataset, objective: Objective, parameters: Parameters, scores: Array
    ) -> None:
        self._n_rows, self._shape = ds.n_rows, scores.shape
        self._scores, self._stats = Buffer.of(scores), Buffer.empty(2 * scores.size, np.float32)
        self._gradients, self._rows = on_device(objective), DeviceSampler(ds, parameters)
        self._noise: Buffer | None = None

    def scores(self) -> Array:
        return self._scores.read().reshape(self._shape)

    def start_round(self, iteration: int) -> Any:
        self._gradients(self._scores, self._stats)
        return self._rows.draw(iteration, self._stats)

    def stats(self, output: int) -> DeviceArray:
        return DeviceArray.over(self._part(self._stats, output), self._n_rows, 2)

    def discretized(
        self, output: int, discretizer: GradientDiscretizer
    ) -> tuple[DeviceArray, Array]:
        stats, n_rows = self.stats(output), self._n_rows
        both = stats.columns()
        factors, scales, is_constant = discretizer._scale(both, [c.extremes() for c in both])
        noise, shift = discretizer._draw(n_rows)
        if discretizer._is_stochastic and self._noise is None:
            self._noise = Buffer.of(noise)
        out = Buffer.empty(2 * n_rows, np.int8)
        gradients.discretize(
            grid_for(out.size), stats.memory, n_rows, factors[0],
            math.nan if is_constant else factors[1], self._noise, shift, out,
        )  # fmt: skip
        return DeviceArray.over(out, n_rows, 2), scales

    def add_constant(self, output: int, value: float) -> None:
        scores = self._part(self._scores, output)
        columns.add_constant(grid_for(scores.size), value, scores.size, scores)

    def add_tree(self, output: int, tree: Tree, learner: TreeLearner) -> None:
        learner.add_leaf_values(tree.leaf_values, self._part(self._scores, output))

    def _part(self, buffer: Buffer, output: int) -> Buffer:
        size = buffer.size // self._shape[0]
        return buffer[output * size : (output + 1) * size]
