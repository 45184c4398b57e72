"""A split for each node of a wave: its best, or one that is forced on it, as in an oblivious tree.

A task is a tile of features in one node. Each thread keeps its best split for each node, and at
the end the best of those is chosen. A larger child's histogram is made here, as its parent's less
its sibling's, so that each feature's bins are subtracted and scanned while they are in cache.
"""

import numpy as np
from numba import prange

from gbjit.kernels.binning.stores import count_below
from gbjit.kernels.jit.compiler import In, Thread, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.jit.vectors import load_vector, store_vector
from gbjit.kernels.search import gain as rules
from gbjit.kernels.search import numerical, state
from gbjit.kernels.search.categorical import search_categories
from gbjit.kernels.search.custom import OwnGain, scan_by_own_gain
from gbjit.kernels.search.gain import EPSILON, Parent, SplitParams, Sums
from gbjit.kernels.search.numerical import LANES
from gbjit.kernels.search.state import BEST, Search, Task
from gbjit.kernels.tree.nodes import NO_SPLIT, ZERO_SLOT
from gbjit.kernels.tree.tasks import own_items, share_of


@inlined
def prepare_bins(search: Search, task: Task, feature: np.void) -> bool:
    """Complete a feature's bins, unless the node has no use for it. Returns whether it has."""
    if not search.table.feature_masks[task.node, unsigned(feature["column"])]:
        return False
    slot, n_sums = search.table.nodes[task.node]["sibling_slot"], search.pool.shape[1]
    own = (task.first_bin + feature["first_bin"]) * n_sums
    sibling, pool = (slot * search.n_bins + feature["first_bin"]) * n_sums, search.flat_pool
    size = feature["n_bins"] * n_sums * (slot > ZERO_SLOT)
    for i in range(0, size - 3, 4):  # LLVM's own vector loop takes long to enter
        rest = load_vector(pool, own + i, 4) - load_vector(pool, sibling + i, 4)
        store_vector(pool, own + i, rest)
    for i in range(size & ~3, size):
        pool[unsigned(own + i)] -= pool[unsigned(sibling + i)]
    return True


@serial
def _search_by_newton(search: Search, params: SplitParams, task: Task, wanted: In) -> None:
    best, lanes, n_lanes = search.best.records[task.best], search.lanes[task.thread], 0
    parent = state.parent_of(search, task, search.features[wanted[0]])
    to_beat = rules.score_to_beat(parent, np.bool_(False), params, search.constrained)
    for j in wanted:
        feature = search.features[unsigned(j)]
        if not prepare_bins(search, task, feature):
            continue
        if not search.inherits:
            parent = state.parent_of(search, task, feature)
            to_beat = rules.score_to_beat(parent, np.bool_(False), params, search.constrained)
        if parent.sums.n_rows < 2 * params.min_data_in_leaf:
            continue
        if feature["is_categorical"]:
            search_categories(search, task, feature, parent, None)
            continue
        if feature["n_bins"] == 2 and search.goal.kind == BEST:
            net_gain = numerical.only_score(search, task, feature, parent) - to_beat
            net_gain = rules.favoured(net_gain, feature["monotone"])
            if not net_gain > 0:
                state.drop_feature(search, task, j)
            if not net_gain > 0 or (best["feature"] != NO_SPLIT and net_gain < best["net_gain"]):
                continue
        numerical.fill_lane(lanes[n_lanes], j, parent.sums, to_beat)
        n_lanes += 1
        if n_lanes == LANES:
            numerical.search_thresholds(search, task, lanes[:n_lanes], parent)
            n_lanes = 0
    if n_lanes:
        numerical.search_thresholds(search, task, lanes[:n_lanes], parent)


