"""Work on one column of numbers, whose row r is values[first + r * step]."""

import math

import numpy as np
from numba import cuda, float64

from gbjit.kernels.cuda.compiler import kernel
from gbjit.kernels.jit.compiler import In, Out, signed


@kernel
def value_range(
    values: In, first: int, step: int, rows: In | None, n_rows: int, found: Out
) -> None:
    """Block b writes the greatest of its values, and of their negatives, to found[2 * b] onward.

    NaN counts as infinity. A block needs two float64 of shared memory for each thread.
    """
    ends, own = cuda.shared.array(0, float64), 2 * cuda.threadIdx.x
    high = negated = -math.inf
    for i in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        value: float = np.float64(values[first + (i if rows is None else signed(rows[i])) * step])
        value = math.inf if math.isnan(value) else value
        high, negated = max(high, value), max(negated, -value)
    ends[own], ends[own + 1] = high, negated
    half = cuda.blockDim.x
    while half > 1:
        cuda.syncthreads()
        if cuda.threadIdx.x < half:
            ends[cuda.threadIdx.x] = max(ends[cuda.threadIdx.x], ends[cuda.threadIdx.x + half])
        half >>= 1
    if cuda.threadIdx.x < 2:
        found[2 * cuda.blockIdx.x + cuda.threadIdx.x] = ends[cuda.threadIdx.x]


@kernel
def to_fixed(
    values: In, first: int, step: int, rows: In | None, n_rows: int, factor: float, width: int,
    fixed: Out,
) -> None:  # fmt: skip
    """Write each value times `factor`, rounded, to fixed[row * width]. With factor 0, as it is."""
    for i in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        row = i if rows is None else signed(rows[i])
        value = values[first + row * step]
        fixed[row * width] = round(np.float64(value) * factor) if factor else signed(value)


@kernel
def gather(values: In | None, first: int, step: int, size: int, out: Out) -> None:
    """Copy a column, in the dtype of `out`. Without `values`, write the subscripts."""
    for i in range(cuda.grid(1), size, cuda.gridsize(1)):
        out[i] = first + i * step if values is None else values[first + i * step]
