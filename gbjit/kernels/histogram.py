"""LightGBM's ConstructHistograms and FixHistogram.

Threads share out features, never rows, so each bin is summed in row order on any thread count,
and nothing is merged. Each row's statistics are first packed into a vector. A thread then sweeps
the rows once for each group of neighbouring features, adding the vector to one bin of each with
a single instruction.

Packing scattered rows misses the cache, so the threads do it together, once. All rows are cheap
to pack, so each thread does that for itself, in chunks that stay in its own cache.

Histograms are flat here, with `step` numbers from one bin to the next. The vectors have `width`
lanes, a power of two, of which the first `n_sums` are wanted.
"""

from numba import prange

from gbjit.kernels.compiler import Columns, Const, In, Out, kernel, serial, signed, unsigned
from gbjit.kernels.intrinsics import Vector, load_vector, prefetch, store_vector, widen

# Rows between a prefetch and its use: enough work to cover a miss to main memory.
AHEAD = 32
MIN_SHARED_ROWS = 1024  # fewer are packed before the other threads would have woken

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
def pack_share(stats: Columns, rows: In, b: int, n_blocks: int, width: Const, packed: Out) -> None:
    start, stop = len(rows) * b // n_blocks, len(rows) * (b + 1) // n_blocks
    _pack(stats, rows, start, width, packed[start * width : stop * width])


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
                prefetch(cells, signed(rows[unsigned(min(row + AHEAD, len(rows) - 1))]) * stride)
            row = signed(rows[unsigned(row)])
        values = widen(load_vector(packed, i * width, width), scratch)
        total = total + values
        for lane in range(n_lanes):
            if mask & (1 << lane):  # always predicted, and cheaper than a variant for each mask
                cell = signed(cells[unsigned(row * row_step + lane * lane_step)])
                at = (lane * lane_bins + cell) * width
                store_vector(scratch, at, load_vector(scratch, at, width) + values)
    return total


@serial
def write_fixed(
    bins: Out, width: int, n_bins: int, derived: int, total: In, n_sums: Const, hist: Out, step: int
) -> None:
    """Copy a feature's bins, but make one of them `total` minus the others, in ascending order."""
    rest = load_vector(total, 0, n_sums)
    store_vector(bins, derived * width, rest - rest)  # a zero there needs no test in the loop
    for b in range(n_bins):
        sums = load_vector(bins, b * width, n_sums)
        store_vector(hist, b * step, sums)
        rest = rest - sums
    store_vector(hist, derived * step, rest)


@serial
def build_block(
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
    n_sums: Const,
    given_total: In,
    total: Out,
    buffer: Out,
    scratch: Out,
    hist: Out,
    step: int,
) -> None:
    lane_step, chunk = 1 if tiled else stride, len(buffer) // width
    for k in range(width):
        total[k] = 0
    for start in range(0, max(1, n_rows), chunk):
        packed = buffer[: (n_rows - start) * width]
        if rows is None:
            _pack(stats, None, start, width, packed)
        before = load_vector(total, 0, width)
        first = 0
        while first < len(features):
            # A sweep works in the scratch, where each lane lies at an offset known when compiling.
            origin, stop, mask = features[first, FIRST_CELL], first, 0
            while (
                stop < len(features) and features[stop, FIRST_CELL] < origin + n_lanes * lane_step
            ):
                lane = (features[stop, FIRST_CELL] - origin) // lane_step
                bins = scratch[lane * lane_bins * width :]
                for i in range(features[stop, N_BINS] * width):
                    bins[i] = 0
                for b in range(features[stop, N_BINS] if start else 0):
                    so_far = load_vector(hist, (features[stop, FIRST_BIN] + b) * step, n_sums)
                    store_vector(bins, b * width, so_far)
                mask |= 1 << lane
                stop += 1
            after = _sweep(
                cells[origin:], stride, tiled, n_lanes, lane_bins, mask,
                rows, start, packed, width, before, scratch,
            )  # fmt: skip
            store_vector(total, 0, after)
            for f in range(first, stop):
                lane = (features[f, FIRST_CELL] - origin) // lane_step
                write_fixed(
                    scratch[lane * lane_bins * width :], width, features[f, N_BINS],
                    features[f, MOST_FREQUENT], given_total if len(given_total) else total, n_sums,
                    hist[features[f, FIRST_BIN] * step :], step,
                )  # fmt: skip
            first = stop


@kernel
def build_histograms(
    cells: In,
    stride: int,
    tiled: Const,
    n_lanes: Const,
    lane_bins: Const,
    features: In,
    stats: Columns,
    width: Const,
    n_sums: Const,
    totals: Out,
    scratch: Out,
    rows: In | None,
    n_rows: int,
    n_blocks: int,
    buffers: Out,
    is_packed: bool,
    given_total: In,
    hist: Out,
    step: int,
) -> None:
    """Write the bins of `features`, summed over `rows`, or over the first `n_rows` if None.

    If `tiled`, rows are `stride` cells apart and features are adjacent; otherwise it is the other
    way round. One sweep serves up to `n_lanes` adjacent features of at most `lane_bins` bins.
    Most frequent bins are derived from `given_total`, or if that is empty, from the rows' sums.

    Block b owns its features' bins, `scratch[b]`, and `totals[b]`, which gets those sums.
    `buffers` is one line with room to pack all of `rows`, which an earlier call may have done;
    or without `rows`, a line for each block. Rows and cells are trusted.
    """
    if rows is not None and not is_packed:
        if n_rows < MIN_SHARED_ROWS:
            pack_share(stats, rows, signed(0), signed(1), width, buffers[0])
        else:
            for b in prange(n_blocks):
                pack_share(stats, rows, signed(b), n_blocks, width, buffers[0])
    n = len(features)
    for b in prange(n_blocks):
        build_block(
            cells, stride, tiled, n_lanes, lane_bins,
            features[n * signed(b) // n_blocks : n * (signed(b) + 1) // n_blocks],
            stats, rows, n_rows, width, n_sums, given_total,
            totals[b], buffers[signed(b) % len(buffers)], scratch[b], hist, step,
        )  # fmt: skip


@serial
def _fix_block(features: In, total: In, column: Out) -> None:
    for feature in features:
        bins = column[feature["first_bin"] :]
        write_fixed(bins, 1, feature["n_bins"], feature["most_frequent"], total, 1, bins, 1)


@kernel
def fix_histograms(features: In, blocks: In, total: In, column: Out) -> None:
    """FixHistogram on one statistic. Here, `features` holds a FEATURE for each."""
    for b in prange(len(blocks) - 1):
        _fix_block(features[blocks[b] : blocks[b + 1]], total, column)
