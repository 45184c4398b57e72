"""LightGBM's ConstructHistograms and FixHistogram.

Threads share out features, never rows, so each bin is summed in row order on any thread count,
and nothing is merged. A thread takes the rows a chunk at a time. It packs each row's statistics
into a vector, then sweeps the chunk once for each group of neighbouring features, adding the
vector to one bin of each with a single instruction.

Histograms are flat here: bin b is hist[b * width : (b + 1) * width].
"""

import numpy as np
from numba import prange

from gbjit.kernels.compiler import Columns, Const, In, Out, kernel, serial, unsigned
from gbjit.kernels.intrinsics import Vector, load_vector, prefetch, store_vector

# Rows between a prefetch and its use: enough work to cover a miss to main memory.
AHEAD = 24

# The columns of a `features` table, which has a line for each feature to work on.
FIRST_BIN, N_BINS, MOST_FREQUENT, FIRST_CELL = range(4)


@serial
def _pack(stats: Columns, rows: In | None, start: int, width: Const, packed: Out) -> None:
    """Lay out each row's statistics, then ones up to `width`, which count rows."""
    for i in range(len(packed) // width):
        row = unsigned(start + i if rows is None else rows[unsigned(start + i)])
        for k in range(len(stats)):
            packed[unsigned(i * width + k)] = stats[k][row]
        for k in range(len(stats), width):
            packed[unsigned(i * width + k)] = 1


@serial
def _sweep(
    cells: In,
    stride: int,
    tiled: Const,
    n_lanes: Const,
    lane_bins: Const,
    mask: int,
    rows: In | None,
    start: int,
    packed: In,
    width: Const,
    total: Vector,
    scratch: Out,
) -> Vector:
    """The hot loop: add each row to `total`, and to its bin in each lane set in `mask`."""
    row_step, lane_step = (stride, 1) if tiled else (1, stride)
    for i in range(len(packed) // width):
        row = start + i
        if rows is not None:
            if tiled:
                prefetch(cells, np.int64(rows[unsigned(min(row + AHEAD, len(rows) - 1))]) * stride)
            row = np.int64(rows[unsigned(row)])
        values = load_vector(packed, i * width, width)
        total = total + values
        for lane in range(n_lanes):
            if mask & (1 << lane):  # always predicted, and cheaper than a variant for each mask
                cell = np.int64(cells[unsigned(row * row_step + lane * lane_step)])
                at = (lane * lane_bins + cell) * width
                store_vector(scratch, at, load_vector(scratch, at, width) + values)
    return total


@serial
def _copy_bins(source: In, start: int, n_bins: int, width: Const, target: Out, at: int) -> None:
    for b in range(n_bins):
        store_vector(target, (at + b) * width, load_vector(source, (start + b) * width, width))


@serial
def _fix(features: In, total: In, width: Const, hist: Out) -> None:
    for f in range(len(features)):
        first, derived = features[f, FIRST_BIN], features[f, MOST_FREQUENT]
        rest = load_vector(total, 0, width)
        for b in range(features[f, N_BINS]):
            if b != derived:
                rest = rest - load_vector(hist, (first + b) * width, width)
        store_vector(hist, (first + derived) * width, rest)


@serial
def _build_block(
    cells: In,
    stride: int,
    tiled: Const,
    n_lanes: Const,
    lane_bins: Const,
    features: In,
    stats: Columns,
    rows: In | None,
    n_rows: int,
    width: Const,
    given_total: In,
    total: Out,
    buffer: Out,
    scratch: Out,
    hist: Out,
) -> None:
    lane_step, chunk = 1 if tiled else stride, len(buffer) // width
    for f in range(len(features)):
        hist[features[f, FIRST_BIN] * width :][: features[f, N_BINS] * width] = 0
    total[:] = 0
    for start in range(0, n_rows, chunk):
        packed = buffer[: (n_rows - start) * width]
        _pack(stats, rows, start, width, packed)
        before = load_vector(total, 0, width)
        first = 0
        while first < len(features):
            # A sweep works in the scratch, where each lane lies at an offset known when compiling.
            origin, stop, mask = features[first, FIRST_CELL], first, 0
            while (
                stop < len(features) and features[stop, FIRST_CELL] < origin + n_lanes * lane_step
            ):
                first_bin, n_bins, _, first_cell = features[stop]
                lane = (first_cell - origin) // lane_step
                _copy_bins(hist, first_bin, n_bins, width, scratch, lane * lane_bins)
                mask |= 1 << lane
                stop += 1
            after = _sweep(
                cells[origin:], stride, tiled, n_lanes, lane_bins, mask,
                rows, start, packed, width, before, scratch,
            )  # fmt: skip
            store_vector(total, 0, after)
            for f in range(first, stop):
                first_bin, n_bins, _, first_cell = features[f]
                lane = (first_cell - origin) // lane_step
                _copy_bins(scratch, lane * lane_bins, n_bins, width, hist, first_bin)
            first = stop
    if len(given_total):
        _fix(features, given_total, width, hist)
    else:
        _fix(features, total, width, hist)


@kernel
def build_histograms(
    cells: In,
    stride: int,
    tiled: Const,
    n_lanes: Const,
    lane_bins: Const,
    features: In,
    blocks: In,
    stats: Columns,
    rows: In | None,
    n_rows: int,
    width: Const,
    given_total: In,
    totals: Out,
    buffers: Out,
    scratch: Out,
    hist: Out,
) -> None:
    """Write the bins of `features`, summed over `rows`, or over the first `n_rows` if None.

    If `tiled`, rows are `stride` cells apart and features are adjacent; otherwise it is the other
    way round. One sweep serves up to `n_lanes` adjacent features of at most `lane_bins` bins.
    Most frequent bins are derived from `given_total`, or if that is empty, from the rows' sums.

    Block b owns its features' bins, `totals[b]`, which gets those sums, `buffers[b]`, which holds
    a chunk of packed rows, and `scratch[b]`. Rows and cells are trusted.
    """
    for b in prange(len(blocks) - 1):
        _build_block(
            cells, stride, tiled, n_lanes, lane_bins, features[blocks[b] : blocks[b + 1]],
            stats, rows, n_rows, width, given_total, totals[b], buffers[b], scratch[b], hist,
        )  # fmt: skip


@kernel
def fix_histograms(features: In, blocks: In, total: In, width: Const, hist: Out) -> None:
    """Set each most frequent bin to `total` minus the feature's other bins, in ascending order."""
    for b in prange(len(blocks) - 1):
        _fix(features[blocks[b] : blocks[b + 1]], total, width, hist)
