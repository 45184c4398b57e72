"""ConstructHistograms in fixed point. Integers add up alike in any order, so results repeat.

A store is cut into parts: tiles of up to 32 lanes, or multi-value feature groups. A lane is a dense
feature group, or half of a 4-bit one. Part p has the places starts[p]:starts[p + 1] of `sums`,
counted from its job's first, in a plane of `n_places` for each statistic. A job is one node of a
wave. A block sums a share of one job's rows, for one part, in its shared memory, and then adds that
to `sums`.

Node i has the rows at spans[2 * i]:spans[2 * i + 1]. The host does not wait to learn those, so it
names two siblings, and the smaller is summed. A node that has to be summed is its own sibling.

`fixed` has `width` int64 statistics for each row, one or two. Rows and stored bins are trusted.
"""

import numpy as np
from numba import cuda, uint32

from gbjit.kernels.cuda.compiler import as_array, device, kernel
from gbjit.kernels.jit.compiler import Const, In, Out, signed

WORD_BITS = 64  # of a tile, read at once
ABSENT, DERIVED = -1, -2  # the place of a bin that is not wanted, and of one that is not stored

# The columns of `shares`. The job's rows are cut into N_SHARES, of which this is one.
NODE, SIBLING, FIRST_PLACE, NUMBER, N_SHARES, SHARE_SIZE = range(6)
# Those of `jobs` begin alike, and go on with the two nodes' slots in the pool.
SLOT, SIBLING_SLOT, JOB_SIZE = range(3, 6)

Pair = tuple[int, int]


@device
def _clear(halves: Out, n_shared: Const, width: Const) -> None:
    for i in range(cuda.threadIdx.x, 2 * width * n_shared, cuda.blockDim.x):
        halves[np.uint32(i)] = 0
    cuda.syncthreads()


@device
def _add(halves: Out, n_shared: Const, at: int, values: Pair, width: Const) -> None:
    """Shared memory has atomic additions of only 32 bits, so the carry is added by hand.

    An atomic operation always tests for a negative subscript, unless the compiler can rule one out.
    That is why `n_shared` is a constant, and why `sum_tiles` makes `at` from masks alone.
    """
    for k in range(width):
        low = 2 * k * n_shared + at
        before = cuda.atomic.add(halves, low, np.uint32(values[k]))
        cuda.atomic.add(halves, low + n_shared, np.uint32(values[k] + signed(before) >> 32))


@device
def _add_to_sums(sums: Out, n_places: int, place: int, values: Pair, width: Const) -> None:
    planes = as_array(sums, width * n_places)
    for k in range(width):
        if values[k]:
            cuda.atomic.add(planes, np.uint64(k * n_places + place), values[k])


@device
def _joined(halves: In, n_shared: Const, at: int, k: int) -> int:
    low = halves[np.uint32(2 * k * n_shared + at)]
    return signed(halves[np.uint32((2 * k + 1) * n_shared + at)]) << 32 | signed(low)


@device
def _flush(halves: In, n_shared: Const, width: Const, start: int, n_places: int, sums: Out) -> None:
    cuda.syncthreads()
    for at in range(cuda.threadIdx.x, n_shared, cuda.blockDim.x):
        values = _joined(halves, n_shared, at, 0), _joined(halves, n_shared, at, width - 1)
        _add_to_sums(sums, n_places, start + at, values, width)


@device
def _smaller(spans: In, node: int, sibling: int) -> int:
    n_rows = spans[2 * node + 1] - spans[2 * node]
    return sibling if spans[2 * sibling + 1] - spans[2 * sibling] < n_rows else node


@device
def _share(shares: In, spans: In, n_parts: int) -> tuple[int, int, int, int]:
    """The first place of this block's job, and the start, stop and step of this thread's rows."""
    at = cuda.blockIdx.x // n_parts * SHARE_SIZE
    node = _smaller(spans, shares[at + NODE], shares[at + SIBLING])
    start = spans[2 * node] + shares[at + NUMBER] * cuda.blockDim.x + cuda.threadIdx.x
    step = shares[at + N_SHARES] * cuda.blockDim.x
    return shares[at + FIRST_PLACE], start, spans[2 * node + 1], step


