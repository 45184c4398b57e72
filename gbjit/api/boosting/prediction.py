"""Some rounds of a booster, ready to predict."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gbjit.api.bins.search_tables import grids
from gbjit.api.boosting.members import Member
from gbjit.api.boosting.scores import linked
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_flag
from gbjit.api.trees.predictor import Predictor
from gbjit.api.trees.tree_data import TreeData
from gbjit.kernels.prediction.public import PackedBooster

SCORES, RAW_SCORES, LEAVES, CONTRIBUTIONS, INTERACTIONS = range(5)

Addend = tuple[
    TreeData, Array, int
]  # a tree, a line for each leaf, and the first output they add to


def kind_of(raw_score: Any, pred_leaf: Any, pred_contrib: Any, pred_interactions: Any) -> int:
    """What `predict` is asked for."""
    if pred_leaf is pred_contrib is pred_interactions is False:
        return RAW_SCORES if as_flag("raw_score", raw_score) else SCORES
    flags = {
        "pred_leaf": pred_leaf,
        "pred_contrib": pred_contrib,
        "pred_interactions": pred_interactions,
    }
    asked = [kind for kind, item in enumerate(flags.items(), LEAVES) if as_flag(*item)]
    if len(asked) > 1:
        raise ValueError("give only one of pred_leaf, pred_contrib and pred_interactions")
    return max([*asked, RAW_SCORES * as_flag("raw_score", raw_score)])


class Rounds(NamedTuple):
    members: Sequence[Member]
    n_rounds: int
    predictor: Predictor
    start: Array  # (n_outputs, 1)
    link: str
    link_scale: float
    is_flat: bool  # whether predictions have one dimension
    n_features: int | None  # None for a booster without trees
    default_threads: int | None

    def finish(self, scores: Array, kind: int) -> Array:
        """From (n_outputs, n_rows) sums to what users get."""
        if kind == SCORES:
            if self.link == "softmax" and len(scores) == 1:
                raise ValueError(
                    "the softmax link needs several outputs; give a base_score for each"
                )
            scores = linked(scores, self.link, self.link_scale)
        return scores[0] if self.is_flat or (kind == SCORES and self.link == "argmax") else scores.T

    def by_adding(self, add_up: Callable[[list[Addend], Array], Array], kind: int) -> Array:
        """Scores or leaves, where `add_up` gives (n_outputs, n_rows) sums from each one's start."""
        if kind == LEAVES:
            trees = enumerate(self.predictor.trees)
            addends = [(tree, np.arange(tree.n_leaves, dtype=np.int32), t) for t, tree in trees]
            return add_up(addends, np.zeros(len(addends), np.int32)).T
        self.predictor.refuse_linear("a column split")
        addends = [(data, data.values, output or 0) for _, data, output in self.members]
        return self.finish(add_up(addends, self.start[:, 0]), kind)

    def without_rows(self, kind: int) -> Array:
        """A dense result's dtype, and its shape but for the rows."""
        if kind < LEAVES:
            return self.finish(self.start[:, :0], kind)
        if kind == LEAVES:
            return np.empty((0, len(self.members)), np.int32)
        n_outputs, side = len(self.start), self.explained_features() + 1
        if kind == CONTRIBUTIONS:
            return np.empty((0, n_outputs * side))
        return np.empty((0, n_outputs, side, side) if n_outputs > 1 else (0, side, side))

    def explained_features(self) -> int:
        if self.n_features is None:
            raise ValueError("a booster without trees has no features to explain")
        return self.n_features

    def pack(self) -> PackedBooster:
        self.predictor.refuse_linear("pack")
        if len(self.predictor.forests) != 1:
            raise ValueError("pack needs a booster with trees, which all have the same bins")
        forest, values = self.predictor.forests[0][0], self.predictor.values[0]
        for marker in forest.binning.origin.markers:
            raise ValueError(
                f"the training file was read with {marker.number:g} among its na_values, which a "
                "packed booster cannot hold; use predict"
            )
        tables = grids(forest.binning.kept.take(forest.places))
        arrays = self.start[:, 0], forest.trees, values, forest.features, forest.packed.routes
        own: Any = [array.copy() for array in (*arrays, forest.packed.tables, *tables)]
        for array in own:
            array.flags.writeable = False
        return PackedBooster(forest.binning.n_features, *own)