@serial
def _search_share(
    search: Search, params: SplitParams | None, own_gain: OwnGain | None, wanted: In, cost_ptr: In,
    wave: In, thread: Thread,
) -> None:  # fmt: skip
    # A table's gains must be added in the wave's order, so one thread takes a tile in all nodes.
    n_items = 1 if search.goal.kind == state.TABLE else len(wave)
    share = share_of(cost_ptr[-1] * n_items, thread)
    first, n_before = _cut(cost_ptr, share.start, n_items)
    last, n_own = _cut(cost_ptr, share.stop, n_items)
    for k, i in enumerate(wave):
        first_bin = search.table.nodes[i]["slot"] * search.n_bins
        task = Task(i, first_bin, thread.number * len(wave) + k, thread.number)
        search.best.records[task.best]["feature"] = NO_SPLIT
        start, stop = first + (k % n_items < n_before), last + (k % n_items < n_own)
        own = wanted[start * LANES : stop * LANES]
        if not len(own):
            continue
        if params is not None:
            _search_by_newton(search, params, task, own)
        if own_gain is not None:
            for j in own:
                if prepare_bins(search, task, search.features[j]):
                    scan_by_own_gain(search, own_gain, task, search.features[j])


@serial
def _cut(cost_ptr: In, cost: int, n_nodes: int) -> tuple[int, int]:
    """The tile in which so much cost ends, and the nodes that it covers there."""
    tile = count_below(cost_ptr[1:-1], cost // n_nodes + 1)
    before, tile_cost = cost_ptr[tile] * n_nodes, cost_ptr[tile + 1] - cost_ptr[tile]
    return tile, own_items(range(cost, cost), before, tile_cost, n_nodes)[0]


@serial
def _keep_best(search: Search, i: int, offers: range, n_known: int) -> None:
    """The scans have written the first `n_known` sums of each side."""
    split = search.table.splits.records[i]
    split["feature"] = NO_SPLIT
    for at in offers:
        offer = search.best.records[at]
        j = signed(offer["feature"])
        if j != NO_SPLIT and state.is_better(offer["net_gain"], offer["gain"], j, split):
            state.copy_split(search.best, at, search.table.splits, i, n_known)
    if split["feature"] != NO_SPLIT and n_known < search.pool.shape[1]:
        state.sum_sides(search, i, search.features[split["feature"]], n_known, search.integers[0])


@kernel
def find_splits(
    search: Search, own_gain: OwnGain | None, wanted: In, cost_ptr: In, wave: In, n_threads: int
) -> None:
    """Search the wave, by `search.params` or else by a user's gain.

    A tile is LANES of the `wanted` features, and cost_ptr[t] is the cost of one node's before t.
    """
    for number in prange(n_threads):
        thread = Thread(signed(number), n_threads)
        _search_share(search, search.params, own_gain, wanted, cost_ptr, wave, thread)
    for k, i in enumerate(wave):
        search.table.nodes[i]["sibling_slot"] = ZERO_SLOT
        if search.goal.kind == BEST:
            offers = range(k, n_threads * len(wave), len(wave))
            _keep_best(search, i, offers, signed(2 if own_gain is None else 0))


@inlined
def _forced_output(sums: In, parent: Parent, params: SplitParams, root_hess: float) -> float:
    # The sums of an empty side are rounding errors, whose ratio could be anything.
    noise = max(1e-9 * parent.sums.hess, 1e-13 * abs(root_hess), EPSILON)
    if sums[1] <= noise or sums[1] < params.min_sum_hessian_in_leaf:
        return rules.clip(0.0, parent.lower, parent.upper)
    n_rows = max(0.0, sums[1] * parent.sums.n_rows / parent.sums.hess)
    return rules.child_output(Sums(sums[0], sums[1], n_rows), params.lambda_l2, parent, params)


@kernel
def complete_splits(search: Search, params: SplitParams | None, wave: In) -> None:
    """Work out the sums and outputs of splits that were forced on the nodes, allowed or not."""
    table = search.table
    for i in wave:
        node, split, sides = table.nodes[i], table.splits.records[i], table.splits.sides[i]
        feature = search.features[split["feature"]]
        state.sum_sides(search, i, feature, signed(0), search.integers[0])
        if params is not None:
            sums = Sums(np.nan, sides[0, 1] + sides[1, 1] + 2 * EPSILON, node["n_rows"])
            parent = Parent(sums, node["output"], node["lower"], node["upper"])
            left = _forced_output(sides[0], parent, params, table.sums[0, 1])
            right = _forced_output(sides[1], parent, params, table.sums[0, 1])
            if feature["monotone"] * (right - left) < 0:
                left = right = rules.clip(node["output"], node["lower"], node["upper"])
            split["outputs"][0], split["outputs"][1] = left, right
