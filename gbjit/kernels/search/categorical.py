"""The splits that LightGBM tries in a categorical feature. Bin 0 is no category, and goes right.

With few categories, each is tried alone. Otherwise those with enough rows are sorted by gradient
over Hessian, and moved left one by one, from either end.
"""

from typing import NamedTuple

import numpy as np

from gbjit.kernels.jit.compiler import In, Out, inlined, serial, signed, unsigned
from gbjit.kernels.search import gain as rules
from gbjit.kernels.search import state
from gbjit.kernels.search.extra import ANY, draw_only
from gbjit.kernels.search.gain import EPSILON, Parent, Sums
from gbjit.kernels.search.state import BEST, Search, Task
from gbjit.kernels.tree.nodes import copy


class Candidate(NamedTuple):
    moved: In  # the bins that go left
    end: int  # 1 if they are from the high end
    left: Sums
    rest: Sums
    l2: float


@serial
def search_categories(
    search: Search, task: Task, feature: np.void, parent: Parent, states: Out | None
) -> None:
    """Improve the task's best split by one feature. `states` is as in `draw_only`."""
    params, bins = search.params, search.pool[state.bins_of(task, feature)]
    best = to_beat = rules.score_to_beat(parent, np.bool_(True), params, search.constrained)
    if len(bins) > params.max_cat_to_onehot:
        best = _try_sorted(search, task, feature, bins, parent, to_beat, states)
    else:
        moved, only = search.integers[task.thread, :1], draw_only(states, feature, len(bins) - 1)
        for b in range(1, len(bins)):
            alone = Sums(bins[b, 0], bins[b, 1], rules.estimate_rows(bins[b, 1], parent.sums))
            rest = rules.rest_of(parent.sums, alone)
            rest = Sums(rest.grad, rest.hess - EPSILON, rest.n_rows)
            is_small = rules.is_too_small(alone, params) or rules.is_too_small(rest, params)
            if not is_small and (only == ANY or only == b - 1):
                moved[0], left = b, Sums(alone.grad, alone.hess + EPSILON, alone.n_rows)
                candidate = Candidate(moved, signed(0), left, rest, params.lambda_l2)
                best = _offer(search, task, feature, candidate, parent, to_beat, best)
    if not best > to_beat:
        state.drop_feature(search, task, feature["column"])


@inlined
def _try_sorted(
    search: Search, task: Task, feature: np.void, bins: In, parent: Parent, to_beat: float,
    states: Out | None,
) -> float:  # fmt: skip
    params, keys, common = search.params, search.floats[task.thread], search.integers[task.thread]
    kept_keys, order, n_common = keys[len(bins) :], common[len(bins) :], 0
    for b in range(1, len(bins)):
        grad, hess = bins[unsigned(b), 0], bins[unsigned(b), 1]
        common[unsigned(n_common)], keys[unsigned(n_common)] = b, grad / (hess + params.cat_smooth)
        n_common += int(rules.estimate_rows(hess, parent.sums) >= params.cat_smooth)
    n_moves = int(min(params.max_cat_threshold, (n_common + 1) // 2))
    only = draw_only(states, feature, n_moves - 1)
    best, l2 = to_beat, params.lambda_l2 + params.cat_l2
    for end in range(2):
        _sort_one_end(common[:n_common], keys, 1 - 2 * end, n_moves, kept_keys, order)
        left, rows_at_last_try = Sums(0.0, EPSILON, 0.0), 0.0
        for i in range(n_moves):
            left = rules.with_bin(left, bins[order[i], 0], bins[order[i], 1], parent.sums)
            rest = rules.rest_of(parent.sums, left)
            if rules.is_too_small(left, params):
                continue
            if rules.is_too_small(rest, params) or rest.n_rows < params.min_data_per_group:
                break
            if left.n_rows - rows_at_last_try >= params.min_data_per_group:
                rows_at_last_try = left.n_rows
                if only in (ANY, i):
                    candidate = Candidate(order[: i + 1], end, left, rest, l2)
                    best = _offer(search, task, feature, candidate, parent, to_beat, best)
    return best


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
    search: Search, task: Task, feature: np.void, candidate: Candidate, parent: Parent,
    to_beat: float, best_score: float,
) -> float:  # fmt: skip
    """Score a candidate, and return the feature's best score."""
    (moved, end, left, rest, l2), split = candidate, search.best.records[task.best]
    score = rules.split_score(left, rest, 0.0, l2, parent, search.params, search.constrained)
    net_gain = score - to_beat
    gain = net_gain + search.params.min_gain_to_split
    if search.goal.kind != BEST:
        state.add_gain(search, task, feature, moved[-1], end, gain)
    elif score > best_score and state.is_better(net_gain, gain, feature["column"], split):
        state.write_split(split, feature, len(moved), np.bool_(False), net_gain, gain)
        state.write_sides(search, task, left, l2, parent)
        copy(moved, search.best.categories[task.best])
    return score if score > best_score else best_score
