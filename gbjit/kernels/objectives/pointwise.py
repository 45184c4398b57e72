"""The other losses that take one row at a time. Arrays are as in `gradients.py`.

An empty `weight` is ones. The order of the operations is LightGBM's, so that they round alike.
"""

import math

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, Thread, inlined, parallel
from gbjit.kernels.tree.tasks import own_range

_LEAST_SCORE = -37.0  # below it, the sigmoid is its own exponential


@inlined
def _store(grad: float, hess: float, weight: In, i: int, stats: Out) -> None:
    scale = np.float64(weight[i]) if len(weight) else 1.0
    stats[0, i, 0], stats[0, i, 1] = grad * scale, hess * scale


@parallel
def absolute_error(
    scores: In, label: In, weight: In, pulls: In, stats: Out, thread: Thread
) -> None:
    """`pulls` weigh the gradients, and `weight` the Hessians."""
    for i in own_range(len(label), thread):
        sign = (scores[0, i] > label[i]) * 1.0 - (scores[0, i] < label[i])
        stats[0, i, 0] = sign * pulls[i] if len(pulls) else sign
        stats[0, i, 1] = weight[i] if len(weight) else 1


@parallel
def pinball(scores: In, label: In, weight: In, alpha: float, stats: Out, thread: Thread) -> None:
    above, below = np.float64(np.float32(1 - alpha)), np.float64(-alpha)  # a float32 already
    for i in own_range(len(label), thread):
        _store(above if np.float32(scores[0, i] - label[i]) >= 0 else below, 1.0, weight, i, stats)


@parallel
def huber(scores: In, label: In, weight: In, alpha: float, stats: Out, thread: Thread) -> None:
    for i in own_range(len(label), thread):
        _store(min(max(scores[0, i] - label[i], -alpha), alpha), 1.0, weight, i, stats)


@parallel
def fair(scores: In, label: In, weight: In, c: float, stats: Out, thread: Thread) -> None:
    for i in own_range(len(label), thread):
        error = scores[0, i] - label[i]
        size = abs(error) + c
        _store(c * error / size, c * c / (size * size), weight, i, stats)


@parallel
def poisson(scores: In, label: In, weight: In, damping: float, stats: Out, thread: Thread) -> None:
    for i in own_range(len(label), thread):
        mean = math.exp(scores[0, i])
        _store(mean - label[i], mean * damping, weight, i, stats)


@parallel
def gamma(scores: In, label: In, weight: In, stats: Out, thread: Thread) -> None:
    for i in own_range(len(label), thread):
        ratio = label[i] * math.exp(-scores[0, i])
        _store(1 - ratio, ratio, weight, i, stats)


@parallel
def tweedie(scores: In, label: In, weight: In, power: float, stats: Out, thread: Thread) -> None:
    for i in own_range(len(label), thread):
        low, high = math.exp((1 - power) * scores[0, i]), math.exp((2 - power) * scores[0, i])
        hess = (2 - power) * high - label[i] * (1 - power) * low
        _store(high - label[i] * low, hess, weight, i, stats)


@parallel
def cross_entropy(scores: In, label: In, weight: In, stats: Out, thread: Thread) -> None:
    for i in own_range(len(label), thread):
        if scores[0, i] > _LEAST_SCORE:
            odds = math.exp(-scores[0, i])
            grad = (np.float32(1) - label[i] - label[i] * odds) / (1 + odds)
            _store(grad, odds / ((1 + odds) * (1 + odds)), weight, i, stats)
        else:
            chance = math.exp(scores[0, i])
            _store(chance - label[i], chance, weight, i, stats)


@parallel
def cross_entropy_of_rate(scores: In, label: In, exposure: In, stats: Out, thread: Thread) -> None:
    """Events come at the rate softplus(score), and a label is the chance that one has."""
    for i in own_range(len(label), thread):
        y = np.float64(label[i])
        if not len(exposure):
            chance = 1 / (1 + math.exp(-scores[0, i]))
            stats[0, i, 0], stats[0, i, 1] = chance - y, chance * (1 - chance)
            continue
        time, odds = np.float64(exposure[i]), math.exp(scores[0, i])
        events = time * math.log1p(odds)
        chance, slope = -math.expm1(-events), time * odds / (1 + odds)
        bend = (1 - chance) * (1 + time * odds) - 1
        stats[0, i, 0] = (1 - y / chance) * slope
        stats[0, i, 1] = slope / (1 + odds) * (1 + y * bend / (chance * chance))
