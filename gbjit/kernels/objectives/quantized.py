"""LightGBM's gradient discretizer."""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, Thread, parallel, signed, unsigned
from gbjit.kernels.tree.tasks import own_range


@parallel
def value_range(values: In, found: Out, thread: Thread) -> None:
    """Each thread notes the least and the greatest of its values, or NaN unless all are finite."""
    low, high = np.inf, -np.inf
    poison = 0.0  # it stays zero unless a value is infinite or NaN
    for i in own_range(len(values), thread):
        value = np.float64(values[i])
        low = value if value < low else low
        high = value if value > high else high
        poison += 0 * value
    found[thread.number, 0], found[thread.number, 1] = low + poison, high + poison


@parallel
def discretize(
    grad: In, hess: In, factors: In, noise: In, shift: int, out: Out, thread: Thread
) -> None:
    """Scale each row's pair, add its pair of `noise`, rotated by `shift`, and cut toward zero."""
    grad_factor, hess_factor = factors[0], factors[1]
    for i in own_range(len(grad), thread):
        shifted = signed(i) + shift
        at = unsigned(shifted - len(noise) if shifted >= len(noise) else shifted)
        g, h = grad[i] * grad_factor, hess[i] * hess_factor
        out[i, 0] = np.int32(g + np.copysign(noise[at, 0], g))
        out[i, 1] = np.int32(h + np.copysign(noise[at, 1], h))
