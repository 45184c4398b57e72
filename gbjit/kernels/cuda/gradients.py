"""The gradients and Hessians of `kernels.gradients`, in its layout, and their rounding to int8."""

import math

import numpy as np
from numba import cuda

from gbjit.kernels.cuda.compiler import kernel
from gbjit.kernels.jit.compiler import In, Out

_MAX_EXPONENT = 709.0  # beyond it, the simulator raises instead of giving infinity


@kernel
def squared_error(scores: In, stats: Out, n_rows: int, label: In, weight: In | None) -> None:
    for i in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        hess = np.float32(1) if weight is None else weight[i]
        stats[2 * i], stats[2 * i + 1] = np.float32(scores[i] - label[i]) * hess, hess


@kernel
def logistic_loss(
    scores: In, stats: Out, n_rows: int, label: In, weight: In | None,
    sigmoid: float, negative_weight: float, positive_weight: float,
) -> None:  # fmt: skip
    for i in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        sign, factor = (1.0, positive_weight) if label[i] > 0 else (-1.0, negative_weight)
        size = sigmoid / (1 + math.exp(min(sign * sigmoid * scores[i], _MAX_EXPONENT)))
        scale = 1.0 if weight is None else np.float64(weight[i])
        stats[2 * i] = -sign * size * factor * scale
        stats[2 * i + 1] = size * (sigmoid - size) * factor * scale


@kernel
def softmax_loss(
    scores: In, stats: Out, n_rows: int, label: In, weight: In | None, n_classes: int
) -> None:
    factor = n_classes / (n_classes - 1)
    for i in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        top, total = scores[i], 0.0
        for k in range(n_classes):
            top = max(top, scores[k * n_rows + i])
        for k in range(n_classes):
            total += math.exp(scores[k * n_rows + i] - top)
        scale = 1.0 if weight is None else np.float64(weight[i])
        for k in range(n_classes):
            at = k * n_rows + i
            p = math.exp(scores[at] - top) / total
            stats[2 * at] = (p - (label[i] == k)) * scale
            stats[2 * at + 1] = factor * p * (1 - p) * scale


@kernel
def discretize(
    stats: In, n_rows: int, grad_factor: float, hess_factor: float, noise: In | None, shift: int,
    out: Out,
) -> None:  # fmt: skip
    """As `quantized.discretize`. No `noise` means 0.5, and a NaN `hess_factor` makes Hessians 1."""
    for i in range(cuda.grid(1), 2 * n_rows, cuda.gridsize(1)):
        at = i + 2 * shift
        u = 0.5 if noise is None else noise[at - 2 * n_rows if at >= 2 * n_rows else at]
        value = np.float64(stats[i]) * (hess_factor if i & 1 else grad_factor)
        out[i] = 1 if math.isnan(value) else np.int32(math.copysign(abs(value) + u, value))
