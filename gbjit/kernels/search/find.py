"""The best split of each node of a wave.

A task is a tile of features in one node. Each thread keeps its best split for each node, and at
the end the best of those is chosen. A larger child's histogram is made here, as its parent's less
its sibling's, so that each feature's bins are subtracted and scanned while they are in cache.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.jit.vectors import load_vector, store_vector
from gbjit.kernels.search.categorical import search_categories
from gbjit.kernels.search.custom import NO_FAULT, OwnGain, scan_by_own_gain
from gbjit.kernels.search.gain import score_to_beat
from gbjit.kernels.search.numerical import BATCH, only_gain, search_thresholds
from gbjit.kernels.search.state import (
    LANES,
    Newton,
    Search,
    Task,
    drop_feature,
    is_better,
    parent_of,
    sum_sides,
)
from gbjit.kernels.tree.nodes import NO_SPLIT, ZERO_SLOT, copy_split
from gbjit.kernels.tree.tasks import own_items, share_of


class Tiles(NamedTuple):
    features: In  # the wanted FEATUREs; those that scan alike are neighbours
    ptr: In  # tile t has features[ptr[t] : ptr[t + 1]]
    cost_ptr: In  # the cost of one node's tiles before t


@inlined
def _subtract(search: Search, node: np.void, feature: np.void) -> None:
    n_sums, flat = search.pool.shape[1], search.flat_pool
    own = (node["slot"] * search.n_bins + feature["first_bin"]) * n_sums
    sibling = (node["sibling_slot"] * search.n_bins + feature["first_bin"]) * n_sums
    if feature["n_bins"] * n_sums == 4:  # a one-hot feature, which a loop would take long to enter
        store_vector(flat, own, load_vector(flat, own, 4) - load_vector(flat, sibling, 4))
        return
    for i in range(feature["n_bins"] * n_sums):
        flat[unsigned(own + i)] -= flat[unsigned(sibling + i)]


@serial
def _search_by_newton(search: Search, newton: Newton, task: Task, features: In) -> None:
    node, feature_mask = search.table.nodes[task.node], search.table.feature_masks[task.node]
    best, params = search.best.records[task.best], newton.params
    parent = parent_of(search, newton, task, features[0])
    to_beat = score_to_beat(parent, np.bool_(False), params, newton.constrained)
    may_screen = search.inherits and not len(search.gains.values)
    n_lanes = signed(0)
    for f, feature in enumerate(features):
        if not feature_mask[unsigned(feature["column"])]:
            continue
        if node["sibling_slot"] > ZERO_SLOT:
            _subtract(search, node, feature)
        if not search.inherits:
            parent = parent_of(search, newton, task, feature)
        if parent.sums.n_rows < 2 * params.min_data_in_leaf:
            continue
        if feature["is_categorical"]:
            search_categories(search, newton, task, feature)
            continue
        if may_screen and feature["n_bins"] == 2:
            net_gain = only_gain(search, newton, task, feature, parent, to_beat)
            if not net_gain > 0:
                drop_feature(search, newton, task, feature)
            if not net_gain > 0 or (best["feature"] != NO_SPLIT and net_gain < best["net_gain"]):
                continue
        search.integers[task.thread, BATCH + n_lanes] = f
        n_lanes += 1
        if n_lanes == LANES:
            search_thresholds(search, newton, task, features, n_lanes)
            n_lanes = signed(0)
    if n_lanes:
        search_thresholds(search, newton, task, features, n_lanes)


@serial
def _search_by_own_gain(search: Search, own_gain: OwnGain, task: Task, features: In) -> bool:
    """Returns False if the user's code raised."""
    node, feature_mask = search.table.nodes[task.node], search.table.feature_masks[task.node]
    is_too_small = search.inherits and node["n_rows"] < 2 * own_gain.min_rows
    for feature in features:
        if not feature_mask[unsigned(feature["column"])]:
            continue
        if node["sibling_slot"] > ZERO_SLOT:
            _subtract(search, node, feature)
        if not is_too_small and not scan_by_own_gain(search, own_gain, task, feature):
            return False
    return True


@serial
def _search_share(
    search: Search, newton: Newton | None, own_gain: OwnGain | None, tiles: Tiles, wave: In,
    thread: int, n_threads: int,
) -> None:  # fmt: skip
    for k in range(len(wave)):
        search.best.records[thread * len(wave) + k]["feature"] = NO_SPLIT
    if own_gain is not None:
        own_gain.faults[thread]["feature"] = NO_FAULT
    # Gains that are summed over the wave must be added in its order, so by one thread.
    n_items = 1 if len(search.gains.values) == 1 else len(wave)
    share = share_of(tiles.cost_ptr[-1] * n_items, thread, n_threads)
    for t in range(len(tiles.ptr) - 1):
        cost = tiles.cost_ptr[t + 1] - tiles.cost_ptr[t]
        first, stop = own_items(share, tiles.cost_ptr[t] * n_items, cost, n_items)
        for k in range(first * len(wave) // n_items, stop * len(wave) // n_items):
            first_bin = search.table.nodes[wave[k]]["slot"] * search.n_bins
            task = Task(wave[k], first_bin, k, thread * len(wave) + k, thread)
            features = tiles.features[tiles.ptr[t] : tiles.ptr[t + 1]]
            if newton is not None:
                _search_by_newton(search, newton, task, features)
            if own_gain is not None:  # noqa: SIM102 (Numba prunes only a plain test of None)
                if not _search_by_own_gain(search, own_gain, task, features):
                    return


@serial
def _keep_best(search: Search, features: In, wave: In, n_known: int, n_threads: int) -> None:
    """The scans have written the first `n_known` sums of each side."""
    splits, offers = search.table.splits, search.best.records
    for k, i in enumerate(wave):
        search.table.nodes[i]["sibling_slot"] = ZERO_SLOT
        best = k
        for other in range(k + len(wave), n_threads * len(wave), len(wave)):
            offer = offers[other]
            if offer["feature"] != NO_SPLIT and is_better(
                offer["net_gain"], offer["gain"], offer["feature"], offers[best]
            ):
                best = other
        splits.records[i]["feature"] = NO_SPLIT
        if offers[best]["feature"] != NO_SPLIT:
            feature = features[offers[best]["feature"]]
            offers[best]["is_categorical"] = feature["is_categorical"]
            copy_split(search.best, best, splits, i)
            if n_known < search.pool.shape[1]:
                sum_sides(search, i, feature, n_known, search.integers[0])


@kernel
def find_splits(
    search: Search, newton: Newton | None, own_gain: OwnGain | None, tiles: Tiles, features: In,
    wave: In, n_threads: int,
) -> None:  # fmt: skip
    """Give each node its best split by one of the two gains, or else only add up `search.gains`.

    `features` has every FEATURE, by its number. As in LightGBM, the built-in gain takes a feature
    that has no split in a node out of that node's mask, and so out of its descendants'.
    """
    for thread in prange(n_threads):
        _search_share(search, newton, own_gain, tiles, wave, signed(thread), n_threads)
    _keep_best(search, features, wave, signed(0 if newton is None else 2), n_threads)
