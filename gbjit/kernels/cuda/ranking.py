"""The gradients of `kernels.ranking`, with a thread for each row. `query` is each row's query."""

import math

import numpy as np
from numba import cuda

from gbjit.kernels.cuda.compiler import kernel
from gbjit.kernels.jit.compiler import In, Out
from gbjit.kernels.objectives.ranking import pair_terms


@kernel
def rank_rows(scores: In, n_rows: int, query: In, group_ptr: In, order: Out) -> None:
    """List each query's rows by falling score, stably: a row's rank is how many beat it."""
    for row in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        start, rank, own = group_ptr[query[row]], 0, scores[row]
        for other in range(start, group_ptr[query[row] + 1]):
            rank += scores[other] > own or (other < row and not scores[other] < own)
        order[start + rank] = row


@kernel
def sum_pairs(
    scores: In, n_rows: int, query: In, group_ptr: In, order: In, gains: In, label: In, scales: In,
    discounts: In, sigmoid: float, truncation: int, normalise: int, pulls: Out, stats: Out,
) -> None:  # fmt: skip
    """Both rows of a pair work it out, so nothing is shared, and sums keep the CPU's order."""
    for at in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        start, stop = group_ptr[query[at]], group_ptr[query[at] + 1]
        row, rank, total = order[at], at - start, 0.0
        by_distance = normalise > 0 and scores[order[start]] != scores[order[stop - 1]]
        grad = hess = np.float32(0)
        for other_rank in range(stop - start if rank < truncation else truncation):
            other = order[start + other_rank]
            if label[row] == label[other]:
                continue
            high, low = (row, other) if label[row] > label[other] else (other, row)
            change = (gains[high] - gains[low]) * abs(discounts[rank] - discounts[other_rank])
            pull, curvature = pair_terms(
                scores[high] - scores[low], change * scales[query[at]], by_distance, sigmoid
            )
            grad += np.float32(-pull if high == row else pull)
            hess += np.float32(curvature)
            total += pull
        stats[2 * row], stats[2 * row + 1], pulls[at] = grad, hess, total


@kernel
def scale_queries(
    n_rows: int, query: In, group_ptr: In, pulls: In | None, weight: In | None, stats: Out
) -> None:
    """Normalise each query by its `pulls`, and weight each row."""
    for row in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        total = 0.0
        if pulls is not None:
            for at in range(group_ptr[query[row]], group_ptr[query[row] + 1]):
                total += pulls[at]
        factor = math.log2(1 + total) / total if total > 0 else 1.0
        for i in range(2 * row, 2 * row + 2):
            value = np.float32(np.float64(stats[i]) * factor)
            stats[i] = value if weight is None else value * weight[row]
