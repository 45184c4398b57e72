"""What lasts from round to round for each training row: its scores, gradients and sampling."""

from typing import Any, Protocol

import numpy as np

from gbjit.api.boosting.objectives import Objective
from gbjit.api.boosting.sampling import RowSampler
from gbjit.api.common.arrays import Array
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.discretizer import GradientDiscretizer
from gbjit.api.trees.learner import TreeLearner
from gbjit.api.trees.tree import Tree, add_to_scores


class RowState(Protocol):
    """It stays on the dataset's device, and gives rows and statistics that a grower takes."""

    def scores(self) -> Array:
        """(n_outputs, n_rows), on the host, and not to be changed."""

    def start_round(self, iteration: int) -> Any:
        """Work out the gradients, and return the rows to grow on, or None for all."""

    def stats(self, output: int) -> Any:
        """(n_rows, 2) gradients and Hessians."""

    def discretized(self, output: int, discretizer: GradientDiscretizer) -> tuple[Any, Array]:
        """The same as int8, and their scales."""

    def add_constant(self, output: int, value: float) -> None: ...

    def add_tree(self, output: int, tree: Tree, learner: TreeLearner) -> None:
        """Add the tree that the learner has just grown to the scores."""


class HostState:
    def __init__(
        self, ds: Dataset, objective: Objective, sampler: RowSampler, scores: Array, n_threads: int
    ) -> None:
        self._ds = ds
        self._objective = objective
        self._scores = scores
        self._n_threads = n_threads
        self._stats = np.empty((*scores.shape, 2), np.float32)
        self._rows = sampler

    def scores(self) -> Array:
        return self._scores

    def start_round(self, iteration: int) -> Array | None:
        self._objective.gradients(self._scores, self._stats)
        rows = self._rows.draw(iteration, self._stats)
        self._is_sampled = rows is not None
        return rows

    def stats(self, output: int) -> Array:
        return self._stats[output]

    def discretized(self, output: int, discretizer: GradientDiscretizer) -> tuple[Array, Array]:
        return discretizer.discretize_gradients(*self._stats[output].T)

    def add_constant(self, output: int, value: float) -> None:
        self._scores[output] += value

    def add_tree(self, output: int, tree: Tree, learner: TreeLearner) -> None:
        if self._is_sampled:  # predicting is faster than dividing all the rows
            add_to_scores(tree, output, self._ds, self._scores, self._n_threads)
        else:
            learner.add_leaf_values(tree.leaf_values, self._scores[output])
