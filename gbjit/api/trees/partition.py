"""The rows of each leaf."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, Self

import numpy as np

from gbjit.api.backends.grouped import sum_leaves_by_group
from gbjit.api.backends.interface import Backend, NewBackend, Vector
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.scalars import as_leaf, resolve_threads
from gbjit.api.dataset.dataset import Dataset, backends_of, default_threads_of, state_of
from gbjit.api.dataset.splitting import Split, checked_split
from gbjit.api.dataset.state import DatasetState
from gbjit.api.inputs.meta_info import MetaInfo
from gbjit.api.trees import quantiles
from gbjit.api.trees.split_list import SplitList


class RowsByLeaf(NamedTuple):
    """Leaf k has rows[ptr[k]:ptr[k + 1]], in no given order."""

    rows: Array
    ptr: Array

    @classmethod
    def of_backend(cls, backend: Backend) -> Self:
        """A leaf that was split in vain has its rows in the nodes below it."""
        nodes, rows = backend.nodes.in_use, backend.hand_out(backend.leaf_rows(), False)
        nodes = nodes[nodes["left"] == 0]
        nodes = nodes[nodes["leaf"].argsort(kind="stable")]
        firsts = nodes["leaf"].searchsorted(np.arange(backend.nodes.n_leaves + 1))
        parts = [rows[start:stop] for start, stop in nodes[["start", "stop"]].tolist()]
        return cls(np.concatenate(parts), offsets_of(nodes["stop"] - nodes["start"])[firsts])

    @classmethod
    def of_leaves(cls, leaves: Array, n_leaves: int) -> Self:
        """From each row's leaf."""
        rows = leaves.astype(np.min_scalar_type(n_leaves)).argsort(kind="stable")
        return cls(rows.astype(np.int32), offsets_of(np.bincount(leaves, minlength=n_leaves)))


class LeafRows:
    """A sample, which it keeps, and trusted splits. Rows are divided only when someone asks."""

    def __init__(
        self, new_backend: NewBackend, n_threads: int, sample: Vector | None = None,
        splits: SplitList | None = None,
    ) -> None:  # fmt: skip
        self._new_backend = new_backend
        self._n_threads = n_threads
        self.sample = sample
        self.splits = SplitList() if splits is None else splits
        self._backends: dict[bool, Backend] = {}
        self._lock = threading.RLock()  # kernels trust the nodes

    @contextmanager
    def divided(self, all_rows: bool = False) -> Iterator[Backend]:
        """Lend a back end that has made all the splits, of the sample or of the whole dataset."""
        is_sample = self.sample is not None and not all_rows
        with self._lock:
            # It is taken out, so that after a failure the next call starts anew.
            if (backend := self._backends.pop(is_sample, None)) is None:
                backend = self._new_backend(self._n_threads)
                backend.start(self.sample if is_sample else None)
            for level in self.splits.make(backend.nodes):
                backend.partition(level)
            self._backends[is_sample] = backend
            yield backend

    def split(self, leaf: int, split: Split) -> int:
        """Return the new leaf's number."""
        with self._lock:
            self.splits.added.append((leaf, split))
            return len(self.splits)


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
        self._data, new_backend = state_of(ds), backends_of(ds)
        n_threads = resolve_threads(n_threads, default_threads_of(ds))
        sample = None if rows is None else new_backend(n_threads).read_rows(rows).copy()
        self._leaf_rows = LeafRows(new_backend, n_threads, sample)

    @property
    def info(self) -> MetaInfo:
        """The dataset's labels, weights and groups. In a hook of `cv` they are the fold's."""
        return self._data.info

    @property
    def n_leaves(self) -> int:
        return len(self._leaf_rows.splits) + 1

    @property
    def leaf_sizes(self) -> Array:
        """The number of rows in each leaf."""
        with self._leaf_rows.divided() as backend:
            return backend.nodes.records["n_rows"][backend.nodes.leaves].astype(np.int64)

    def split(self, leaf: int, split: Split) -> int:
        """Divide a leaf, keeping the order of its rows.

        The left side keeps the leaf's number. The right side gets the next one, which is returned.
        """
        info = checked_split(split, self._data.table.mappers, self._data.info.feature_names)
        return self._leaf_rows.split(as_leaf(leaf, self.n_leaves), info)

    def rows(self, leaf: int, *, on_device: bool = False) -> Any:
        """A copy of one leaf's row numbers. `on_device` is as in `Dataset.split`."""
        with self._leaf_rows.divided() as backend:
            node = backend.nodes.leaves.item(as_leaf(leaf, self.n_leaves))
            return backend.hand_out(backend.rows_of(node).copy(), on_device)

    def leaf_index(self, *, on_device: bool = False) -> Any:
        """The leaf of every row of the dataset, whether it is in the sample or not."""
        with self._leaf_rows.divided(all_rows=True) as backend:
            index = backend.add_leaf_values(np.arange(backend.nodes.n_leaves, dtype=np.int32))
            return backend.hand_out(index, on_device)

    def sums(self, stats: Any, *, by: Any = None) -> Array:
        """The (n_leaves, K) sums, or with `by`, (n_leaves, n_groups, K) float64 ones.

        Both arguments are as in `Dataset.construct_histograms`.
        """
        with self._leaf_rows.divided() as backend:
            checked = backend.read_stats(stats)
            totals = backend.sum_leaves(checked)  # which also refuses NaN
            return totals if by is None else sum_leaves_by_group(backend, checked, by)

    def quantiles(self, values: Any, q: Any, weight: Any = None) -> Array:
        """For each leaf, the least value that the share `q` of its weight does not exceed.

        That is NumPy's method "inverted_cdf". A leaf without weight gets NaN.

        Parameters
        ----------
        values : (n_rows,) array, or (n_rows, len(q)) with a column for each quantile
        q : float or sequence of float
        weight : (n_rows,) array, optional

        Returns
        -------
        (n_leaves,) or (n_leaves, len(q)) array

        Examples
        --------
        >>> partition = Partition(Dataset([[3.0], [1.0], [2.0], [1.0]], min_data_in_bin=1))
        >>> partition.quantiles([40, 10, 30, 20], [0.5, 1])
        array([[20., 40.]])
        """
        with self._leaf_rows.divided() as backend:
            return quantiles.by_leaf(backend, values, q, weight)

    def __repr__(self) -> str:
        return f"<Partition: {self.leaf_sizes.sum():,} rows in {self.n_leaves:,} leaves>"

    def __reduce__(self) -> Any:
        raise TypeError("a Partition cannot be pickled or copied; tree.partition(ds) makes another")


def partition_of(data: DatasetState, leaf_rows: LeafRows) -> Partition:
    partition = Partition.__new__(Partition)
    partition._data, partition._leaf_rows = data, leaf_rows
    return partition


def leaf_rows_of(partition: Partition) -> LeafRows:
    return partition._leaf_rows
