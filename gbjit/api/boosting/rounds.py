"""One round of boosting: gradients, a sample, a tree for each output, new scores."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from gbjit.api.boosting.booster import Booster
from gbjit.api.boosting.evaluation import Function, Result, ValidSet
from gbjit.api.boosting.export.fitting import Fitting
from gbjit.api.boosting.objectives import Objective, make_objective
from gbjit.api.boosting.parameters import Parameters
from gbjit.api.boosting.sampling import FeatureSampler
from gbjit.api.boosting.scores import starting_scores
from gbjit.api.boosting.state import RowState, row_state
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_integer
from gbjit.api.dataset.dataset import Dataset
from gbjit.api.dataset.discretizer import GradientDiscretizer
from gbjit.api.trees.criterion import checked_rules
from gbjit.api.trees.grower import TreeGrower
from gbjit.api.trees.tree import Tree
from gbjit.kernels.search import gain as newton
from gbjit.kernels.search.gain import EPSILON

LEAF_RULES = "lambda_l1", "lambda_l2", "max_delta_step"


class Rounds:
    def __init__(
        self, ds: Dataset, parameters: Parameters, gain: Any, gain_params: Any, n_threads: int
    ) -> None:
        self._ds, self._parameters, self._n_threads = ds, parameters, n_threads
        placed = ds.to(parameters.device_type)  # a user's objective still gets `ds` itself
        options, self._has_own_gain = parameters.grower, gain is not None
        self._leaf_rules = checked_rules({k: options[k] for k in LEAF_RULES if k in options})
        self._grower = self._new_grower(
            placed, gain=gain, gain_params=gain_params, n_threads=n_threads,
            **(_beside_own_gain(options) if self._has_own_gain else options),
        )  # fmt: skip
        self._objective = objective = self._new_objective()
        self._features = FeatureSampler(self._usable_features(), parameters)
        self._n_grown = 0  # rounds in which some tree split
        self._discretizer = self._discretizer_if_any()
        if self._renews and np.any(self._grower._criterion.monotone):
            raise ValueError("quant_train_renew_leaf would undo the monotone_constraints")

        start = objective.start * (ds.info.base_margin is None)
        base_score = start * (abs(start) > EPSILON) * parameters.boost_from_average + 0.0
        # A first tree that cannot split still learns the average, as in LightGBM.
        self._first_constants = start * (not parameters.boost_from_average)
        self.booster = Booster(
            base_score=base_score if len(base_score) > 1 else base_score[0],
            link=objective.link,
            link_scale=parameters.sigmoid if parameters.objective == "binary" else 1.0,
        )
        self.booster._label_idx = ds.info.label_idx or 0
        self.booster._fitting = Fitting.of(parameters)
        self.state = self._new_state(placed, starting_scores(ds, base_score))
        self._followed: list[ValidSet] = []
        self._functions: Sequence[Function] = ()

    def follow(self, sets: Mapping[str, Dataset], functions: Sequence[Function]) -> None:
        """Measure these sets after each round, by the metrics and by these functions."""
        self._functions = functions
        self._followed = [
            self._new_valid_set(name, ds, self.state.scores if ds is self._ds else None)
            for name, ds in sets.items()
        ]

    def run(self) -> tuple[list[Tree], list[Result]]:
        trees, results = self._add_trees(), []
        for valid in self._followed:
            for output, tree in enumerate(trees):
                valid.add(tree, output, self._n_threads)
            results += valid.evaluate(self._functions)
        return trees, results

    def set_gain_params(self, params: Array) -> None:
        """For a caller in another process, whose array is not ours."""
        self._grower._set_gain_params(params)

    # Rounds that share their work with other processes replace these six.
    def _new_grower(self, placed: Dataset, **options: Any) -> TreeGrower:
        return TreeGrower(placed, **options)

    def _new_objective(self) -> Objective:
        return make_objective(self._ds, self._parameters, self._n_threads)

    def _usable_features(self) -> Array:
        return self._ds._table.usable

    def _new_discretizer(self, **options: Any) -> GradientDiscretizer:
        return GradientDiscretizer(**options)

    def _new_state(self, placed: Dataset, scores: Array) -> RowState:
        return row_state(placed, self._objective, self._parameters, scores, self._n_threads)

    def _new_valid_set(
        self, name: str, ds: Dataset, scores: Callable[[], Array] | None
    ) -> ValidSet:
        return ValidSet(name, ds, scores, self.booster, self._parameters)

    def _discretizer_if_any(self) -> GradientDiscretizer | None:
        if not (p := self._parameters).use_quantized_grad:
            return None
        return self._new_discretizer(
            num_grad_quant_bins=p.num_grad_quant_bins, stochastic_rounding=p.stochastic_rounding,
            seed=p.seed, n_threads=self._n_threads,
        )  # fmt: skip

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
        self._grower._forget_partition()
        tree = Tree(self._ds) if self._objective.is_settled[output] else self._grow(output, rows)
        if tree.n_leaves == 1:
            tree.leaf_values = [0.0 if self.booster.n_trees else self._first_constants[output]]
            self.state.add_constant(output, tree.leaf_values[0])
            return tree
        tree.leaf_values = tree.leaf_values * self._parameters.learning_rate
        self.state.add_tree(output, tree, self._grower.partition)
        return tree

    @property
    def _renews(self) -> bool:
        return self._parameters.use_quantized_grad and self._parameters.quant_train_renew_leaf

    def _grow(self, output: int, rows: Any) -> Tree:
        grower, features, stats = self._grower, self._features.draw(), self.state.stats(output)
        if self._discretizer is None:
            tree = grower.grow(stats, rows=rows, features=features)
        else:
            quantized, scales = self.state.discretized(output, self._discretizer)
            tree = grower.grow(quantized, rows=rows, features=features, scales=scales)
        if self._renews:
            tree.leaf_values = self._newton_steps(grower.partition.sums(stats))
        elif self._has_own_gain and (sums := tree.leaf_stats) is not None:
            # An oblivious tree may have empty leaves, whose sums are only rounding errors.
            has_rows = grower.partition.leaf_sizes > 0
            tree.leaf_values = self._newton_steps(sums * has_rows[:, None])
        return tree

    def _newton_steps(self, sums: Array) -> list[float]:
        return [newton.lone_output(grad, hess, self._leaf_rules) for grad, hess in sums.tolist()]


def _beside_own_gain(options: dict[str, Any]) -> dict[str, Any]:
    """The grower's options, less those for leaves. It refuses any others that cannot apply."""
    least = options.get("min_data_in_leaf", int(newton.SplitParams().min_data_in_leaf))
    kept = {name: value for name, value in options.items() if name not in LEAF_RULES}
    # As in LightGBM, a leaf needs a row if no least Hessian keeps it from being empty.
    return kept | {"min_data_in_leaf": max(as_integer("min_data_in_leaf", least, 0), 1)}
