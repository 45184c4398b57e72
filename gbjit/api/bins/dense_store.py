"""Lines with a cell for every row, kept in the two layouts that the kernels read fastest.

columns   f0: r0 r1 r2 ...          Split reads one column. A histogram can sweep a few
          f1: r0 r1 r2 ...          at a time, whose bins fit the L1 cache.

tiles     r0: f0 f1 ... f15         A histogram finds up to 16 lines of a row in one
          r1: f0 f1 ... f15         cache line, and can load 8 of them at a time.

`Sweeper` chooses between them.
"""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any, Self

import numpy as np

from gbjit.api.bins.binned import NO_ENTRIES, Columns, Entries
from gbjit.api.bins.rearranging import with_entries
from gbjit.api.bins.store import COLUMN_LANES, Store, Walk, next_power_of_two, share_slots
from gbjit.api.common.arrays import Array
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.kernels.binning import encoding
from gbjit.kernels.binning import stores as cells
from gbjit.kernels.histogram.accumulate import TILE_LANES
from gbjit.kernels.histogram.build import MAX_STRAYS
from gbjit.kernels.jit.threads import even_blocks, threads_for

# Spare slots between lanes, so that equal bins of neighbours do not compete for one cache set.
LANE_PADDING = 4
# Cells up to this size stay in the second cache, so scattered rows have no need of tiles.
CACHED_BYTES = 1 << 20
# Finding one scattered row in a tile takes about as long as passing so many rows of one column.
ROWS_PER_TILE_READ = 128
MANY_TILES = 8  # a thread with so many loses little by sharing one with its neighbour

DTYPES: dict[int, np.dtype[Any]] = {
    cells.BYTES: np.dtype(np.uint8),
    cells.SHORTS: np.dtype(np.uint16),
    cells.WORDS: np.dtype(np.uint32),
    cells.NIBBLES: np.dtype(np.uint8),
}


def dense_slots(number: int, known: Array, line_ptr: Array) -> tuple[Array, Array]:
    """Each member's first slot, and each line's number of slots."""
    sizes = np.diff(line_ptr)
    if number == cells.NIBBLES:
        is_second = np.arange(len(known)) - line_ptr[:-1].repeat(sizes)
        return is_second * cells.NIBBLE_SLOTS, np.full(len(sizes), 2 * cells.NIBBLE_SLOTS)
    first_slots, n_slots = share_slots(known, line_ptr)
    alone = sizes == 1
    first_slots[line_ptr[:-1][alone]], n_slots[alone] = 0, known["n_bins"][line_ptr[:-1][alone]]
    return first_slots, n_slots


def _tile_shape(n_lines: int, n_rows: int) -> tuple[tuple[int, int, int], int]:
    """The shape of the tiles, and the lines that each holds."""
    n_tiles = math.ceil(n_lines / TILE_LANES)
    per_tile = math.ceil(n_lines / n_tiles)
    return (n_tiles, n_rows, next_power_of_two(per_tile)), per_tile


def make_tiles(columns: Array, n_threads: int, memory: Allocator = MEMORY) -> Array:
    shape, per_tile = _tile_shape(*columns.shape)
    if len(columns) == 1:
        return columns.reshape(shape)
    tiles = memory.zeros(shape, columns.dtype)  # the padding may go into a file
    n_threads = threads_for(columns.size, n_threads)
    blocks = even_blocks(shape[1], n_threads)
    encoding.fill_tiles(columns, blocks, per_tile, tiles, n_threads=n_threads)
    return tiles


