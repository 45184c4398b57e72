"""The hot loops of a histogram: add each row's vector to its slots, with one instruction each.

A store is lines of cells, and a cell is the number of a slot. See `cells` for what slots mean.
`packed` holds the vectors of `rows`, or of all rows, from place `start` on. Both loops return
`total` plus all of them.
"""

import numpy as np

from gbjit.kernels.cells import NIBBLE_SLOTS
from gbjit.kernels.compiler import Const, In, Out, inlined, serial, signed, unsigned
from gbjit.kernels.intrinsics import Vector, keep_apart, load_vector, prefetch, store_vector, widen

# Rows between a prefetch and its use: enough work to cover a miss to main memory.
AHEAD = 64


@inlined
def _sweep_lanes(
    cells: In, stride: int, tiled: Const, nibbles: Const, n_lanes: Const, lane_slots: Const,
    mask: int, rows: In | None, start: int, packed: In, width: Const, total: Vector, scratch: Out,
    is_full: np.bool_,
) -> Vector:  # fmt: skip
    row_step, lane_step = (stride, 1) if tiled else (1, stride)
    for i in range(len(packed) // width):
        row = start + i
        if rows is not None:
            if tiled:
                prefetch(cells, signed(rows[unsigned(min(row + AHEAD, len(rows) - 1))]) * stride)
            row = signed(rows[unsigned(row)])
        values = widen(load_vector(packed, i * width, width), scratch)
        total = total + values
        at_row = row * row_step
        following = signed(cells[unsigned(at_row)])
        for lane in range(n_lanes):
            if is_full or mask & (1 << lane):  # predicted, and cheaper than a variant for each mask
                cell = following if is_full else signed(cells[unsigned(at_row + lane * lane_step)])
                if is_full and lane + 1 < n_lanes:  # loading it before the store gains 5%
                    following = signed(cells[unsigned(at_row + (lane + 1) * lane_step)])
                if nibbles:
                    at = (lane * lane_slots + NIBBLE_SLOTS + (cell >> 4)) * width
                    store_vector(scratch, at, load_vector(scratch, at, width) + values)
                    cell &= NIBBLE_SLOTS - 1
                at = (lane * lane_slots + cell) * width
                store_vector(scratch, at, load_vector(scratch, at, width) + values)
    return total


@serial
def sweep_cells(
    cells: In, stride: int, tiled: Const, nibbles: Const, n_lanes: Const, lane_slots: Const,
    mask: int, rows: In | None, start: int, packed: In, width: Const, total: Vector, scratch: Out,
) -> Vector:  # fmt: skip
    """Sweep up to `n_lanes` adjacent lines, those set in `mask`, each with `lane_slots` of scratch.

    If `tiled`, rows are `stride` cells apart and lines are adjacent; otherwise it is the other way
    round. With `nibbles`, each half of a cell names a slot.
    """
    keep_apart()
    if mask == (1 << n_lanes) - 1:  # a second copy of the loop, with no test of the mask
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
