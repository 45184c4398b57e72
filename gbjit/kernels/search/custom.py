"""The scan for a user's gain: running sums here, then one call for all of a scan's candidates.

That call goes by address, so a new gain compiles only a short loop, and this kernel stays cached.
"""

import numpy as np

from gbjit.kernels.jit.compiler import Const, In, Out, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import call
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.jit.vectors import load_vector, store_vector
from gbjit.kernels.search import context, state
from gbjit.kernels.search.gain import clip
from gbjit.kernels.search.state import BEST, Search, Task
from gbjit.kernels.tree.nodes import NO_SPLIT, NodeTable
from gbjit.kernels.tree.ranks import rank_stably

NO_FAULT, IN_GAIN, IN_KEY = range(3)

_MAGNITUDE = 0x7FFFFFFFFFFFFFFF


class OwnGain(Struct):
    rate: int  # the address of `callbacks.gain_loop`
    key: int  # that of `callbacks.key_loop`, or 0
    params: In
    min_gain: float
    min_rows: float  # in the last of the sums, on both sides
    n_sums: int
    n_seen: int  # the gain is not shown a count that only `min_rows` needs
    n_stats: int  # of each group, whose sums follow one another
    n_lanes: Const  # n_sums; but 1 with groups, whose number must not be compiled in
    # For each node, if the gain wants to see it:
    paths: In
    keys: In
    # For each thread:
    parents: Out
    lefts: Out  # n_seen sums for each candidate
    rights: Out
    # If the user's code raises, which stops the thread: where, feature, candidates, node and side.
    faults: Out


