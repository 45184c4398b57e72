"""Values for leaves: weighted quantiles of their rows, and the repair of monotone constraints."""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, Thread, kernel, parallel, serial, signed, unsigned


@serial
def greatest(values: In) -> float:
    most = -np.inf
    for value in values:
        most = max(most, value)
    return most


@serial
def select(values: Out, weights: Out, needed: float) -> float:
    """The least value whose weight and that of all below it reach `needed`. Reorders both arrays.

    It is quickselect. Each pass moves the values below a pivot, and then its equals, to the front.
    """
    first, stop, state = signed(0), len(values), signed(1)
    while True:
        state = (state * 48271) % 2147483647  # no order of the rows makes the pivots bad
        pivot = values[first + state % (stop - first)]
        n_below, below = _to_front(values, weights, first, stop, np.nextafter(pivot, -np.inf))
        if n_below > first and below >= needed:
            stop = n_below
            continue
        first, equal = _to_front(values, weights, n_below, stop, pivot)
        needed -= below + equal
        if needed <= 0 or first == stop:
            return pivot


@serial
def _to_front(values: Out, weights: Out, first: int, stop: int, most: float) -> tuple[int, float]:
    """Of values[first:stop], those up to `most`. Returns where they end, and their weight."""
    end, total = first, 0.0
    for i in range(first, stop):  # always swapping costs less than a branch that cannot be foreseen
        at, to = unsigned(i), unsigned(end)
        value, weight = values[at], weights[at]
        values[at], weights[at] = values[to], weights[to]
        values[to], weights[to] = value, weight
        end += value <= most
        total += weight * (value <= most)
    return end, total


@parallel
def leaf_quantiles(
    leaves: In, rows: In, values: In, weight: In, shares: In, blocks: In, scratch: Out, out: Out,
    thread: Thread,
) -> None:  # fmt: skip
    """out[i, k] is NODE i's quantile at shares[k], of values[k] or of the only line of values.

    A thread has a block of the NODEs. An empty `weight` is ones.
    """
    own_values, own_weights = scratch[thread.number, 0], scratch[thread.number, 1]
    for i in range(blocks[thread.number], blocks[thread.number + 1]):
        for k, share in enumerate(shares):
            column, n, total = values[k % len(values)], signed(0), 0.0
            for row in rows[leaves[i]["start"] : leaves[i]["stop"]]:
                w = weight[unsigned(row)] if len(weight) else 1.0
                own_values[n], own_weights[n] = column[unsigned(row)], w
                n, total = n + (w > 0), total + w
            out[i, k] = select(own_values[:n], own_weights[:n], share * total) if n else np.nan


@kernel
def make_monotone(children: In, directions: In, means: In, scratch: Out, values: Out) -> None:
    """Clip one output of the leaves, so that at each constrained split one side is below the other.

    Split s is node s, and the leaves follow. The sides part midway between their means, or as near
    to that as lies between the ends that face each other. So values that are in order stay.
    """
    least, most, lower, upper = scratch[0], scratch[1], scratch[2], scratch[3]
    n_splits = len(children)
    for k, value in enumerate(values):
        least[n_splits + k] = most[n_splits + k] = value
    for s in range(n_splits - 1, -1, -1):
        left, right = children[s, 0], children[s, 1]
        least[s], most[s] = min(least[left], least[right]), max(most[left], most[right])
    lower[0], upper[0] = -np.inf, np.inf
    for s in range(n_splits):
        low, high = children[s, signed(directions[s] < 0)], children[s, signed(directions[s] >= 0)]
        lower[low] = lower[high] = lower[s]
        upper[low] = upper[high] = upper[s]
        if directions[s]:
            middle = (means[low] + means[high]) / 2
            middle = min(max(middle, min(most[low], least[high])), max(most[low], least[high]))
            upper[low] = lower[high] = min(max(middle, lower[s]), upper[s])
    for k in range(len(values)):
        values[k] = min(max(values[k], lower[n_splits + k]), upper[n_splits + k])
