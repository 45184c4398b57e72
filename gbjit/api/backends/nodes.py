"""The arrays of `kernels/tree/nodes.py`, and the pool of histograms. Both grow as needed."""

from dataclasses import replace
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array, aligned_empty
from gbjit.kernels.tree import nodes as kernels
from gbjit.kernels.tree.nodes import NO_SLOT, NO_SPLIT, NODE, SPLIT, NodeTable, Splits

ROOT = np.zeros(1, np.int64)  # as a wave
ROOT.flags.writeable = False

# The pool is reserved at once up to these, which costs nothing until it is written.
FIRST_BYTES, FIRST_SLOTS = 128 << 20, 128

Threshold = int | tuple[int, ...]

_split_nodes = kernels.split_nodes.specialize()


def empty_splits(size: int, n_sums: int, n_categories: int) -> Splits:
    sides = np.zeros((size, 2, n_sums))
    return Splits(np.zeros(size, SPLIT), sides, np.empty((size, n_categories), np.int32))


class Nodes:
    """`records[i]` is node i's NODE, `splits[i]` its best SPLIT, and `sums[i]` its statistics.

    The arrays are replaced when they grow, so read them anew after a split. They serve tree after
    tree: fresh memory would cost a page fault every 256 bins.
    """

    def __init__(
        self, n_sums: int = 0, n_features: int = 0, n_bins: int = 0, n_categories: int = 0,
        monotone: Array | None = None,
    ) -> None:  # fmt: skip
        self.pool: Array = np.zeros((0, n_bins, n_sums))
        self._hold(NodeTable(
            np.zeros(4, np.int64), np.empty(0, np.int8) if monotone is None else monotone,
            empty_splits(4, n_sums, n_categories), np.zeros(4, NODE), np.zeros((4, n_sums)),
            np.zeros((4, n_features), bool), *np.zeros((8, 4), np.int64),
        ))  # fmt: skip

    def _hold(self, table: NodeTable) -> None:
        self.table = table
        self.records, self.splits, self.sums = table.nodes, table.splits.records, table.sums

    @property
    def n_leaves(self) -> int:
        """Those of the tree, which has only the accepted splits."""
        return self.table.counts.item(kernels.N_LEAVES)

    @property
    def leaves(self) -> Array:
        """The node of each leaf."""
        return self.table.leaves[: self.n_leaves]

    @property
    def in_use(self) -> Array:
        """The NODEs of this tree, with those that were split in vain."""
        return self.records[: self.table.counts.item(kernels.N_NODES)]

    def reset(self, n_rows: int) -> None:
        """Leave only a root, which has slot 1."""
        self.records[0] = 0, 0, 0, 0, 0, n_rows, n_rows, 0.0, -np.inf, np.inf, 1, NO_SLOT
        self.splits["feature"][0] = NO_SPLIT
        self.table.leaves[0] = 0
        self.table.counts[:] = 1, 1, 2, 0

    def children(self, node: int) -> tuple[int, int]:
        left = self.records["left"].item(node)
        return left, left + 1

    def with_splits(self, wave: Array) -> Array:
        """Those of the searched nodes for which a split was found."""
        return wave[self.splits["feature"][wave] != NO_SPLIT]

    def split(self, wave: Array) -> None:
        """Give each node its split's two children, and make them leaves of the tree, in order."""
        self.reserve_children(len(wave))
        _split_nodes.run(self.table, wave)

    def set_split(self, node: Any, feature: int, threshold: Threshold, default_left: bool) -> None:
        """Give a node, or a wave, a split that no search found. It is trusted, and has no sums."""
        is_categorical = not isinstance(threshold, int)
        if not isinstance(threshold, int):
            self.reserve_categories(len(threshold))
            self.table.splits.categories[node, : len(threshold)] = threshold
            threshold = len(threshold)
        self.splits[node] = feature, threshold, default_left, is_categorical, 0.0, 0.0, 0.0

    def reserve_categories(self, n_left: int) -> None:
        splits = self.table.splits
        if (n_lacking := n_left - splits.categories.shape[1]) > 0:
            wider = np.pad(splits.categories, [(0, 0), (0, n_left + n_lacking)])
            self._hold(replace(self.table, splits=replace(splits, categories=wider)))

    def reserve_children(self, wave_size: int) -> None:
        n_nodes = self.table.counts.item(kernels.N_NODES)
        self.reserve_nodes(n_nodes + 2 * min(wave_size, n_nodes))

    def reserve_nodes(self, size: int) -> None:
        if size >= len(self.table.nodes):
            counts, monotone, splits, *others = self.table
            arrays, size = [*splits, *others], max(128, 2 * size)
            longer = [np.zeros((size, *array.shape[1:]), array.dtype) for array in arrays]
            for new, old in zip(longer, arrays, strict=True):
                new[: len(old)] = old
            self._hold(NodeTable(counts, monotone, Splits(*longer[:3]), *longer[3:]))

    def reserve_slots(self, most: float) -> None:
        """For the slots that are taken. About `most` histograms will ever be held at once.

        The first slot stays zero and the last is spare, since a scan may read past a feature.
        """
        if (n_slots := self.table.counts.item(kernels.N_SLOTS)) >= len(old := self.pool):
            first = min(FIRST_SLOTS, FIRST_BYTES // max(1, 8 * old.shape[1] * old.shape[2]))
            size = max(int(min(max(first, 2 * n_slots), most + 1)), n_slots + n_slots // 8) + 1
            self.pool = aligned_empty((size, *old.shape[1:]), np.float64, np.zeros)
            self.pool[1 : len(old)] = old[1:]
