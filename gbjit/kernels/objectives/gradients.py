"""Gradients and Hessians of LightGBM's objectives, rounded where it rounds them.

Scores are (n_outputs, n_rows). Results go to stats[output, row] as a (gradient, Hessian) pair of
float32, side by side so that a histogram finds both in one cache line. Each block owns its rows.
"""

import math

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, serial, signed, unsigned

BATCH = 256  # rows that are looked at again if one of them needs it
LOG_2 = math.log(2)
MAX_EXPONENT = 100.0
ROUGHNESS = 1e-12
# The Taylor series of exp, two terms at a time, from the highest down.
_TAYLOR = tuple((1 / math.factorial(n), 1 / math.factorial(n + 1)) for n in range(8, -1, -2))
_LAST_TERM = 1 / math.factorial(10)


@serial
def _squared_block(
    scores: In, label: In, weight: In | None, start: int, stop: int, stats: Out
) -> None:
    for i in range(unsigned(start), unsigned(stop)):
        hess = np.float32(1) if weight is None else weight[i]
        stats[0, i, 0] = np.float32(scores[0, i] - label[i]) * hess
        stats[0, i, 1] = hess


@kernel
def squared_error(scores: In, label: In, weight: In | None, blocks: In, stats: Out) -> None:
    for b in prange(len(blocks) - 1):
        _squared_block(scores, label, weight, blocks[b], blocks[b + 1], stats)


@inlined
def _rough_exp(x: float) -> float:
    """Return exp(x) to within ROUGHNESS / 2, relatively, or NaN. Unlike `exp`, it vectorises."""
    power = np.floor(min(max(-MAX_EXPONENT, x), MAX_EXPONENT) * (1 / LOG_2) + 0.5)
    rest = x - power * LOG_2
    series = _LAST_TERM
    for even, odd in _TAYLOR:  # in pairs, the chain of dependent operations is half as long
        series = series * (rest * rest) + (even + odd * rest)
    two_to_power = np.int64((signed(np.int32(power)) + 1023) << 52).view(np.float64)
    return series * two_to_power if abs(x) < MAX_EXPONENT else np.nan


@inlined
def _logistic_pair(
    size: float, rest: float, signed_weight: float, weight: In | None, i: int
) -> tuple[np.float32, np.float32]:
    """`signed_weight` is the weight of the row's class, with the sign of its gradient."""
    grad = size * signed_weight
    hess = size * rest * abs(signed_weight)
    if weight is not None:
        grad, hess = grad * weight[i], hess * weight[i]
    return np.float32(grad), np.float32(hess)


@serial
def _logistic_block(
    scores: In,
    label: In,
    weight: In | None,
    sigmoid: float,
    class_weights: In,
    start: int,
    stop: int,
    odds: Out,
    stats: Out,
) -> None:
    """A rough exp brackets each result. Only if the two ends round apart is the true one needed."""
    negative, positive = class_weights[0], -class_weights[1]
    pairs = stats.flat
    for first in range(start, stop, BATCH):
        batch = range(unsigned(first), unsigned(min(first + BATCH, stop)))
        for i in batch:  # in a loop of its own, more rows are in flight at once
            slope = sigmoid if label[i] > 0 else -sigmoid
            odds[i - unsigned(first)] = _rough_exp(slope * scores[0, i])
        n_unsure = 0
        for i in batch:
            signed_weight = positive if label[i] > 0 else negative
            size = sigmoid / (1 + odds[i - unsigned(first)])
            low, high = size * (1 - ROUGHNESS), size * (1 + ROUGHNESS)
            least = _logistic_pair(low, sigmoid - high, signed_weight, weight, i)
            grad, hess = _logistic_pair(high, sigmoid - low, signed_weight, weight, i)
            is_sure = (grad == least[0]) & (hess == least[1])
            pairs[2 * signed(i)] = grad
            pairs[2 * signed(i) + 1] = hess if is_sure else np.nan
            n_unsure += not is_sure
        if not n_unsure:
            continue
        for i in batch:
            if stats[0, i, 1] != stats[0, i, 1]:
                slope = sigmoid if label[i] > 0 else -sigmoid
                signed_weight = positive if label[i] > 0 else negative
                size = sigmoid / (1 + math.exp(slope * scores[0, i]))
                pair = _logistic_pair(size, sigmoid - size, signed_weight, weight, i)
                stats[0, i, 0], stats[0, i, 1] = pair


@kernel
def logistic_loss(
    scores: In,
    label: In,
    weight: In | None,
    sigmoid: float,
    class_weights: In,
    blocks: In,
    odds: Out,
    stats: Out,
) -> None:
    """`odds[b]` is room for a batch of rows."""
    for b in prange(len(blocks) - 1):
        _logistic_block(
            scores, label, weight, sigmoid, class_weights, blocks[b], blocks[b + 1], odds[b], stats
        )


@serial
def _softmax_block(
    scores: In, label: In, weight: In | None, start: int, stop: int, odds: Out, stats: Out
) -> None:
    n_classes = len(scores)
    factor = n_classes / (n_classes - 1)
    for i in range(unsigned(start), unsigned(stop)):
        top = scores[0, i]
        total = 0.0
        for k in range(n_classes):
            top = max(top, scores[k, i])
        for k in range(n_classes):
            odds[k] = math.exp(scores[k, i] - top)
            total += odds[k]
        scale = 1.0 if weight is None else np.float64(weight[i])
        for k in range(n_classes):
            p = odds[k] / total
            stats[k, i, 0] = (p - (label[i] == k)) * scale
            stats[k, i, 1] = factor * p * (1 - p) * scale


@kernel
def softmax_loss(
    scores: In, label: In, weight: In | None, blocks: In, odds: Out, stats: Out
) -> None:
    """`odds[b]` is room for one row's classes."""
    for b in prange(len(blocks) - 1):
        _softmax_block(scores, label, weight, blocks[b], blocks[b + 1], odds[b], stats)
