"""The sweep for columns whose cells seldom change, such as the month in a table sorted by date.

Added in memory, each row would wait for the store of the row before. Here a slot's sum stays in a
register while its run lasts. The order of the additions is the same, and so are their bits.
Arguments mean what they do in `sweeps.sweep_cells`, for columns without nibbles.
"""

from gbjit.kernels.histogram.accumulate import count_lanes, row_at
from gbjit.kernels.jit.compiler import Const, In, Out, inlined, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import Vector, keep_apart, load_vector, store_vector, widen

MAX_LANES = 5  # a sweep of more has enough other work to do while it waits
MIN_ROWS = 4096  # fewer do not repay the look at them
# The end of a run is a mispredicted branch, so runs must be over a hundred rows long.
N_STRETCHES, STRETCH, MAX_CHANGES = 4, 128, 4


@inlined
def _take_lane(mask: int) -> tuple[int, int]:
    """The lowest lane of a mask, and the mask without it."""
    return count_lanes((mask & -mask) - 1), mask & (mask - 1)


@serial
def lanes_in_runs(cells: In, stride: int, mask: int, rows: In | None, start: int, n: int) -> int:
    """The lanes of `mask` whose cells hardly change in a few stretches of the `n` rows."""
    if n < MIN_ROWS or count_lanes(mask) > MAX_LANES:
        return 0
    in_runs = 0
    while mask:
        lane, mask = _take_lane(mask)
        line, n_changes = cells[lane * stride :], 0
        for probe in range(N_STRETCHES * STRETCH):
            place = start + n // N_STRETCHES * (probe // STRETCH) + probe % STRETCH
            n_changes += line[row_at(rows, place)] != line[row_at(rows, place + 1)]
            if n_changes > MAX_CHANGES:
                break
        else:
            in_runs |= 1 << lane
    return in_runs


@serial
def sweep_runs(
    cells: In, stride: int, lane_slots: Const, mask: int, rows: In | None, start: int, packed: In,
    width: Const, before: Vector, scratch: Out,
) -> Vector:  # fmt: skip
    """Sweep two lanes at a time, which costs no more than one. A last one is paired with itself.

    Returns `before` plus the rows' vectors, unless the mask is empty.
    """
    keep_apart()
    total, n = before, len(packed) // width
    while mask:
        a, mask = _take_lane(mask)
        b, mask = _take_lane(mask or 1 << a)
        line_a, line_b, total, i = cells[a * stride :], cells[b * stride :], before, 0
        while i < n:
            row = unsigned(row_at(rows, start + i))
            cell_a, cell_b = line_a[row], line_b[row]
            at_a = (a * lane_slots + signed(cell_a)) * width
            at_b = (b * lane_slots + signed(cell_b)) * width
            sum_a, sum_b = load_vector(scratch, at_a, width), load_vector(scratch, at_b, width)
            while i < n:
                row = unsigned(row_at(rows, start + i))
                if line_a[row] != cell_a or line_b[row] != cell_b:
                    break
                values = widen(load_vector(packed, i * width, width), scratch)
                sum_a, sum_b, total, i = sum_a + values, sum_b + values, total + values, i + 1
            store_vector(scratch, at_a, sum_a)
            store_vector(scratch, at_b, sum_b)
    return total
