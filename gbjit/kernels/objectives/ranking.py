"""LightGBM's LambdaRank gradients, rounded where it rounds them.

Three passes rank each query's rows, sum the terms of its pairs, and scale the sums. In each, block
b owns the queries from blocks[b] to blocks[b + 1]. `stats[row]` is a (gradient, Hessian) pair.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, serial, shared, signed, unsigned

SIGMOID_STEPS = 1 << 20  # LightGBM rounds a difference of scores down to one of so many steps
_SIGMOID_REACH = 25.0
_MIN_DISTANCE = float(np.float32(0.01))
_SHORT_RUN = 128  # rows that are ranked faster by counting than by merging


class PairLoss(NamedTuple):
    """All that the terms of a pair depend on, besides the scores."""

    group_ptr: In
    gains: In  # of each row
    scales: In  # one over each query's best DCG
    discounts: In  # of each rank
    sigmoid: float
    table: In  # from `tabulate_chances`
    normalise: bool


@shared
def _step_of(difference: float, sigmoid: float) -> float:
    """Return a number whose whole part is the step of this difference of scores."""
    reach = _SIGMOID_REACH / sigmoid
    return min(max(0.0, (difference + reach) * (SIGMOID_STEPS / (2 * reach))), SIGMOID_STEPS - 1.0)


@shared
def _chance_at(step: int, sigmoid: float) -> float:
    """Return the modelled chance that a pair at this step is in the wrong order."""
    reach = _SIGMOID_REACH / sigmoid
    return 1 / (1 + math.exp((step / (SIGMOID_STEPS / (2 * reach)) - reach) * sigmoid))


@shared
def _terms(chance: float, change: float, sigmoid: float) -> tuple[float, float]:
    """Return a pair's pull and curvature. `change` is what a swap does to the query's NDCG."""
    return chance * (sigmoid * change), chance * (1 - chance) * (sigmoid * sigmoid * abs(change))


@shared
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


@inlined
def _rank_by_counting(scores: In, start: int, stop: int, n_tied: Out, order: Out) -> None:
    """A row's rank is how many beat it, plus how many earlier ones tie with it. NaNs lead."""
    for rank in range(stop - start):
        n_tied[rank] = 0
    for row in range(start, stop):
        own = scores[row]
        rank = 0
        if own == own:
            for other in range(unsigned(start), unsigned(stop)):
                rank += not scores[other] <= own
        order[start + rank + n_tied[rank]] = row
        n_tied[rank] += 1


@inlined
def _merge(scores: In, start: int, middle: int, stop: int, spare: Out, order: Out) -> None:
    """Merge the runs before and after `middle`. The first moves to `spare`, and wins ties."""
    for at in range(start, middle):
        spare[at - start] = order[at]
    a, b = start, middle
    while a < middle:
        first = spare[unsigned(a - start)]
        second = order[unsigned(b)] if b < stop else first
        takes_second = signed(scores[second] > scores[first])
        order[unsigned(a + b - middle)] = second if takes_second else first
        a += 1 - takes_second
        b += takes_second


@serial
def _rank_block(scores: In, group_ptr: In, queries: In, spare: Out, order: Out) -> None:
    for query in range(queries[0], queries[1]):
        start, stop = signed(group_ptr[query]), signed(group_ptr[query + 1])
        run = _SHORT_RUN
        for first in range(start, stop, run):
            _rank_by_counting(scores, first, min(first + run, stop), spare, order)
        while run < stop - start:
            for first in range(start, stop - run, 2 * run):
                _merge(scores, first, first + run, min(first + 2 * run, stop), spare, order)
            run *= 2


@kernel
def rank_rows(scores: In, group_ptr: In, blocks: In, spare: Out, order: Out) -> None:
    """List each query's rows by falling score, stably. `spare[b]` is as long as any query."""
    for b in prange(len(blocks) - 1):
        _rank_block(scores, group_ptr, blocks[b:], spare[b], order)


@inlined
def _pair_with_later_rows(
    i: int,
    rows: In,
    discounts: In,
    scale: float,
    by_distance: bool,
    sigmoid: float,
    table: In,
    total: float,
    scratch: Out,
    stats: Out,
) -> float:
    """Add the pairs of rank i and each later rank to `stats`, and their pulls to `total`.

    A change is negative if the later row has more gain, and zero if they have the same, so nothing
    branches on labels. With a loop for each step, the arithmetic vectorises and the table's cache
    misses overlap. Only the last loop must keep LightGBM's order.
    """
    scores, gains, changes, steps = scratch[0], scratch[1], scratch[2], scratch[3]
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


@serial
def _pairs_block(
    scores: In, order: In, loss: PairLoss, ranks: In, queries: In, scratch: Out, totals: Out,
    stats: Out,
) -> None:  # fmt: skip
    group_ptr, gains, scales, discounts = loss.group_ptr, loss.gains, loss.scales, loss.discounts
    sigmoid, table, normalise = loss.sigmoid, loss.table, loss.normalise
    for query in range(queries[0], queries[1]):
        rows = order[group_ptr[query] : group_ptr[query + 1]]
        for rank in range(len(rows)):
            scratch[0, rank] = scores[rows[rank]]
            scratch[1, rank] = gains[rows[rank]]
        for rank in range(ranks[0], min(ranks[1], len(rows) - 1)):
            by_distance = normalise and scores[rows[0]] != scores[rows[-1]]
            totals[query] = _pair_with_later_rows(
                rank, rows, discounts, scales[query], by_distance, sigmoid, table, totals[query],
                scratch, stats,
            )  # fmt: skip


@kernel
def sum_pairs(
    scores: In, order: In, loss: PairLoss, ranks: In, blocks: In, scratch: Out, totals: Out,
    stats: Out,
) -> None:  # fmt: skip
    """Add to `stats` the pairs whose earlier rank is from ranks[0] to ranks[1].

    `totals` sums the sizes of each query's pulls. `scratch[b]` is four arrays as long as any query.
    """
    for b in prange(len(blocks) - 1):
        _pairs_block(scores, order, loss, ranks, blocks[b:], scratch[b], totals, stats)


@serial
def _scale_block(
    group_ptr: In, totals: In, normalise: bool, weight: In | None, queries: In, stats: Out
) -> None:
    for query in range(queries[0], queries[1]):
        total = 2 * totals[query]  # a pair totals on both of its rows
        factor = math.log2(1 + total) / total if normalise and total > 0 else 1.0
        for row in range(unsigned(group_ptr[query]), unsigned(group_ptr[query + 1])):
            row_weight = np.float32(1) if weight is None else weight[row]
            stats[row, 0] = np.float32(np.float64(stats[row, 0]) * factor) * row_weight
            stats[row, 1] = np.float32(np.float64(stats[row, 1]) * factor) * row_weight


@kernel
def scale_queries(
    group_ptr: In, totals: In, normalise: bool, weight: In | None, blocks: In, stats: Out
) -> None:
    """Normalise each query by the total of its pulls, and weight each row."""
    for b in prange(len(blocks) - 1):
        _scale_block(group_ptr, totals, normalise, weight, blocks[b:], stats)
