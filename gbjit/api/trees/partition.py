"""The rows of each leaf."""

import threading
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import as_leaf, resolve_threads
from gbjit.api.dataset.dataset import Dataset, check_dataset
from gbjit.api.dataset.engine import Vector
from gbjit.api.dataset.splitting import Split, SplitInfo, checked_split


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

    # A leaf is a span of one half of the buffer, and its children take the same span of the
    # other half, so nothing is copied back:
    #
    #   a b c d e f | . . . . . .      0: a-f
    #   . . . . . . | b e a c d f      0: b e      1: a c d f
    #   . . c a d f | b e . . . .      0: b e      1: c         2: a d f

    # So that a misspelt attribute is an error.
    __slots__ = (
        "__weakref__", "_buffer", "_ds", "_engine", "_is_sampled", "_lock", "_n_rows", "_n_threads",
        "_size", "_spans", "_splits", "_splitter",
    )  # fmt: skip

    def __init__(self, ds: Dataset, *, rows: Any = None, n_threads: int | None = None) -> None:
        self._ds, self._engine = ds, check_dataset(ds)._engine
        self._n_threads = resolve_threads(n_threads, ds._n_threads)
        sample = ds._rows(rows, self._n_threads)
        self._is_sampled = sample is not None
        self._size = ds.n_rows if sample is None else len(sample)
        self._n_rows = self._size  # with those of other processes, if they share the work
        self._buffer = self._engine.empty(2 * self._size)
        if sample is not None:
            self._buffer[: self._size] = sample
        self._spans = [(0, self._size)]
        self._splits: list[tuple[int, SplitInfo]] = []
        self._splitter = self._engine.splitter(self._size, self._n_threads)
        self._lock = threading.RLock()  # kernels trust the spans

    @property
    def n_leaves(self) -> int:
        return len(self._spans)

    @property
    def leaf_sizes(self) -> Array:
        """The number of rows in each leaf."""
        return np.diff(self._spans).ravel()

    def split(self, leaf: int, split: Split) -> int:
        """Divide a leaf, keeping the order of its rows.

        The left side keeps the leaf's number. The right side gets the next one, which is returned.
        """
        rule = checked_split(split, self._ds.bin_mappers, self._ds.feature_names)
        return self._split(as_leaf(leaf, self.n_leaves), rule)[0]

    def rows(self, leaf: int, *, on_device: bool = False) -> Any:
        """A copy of one leaf's row numbers. `on_device` is as in `Dataset.split`."""
        with self._lock:
            rows = self._rows(as_leaf(leaf, self.n_leaves))
            if rows is None:
                self._engine.number(copied := self._engine.empty(self._size))
            else:
                copied = rows.copy()
        return self._engine.handed_out(copied, on_device)

    def leaf_index(self, *, on_device: bool = False) -> Any:
        """The leaf of every row of the dataset, whether it is in the sample or not."""
        index = self._engine.zeros(self._ds.n_rows)
        with self._lock:
            self._add_leaf_values(np.arange(self.n_leaves, dtype=np.int32), index)
        return self._engine.handed_out(index, on_device)

    def sums(self, stats: Any) -> Array:
        """The (n_leaves, K) sums of `stats`, which is as in `Dataset.construct_histograms`."""
        with self._lock:
            spans = self._written_spans()
            return self._engine.sum_leaves(self._buffer, spans, stats, self._n_threads)

    def __repr__(self) -> str:
        return f"<Partition: {self._size:,} rows in {self.n_leaves:,} leaves>"

    def __reduce__(self) -> Any:
        raise TypeError("a Partition cannot be pickled or copied; tree.partition(ds) makes another")

    def _rows(self, leaf: int) -> Vector | None:
        """A view that lasts until the leaf's children are split. None stands for all rows."""
        start, stop = self._spans[leaf]
        return self._buffer[start:stop] if self._splits or self._is_sampled else None

    def _split(self, leaf: int, split: SplitInfo) -> tuple[int, int, int]:
        """Returns the new leaf's number, and the sizes of the two sides."""
        spans, size = self._spans, self._size
        with self._lock:
            start, stop = spans[leaf]
            shift = size if stop <= size else -size
            start, stop = start + shift, stop + shift
            middle = start + self._splitter.split(split, self._rows(leaf), self._buffer[start:stop])
            self._splits.append((leaf, split))
            spans[leaf] = start, middle
            spans.append((middle, stop))
            return len(spans) - 1, middle - start, stop - middle

    def _following(self, splits: list[tuple[int, SplitInfo]]) -> "Partition":
        for leaf, split in splits:
            self._split(leaf, split)
        return self

    def _written_spans(self) -> Array:
        if self._rows(0) is None:
            self._engine.number(self._buffer[: self._size])
        return np.array(self._spans, np.int64)

    def _of_all_rows(self) -> "Partition":
        return Partition(self._ds, n_threads=self._n_threads)

    def _add_leaf_values(self, values: Array, out: Vector) -> None:
        """out[row] += the value of its leaf, for every row of the dataset."""
        whole = self
        if self._is_sampled:
            whole = self._of_all_rows()._following(self._splits)
        spans = whole._written_spans()
        self._engine.add_leaf_values(whole._buffer, spans, values, out, self._n_threads)
