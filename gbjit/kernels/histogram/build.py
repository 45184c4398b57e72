"""The histograms of a wave of nodes, for the features of one store.

A task is one tile of one node. It takes the node's rows in order, so each bin has the same bits on
any number of threads, and nothing is merged. Its sums are made in the thread's scratch, where each
lane lies at an offset known when compiling, and then written to the node's slot.
"""

from typing import NamedTuple

import numpy as np
from numba import prange

from gbjit.kernels.histogram.accumulate import (
    FEW_LANES,
    TILE_LANES,
    accumulate_entries,
    accumulate_lanes,
    accumulate_tile,
)
from gbjit.kernels.histogram.fix import Bins, write_fixed
from gbjit.kernels.histogram.layout import BY_TILE, WHOLE_TILE, Plan, StoredBins, choose_layout
from gbjit.kernels.jit.compiler import Const, In, Out, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.jit.vectors import Vector, load_vector, store_vector
from gbjit.kernels.tree.nodes import Rows
from gbjit.kernels.tree.tasks import own_items, rows_in, share_of


class Pass(NamedTuple):
    """The statistics that one call sums: `n_sums` of them, from number `first` on."""

    first: int
    n_sums: Const
    width: Const  # the power of two that holds them
    units: In  # each sum is multiplied by its unit, which is 1 unless it is quantized
    scratch: Out  # for each thread: its total, then from SUMS_START on, its sums
    found_totals: Out  # (len(wave), K): the sums over each node's rows


SUMS_START = 16  # keeps the sums on a cache line


class Task(NamedTuple):
    """Some neighbouring groups of a plan, and a node's span of the rows."""

    first_group: int
    stop_group: int
    start: int
    stop: int
    layout: int


@serial
def _accumulate(
    store: StoredBins, row_ptr: In | None, plan: Plan, task: Task, rows: Rows,
    ordered: In, width: Const, sums: Out,
) -> Vector:  # fmt: skip
    first, start = task.first_group, task.start
    numbers = rows.numbers[start : task.stop]
    if row_ptr is not None:
        own_ptr = row_ptr[plan.column_starts[first] :]
        if rows.are_all:
            return accumulate_entries(store.columns, own_ptr, None, start, ordered, width, sums)
        return accumulate_entries(store.columns, own_ptr, numbers, start, ordered, width, sums)
    else:  # spelt out, so that Numba compiles only one of the two
        nibbles, lane_bins = store.nibbles, store.lane_bins
        if task.layout == WHOLE_TILE:
            tile = store.tiles[plan.tile_starts[first] - plan.groups[first]["lane"] :]
            n_lanes = plan.groups[task.stop_group - 1]["lane"] + 1
            return accumulate_tile(tile, n_lanes, nibbles, lane_bins, numbers, ordered, width, sums)
        n_lanes = task.stop_group - first
        stored, starts, step = store.columns, plan.column_starts[first:], signed(1)
        if task.layout == BY_TILE:
            stored, starts, step = store.tiles, plan.tile_starts[first:], store.tile_width
        if rows.are_all:
            return accumulate_lanes(
                stored, starts, step, n_lanes, nibbles, lane_bins, None, start, ordered, width, sums
            )
        return accumulate_lanes(
            stored, starts, step, n_lanes, nibbles, lane_bins, numbers, start, ordered, width, sums
        )


