"""Bagging and GOSS, on the streams of `kernels.sampling`, with a thread for each stream."""

import math

import numpy as np
from numba import cuda, int32

from gbjit.kernels.cuda.compiler import as_array, kernel
from gbjit.kernels.jit.compiler import In, Out
from gbjit.kernels.objectives.sampling import ROWS_PER_STREAM, next_state

_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples fill the unit interval evenly


@kernel
def flip_coins(chance: float, n_rows: int, states: Out, heads: Out) -> None:
    for stream in range(cuda.grid(1), -(-n_rows // ROWS_PER_STREAM), cuda.gridsize(1)):
        state, start = states[stream], stream * ROWS_PER_STREAM
        for row in range(start, min(start + ROWS_PER_STREAM, n_rows)):
            state = next_state(state)
            heads[row] = (state >> 16 & 0x7FFF) < chance * 0x8000
        states[stream] = state


@kernel
def measure_rows(stats: In, n_rows: int, n_outputs: int, sizes: Out) -> None:
    """How much each row matters to GOSS."""
    for row in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        size = np.float32(0)
        for at in range(row, n_outputs * n_rows, n_rows):
            size += abs(stats[2 * at] * stats[2 * at + 1])
        sizes[row] = size


@kernel
def count_digits(keys: In, n_rows: int, prefix: int, shift: int, counts: Out) -> None:
    """A step of radix selection: count the byte at `shift` in keys that have `prefix` above it.

    A block needs as much shared memory as `counts` has.
    """
    own = cuda.shared.array(0, int32)
    for digit in range(cuda.threadIdx.x, 256, cuda.blockDim.x):
        own[digit] = 0
    cuda.syncthreads()
    for row in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        key = np.int64(keys[row]) >> shift
        if key >> 8 == prefix:
            cuda.atomic.add(own, key & 255, 1)
    cuda.syncthreads()
    for digit in range(cuda.threadIdx.x, 256, cuda.blockDim.x):
        cuda.atomic.add(as_array(counts, 256), digit, own[digit])


@kernel
def pick_goss(
    keys: In, n_rows: int, least_top: int, share: float, offset: float, n_outputs: int,
    factor: float, states: Out, stats: Out, picked: Out,
) -> None:  # fmt: skip
    """Mark the top rows, and in each stream that `share` of the others, whose statistics grow.

    Streams round their shares at different points, from a random `offset` on, so the total holds.
    """
    for stream in range(cuda.grid(1), -(-n_rows // ROWS_PER_STREAM), cuda.gridsize(1)):
        state, start, n_candidates = states[stream], stream * ROWS_PER_STREAM, 0
        stop = min(start + ROWS_PER_STREAM, n_rows)
        for row in range(start, stop):
            n_candidates += keys[row] < least_top
        n_wanted = int(share * n_candidates + (offset + stream * _GOLDEN) % 1)
        for row in range(start, stop):
            is_picked = keys[row] >= least_top
            if not is_picked:
                state = next_state(state)
                is_picked = (state >> 16 & 0x7FFF) * n_candidates < n_wanted << 15
                n_wanted, n_candidates = n_wanted - is_picked, n_candidates - 1
                for at in range(row, n_outputs * n_rows * is_picked, n_rows):
                    stats[2 * at] *= np.float32(factor)
                    stats[2 * at + 1] *= np.float32(factor)
            picked[row] = is_picked
        states[stream] = state
