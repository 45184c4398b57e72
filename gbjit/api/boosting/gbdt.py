"""One round of boosting: gradients, a sample, a tree for each output, new scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import Function, Result, ValidSet
from gbjit.api.boosting.export.fitting import Fitting
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import FeatureSampler
from gbjit.api.boosting.scores import starting_scores
from gbjit.api.boosting.site import Site
from gbjit.api.common.scalars import as_integer
from gbjit.api.dataset.dataset import Dataset, state_of
from gbjit.api.trees.criterion import checked_rules
from gbjit.api.trees.learner import Request, TreeLearner
from gbjit.api.trees.options import GrowthOptions
from gbjit.api.trees.tree import Tree, scale_leaves
from gbjit.kernels.search.gain import EPSILON, SplitParams, leaf_output

LEAF_RULES = "lambda_l1", "lambda_l2", "max_delta_step"


class GBDT:
    def __init__(
        self, site: Site, parameters: Parameters, gain: Any, gain_params: Any, n_threads: int
    ) -> None:
        self._site = site
        self._parameters = p = parameters
        self._n_threads = n_threads
        placed = site.ds.to(p.device_type)  # a user's objective still gets the dataset itself
        self._has_own_gain = gain is not None
        self._leaf_rules = checked_rules({k: p.grower[k] for k in LEAF_RULES if k in p.grower})
        options = GrowthOptions(
            placed, gain=gain, gain_params=gain_params, n_threads=n_threads,
            **(_beside_own_gain(p.grower) if self._has_own_gain else p.grower),
        )  # fmt: skip
        self.learner = TreeLearner(state_of(placed), site.backends(placed), options)
        self._objective = objective = site.objective(p, n_threads)
        self._features = FeatureSampler(site.usable_features(), p)
        self._n_grown = 0  # rounds in which some tree split
        self._discretizer = None
        if p.use_quantized_grad:
            self._discretizer = site.discretizer(
                num_grad_quant_bins=p.num_grad_quant_bins, seed=p.seed,
                stochastic_rounding=p.stochastic_rounding, n_threads=n_threads,
            )  # fmt: skip
        self._renews = p.use_quantized_grad and p.quant_train_renew_leaf
        if self._renews and np.any(options.criterion.monotone):
            raise ValueError("quant_train_renew_leaf would undo the monotone_constraints")

        start = objective.start * (site.ds.info.base_margin is None)
        base_score = start * (abs(start) > EPSILON) * p.boost_from_average + 0.0
        # A first tree that cannot split still learns the average, as in LightGBM.
        self._first_constants = start * (not p.boost_from_average)
        self.booster = Booster(
            base_score=base_score if len(base_score) > 1 else base_score[0],
            link=objective.link,
            link_scale=p.sigmoid if p.objective == "binary" else 1.0,
        )
        self.booster._label_idx = site.ds.info.label_idx or 0
        self.booster._fitting = Fitting.of(p)
        self.state = site.row_state(objective, p, starting_scores(site.ds, base_score), n_threads)
        self.valid_sets: list[ValidSet] = []
        self._functions: Sequence[Function] = ()

    def follow(self, sets: Mapping[str, Dataset], functions: Sequence[Function]) -> None:
        """Measure these sets after each round, by the metrics and by these functions."""
        self._functions = functions
        for name, ds in sets.items():
            scores = self.state.scores if ds is self._site.ds else None
            valid = self._site.valid_set(name, ds, scores, self.booster, self._parameters)
            self.valid_sets.append(valid)

    def run_round(self) -> tuple[list[Tree], list[Result]]:
        trees, results = self._add_trees(), []
        for valid in self.valid_sets:
            for output, tree in enumerate(trees):
                valid.add(tree, output, self._n_threads)
            results += valid.evaluate(self._functions)
        return trees, results

    def _add_trees(self) -> list[Tree]:
        """Add a tree for each output to the booster, and return them; or none, if none splits."""
        rows = self.state.start_round(self._n_grown)
        trees = [self._fit(output, rows) for output in range(self._parameters.num_class)]
        grew = any(tree.n_leaves > 1 for tree in trees)
        self._n_grown += grew
        if not grew and self.booster.n_trees:
            return []
        for output, tree in enumerate(trees):
            self.booster.append(tree, output=output)
        return trees

    def _fit(self, output: int, rows: Any) -> Tree:
        is_settled = self._objective.is_settled[output]
        tree = Tree(self._site.ds) if is_settled else self._grow(output, rows)
        if tree.n_leaves == 1:
            tree.leaf_values = [0.0 if self.booster.n_trees else self._first_constants[output]]
            self.state.add_constant(output, tree.leaf_values[0])
            return tree
        scale_leaves(tree, self._parameters.learning_rate)
        self.state.add_tree(output, tree, self.learner)
        return tree

    def _grow(self, output: int, rows: Any) -> Tree:
        learner, stats = self.learner, self.state.stats(output)
        learner.latest = None  # or the last tree's sample would stay in memory beside this one's
        summed, scales = stats, None
        if self._discretizer is not None:
            summed, scales = self.state.discretized(output, self._discretizer)
        tree = learner.grow(Request(summed, rows, self._features.draw(), scales))
        if self._renews or self._has_own_gain:
            sums = (
                learner.grown_rows().partition.sums(stats) if self._renews else learner.leaf_sums()
            )
            tree.leaf_values = leaf_output(sums[:, 0], sums[:, 1], self._leaf_rules)
        return tree


def _beside_own_gain(options: dict[str, Any]) -> dict[str, Any]:
    """The grower's options, less those for leaves. It refuses any others that cannot apply."""
    least = options.get("min_data_in_leaf", int(SplitParams().min_data_in_leaf))
    kept = {name: value for name, value in options.items() if name not in LEAF_RULES}
    # As in LightGBM, a leaf needs a row if no least Hessian keeps it from being empty.
    return kept | {"min_data_in_leaf": max(as_integer("min_data_in_leaf", least, 0), 1)}
