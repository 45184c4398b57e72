"""XGBoost's GetTranspose: count by column, turn the counts into cursors, scatter.

A segment is a row of the source and becomes an index of the result, or the reverse. Given a
`missing` value, the same passes are Push for column-major input. Indices are trusted.
"""

import numpy as np
from numba import prange

from gbjit.kernels.compiler import In, Out, kernel, serial, unsigned
from gbjit.kernels.intrinsics import prefetch
from gbjit.kernels.push import is_entry

# Entries between the prefetch of a destination and the write to it.
AHEAD = 16


@serial
def _count_block(indices: In, values: In, missing: np.float32 | None, counts: Out) -> None:
    for k in range(len(indices)):
        if missing is None or is_entry(np.float32(values[k]), missing):
            counts[unsigned(indices[k])] += 1


@kernel
def count_indices(
    indices: In, values: In, bounds: In, missing: np.float32 | None, counts: Out
) -> None:
    """First pass: counts[b, j] is how often j occurs in entries bounds[b]:bounds[b + 1]."""
    for b in prange(len(bounds) - 1):
        start, stop = bounds[b], bounds[b + 1]
        _count_block(indices[start:stop], values[start:stop], missing, counts[b])


@kernel
def counts_to_cursors(counts: Out, at: int) -> None:
    """Replace each count by the offset, from `at` on, where that block starts writing."""
    for j in range(counts.shape[1]):
        for b in range(counts.shape[0]):
            counts[b, j], at = at, at + counts[b, j]


@serial
def _scatter_block(
    indptr: In,
    indices: In,
    values: In,
    missing: np.float32 | None,
    first_segment: int,
    cursors: Out,
    new_indices: Out,
    new_data: Out,
) -> None:
    last = np.int64(indptr[-1]) - 1
    for segment in range(len(indptr) - 1):
        for k in range(np.int64(indptr[segment]), np.int64(indptr[segment + 1])):
            # There are far more output streams than the hardware's prefetcher can follow.
            soon = cursors[unsigned(indices[unsigned(min(k + AHEAD, last))])]
            prefetch(new_indices, soon)
            prefetch(new_data, soon)
            value = np.float32(values[unsigned(k)])
            if missing is None or is_entry(value, missing):
                index = unsigned(indices[unsigned(k)])
                at = cursors[index]
                cursors[index] = at + 1
                new_indices[unsigned(at)] = first_segment + segment
                new_data[unsigned(at)] = value


@kernel
def scatter_entries(
    indptr: In,
    indices: In,
    values: In,
    blocks: In,
    missing: np.float32 | None,
    base: int,
    cursors: Out,
    new_indices: Out,
    new_data: Out,
) -> None:
    """Second pass: block b writes `base` + segment and the value at its own cursors."""
    for b in prange(len(blocks) - 1):
        _scatter_block(
            indptr[blocks[b] : blocks[b + 1] + 1], indices, values, missing,
            base + blocks[b], cursors[b], new_indices, new_data,
        )  # fmt: skip