@serial
def _run_task(
    store: StoredBins, plan: Plan, task: Task, rows: Rows, ordered: In, stats: Pass,
    given_total: In, scratch: Out, hist: Out,
) -> None:  # fmt: skip
    """Clear the groups' sums, add the rows to them, and write their features' bins."""
    width, n_sums, step = stats.width, stats.n_sums, stats.found_totals.shape[1]
    groups, sums = plan.groups[task.first_group : task.stop_group], scratch[SUMS_START:]
    for g, group in enumerate(groups):
        own = sums[_lane_start(store, plan, task, task.first_group + g) * width :]
        for i in range(group["n_bins"] * width):
            own[i] = 0
    found = _accumulate(store, store.row_ptr, plan, task, rows, ordered, width, sums)
    store_vector(scratch, 0, found)
    total = load_vector(scratch, 0, n_sums)
    if len(given_total):
        total = load_vector(given_total, stats.first, n_sums)
    units = load_vector(stats.units, stats.first, n_sums)
    features = plan.features[groups[0]["first_feature"] : groups[-1]["stop_feature"]]
    for f in range(0, len(features), 2):
        a = _bins_of(store, plan, task, stats, features[f])
        b = _bins_of(store, plan, task, stats, features[min(f + 1, len(features) - 1)])
        write_fixed(sums, a, b, total, units, width, n_sums, hist, step)


@inlined
def _lane_start(store: StoredBins, plan: Plan, task: Task, group: int) -> int:
    """The first bin of a group in the task's sums."""
    if task.layout == WHOLE_TILE:
        return plan.groups[unsigned(group)]["lane"] * store.lane_bins
    return (group - task.first_group) * store.lane_bins


@inlined
def _bins_of(store: StoredBins, plan: Plan, task: Task, stats: Pass, feature: np.void) -> Bins:
    source = _lane_start(store, plan, task, feature["group"]) + feature["offset"]
    target = feature["first_bin"] * stats.found_totals.shape[1] + stats.first
    return Bins(
        source * stats.width, target, signed(feature["n_bins"]), signed(feature["most_freq_bin"])
    )


@serial
def _build_share(
    store: StoredBins, plan: Plan, nodes: In, wave: In, rows: Rows, ordered: In, stats: Pass,
    totals: In, pool: Out, thread: int, n_threads: int,
) -> None:  # fmt: skip
    group_cost = rows_in(nodes, wave) * plan.row_cost + len(wave) * plan.fixed_cost
    share = share_of(group_cost * len(plan.groups), thread, n_threads)
    scratch = stats.scratch[thread]
    tile_ptr = plan.whole_ptr if rows.are_all else plan.tile_ptr
    done = signed(0)
    for tile in range(len(tile_ptr) - 1):
        n_groups = tile_ptr[tile + 1] - tile_ptr[tile]
        rows_before = 0
        for k, i in enumerate(wave):
            node = nodes[i]
            n_rows = node["stop"] - node["start"]
            own = ordered[rows_before * stats.width : (rows_before + n_rows) * stats.width]
            rows_before += n_rows
            cost = n_rows * plan.row_cost + plan.fixed_cost
            first, stop = own_items(share, done, cost, n_groups)
            done += cost * n_groups
            if first == stop:
                continue
            first, stop = tile_ptr[tile] + first, tile_ptr[tile] + stop
            layout = choose_layout(store, plan.groups[first:stop], rows, n_rows)
            n_lanes = TILE_LANES if layout == WHOLE_TILE else FEW_LANES
            hist = pool[node["slot"]]
            for group in range(first, stop, n_lanes):
                task = Task(group, min(group + n_lanes, stop), node["start"], node["stop"], layout)
                _run_task(store, plan, task, rows, own, stats, totals[i], scratch, hist)
            if first == 0:  # every task finds the same total, so one will do
                found = load_vector(scratch, 0, stats.n_sums)
                store_vector(stats.found_totals[k], stats.first, found)


@kernel
def build_histograms(
    store: StoredBins, plan: Plan, nodes: In, wave: In, rows: Rows, ordered: In, stats: Pass,
    totals: In, pool: Out, n_threads: int,
) -> None:  # fmt: skip
    """Write the planned features' bins to each node's slot of `pool`, where it is flat.

    Most frequent bins are derived from totals[node], or if `totals` has no columns, from the rows.
    """
    for thread in prange(n_threads):
        _build_share(
            store, plan, nodes, wave, rows, ordered, stats, totals, pool, signed(thread), n_threads
        )
