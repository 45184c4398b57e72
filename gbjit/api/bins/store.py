"""Every row's bins, kept in the layouts that the kernels read fastest.

columns   f0: r0 r1 r2 ...          Split reads one column. A histogram of all rows
          f1: r0 r1 r2 ...          sweeps a few at a time, whose bins fit the L1 cache.

tiles     r0: f0 f1 ... f15         A histogram of scattered rows finds up to 16
          r1: f0 f1 ... f15         features in the one cache line that it must wait for.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from gbjit.api.bins.lookup import encode
from gbjit.api.bins.mapper import BinMapper, bin_dtype
from gbjit.api.inputs.arrays import Array, aligned_empty
from gbjit.api.inputs.dense import DenseBatch
from gbjit.kernels import encoding, histogram
from gbjit.kernels.threads import even_blocks, threads_for

TILE_LANES = 16
COLUMN_LANES = 4
# Spare bins between lanes, so that equal bins of neighbours do not compete for one cache set.
LANE_PADDING = 4


def next_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


class DenseStore:
    """The features whose bins have one integer type."""

    def __init__(self, features: Array, columns: Array, bin_offsets: Array, n_threads: int) -> None:
        self.features, self.columns = features, columns
        n_features, n_rows = columns.shape
        n_tiles = math.ceil(n_features / TILE_LANES)
        per_tile = math.ceil(n_features / n_tiles)
        if n_features == 1:
            self._tiles = columns.reshape(1, n_rows, 1)
        else:
            shape = n_tiles, n_rows, next_power_of_two(per_tile)
            self._tiles = aligned_empty(shape, columns.dtype)
            n_threads = threads_for(columns.size, n_threads)
            blocks = even_blocks(n_rows, n_threads)
            encoding.fill_tiles(columns, blocks, per_tile, self._tiles, n_threads=n_threads)

        position = np.arange(n_features)
        tile, lane = np.divmod(position, per_tile)
        first_bins, n_bins = bin_offsets[features], np.diff(bin_offsets)[features]
        self._in_columns = np.column_stack([position * n_rows, first_bins, n_bins])
        self._in_tiles = np.column_stack([tile * self._tiles[0].size + lane, first_bins, n_bins])
        self._lane_bins = max(256, next_power_of_two(int(n_bins.max()))) + LANE_PADDING

    @property
    def nbytes(self) -> int:
        return self.columns.nbytes + (self._tiles.nbytes if len(self.features) > 1 else 0)

    def add_rows(
        self,
        rows: Array | slice,
        packed: Array,
        wanted: Array | None,
        total: Array,
        hist: Array,
        n_threads: int,
    ) -> Array | None:
        """Add packed statistics to the bins of the `wanted` features, a mask over all features.

        Returns `total` plus those rows, or None if none of these features is wanted.
        """
        n_rows, width = packed.shape
        if isinstance(rows, slice):
            layout = self.columns.ravel()[rows.start :], self.columns.shape[1], 0, COLUMN_LANES
            features, listed = self._in_columns, None
        else:
            layout = self._tiles.ravel(), self._tiles.shape[2], 1, TILE_LANES
            features, listed = self._in_tiles, rows
        if wanted is not None:
            features = features[wanted[self.features]]
            if not len(features):
                return None
        n_threads = threads_for(n_rows * len(features), min(n_threads, len(features)))
        totals = np.empty((n_threads, width), total.dtype)
        totals[:] = total
        scratch = aligned_empty((n_threads, layout[-1] * self._lane_bins * width), total.dtype)
        histogram.add_rows(
            *layout, self._lane_bins, features, even_blocks(len(features), n_threads),
            listed, packed.ravel(), width, totals, scratch, hist.ravel(), n_threads=n_threads,
        )  # fmt: skip
        return totals[0]


class BinnedTable:
    """The mappers of all features, and the stores that hold the usable ones."""

    def __init__(
        self,
        n_rows: int,
        mappers: Sequence[BinMapper],
        fill: Callable[[list[int], Array], None],
        n_threads: int,
    ) -> None:
        """`fill(features, columns)` must write each feature's bins to its line of `columns`."""
        self.n_rows, self.mappers = n_rows, tuple(mappers)
        n_bins = np.array([mapper.n_bins for mapper in mappers], np.int64)
        self.bin_offsets = np.append(0, n_bins.cumsum())
        self.usable = np.flatnonzero(n_bins)
        most_frequent = np.array([mapper.most_freq_bin for mapper in mappers], np.int64)
        self.derived_bins = np.column_stack([self.bin_offsets[:-1], n_bins, most_frequent])[
            self.usable
        ]

        by_dtype: dict[np.dtype[Any], list[int]] = {}
        for j in self.usable.tolist():
            by_dtype.setdefault(bin_dtype(mappers[j].n_bins), []).append(j)
        self.stores: list[DenseStore] = []
        self._columns: dict[int, Array] = {}
        for dtype, features in by_dtype.items():
            columns = np.empty((len(features), n_rows), dtype)
            fill(features, columns)
            self.stores.append(DenseStore(np.array(features), columns, self.bin_offsets, n_threads))
            self._columns.update(zip(features, columns, strict=True))

    def column(self, feature: int) -> Array:
        """Each row's bin; zeros for an unusable feature."""
        usable = feature in self._columns
        return self._columns[feature] if usable else np.zeros(self.n_rows, np.uint8)


def bin_batch(batch: DenseBatch, mappers: Sequence[BinMapper], n_threads: int) -> BinnedTable:
    def fill(features: list[int], columns: Array) -> None:
        encode(batch, {j: mappers[j]._lookup() for j in features}, columns, n_threads)

    return BinnedTable(batch.n_rows, mappers, fill, n_threads)


def adopt_bins(
    n_rows: int, bins: Sequence[Array | None], mappers: Sequence[BinMapper], n_threads: int
) -> BinnedTable:
    """A table from each usable feature's bins, which are checked."""

    def fill(features: list[int], columns: Array) -> None:
        for j, column in zip(features, columns, strict=True):
            column[:] = bins[j]
            if column.max(initial=0) >= mappers[j].n_bins:
                raise ValueError(f"feature {j} has {mappers[j].n_bins} bins, but a row is beyond")

    return BinnedTable(n_rows, mappers, fill, n_threads)
