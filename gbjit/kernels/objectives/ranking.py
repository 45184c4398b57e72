"""LightGBM's LambdaRank gradients, rounded where it rounds them."""

import math

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, kernel, serial, shared, unsigned

_SIGMOID_STEPS = 1 << 20
_SIGMOID_REACH = 25.0
_MIN_DISTANCE = float(np.float32(0.01))


@shared
def _stepped_sigmoid(difference: float, sigmoid: float) -> float:
    """The entry of LightGBM's table of 1 / (1 + exp(x)), worked out instead of stored."""
    reach = 2 * _SIGMOID_REACH / sigmoid / 2
    per_unit = _SIGMOID_STEPS / (2 * reach)
    step = int(min(max(0.0, (difference + reach) * per_unit), _SIGMOID_STEPS - 1.0))
    return 1 / (1 + math.exp((step / per_unit - reach) * sigmoid))


@shared
def pair_terms(
    difference: float, change: float, by_distance: bool, sigmoid: float
) -> tuple[float, float]:
    """The gradient and Hessian of a pair, from its scores' difference and what a swap changes."""
    if by_distance:
        change /= _MIN_DISTANCE + abs(difference)
    p = _stepped_sigmoid(difference, sigmoid)
    return p * (sigmoid * change), p * (1 - p) * (sigmoid * sigmoid * change)


@serial
def _rank(scores: In, order: Out, spare: Out) -> None:
    """Merge sort by falling score, stably."""
    n, run = len(scores), 1
    for i in range(n):
        order[i] = i
    while run < n:
        for start in range(0, n, 2 * run):
            a, middle, stop = start, min(start + run, n), min(start + 2 * run, n)
            b = middle
            for at in range(start, stop):
                take_b = a == middle or (b < stop and scores[order[b]] > scores[order[a]])
                spare[at] = order[b if take_b else a]
                a, b = a + 1 - take_b, b + take_b
        for i in range(n):
            order[i] = spare[i]
        run *= 2


@serial
def _query_gradients(
    scores: In,
    gains: In,
    label: In,
    order: In,
    discounts: In,
    scale: float,
    sigmoid: float,
    truncation: int,
    normalise: bool,
    stats: Out,
) -> None:
    n, total = len(scores), 0.0
    by_distance = normalise and scores[order[0]] != scores[order[n - 1]]
    for i in range(min(n - 1, truncation)):
        for j in range(i + 1, n):
            high, low = unsigned(order[i]), unsigned(order[j])
            if label[high] == label[low]:
                continue
            if label[high] < label[low]:
                high, low = low, high
            change = (gains[high] - gains[low]) * abs(discounts[i] - discounts[j]) * scale
            pull, curvature = pair_terms(scores[high] - scores[low], change, by_distance, sigmoid)
            stats[high, 0] -= np.float32(pull)
            stats[low, 0] += np.float32(pull)
            stats[high, 1] += np.float32(curvature)
            stats[low, 1] += np.float32(curvature)
            total += 2 * pull
    if normalise and total > 0:
        factor = math.log2(1 + total) / total
        for i in range(n):
            stats[i, 0] = np.float64(stats[i, 0]) * factor
            stats[i, 1] = np.float64(stats[i, 1]) * factor


@serial
def _lambdarank_block(
    scores: In,
    gains: In,
    label: In,
    group_ptr: In,
    scales: In,
    discounts: In,
    sigmoid: float,
    truncation: int,
    normalise: bool,
    orders: Out,
    stats: Out,
) -> None:
    for query in range(len(group_ptr) - 1):
        start, stop = group_ptr[query], group_ptr[query + 1]
        if start < stop:
            stats[start:stop] = 0
            _rank(scores[start:stop], orders[0], orders[1])
            _query_gradients(
                scores[start:stop], gains[start:stop], label[start:stop], orders[0], discounts,
                scales[query], sigmoid, truncation, normalise, stats[start:stop],
            )  # fmt: skip


@kernel
def lambdarank(
    scores: In,
    gains: In,
    label: In,
    group_ptr: In,
    scales: In,
    discounts: In,
    sigmoid: float,
    truncation: int,
    normalise: bool,
    blocks: In,
    orders: Out,
    stats: Out,
) -> None:
    """Write each row's (gradient, Hessian). `scales` is one over each query's best DCG.

    Block b owns its queries, and `orders[b]`: two lines as long as the longest query.
    """
    for b in prange(len(blocks) - 1):
        _lambdarank_block(
            scores, gains, label, group_ptr[blocks[b] : blocks[b + 1] + 1], scales[blocks[b] :],
            discounts, sigmoid, truncation, normalise, orders[b], stats,
        )  # fmt: skip
