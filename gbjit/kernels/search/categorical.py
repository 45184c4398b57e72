"""The splits that LightGBM tries in a categorical feature. Bin 0 is no category, and goes right.

With few categories, each is tried alone. Otherwise those with enough rows are sorted by gradient
over Hessian, and moved left one by one, from either end.
"""

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, inlined, serial, signed, unsigned
from gbjit.kernels.search.gain import (
    EPSILON,
    Parent,
    SplitParams,
    Sums,
    estimate_rows,
    is_too_small,
    rest_of,
    score_to_beat,
    split_score,
)
from gbjit.kernels.search.state import (
    Newton,
    Search,
    Task,
    add_gain,
    bins_of,
    drop_feature,
    is_better,
    parent_of,
    record_sides,
)


@serial
def _key_categories(bins: In, parent: Sums, params: SplitParams, common: Out, keys: Out) -> int:
    """List the bins with enough rows, write their sort keys, and return how many there are."""
    n_common = 0
    for b in range(1, len(bins)):
        common[unsigned(n_common)] = b
        n_common += int(estimate_rows(bins[unsigned(b), 1], parent) >= params.cat_smooth)
    for i in range(n_common):
        at = unsigned(common[i])
        keys[i] = bins[at, 0] / (bins[at, 1] + params.cat_smooth)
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
def _offer(
    search: Search, newton: Newton, task: Task, feature: np.void, moved: In, side: int, left: Sums,
    rest: Sums, l2: float, parent: Parent, to_beat: float, best_score: float,
) -> float:  # fmt: skip
    """Score the split that sends the `moved` bins left, and return the feature's best score."""
    params, split, j = newton.params, search.best.records[task.best], feature["column"]
    score = split_score(left, rest, 0.0, l2, parent, params, newton.constrained)
    net_gain = score - to_beat
    gain = net_gain + params.min_gain_to_split
    if len(search.gains.values):
        add_gain(search, task, feature, moved[-1], side, gain)
    elif score > best_score and (split["feature"] == j or is_better(net_gain, gain, j, split)):
        record_sides(search, newton, task, left, l2, parent)
        split["feature"], split["threshold"], split["default_left"] = j, len(moved), False
        split["net_gain"], split["gain"] = net_gain, gain
        for c, b in enumerate(moved):
            search.best.categories[task.best, c] = b
    return score if score > best_score else best_score


@inlined
def _try_each_alone(
    search: Search, newton: Newton, task: Task, feature: np.void, parent: Parent, to_beat: float
) -> float:
    params, bins = newton.params, search.pool[bins_of(task, feature)]
    moved, best = search.integers[task.thread, -1:], to_beat
    for b in range(1, len(bins)):
        alone = Sums(bins[b, 0], bins[b, 1], estimate_rows(bins[b, 1], parent.sums))
        rest = rest_of(parent.sums, alone)
        rest = Sums(rest.grad, rest.hess - EPSILON, rest.n_rows)
        if not (is_too_small(alone, params) or is_too_small(rest, params)):
            moved[0] = b
            left = Sums(alone.grad, alone.hess + EPSILON, alone.n_rows)
            best = _offer(
                search, newton, task, feature, moved, signed(0), left, rest, params.lambda_l2,
                parent, to_beat, best,
            )  # fmt: skip
    return best


@inlined
def _try_sorted(
    search: Search, newton: Newton, task: Task, feature: np.void, parent: Parent, to_beat: float
) -> float:
    params, bins = newton.params, search.pool[bins_of(task, feature)]
    floats, integers = search.floats[task.thread], search.integers[task.thread]
    common, order = integers[-len(bins) :], integers[-2 * len(bins) :]
    keys, kept_keys = floats[: len(bins)], floats[len(bins) :]
    n_common = _key_categories(bins, parent.sums, params, common, keys)
    n_moves = int(min(params.max_cat_threshold, (n_common + 1) // 2))
    best = to_beat
    for end in range(2):
        _sort_one_end(common[:n_common], keys, 1 - 2 * end, n_moves, kept_keys, order)
        left, rows_at_last_try = Sums(0.0, EPSILON, 0.0), 0.0
        for i in range(n_moves):
            grad, hess = bins[order[i], 0], bins[order[i], 1]
            n_rows = left.n_rows + estimate_rows(hess, parent.sums)
            left = Sums(left.grad + grad, left.hess + hess, n_rows)
            rest = rest_of(parent.sums, left)
            if is_too_small(left, params):
                continue
            if is_too_small(rest, params) or rest.n_rows < params.min_data_per_group:
                break
            if left.n_rows - rows_at_last_try >= params.min_data_per_group:
                rows_at_last_try = left.n_rows
                best = _offer(
                    search, newton, task, feature, order[: i + 1], end, left, rest,
                    params.lambda_l2 + params.cat_l2, parent, to_beat, best,
                )  # fmt: skip
    return best


@serial
def search_categories(search: Search, newton: Newton, task: Task, feature: np.void) -> None:
    """Improve the task's best split by one feature."""
    parent = parent_of(search, newton, task, feature)
    to_beat = score_to_beat(parent, np.bool_(True), newton.params, newton.constrained)
    if feature["n_bins"] <= newton.params.max_cat_to_onehot:
        best = _try_each_alone(search, newton, task, feature, parent, to_beat)
    else:
        best = _try_sorted(search, newton, task, feature, parent, to_beat)
    if not best > to_beat:
        drop_feature(search, newton, task, feature)
