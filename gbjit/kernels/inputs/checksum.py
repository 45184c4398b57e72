"""A checksum of every cell of a table, to notice a source that gives other rows when read again."""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, unsigned

_HALF = unsigned(32)
_ODD, _OTHER_ODD = unsigned(0x9E3779B97F4A7C15), unsigned(0xD6E8FEB86659FD93)


@serial
def _block_checksum(table: In, start: int, stop: int, first: int, steps: In) -> np.uint64:
    total = unsigned(0)
    for i in range(start, stop):
        for j in range(table.shape[1]):
            value = np.float64(table[unsigned(i), unsigned(j)])
            bits = np.float64(value if value == value else np.nan).view(np.uint64)  # NaNs differ
            place = unsigned(first + i * steps[0] + j * steps[1])
            mixed = ((bits ^ (bits >> _HALF)) + place * _ODD) * _OTHER_ODD
            total += mixed ^ (mixed >> _HALF)
    return total


@kernel
def checksum_cells(table: In, first: int, steps: In, blocks: In, totals: Out) -> None:
    """Sum a hash of each value and its place, `first + i * steps[0] + j * steps[1]`, by block.

    The sum wraps, so it depends neither on the blocks nor on the order of the cells.
    """
    for b in prange(len(blocks) - 1):
        totals[b] = _block_checksum(table, blocks[b], blocks[b + 1], first, steps)
