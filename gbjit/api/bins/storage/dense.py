"""Feature groups that store a bin for every row, by column and in tiles.

Split reads columns. `kernels/histogram/layout.py` draws both, and chooses for a histogram.
"""

import math
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from gbjit.api.bins.binned import NO_ENTRIES, Columns, Entries
from gbjit.api.bins.rearranging import with_entries
from gbjit.api.bins.storage.store import Store, group_offsets, next_power_of_two
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.kernels.binning import encoding, stores
from gbjit.kernels.histogram.accumulate import FEW_LANES, TILE_LANES
from gbjit.kernels.histogram.layout import StoredBins
from gbjit.kernels.jit.threads import even_blocks, threads_for

# Spare bins between lanes, so that equal bins of neighbours do not compete for one cache set.
LANE_PADDING = 4
# Columns up to this size stay in the second cache, so scattered rows have no need of tiles.
CACHED_BYTES = 1 << 20

DTYPES: dict[int, np.dtype[Any]] = {
    stores.BYTES: np.dtype(np.uint8),
    stores.SHORTS: np.dtype(np.uint16),
    stores.WORDS: np.dtype(np.uint32),
    stores.NIBBLES: np.dtype(np.uint8),
}


def _tile_shape(columns: Array) -> tuple[tuple[int, int, int], int]:
    """The shape of the tiles, and the groups that each holds."""
    n_tiles = math.ceil(len(columns) / TILE_LANES)
    per_tile = math.ceil(len(columns) / n_tiles)
    return (n_tiles, columns.shape[1], next_power_of_two(per_tile)), per_tile


def make_tiles(columns: Array, n_threads: int, memory: Allocator = MEMORY) -> Array:
    shape, per_tile = _tile_shape(columns)
    if len(columns) == 1:
        return columns.reshape(shape)
    tiles = memory.zeros(shape, columns.dtype)  # the padding may go into a file
    n_threads = threads_for(columns.size, n_threads)
    blocks = even_blocks(shape[1], n_threads)
    encoding.fill_tiles(columns, blocks, per_tile, tiles, n_threads=n_threads)
    return tiles


class DenseStore(Store):
    """The dense features and bundles whose bins have one integer type; or the 4-bit features."""

    def __init__(
        self, number: int, feature_info: Array, group_ptr: Array, columns: Array, tiles: Array
    ) -> None:
        super().__init__(number, feature_info, group_ptr)
        self.columns = columns
        self._tiles = tiles
        nibbles = int(number == stores.NIBBLES)
        self.is_plain = (np.diff(group_ptr) == 1) & (not nibbles)  # for each group
        self.row_cost = 1 + nibbles

        (n_groups, n_rows), tile_width, groups = columns.shape, tiles.shape[2], self.group_info
        groups["tile"], groups["lane"] = np.divmod(np.arange(n_groups), _tile_shape(columns)[1])
        groups["column_start"] = np.arange(n_groups) * n_rows
        groups["tile_start"] = groups["tile"] * (n_rows * tile_width) + groups["lane"]
        most_bins = int(self.n_group_bins.max())
        lane_bins = LANE_PADDING + next_power_of_two(max(most_bins, 0 if nibbles else 256))
        n_lanes = TILE_LANES if columns.itemsize == 1 else min(FEW_LANES, n_groups)
        self.n_scratch_bins = lane_bins * n_lanes
        tiles = tiles.ravel()[: 0 if columns.nbytes <= CACHED_BYTES else None]
        self.stored_bins = StoredBins(
            columns.ravel(), tiles, None, n_rows, tile_width, nibbles, lane_bins
        )

    def to_arrays(self) -> dict[str, Array]:
        tiles = {"tiles": self._tiles} if len(self.columns) > 1 else {}
        return {"columns": self.columns, **tiles}

    @classmethod
    def from_arrays(
        cls, number: int, feature_info: Array, n_rows: int, arrays: Mapping[str, Array]
    ) -> Self:
        group_ptr = arrays["line_ptr"]
        sizes, columns, dtype = np.diff(group_ptr), arrays["columns"], DTYPES[number]
        if columns.shape != (len(sizes), n_rows) or columns.dtype != dtype:
            raise ValueError("a store's columns have the wrong shape or type")
        tiles = arrays["tiles"] if len(columns) > 1 else make_tiles(columns, 1)
        if tiles.shape != _tile_shape(columns)[0] or tiles.dtype != dtype:
            raise ValueError("a store's tiles have the wrong shape or type")
        n_group_bins = group_offsets(number, feature_info, group_ptr)[1]
        if number == stores.NIBBLES:  # any byte is safe
            if sizes.max() > 2 or feature_info["n_bins"].max() > stores.NIBBLE_BINS:
                raise ValueError("the 4-bit store has features that do not fit it")
        elif (most := n_group_bins.max()) > min(np.iinfo(dtype).max + 1, np.iinfo(np.int32).max):
            raise ValueError("a store has features that do not fit it")
        elif (columns.max(axis=1, initial=0) >= n_group_bins).any() or tiles.max(initial=0) >= most:
            raise ValueError("a store has a bin that is out of range")
        return cls(number, feature_info, group_ptr, columns, tiles)

    def read(self, places: Array, start: int, targets: Array, out: Array) -> None:
        features = self.feature_info[places["index"]]
        stores.read_columns(self.columns, start, places, features, targets, out)

    def unpack(self, memory: Allocator) -> tuple[list[Columns], list[Entries]]:
        if self.number == stores.NIBBLES:
            bins = memory.empty((len(self.feature_info), self.columns.shape[1]), np.uint8)
            self.read(self.places, 0, np.arange(len(bins)), bins)
            return [Columns(self.features, bins)], []
        plain, groups = self.columns, np.flatnonzero(self.is_plain)
        if len(groups) < len(plain):
            out = memory.empty((len(groups), plain.shape[1]), plain.dtype)
            plain = plain.take(groups, 0, out, "clip")  # "raise" would copy
        columns = [Columns(self.features[self.group_ptr[groups]], plain)] if len(groups) else []
        bundles = map(self._unbundle, np.flatnonzero(~self.is_plain).tolist())
        return columns, [with_entries(NO_ENTRIES, bundles, memory)]

    def _unbundle(self, group: int) -> Entries:
        own = slice(*self.group_ptr[group : group + 2])
        info, offsets, column = self.feature_info[own], self.offsets[own], self.columns[group]
        group_bins = np.arange(self.n_group_bins[group])
        owners = (offsets + (info["most_freq_bin"] == 0)).searchsorted(group_bins, "right") - 1
        bins = (group_bins - offsets[owners]).astype(column.dtype)
        rows = np.flatnonzero(((group_bins > 0) & (bins != info["most_freq_bin"][owners]))[column])
        members = owners.astype(column.dtype)[column[rows]]  # narrow numbers sort by radix
        rows = rows[members.argsort(kind="stable")].astype(np.int32)
        indptr = offsets_of(np.bincount(members, minlength=len(info)))
        return Entries(self.features[own], indptr, rows, bins[column[rows]])
