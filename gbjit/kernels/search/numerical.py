"""LightGBM's FindBestThreshold: rate the candidates of each feature, and keep the best."""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import (
    Const,
    Floats,
    In,
    Out,
    inlined,
    kernel,
    serial,
    signed,
    unsigned,
)
from gbjit.kernels.search import candidates
from gbjit.kernels.search import gain as newton
from gbjit.kernels.search.candidates import NEAR_GRAD, NEAR_HESS, NEAR_ROWS, VALUE
from gbjit.kernels.search.gain import EPSILON, Node, SplitParams

# The numbers that describe a best split. A categorical's THRESHOLD is how many bins it lists.
GAIN, COLUMN, THRESHOLD, DEFAULT_LEFT = range(4)
LEFT_GRAD, LEFT_HESS, RIGHT_GRAD, RIGHT_HESS, LEFT_OUTPUT, RIGHT_OUTPUT = range(4, 10)
N_FIELDS = 16  # with padding, so that threads write to different cache lines

_MINUS_INFINITY = int(np.float64(-np.inf).view(np.int64))


@serial
def _ordered(bits: int, constrained: Const) -> int:
    """Bits that compare like their float, and back. Only constrained scores can be negative."""
    return bits ^ (bits >> 63 & 0x7FFFFFFFFFFFFFFF) if constrained else bits


@inlined
def _score(
    grad: float, hess: float, n_rows: float, pad: float, rise: int, l2: float, node: Node,
    rules: SplitParams, constrained: Const,
) -> tuple[float, bool]:  # fmt: skip
    """Both sides' scores, added up, given the near side's sums; and if only the far is too small.

    `pad` moves to the near Hessian. With rise = 1 the far side must not output less than the near
    one; with -1, not more.
    """
    far_grad, far_hess, far_rows = node.grad - grad, node.hess - hess - pad, node.n_rows - n_rows
    near_is_small = candidates.is_too_small(hess, n_rows, rules)
    far_is_small = candidates.is_too_small(far_hess, far_rows, rules)
    hess += pad
    if constrained:
        near = newton.child_output(grad, hess, n_rows, l2, node, rules)
        far = newton.child_output(far_grad, far_hess, far_rows, l2, node, rules)
        value = newton.score_at(near, grad, hess, l2, rules)
        value += newton.score_at(far, far_grad, far_hess, l2, rules)
        value = -np.inf if rise * (far - near) < 0 else value
    else:
        value = newton.best_score(grad, hess, l2, rules)
        value += newton.best_score(far_grad, far_hess, l2, rules)
    ruled_out = near_is_small | far_is_small | (value != value)
    return -np.inf if ruled_out else value, far_is_small > near_is_small


@inlined
def _rate(
    n: int,
    pad: float,
    rise: int,
    l2: float,
    node: Node,
    rules: SplitParams,
    constrained: Const,
    work: Out,
) -> tuple[float, int]:
    """Score n candidates. Returns the best score, and the first whose far side alone is small."""
    greatest, stop = _ordered(_MINUS_INFINITY, constrained), n
    for i in range(n):
        grad, hess, n_rows = work[NEAR_GRAD, i], work[NEAR_HESS, i], work[NEAR_ROWS, i]
        value, ends = _score(grad, hess, n_rows, pad, rise, l2, node, rules, constrained)
        work[VALUE, i], stop = value, min(stop, i if ends else n)
        # A maximum of floats does not vectorise; one of integers in the same order does.
        greatest = max(greatest, _ordered(signed(np.float64(value).view(np.int64)), constrained))
    return np.int64(_ordered(greatest, constrained)).view(np.float64), stop


@inlined
def _any_allowed(values: In) -> bool:
    found = False
    for i in range(len(values)):
        found |= values[i] > -np.inf
    return found


@inlined
def _describe(
    i: int,
    pad: float,
    near_is_left: bool,
    l2: float,
    node: Node,
    rules: SplitParams,
    work: In,
    best: Out,
) -> None:
    grad, hess, n_rows = work[NEAR_GRAD, i], work[NEAR_HESS, i] + pad, work[NEAR_ROWS, i]
    if not near_is_left:
        grad, hess, n_rows = node.grad - grad, node.hess - hess, node.n_rows - n_rows
    for side in range(2):
        best[LEFT_GRAD + 2 * side], best[LEFT_HESS + 2 * side] = grad, hess - EPSILON
        output = newton.child_output(grad, hess, n_rows, l2, node, rules)
        best[LEFT_OUTPUT + side] = output if abs(output) < np.inf else 0.0  # no Hessian, no step
        grad, hess, n_rows = node.grad - grad, node.hess - hess, node.n_rows - n_rows


