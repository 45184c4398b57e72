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

MAX_WIDTH = 8  # statistics summed at once: a cache line for each bin
TILE_LANES = 16
COLUMN_LANES = 4
# Statistics packed at a time: enough rows to outweigh moving each histogram in and out of cache.
CHUNK_VALUES = 1 << 16
# Spare bins between lanes, so that equal bins of neighbours do not compete for one cache set.
LANE_PADDING = 4


def next_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


class DenseStore:
    """The features whose bins have one integer type."""

    def __init__(self, features: Array, columns: Array, spans: Array, n_threads: int) -> None:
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

        # The kernel tells features apart by their first cells, which must differ without rows too.
        self._column_step = max(1, n_rows)
        tile_step = self._column_step * self._tiles.shape[2]
        position = np.arange(n_features)
        tile, lane = np.divmod(position, per_tile)
        self._in_columns = np.column_stack([spans, position * self._column_step])
        self._in_tiles = np.column_stack([spans, tile * tile_step + lane])
        most_bins = int(spans[:, histogram.N_BINS].max())
        self._lane_bins = max(256, next_power_of_two(most_bins)) + LANE_PADDING

    @property
    def nbytes(self) -> int:
        return self.columns.nbytes + (self._tiles.nbytes if len(self.features) > 1 else 0)

    def build_histograms(
        self,
        stats: tuple[Array, ...],
        rows: Array | None,
        wanted: Array | None,
        given_total: Array,
        hist: Array,
        n_threads: int,
    ) -> Array | None:
        """Write the bins of this store's `wanted` features, a mask over all the features.

        Returns the sums of the rows, or None if it has no such feature.
        """
        if rows is None:
            features, n_rows = self._in_columns, self.columns.shape[1]
            layout = self.columns.ravel(), self._column_step, 0, COLUMN_LANES
        else:
            features, n_rows = self._in_tiles, len(rows)
            layout = self._tiles.ravel(), self._tiles.shape[2], 1, TILE_LANES
        if wanted is not None:
            features = features[wanted[self.features]]
            if not len(features):
                return None
        work = (n_rows + self._lane_bins) * len(features)
        n_threads, width = threads_for(work, min(n_threads, len(features))), hist.shape[1]
        if rows is None:
            buffers = np.empty((n_threads, min(CHUNK_VALUES, width * (n_rows + 1))), stats[0].dtype)
        else:
            buffers = np.empty((1, width * (n_rows + 1)), stats[0].dtype)
        scratch = aligned_empty((n_threads, layout[-1] * self._lane_bins * width), hist.dtype)
        totals = np.empty((n_threads, width), hist.dtype)
        histogram.build_histograms(
            *layout, self._lane_bins, features, even_blocks(len(features), n_threads),
            stats, rows, n_rows, width, given_total, totals, buffers, scratch, hist.ravel(),
            n_threads=n_threads,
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
        # The first three columns of the histogram kernels' table of features.
        self.spans = np.column_stack([self.bin_offsets[:-1], n_bins, most_frequent])

        by_dtype: dict[np.dtype[Any], list[int]] = {}
        for j in self.usable.tolist():
            by_dtype.setdefault(bin_dtype(mappers[j].n_bins), []).append(j)
        self.stores: list[DenseStore] = []
        self._columns: dict[int, Array] = {}
        for dtype, features in by_dtype.items():
            columns = np.empty((len(features), n_rows), dtype)
            fill(features, columns)
            self.stores.append(
                DenseStore(np.array(features), columns, self.spans[features], n_threads)
            )
            self._columns.update(zip(features, columns, strict=True))

    def column(self, feature: int) -> Array:
        """Each row's bin; zeros for an unusable feature."""
        usable = feature in self._columns
        return self._columns[feature] if usable else np.zeros(self.n_rows, np.uint8)


def bin_batch(batch: DenseBatch, mappers: Sequence[BinMapper], n_threads: int) -> BinnedTable:
    def fill(features: list[int], columns: Array) -> None:
        encode(batch, {j: mappers[j]._lookup() for j in features}, columns, n_threads)

    # An unusable feature is not stored, but its values must still be valid categories.
    if unusable := [j for j, m in enumerate(mappers) if m.is_categorical and not m.n_bins]:
        fill(unusable, np.empty((len(unusable), batch.n_rows), np.uint8))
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
