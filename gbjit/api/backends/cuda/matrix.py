"""A matrix's bins on the device, and the place of each bin among the sums that kernels make."""

from typing import NamedTuple

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.storage.dense import DenseStore
from gbjit.api.bins.storage.multi_value import MultiValueStore
from gbjit.api.bins.storage.store import Store, next_power_of_two
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.kernels.binning.stores import NIBBLE_BINS, NIBBLES
from gbjit.kernels.cuda import histogram
from gbjit.kernels.cuda.compiler import grid_for
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import gpu
from gbjit.kernels.tree.nodes import Splits
from gbjit.kernels.tree.partition import list_left

MAX_LANES = 32  # the banks of shared memory
MAX_WIDTH = 2  # statistics summed at once
PLACE_BYTES = 8  # for each of them


class Tiles(NamedTuple):
    words: Buffer
    bin_bits: int
    n_lanes: int


class RowEntries(NamedTuple):
    bins: Buffer
    row_ptr: Buffer
    stride: int  # of `row_ptr`, from one feature group to the next


class Stored(NamedTuple):
    """A store by columns. With `rows`, each column is a list of entries."""

    bins: Buffer
    rows: Buffer | None = None


class Column(NamedTuple):
    """What a split reads, as in `kernels/cuda/partition.py`."""

    store: int
    start: int
    stop: int
    absent_bin: int
    goes_left: Array  # a byte for each stored bin


class Launch(NamedTuple):
    """The launch that sums one store."""

    features: Array
    stored: Tiles | RowEntries
    starts: Buffer  # each part's first place
    n_parts: int
    n_shared: int  # the places in a block's shared memory
    spills: bool  # some part has more


class DeviceMatrix:
    def __init__(self, matrix: BinMatrix) -> None:
        self.host = matrix
        self._most_shared = gpu().shared_bytes // (MAX_WIDTH * PLACE_BYTES)  # places
        self.n_places = 1  # place 0 has the totals
        self.places = np.empty(matrix.bin_offsets[-1], np.int64)
        self.launches: list[Launch] = []
        self.stores: dict[int, Stored] = {}
        self._list_left = list_left.specialize()
        for store in matrix.stores:
            if isinstance(store, DenseStore):
                self._add_dense(store)
            elif isinstance(store, MultiValueStore):
                self._add_multi_value(store)

    def column_of(self, splits: Splits, i: int) -> Column:
        host, feature = self.host, splits.records["feature"].item(i)
        number, group, _, n_group_bins, index = host.stored_columns.places.item(feature)
        by_bin, by_stored_bin = np.zeros((2, max(256, n_group_bins)), np.uint8)
        self._list_left.run(host.stored_columns, splits, i, by_bin, by_stored_bin)
        if self.stores[number].rows is None:
            return Column(number, group * host.n_rows, 0, 0, by_stored_bin)
        start, stop = self._indptr[index : index + 2].tolist()
        return Column(number, start, stop, host.features["most_freq_bin"].item(feature), by_bin)

    def _add_dense(self, store: DenseStore) -> None:
        n_groups, n_rows = store.columns.shape
        self.stores[store.number] = Stored(stored := Buffer.of(store.columns))
        groups = store.places["group"].astype(np.int64)
        if store.number == NIBBLES:  # each half of a group is a lane
            lanes_per_group = 2
            lane_bins = np.full(2 * n_groups, NIBBLE_BINS)
            lanes = 2 * groups + store.offsets // NIBBLE_BINS
            offsets = np.zeros_like(store.offsets)
            is_derived = np.zeros(len(groups), bool)
        else:
            lanes_per_group = 1
            lane_bins = store.n_group_bins
            lanes = groups
            offsets = store.offsets
            is_derived = ~store.is_plain[groups]
        bin_bits = 8 * stored.dtype.itemsize // lanes_per_group
        # A tile has as many lanes as shared memory holds, but at least those of one word.
        n_fitting = next_power_of_two(self._most_shared // int(lane_bins.max()) + 1) // 2
        n_lanes = min(MAX_LANES, next_power_of_two(len(lane_bins)), n_fitting)
        n_lanes = max(n_lanes, histogram.WORD_BITS // bin_bits)
        sizes = n_lanes * np.maximum.reduceat(lane_bins, np.arange(0, len(lane_bins), n_lanes))

        per_row = n_lanes // lanes_per_group
        size = len(sizes) * n_rows * per_row
        tiles = Buffer.empty(size, stored.dtype)
        histogram.fill_tiles(grid_for(size), stored, n_groups, n_rows, per_row, size, tiles)
        starts = self._add_launch(store, Tiles(tiles.view(np.int64), bin_bits, n_lanes), sizes)
        firsts = starts[lanes // n_lanes] + offsets * n_lanes + lanes % n_lanes
        self._place_bins(store.feature_info, firsts, n_lanes, is_derived)

    def _add_multi_value(self, store: MultiValueStore) -> None:
        _, self._indptr, rows, bins = store.entries
        self.stores[store.number] = Stored(Buffer.of(bins), Buffer.of(rows))
        stride = store.row_ptr.shape[1]
        stored = RowEntries(Buffer.of(store.by_row), Buffer.of(store.row_ptr), stride)
        starts = self._add_launch(store, stored, store.n_group_bins)
        firsts = starts[store.places["group"]] + store.offsets
        self._place_bins(store.feature_info, firsts, 1, np.ones(len(firsts), bool))

    def _add_launch(self, store: Store, stored: Tiles | RowEntries, sizes: Array) -> Array:
        """Give places to parts of these sizes, and return the first of each."""
        starts = self.n_places + offsets_of(sizes)
        self.n_places = int(starts[-1])
        largest = int(sizes.max())
        # Each size is compiled apart, so allow few. Up to a place for each thread costs no time.
        n_shared = min(max(next_power_of_two(largest), gpu().block_threads), self._most_shared)
        spills = largest > n_shared
        launch = Launch(store.features, stored, Buffer.of(starts), len(sizes), n_shared, spills)
        self.launches.append(launch)
        return starts

    def _place_bins(self, feature_info: Array, firsts: Array, step: int, is_derived: Array) -> None:
        first_bin, n_bins = feature_info["first_bin"], feature_info["n_bins"]
        bins = np.arange(n_bins.sum()) - offsets_of(n_bins)[:-1].repeat(n_bins)
        self.places[first_bin.repeat(n_bins) + bins] = firsts.repeat(n_bins) + bins * step
        most_frequent = first_bin + feature_info["most_freq_bin"]
        self.places[most_frequent[is_derived]] = histogram.DERIVED