@inlined
def _search_feature(
    bins: In,
    feature: np.void,
    node: Node,
    rules: SplitParams,
    constrained: Const,
    order: Out,
    common: Out,
    work: Out,
    gains: Out | None,
    best: Out,
    listed: Out,
) -> bool:
    """Improve `best`, and return whether the feature has any split that gains."""
    n_bins, missing_bin, is_categorical = (
        len(bins),
        feature["missing_bin"],
        feature["is_categorical"],
    )
    by_sets = is_categorical and n_bins > rules.max_cat_to_onehot
    two_ways = by_sets if is_categorical else missing_bin >= 0 and n_bins > 2
    l2 = rules.lambda_l2 + rules.cat_l2 if by_sets else rules.lambda_l2
    base = newton.unsplit_score(node, is_categorical, constrained, rules) + rules.min_gain_to_split
    pad = EPSILON if is_categorical and not by_sets else 0.0
    if by_sets:
        common = common[: candidates.key_categories(bins, node, rules, common, work)]
    to_beat, has_split = base, False
    for second in range(1 + two_ways):
        # A numerical feature is first scanned downward, which leaves missing values on the left.
        downward = not is_categorical and not second
        top = n_bins - 1 - (two_ways and feature["nan_is_last"])
        first, step, n = (top, -1, top) if downward else (0, 1, n_bins - 1)
        if by_sets:
            n = candidates.scan_category_sets(
                bins, common, 1 - 2 * second, node, rules, order, work
            )
        elif is_categorical:
            candidates.scan_single_categories(bins, node, order, work)
        else:
            derive_first = not downward and feature["nan_is_last"] and not feature["most_frequent"]
            n = candidates.scan_thresholds(
                bins,
                first,
                step,
                n,
                missing_bin if two_ways else -1,
                derive_first,
                node,
                rules,
                work,
            )
        while True:
            value, stop = _rate(
                n, pad, feature["monotone"] * step, l2, node, rules, constrained, work
            )
            # LightGBM's scan ends at `stop`, which matters only if negative Hessians follow it.
            if pad or not _any_allowed(work[VALUE, stop:n]):
                break
            n = stop
        default_left = downward and (two_ways or not feature["nan_is_last"])
        if gains is not None:
            for i in range(n):
                b = order[i] if is_categorical else first + i * step - downward
                gain = work[VALUE, i] - base + rules.min_gain_to_split
                gains[feature["first_bin"] + b, second if is_categorical else default_left] = gain
        has_split |= value > base
        if not value > to_beat:
            continue
        to_beat = value if is_categorical else value - base + base  # rounded as in LightGBM
        if value - base > best[GAIN] or best[COLUMN] == feature["column"]:
            i = 0
            while work[VALUE, i] != value:
                i += 1
            _describe(i, pad, not downward, l2, node, rules, work, best)
            best[GAIN], best[COLUMN] = value - base, feature["column"]
            best[THRESHOLD], best[DEFAULT_LEFT] = first + i * step - downward, default_left
            if is_categorical:
                best[THRESHOLD] = n_listed = i + 1 if by_sets else 1
                for k in range(n_listed):
                    listed[k] = order[i - k]
    return has_split


@inlined
def _only_gain(
    bins: In, feature: np.void, node: Node, rules: SplitParams, constrained: Const
) -> float:
    """Of a numerical feature with two bins. One-hot data has thousands, and few need a search."""
    grad, hess, n_rows = (
        bins[1, 0],
        EPSILON + bins[1, 1],
        candidates.estimate_rows(bins[1, 1], node),
    )
    rise, l2 = -signed(feature["monotone"]), rules.lambda_l2
    value = _score(grad, hess, n_rows, 0.0, rise, l2, node, rules, constrained)[0]
    return value - (newton.unsplit_score(node, False, constrained, rules) + rules.min_gain_to_split)


