"""What a new tree's leaves hold: Newton steps, an objective's percentiles, or linear models."""

from typing import TYPE_CHECKING

import numpy as np

from gbjit.api.dataset.dataset import state_of
from gbjit.api.trees import linear_fit
from gbjit.api.trees.leaf_order import LeafOrder
from gbjit.api.trees.linear import LinearLeaves
from gbjit.api.trees.options import leaf_rules
from gbjit.api.trees.partition import RowsByLeaf
from gbjit.api.trees.rows import raw_rows
from gbjit.api.trees.structure import make_monotone
from gbjit.api.trees.tree import Tree, data_of
from gbjit.api.trees.tree_data import TreeData
from gbjit.kernels.search.gain import leaf_output

if TYPE_CHECKING:
    from gbjit.api.boosting.gbdt import GBDT


class Leaves:
    def __init__(self, gbdt: "GBDT", has_own_rule: bool) -> None:
        """With a user's gain or choice of splits, the search leaves no Newton steps."""
        self._gbdt, self._has_own_rule, p = gbdt, has_own_rule, gbdt.parameters
        self.asks_objective = gbdt.objective.sets_leaves
        self._renews = p.use_quantized_grad and p.quant_train_renew_leaf
        if self._renews and np.any(gbdt.learner.options.criterion.monotone):
            raise ValueError("quant_train_renew_leaf would undo the monotone_constraints")
        if p.linear_tree:
            state = state_of(gbdt.ds)
            if state.options.zero_as_missing or state.table.mappers.is_rounded.any():
                raise ValueError(
                    "linear_tree cannot be combined with zero_as_missing, or with the missing "
                    "values of a DMatrix; give an array, a frame or a SciPy matrix with NaN"
                )
            raw_rows(gbdt.ds)

    def set(self, tree: Tree, output: int) -> None:
        gbdt, data = self._gbdt, data_of(tree)
        if self._renews or self._has_own_rule:
            self._set_newton_steps(tree, output)
        is_linear = gbdt.parameters.linear_tree
        if (is_linear or self.asks_objective) and (data.n_leaves > 1 or gbdt.keeps_stumps):
            by_leaf = RowsByLeaf.of_backend(gbdt.learner.backend)
            if is_linear:
                data.linear = self._models(data, by_leaf, output)
            if self.asks_objective:
                self._set_percentiles(data, by_leaf, output)

    def _set_newton_steps(self, tree: Tree, output: int) -> None:
        gbdt, learner = self._gbdt, self._gbdt.learner
        sums = learner.partition().sums(gbdt.stats[output]) if self._renews else learner.leaf_sums()
        steps = leaf_output(sums[:, 0], sums[:, 1], leaf_rules(gbdt.parameters.grower))
        nodes = learner.backend.nodes
        lower, upper = (nodes.records[bound][nodes.leaves] for bound in ("lower", "upper"))
        tree.leaf_values = np.clip(steps, lower, upper)

    def _models(self, tree: TreeData, by_leaf: RowsByLeaf, output: int) -> LinearLeaves:
        gbdt = self._gbdt
        if not (gbdt.booster.n_trees or gbdt.scheme.averages):  # as in LightGBM
            return LinearLeaves.flat(tree.n_leaves)
        stats = np.ascontiguousarray(gbdt.stats[output][:, :2])
        ridge = gbdt.parameters.linear_lambda
        return linear_fit.fit_paths(tree, gbdt.router.raw, by_leaf, stats, ridge, gbdt.n_threads)

    def _set_percentiles(self, tree: TreeData, by_leaf: RowsByLeaf, output: int) -> None:
        gbdt = self._gbdt
        values = gbdt.objective.leaf_values(by_leaf, gbdt.on_host(gbdt.scores)[output])
        if (linear := tree.linear) is not None:  # the models stay as they are
            tree.linear = linear._replace(offsets=linear.offsets + (tree.values - values))
        tree.set_values(values)
        self.keep_monotone(tree)

    def keep_monotone(self, tree: TreeData) -> None:
        """For values that the search has not bounded."""
        if (monotone := self._gbdt.learner.options.criterion.monotone) is None:
            return
        if self._gbdt.parameters.grower.get("monotone_constraints_method", "basic") == "basic":
            make_monotone(tree, monotone)
        else:
            LeafOrder(tree, monotone).restore()
