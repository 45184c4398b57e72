"""Gradients and Hessians of LightGBM's objectives, rounded where it rounds them.

Scores are (n_outputs, n_rows). Results go to stats[output, row] as a (gradient, Hessian) pair of
float32, side by side so that a histogram finds both in one cache line. Each block owns its rows.
"""

import math

import numpy as np
from numba import prange

from gbjit.kernels.compiler import In, Out, kernel, serial, unsigned


@serial
def _squared_block(
    scores: In, label: In, weight: In | None, start: int, stop: int, stats: Out
) -> None:
    for i in range(unsigned(start), unsigned(stop)):
        hess = np.float32(1) if weight is None else weight[i]
        stats[0, i, 0], stats[0, i, 1] = np.float32(scores[0, i] - label[i]) * hess, hess


@kernel
def squared_error(scores: In, label: In, weight: In | None, blocks: In, stats: Out) -> None:
    for b in prange(len(blocks) - 1):
        _squared_block(scores, label, weight, blocks[b], blocks[b + 1], stats)


@serial
def _logistic_block(
    scores: In,
    label: In,
    weight: In | None,
    sigmoid: float,
    class_weights: In,
    start: int,
    stop: int,
    stats: Out,
) -> None:
    for i in range(unsigned(start), unsigned(stop)):
        is_positive = int(label[i] > 0)
        slope = (2 * is_positive - 1) * sigmoid
        response = -slope / (1 + math.exp(slope * scores[0, i]))
        grad = response * class_weights[unsigned(is_positive)]
        hess = abs(response) * (sigmoid - abs(response)) * class_weights[unsigned(is_positive)]
        if weight is not None:
            grad, hess = grad * weight[i], hess * weight[i]
        stats[0, i, 0], stats[0, i, 1] = grad, hess


@kernel
def logistic_loss(
    scores: In,
    label: In,
    weight: In | None,
    sigmoid: float,
    class_weights: In,
    blocks: In,
    stats: Out,
) -> None:
    for b in prange(len(blocks) - 1):
        _logistic_block(
            scores, label, weight, sigmoid, class_weights, blocks[b], blocks[b + 1], stats
        )


@serial
def _softmax_block(
    scores: In, label: In, weight: In | None, start: int, stop: int, odds: Out, stats: Out
) -> None:
    n_classes = len(scores)
    factor = n_classes / (n_classes - 1)
    for i in range(unsigned(start), unsigned(stop)):
        top, total = scores[0, i], 0.0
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
