"""`Booster.refit`: boosting again, round by round, with the splits that are there."""

from itertools import groupby
from typing import Any

import numpy as np

from gbjit.api.boosting import conflicts, idle
from gbjit.api.boosting.ensemble import Ensemble
from gbjit.api.boosting.export.fitting import PARAMETERS, Fitting
from gbjit.api.boosting.labels import LOCAL_ROWS
from gbjit.api.boosting.objectives import BUILT_IN, Objective, check_link, make_objective
from gbjit.api.boosting.parameters import Parameters, by_main_name, read_parameters
from gbjit.api.boosting.scores import starting_scores
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_real
from gbjit.api.dataset.dataset import Dataset, as_reference
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.matrix.described import MatrixBase
from gbjit.api.trees import linear_fit
from gbjit.api.trees.by_feature import checked_monotone
from gbjit.api.trees.leaf_order import LeafOrder
from gbjit.api.trees.linear import LinearLeaves, Values
from gbjit.api.trees.options import leaf_rules
from gbjit.api.trees.partition import RowsByLeaf
from gbjit.api.trees.rows import raw_rows
from gbjit.api.trees.tree_data import TreeData, check_finite
from gbjit.kernels.search.gain import EPSILON, leaf_output


def fields_of(X: Any, n_rows: int, y: Any, weight: Any, group: Any, init_score: Any) -> MetaInfo:
    info = X.info.copy() if isinstance(X, Dataset | MatrixBase) else MetaInfo(n_rows, 0)
    info._set_given(y, weight, group, init_score, None)
    return info


def refit(
    ensemble: Ensemble, fitting: Fitting | None, X: Any, leaves: Array, info: MetaInfo,
    decay_rate: Any, params: dict[str, Any], n_threads: int,
) -> Fitting:  # fmt: skip
    """Change the trees in place. `leaves` is (n_trees, n_rows)."""
    if not 0 <= (decay := as_real("decay_rate", decay_rate)) <= 1:
        raise ValueError(f"decay_rate must be from 0 to 1, not {decay_rate}")
    members, given = ensemble.members, by_main_name(params)
    if not members or any(member.data.width for member in members):
        raise ValueError("refit needs trees, and cannot be combined with vector leaves")
    p = _parameters(ensemble, fitting, given)
    objective = _objective(X, info, p, n_threads)
    check_link(objective, ensemble, "the booster")
    monotone = None
    if directions := p.grower.get("monotone_constraints", ()):
        monotone = checked_monotone(directions, as_reference(members[0].tree))
    leaf_fit = _LeafFit(X, objective, decay, [member.data for member in members], n_threads)

    base = ensemble.base_from(0)
    ensemble.set_base(ensemble.base * 0 if ensemble.has_width else 0.0)
    scores = starting_scores(info, base * 0)
    stats, numbers = np.empty((*scores.shape, 2), np.float32), ensemble.round_numbers()
    for number, own in groupby(np.argsort(numbers, kind="stable").tolist(), numbers.__getitem__):
        trees = [(t, members[t].data, members[t].output or 0) for t in own]
        is_first = ensemble.average_output or not number
        for _, tree, k in trees:
            if is_first and tree.shrinkage in (0, 1):  # it may hold the base score
                tree.shrinkage = 1.0
            elif "learning_rate" in given:
                tree.shrinkage = p.learning_rate
            tree.take_in(base[k])  # as in LightGBM, which has no base score
            base[k] = 0
        # From 0, one Newton step would overshoot the logarithm of a large mean without bound.
        is_far = objective.link == "exp" and info.base_margin is None
        start = objective.start * (is_far and is_first and trees[0][1].shrinkage == 1)
        objective.gradients(scores + start[:, None] if start.any() else scores, stats)
        for t, tree, k in trees:
            order = None if monotone is None else LeafOrder(tree, monotone)
            # The trees of an init_model may have grown without the constraints.
            was_free = order and order.is_broken and "monotone_constraints" not in given
            leaf_fit.move(tree, leaves[t], scores[k], stats[k], start[k])
            if order and not was_free:
                order.restore()
            if not ensemble.average_output:
                leaf_fit.add(tree, leaves[t], scores[k])
    if base.any():
        ensemble.set_base(base)  # of the outputs without trees
    return Fitting.of(p, monotone)


