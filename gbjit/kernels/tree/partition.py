"""LightGBM's Split: a stable partition of rows, without a branch that depends on the data.

rows        2  3  5  8 | 9 11 12 14       two blocks
goes left   1  0  0  1 | 1  1  0  1       first pass: one bit per row, a count per block
result      2  8  9 11 14 | 3  5 12       second pass: each block knows where to write
"""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import load_vector, permute, prefetch, store_vector
from gbjit.kernels.jit.marks import GROUP, MARKED_FIRST, N_SET

AHEAD = 128  # rows between a prefetch and its use
NO_SUCH_ROW = -(1 << 40)  # in place of a count, and far enough below 0 to outweigh the others

_LANES = np.arange(GROUP, dtype=np.int32)


@serial
def _mark_group(bins: In, goes_left: In, rows: In | None, first: int, n_lanes: int) -> int:
    """Negative if a row is out of range: a test here costs far less than a pass of its own."""
    mark = 0
    for lane in range(n_lanes):
        row = first + lane
        if rows is not None:
            row = signed(rows[unsigned(row)])
            if not 0 <= row < len(bins):
                return -1
        mark |= signed(goes_left[bins[unsigned(row)]]) << lane
    return mark


@serial
def mark_block(bins: In, goes_left: In, rows: In | None, start: int, stop: int, marks: Out) -> int:
    n_left = 0
    for first in range(start, stop, GROUP):
        if rows is not None:
            prefetch(rows, first + 4 * AHEAD)
            prefetch(bins, signed(rows[unsigned(min(first + AHEAD, stop - 1))]))
        if first + GROUP <= stop:  # so that the loop unrolls
            mark = _mark_group(bins, goes_left, rows, first, GROUP)
        else:
            mark = _mark_group(bins, goes_left, rows, first, stop - first)
        if mark < 0:
            return NO_SUCH_ROW
        marks[unsigned(first >> 3)] = mark
        n_left += signed(N_SET[unsigned(mark)])
    return n_left


@serial
def collect(rows: In | None, start: int, marks: In, flip: int, out: Out) -> None:
    """Fill `out` with the rows whose mark is set, or with flip = 255, those whose mark is not."""
    i, filled = start, 0
    # Whole vectors are stored, and the lanes past the marked rows are overwritten next time.
    while filled + GROUP <= len(out):
        mark = signed(marks[unsigned(i >> 3)]) ^ flip
        if rows is None:
            group = load_vector(_LANES, 0, GROUP) + np.int32(i)
        else:
            group = load_vector(rows, i, GROUP)
        store_vector(out, filled, permute(group, load_vector(MARKED_FIRST, mark * GROUP, GROUP)))
        filled += signed(N_SET[unsigned(mark)])
        i += GROUP
    while filled < len(out):
        mark = (signed(marks[unsigned(i >> 3)]) ^ flip) >> (i & 7)
        out[filled] = i if rows is None else rows[i]
        filled += mark & 1
        i += 1 if mark else GROUP - (i & 7)


@serial
def _bounds(n_rows: int, b: int, n_blocks: int) -> tuple[int, int]:
    """Blocks start on whole bytes of marks."""
    n_groups = (n_rows + GROUP - 1) // GROUP
    return n_groups * b // n_blocks * GROUP, min(n_groups * (b + 1) // n_blocks * GROUP, n_rows)


@serial
def _place_block(rows: In | None, b: int, marks: In, n_left: In, out: Out) -> None:
    start, stop = _bounds(len(out), b, len(n_left))
    left = all_left = 0
    for other in range(len(n_left)):
        left, all_left = left + n_left[other] * (other < b), all_left + n_left[other]
    if all_left < 0:
        return
    right = all_left + start - left
    # Not literals, each of which would compile the loop once more.
    collect(rows, start, marks, signed(0), out[left : left + n_left[b]])
    collect(rows, start, marks, signed(255), out[right : right + stop - start - n_left[b]])


@kernel
def split_rows(
    bins: In, goes_left: In, rows: In | None, n_blocks: int, marks: Out, n_left: Out, out: Out
) -> None:
    """Write to `out` the rows whose bin `goes_left`, then the others; None means all rows.

    Block b owns its bytes of `marks`, `n_left[b]`, and the two ranges of `out` that the counts
    give it. If a row is out of range, a count is NO_SUCH_ROW, and `out` is not written.
    """
    for b in prange(n_blocks):
        start, stop = _bounds(len(out), signed(b), n_blocks)
        n_left[b] = mark_block(bins, goes_left, rows, start, stop, marks)
    for b in prange(n_blocks):
        _place_block(rows, signed(b), marks, n_left[:n_blocks], out)


@kernel
def place_rows(rows: In | None, marks: In, n_left: In, out: Out) -> None:
    """The second pass alone, for the `marks` and `n_left` that another process found."""
    for b in prange(len(n_left)):
        _place_block(rows, signed(b), marks, n_left, out)
