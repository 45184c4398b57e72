"""LightGBM's percentiles of residuals by leaf. Each lies a share of the way between two of them."""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, Thread, parallel, serial, signed, unsigned
from gbjit.kernels.tree.leaf_values import greatest, select


@serial
def _nth_least(values: Out, n: int) -> tuple[float, float]:
    """The values that sorting would put at n - 1 and at n, which is not 0. It is quickselect."""
    first, stop, state = signed(0), len(values), signed(1)
    while True:
        state = (state * 48271) % 2147483647
        pivot = values[first + state % (stop - first)]
        end = _to_front(values, first, stop, np.nextafter(pivot, -np.inf))
        if n < end:
            stop = end
        elif end > first:
            first = end
        else:  # the pivot is the least
            first = _to_front(values, first, stop, pivot)
            if n < first:
                return pivot if n > end else greatest(values[:n]), pivot


@serial
def _to_front(values: Out, first: int, stop: int, most: float) -> int:
    end = first
    for i in range(first, stop):  # always swapping costs less than a branch that cannot be foreseen
        value = values[unsigned(i)]
        values[unsigned(i)], values[unsigned(end)] = values[unsigned(end)], value
        end += value <= most
    return end


@serial
def _unweighted(values: Out, alpha: float) -> tuple[float, float, float]:
    place = (len(values) - 1) * (1 - alpha)  # from the top
    if len(values) == 1:
        return values[0], values[0], 0.0
    n_above = min(int(place), len(values) - 2)
    low, high = _nth_least(values, len(values) - 1 - n_above)
    return high, low, place - n_above


@serial
def _weighted(
    rows: In, label: In, scores: In, weight: In, alpha: float, values: Out, weights: Out
) -> tuple[float, float, float]:
    """In sorted order, one row's weight takes the total past its share. It and the one before."""
    total = 0.0
    for i, row in enumerate(rows):
        weights[i] = weight[unsigned(row)]
        total += weights[i]
    value = select(values, weights, np.nextafter(alpha * total, np.inf))
    n_below, below, before, first = 0, np.float64(0), -np.inf, len(label)
    for row in rows:
        residual = label[unsigned(row)] - scores[unsigned(row)]
        n_below += residual < value
        below += weight[unsigned(row)] * (residual < value)
        before = max(before, residual if residual < value else -np.inf)
        first = min(first, row if residual == value else first)
    needed = alpha * total - below
    if n_below == 0 or n_below == len(rows) - 1 or weight[first] <= needed:
        return value, value, 0.0
    return before, value, needed / weight[first] if weight[first] >= 1 else 0.0


@parallel
def leaf_percentiles(
    rows: In, ptr: In, label: In, scores: In, weight: In, alpha: float, blocks: In, scratch: Out,
    out: Out, thread: Thread,
) -> None:  # fmt: skip
    """out[leaf] is (from, to, share), unless it has no rows. An empty `weight` is none."""
    for leaf in range(blocks[thread.number], blocks[thread.number + 1]):
        own = rows[ptr[leaf] : ptr[leaf + 1]]
        values, weights = (
            scratch[thread.number, 0, : len(own)],
            scratch[thread.number, 1, : len(own)],
        )
        for i, row in enumerate(own):
            values[i] = label[unsigned(row)] - scores[unsigned(row)]
        if len(own):
            out[leaf, 0], out[leaf, 1], out[leaf, 2] = (
                _weighted(own, label, scores, weight, alpha, values, weights)
                if len(weight)
                else _unweighted(values, alpha)
            )
