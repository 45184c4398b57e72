"""Split, stable as on the CPU, and work on the leaves that it makes.

A block belongs to one node of a wave, and `blocks` has a line for it. Each warp owns `span`
adjacent rows. The first pass leaves a bit for each row, and counts. From the counts of the blocks
and warps before it, each warp knows in the second pass where to write.
"""

import numpy as np
from numba import cuda, int32

from gbjit.kernels.cuda.compiler import device, kernel
from gbjit.kernels.cuda.runtime import IS_SIMULATED, WARP
from gbjit.kernels.jit.compiler import In, Out, signed

SHARED_BYTES = 4 * 32  # an int32 for each warp of a block

# A block's line. Its node has the rows at START:STOP, and the blocks FIRST_BLOCK:END_BLOCK.
START, STOP, FIRST_BLOCK, END_BLOCK = range(4)
TARGET, LEFT_CHILD, NUMBER = range(4, 7)  # where the children's rows go; its place in the wave
# The split's column begins at COLUMN in its STORE. If that is a list of entries, it ends at
# COLUMN_END, and other rows have ABSENT_BIN. Its bins' flags begin at FLAGS in `goes_left`.
STORE, COLUMN, COLUMN_END, ABSENT_BIN, FLAGS, LINE_SIZE = range(7, 13)

_simulated_flags = np.zeros(1024, np.int64)  # the simulator has no warps, and runs blocks in turn


@device
def _ballot(flag: bool) -> int:
    """The flags of a warp's threads, as bits."""
    if not IS_SIMULATED:
        return signed(np.uint32(cuda.ballot_sync(-1, flag)))
    own = cuda.threadIdx.x
    _simulated_flags[own] = flag << own % WARP
    cuda.syncthreads()
    bits = sum(_simulated_flags[own - own % WARP :][:WARP])
    cuda.syncthreads()
    return bits


@device
def _shift(blocks: In, line: int, span: int) -> int:
    """From a row's place among all the blocks' to its place in `rows`."""
    return blocks[line + START] - blocks[line + FIRST_BLOCK] * (cuda.blockDim.x // WARP) * span


@device
def _entry_bin(stored: In, entry_rows: In, blocks: In, line: int, row: int) -> int:
    low, high = blocks[line + COLUMN], blocks[line + COLUMN_END]
    while low < high:
        middle = (low + high) >> 1
        if entry_rows[middle] == row:
            return signed(stored[middle])
        low, high = (middle + 1, high) if entry_rows[middle] < row else (low, middle)
    return blocks[line + ABSENT_BIN]


@kernel
def mark_rows(
    store: int, stored: In, entry_rows: In | None, goes_left: In, rows: In | None, blocks: In,
    span: int, marks: Out, warp_starts: Out, block_counts: Out,
) -> None:  # fmt: skip
    """Mark the rows that go left. `warp_starts` counts those of the block's earlier warps."""
    counts, line = cuda.shared.array(0, int32), cuda.blockIdx.x * LINE_SIZE
    if blocks[line + STORE] != store:
        return
    warp, lane, n_left = cuda.grid(1) // WARP, cuda.threadIdx.x % WARP, 0
    shift, stop, column = _shift(blocks, line, span), blocks[line + STOP], blocks[line + COLUMN]
    flags = blocks[line + FLAGS]
    for first in range(warp * span, (warp + 1) * span, WARP):
        i, is_left = shift + first + lane, False
        if i < stop:
            row = i if rows is None else signed(rows[i])
            if entry_rows is None:
                stored_bin = signed(stored[column + row])
            else:
                stored_bin = _entry_bin(stored, entry_rows, blocks, line, row)
            is_left = goes_left[flags + stored_bin] > 0
        mark = _ballot(is_left)
        n_left += cuda.popc(mark)
        if lane == 0:
            marks[first // WARP] = mark
    counts[cuda.threadIdx.x // WARP] = n_left
    cuda.syncthreads()
    if lane == 0:
        before = 0
        for other in range(cuda.threadIdx.x // WARP):
            before += counts[other]
        warp_starts[warp] = before
        if cuda.threadIdx.x + WARP == cuda.blockDim.x:
            block_counts[cuda.blockIdx.x] = before + n_left


@kernel
def place_rows(
    rows: In | None, blocks: In, span: int, marks: In, warp_starts: In, block_counts: In,
    out: Out, spans: Out, n_lefts: Out,
) -> None:  # fmt: skip
    """Write each node's marked rows and then its others, and its children's spans."""
    counted, line = cuda.shared.array(0, int32), cuda.blockIdx.x * LINE_SIZE
    start, stop, target = blocks[line + START], blocks[line + STOP], blocks[line + TARGET]
    if cuda.threadIdx.x == 0:
        n_left = 0
        for block in range(blocks[line + FIRST_BLOCK], blocks[line + END_BLOCK]):
            if block == cuda.blockIdx.x:
                counted[0] = n_left
            n_left += block_counts[block]
        counted[1] = n_left
        if cuda.blockIdx.x == blocks[line + FIRST_BLOCK]:
            at, n_lefts[blocks[line + NUMBER]] = 2 * blocks[line + LEFT_CHILD], n_left
            spans[at], spans[at + 1] = target, target + n_left
            spans[at + 2], spans[at + 3] = target + n_left, target + stop - start
    cuda.syncthreads()
    warp, lane, shift = cuda.grid(1) // WARP, cuda.threadIdx.x % WARP, _shift(blocks, line, span)
    marked, first_right = counted[0] + warp_starts[warp], counted[1] - start
    for at in range(warp * span + lane, min((warp + 1) * span, stop - shift), WARP):
        i, mark = shift + at, signed(marks[at // WARP])
        before = marked + cuda.popc(mark & (1 << lane) - 1)
        place = before if mark >> lane & 1 else first_right + i - before
        out[target + place] = i if rows is None else rows[i]
        marked += cuda.popc(mark)


@kernel
def add_leaf_values(rows: In, n_rows: int, starts: In, n_leaves: int, values: In, out: Out) -> None:
    """Add each leaf's value to its rows of `out`. No row may be listed twice.

    `rows` has two halves of `n_rows`. Leaves come in the order of their places within a half, none
    is empty, and leaf i begins at rows[starts[i]].
    """
    for i in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        low, high = 0, n_leaves
        while high - low > 1:
            middle = (low + high) >> 1
            start = starts[middle] - n_rows * (starts[middle] >= n_rows)
            low, high = (middle, high) if start <= i else (low, middle)
        out[rows[i + n_rows * (starts[low] >= n_rows)]] += values[low]