@serial
def scan_by_own_gain(search: Search, own: OwnGain, task: Task, feature: np.void) -> None:
    """Improve the task's best split by one feature.

    A second scan starts with the missing bin on the left, or takes sorted categories backwards.
    """
    thread, j, bins = task.thread, feature["column"], search.pool[state.bins_of(task, feature)]
    gains, order = search.floats[thread], search.integers[thread]
    parent, fault = own.parents[thread], own.faults[thread]
    node, known = search.table.nodes[task.node], min(task.node, len(own.keys) - 1)
    if fault[0] or (search.inherits and node["n_rows"] < 2 * own.min_rows):
        return
    for k in range(own.n_sums):
        parent[k] = search.table.sums[task.node, k] if search.inherits else 0.0
        for b in range(0 if search.inherits else len(bins)):
            parent[k] += bins[b, k]
    is_sorted = feature["is_categorical"] and own.key != 0
    has_missing = feature["missing_bin"] >= 0 and not feature["is_categorical"]
    n = _sort_categories(own, thread, j, bins, gains, order) if is_sorted else 0
    best_bin = signed(0)
    for side in range(0 if fault[0] else 1 + (is_sorted or has_missing)):
        if not is_sorted:
            n = _list_moves(feature, side, order)
        for i in range(n // 2 if is_sorted and side else 0):
            order[i], order[n - 1 - i] = order[n - 1 - i], order[i]
        first_left = feature["missing_bin"] if side and has_missing else -1
        is_alone = feature["is_categorical"] and not is_sorted
        if own.n_lanes == own.n_sums:
            _sum_sides(own, thread, bins, order[:n], first_left, is_alone, gains)
        else:
            _sum_groups(own, thread, bins, order[:n], first_left, is_alone, gains)
        if feature["monotone"]:
            _veto_wrong_order(own, thread, node, feature["monotone"], gains[:n])
        shared, key = context.of_scan(node, own.paths[known], own.keys[known], feature, side)
        sums = own.lefts[thread], own.rights[thread], parent[: own.n_seen]
        if not call(own.rate, (*sums, j, own.params, shared, key, order, gains[:n])):
            fault[0], fault[1], fault[2], fault[3], fault[4] = IN_GAIN, j, n, task.node, side
            return
        best_bin = _offer(search, own, task, feature, side, n, best_bin)


@serial
def _sum_sides(
    own: OwnGain, thread: int, bins: In, order: In, first_left: int, is_alone: bool, gains: Out
) -> None:
    """Move the bins in `order` left. Set each candidate's gain to 0, or to -inf if it is too small.

    The bin `first_left`, unless it is -1, starts on the left. An order of -1 moves nothing.
    """
    n_sums, n_seen, min_rows = own.n_lanes, own.n_seen, own.min_rows
    lefts, rights = own.lefts[thread], own.rights[thread]
    total = load_vector(own.parents[thread], 0, n_sums)
    left = total - total
    if first_left >= 0:
        left = load_vector(bins[first_left], 0, n_sums)
    for i in range(len(order)):
        if order[i] >= 0:
            moved = load_vector(bins[unsigned(order[i])], 0, n_sums)
            left = moved if is_alone else left + moved
        right = total - left
        # A count that the gain does not see spills into the next candidate, which replaces it.
        store_vector(lefts, i * n_seen, left)
        store_vector(rights, i * n_seen, right)
        is_allowed = (left[n_sums - 1] >= min_rows) & (right[n_sums - 1] >= min_rows)
        gains[i] = 0.0 if is_allowed else -np.inf


@serial
def _sum_groups(
    own: OwnGain, thread: int, bins: In, order: In, first_left: int, is_alone: bool, gains: Out
) -> None:
    """The same, for any number of sums. The running ones are kept after the last candidate."""
    n_sums, n_seen, total = own.n_sums, own.n_seen, own.parents[thread]
    running = own.lefts[thread, len(bins) * n_sums :]
    for k in range(n_sums):
        running[k] = bins[first_left, k] if first_left >= 0 else 0.0
    for i in range(len(order)):
        left, right = own.lefts[thread, i * n_seen :], own.rights[thread, i * n_seen :]
        moved = bins[order[i]]
        for k in range(n_sums * (order[i] >= 0)):
            running[k] = moved[k] if is_alone else running[k] + moved[k]
        for k in range(n_seen):
            left[k], right[k] = running[k], total[k] - running[k]
        n_left = running[n_sums - 1]
        gains[i] = 0.0 if min(n_left, total[n_sums - 1] - n_left) >= own.min_rows else -np.inf


@inlined
def _output(sums: In, n_stats: int, n_seen: int, node: np.void) -> float:
    """For monotone constraints: the Newton step of the first two statistics, over all groups."""
    grad = hess = 0.0
    for at in range(0, n_seen, n_stats):
        grad, hess = grad + sums[unsigned(at)], hess + sums[unsigned(at + 1)]
    return clip(-grad / hess if hess > 0 else 0.0, node["lower"], node["upper"])


@serial
def _veto_wrong_order(own: OwnGain, thread: int, node: np.void, monotone: int, gains: Out) -> None:
    for i in range(len(gains)):
        left = _output(own.lefts[thread, i * own.n_seen :], own.n_stats, own.n_seen, node)
        right = _output(own.rights[thread, i * own.n_seen :], own.n_stats, own.n_seen, node)
        if monotone * (right - left) < 0:
            gains[i] = -np.inf


@kernel
def bound_outputs(table: NodeTable, wave: In, n_stats: int, n_seen: int) -> None:
    """Give the wave's splits the outputs from which their children get their bounds."""
    for i in wave:
        split, sides = table.splits.records[i], table.splits.sides[i]
        if split["feature"] != NO_SPLIT:
            left = _output(sides[0], n_stats, n_seen, table.nodes[i])
            right = _output(sides[1], n_stats, n_seen, table.nodes[i])
            if table.monotone[split["feature"]] * (right - left) < 0:  # it was forced or chosen
                left = right = (left + right) / 2
            split["outputs"][0], split["outputs"][1] = left, right


@inlined
def _greatest(gains: Out) -> float:
    """Also turns what is not finite into -inf."""
    greatest = -_MAGNITUDE
    for i in range(len(gains)):
        gains[i] = gain = gains[i] if gains[i] < np.inf else -np.inf
        # A maximum of floats does not vectorise; one of integers in the same order does.
        bits = signed(np.float64(gain).view(np.int64))
        greatest = max(greatest, bits ^ (bits >> 63 & _MAGNITUDE))
    return np.int64(greatest ^ (greatest >> 63 & _MAGNITUDE)).view(np.float64)


@serial
def _sort_categories(own: OwnGain, thread: int, j: int, bins: In, keys: Out, order: Out) -> int:
    """List the categories that have sums and a key, by rising key. Returns how many."""
    lefts, listed, n = own.lefts[thread], order[2 * len(bins) :], signed(0)
    for b in range(1, len(bins)):
        has_sums = False
        for k in range(own.n_sums):
            lefts[n * own.n_seen + k] = bins[b, k]
            has_sums |= bins[b, k] != 0
        listed[n] = b
        n += has_sums
    if not call(own.key, (lefts, own.n_seen, own.params, keys[:n])):
        own.faults[thread, 0], own.faults[thread, 1], own.faults[thread, 2] = IN_KEY, j, n
        return 0
    n_kept = 0
    for i in range(n):
        listed[n_kept], keys[n_kept] = listed[i], -keys[i]
        n_kept += keys[n_kept] == keys[n_kept]
    rank_stably(keys, signed(0), n_kept, order[len(bins) :], order)
    for i in range(n_kept):
        order[i] = listed[order[i]]
    return n_kept


@inlined
def _list_moves(feature: np.void, side: int, order: Out) -> int:
    """The bins that a scan moves, unless they are sorted. Returns how many."""
    n_bins, is_categorical = feature["n_bins"], feature["is_categorical"]
    for i in range(n_bins - 1):  # no threshold lies after the last bin, and bin 0 is no category
        order[i] = i + is_categorical
    if feature["missing_bin"] >= 0 and not is_categorical:
        order[feature["missing_bin"]] = -1
    # With NaN on the left, the last threshold would leave nothing on the right.
    return n_bins - 1 - (side and feature["nan_is_last"])


@serial
def _offer(
    search: Search, own: OwnGain, task: Task, feature: np.void, side: int, n_moves: int,
    best_bin: int,
) -> int:  # fmt: skip
    """Improve the task's best split by a rated scan, and return the feature's best bin so far.

    Of equal gains the lowest bin wins, then side 0: missing values right, or the low end.
    """
    gains, order = search.floats[task.thread, :n_moves], search.integers[task.thread]
    split, j = search.best.records[task.best], feature["column"]
    is_categorical, gain = feature["is_categorical"], _greatest(gains)
    if search.goal.kind != BEST:
        for i in range(n_moves):
            state.add_gain(search, task, feature, order[i] if is_categorical else i, side, gains[i])
    elif n_moves and gain > own.min_gain and state.is_better(gain - own.min_gain, gain, j, split):
        for i in range(n_moves):
            b = order[i] if is_categorical else i
            is_first = split["feature"] != j
            if gains[i] == gain and (is_first or (gain, -b) > (split["gain"], -best_bin)):
                best_bin, size = b, b if not is_categorical else i + 1 if own.key != 0 else 1
                default_left = side == 1 and not is_categorical
                state.write_split(split, feature, size, default_left, gain - own.min_gain, gain)
                for c in range(size * is_categorical):
                    search.best.categories[task.best, c] = order[i - c]
    return best_bin
