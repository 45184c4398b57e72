"""The splits that LightGBM tries in one feature, laid out so that a vector loop can rate them.

Each scan moves bins one by one to the *near* side; the rest is the far side. Candidate i is
column i of `work`, whose lines are named below. A near count of -inf rules a candidate out.
Row counts are estimated from Hessians, bin by bin, as in LightGBM.
"""

import numpy as np

from gbjit.kernels.compiler import In, Out, serial, unsigned
from gbjit.kernels.newton import EPSILON, Node, Rules

NEAR_GRAD, NEAR_HESS, NEAR_ROWS, VALUE, N_LINES = range(5)


@serial
def _estimate_rows(hess: float, node: Node) -> float:
    return np.trunc(hess * (node.n_rows / node.hess) + 0.5)


@serial
def is_too_small(hess: float, n_rows: float, rules: Rules) -> bool:
    return (n_rows < rules.min_data_in_leaf) | (hess < rules.min_sum_hessian_in_leaf)


@serial
def _put(grad: float, hess: float, n_rows: float, i: int, work: Out) -> None:
    at = unsigned(i)
    work[NEAR_GRAD, at], work[NEAR_HESS, at], work[NEAR_ROWS, at] = grad, hess, n_rows


@serial
def scan_thresholds(
    bins: In,
    first: int,
    step: int,
    n_moves: int,
    missing_bin: int,
    derive_first: bool,
    node: Node,
    work: Out,
) -> None:
    """Move the bins first, first + step...

    The missing bin stays on the far side. With `derive_first`, bin 0 is not read, but is what the
    other bins leave of the node: LightGBM does not store it, and rounds accordingly.
    """
    grad, hess, n_rows = 0.0, EPSILON, 0.0
    if derive_first:
        grad, hess, n_rows = node.grad, node.hess - EPSILON, node.n_rows
        for b in range(1, len(bins)):
            grad, hess = grad - bins[b, 0], hess - bins[b, 1]
            n_rows -= _estimate_rows(bins[b, 1], node)
        _put(grad, hess, n_rows, 0, work)
    for i in range(derive_first, n_moves):
        b = first + i * step
        if b == missing_bin:
            _put(grad, hess, -np.inf, i, work)
        else:
            grad, hess = grad + bins[unsigned(b), 0], hess + bins[unsigned(b), 1]
            n_rows += _estimate_rows(bins[unsigned(b), 1], node)
            _put(grad, hess, n_rows, i, work)


@serial
def scan_single_categories(bins: In, node: Node, order: Out, work: Out) -> None:
    """Try each category alone, and list their bins in `order`. The Hessians lack EPSILON."""
    for b in range(1, len(bins)):
        order[b - 1] = b
        _put(bins[b, 0], bins[b, 1], _estimate_rows(bins[b, 1], node), b - 1, work)


@serial
def _extreme_categories(
    bins: In, sign: int, node: Node, rules: Rules, keys: Out, order: Out
) -> int:
    """List one end of a stable sort of the common categories; only that end is kept sorted."""
    limit, n_common = int(min(rules.max_cat_threshold, len(bins))), 0
    for i in range(1, len(bins)):
        b = i if sign > 0 else len(bins) - i
        if _estimate_rows(bins[b, 1], node) >= rules.cat_smooth:
            key = sign * (bins[b, 0] / (bins[b, 1] + rules.cat_smooth))
            at = min(n_common, limit)
            while at and key < keys[at - 1]:
                keys[at], order[at] = keys[at - 1], order[at - 1]
                at -= 1
            keys[at], order[at] = key, b
            n_common += 1
    return min(limit, (n_common + 1) // 2)


@serial
def scan_category_sets(bins: In, sign: int, node: Node, rules: Rules, order: Out, work: Out) -> int:
    """Move categories by rising gradient over Hessian, or with sign = -1, by falling.

    Returns the number of candidates.
    """
    n_moves = _extreme_categories(bins, sign, node, rules, work[VALUE], order)
    grad, hess, n_rows, rows_at_last_try = 0.0, EPSILON, 0.0, 0.0
    for i in range(n_moves):
        grad, hess = grad + bins[order[i], 0], hess + bins[order[i], 1]
        n_rows += _estimate_rows(bins[order[i], 1], node)
        far_hess, far_rows = node.hess - hess, node.n_rows - n_rows
        _put(grad, hess, -np.inf, i, work)
        if is_too_small(hess, n_rows, rules):
            continue
        if is_too_small(far_hess, far_rows, rules) or far_rows < rules.min_data_per_group:
            return i
        if n_rows - rows_at_last_try >= rules.min_data_per_group:
            work[NEAR_ROWS, i] = rows_at_last_try = n_rows
    return n_moves