@inlined
def _node(given: Floats, bins: In, count_column: int, rules: SplitParams) -> Node:
    grad, hess, n_rows, output, lower, upper = given
    if grad != grad:
        grad = hess = counted = 0.0
        for b in range(len(bins)):
            grad, hess = grad + bins[b, 0], hess + bins[b, 1]
            counted += bins[b, count_column]
        n_rows = counted if count_column else n_rows
    if output != output:
        output = newton.own_output(grad, hess, rules.lambda_l2, rules)
    return Node(grad, hess + 2 * EPSILON, n_rows, output, lower, upper)


@serial
def search_block(
    built: In,
    sibling: Out,
    n_sides: int,
    subtract: bool,
    features: In,
    allowed: In,
    nodes: Floats,
    count_column: int,
    rules: SplitParams,
    constrained: Const,
    orders: Out,
    work: Out,
    gains: Out | None,
    splittable: Out,
    best: Out,
    listed: Out,
) -> None:
    for side in range(n_sides):
        best[side, GAIN], best[side, COLUMN] = -np.inf, -1
    step, whole, part = built.shape[1], sibling.flat, built.flat
    for feature in features:
        column = unsigned(feature["column"])
        if not allowed[column]:
            continue
        start, stop = feature["first_bin"], feature["first_bin"] + feature["n_bins"]
        if subtract:
            for i in range(unsigned(start * step), unsigned(stop * step)):
                whole[i] -= part[i]
        for side in range(n_sides):
            bins = sibling[start:stop] if side else built[start:stop]
            node = _node(nodes[6:] if side else nodes[:6], bins, count_column, rules)
            if node.n_rows < 2 * rules.min_data_in_leaf:
                continue
            has_split = may_win = True
            if gains is None and len(bins) == 2 and not feature["is_categorical"]:
                gain = _only_gain(bins, feature, node, rules, constrained)
                has_split, may_win = gain > 0, gain > best[side, GAIN]
            if has_split and may_win:
                has_split = _search_feature(
                    bins, feature, node, rules, constrained, orders[0], orders[1], work, gains,
                    best[side], listed[side],
                )  # fmt: skip
            if not has_split:  # written only then, since the threads share these few cache lines
                splittable[side, column] = False


@serial
def keep_best(n_sides: int, best: Out, listed: Out) -> None:
    for b in range(1, len(best)):
        for side in range(n_sides):
            if best[b, side, GAIN] > best[0, side, GAIN]:  # of equal gains, the lowest column stays
                for k in range(N_FIELDS):
                    best[0, side, k] = best[b, side, k]
                for k in range(int(best[b, side, THRESHOLD])):
                    listed[0, side, k] = listed[b, side, k]


@kernel
def search_leaves(
    built: In,
    sibling: Out,
    n_sides: int,
    subtract: bool,
    features: In,
    blocks: In,
    allowed: In,
    nodes: Floats,
    count_column: int,
    rules: SplitParams,
    constrained: Const,
    orders: Out,
    work: Out,
    gains: Out | None,
    splittable: Out,
    best: Out,
    listed: Out,
) -> None:
    """Find the best split of one leaf or of two, from their histograms `built` and `sibling`.

    With `subtract`, `sibling` comes as the parent's histogram, and `built` is taken from it while
    both are in cache. Only `allowed` columns are touched; `splittable` marks those that gain.
    `constrained` must be set if outputs are clipped, smoothed or bounded.

    `nodes` has a Node's six numbers for each leaf. If its gradient is NaN, each feature's own bins
    give the sums, and also the rows unless `count_column` is 0. A NaN output is worked out too.

    Block b owns its features, `orders[b]`, `work[b]`, `best[b]` and `listed[b]`. At the end,
    `best[0]` and `listed[0]` hold each leaf's split. `gains` gets every candidate's, for one leaf.
    """
    for j in range(len(allowed)):
        splittable[0, j] = splittable[1, j] = allowed[j]
    for b in prange(len(blocks) - 1):
        search_block(
            built, sibling, n_sides, subtract, features[blocks[b] : blocks[b + 1]], allowed, nodes,
            count_column, rules, constrained, orders[b], work[b], gains, splittable,
            best[b], listed[b],
        )  # fmt: skip
    keep_best(n_sides, best, listed)
