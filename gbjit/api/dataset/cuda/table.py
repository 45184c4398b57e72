"""A table's bins on the device, and the place of each bin among the sums that kernels make."""

from typing import Any, NamedTuple

import numpy as np

from gbjit.api.bins.bin_matrix import BinMatrix
from gbjit.api.bins.dense_store import DenseStore
from gbjit.api.bins.multi_value import MultiValueStore
from gbjit.api.bins.store import Store, next_power_of_two
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.kernels.binning.stores import NIBBLE_SLOTS, NIBBLES
from gbjit.kernels.cuda import columns, histogram, partition
from gbjit.kernels.cuda.compiler import grid_for, kernel
from gbjit.kernels.cuda.memory import Buffer
from gbjit.kernels.cuda.runtime import gpu

MAX_LANES = 32  # the banks of shared memory
MAX_WIDTH = 2  # statistics summed at once
PLACE_BYTES = 8  # for each of them


class Sweep(NamedTuple):
    """The launch that sums one store."""

    features: Array
    run: kernel
    arguments: tuple[Any, ...]  # its first
    n_parts: int
    n_shared: int


class DeviceTable:
    def __init__(self, table: BinMatrix) -> None:
        self.host = table
        self.n_places = 1  # place 0 has the totals
        self.places = np.empty(table.bin_offsets[-1], np.int64)
        self.sweeps: list[Sweep] = []
        self._columns: dict[int, Buffer] = {}  # by store
        for store in table.stores:
            if isinstance(store, DenseStore):
                self._add_dense(store)
            elif isinstance(store, MultiValueStore):
                self._add_multi_value(store)

    def cells_going_left(self, feature: int, goes_left: Array) -> tuple[Buffer, Array]:
        """As `BinMatrix.cells_going_left`."""
        number, line, member = self.host.locate(feature)
        n_rows = self.host.n_rows
        if number in self._columns:
            flags = self.host.cells_going_left(feature, goes_left)[1]
            return self._columns[number][line * n_rows : (line + 1) * n_rows], flags
        indptr, rows, bins = self._entries
        own, cells = slice(*indptr[member : member + 2].tolist()), Buffer.empty(n_rows, bins.dtype)
        most_frequent = self.host.features["most_frequent"].item(feature)
        columns.gather(grid_for(n_rows), None, most_frequent, 0, n_rows, cells)
        partition.spread(grid_for(len(rows[own])), rows[own], bins[own], len(rows[own]), cells)
        return cells, goes_left

    def _add_dense(self, store: DenseStore) -> None:
        (n_lines, n_rows), places = store.columns.shape, store.places()
        self._columns[store.number] = cells = Buffer.of(store.columns)
        lanes, first_slots = places["line"].astype(np.int64), store.first_slots
        per_line, n_slots = 1, store.n_slots
        is_derived = ~store.is_plain[lanes]
        if store.number == NIBBLES:  # each half of a cell is a lane
            per_line, n_slots = 2, np.full(2 * n_lines, NIBBLE_SLOTS)
            lanes, first_slots = 2 * lanes + first_slots // NIBBLE_SLOTS, 0 * first_slots
            is_derived[:] = False
        cell_bits = 8 * cells.dtype.itemsize // per_line
        n_lanes = _lanes_for(len(n_slots), int(n_slots.max()), histogram.WORD_BITS // cell_bits)
        sizes = n_lanes * np.maximum.reduceat(n_slots, np.arange(0, len(n_slots), n_lanes))

        per_row = n_lanes // per_line
        tiles = Buffer.empty(len(sizes) * n_rows * per_row, cells.dtype)
        histogram.fill_tiles(
            grid_for(tiles.size), cells, n_lines, n_rows, per_row, tiles.size, tiles
        )
        head = tiles.view(np.int64), n_rows, cell_bits, n_lanes
        starts = self._add_sweep(store, histogram.sum_tiles, head, sizes)
        firsts = starts[lanes // n_lanes] + first_slots * n_lanes + lanes % n_lanes
        self._place_bins(store.known, firsts, n_lanes, is_derived)

    def _add_multi_value(self, store: MultiValueStore) -> None:
        _, indptr, rows, bins = store.entries
        self._entries = indptr, Buffer.of(rows), Buffer.of(bins)
        head = Buffer.of(store.by_row), Buffer.of(store.row_ptr), store.row_ptr.shape[1]
        starts = self._add_sweep(store, histogram.sum_entries, head, store.n_slots)
        firsts = starts[store.places()["line"]] + store.first_slots
        self._place_bins(store.known, firsts, 1, np.ones(len(firsts), bool))

    def _add_sweep(self, store: Store, run: kernel, head: tuple[Any, ...], sizes: Array) -> Array:
        """Give places to parts of these sizes, and return the first of each."""
        starts, largest = self.n_places + offsets_of(sizes), int(sizes.max())
        self.n_places = int(starts[-1])
        # Each size is compiled apart, so allow few. Up to a place for each thread costs no time.
        n_shared = min(max(next_power_of_two(largest), gpu().block_threads), _shared_places())
        arguments = *head, Buffer.of(starts), len(sizes), n_shared, largest > n_shared
        self.sweeps.append(Sweep(store.features, run, arguments, len(sizes), n_shared))
        return starts

    def _place_bins(self, known: Array, firsts: Array, step: int, is_derived: Array) -> None:
        n_bins = known["n_bins"]
        bins = np.arange(n_bins.sum()) - offsets_of(n_bins)[:-1].repeat(n_bins)
        self.places[known["first_bin"].repeat(n_bins) + bins] = firsts.repeat(n_bins) + bins * step
        self.places[(known["first_bin"] + known["most_frequent"])[is_derived]] = histogram.DERIVED


def _shared_places() -> int:
    return gpu().shared_bytes // (MAX_WIDTH * PLACE_BYTES)


def _lanes_for(n_needed: int, n_slots: int, per_word: int) -> int:
    """The lanes of a tile: as many as shared memory holds, but at least those of one word."""
    n_lanes = min(MAX_LANES, next_power_of_two(n_needed))
    while n_lanes > per_word and n_lanes * n_slots > _shared_places():
        n_lanes //= 2
    return max(n_lanes, per_word)
