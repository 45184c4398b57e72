"""The search of a wave by the built-in rules, which are the CPU's own, in `search/gain.py`.

A thread scans one feature of one node, in the order of `search/numerical.py` or
`search/categorical.py`, and writes an offer. Then a block picks the best offer of each node.
"""

import math
from typing import NamedTuple

from numba import cuda, int64

from gbjit.kernels.cuda.compiler import device, kernel
from gbjit.kernels.jit.compiler import Const, In, Out, signed
from gbjit.kernels.search import gain as rules
from gbjit.kernels.search.gain import EPSILON, Parent, SplitParams, Sums
from gbjit.kernels.search.numerical import DOWN, UP
from gbjit.kernels.tree.nodes import NO_SPLIT

N_PARAMS = 12  # the fields of SplitParams that `_params` reads

# A line of `nodes`, which are floats.
NODE, PARENT, SLOT, GRAD, HESS, OUTPUT, LOWER, UPPER, NODE_SIZE = range(9)
# An offer. The sums are (gradient, Hessian) for the left side and then for the right. A categorical
# split has THRESHOLD bins, which begin at FIRST_LISTED in `order`.
FEATURE, THRESHOLD, DEFAULT_LEFT, FIRST_LISTED, NET_GAIN, OUTPUTS = range(6)
SUMS, OFFER_SIZE = OUTPUTS + 2, OUTPUTS + 6


class Feature(NamedTuple):
    """A line of `features`, named as in FEATURE."""

    first_bin: int
    n_bins: int
    most_freq_bin: int
    missing_bin: int
    nan_is_last: int
    is_categorical: int
    monotone: int


FEATURE_SIZE = len(Feature._fields)


class Bins(NamedTuple):
    """One feature's, in a pool of fixed-point pairs."""

    first: int
    grad_unit: float
    hess_unit: float


class Best(NamedTuple):
    score: float
    threshold: int
    default_left: int
    first_listed: int
    left: Sums
    l2: float


@device
def _params(p: In) -> SplitParams:
    return SplitParams(p[0], p[1], p[2], p[3], p[4], p[5], p[6], p[7], p[8], p[9], p[10], p[11])


@device
def _feature(f: In, at: int) -> Feature:
    return Feature(f[at], f[at + 1], f[at + 2], f[at + 3], f[at + 4], f[at + 5], f[at + 6])


@device
def _bin(pool: In, bins: Bins, b: int, parent: Parent) -> Sums:
    at = 2 * (bins.first + b)
    hess = pool[at + 1] * bins.hess_unit
    return Sums(pool[at] * bins.grad_unit, hess, rules.estimate_rows(hess, parent.sums))


@device
def _scan(
    pool: In, bins: Bins, feature: Feature, direction: int, parent: Parent, params: SplitParams,
    constrained: Const, best: Best,
) -> Best:  # fmt: skip
    both_ways = feature.missing_bin >= 0 and feature.n_bins > 2
    last = feature.n_bins - 1 - (1 if both_ways and feature.nan_is_last else 0)
    first, n_steps = (0, feature.n_bins - 1) if direction == UP else (last, last)
    skipped = feature.missing_bin if both_ways and not feature.nan_is_last else -1
    scanned, l2 = Sums(0.0, EPSILON, 0.0), params.lambda_l2
    if direction == UP and feature.nan_is_last and not feature.most_freq_bin:
        # LightGBM does not store bin 0 then, and counts its rows as the other bins leave them.
        scanned, skipped = rules.rest_of(parent.sums, scanned), 0
        for b in range(1, feature.n_bins):
            scanned = rules.rest_of(scanned, _bin(pool, bins, b, parent))
    monotone = float(feature.monotone * direction)
    for step in range(n_steps if both_ways or direction == DOWN else 0):
        b = first + direction * step
        if b != skipped:
            moved = _bin(pool, bins, b, parent)
            scanned = rules.with_bin(scanned, moved.grad, moved.hess, parent.sums)
        rest = rules.rest_of(parent.sums, scanned)
        if rules.is_too_small(scanned, params):
            continue
        if rules.is_too_small(rest, params):
            break
        score = rules.split_score(scanned, rest, monotone, l2, parent, params, constrained)
        if score > best.score and direction == UP:
            best = Best(score, b, 0, 0, scanned, l2)
        elif score > best.score:
            best = Best(score, b - 1, 1 if both_ways or not feature.nan_is_last else 0, 0, rest, l2)
    return best


