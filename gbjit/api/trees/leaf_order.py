"""Monotone constraints between just those leaves that one feature's change can lead between.

`structure.make_monotone` asks more, as the method "basic" does: all of one side below all of the
other. That would change the trees of the other two methods, though they keep the constraints.
"""

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.trees.split_list import listed
from gbjit.api.trees.structure import bins_going_left, make_monotone
from gbjit.api.trees.tree_data import TreeData, check_finite

MOST_LEAVES = 4096  # the cost grows with their square; larger trees are clipped by sides


class LeafOrder:
    def __init__(self, tree: TreeData, monotone: Array) -> None:
        self._tree, self._monotone = tree, monotone
        self._pairs = _ordered_pairs(tree, monotone) if tree.n_leaves <= MOST_LEAVES else None

    @property
    def is_broken(self) -> bool:
        if self._pairs is None:
            return False
        lower, higher = self._pairs
        return bool((self._tree.values[lower] > self._tree.values[higher]).any())

    def restore(self) -> None:
        """A leaf goes midway between the highest that should lie below it and the lowest above."""
        if self._pairs is None:
            return make_monotone(self._tree, self._monotone)
        self._tree.refuse_linear("monotone_constraints")
        values, (low, high) = check_finite(self._tree.values), self._pairs
        self._tree.set_values((_raised(values, low, high) - _raised(-values, high, low)) / 2)


def _raised(values: Array, low: Array, high: Array) -> Array:
    values = values.copy()
    while (values[low] > values[high]).any():
        np.maximum.at(values, high, values[low])
    return values


def _ordered_pairs(tree: TreeData, monotone: Array) -> tuple[Array, ...]:
    """Leaf low[i] must not lie above leaf high[i]."""
    splits, shape = listed(tree.splits.table()), (tree.n_leaves, tree.n_leaves)
    n_apart, is_below = np.zeros(shape, np.int16), np.zeros(shape, bool)
    for j in {split.feature for _, split in splits}:
        mapper = tree.binning.mapper(j)
        has_bin = np.ones((tree.n_leaves, mapper.n_bins), np.float32)
        for new_leaf, (leaf, split) in enumerate(splits, 1):
            has_bin[new_leaf] = has_bin[leaf]
            if split.feature == j:
                goes_left = bins_going_left(mapper, split.threshold, split.default_left)
                has_bin[leaf] *= goes_left
                has_bin[new_leaf] *= 1 - goes_left
        is_apart = has_bin @ has_bin.T == 0
        if monotone[j]:
            if mapper.missing_bin is not None:  # it has no place in the order
                has_bin[:, mapper.missing_bin] = 0
            places = np.where(has_bin, monotone[j] * np.arange(mapper.n_bins), np.nan)
            is_before = np.fmax.reduce(places, 1)[:, None] < np.fmin.reduce(places, 1)
            is_below |= is_before & is_apart
        n_apart += is_apart
    return (is_below & (n_apart == 1)).nonzero()
