"""The splits that LightGBM tries in one feature, laid out so that a vector loop can rate them.

Each scan moves bins one by one to the *near* side; the rest is the far side. Candidate i is
column i of `work`, whose lines are named below. A near count of -inf rules a candidate out.
Row counts are estimated from Hessians, bin by bin, as in LightGBM.
"""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, inlined, serial, unsigned
from gbjit.kernels.search.gain import EPSILON, Node, SplitParams

NEAR_GRAD, NEAR_HESS, NEAR_ROWS, VALUE, KEY, N_LINES = range(6)

RUN = 32  # bins moved between two looks at whether the far side has run out of rows


@serial
def estimate_rows(hess: float, node: Node) -> float:
    return np.trunc(hess * (node.n_rows / node.hess) + 0.5)


@serial
def is_too_small(hess: float, n_rows: float, rules: SplitParams) -> bool:
    return (n_rows < rules.min_data_in_leaf) | (hess < rules.min_sum_hessian_in_leaf)


@serial
def _put(grad: float, hess: float, n_rows: float, i: int, work: Out) -> None:
    at = unsigned(i)
    work[NEAR_GRAD, at], work[NEAR_HESS, at], work[NEAR_ROWS, at] = grad, hess, n_rows


@inlined
def scan_thresholds(
    bins: In,
    first: int,
    step: int,
    n_moves: int,
    missing_bin: int,
    derive_first: bool,
    node: Node,
    rules: SplitParams,
    work: Out,
) -> int:
    """Move the bins first, first + step... and return the number of candidates.

    The missing bin stays on the far side. With `derive_first`, bin 0 is not read, but is what the
    other bins leave of the node: LightGBM does not store it, and rounds accordingly.
    """
    grad, hess, n_rows = 0.0, EPSILON, 0.0
    if derive_first:
        grad, hess, n_rows = node.grad, node.hess - EPSILON, node.n_rows
        for b in range(1, len(bins)):
            grad, hess = grad - bins[b, 0], hess - bins[b, 1]
            n_rows -= estimate_rows(bins[b, 1], node)
        _put(grad, hess, n_rows, 0, work)
    # In runs that end at the missing bin, so that the loop has no branch, and unrolls.
    start, skipped = int(derive_first), (missing_bin - first) * step if missing_bin >= 0 else -1
    while start < n_moves:
        if start == skipped:
            _put(grad, hess, -np.inf, start, work)
            start += 1
            continue
        stop = min(start + RUN, n_moves, skipped if skipped > start else n_moves)
        for i in range(start, stop):
            at = unsigned(first + i * step)
            grad, hess = grad + bins[at, 0], hess + bins[at, 1]
            n_rows += estimate_rows(bins[at, 1], node)
            _put(grad, hess, n_rows, i, work)
        if node.n_rows - n_rows < rules.min_data_in_leaf and not is_too_small(hess, n_rows, rules):
            return stop
        start = stop
    return n_moves


@serial
def scan_single_categories(bins: In, node: Node, order: Out, work: Out) -> None:
    """Try each category alone, and list their bins in `order`. The Hessians lack EPSILON."""
    for b in range(1, len(bins)):
        order[b - 1] = b
        _put(bins[b, 0], bins[b, 1], estimate_rows(bins[b, 1], node), b - 1, work)


@serial
def key_categories(bins: In, node: Node, rules: SplitParams, common: Out, work: Out) -> int:
    """List the bins with enough rows, write their sort keys, and return how many there are."""
    n_common = 0
    for b in range(1, len(bins)):
        common[unsigned(n_common)] = b
        n_common += int(estimate_rows(bins[unsigned(b), 1], node) >= rules.cat_smooth)
    for i in range(n_common):
        at = unsigned(common[i])
        work[KEY, i] = bins[at, 0] / (bins[at, 1] + rules.cat_smooth)
    return n_common


@serial
def _sort_one_end(common: In, keys: In, sign: int, n_kept: int, kept_keys: Out, order: Out) -> None:
    """The first `n_kept` of a stable sort, or with sign = -1, the last, from the end inward."""
    for n_seen in range(len(common)):
        i = unsigned(n_seen if sign > 0 else len(common) - 1 - n_seen)
        key, at = sign * keys[i], min(n_seen, n_kept)
        while at and key < kept_keys[unsigned(at - 1)]:
            kept_keys[unsigned(at)] = kept_keys[unsigned(at - 1)]
            order[unsigned(at)] = order[unsigned(at - 1)]
            at -= 1
        kept_keys[unsigned(at)], order[unsigned(at)] = key, common[i]


@serial
def scan_category_sets(
    bins: In, common: In, sign: int, node: Node, rules: SplitParams, order: Out, work: Out
) -> int:
    """Move the `common` categories by rising key, or with sign = -1, by falling.

    Returns the number of candidates.
    """
    n_moves = int(min(rules.max_cat_threshold, (len(common) + 1) // 2))
    _sort_one_end(common, work[KEY], sign, n_moves, work[VALUE], order)
    grad, hess, n_rows, rows_at_last_try = 0.0, EPSILON, 0.0, 0.0
    for i in range(n_moves):
        grad, hess = grad + bins[order[i], 0], hess + bins[order[i], 1]
        n_rows += estimate_rows(bins[order[i], 1], node)
        far_hess, far_rows = node.hess - hess, node.n_rows - n_rows
        _put(grad, hess, -np.inf, i, work)
        if is_too_small(hess, n_rows, rules):
            continue
        if is_too_small(far_hess, far_rows, rules) or far_rows < rules.min_data_per_group:
            return i
        if n_rows - rows_at_last_try >= rules.min_data_per_group:
            work[NEAR_ROWS, i] = rows_at_last_try = n_rows
    return n_moves
