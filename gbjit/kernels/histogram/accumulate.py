"""The hot loops of a histogram: add each row's vector to its slots, with one instruction each.

A store is lines of cells, and a cell is the number of a slot. See `cells` for what slots mean.
`packed` holds the vectors of `rows`, or of all rows, from place `start` on. Each loop returns
`total` plus all of them.
"""

import numpy as np

from gbjit.kernels.binning.stores import NIBBLE_SLOTS
from gbjit.kernels.jit.compiler import Const, In, Out, inlined, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import (
    Vector,
    if_int8,
    keep_apart,
    load_vector,
    load_word,
    prefetch,
    store_vector,
    widen,
)

# Rows between a prefetch and its use: enough work to cover a miss to main memory.
AHEAD = 64
WORD = 8  # bytes
TILE_LANES = 2 * WORD
INT16_MAX = (1 << 15) - 1
MIN_STRETCH = 2000  # rows that repay emptying a tile's 16-bit sums into its wide ones


@inlined
def _add(first: int, cell: int, nibbles: Const, values: Vector, width: Const, scratch: Out) -> None:
    """Add to the slots that a cell names, in a lane that starts at the slot `first`."""
    if nibbles:
        at = (first + NIBBLE_SLOTS + (cell >> 4)) * width
        store_vector(scratch, at, load_vector(scratch, at, width) + values)
        cell &= NIBBLE_SLOTS - 1
    at = (first + cell) * width
    store_vector(scratch, at, load_vector(scratch, at, width) + values)


@inlined
def row_at(rows: In | None, place: int) -> int:
    if rows is None:
        return place
    return signed(rows[unsigned(place)])


@inlined
def count_lanes(mask: int) -> int:
    n = 0
    while mask:
        n, mask = n + 1, mask & (mask - 1)
    return n


