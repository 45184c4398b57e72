"""The nodes of a growing tree: the arrays of `kernels/tree/nodes.py`, which grow as needed."""

from typing import NamedTuple

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.kernels.tree import nodes as kernels
from gbjit.kernels.tree.nodes import COUNTS, NO_SLOT, NO_SPLIT, NODE, SPLIT, NodeTable, Splits

ROOT = np.zeros(1, np.int64)  # as a wave
ROOT.flags.writeable = False

Threshold = int | tuple[int, ...]

_UNCONSTRAINED = np.empty(0, np.int8)


def empty_splits(size: int, n_sums: int, n_categories: int) -> Splits:
    sides = np.zeros((size, 2, n_sums))
    return Splits(np.zeros(size, SPLIT), sides, np.empty((size, n_categories), np.int32))


class Accepted(NamedTuple):
    """A tree's splits in the order that they were accepted, and the outputs of its leaves."""

    leaves: Array  # the one that each divides
    splits: Splits
    leaf_values: Array


class Nodes:
    """`records[i]` is node i's NODE, `splits[i]` its best SPLIT, and `sums[i]` its statistics.

    The arrays are replaced when they grow, so read them anew after `add_children`.
    """

    def __init__(
        self, n_sums: int = 0, n_features: int = 0, n_categories: int = 0,
        monotone: Array | None = None, max_slots: int = 0,
    ) -> None:  # fmt: skip
        self.max_slots = max_slots  # about the most histograms that are held at once
        self.n_nodes = 0
        self._monotone = _UNCONSTRAINED if monotone is None else monotone
        self._add_children = kernels.add_children.specialize()
        self._describe_tree = kernels.describe_tree.specialize()
        self._allocate(3, n_sums, n_features, n_categories)

    @property
    def n_leaves(self) -> int:
        """Those of the tree, which has only the accepted splits."""
        return self.table.counts.item(0)[0]

    @property
    def n_slots(self) -> int:
        """The slots that have been used, with ZERO_SLOT."""
        return self.table.counts.item(0)[1]

    def reset(self, n_rows: int) -> None:
        """Leave only a root."""
        self.n_nodes = 1
        self.records[0] = 0, 0, 0, 0, 0, n_rows, n_rows, 0.0, -np.inf, np.inf, NO_SLOT, NO_SLOT
        self.splits["feature"][0] = NO_SPLIT
        self.table.counts[0] = 1, 1, 0

    def with_splits(self, wave: Array) -> Array:
        """Those of the searched nodes for which a split was found."""
        return wave[self.splits["feature"][wave] != NO_SPLIT]

    def accept(self, wave: Array) -> None:
        """Make these nodes' splits part of the tree, in this order. Their parents' must be."""
        kernels.accept_wave(self.table, wave)

    def add_children(self, wave: Array) -> range:
        """Give each node the two children of its split, and return their numbers."""
        first, stop = self.n_nodes, self.n_nodes + 2 * len(wave)
        if stop > len(self.records):
            self._resize(max(64, 2 * stop), self.table.splits.categories.shape[1])
        self._add_children.run(self.table, wave, self._monotone, first)
        self.n_nodes = stop
        return range(first, stop)

    def remove_children(self, wave: Array) -> None:
        """Undo the last `add_children`."""
        self.records["left"][wave] = 0
        self.n_nodes -= 2 * len(wave)

    def set_split(self, node: int, feature: int, threshold: Threshold, default_left: bool) -> None:
        """Give a node a split that no search found. It is trusted, and has no sums."""
        is_categorical = not isinstance(threshold, int)
        if not isinstance(threshold, int):
            if len(threshold) > self.table.splits.categories.shape[1]:
                self._resize(len(self.records), 2 * len(threshold))
            self.table.splits.categories[node, : len(threshold)] = threshold
            threshold = len(threshold)
        self.splits[node] = feature, threshold, default_left, is_categorical, 0.0, 0.0, 0.0, 0.0

    def leaves(self) -> Array:
        """The node of each leaf of the tree, by the leaf's number."""
        records = self.records[: self.n_nodes]
        lefts = records["left"][records["new_leaf"] > 0]
        in_tree = np.concatenate([ROOT, lefts, lefts + 1])
        leaves = in_tree[records["new_leaf"][in_tree] == 0]
        return leaves[records["leaf"][leaves].argsort()]

    def accepted(self) -> Accepted:
        """Copy out the tree. Afterwards every node has the number of the leaf that it lies in."""
        n_splits, (_, sides, categories) = self.n_leaves - 1, self.table.splits
        leaves, values = np.empty(n_splits, np.int32), np.empty(n_splits + 1)
        splits = empty_splits(n_splits, sides.shape[2], categories.shape[1])
        self._describe_tree.run(self.table, self.n_nodes, leaves, splits, values)
        if categories.shape[1] > 64:  # most of such room is unused
            most = splits.records["threshold"][splits.records["is_categorical"]].max(initial=0)
            splits = splits._replace(categories=splits.categories[:, :most].copy())
        return Accepted(leaves, splits, values)

    def _allocate(self, size: int, n_sums: int, n_features: int, n_categories: int) -> None:
        self.records = np.empty(size, NODE)
        self.sums = np.zeros((size, n_sums))
        splits = empty_splits(size, n_sums, n_categories)
        self.splits = splits.records
        masks = np.empty((size, n_features), bool)
        accepted, free_slots = np.empty((2, size), np.int64)
        self.table = NodeTable(
            self.records, splits, self.sums, masks, accepted, free_slots, np.empty(1, COUNTS)
        )

    def _resize(self, size: int, n_categories: int) -> None:
        old = self.table
        self._allocate(size, old.sums.shape[1], old.feature_masks.shape[1], n_categories)
        for target, source in zip(_arrays(self.table), _arrays(old), strict=True):
            target[tuple(map(slice, source.shape))] = source


def _arrays(table: NodeTable) -> list[Array]:
    return [table.nodes, *table.splits, *table[2:]]
