"""LightGBM's LambdaRank gradients, rounded where it rounds them.

Thread t owns the queries from blocks[t] to blocks[t + 1]. `stats[row]` is a (gradient, Hessian).
"""

import math

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, Thread, formula, kernel, parallel, signed, unsigned
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.tree.ranks import rank_stably

SIGMOID_STEPS = 1 << 20  # LightGBM rounds a difference of scores down to one of so many steps
_SIGMOID_REACH = 25.0
_MIN_DISTANCE = float(np.float32(0.01))


class PairLoss(Struct):
    """All that the terms of a pair depend on, besides the scores."""

    group_ptr: In
    gains: In  # of each row
    scales: In  # one over each query's best DCG
    discounts: In  # of each rank
    sigmoid: float
    table: In  # from `tabulate_chances`
    normalise: bool
    truncation: int
    weight: In  # of each row


@formula
def _step_of(difference: float, sigmoid: float) -> float:
    """Return a number whose whole part is the step of this difference of scores."""
    reach = _SIGMOID_REACH / sigmoid
    return min(max(0.0, (difference + reach) * (SIGMOID_STEPS / (2 * reach))), SIGMOID_STEPS - 1.0)


@formula
def _chance_at(step: int, sigmoid: float) -> float:
    """Return the modelled chance that a pair at this step is in the wrong order."""
    reach = _SIGMOID_REACH / sigmoid
    return 1 / (1 + math.exp((step / (SIGMOID_STEPS / (2 * reach)) - reach) * sigmoid))


@formula
def _terms(chance: float, change: float, sigmoid: float) -> tuple[float, float]:
    """Return a pair's pull and curvature. `change` is what a swap does to the query's NDCG."""
    return chance * (sigmoid * change), chance * (1 - chance) * (sigmoid * sigmoid * abs(change))


@formula
def pair_terms(
    difference: float, change: float, by_distance: bool, sigmoid: float
) -> tuple[float, float]:
    """Return a pair's gradient and Hessian without the table, as the GPU needs them."""
    if by_distance:
        change /= _MIN_DISTANCE + abs(difference)
    return _terms(_chance_at(int(_step_of(difference, sigmoid)), sigmoid), change, sigmoid)


@kernel
def tabulate_chances(sigmoid: float, table: Out) -> None:
    for step in range(SIGMOID_STEPS):
        table[step] = _chance_at(step, sigmoid)


@parallel
def rank_rows(
    scores: In, group_ptr: In, blocks: In, spare: Out, order: Out, thread: Thread
) -> None:
    """List each query's rows by falling score, stably. Each `spare` is as long as any query."""
    for query in range(blocks[thread.number], blocks[thread.number + 1]):
        start, stop = signed(group_ptr[query]), signed(group_ptr[query + 1])
        rank_stably(scores, start, stop, spare[thread.number], order)


@formula
def _pair_with_later(
    loss: PairLoss, i: int, rows: In, scale: float, total: float, scratch: Out, stats: Out
) -> float:
    """Add the pairs of rank i and each later rank to `stats`, and their pulls to `total`.

    A change is negative if the later row has more gain, and zero if they have the same, so nothing
    branches on labels. With a loop for each step, the arithmetic vectorises and the table's cache
    misses overlap. Only the last loop must keep LightGBM's order.
    """
    scores, gains, changes, steps = scratch[0], scratch[1], scratch[2], scratch[3]
    discounts, sigmoid, table = loss.discounts, loss.sigmoid, loss.table
    by_distance = loss.normalise and scores[0] != scores[len(rows) - 1]
    score, gain, discount = scores[i], gains[i], discounts[i]
    later = range(unsigned(i + 1), unsigned(len(rows)))
    for j in later:
        difference = score - scores[j] if gain > gains[j] else scores[j] - score
        change = (gain - gains[j]) * (discount - discounts[j]) * scale
        changes[j] = change / (_MIN_DISTANCE + abs(difference)) if by_distance else change
        steps[j] = _step_of(difference, sigmoid)
    chances = steps  # each array takes the place of one that is no longer needed
    for j in later:
        chances[j] = table[unsigned(np.int32(steps[j]))]
    pulls, curvatures = changes, chances
    for j in later:
        pulls[j], curvatures[j] = _terms(chances[j], changes[j], sigmoid)
    grad, hess = stats[rows[i], 0], stats[rows[i], 1]
    for j in later:
        row, pull, curvature = rows[j], pulls[j], curvatures[j]
        stats[row, 0] += np.float32(pull)
        stats[row, 1] += np.float32(curvature)
        grad -= np.float32(pull)
        hess += np.float32(curvature)
        total += abs(pull)
    stats[rows[i], 0], stats[rows[i], 1] = grad, hess
    return total


@parallel
def sum_pairs(
    scores: In, order: In, loss: PairLoss, ranks: In, blocks: In, scratch: Out, totals: Out,
    stats: Out, thread: Thread,
) -> None:  # fmt: skip
    """Add to `stats` the pairs whose earlier rank is from ranks[0] to ranks[1].

    `totals` sums the sizes of each query's pulls, by which its last call normalises it. A thread's
    `scratch` is four arrays as long as any query.
    """
    own = scratch[thread.number]
    for query in range(blocks[thread.number], blocks[thread.number + 1]):
        rows, scale = order[loss.group_ptr[query] : loss.group_ptr[query + 1]], loss.scales[query]
        for rank, row in enumerate(rows):
            own[0, rank], own[1, rank] = scores[row], loss.gains[row]
        for rank in range(ranks[0], min(ranks[1], len(rows) - 1)):
            totals[query] = _pair_with_later(loss, rank, rows, scale, totals[query], own, stats)
        if ranks[0] < min(len(rows), loss.truncation) <= ranks[1]:
            total = 2 * totals[query]  # a pair pulls on both of its rows
            factor = np.float64(math.log2(1 + total) / total if loss.normalise and total > 0 else 1)
            for row in rows:
                stats[row, 0] = np.float32(stats[row, 0] * factor) * loss.weight[row]
                stats[row, 1] = np.float32(stats[row, 1] * factor) * loss.weight[row]
