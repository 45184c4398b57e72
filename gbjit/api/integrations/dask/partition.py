"""The rows of each leaf, which stay on the workers."""

from typing import Any, Self

import numpy as np

from gbjit.api.common.arrays import Array, read_only
from gbjit.api.common.scalars import as_leaf
from gbjit.api.dataset.dataset import state_of
from gbjit.api.dataset.splitting import Split, checked_split
from gbjit.api.integrations.dask.cluster.team import Held
from gbjit.api.integrations.dask.dataset import Dataset, Rows, check_dataset
from gbjit.api.integrations.dask.workers import calls


class Partition:
    """As `gbjit.Partition`, for a distributed dataset. It starts as one leaf, number 0.

    Parameters
    ----------
    ds : gbjit.dask.Dataset
    rows : from `Partition.rows`, or a boolean mask; optional
        The sample to divide. By default, all rows.
    """

    __slots__ = ("__weakref__", "_ds", "_held", "_sizes", "_team")  # a misspelt attribute raises

    _sizes: Array | None  # None until the workers are asked

    def __init__(self, ds: Dataset, *, rows: Any = None) -> None:
        team = check_dataset(ds)._team
        self._hold(ds, team.keep(calls.method, ds._shard, "partition", ds._rows(rows)))

    @property
    def n_leaves(self) -> int:
        return len(self.leaf_sizes)

    @property
    def leaf_sizes(self) -> Array:
        """The number of rows in each leaf."""
        if self._sizes is None:
            self._sizes = self._team.call(getattr, self._held, "leaf_sizes")
        return read_only(self._sizes)

    def split(self, leaf: int, split: Split) -> int:
        """Divide a leaf.

        The left side keeps the leaf's number. The right side gets the next one, which is returned.
        """
        rule = checked_split(
            split, state_of(self._ds._outline).table.mappers, self._ds.feature_names
        )
        leaf = as_leaf(leaf, self.n_leaves)
        self._sizes = None  # an interrupted call still ends on the workers
        self._sizes = self._team.call(calls.split, self._held, leaf, rule)
        return self.n_leaves - 1

    def rows(self, leaf: int) -> Any:
        """One leaf's rows, to pass as `rows`. They stay on the workers, and have only a `len`."""
        leaf = as_leaf(leaf, self.n_leaves)
        held = self._team.keep(calls.method, self._held, "rows", leaf)
        return Rows(self._ds, held, int(self.leaf_sizes[leaf]))

    def leaf_index(self) -> Any:
        """A Dask array with the leaf of every row, whether it is in the sample or not."""
        held = self._team.keep(calls.method, self._held, "leaf_index")
        return self._ds._spread.collect(held, np.empty(0, np.int32))

    def sums(self, stats: Any) -> Array:
        """The (n_leaves, K) sums of `stats`, which is as in `Dataset.construct_histograms`."""
        return self._team.call(calls.method, self._held, "sums", self._ds._stats(stats))

    def __repr__(self) -> str:
        return f"<dask.Partition: {self.leaf_sizes.sum():,} rows in {self.n_leaves:,} leaves>"

    def __reduce__(self) -> Any:
        raise TypeError("a Partition cannot be pickled or copied; it lives on its workers")

    @classmethod
    def _of(cls, ds: Dataset, held: Held) -> Self:
        partition = cls.__new__(cls)
        partition._hold(ds, held)
        return partition

    def _hold(self, ds: Dataset, held: Held) -> None:
        self._ds, self._team, self._held = ds, ds._team, held
        self._sizes = None
