"""Gradients and Hessians of LightGBM's objectives, rounded where it rounds them.

Scores are (n_outputs, n_rows). Results go to stats[output, row] as a (gradient, Hessian) pair of
float32, side by side so that a histogram finds both in one cache line. Each thread has its scratch.
"""

import math

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, Thread, inlined, parallel, signed, unsigned
from gbjit.kernels.tree.tasks import own_range, share_of

BATCH = 128  # rows that are worked out again if one of them needs it
LOG_2 = math.log(2)
MAX_EXPONENT = 100.0
ROUGHNESS = 1e-12
# The Taylor series of exp, two terms at a time, from the highest down.
_TAYLOR = tuple((1 / math.factorial(n), 1 / math.factorial(n + 1)) for n in range(8, -1, -2))
_LAST_TERM = 1 / math.factorial(10)


@parallel
def squared_error(scores: In, label: In, weight: In | None, stats: Out, thread: Thread) -> None:
    for i in own_range(len(label), thread):
        hess = np.float32(1) if weight is None else weight[i]
        stats[0, i, 0] = np.float32(scores[0, i] - label[i]) * hess
        stats[0, i, 1] = hess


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


@parallel
def logistic_loss(
    scores: In, label: In, weight: In | None, sigmoid: float, class_weights: In, scratch: Out,
    stats: Out, thread: Thread,
) -> None:  # fmt: skip
    """A rough exp brackets each result. Only if the two ends round apart is the true one needed."""
    negative, positive = class_weights[0], -class_weights[1]
    share, odds, pairs = share_of(len(label), thread), scratch[thread.number], stats.flat
    for first in range(share.start, share.stop, BATCH):
        batch = range(unsigned(first), unsigned(min(first + BATCH, share.stop)))
        for i in batch:  # in a loop of its own, more rows are in flight at once
            slope = sigmoid if label[i] > 0 else -sigmoid
            odds[i - unsigned(first)] = _rough_exp(slope * scores[0, i])
        for roughness in ROUGHNESS, 0.0:
            n_unsure = 0
            for i in batch:
                signed_weight = positive if label[i] > 0 else negative
                size = sigmoid / (1 + odds[i - unsigned(first)])
                low, high = size * (1 - roughness), size * (1 + roughness)
                least = _logistic_pair(low, sigmoid - high, signed_weight, weight, i)
                grad, hess = _logistic_pair(high, sigmoid - low, signed_weight, weight, i)
                pairs[2 * signed(i)], pairs[2 * signed(i) + 1] = grad, hess
                n_unsure += (grad != least[0]) | (hess != least[1])
            if not n_unsure:
                break
            for i in batch:
                slope = sigmoid if label[i] > 0 else -sigmoid
                odds[i - unsigned(first)] = math.exp(slope * scores[0, i])


@parallel
def softmax_loss(
    scores: In, label: In, weight: In | None, scratch: Out, stats: Out, thread: Thread
) -> None:
    n_classes, odds = len(scores), scratch[thread.number]
    factor = n_classes / (n_classes - 1)
    for i in own_range(len(label), thread):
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
