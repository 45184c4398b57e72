"""LightGBM's ConstructHistograms and FixHistogram.

Threads share out features, not rows, so each bin is summed in row order on any thread count, and
nothing is merged. Each row's statistics are first packed into a vector. A thread then sweeps the
rows once for each group of neighbouring lines of a store, and copies out their features' bins.

Packing scattered rows misses the cache, so the threads do it together, once. All rows are cheap
to pack, so each thread does that for itself, in chunks that stay in its own cache.

Histograms are flat here, with `step` numbers from one bin to the next. The vectors have `width`
lanes, a power of two, of which the first `n_sums` are wanted.
"""

from numba import prange

from gbjit.kernels.histogram.accumulate import AHEAD, TILE_LANES, sweep_cells, sweep_entries
from gbjit.kernels.histogram.runs import lanes_in_runs, sweep_runs
from gbjit.kernels.jit.compiler import (
    Columns,
    Const,
    In,
    Out,
    inlined,
    kernel,
    serial,
    signed,
    unsigned,
)
from gbjit.kernels.jit.intrinsics import keep_apart, load_vector, prefetch, store_vector

CLOSE = 8  # rows that are up to so far apart need no prefetch
MAX_STRAYS = 2  # lines by which a block may differ from an even share, at each end
MIN_SHARED_ROWS = 1024  # fewer are packed before the other threads would have woken

# The columns of two tables: the lines to sweep, and the members that are wanted of them.
FIRST_CELL, N_SLOTS, FIRST_MEMBER, END_MEMBER = range(4)
FIRST_BIN, N_BINS, MOST_FREQUENT, FIRST_SLOT = range(4)