class DenseStore(Store):
    """The dense features and bundles whose cells have one integer type; or the 4-bit features."""

    def __init__(
        self, number: int, known: Array, line_ptr: Array, columns: Array, tiles: Array
    ) -> None:
        super().__init__(number, known, line_ptr, *dense_slots(number, known, line_ptr))
        self.columns, self._tiles, nibbles = columns, tiles, int(number == cells.NIBBLES)
        self.is_plain = (np.diff(line_ptr) == 1) & (not nibbles)  # for each line
        self.cells_per_line = 1 + nibbles

        n_lines, n_rows = columns.shape
        line, row_cells = np.arange(n_lines), tiles.shape[2]
        tile, lane = np.divmod(line, _tile_shape(n_lines, n_rows)[1])
        # The kernel tells lines apart by their first cells, which must differ without rows too.
        step = max(1, n_rows)
        most_slots = int(self.n_slots.max())
        lane_slots = most_slots if nibbles else max(256, next_power_of_two(most_slots))
        lane_slots += LANE_PADDING
        # Wide cells are usually few, and each idle lane costs a test.
        few_lanes = 2 if n_lines <= 2 and columns.itemsize > 1 else COLUMN_LANES
        n_lanes = few_lanes if n_lines <= few_lanes and columns.itemsize > 1 else TILE_LANES
        # `sweep_cells` may read such tiles by words, and then needs scratch for their padding too.
        self._by_words = row_cells == TILE_LANES and columns.itemsize == 1
        self.n_scratch_slots = lane_slots * (
            row_cells if self._by_words else min(row_cells, n_lines)
        )
        self.plain_walk = Walk(
            columns.ravel(), None, step, 0, nibbles, few_lanes, lane_slots,
            self._lines(line * step),
        )  # fmt: skip
        self._by_tile = Walk(
            tiles.ravel(), None, row_cells, 1, nibbles, n_lanes, lane_slots,
            self._lines(tile * step * row_cells + lane),
        )  # fmt: skip

    @property
    def tile_walk(self) -> Walk:
        return self.plain_walk if self.columns.nbytes <= CACHED_BYTES else self._by_tile

    def is_dense_sample(self, rows: Array, n_lines: int) -> bool:
        if len(rows) * ROWS_PER_TILE_READ < self.columns.shape[1] * min(n_lines, TILE_LANES):
            return False
        some = rows[:: len(rows) // 16 + 1].tolist()
        return some == sorted(some)  # shuffled rows would miss the cache in every column

    def has_whole_tiles(self, n_blocks: int) -> bool:
        if not self._by_words or self.tile_walk is self.plain_walk:
            return False
        n_tiles = len(self._tiles)
        # A short last tile draws the even cuts away from the edges.
        is_near = -len(self.columns) % n_tiles * (n_blocks - 1) <= MAX_STRAYS * n_blocks
        return (n_tiles % n_blocks == 0 and is_near) or n_tiles >= MANY_TILES * n_blocks

    def to_arrays(self) -> dict[str, Array]:
        tiles = {"tiles": self._tiles} if len(self.columns) > 1 else {}
        return {"columns": self.columns, **tiles}

    @classmethod
    def from_arrays(
        cls, number: int, known: Array, line_ptr: Array, n_rows: int, arrays: Mapping[str, Array]
    ) -> Self:
        sizes, columns, dtype = np.diff(line_ptr), arrays["columns"], DTYPES[number]
        if columns.shape != (len(sizes), n_rows) or columns.dtype != dtype:
            raise ValueError("a store's columns have the wrong shape or type")
        tiles = arrays["tiles"] if len(columns) > 1 else make_tiles(columns, 1)
        if tiles.shape != _tile_shape(*columns.shape)[0] or tiles.dtype != dtype:
            raise ValueError("a store's tiles have the wrong shape or type")
        n_slots = dense_slots(number, known, line_ptr)[1]
        if number == cells.NIBBLES:  # any cell is safe
            if sizes.max() > 2 or known["n_bins"].max() > cells.NIBBLE_SLOTS:
                raise ValueError("the 4-bit store has features that do not fit it")
        elif n_slots.max() > np.iinfo(dtype).max + 1 or n_slots.max() > np.iinfo(np.int32).max:
            raise ValueError("a store has features that do not fit it")
        elif (columns.max(axis=1, initial=0) >= n_slots).any() or (
            tiles.max(initial=0) >= n_slots.max()
        ):
            raise ValueError("a store has a cell that is out of range")
        return cls(number, known, line_ptr, columns, tiles)

    def read(self, places: Array, start: int, lines: Array, out: Array) -> None:
        cells.read_columns(self.columns, start, places, self.known[places["member"]], lines, out)

    def by_cell(self, line: int, member: int, of_bins: Array) -> Array:
        """For each cell that a line can hold, the item of `of_bins` for the member's bin in it."""
        _, n_bins, most_frequent, first_slot = self.members[member].tolist()
        is_nibble = self.number == cells.NIBBLES
        of_cells = np.empty(cells.NIBBLE_SLOTS if is_nibble else self.n_slots[line], of_bins.dtype)
        of_cells.fill(of_bins[most_frequent])
        start = 0 if is_nibble else first_slot
        of_cells[start : start + n_bins] = of_bins
        if is_nibble:
            return (np.repeat if first_slot else np.tile)(of_cells, cells.NIBBLE_SLOTS)
        return of_cells

    def groups(self) -> list[tuple[str, tuple[int, ...]]]:
        shared = "4-bit" if self.number == cells.NIBBLES else "bundle"
        features, spans = self.features.tolist(), pairwise(self.line_ptr.tolist())
        return [
            ("dense" if is_plain else shared, tuple(features[start:stop]))
            for is_plain, (start, stop) in zip(self.is_plain.tolist(), spans, strict=True)
        ]

    def unpack(self, memory: Allocator) -> tuple[list[Columns], list[Entries]]:
        if self.number == cells.NIBBLES:
            bins = memory.empty((len(self.known), self.columns.shape[1]), np.uint8)
            self.read(self.places(), 0, np.arange(len(bins)), bins)
            return [Columns(self.features, bins)], []
        plain, lines = self.columns, np.flatnonzero(self.is_plain)
        if len(lines) < len(plain):
            out = memory.empty((len(lines), plain.shape[1]), plain.dtype)
            plain = plain.take(lines, 0, out, "clip")  # "raise" would copy
        columns = [Columns(self.features[self.line_ptr[lines]], plain)] if len(lines) else []
        bundles = map(self._unbundle, np.flatnonzero(~self.is_plain).tolist())
        return columns, [with_entries(NO_ENTRIES, bundles, memory)]

    def _unbundle(self, line: int) -> Entries:
        own = slice(*self.line_ptr[line : line + 2])
        known, first_slots, column = self.known[own], self.first_slots[own], self.columns[line]
        slots = np.arange(self.n_slots[line])
        owners = (first_slots + (known["most_frequent"] == 0)).searchsorted(slots, "right") - 1
        bins = (slots - first_slots[owners]).astype(column.dtype)
        rows = np.flatnonzero(((slots > 0) & (bins != known["most_frequent"][owners]))[column])
        members = owners.astype(column.dtype)[column[rows]]  # narrow numbers sort by radix
        rows = rows[members.argsort(kind="stable")].astype(np.int32)
        indptr = np.append(0, np.bincount(members, minlength=len(known)).cumsum())
        return Entries(self.features[own], indptr, rows, bins[column[rows]])
