"""Every row's bins, kept in the layouts that the kernels read fastest.

columns   f0: r0 r1 r2 ...          Split reads one column. A histogram of all rows
          f1: r0 r1 r2 ...          sweeps a few at a time, whose bins fit the L1 cache.

tiles     r0: f0 f1 ... f15         A histogram of scattered rows finds up to 16
          r1: f0 f1 ... f15         features in the one cache line that it must wait for.
"""

import itertools
import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from gbjit.api.bins.lookup import encode
from gbjit.api.bins.mapper import BinMapper, bin_dtype
from gbjit.api.inputs.arrays import Array, aligned_empty, read_only
from gbjit.api.inputs.dense import DenseBatch
from gbjit.kernels import encoding, histogram
from gbjit.kernels.features import FEATURE, DatasetView
from gbjit.kernels.threads import even_blocks, threads_for

MAX_WIDTH = 8  # statistics summed at once: a cache line for each bin
TILE_LANES = 16
COLUMN_LANES = 4
# Statistics packed at a time: enough rows to outweigh moving each histogram in and out of cache.
CHUNK_VALUES = 1 << 16
# Spare bins between lanes, so that equal bins of neighbours do not compete for one cache set.
LANE_PADDING = 4
# Clearing and copying a feature's bins takes about as long as adding this many rows to them.
ROWS_PER_FEATURE = 1024
# Bins up to this size stay in the second cache, so scattered rows have no need of tiles.
CACHED_BYTES = 1 << 20

Stats = tuple[Array, ...]


def next_power_of_two(n: int) -> int:
    return 1 << (n - 1).bit_length()


class DenseStore:
    """The features whose bins have one integer type."""

    def __init__(self, features: Array, columns: Array, known: Array, n_threads: int) -> None:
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
        spans = known["first_bin"], known["n_bins"], known["most_frequent"]
        position = np.arange(n_features)
        tile, lane = np.divmod(position, per_tile)
        self._in_columns = np.column_stack([*spans, position * self._column_step])
        self._in_tiles = np.column_stack([*spans, tile * tile_step + lane])
        most_bins = int(known["n_bins"].max())
        self._lane_bins = max(256, next_power_of_two(most_bins)) + LANE_PADDING

    @property
    def nbytes(self) -> int:
        return self.columns.nbytes + (self._tiles.nbytes if len(self.features) > 1 else 0)

    def sweeper(
        self, wanted: Array | None, stats: Stats, n_sums: int, dtype: np.dtype[Any], n_threads: int
    ) -> "Sweeper | None":
        """None if this store has no `wanted` feature, a mask over all the features."""
        chosen = slice(None) if wanted is None else wanted[self.features]
        by_column, by_tile = self._in_columns[chosen], self._in_tiles[chosen]
        if not len(by_tile):
            return None
        n_threads, width = min(n_threads, len(by_tile)), next_power_of_two(n_sums)
        scratch = aligned_empty((n_threads, TILE_LANES * self._lane_bins * width), dtype)
        totals = np.empty((n_threads, width + 16), dtype)  # the threads stay cache lines apart
        rest = stats, width, n_sums, totals, scratch
        columns = self.columns.ravel(), self._column_step, 0, COLUMN_LANES
        tiles = self._tiles.ravel(), self._tiles.shape[2], 1, TILE_LANES
        if self.columns.nbytes <= CACHED_BYTES:
            tiles, by_tile = columns, by_column
        types = self.columns.dtype, self._lane_bins, tiles[2], stats[0].dtype, len(stats), n_sums
        return Sweeper(
            types, (*columns, self._lane_bins, by_column, *rest),
            (*tiles, self._lane_bins, by_tile, *rest), totals[0, :n_sums], len(by_tile), n_threads,
        )  # fmt: skip


class Sweeper:
    """One store's histogram kernel, with the arguments that stay the same from leaf to leaf."""

    def __init__(
        self,
        types: Hashable,
        all_rows: tuple[Any, ...],
        some_rows: tuple[Any, ...],
        sums: Array,
        n_features: int,
        n_threads: int,
    ) -> None:
        self._all_rows, self.some_rows, self._sums = all_rows, some_rows, sums
        self._n_features, self._n_threads = n_features, n_threads
        self._build = histogram.build_histograms.pinned(types)

    def run(self, rows: Array | None, n_rows: int, *rest: Any) -> Array:
        """`rest` is the kernel's last arguments. The rows' sums last until the next run."""
        n_threads = threads_for((n_rows + ROWS_PER_FEATURE) * self._n_features, self._n_threads)
        fixed = self._all_rows if rows is None else self.some_rows
        self._build(rows is None, *fixed, rows, n_rows, n_threads, *rest, n_threads=n_threads)
        return self._sums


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
        described = map(_describe, itertools.count(), self.bin_offsets.tolist(), mappers)
        self.features = np.array(list(described), FEATURE)

        by_dtype: dict[np.dtype[Any], list[int]] = {}
        for j in self.usable.tolist():
            by_dtype.setdefault(bin_dtype(mappers[j].n_bins), []).append(j)
        self.stores: list[DenseStore] = []
        self._columns: dict[int, Array] = {}
        self._lines = np.zeros(len(mappers), np.int64)  # of each feature, in its store
        for dtype, features in by_dtype.items():
            columns = np.empty((len(features), n_rows), dtype)
            fill(features, columns)
            self.stores.append(
                DenseStore(np.array(features), columns, self.features[features], n_threads)
            )
            self._lines[features] = range(len(features))
            self._columns.update(zip(features, columns, strict=True))

    def column(self, feature: int) -> Array:
        """Each row's bin; zeros for an unusable feature."""
        usable = feature in self._columns
        return self._columns[feature] if usable else np.zeros(self.n_rows, np.uint8)

    def matrix_of(self, features: list[int]) -> tuple[Array, Array]:
        """A matrix of bins and the line of each usable feature in it; a copy only if need be."""
        for store in self.stores:
            if all(self._columns[j].dtype == store.columns.dtype for j in features):
                return store.columns, self._lines[features]
        columns = [self._columns[j] for j in features]
        matrix = np.stack(columns) if columns else np.empty((0, self.n_rows), np.uint8)
        return matrix, np.arange(len(features))

    def feature_totals(self, hist: Array) -> Array:
        """For each feature, the sum of its bins in a histogram."""
        totals = np.zeros((len(self.mappers), hist.shape[1]), hist.dtype)
        totals[self.usable] = np.add.reduceat(hist, self.bin_offsets[self.usable])
        return totals

    def view(self) -> DatasetView:
        by_size = {store.columns.itemsize: store.columns for store in self.stores}
        bins = [read_only(by_size.get(n, np.empty((0, 0), f"u{n}"))) for n in (1, 2, 4)]
        features = self.features.copy()
        features.flags.writeable = False
        return DatasetView(features, read_only(self._lines), bins[0], bins[1], bins[2], self.n_rows)


def _describe(column: int, first_bin: int, mapper: BinMapper) -> tuple[Any, ...]:
    missing_bin, is_categorical = mapper.missing_bin, mapper.is_categorical
    return (
        column, first_bin, mapper.n_bins, mapper.most_freq_bin,
        -1 if missing_bin is None else missing_bin,
        mapper.missing_type == "nan" and not is_categorical, is_categorical, 0,
    )  # fmt: skip


def bin_batch(batch: DenseBatch, mappers: Sequence[BinMapper], n_threads: int) -> BinnedTable:
    def fill(features: list[int], columns: Array) -> None:
        encode(batch, {j: mappers[j]._lookup for j in features}, columns, n_threads)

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
