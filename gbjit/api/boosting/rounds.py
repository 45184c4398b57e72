"""One round of boosting: gradients, a sample, a tree for each output, new scores."""

from typing import Any

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.objectives import make_objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import FeatureSampler, RowSampler
from gbjit.api.boosting.scores import starting_scores
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.discretizer import GradientDiscretizer
from gbjit.api.inputs.arrays import Array
from gbjit.api.trees import forest
from gbjit.api.trees.grower import TreeGrower
from gbjit.api.trees.tree import Tree
from gbjit.kernels import newton
from gbjit.kernels.newton import EPSILON


class Rounds:
    def __init__(self, ds: Dataset, parameters: Parameters, n_threads: int) -> None:
        self._ds, self._parameters, self._n_threads = ds, parameters, n_threads
        self._grower = TreeGrower(ds, n_threads=n_threads, **parameters.grower)
        self._objective = objective = make_objective(ds, parameters, n_threads)
        self._rows = RowSampler(ds.n_rows, parameters)
        self._features = FeatureSampler(ds._table.usable, parameters)
        self._n_grown = 0  # rounds in which some tree split
        self._discretizer = _discretizer(parameters, n_threads)
        if self._renews and np.any(self._grower._criterion.monotone):
            raise ValueError("quant_train_renew_leaf would undo the monotone_constraints")

        start = objective.start * (ds.info.base_margin is None)
        base_score = start * (abs(start) > EPSILON) * parameters.boost_from_average + 0.0
        # A first tree that cannot split still learns the average, as in LightGBM.
        self._first_constants = start * (not parameters.boost_from_average)
        self.booster = Booster(
            base_score=base_score if len(base_score) > 1 else base_score[0],
            link=objective.link,
            link_scale=parameters.sigmoid if objective.link == "sigmoid" else 1.0,
        )
        self.scores = starting_scores(ds, base_score)
        self._stats = np.empty((*self.scores.shape, 2), np.float32)

    def run(self) -> list[Tree]:
        """Add a tree for each output to the booster, and return them; or none, if none splits."""
        self._objective.gradients(self.scores, self._stats)
        rows = self._rows.draw(self._n_grown, self._stats)
        trees = [self._fit(output, rows) for output in range(len(self.scores))]
        grew = any(tree.n_leaves > 1 for tree in trees)
        self._n_grown += grew
        if not grew and self.booster.n_trees:
            return []
        for output, tree in enumerate(trees):
            self.booster.append(tree, output=output)
        return trees

    def _fit(self, output: int, rows: Array | None) -> Tree:
        if self._objective.is_settled[output]:
            tree = Tree(self._ds)
        else:
            tree = self._grow(self._stats[output], rows)
        if tree.n_leaves == 1:
            tree.leaf_values = [0.0 if self.booster.n_trees else self._first_constants[output]]
            self.scores[output] += tree.leaf_values[0]
            return tree
        tree.leaf_values = tree.leaf_values * self._parameters.learning_rate
        if rows is None:
            self._grower.partition._add_leaf_values(tree.leaf_values, self.scores[output])
        else:
            term = tree._term(tree.leaf_values, output)
            forest.add_term(self._ds, term, self.scores, self._n_threads)
        return tree

    @property
    def _renews(self) -> bool:
        return self._parameters.use_quantized_grad and self._parameters.quant_train_renew_leaf

    def _grow(self, stats: Array, rows: Array | None) -> Tree:
        grower, features = self._grower, self._features.draw()
        if self._discretizer is None:
            return grower.grow(stats, rows=rows, features=features)
        quantized, scales = self._discretizer.discretize_gradients(*stats.T)
        tree = grower.grow(quantized, rows=rows, features=features, scales=scales)
        if self._renews:
            rules: Any = grower._criterion.rules
            sums = grower.partition.sums(stats).tolist()
            tree.leaf_values = [newton.lone_output(grad, hess, rules) for grad, hess in sums]
        return tree


def _discretizer(p: Parameters, n_threads: int) -> GradientDiscretizer | None:
    if not p.use_quantized_grad:
        return None
    return GradientDiscretizer(
        num_grad_quant_bins=p.num_grad_quant_bins, stochastic_rounding=p.stochastic_rounding,
        seed=p.seed, n_threads=n_threads,
    )  # fmt: skip
