"""One round of boosting: gradients, a sample, a tree for each output, new scores."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from gbjit.api.backends.interface import NewBackend
from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import Function, Result, ValidSet
from gbjit.api.boosting.export.fitting import Fitting
from gbjit.api.boosting.objectives import Objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import FeatureSampler, RowSampler
from gbjit.api.boosting.scores import starting_scores
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_integer
from gbjit.api.dataset.dataset import Dataset, state_of
from gbjit.api.dataset.discretizer import GradientDiscretizer
from gbjit.api.trees.learner import TreeLearner
from gbjit.api.trees.options import checked_rules
from gbjit.api.trees.predictor import add_to_scores
from gbjit.api.trees.tree import Tree, add_by_dividing, data_of
from gbjit.api.trees.tree_data import check_finite
from gbjit.kernels.search.gain import EPSILON, SplitParams, leaf_output

LEAF_RULES = "lambda_l1", "lambda_l2", "max_delta_step"


class GBDT:
    """With the scores in this process's memory.

    A GPU replaces the last three methods, Dask's workers the samplers and the discretizer, and
    hooks.py the steps that a user can.
    """

    can_predict = True  # for the training rows, which is faster than dividing them all
    keeps_stumps = False  # whether a tree of one leaf has a value of its own
    keeps_rounds = False  # whether a round without a split adds its trees, as LightGBM's do not
    by: Any = None  # each row's group

    def __init__(
        self, ds: Dataset, new_backend: NewBackend, objective: Objective, p: Parameters,
        n_threads: int, **hooks: Any,
    ) -> None:  # fmt: skip
        self.ds = ds
        self.objective = objective
        self.parameters = p
        self.n_threads = n_threads
        self._leaf_rules = checked_rules({k: p.grower[k] for k in LEAF_RULES if k in p.grower})
        has_gain, chooses = (hooks.get(name) is not None for name in ("gain", "choose"))
        self._has_own_rule = has_gain or chooses
        options = _beside_own_rule(p.grower, not chooses) if self._has_own_rule else p.grower
        self.learner = TreeLearner(
            ds, new_backend, n_threads=n_threads, seed=p.seed, **hooks, **options
        )
        self.is_settled = objective.is_settled  # for each tree of a round
        self.row_sampler = RowSampler(ds.n_rows, p, n_threads)
        self.feature_sampler = FeatureSampler(state_of(ds).table.usable, p)
        self.discretizer: Any = p.use_quantized_grad and GradientDiscretizer(
            num_grad_quant_bins=p.num_grad_quant_bins, seed=p.seed,
            stochastic_rounding=p.stochastic_rounding, n_threads=n_threads,
        )  # fmt: skip
        self._renews = p.use_quantized_grad and p.quant_train_renew_leaf
        if self._renews and np.any(self.learner.options.criterion.monotone):
            raise ValueError("quant_train_renew_leaf would undo the monotone_constraints")

        start = objective.start * (ds.info.base_margin is None)
        base_score = start * (abs(start) > EPSILON) * p.boost_from_average + 0.0
        # A first tree that cannot split still learns the average, as in LightGBM.
        self._first_constants = start * (not p.boost_from_average)
        base = base_score if len(base_score) > 1 else base_score[0]
        link_scale = p.sigmoid if p.objective == "binary" else 1.0
        self.booster = Booster(base_score=base, link=objective.link, link_scale=link_scale)
        self.booster._label_idx = ds.info.label_idx or 0
        self.booster._fitting = Fitting.of(p)
        self.scores: Any = starting_scores(ds, base_score)  # (n_outputs, n_rows)
        self.stats: Any = np.empty((*self.scores.shape, 2), np.float32)  # gradients and Hessians
        self._n_grown = 0  # rounds in which some tree split

    def follow(
        self, sets: Mapping[str, Dataset], functions: Sequence[Function],
        new_set: Callable[..., ValidSet] = ValidSet,
    ) -> None:  # fmt: skip
        """Measure these sets after each round, by the metrics and by these functions."""
        self._functions, self.valid_sets = functions, []
        for name, ds in sets.items():
            scores = partial(self.on_host, self.scores) if ds is self.ds else None
            self.valid_sets.append(new_set(name, ds, scores, self.booster, self.parameters))

    def run_round(self) -> tuple[list[Tree], list[Result]]:
        """Add a tree for each output to the booster, unless none splits, and measure the sets."""
        rows = self.start_round(self._n_grown)
        trees = [self._fit(output, rows) for output in range(len(self.is_settled))]
        if self.keeps_stumps or any(tree.n_leaves > 1 for tree in trees):
            self._n_grown += 1
        elif self.booster.n_trees and not self.keeps_rounds:
            trees = []
        for output, tree in enumerate(trees):
            self.booster.append(tree, output=None if data_of(tree).width else output)
            for valid in self.valid_sets:
                valid.add(tree, output, self.n_threads)
        results = [each for valid in self.valid_sets for each in valid.evaluate(self._functions)]
        return trees, results

    def _fit(self, output: int, rows: Any) -> Tree:
        tree = Tree(self.ds) if self.is_settled[output] else self._grow(output, rows)
        data = data_of(tree)
        if (n_leaves := data.n_leaves) > 1 or self.keeps_stumps:
            data.set_values(check_finite(data.values * self.parameters.learning_rate))
        else:
            tree.leaf_values = [0.0 if self.booster.n_trees else self._first_constants[output]]
        if n_leaves > 1 and rows is None and not data.width:
            self.learner.backend.add_leaf_values(data.values, self.scores[output])
        elif self.can_predict:
            add_to_scores(data, output, self.ds, self.scores, self.n_threads)
        else:
            scores, new_backend = self.scores[output:], self.learner.new_backend
            add_by_dividing(data, data.values, scores, new_backend, self.n_threads)
        return tree

    def _grow(self, output: int, rows: Any) -> Tree:
        learner, stats = self.learner, self.stats[output]
        learner.latest = None  # or the last tree's sample would stay in memory beside this one's
        summed, scales = self.discretized(stats) if self.discretizer else (stats, None)
        tree = learner.grow(summed, rows, self.features(), scales, self.by)
        self.set_leaves(tree, stats)
        return tree

    def features(self) -> Any:
        return self.feature_sampler.draw()

    def set_leaves(self, tree: Tree, stats: Any) -> None:
        """Newton steps, unless the search has left those already."""
        if self._renews or self._has_own_rule:
            sums = (
                self.learner.partition().sums(stats) if self._renews else self.learner.leaf_sums()
            )
            steps = leaf_output(sums[:, 0], sums[:, 1], self._leaf_rules)
            nodes = self.learner.backend.nodes
            lower, upper = (nodes.records[bound][nodes.leaves] for bound in ("lower", "upper"))
            tree.leaf_values = np.clip(steps, lower, upper)

    def start_round(self, iteration: int) -> Any:
        """Work out the gradients, and return the rows to grow on, or None for all."""
        self.objective.gradients(self.scores, self.stats)
        return self.row_sampler.draw(iteration, self.stats)

    def discretized(self, stats: Any) -> tuple[Any, Array]:
        return self.discretizer.discretize_gradients(*stats.T)

    @staticmethod
    def on_host(scores: Any) -> Array:
        return scores


def _beside_own_rule(options: dict[str, Any], is_gain: bool) -> dict[str, Any]:
    """The grower's options, less those for leaves. It refuses any others that cannot apply."""
    least = options.get("min_data_in_leaf", int(SplitParams().min_data_in_leaf))
    kept = {name: value for name, value in options.items() if name not in LEAF_RULES}
    if not is_gain:
        return kept
    # As in LightGBM, a leaf needs a row if no least Hessian keeps it from being empty.
    return kept | {"min_data_in_leaf": max(as_integer("min_data_in_leaf", least, 0), 1)}
