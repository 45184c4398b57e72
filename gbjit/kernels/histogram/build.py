"""The histograms of a wave of nodes, for the features of one store.

A task is one tile of one node. It takes the node's rows in order, so each bin has the same bits on
any number of threads, and nothing is merged. Its sums are made in the thread's scratch, where each
lane lies at an offset known when compiling, and then written to the node's slot.
"""

import numpy as np

from gbjit.kernels.histogram import accumulate
from gbjit.kernels.histogram.accumulate import FEW_LANES, TILE_LANES, Node
from gbjit.kernels.histogram.fix import Bins, write_fixed
from gbjit.kernels.histogram.layout import BY_TILE, WHOLE_TILE, Plan, StoredBins, choose_layout
from gbjit.kernels.jit.compiler import Const, In, Out, Thread, inlined, parallel, serial, signed
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.jit.vectors import Vector, as_lanes, load_vector, store_vector, widen
from gbjit.kernels.tree.tasks import count_blocks, own_items, share_of


class Pass(Struct):
    """The statistics that one call sums: `n_sums` of them, from number `first` on."""

    first: int
    n_sums: Const
    width: Const  # the power of two that holds them
    units: In  # each sum is multiplied by its unit, which is 1 unless it is quantized
    scratch: Out  # each thread's sums


@inlined
def _first_bin(store: StoredBins, plan: Plan, layout: int, first: int, g: int) -> int:
    """Of group g, in the sums of a pass that begins with the group `first`."""
    return store.lane_bins * (plan.groups[g]["lane"] if layout == WHOLE_TILE else g - first)


@serial
def _accumulate(
    store: StoredBins, row_ptr: In | None, groups: In, layout: int, node: Node, width: Const,
    sums: Out,
) -> Vector:  # fmt: skip
    if row_ptr is not None:
        own_ptr = row_ptr[groups[0]["column_start"] :]
        return accumulate.accumulate_entries(store.columns, own_ptr, node, width, sums)
    else:  # spelt out, so that Numba compiles only one of the two
        nibbles, lane_bins = store.nibbles, store.lane_bins
        if layout == WHOLE_TILE:
            tile = store.tiles[groups[0]["tile_start"] - groups[0]["lane"] :]
            n_lanes = groups[-1]["lane"] + 1
            return accumulate.accumulate_tile(tile, n_lanes, nibbles, lane_bins, node, width, sums)
        stored, starts, step = store.columns, groups["column_start"], signed(1)
        if layout == BY_TILE:
            stored, starts, step = store.tiles, groups["tile_start"], store.tile_width
        lanes = as_lanes(starts, FEW_LANES)
        return accumulate.accumulate_lanes(
            stored, lanes, step, len(groups), nibbles, lane_bins, node, width, sums
        )


@inlined
def _bins_of(feature: np.void, group_start: int, stats: Pass) -> Bins:
    source, step = (group_start + feature["offset"]) * stats.width, len(stats.units)
    n_bins, most_freq_bin = signed(feature["n_bins"]), signed(feature["most_freq_bin"])
    target = feature["first_bin"] * step + stats.first
    return Bins(source, signed(stats.width), target, step, n_bins, most_freq_bin)


@serial
def _run_pass(
    store: StoredBins, plan: Plan, groups: range, layout: int, node: Node, stats: Pass,
    has_total: bool, total_sums: Out, sums: Out, hist: Out,
) -> None:  # fmt: skip
    """Clear the groups' sums, add the rows to them, and write their features' bins."""
    first, width = groups.start, stats.width
    for g in groups:
        own = sums[_first_bin(store, plan, layout, first, g) * width :]
        for i in range(plan.groups[g]["n_bins"] * width):
            own[i] = 0
    records = plan.groups[first : groups.stop]
    found = _accumulate(store, store.row_ptr, records, layout, node, width, sums)
    store_vector(sums, len(sums) - width, found)  # to take it back without its padding
    total = widen(load_vector(sums, len(sums) - width, stats.n_sums), hist)
    units = load_vector(stats.units, stats.first, stats.n_sums)
    if has_total:
        total = load_vector(total_sums, stats.first, stats.n_sums)
    elif first == 0:  # every pass finds the same total, so one will do
        store_vector(total_sums, stats.first, total * units)
    features = plan.features[plan.feature_ptr[first] : plan.feature_ptr[groups.stop]]
    for f in range(0, len(features), 2):
        a, b = features[f], features[min(f + 1, len(features) - 1)]
        bins_a = _bins_of(a, _first_bin(store, plan, layout, first, a["group"]), stats)
        bins_b = _bins_of(b, _first_bin(store, plan, layout, first, b["group"]), stats)
        write_fixed(sums, bins_a, bins_b, total, units, hist)


@parallel
def build_histograms(
    store: StoredBins, plan: Plan, nodes: In, wave: In, rows: In, ordered: In, stats: Pass,
    has_totals: bool, totals: Out, pool: Out, thread: Thread,
) -> None:  # fmt: skip
    """Write the planned features' bins to each node's slot of `pool`, where it is flat.

    Most frequent bins come from totals[node]. Unless it `has_totals`, the rows' sums go there.
    """
    group_cost = count_blocks(nodes, wave, signed(1)) * plan.row_cost + len(wave) * plan.fixed_cost
    share, done = share_of(group_cost * len(plan.groups), thread), signed(0)
    n_tiles = len(plan.tile_ptr) - 1
    tile_step = 1 if len(rows) else n_tiles  # all rows are read by column, across the tiles
    for tile in range(0, n_tiles, tile_step):
        base, n_groups = plan.tile_ptr[tile], plan.tile_ptr[tile + tile_step] - plan.tile_ptr[tile]
        rows_before = 0
        for i in wave:
            n_rows = nodes[i]["stop"] - nodes[i]["start"]
            node = Node(rows, nodes[i]["start"], n_rows, ordered[rows_before * stats.width :])
            cost = n_rows * plan.row_cost + plan.fixed_cost
            first, stop = own_items(share, done, cost, n_groups)
            rows_before += n_rows
            done += cost * n_groups
            if first == stop:
                continue
            layout = choose_layout(store, plan.groups[base + first : base + stop], node)
            n_lanes = TILE_LANES if layout == WHOLE_TILE else FEW_LANES if store.lane_bins else 1
            sums, hist = stats.scratch[thread.number], pool[nodes[i]["slot"]]
            for g in range(base + first, base + stop, n_lanes):
                own = range(g, min(g + n_lanes, base + stop))
                _run_pass(store, plan, own, layout, node, stats, has_totals, totals[i], sums, hist)
