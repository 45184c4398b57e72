"""The rows of each leaf."""

import threading
from typing import Any, Self

import numpy as np

from gbjit.api.backends.interface import NewBackend, Vector
from gbjit.api.backends.nodes import Nodes
from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_leaf, resolve_threads
from gbjit.api.dataset.dataset import Dataset, backends_of, default_threads_of, state_of
from gbjit.api.dataset.splitting import Split, SplitInfo, checked_split
from gbjit.api.dataset.state import DatasetState
from gbjit.api.trees.split_list import SplitList


class LeafRows:
    """A `Partition` that trusts its arguments, on any back end. It keeps `sample`."""

    def __init__(self, new_backend: NewBackend, n_threads: int, sample: Vector | None) -> None:
        self.backend = new_backend(n_threads)
        self.nodes = Nodes()
        self.backend.start(self.nodes, sample)
        self.node_of_leaf = [0]
        self.splits: list[tuple[int, SplitInfo]] = []
        self.lock = threading.RLock()  # kernels trust the nodes
        self._of_all_rows = (
            None if sample is None else lambda: LeafRows(new_backend, n_threads, None)
        )

    @classmethod
    def of(cls, new_backend: NewBackend, n_threads: int, rows: Any) -> Self:
        """From rows as a user gives them."""
        sample = None if rows is None else new_backend(n_threads).read_rows(rows).copy()
        return cls(new_backend, n_threads, sample)

    @property
    def leaf_sizes(self) -> Array:
        with self.lock:
            return self.nodes.records["n_rows"][self.node_of_leaf].astype(np.int64)

    def split(self, leaf: int, split: SplitInfo) -> int:
        """Return the new leaf's number."""
        with self.lock:
            return len(self.follow([(leaf, split)]).splits)

    def follow(self, splits: list[tuple[int, SplitInfo]]) -> Self:
        """Make splits as if one after another, but a level at a time."""
        nodes, node_of_leaf = self.nodes, self.node_of_leaf.copy()
        levels: dict[int, list[tuple[int, int, SplitInfo]]] = {}
        depths: dict[int, int] = {}
        for new_leaf, (leaf, split) in enumerate(splits, len(node_of_leaf)):
            depths[leaf] = depths[new_leaf] = depths.get(leaf, 0) + 1
            levels.setdefault(depths[leaf], []).append((leaf, new_leaf, split))
        node_of_leaf += [0] * len(splits)
        for level in levels.values():
            wave = np.array([node_of_leaf[leaf] for leaf, _, _ in level])
            for leaf, _, split in level:
                nodes.set_split(
                    node_of_leaf[leaf], split.feature, split.threshold, split.default_left
                )
            nodes.records["new_leaf"][wave] = [new_leaf for _, new_leaf, _ in level]
            lefts = nodes.add_children(wave)[::2]
            try:
                self.backend.partition(wave)
            except BaseException:
                nodes.remove_children(wave)
                raise
            for left, (leaf, new_leaf, _) in zip(lefts, level, strict=True):
                node_of_leaf[leaf], node_of_leaf[new_leaf] = left, left + 1
        self.node_of_leaf = node_of_leaf
        self.splits += splits
        return self

    def sums(self, stats: Any) -> Array:
        with self.lock:
            return self.backend.sum_leaves(
                np.array(self.node_of_leaf), self.backend.read_stats(stats)
            )

    def add_leaf_values(self, values: Array, out: Vector) -> None:
        """Add values[leaf] to out[row], for every row of the dataset."""
        with self.lock:
            whole = self if self._of_all_rows is None else self._of_all_rows().follow(self.splits)
            whole.backend.add_leaf_values(values, out)


