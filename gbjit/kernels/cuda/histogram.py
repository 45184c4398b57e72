"""ConstructHistograms in fixed point. Integers add up alike in any order, so results repeat.

A store is cut into parts: tiles of up to 32 lanes, or multi-value feature groups. A lane is a dense
feature group, or half of a 4-bit one. Part p has the places starts[p]:starts[p + 1] of `sums`,
which has a plane of `n_places` for each statistic. A block sums some rows of one part in its shared
memory, and then adds that to `sums`.

`fixed` has `width` int64 statistics for each row, one or two. Rows and stored bins are trusted.
"""

import numpy as np
from numba import cuda, uint32

from gbjit.kernels.cuda.compiler import as_array, device, kernel
from gbjit.kernels.jit.compiler import Const, In, Out, signed

WORD_BITS = 64  # of a tile, read at once
ABSENT, DERIVED = -1, -2  # the place of a bin that is not wanted, and of one that is not stored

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
def _share(n_parts: int) -> tuple[int, int, int]:
    """This block's part, this thread's first row, and the step to its next."""
    first = cuda.blockIdx.x // n_parts * cuda.blockDim.x + cuda.threadIdx.x
    return cuda.blockIdx.x % n_parts, first, cuda.gridDim.x // n_parts * cuda.blockDim.x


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
    fixed: In, sums: Out, rows: In | None, n_rows: int,
) -> None:  # fmt: skip
    """Group bin b is at b * n_lanes + lane, so each lane has a bank of shared memory to itself.

    The threads of a warp start at different lanes, so they never meet in a bank, whatever the data.
    If some part `spills` over `n_shared` places, the rest go straight to `sums`.
    """
    halves, (part, first, step) = cuda.shared.array(0, uint32), _share(n_parts)
    _clear(halves, n_shared, width)
    per_word, turn = WORD_BITS // bin_bits, cuda.threadIdx.x & n_lanes - 1
    n_words = n_lanes // per_word
    for i in range(first, n_rows, step):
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
                    _add_to_sums(sums, n_places, starts[part] + at, values, width)
                else:
                    _add(halves, n_shared, at, values, width)
    _flush(halves, n_shared, width, starts[part], n_places, sums)


@kernel
def sum_entries(
    stored: In, row_ptr: In, stride: int,
    starts: In, n_parts: int, n_shared: Const, spills: Const, n_places: int, width: Const,
    fixed: In, sums: Out, rows: In | None, n_rows: int,
) -> None:  # fmt: skip
    """The same for multi-value groups. Row r has the stored bins row_ptr[r]:row_ptr[r + 1]."""
    halves, (part, first, step) = cuda.shared.array(0, uint32), _share(n_parts)
    _clear(halves, n_shared, width)
    for i in range(first, n_rows, step):
        row = i if rows is None else signed(rows[i])
        values = fixed[row * width], fixed[row * width + width - 1]
        for entry in range(row_ptr[part * stride + row], row_ptr[part * stride + row + 1]):
            at = signed(stored[entry])
            if spills and at >= n_shared:
                _add_to_sums(sums, n_places, starts[part] + at, values, width)
            else:
                _add(halves, n_shared, at, values, width)
    _flush(halves, n_shared, width, starts[part], n_places, sums)


@kernel
def sum_rows(
    place: int, n_places: int, width: Const, fixed: In, sums: Out, rows: In | None, n_rows: int
) -> None:
    """Add the totals of the rows to one place."""
    halves, first, second = cuda.shared.array(0, uint32), 0, 0
    _clear(halves, 1, width)
    for i in range(cuda.grid(1), n_rows, cuda.gridsize(1)):
        row = i if rows is None else signed(rows[i])
        first, second = first + fixed[row * width], second + fixed[row * width + width - 1]
    _add(halves, 1, 0, (signed(first), signed(second)), width)
    _flush(halves, 1, width, place, n_places, sums)


@kernel
def write_bins(
    places: In, n_bins: int, derived: In, n_derived: int, sums: In, n_places: int, n_sums: int,
    units: In, hist: Out,
) -> None:  # fmt: skip
    """Turn `sums` into a histogram: each bin is the sum at its place, times its column's unit.

    `derived` has three numbers for each feature whose most frequent bin is not stored: the
    feature's first bin, its end, and that bin. It is the total, at place 0, minus the others.
    """
    for i in range(cuda.grid(1), n_bins * n_sums, cuda.gridsize(1)):
        place, k = places[i // n_sums], i % n_sums
        if place != DERIVED:
            hist[i] = 0 if place == ABSENT else sums[k * n_places + place] * units[k]
    for i in range(cuda.grid(1), n_derived * n_sums, cuda.gridsize(1)):
        d, k = divmod(i, n_sums)
        rest = sums[k * n_places]
        for b in range(derived[3 * d], derived[3 * d + 1]):
            if places[b] != DERIVED:
                rest -= sums[k * n_places + places[b]]
        hist[derived[3 * d + 2] * n_sums + k] = rest * units[k]
