"""Split, stable as on the CPU, and work on the leaves that it makes.

Each warp owns `span` adjacent rows. The first pass leaves a bit for each row, and counts. From the
counts of the blocks and warps before it, each warp knows in the second pass where to write.
"""

import numpy as np
from numba import cuda, int32

from gbjit.kernels.cuda.compiler import device, kernel
from gbjit.kernels.cuda.runtime import IS_SIMULATED, WARP
from gbjit.kernels.jit.compiler import In, Out, signed

SHARED_BYTES = 4 * 32  # an int32 for each warp of a block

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


@kernel
def mark_rows(
    stored: In, goes_left: In, rows: In | None, n_rows: int, span: int,
    marks: Out, warp_starts: Out, block_counts: Out,
) -> None:  # fmt: skip
    """Mark the rows that go left. `warp_starts` counts those of the block's earlier warps."""
    counts = cuda.shared.array(0, int32)
    warp, lane, n_left = cuda.grid(1) // WARP, cuda.threadIdx.x % WARP, 0
    for first in range(warp * span, (warp + 1) * span, WARP):
        i = min(first + lane, n_rows - 1)
        stored_bin = stored[i if rows is None else rows[i]]
        mark = _ballot(first + lane < n_rows and goes_left[stored_bin] > 0)
        n_left += cuda.popc(mark)
        if lane == 0 and first < n_rows:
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
    rows: In | None, n_rows: int, span: int, marks: In, warp_starts: In, block_ends: In,
    n_left: int, out: Out,
) -> None:  # fmt: skip
    """Write the marked rows and then the others. `block_ends` is the running sum of the counts."""
    block_start = cuda.shared.array(0, int32)
    if cuda.threadIdx.x == 0:  # one read for all, since it crosses the bus
        block_start[0] = block_ends[cuda.blockIdx.x - 1] if cuda.blockIdx.x else 0
    cuda.syncthreads()
    warp, lane = cuda.grid(1) // WARP, cuda.threadIdx.x % WARP
    marked = block_start[0] + warp_starts[warp]
    for i in range(warp * span + lane, min((warp + 1) * span, n_rows), WARP):
        mark = signed(marks[i // WARP])
        before = marked + cuda.popc(mark & (1 << lane) - 1)
        out[before if mark >> lane & 1 else n_left + i - before] = i if rows is None else rows[i]
        marked += cuda.popc(mark)


@kernel
def spread(rows: In, bins: In, n_entries: int, column: Out) -> None:
    """Write one feature's entries to their rows of a column."""
    for i in range(cuda.grid(1), n_entries, cuda.gridsize(1)):
        column[rows[i]] = bins[i]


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
