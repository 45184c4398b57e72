"""LightGBM's gradient discretizer."""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, signed, unsigned


@serial
def _range_block(values: In, found: Out) -> None:
    low, high = np.inf, -np.inf
    poison = 0.0  # it stays zero unless a value is infinite or NaN
    for i in range(len(values)):
        value = np.float64(values[i])
        low = value if value < low else low
        high = value if value > high else high
        poison += 0 * value
    found[0], found[1] = low + poison, high + poison


@kernel
def value_range(values: In, blocks: In, found: Out) -> None:
    """found[b] gets the least and the greatest value of block b, or NaN unless all are finite."""
    for b in prange(len(blocks) - 1):
        _range_block(values[blocks[b] : blocks[b + 1]], found[b])


@serial
def _round_block(
    grad: In, hess: In, factors: In, noise: In, shift: int, start: int, stop: int, out: Out
) -> None:
    grad_factor, hess_factor = factors[0], factors[1]
    for i in range(unsigned(start), unsigned(stop)):
        shifted = signed(i) + shift
        at = unsigned(shifted - len(noise) if shifted >= len(noise) else shifted)
        g, h = grad[i] * grad_factor, hess[i] * hess_factor
        out[i, 0] = np.int32(g + np.copysign(noise[at, 0], g))
        out[i, 1] = np.int32(h + np.copysign(noise[at, 1], h))


@kernel
def discretize(
    grad: In, hess: In, factors: In, noise: In, shift: int, blocks: In, out: Out
) -> None:
    """Scale each row's pair, add its pair of `noise`, rotated by `shift`, and cut toward zero."""
    for b in prange(len(blocks) - 1):
        _round_block(grad, hess, factors, noise, shift, blocks[b], blocks[b + 1], out)
