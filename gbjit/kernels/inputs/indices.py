"""Checking arrays of indices at memory speed, so that other kernels can trust them."""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, kernel, serial


@serial
def _block_range(indices: In, narrow: Out | None, start: int, stop: int, extremes: Out) -> None:
    block = indices[start:stop]
    low = high = block[0]
    for i in range(len(block)):
        low, high = min(low, block[i]), max(high, block[i])
    extremes[0], extremes[1] = low, high
    if narrow is not None:
        copy = narrow[start:stop]
        for i in range(len(block)):
            copy[i] = np.int32(block[i])  # it may wrap; the caller then refuses the extremes


@kernel
def index_range(indices: In, blocks: In, narrow: Out | None, extremes: Out) -> None:
    """Write each block's least and greatest index, and copy the indices to `narrow` if given.

    No block may be empty.
    """
    for b in prange(len(blocks) - 1):
        _block_range(indices, narrow, blocks[b], blocks[b + 1], extremes[b])
