"""The hot loops of a histogram: add each row's statistics to its bins.

`accumulate_column` is the plain loop. The two after it give the same bits, since they take the
rows in the same order, but serve several feature groups in one pass.

A row's statistics are a vector of `width` numbers, which one instruction adds. `sums` has as many
for each bin of a group. Each loop returns the statistics' total.
"""

from typing import NamedTuple

import numpy as np

from gbjit.kernels.binning.stores import NIBBLE_BINS
from gbjit.kernels.jit.compiler import Const, In, Out, inlined, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import keep_apart, load_word, prefetch
from gbjit.kernels.jit.vectors import Vector, load_vector, store_vector, widen
from gbjit.kernels.tree.nodes import row_at

AHEAD = 64  # rows between a prefetch and its use: enough work to cover a miss to main memory
FEW_LANES = 5  # groups in one pass, whose bins then fit the first cache
WORD = 8  # bytes
TILE_LANES = 2 * WORD

_ZEROS = np.zeros(8, np.int8)


class Node(NamedTuple):
    """A span of `rows`, and the statistics of those rows in the same order."""

    rows: In
    start: int
    n_rows: int
    ordered: In


@serial
def accumulate_column(column: In, nibbles: Const, node: Node, width: Const, sums: Out) -> Vector:
    total = _vector_at(_ZEROS, signed(0), width, sums)
    for i in range(node.n_rows):
        stats = _vector_at(node.ordered, i, width, sums)
        total = total + stats
        _add(sums, signed(0), signed(column[row_at(node.rows, node.start + i)]), nibbles, stats)
    return total


@inlined
def _add(sums: Out, first: int, stored: int, nibbles: Const, stats: Vector) -> None:
    """Add to a stored bin, in a group whose bins begin at `first`."""
    if nibbles:  # each half of the byte is a bin
        at = (first + NIBBLE_BINS + (stored >> 4)) * len(stats)
        store_vector(sums, at, load_vector(sums, at, len(stats)) + stats)
        stored &= NIBBLE_BINS - 1
    at = (first + stored) * len(stats)
    store_vector(sums, at, load_vector(sums, at, len(stats)) + stats)


@inlined
def _vector_at(ordered: In, i: int, width: Const, sums: In) -> Vector:
    return widen(load_vector(ordered, i * width, width), sums)


@inlined
def _add_lanes(
    stored: In, starts: Vector, row_step: int, n_lanes: int, nibbles: Const, lane_bins: Const,
    node: Node, width: Const, sums: Out,
) -> Vector:  # fmt: skip
    total, last = _vector_at(_ZEROS, signed(0), width, sums), node.start + node.n_rows - 1
    for i in range(node.n_rows):
        if row_step > 1:
            ahead = row_at(node.rows, min(node.start + i + AHEAD, last))
            prefetch(stored, starts[0] + ahead * row_step)
        at_row = row_at(node.rows, node.start + i) * row_step
        stats = _vector_at(node.ordered, i, width, sums)
        total = total + stats
        following = signed(stored[unsigned(starts[0] + at_row)])
        for lane in range(FEW_LANES):
            if lane < n_lanes:
                group_bin = following
                if lane + 1 < FEW_LANES:  # loading it before the store gains 5%
                    following = signed(stored[unsigned(starts[lane + 1] + at_row)])
                _add(sums, lane * lane_bins, group_bin, nibbles, stats)
    return total


@serial
def accumulate_lanes(
    stored: In, starts: Vector, row_step: int, n_lanes: int, nibbles: Const, lane_bins: Const,
    node: Node, width: Const, sums: Out,
) -> Vector:  # fmt: skip
    """Up to FEW_LANES groups, from columns or from a tile, each into `lane_bins` of `sums`.

    A lane's bin for a row is stored[starts[lane] + row * row_step].
    """
    keep_apart()
    one, few = signed(1), signed(FEW_LANES)
    # LLVM makes a copy of the loop for each call, without the work that its constants spare.
    if not len(node.rows) and n_lanes == FEW_LANES:
        return _add_lanes(stored, starts, one, few, nibbles, lane_bins, node, width, sums)
    if row_step == 1:
        return _add_lanes(stored, starts, one, n_lanes, nibbles, lane_bins, node, width, sums)
    return _add_lanes(stored, starts, row_step, n_lanes, nibbles, lane_bins, node, width, sums)


@inlined
def _add_words(
    tile: In, n_lanes: int, nibbles: Const, lane_bins: Const, node: Node, width: Const, sums: Out
) -> Vector:
    """A row's bins are two words, each loaded while the other is added, which gains a fifth."""
    total, rows, done = _vector_at(_ZEROS, signed(0), width, sums), node.rows[node.start :], 0
    at_row = signed(rows[0]) * TILE_LANES
    low, high = load_word(tile, at_row), load_word(tile, at_row + WORD)
    for ahead in AHEAD, 1, 0:  # the last rows have fewer to look ahead to
        for i in range(done, node.n_rows - ahead):
            at_row = signed(rows[unsigned(i + min(ahead, 1))]) * TILE_LANES
            prefetch(tile, signed(rows[unsigned(i + ahead)]) * TILE_LANES)
            stats = _vector_at(node.ordered, i, width, sums)
            total = total + stats
            for lane in range(WORD):
                _add(sums, lane * lane_bins, (low >> 8 * lane) & 255, nibbles, stats)
            low = load_word(tile, at_row)
            for lane in range(n_lanes - WORD):
                _add(sums, (WORD + lane) * lane_bins, (high >> 8 * lane) & 255, nibbles, stats)
            high = load_word(tile, at_row + WORD)
        done = max(done, node.n_rows - ahead)
    return total


@serial
def accumulate_tile(
    tile: In, n_lanes: int, nibbles: Const, lane_bins: Const, node: Node, width: Const, sums: Out
) -> Vector:
    """At least the first `n_lanes` groups of a tile with TILE_LANES bytes a row, for listed rows.

    LLVM unrolls a copy of the loop for each width: a test of each lane costs over a tenth.
    """
    keep_apart()
    if n_lanes > 14:
        return _add_words(tile, signed(16), nibbles, lane_bins, node, width, sums)
    if n_lanes > 12:
        return _add_words(tile, signed(14), nibbles, lane_bins, node, width, sums)
    if n_lanes > 10:
        return _add_words(tile, signed(12), nibbles, lane_bins, node, width, sums)
    return _add_words(tile, signed(10), nibbles, lane_bins, node, width, sums)


@serial
def accumulate_entries(stored: In, row_ptr: In, node: Node, width: Const, sums: Out) -> Vector:
    """A multi-value group, in which row r has the bins stored[row_ptr[r] : row_ptr[r + 1]]."""
    total, last = _vector_at(_ZEROS, signed(0), width, sums), node.start + node.n_rows - 1
    for i in range(node.n_rows):
        # Two misses in a row: the offset, and then the bins that it leads to.
        prefetch(row_ptr, row_at(node.rows, min(node.start + i + AHEAD // 2, last)))
        prefetch(stored, row_ptr[row_at(node.rows, min(node.start + i + AHEAD // 4, last))])
        row = row_at(node.rows, node.start + i)
        stats = _vector_at(node.ordered, i, width, sums)
        total = total + stats
        entry, stop = row_ptr[unsigned(row)], row_ptr[unsigned(row + 1)]
        while entry < stop:
            _add(sums, signed(0), signed(stored[unsigned(entry)]), 0, stats)
            entry += 1
    return total