def _parameters(ensemble: Ensemble, fitting: Fitting | None, given: dict[str, Any]) -> Parameters:
    for name in given.keys() - PARAMETERS:
        raise ValueError(f"{name} has no effect in refit, where only {', '.join(PARAMETERS)} can")
    own = {} if fitting is None else fitting.for_refit
    if own.get("objective", "custom") == "custom" and "objective" not in given:
        raise ValueError(
            "the booster does not know its objective, or a hook set its leaves; give refit "
            "objective="
        )
    if ensemble.average_output:
        if "learning_rate" in given:
            raise ValueError("learning_rate has no effect in the refit of a random forest")
    elif "learning_rate" not in given and not all(m.data.shrinkage for m in ensemble.members):
        raise ValueError("a tree does not know its learning rate; give refit learning_rate=")
    p = read_parameters(own | given | {"num_class": ensemble.n_outputs}, None, None)
    conflicts.check_parameters(p)
    p.linear_tree = any(member.data.linear for member in ensemble.members)
    idle.check_parameters(p, given, True)
    return p


def _objective(X: Any, info: MetaInfo, p: Parameters, n_threads: int) -> Objective:
    if not callable(p.objective):
        return BUILT_IN[p.objective](info, p, n_threads, LOCAL_ROWS)
    if not isinstance(X, Dataset):
        raise TypeError("an objective of your own reads a Dataset, so give refit one as X")
    return make_objective(Dataset._of(X._contents._replace(info=info), n_threads), p, n_threads)


class _LeafFit:
    def __init__(
        self, X: Any, objective: Objective, decay: float, trees: list[TreeData], n_threads: int
    ) -> None:
        self._objective, self._decay, self._n_threads = objective, decay, n_threads
        self._rules = leaf_rules(objective.parameters.grower)
        if linear := [(tree.binning, tree.linear) for tree in trees if tree.linear]:
            binning = linear[0][0]
            rows = binning.read(raw_rows(X, binning) if isinstance(X, Dataset) else X, n_threads)
            features = np.unique(np.concatenate([own.features for _, own in linear]))
            self._raw = Values.of(rows, features, np.float32)

    def move(
        self, tree: TreeData, leaves: Array, scores: Array, stats: Array, start: float
    ) -> None:
        """A leaf without rows decays towards `start`, where the gradients were taken."""
        n_leaves, share = tree.n_leaves, (1 - self._decay) * (tree.shrinkage or 1)
        if self._objective.sets_leaves:
            steps = self._objective.leaf_values(RowsByLeaf.of_leaves(leaves, n_leaves), scores)
        else:
            grad, hess = (np.bincount(leaves, column, n_leaves) for column in stats.T)
            steps = leaf_output(grad, hess + EPSILON, self._rules)
        values = check_finite(self._decay * tree.values + share * (start + steps))
        if (old := tree.linear) is not None:
            slopes, intercepts = linear_fit.solve(
                old.ptr, old.features, self._raw, RowsByLeaf.of_leaves(leaves, n_leaves), stats,
                self._objective.parameters.linear_lambda, self._n_threads,
            )  # fmt: skip
            slopes = self._decay * old.coefficients + share * np.nan_to_num(slopes)
            offsets = self._decay * old.offsets + share * np.nan_to_num(intercepts - steps)
            tree.linear = LinearLeaves(old.ptr, old.features, slopes, offsets)
        tree.set_values(values)

    def add(self, tree: TreeData, leaves: Array, scores: Array) -> None:
        scores += tree.values[leaves]
        if tree.linear is not None:
            self._raw.add(tree.linear, leaves, scores, self._n_threads)