@inlined
def _sweep_words(
    n_swept: int, nibbles: Const, lane_slots: Const, width: Const,
    shared: tuple[In, In | None, int, In, Vector, Out],
) -> Vector:  # fmt: skip
    """Sweep the first `n_swept` lines of a tile of bytes. AHEAD more rows must follow.

    A row's cells are two words, each loaded while the other is being added. Loading them only
    when they are needed takes a fifth longer.
    """
    cells, rows, start, packed, total, scratch = shared
    at_row = row_at(rows, start) * TILE_LANES
    low, high = load_word(cells, at_row), load_word(cells, at_row + WORD)
    for i in range(len(packed) // width):
        at_row = row_at(rows, start + i + 1) * TILE_LANES
        prefetch(cells, row_at(rows, start + i + AHEAD) * TILE_LANES)
        values = widen(load_vector(packed, i * width, width), scratch)
        total = total + values
        for lane in range(WORD):
            cell = (low >> (8 * lane)) & 255
            _add(lane * lane_slots, cell, nibbles, values, width, scratch)
        low = load_word(cells, at_row)
        for lane in range(n_swept - WORD):
            cell = (high >> (8 * lane)) & 255
            _add((WORD + lane) * lane_slots, cell, nibbles, values, width, scratch)
        high = load_word(cells, at_row + WORD)
    return total


@serial
def _sweep_tile(
    cells: In, nibbles: Const, n_swept: int, lane_slots: Const, rows: In | None, start: int,
    packed: In, width: Const, total: Vector, scratch: Out,
) -> Vector:  # fmt: skip
    """LLVM unrolls a copy of the loop for each width: a test of each lane costs over a tenth."""
    keep_apart()
    shared = cells, rows, start, packed, total, scratch
    if n_swept == 16:
        return _sweep_words(signed(16), nibbles, lane_slots, width, shared)
    if n_swept == 14:
        return _sweep_words(signed(14), nibbles, lane_slots, width, shared)
    if n_swept == 12:
        return _sweep_words(signed(12), nibbles, lane_slots, width, shared)
    return _sweep_words(signed(10), nibbles, lane_slots, width, shared)


@inlined
def _largest(values: In) -> int:
    low, high = np.int8(-1), np.int8(1)
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    return max(-signed(low), signed(high))


@serial
def _sweep_stretches(
    is_int8: bool | None, cells: In, nibbles: Const, n_swept: int, lane_slots: Const,
    rows: In | None, start: int, packed: In, width: Const, total: Vector, scratch: Out,
) -> Vector:  # fmt: skip
    """As `_sweep_tile`, but small int8 values go to 16-bit sums first, in the rest of `scratch`.

    Those take half as much of the first cache. They are emptied before they can overflow.
    """
    n_rows = len(packed) // width
    if is_int8 is not None and not nibbles and np.iinfo(scratch.dtype).bits > 16:
        stretch = INT16_MAX // _largest(packed) if n_rows >= MIN_STRETCH else 0
        if stretch >= MIN_STRETCH:
            size = TILE_LANES * lane_slots * width
            short = scratch[size : 2 * size].view(np.int16)[: n_swept * lane_slots * width]
            for at in range(0, n_rows, stretch):
                for i in range(len(short)):
                    short[i] = 0
                sums = _sweep_tile(
                    cells, nibbles, n_swept, lane_slots, rows, start + at,
                    packed[at * width : (at + stretch) * width], width,
                    load_vector(short, 0, width), short,
                )  # fmt: skip
                total = total + widen(sums, scratch)
                for i in range(len(short)):
                    scratch[i] += short[i]
            return total
    return _sweep_tile(
        cells, nibbles, n_swept, lane_slots, rows, start, packed, width, total, scratch
    )


@inlined
def _sweep_lanes(
    cells: In, stride: int, tiled: Const, nibbles: Const, n_lanes: Const, lane_slots: Const,
    mask: int, rows: In | None, start: int, packed: In, width: Const, total: Vector, scratch: Out,
    is_full: np.bool_,
) -> Vector:  # fmt: skip
    row_step, lane_step = (stride, 1) if tiled else (1, stride)
    for i in range(len(packed) // width):
        if rows is not None and tiled:
            prefetch(cells, row_at(rows, min(start + i + AHEAD, len(rows) - 1)) * stride)
        at_row = row_at(rows, start + i) * row_step
        values = widen(load_vector(packed, i * width, width), scratch)
        total = total + values
        following = signed(cells[unsigned(at_row)])
        for lane in range(n_lanes):
            if is_full or mask & (1 << lane):  # predicted, and cheaper than a variant for each mask
                cell = following if is_full else signed(cells[unsigned(at_row + lane * lane_step)])
                if is_full and lane + 1 < n_lanes:  # loading it before the store gains 5%
                    following = signed(cells[unsigned(at_row + (lane + 1) * lane_step)])
                _add(lane * lane_slots, cell, nibbles, values, width, scratch)
    return total


@inlined
def _word_lanes(mask: int) -> int:
    """The lanes that a sweep by words takes; or 0, if picking out the wanted ones is faster."""
    n_lanes = WORD + 2
    while mask >> n_lanes:
        n_lanes += 2
    return n_lanes if 4 * count_lanes(mask) >= 3 * n_lanes else 0


@serial
def sweep_cells(
    cells: In, stride: int, tiled: Const, nibbles: Const, n_lanes: Const, lane_slots: Const,
    mask: int, rows: In | None, start: int, packed: In, width: Const, total: Vector, scratch: Out,
) -> Vector:  # fmt: skip
    """Sweep up to `n_lanes` adjacent lines, those set in `mask`, each with `lane_slots` of scratch.

    If `tiled`, `cells` is a tile, whose rows are `stride` cells apart and whose lines are adjacent;
    otherwise it is the other way round. With `nibbles`, each half of a cell names a slot.
    A tile of TILE_LANES bytes a row needs scratch for as many lanes, or for twice as many if
    `packed` is int8, and may overwrite any of it.
    """
    keep_apart()
    if tiled and np.iinfo(cells.dtype).bits == 8:
        n, n_swept = len(packed) // width - AHEAD, _word_lanes(mask)
        if stride == TILE_LANES and n > 0 and n_swept:  # all rows but the last AHEAD
            total = _sweep_stretches(
                if_int8(packed), cells, nibbles, n_swept, lane_slots, rows, start,
                packed[: n * width], width, total, scratch,
            )  # fmt: skip
            start, packed = start + n, packed[n * width :]
    elif mask == (1 << n_lanes) - 1:  # a second copy of the loop, with no test of the mask
        return _sweep_lanes(
            cells, stride, tiled, nibbles, n_lanes, lane_slots, mask,
            rows, start, packed, width, total, scratch, np.bool_(True),
        )  # fmt: skip
    return _sweep_lanes(
        cells, stride, tiled, nibbles, n_lanes, lane_slots, mask,
        rows, start, packed, width, total, scratch, np.bool_(False),
    )  # fmt: skip


@serial
def sweep_entries(
    cells: In,
    row_ptr: In,
    rows: In | None,
    start: int,
    packed: In,
    width: Const,
    total: Vector,
    scratch: Out,
) -> Vector:
    """Sweep one line in which row r has the cells from row_ptr[r] up to row_ptr[r + 1]."""
    for i in range(len(packed) // width):
        row = start + i
        if rows is not None:
            # Two misses in a row: the offset, and then the cells that it leads to.
            prefetch(row_ptr, signed(rows[unsigned(min(row + AHEAD // 2, len(rows) - 1))]))
            prefetch(cells, row_ptr[unsigned(rows[unsigned(min(row + AHEAD // 4, len(rows) - 1))])])
            row = signed(rows[unsigned(row)])
        values = widen(load_vector(packed, i * width, width), scratch)
        total = total + values
        entry, end = row_ptr[unsigned(row)], row_ptr[unsigned(row + 1)]
        while entry < end:
            at = signed(cells[unsigned(entry)]) * width
            store_vector(scratch, at, load_vector(scratch, at, width) + values)
            entry += 1
    return total
