"""The hot loops of a histogram: add each row's statistics to its bins.

`accumulate_column` is the plain loop. The two after it give the same bits, since they take the
rows in the same order, but serve several feature groups in one pass.

`rows` has a node's rows, or is None for the range that begins at `start`. `ordered` has their
statistics in that order, `width` to a row, so that one vector instruction adds them all. `sums`
has `width` numbers for each bin of a group. Each loop returns the statistics' total.
"""

import numpy as np

from gbjit.kernels.binning.stores import NIBBLE_BINS
from gbjit.kernels.jit.compiler import Const, In, Out, inlined, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import keep_apart, load_word, prefetch
from gbjit.kernels.jit.vectors import Vector, load_vector, store_vector, widen

AHEAD = 64  # rows between a prefetch and its use: enough work to cover a miss to main memory
FEW_LANES = 5  # groups in one pass, whose bins then fit the first cache
WORD = 8  # bytes
TILE_LANES = 2 * WORD


@serial
def accumulate_column(
    column: In, nibbles: Const, rows: In | None, start: int, ordered: In, width: Const, sums: Out
) -> Vector:
    total = zeros(sums, width)
    for i in range(len(ordered) // width):
        stats = widen(load_vector(ordered, i * width, width), sums)
        total = total + stats
        _add(sums, signed(0), signed(column[row_at(rows, start, i)]), nibbles, stats, width)
    return total


@inlined
def _add(sums: Out, first: int, stored: int, nibbles: Const, stats: Vector, width: Const) -> None:
    """Add to a stored bin, in a group whose bins begin at `first`."""
    if nibbles:  # each half of the byte is a bin
        at = (first + NIBBLE_BINS + (stored >> 4)) * width
        store_vector(sums, at, load_vector(sums, at, width) + stats)
        stored &= NIBBLE_BINS - 1
    at = (first + stored) * width
    store_vector(sums, at, load_vector(sums, at, width) + stats)


@inlined
def row_at(rows: In | None, start: int, i: int) -> int:
    if rows is None:
        return start + i
    return signed(rows[unsigned(i)])


@inlined
def zeros(like: In, width: Const) -> Vector:
    return widen(load_vector(_ZEROS, 0, width), like)


_ZEROS = np.zeros(8, np.int8)


@inlined
def _add_lanes(
    stored: In, starts: Vector, row_step: int, n_lanes: int, nibbles: Const, lane_bins: Const,
    rows: In | None, start: int, ordered: In, width: Const, sums: Out,
) -> Vector:  # fmt: skip
    total, n_rows = zeros(sums, width), len(ordered) // width
    for i in range(n_rows):
        if rows is not None and row_step > 1:
            prefetch(stored, starts[0] + row_at(rows, start, min(i + AHEAD, n_rows - 1)) * row_step)
        at_row = row_at(rows, start, i) * row_step
        stats = widen(load_vector(ordered, i * width, width), sums)
        total = total + stats
        following = signed(stored[unsigned(starts[0] + at_row)])
        for lane in range(FEW_LANES):
            if lane < n_lanes:
                group_bin = following
                if lane + 1 < FEW_LANES:  # loading it before the store gains 5%
                    following = signed(stored[unsigned(starts[lane + 1] + at_row)])
                _add(sums, lane * lane_bins, group_bin, nibbles, stats, width)
    return total


@serial
def accumulate_lanes(
    stored: In, starts: In, row_step: int, n_lanes: int, nibbles: Const, lane_bins: Const,
    rows: In | None, start: int, ordered: In, width: Const, sums: Out,
) -> Vector:  # fmt: skip
    """Up to FEW_LANES groups, from columns or from a tile, each into `lane_bins` of `sums`.

    A lane's bin for a row is stored[starts[lane] + row * row_step].
    """
    keep_apart()
    firsts = load_vector(starts, 0, FEW_LANES)
    one, few = signed(1), signed(FEW_LANES)
    # LLVM makes a copy of the loop for each call, without the work that its constants spare.
    if rows is None and n_lanes == FEW_LANES:
        return _add_lanes(
            stored, firsts, one, few, nibbles, lane_bins, rows, start, ordered, width, sums
        )
    if rows is None or row_step == 1:
        return _add_lanes(
            stored, firsts, one, n_lanes, nibbles, lane_bins, rows, start, ordered, width, sums
        )
    return _add_lanes(
        stored, firsts, row_step, n_lanes, nibbles, lane_bins, rows, start, ordered, width, sums
    )


@inlined
def _add_words(
    tile: In, n_lanes: int, nibbles: Const, lane_bins: Const, rows: In, ordered: In, width: Const,
    sums: Out,
) -> Vector:  # fmt: skip
    """A row's bins are two words, each loaded while the other is added, which gains a fifth."""
    total, n_rows, done = zeros(sums, width), len(rows), 0
    at_row = signed(rows[0]) * TILE_LANES
    low, high = load_word(tile, at_row), load_word(tile, at_row + WORD)
    for ahead in AHEAD, 1, 0:  # the last rows have fewer to look ahead to
        for i in range(done, n_rows - ahead):
            at_row = signed(rows[unsigned(i + min(ahead, 1))]) * TILE_LANES
            prefetch(tile, signed(rows[unsigned(i + ahead)]) * TILE_LANES)
            stats = widen(load_vector(ordered, i * width, width), sums)
            total = total + stats
            for lane in range(WORD):
                _add(sums, lane * lane_bins, (low >> 8 * lane) & 255, nibbles, stats, width)
            low = load_word(tile, at_row)
            for lane in range(n_lanes - WORD):
                stored = (high >> 8 * lane) & 255
                _add(sums, (WORD + lane) * lane_bins, stored, nibbles, stats, width)
            high = load_word(tile, at_row + WORD)
        done = max(done, n_rows - ahead)
    return total


@serial
def accumulate_tile(
    tile: In, n_lanes: int, nibbles: Const, lane_bins: Const, rows: In, ordered: In, width: Const,
    sums: Out,
) -> Vector:  # fmt: skip
    """At least the first `n_lanes` groups of a tile with TILE_LANES bytes a row, for some rows.

    LLVM unrolls a copy of the loop for each width: a test of each lane costs over a tenth.
    """
    keep_apart()
    if n_lanes > 14:
        return _add_words(tile, signed(16), nibbles, lane_bins, rows, ordered, width, sums)
    if n_lanes > 12:
        return _add_words(tile, signed(14), nibbles, lane_bins, rows, ordered, width, sums)
    if n_lanes > 10:
        return _add_words(tile, signed(12), nibbles, lane_bins, rows, ordered, width, sums)
    return _add_words(tile, signed(10), nibbles, lane_bins, rows, ordered, width, sums)


@serial
def accumulate_entries(
    stored: In, row_ptr: In, rows: In | None, start: int, ordered: In, width: Const, sums: Out
) -> Vector:
    """A multi-value group, in which row r has the bins stored[row_ptr[r] : row_ptr[r + 1]]."""
    total, n_rows = zeros(sums, width), len(ordered) // width
    for i in range(n_rows):
        if rows is not None:
            # Two misses in a row: the offset, and then the bins that it leads to.
            prefetch(row_ptr, row_at(rows, start, min(i + AHEAD // 2, n_rows - 1)))
            prefetch(stored, row_ptr[row_at(rows, start, min(i + AHEAD // 4, n_rows - 1))])
        row = row_at(rows, start, i)
        stats = widen(load_vector(ordered, i * width, width), sums)
        total = total + stats
        entry, stop = row_ptr[unsigned(row)], row_ptr[unsigned(row + 1)]
        while entry < stop:
            _add(sums, signed(0), signed(stored[unsigned(entry)]), 0, stats, width)
            entry += 1
    return total
