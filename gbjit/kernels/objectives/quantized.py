"""LightGBM's gradient discretizer, and the way back from sums of its small integers."""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import Const, In, Out, kernel, serial, signed, unsigned


@serial
def _range_block(values: In, found: Out) -> None:
    low, high, total = np.inf, -np.inf, 0.0
    for i in range(len(values)):
        value = np.float64(values[i])
        low, high, total = min(low, value), max(high, value), total + 0 * value
    found[0], found[1] = low + total, high + total


@kernel
def value_range(values: In, blocks: In, found: Out) -> None:
    """found[b] gets the least and the greatest value of block b, or NaN unless all are finite."""
    for b in prange(len(blocks) - 1):
        _range_block(values[blocks[b] : blocks[b + 1]], found[b])


@serial
def _round_block(
    grad: In, hess: In, factors: In, noise: In, shift: int, start: int, stop: int, out: Out
) -> None:
    for i in range(unsigned(start), unsigned(stop)):
        at = signed(i) + shift
        u = noise[unsigned(at - len(noise) if at >= len(noise) else at)]
        g, h = grad[i] * factors[0], hess[i] * factors[1]
        out[i, 0] = np.int32(np.copysign(abs(g) + u[0], g))
        out[i, 1] = np.int32(np.copysign(abs(h) + u[1], h))


@kernel
def discretize(
    grad: In, hess: In, factors: In, noise: In, shift: int, blocks: In, out: Out
) -> None:
    """Scale each row's pair, add its line of `noise`, rotated by `shift`, and cut toward zero."""
    for b in prange(len(blocks) - 1):
        _round_block(grad, hess, factors, noise, shift, blocks[b], blocks[b + 1], out)


@kernel
def scale_sums(sums: In, n_sums: Const, scales: In, out: Out) -> None:
    """Write each of a bin's `n_sums` times its scale. Both histograms are flat."""
    for b in range(len(sums) // n_sums):
        for k in range(n_sums):
            out[unsigned(b * n_sums + k)] = sums[unsigned(b * n_sums + k)] * scales[k]