@kernel
def fill_tiles(
    columns: In, n_groups: int, n_rows: int, per_row: Const, size: int, tiles: Out
) -> None:
    """Lay out `per_row` groups side by side in each tile, and pad the last tile with zeros."""
    for i in range(cuda.grid(1), size, cuda.gridsize(1)):
        tile, row = divmod(i // per_row, n_rows)
        group = tile * per_row + i % per_row
        tiles[i] = columns[group * n_rows + row] if group < n_groups else 0


@kernel
def sum_tiles(
    tiles: In, tile_rows: int, bin_bits: Const, n_lanes: Const,
    starts: In, n_parts: int, n_shared: Const, spills: Const, n_places: int, width: Const,
    fixed: In, sums: Out, rows: In | None, shares: In, spans: In,
) -> None:  # fmt: skip
    """Group bin b is at b * n_lanes + lane, so each lane has a bank of shared memory to itself.

    The threads of a warp start at different lanes, so they never meet in a bank, whatever the data.
    If some part `spills` over `n_shared` places, the rest go straight to `sums`.
    """
    halves, part = cuda.shared.array(0, uint32), cuda.blockIdx.x % n_parts
    place, start, stop, step = _share(shares, spans, n_parts)
    place += starts[part]
    _clear(halves, n_shared, width)
    per_word, turn = WORD_BITS // bin_bits, cuda.threadIdx.x & n_lanes - 1
    n_words = n_lanes // per_word
    for i in range(start, stop, step):
        row = i if rows is None else signed(rows[i])
        values = fixed[row * width], fixed[row * width + width - 1]
        for j in range(n_words):
            w = (j ^ turn // per_word) & n_words - 1
            word, k = tiles[(part * tile_rows + row) * n_words + w], 0
            while k < per_word:  # unlike a range, this is unrolled
                c, k = k ^ turn & per_word - 1, k + 1
                stored_bin = word >> c * bin_bits & (1 << bin_bits) - 1
                at = stored_bin * n_lanes | w * per_word | c
                if spills and at >= n_shared:
                    _add_to_sums(sums, n_places, place + at, values, width)
                else:
                    _add(halves, n_shared, at, values, width)
    _flush(halves, n_shared, width, place, n_places, sums)


@kernel
def sum_entries(
    stored: In, row_ptr: In, stride: int,
    starts: In, n_parts: int, n_shared: Const, spills: Const, n_places: int, width: Const,
    fixed: In, sums: Out, rows: In | None, shares: In, spans: In,
) -> None:  # fmt: skip
    """The same for multi-value groups. Row r has the stored bins row_ptr[r]:row_ptr[r + 1]."""
    halves, part = cuda.shared.array(0, uint32), cuda.blockIdx.x % n_parts
    place, start, stop, step = _share(shares, spans, n_parts)
    place += starts[part]
    _clear(halves, n_shared, width)
    for i in range(start, stop, step):
        row = i if rows is None else signed(rows[i])
        values = fixed[row * width], fixed[row * width + width - 1]
        for entry in range(row_ptr[part * stride + row], row_ptr[part * stride + row + 1]):
            at = signed(stored[entry])
            if spills and at >= n_shared:
                _add_to_sums(sums, n_places, place + at, values, width)
            else:
                _add(halves, n_shared, at, values, width)
    _flush(halves, n_shared, width, place, n_places, sums)


@kernel
def sum_rows(
    n_places: int, width: Const, fixed: In, sums: Out, rows: In | None, shares: In, spans: In
) -> None:
    """Add the totals of each job's rows to its first place."""
    halves, first, second = cuda.shared.array(0, uint32), 0, 0
    place, start, stop, step = _share(shares, spans, 1)
    _clear(halves, 1, width)
    for i in range(start, stop, step):
        row = i if rows is None else signed(rows[i])
        first, second = first + fixed[row * width], second + fixed[row * width + width - 1]
    _add(halves, 1, 0, (signed(first), signed(second)), width)
    _flush(halves, 1, width, place, n_places, sums)


@kernel
def write_bins(
    places: In, owners: In, n_bins: int, n_sums: int, sums: In, n_places: int,
    jobs: In, n_jobs: int, spans: In, pool: Out,
) -> None:  # fmt: skip
    """Turn `sums` into histograms. If a job has a sibling, that one's slot holds their parent's.

    A DERIVED bin is the job's total less its feature's other bins. Bin b's feature has the bins
    owners[2 * b]:owners[2 * b + 1].
    """
    size = n_bins * n_sums
    for i in range(cuda.grid(1), n_jobs * size, cuda.gridsize(1)):
        job, item = i // size * JOB_SIZE, i % size
        b, first = item // n_sums, item % n_sums * n_places + jobs[job + FIRST_PLACE]
        value = 0 if places[b] == ABSENT else sums[first + max(places[b], 0)]
        if places[b] == DERIVED:
            for other in range(owners[2 * b], owners[2 * b + 1]):
                value -= 0 if other == b else sums[first + places[other]]
        node, sibling = jobs[job + NODE], jobs[job + SIBLING]
        if sibling != node:
            theirs = jobs[job + SIBLING_SLOT] * size + item
            value = value if _smaller(spans, node, sibling) == node else pool[theirs] - value
            pool[theirs] -= value
        pool[jobs[job + SLOT] * size + item] = value
