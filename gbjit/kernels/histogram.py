"""LightGBM's ConstructHistograms and FixHistogram.

Building takes two steps for each chunk of rows. `pack_stats` gathers the rows' statistics into
one vector per row. `add_rows` then sweeps the chunk once for each group of neighbouring
features, adding a row's vector to one bin of each with a single instruction.

Threads share out features, never rows, so each bin is summed in row order on any thread count.
"""

import numpy as np
from numba import prange

from gbjit.kernels.compiler import Columns, Const, In, Out, kernel, serial, unsigned
from gbjit.kernels.intrinsics import Vector, load_vector, prefetch, store_vector

# Rows between a prefetch and its use: enough work to cover a miss to main memory.
AHEAD = 24


@serial
def _pack_block(
    stats: Columns, rows: In | None, start: int, stop: int, width: Const, packed: Out
) -> None:
    for i in range(start, stop):
        row = i if rows is None else rows[unsigned(i)]
        for k in range(len(stats)):
            packed[unsigned(i * width + k)] = stats[k][unsigned(row)]
        for k in range(len(stats), width):
            packed[unsigned(i * width + k)] = 1


@kernel
def pack_stats(stats: Columns, rows: In | None, blocks: In, width: Const, packed: Out) -> None:
    """Gather `width` values for each of `rows`: its statistics, then ones, which count rows."""
    for b in prange(len(blocks) - 1):
        _pack_block(stats, rows, blocks[b], blocks[b + 1], width, packed)


@serial
def _sweep(
    cells: In,
    stride: int,
    tiled: Const,
    n_lanes: Const,
    lane_bins: Const,
    mask: int,
    rows: In | None,
    packed: In,
    width: Const,
    total: Vector,
    scratch: Out,
) -> Vector:
    """The hot loop: add each row to `total`, and to its bin in each lane set in `mask`."""
    row_step, lane_step = (stride, 1) if tiled else (1, stride)
    n_rows = len(packed) // width
    for i in range(n_rows):
        if rows is None:
            row = i
        else:
            row = np.int64(rows[unsigned(i)])
            if tiled:
                prefetch(cells, np.int64(rows[unsigned(min(i + AHEAD, n_rows - 1))]) * row_step)
        values = load_vector(packed, i * width, width)
        total = total + values
        for lane in range(n_lanes):
            if mask & (1 << lane):
                cell = np.int64(cells[unsigned(row * row_step + lane * lane_step)])
                at = (lane * lane_bins + cell) * width
                store_vector(scratch, at, load_vector(scratch, at, width) + values)
    return total


@serial
def _copy_bins(source: In, start: int, n_bins: int, width: Const, target: Out, at: int) -> None:
    for b in range(n_bins):
        store_vector(target, (at + b) * width, load_vector(source, (start + b) * width, width))


@serial
def _add_to_features(
    cells: In,
    stride: int,
    tiled: Const,
    n_lanes: Const,
    lane_bins: Const,
    features: In,
    rows: In | None,
    packed: In,
    width: Const,
    total: Out,
    scratch: Out,
    hist: Out,
) -> None:
    lane_step = 1 if tiled else stride
    before = load_vector(total, 0, width)
    first = 0
    while first < len(features):
        origin, stop, mask = features[first, 0], first, 0
        # In the scratch, each lane's bins lie at an offset known at compile time.
        while stop < len(features) and features[stop, 0] - origin < n_lanes * lane_step:
            lane = (features[stop, 0] - origin) // lane_step
            _copy_bins(hist, features[stop, 1], features[stop, 2], width, scratch, lane * lane_bins)
            mask |= 1 << lane
            stop += 1
        after = _sweep(
            cells[origin:], stride, tiled, n_lanes, lane_bins, mask,
            rows, packed, width, before, scratch,
        )  # fmt: skip
        store_vector(total, 0, after)
        for f in range(first, stop):
            lane = (features[f, 0] - origin) // lane_step
            _copy_bins(scratch, lane * lane_bins, features[f, 2], width, hist, features[f, 1])
        first = stop


@kernel
def add_rows(
    cells: In,
    stride: int,
    tiled: Const,
    n_lanes: Const,
    lane_bins: Const,
    features: In,
    blocks: In,
    rows: In | None,
    packed: In,
    width: Const,
    totals: Out,
    scratch: Out,
    hist: Out,
) -> None:
    """Add packed rows to the flat (total_bins, width) histogram; None means rows 0, 1, 2...

    Each line of `features` holds the place of a feature's first cell, its first bin in `hist`
    and its number of bins. In tiles, rows are `stride` cells apart and features are adjacent;
    in columns it is the other way round. One sweep serves up to `n_lanes` adjacent features.

    Block b owns its features' bins, `scratch[b]` (n_lanes * lane_bins * width) and
    `totals[b]`, to which it adds every row. Rows and cells are trusted.
    """
    for b in prange(len(blocks) - 1):
        _add_to_features(
            cells, stride, tiled, n_lanes, lane_bins, features[blocks[b] : blocks[b + 1]],
            rows, packed, width, totals[b], scratch[b], hist,
        )  # fmt: skip


@serial
def _fix_features(features: In, total: In, width: Const, hist: Out) -> None:
    for f in range(len(features)):
        first, n_bins, most_frequent = features[f, 0], features[f, 1], features[f, 2]
        rest = load_vector(total, 0, width)
        for b in range(n_bins):
            if b != most_frequent:
                rest = rest - load_vector(hist, (first + b) * width, width)
        store_vector(hist, (first + most_frequent) * width, rest)


@kernel
def fix_bins(features: In, blocks: In, total: In, width: Const, hist: Out) -> None:
    """FixHistogram: set each most frequent bin to the total minus the other bins, ascending.

    Each line of `features` holds a first bin in `hist`, a number of bins and the most frequent.
    """
    for b in prange(len(blocks) - 1):
        _fix_features(features[blocks[b] : blocks[b + 1]], total, width, hist)