@device
def _try_alone(
    pool: In, bins: Bins, n_bins: int, parent: Parent, params: SplitParams, constrained: Const,
    best: Best, order: Out, first: int,
) -> Best:  # fmt: skip
    for b in range(1, n_bins):
        alone, l2 = _bin(pool, bins, b, parent), params.lambda_l2
        left = Sums(alone.grad, alone.hess + EPSILON, alone.n_rows)
        rest = rules.rest_of(parent.sums, left)
        if not (rules.is_too_small(alone, params) or rules.is_too_small(rest, params)):
            score = rules.split_score(left, rest, 0.0, l2, parent, params, constrained)
            if score > best.score:
                best, order[first] = Best(score, 1, 0, first, left, l2), b
    return best


@device
def _sort_one_end(
    pool: In, bins: Bins, n_bins: int, sign: int, parent: Parent, params: SplitParams,
    keys: Out, order: Out, first: int,
) -> int:  # fmt: skip
    """List the bins that may be moved from one end of a stable sort, and return how many."""
    n_common, n_kept = 0, int(min(params.max_cat_threshold, n_bins - 1))
    for step in range(1, n_bins):
        b = step if sign > 0 else n_bins - step
        own = _bin(pool, bins, b, parent)
        if own.n_rows >= params.cat_smooth:
            key, at = (
                sign * own.grad / (own.hess + params.cat_smooth),
                first + min(n_common, n_kept),
            )
            while at > first and key < keys[at - 1]:
                keys[at], order[at] = keys[at - 1], order[at - 1]
                at -= 1
            keys[at], order[at] = key, b
            n_common += 1
    return min(n_kept, (n_common + 1) // 2)


@device
def _try_sorted(
    pool: In, bins: Bins, n_moves: int, parent: Parent, params: SplitParams, constrained: Const,
    best: Best, order: In, first: int,
) -> Best:  # fmt: skip
    left, rows_at_last_try, l2 = Sums(0.0, EPSILON, 0.0), 0.0, params.lambda_l2 + params.cat_l2
    for i in range(n_moves):
        moved = _bin(pool, bins, signed(order[first + i]), parent)
        left = rules.with_bin(left, moved.grad, moved.hess, parent.sums)
        rest = rules.rest_of(parent.sums, left)
        if rules.is_too_small(left, params):
            continue
        if rules.is_too_small(rest, params) or rest.n_rows < params.min_data_per_group:
            break
        if left.n_rows - rows_at_last_try >= params.min_data_per_group:
            rows_at_last_try = left.n_rows
            score = rules.split_score(left, rest, 0.0, l2, parent, params, constrained)
            if score > best.score:
                best = Best(score, i + 1, 0, first, left, l2)
    return best


@device
def _write_side(
    offers: Out, at: int, s: int, side: Sums, l2: float, parent: Parent, params: SplitParams
) -> None:
    offers[at + SUMS + 2 * s], offers[at + SUMS + 2 * s + 1] = side.grad, side.hess - EPSILON
    output = rules.child_output(side, l2, parent, params)
    offers[at + OUTPUTS + s] = output if abs(output) < math.inf else 0.0  # no Hessian, no step


@kernel
def scan_features(
    pool: In, n_bins: int, grad_unit: float, hess_unit: float, features: In, n_features: int,
    nodes: In, n_nodes: int, spans: In, given: In, constrained: Const, masks: Out,
    keys: Out, order: Out, offers: Out,
) -> None:  # fmt: skip
    """`masks` has a line for each node of the tree: the features that are still worth searching.

    `keys` and `order` are scratch for categories, two items for each bin of the wave.
    """
    params = _params(given)
    for i in range(cuda.grid(1), n_nodes * n_features, cuda.gridsize(1)):
        k, j = i // n_features, i % n_features
        line, at, feature = k * NODE_SIZE, i * OFFER_SIZE, _feature(features, j * FEATURE_SIZE)
        node = int(nodes[line + NODE])
        n_rows = float(spans[2 * node + 1] - spans[2 * node])
        is_wanted = masks[int(nodes[line + PARENT]) * n_features + j]
        masks[node * n_features + j], offers[at + FEATURE] = is_wanted, NO_SPLIT
        if not is_wanted or n_rows < 2 * params.min_data_in_leaf:
            continue
        sums = Sums(nodes[line + GRAD], nodes[line + HESS] + 2 * EPSILON, n_rows)
        parent = Parent(sums, nodes[line + OUTPUT], nodes[line + LOWER], nodes[line + UPPER])
        bins = Bins(int(nodes[line + SLOT]) * n_bins + feature.first_bin, grad_unit, hess_unit)
        to_beat = rules.score_to_beat(parent, feature.is_categorical > 0, params, constrained)
        best, first = Best(to_beat, 0, 0, 0, sums, 0.0), 2 * (k * n_bins + feature.first_bin)
        size = feature.n_bins
        if not feature.is_categorical:
            for direction in range(DOWN, UP + 1, 2):
                best = _scan(pool, bins, feature, direction, parent, params, constrained, best)
        elif size <= params.max_cat_to_onehot:
            best = _try_alone(pool, bins, size, parent, params, constrained, best, order, first)
        else:
            for sign in range(1, -2, -2):
                n = _sort_one_end(pool, bins, size, sign, parent, params, keys, order, first)
                best = _try_sorted(pool, bins, n, parent, params, constrained, best, order, first)
                first += size
        if best.score > to_beat:
            offers[at + FEATURE], offers[at + THRESHOLD] = j, best.threshold
            offers[at + DEFAULT_LEFT] = best.default_left
            offers[at + FIRST_LISTED] = best.first_listed
            offers[at + NET_GAIN] = rules.favoured(best.score - to_beat, feature.monotone)
            _write_side(offers, at, 0, best.left, best.l2, parent, params)
            _write_side(offers, at, 1, rules.rest_of(sums, best.left), best.l2, parent, params)
        elif rules.drops_features(params):
            masks[node * n_features + j] = 0


@device
def _better(offers: In, ours: int, theirs: int) -> int:
    """Of equal gains, the lower feature's."""
    if offers[ours + FEATURE] == NO_SPLIT or offers[theirs + FEATURE] == NO_SPLIT:
        return theirs if offers[ours + FEATURE] == NO_SPLIT else ours
    if offers[ours + NET_GAIN] == offers[theirs + NET_GAIN]:
        return min(ours, theirs)
    return ours if offers[ours + NET_GAIN] > offers[theirs + NET_GAIN] else theirs


@kernel
def pick_best(
    offers: In, features: In, n_features: int, order: In, n_listed: int, out: Out
) -> None:
    """A block writes one node's best offer, and then room for `n_listed` categories.

    It needs an int64 of shared memory for each thread.
    """
    found, first = cuda.shared.array(0, int64), cuda.blockIdx.x * n_features
    best = first * OFFER_SIZE
    for j in range(cuda.threadIdx.x, n_features, cuda.blockDim.x):
        best = _better(offers, best, (first + j) * OFFER_SIZE)
    found[cuda.threadIdx.x] = best
    cuda.syncthreads()
    if cuda.threadIdx.x == 0:
        for other in range(1, cuda.blockDim.x):
            best = _better(offers, best, found[other])
        at, j = cuda.blockIdx.x * (OFFER_SIZE + n_listed), int(offers[best + FEATURE])
        for k in range(1 if j == NO_SPLIT else OFFER_SIZE):
            out[at + k] = offers[best + k]
        if j != NO_SPLIT and _feature(features, j * FEATURE_SIZE).is_categorical:
            for k in range(int(offers[best + THRESHOLD])):
                out[at + OFFER_SIZE + k] = order[int(offers[best + FIRST_LISTED]) + k]