class Partition:
    """A dataset's rows, divided among the leaves of a tree. It starts as one leaf, number 0.

    Parameters
    ----------
    ds : Dataset
    rows : integers or boolean mask, optional
        The sample to divide, in any order; repeats are kept. By default, all rows.
    n_threads : int, optional
        By default, the dataset's.

    Examples
    --------
    >>> partition = Partition(Dataset([[3.0], [1.0], [2.0], [1.0]], min_data_in_bin=1))
    >>> partition.split(0, Split(feature=0, threshold=1))
    1
    >>> partition.rows(0), partition.leaf_index()
    (array([1, 3], dtype=int32), array([1, 0, 1, 0], dtype=int32))
    """

    __slots__ = ("__weakref__", "_data", "_leaf_rows")  # so that a misspelt attribute is an error

    def __init__(self, ds: Dataset, *, rows: Any = None, n_threads: int | None = None) -> None:
        self._data = state_of(ds)
        n_threads = resolve_threads(n_threads, default_threads_of(ds))
        self._leaf_rows = LeafRows.of(backends_of(ds), n_threads, rows)

    @property
    def n_leaves(self) -> int:
        return len(self._leaf_rows.node_of_leaf)

    @property
    def leaf_sizes(self) -> Array:
        """The number of rows in each leaf."""
        return self._leaf_rows.leaf_sizes

    def split(self, leaf: int, split: Split) -> int:
        """Divide a leaf, keeping the order of its rows.

        The left side keeps the leaf's number. The right side gets the next one, which is returned.
        """
        info = checked_split(split, self._data.table.mappers, self._data.info.feature_names)
        return self._leaf_rows.split(as_leaf(leaf, self.n_leaves), info)

    def rows(self, leaf: int, *, on_device: bool = False) -> Any:
        """A copy of one leaf's row numbers. `on_device` is as in `Dataset.split`."""
        leaf_rows = self._leaf_rows
        with leaf_rows.lock:
            node = leaf_rows.node_of_leaf[as_leaf(leaf, self.n_leaves)]
            copied = leaf_rows.backend.rows_of(node).copy()
        return leaf_rows.backend.hand_out(copied, on_device)

    def leaf_index(self, *, on_device: bool = False) -> Any:
        """The leaf of every row of the dataset, whether it is in the sample or not."""
        leaf_rows = self._leaf_rows
        index = leaf_rows.backend.zeros(self._data.table.n_rows)
        with leaf_rows.lock:
            leaf_rows.add_leaf_values(np.arange(self.n_leaves, dtype=np.int32), index)
        return leaf_rows.backend.hand_out(index, on_device)

    def sums(self, stats: Any) -> Array:
        """The (n_leaves, K) sums of `stats`, which is as in `Dataset.construct_histograms`."""
        return self._leaf_rows.sums(stats)

    def __repr__(self) -> str:
        return f"<Partition: {self.leaf_sizes.sum():,} rows in {self.n_leaves:,} leaves>"

    def __reduce__(self) -> Any:
        raise TypeError("a Partition cannot be pickled or copied; tree.partition(ds) makes another")


class GrownRows:
    """The rows of a grower's tree, which are divided again only if someone asks.

    The grower's own buffer will not do: nodes that were split in vain have reordered it.
    """

    def __init__(
        self, data: DatasetState, new_backend: NewBackend, n_threads: int, sample: Vector | None
    ) -> None:
        self._data = data
        self._new_backend = new_backend
        self.n_threads = n_threads
        self.sample = sample
        self.splits = SplitList()
        self._partition: Partition | None = None

    @property
    def partition(self) -> Partition:
        if self._partition is None:
            leaf_rows = LeafRows(self._new_backend, self.n_threads, self.sample)
            self._partition = partition_of(self._data, leaf_rows.follow(self.splits.infos()))
        return self._partition

    def split(self, leaf: int, split: SplitInfo) -> int:
        """Follow a tree that grows step by step, and return the new leaf's number."""
        self.splits.append(leaf, split)
        if self._partition is None:
            return len(self.splits)
        return leaf_rows_of(self._partition).split(leaf, split)


def partition_of(data: DatasetState, leaf_rows: LeafRows) -> Partition:
    partition = Partition.__new__(Partition)
    partition._data, partition._leaf_rows = data, leaf_rows
    return partition


def leaf_rows_of(partition: Partition) -> LeafRows:
    return partition._leaf_rows
