"""XGBoost's two-pass Push for row-major input: count each block's entries, then fill them in.

Between the passes, the caller turns the counts into offsets and allocates once. Block b then
owns the entries offsets[b]:offsets[b + 1] and its own rows of `ends`, so nothing is shared.
"""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import In, Out, inlined, kernel, serial, signed, unsigned
from gbjit.kernels.jit.marks import GROUP, MARKED_FIRST, N_SET
from gbjit.kernels.jit.vectors import load_vector, marks_other_than, permute, store_vector


@serial
def is_entry(value: np.float32, missing: np.float32) -> bool:
    """Whether a value is stored. NaN never is, whatever `missing` is."""
    return (value == value) & (value != missing)


@serial
def _count(values: In, missing: np.float32, tally: Out) -> None:
    n_entries, infinite = 0, False
    for i in range(len(values)):
        value = np.float32(values[i])
        stored = is_entry(value, missing)
        n_entries += int(stored)
        infinite |= stored & (abs(value) == np.float32(np.inf))
    tally[0] += n_entries
    tally[1] |= infinite


@kernel
def count_values(values: In, bounds: In, missing: np.float32, tallies: Out) -> None:
    """First pass over flat values: add to each block's (entries, has an infinity)."""
    for b in prange(len(bounds) - 1):
        _count(values[bounds[b] : bounds[b + 1]], missing, tallies[b])


@serial
def _count_lines(lines: In, missing: np.float32, tally: Out) -> None:
    for i in range(len(lines)):
        _count(lines[i], missing, tally)


@kernel
def count_strided(table: In, blocks: In, missing: np.float32, tallies: Out) -> None:
    """`count_values` for blocks of rows of a table that cannot be made flat."""
    for b in prange(len(blocks) - 1):
        _count_lines(table[blocks[b] : blocks[b + 1]], missing, tallies[b])


@serial
def _copy_line(columns: In | None, values: In, indices: Out, data: Out) -> None:
    for j in range(len(values)):
        indices[j] = j if columns is None else columns[j]
        data[j] = values[j]


@serial
def _fill_line(
    columns: In | None,
    values: In,
    missing: np.float32,
    at: int,
    stop: int,
    indices: Out,
    data: Out,
) -> int:
    for j in range(len(values)):
        if at == stop:
            break
        # Write every value and step past the stored ones: a test would be mispredicted.
        value = np.float32(values[j])
        indices[unsigned(at)] = j if columns is None else columns[j]
        data[unsigned(at)] = value
        at += int(is_entry(value, missing))
    return at


@inlined
def _fill_by_vectors(
    values: In, n_cols: int, missing: np.float32, at: int, indices: Out, data: Out
) -> int:
    """As `_fill_line`, but it reads and writes up to a vector too far."""
    for j in range(0, n_cols, GROUP):
        group = load_vector(values, j, GROUP)
        mark = marks_other_than(group, missing) & (1 << min(GROUP, n_cols - j)) - 1
        order = load_vector(MARKED_FIRST, mark * GROUP, GROUP)
        store_vector(indices, at, order + np.int32(j))
        store_vector(data, at, permute(group, order))
        at += signed(N_SET[unsigned(mark)])
    return at


@serial
def _fill_dense_block(
    table: In, flat: In | None, missing: np.float32, first: int, at: int, stop: int, ends: Out,
    indices: Out, data: Out,
) -> None:  # fmt: skip
    keeps_all = stop - at == table.size  # then a plain copy, which vectorises, does it
    n_cols = table.shape[1]
    for row in range(len(table)):
        start = (first + row) * n_cols
        if keeps_all:
            _copy_line(None, table[row], indices[at:], data[at:])
            at += n_cols
        elif flat is not None and n_cols + GROUP <= min(stop - at, len(flat) - start):
            at = _fill_by_vectors(flat[start:], n_cols, missing, at, indices, data)
        else:
            at = _fill_line(None, table[row], missing, at, stop, indices, data)
        ends[row] = at


@kernel
def fill_dense(
    table: In, flat: In | None, blocks: In, missing: np.float32, offsets: In, ends: Out,
    indices: Out, data: Out,
) -> None:  # fmt: skip
    """Second pass over a table, which is also given `flat` if it is row-major float32.

    `ends` gets the offset at which each row ends.
    """
    for b in prange(len(blocks) - 1):
        start, stop = blocks[b], blocks[b + 1]
        _fill_dense_block(
            table[start:stop], flat, missing, start, offsets[b], offsets[b + 1], ends[start:stop],
            indices, data,
        )  # fmt: skip


@serial
def _fill_sparse_block(
    indptr: In,
    columns: In,
    values: In,
    missing: np.float32,
    at: int,
    stop: int,
    ends: Out,
    indices: Out,
    data: Out,
) -> None:
    first, last = indptr[0], indptr[len(ends)]
    if stop - at == last - first:
        _copy_line(columns[first:last], values[first:last], indices[at:], data[at:])
        for row in range(len(ends)):
            ends[row] = at + signed(indptr[row + 1] - first)
        return
    for row in range(len(ends)):
        first, last = indptr[row], indptr[row + 1]
        at = _fill_line(columns[first:last], values[first:last], missing, at, stop, indices, data)
        ends[row] = at


@kernel
def fill_sparse(
    indptr: In,
    columns: In,
    values: In,
    blocks: In,
    missing: np.float32,
    offsets: In,
    ends: Out,
    indices: Out,
    data: Out,
) -> None:
    """Second pass over CSR arrays, keeping the order inside each row. `indptr` is trusted."""
    for b in prange(len(blocks) - 1):
        start, stop = blocks[b], blocks[b + 1]
        _fill_sparse_block(
            indptr[start:], columns, values, missing,
            offsets[b], offsets[b + 1], ends[start:stop], indices, data,
        )  # fmt: skip