@serial
def _pack(stats: Columns, rows: In | None, start: int, width: Const, packed: Out) -> None:
    """Lay out each row's statistics, then ones up to `width`, which count rows."""
    keep_apart()
    for i in range(len(packed) // width):
        row = start + i
        if rows is not None:
            if len(rows) * CLOSE < len(stats[0]):
                for k in range(len(stats)):
                    prefetch(stats[k], signed(rows[unsigned(min(row + AHEAD, len(rows) - 1))]))
            row = signed(rows[unsigned(row)])
        for k in range(len(stats)):
            packed[unsigned(i * width + k)] = stats[k][unsigned(row)]
        for k in range(len(stats), width):
            packed[unsigned(i * width + k)] = 1


@serial
def pack_share(stats: Columns, rows: In, b: int, n_blocks: int, width: Const, packed: Out) -> None:
    start, stop = len(rows) * b // n_blocks, len(rows) * (b + 1) // n_blocks
    _pack(stats, rows, start, width, packed[start * width : stop * width])


@inlined
def write_fixed(
    bins: Out, source: int, width: int, n_bins: int, derived: int, total: In, n_sums: Const,
    hist: Out, target: int, step: int,
) -> None:  # fmt: skip
    """Copy a feature's bins, but make one of them `total` minus the others, in ascending order.

    They start at `source` and at `target`, since two slices would cost more than two bins.
    """
    rest = load_vector(total, 0, n_sums)
    if n_bins == 2:  # as for thousands of one-hot features, which a loop would take long to enter
        sums = load_vector(bins, source + (1 - derived) * width, n_sums)
        store_vector(hist, target + (1 - derived) * step, sums)
        store_vector(hist, target + derived * step, rest - sums)
        return
    store_vector(bins, source + derived * width, rest - rest)  # a zero saves the loop a test
    for b in range(n_bins):
        sums = load_vector(bins, source + b * width, n_sums)
        store_vector(hist, target + b * step, sums)
        rest = rest - sums
    store_vector(hist, target + derived * step, rest)


@inlined
def _resume(members: In, hist: In, step: int, n_sums: Const, width: Const, slots: Out) -> None:
    for m in range(len(members)):
        for b in range(members[m, N_BINS]):
            if b != members[m, MOST_FREQUENT]:  # its slot may be a neighbour's
                so_far = load_vector(hist, (members[m, FIRST_BIN] + b) * step, n_sums)
                store_vector(slots, (members[m, FIRST_SLOT] + b) * width, so_far)


@serial
def block_start(lines: In, tiled: Const, b: int, n_blocks: int) -> int:
    """The first line of a block, moved to a tile's edge if that is near: a stray costs a sweep."""
    even = len(lines) * b // n_blocks
    if tiled and 0 < b < n_blocks and len(lines) > n_blocks * 4 * MAX_STRAYS:
        for at in range(even - MAX_STRAYS, even + MAX_STRAYS + 1):
            if lines[at, FIRST_CELL] - lines[at - 1, FIRST_CELL] >= TILE_LANES:
                return at
    return even


@serial
def build_block(
    # The store, as for `build_histograms`:
    cells: In, row_ptr: In | None, stride: int, tiled: Const, nibbles: Const, n_lanes: Const,
    lane_slots: Const, lines: In, members: In, width: Const, n_sums: Const,
    # The rows from place `begin` to `end`, and where their sums go:
    stats: Columns, rows: In | None, begin: int, end: int, given_total: In, total: Out,
    buffer: Out, is_packed: bool, scratch: Out, hist: Out, step: int,
) -> None:  # fmt: skip
    lane_step, chunk = 1 if tiled else stride, len(buffer) // width
    for k in range(width):
        total[k] = 0
    for start in range(begin, max(begin + 1, end), chunk):
        if rows is None and not is_packed:
            packed = buffer[: (end - start) * width]
            _pack(stats, None, start, width, packed)
        else:
            packed = buffer[start * width : end * width]
        before = load_vector(total, 0, width)
        first = 0
        while first < len(lines):
            # A sweep works in the scratch, where each lane lies at an offset known when compiling.
            origin, stop, mask = lines[first, FIRST_CELL], first, 0
            if tiled:  # whole rows are read, so start with the tile's first line
                origin -= origin % stride
            while stop < len(lines) and lines[stop, FIRST_CELL] < origin + n_lanes * lane_step:
                line = lines[stop]
                lane = (line[FIRST_CELL] - origin) // lane_step
                slots = scratch[lane * lane_slots * width :]
                for i in range(line[N_SLOTS] * width):
                    slots[i] = 0
                if start > begin:
                    own = members[line[FIRST_MEMBER] : line[END_MEMBER]]
                    _resume(own, hist, step, n_sums, width, slots)
                mask |= 1 << lane
                stop += 1
            if row_ptr is None:
                after, group = before, cells[origin:]
                if not tiled and not nibbles:
                    in_runs = lanes_in_runs(group, stride, mask, rows, start, len(packed) // width)
                    mask ^= in_runs
                    after = sweep_runs(
                        group, stride, lane_slots, in_runs, rows, start, packed, width, before,
                        scratch,
                    )  # fmt: skip
                if mask:
                    after = sweep_cells(
                        group, stride, tiled, nibbles, n_lanes, lane_slots, mask,
                        rows, start, packed, width, before, scratch,
                    )  # fmt: skip
            else:
                after = sweep_entries(
                    cells, row_ptr[origin:], rows, start, packed, width, before, scratch
                )
            store_vector(total, 0, after)
            for line in lines[first:stop]:
                lane_start = (line[FIRST_CELL] - origin) // lane_step * lane_slots
                whole = given_total if len(given_total) else total
                for m in range(unsigned(line[FIRST_MEMBER]), unsigned(line[END_MEMBER])):
                    write_fixed(
                        scratch, (lane_start + members[m, FIRST_SLOT]) * width, width,
                        members[m, N_BINS], members[m, MOST_FREQUENT], whole, n_sums,
                        hist, members[m, FIRST_BIN] * step, step,
                    )  # fmt: skip
            first = stop


@kernel
def build_histograms(
    cells: In, row_ptr: In | None, stride: int, tiled: Const, nibbles: Const, n_lanes: Const,
    lane_slots: Const, lines: In, members: In, width: Const, n_sums: Const, totals: Out,
    scratch: Out, n_blocks: int, stats: Columns, rows: In | None, n_rows: int, buffers: Out,
    is_packed: bool, given_total: In, hist: Out, step: int, n_parts: int, part_size: int,
) -> None:  # fmt: skip
    """Write the bins of the `members` of `lines`, summed over `rows`, or the first `n_rows`.

    The first seven arguments describe a store, as in `sweeps`. Most frequent bins are derived from
    `given_total`, or if that is empty, from the rows' sums.

    The lines are cut into `n_blocks`, and the rows into `n_parts`, whose histograms lie `part_size`
    apart. The task for one block and one part owns those bins, a line of `scratch`, and one of
    `totals`, which gets the part's sums. If `is_packed`, the one line of `buffers` has the rows'
    statistics already. If not, it is room to pack all of `rows`; or without `rows`, each task has a
    line. Rows and cells are trusted.
    """
    n_tasks = n_blocks * n_parts
    if rows is not None and not is_packed:
        if n_rows < MIN_SHARED_ROWS:
            pack_share(stats, rows, signed(0), signed(1), width, buffers[0])
        else:
            for t in prange(n_tasks):
                pack_share(stats, rows, signed(t), n_tasks, width, buffers[0])
    for t in prange(n_tasks):
        b, part = signed(t) // n_parts, signed(t) % n_parts
        first = block_start(lines, tiled, b, n_blocks)
        own = lines[first : block_start(lines, tiled, b + 1, n_blocks)]
        build_block(
            cells, row_ptr, stride, tiled, nibbles, n_lanes, lane_slots, own, members, width,
            n_sums, stats, rows, n_rows * part // n_parts, n_rows * (part + 1) // n_parts,
            given_total, totals[t], buffers[signed(t) % len(buffers)], is_packed, scratch[t],
            hist[part * part_size :], step,
        )  # fmt: skip


@serial
def _fix_block(features: In, parts: In, total: In, hist: Out) -> None:
    step = len(total)
    for feature in features:
        start, n_bins = feature["first_bin"] * step, feature["n_bins"]
        sums = hist[start : start + n_bins * step]
        for p in range(len(parts)):
            part = parts[p, start:]
            for i in range(len(sums)):
                sums[i] = sums[i] + part[i] if p else part[i]
        for k in range(step):
            derived = feature["most_frequent"]
            write_fixed(sums, k, step, n_bins, derived, total[k:], 1, sums, k, step)


@kernel
def fix_histograms(features: In, blocks: In, parts: In, total: In, hist: Out) -> None:
    """FixHistogram of each FEATURE, after adding up any lines of `parts`, in order."""
    for b in prange(len(blocks) - 1):
        _fix_block(features[blocks[b] : blocks[b + 1]], parts, total, hist)
