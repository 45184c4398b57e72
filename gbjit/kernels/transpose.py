"""XGBoost's GetTranspose: count by column, turn the counts into cursors, scatter.

A segment is a row of the source and becomes an index of the result, or the reverse. Given a
`missing` value, the same passes are Push for column-major input. Indices are trusted.

Scattering to very many columns at once misses the cache on every write. So with a `shift`, the
passes scatter to buckets of 2**shift columns, and keep the column's low bits under each row
number. `unpack_buckets` then sorts out one bucket at a time, in cache.
"""

import numpy as np
from numba import prange

from gbjit.kernels.compiler import In, Out, kernel, serial, signed, unsigned
from gbjit.kernels.intrinsics import prefetch
from gbjit.kernels.push import is_entry

# Entries between the prefetch of a destination and the write to it.
AHEAD = 16


@serial
def _count_block(
    indices: In, values: In, missing: np.float32 | None, shift: int, counts: Out
) -> None:
    for k in range(len(indices)):
        if missing is None or is_entry(np.float32(values[k]), missing):
            counts[unsigned(signed(indices[k]) >> shift)] += 1


@kernel
def count_indices(
    indices: In, values: In, bounds: In, missing: np.float32 | None, shift: int, counts: Out
) -> None:
    """First pass: counts[b, j] is how many of entries bounds[b]:bounds[b + 1] go to bucket j."""
    for b in prange(len(bounds) - 1):
        start, stop = bounds[b], bounds[b + 1]
        _count_block(indices[start:stop], values[start:stop], missing, shift, counts[b])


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
    shift: int,
    first_segment: int,
    cursors: Out,
    new_indices: Out,
    new_data: Out,
) -> None:
    last, low_bits = signed(indptr[-1]) - 1, (1 << shift) - 1
    for segment in range(len(indptr) - 1):
        for k in range(signed(indptr[segment]), signed(indptr[segment + 1])):
            # There are far more output streams than the hardware's prefetcher can follow.
            soon = cursors[unsigned(signed(indices[unsigned(min(k + AHEAD, last))]) >> shift)]
            prefetch(new_indices, soon)
            prefetch(new_data, soon)
            value = np.float32(values[unsigned(k)])
            if missing is None or is_entry(value, missing):
                index = signed(indices[unsigned(k)])
                at = cursors[unsigned(index >> shift)]
                cursors[unsigned(index >> shift)] = at + 1
                new_indices[unsigned(at)] = (first_segment + segment) << shift | index & low_bits
                new_data[unsigned(at)] = value


@kernel
def scatter_entries(
    indptr: In,
    indices: In,
    values: In,
    blocks: In,
    missing: np.float32 | None,
    shift: int,
    base: int,
    cursors: Out,
    new_indices: Out,
    new_data: Out,
) -> None:
    """Second pass: block b writes `base` + segment and the value at its own cursors."""
    for b in prange(len(blocks) - 1):
        _scatter_block(
            indptr[blocks[b] : blocks[b + 1] + 1], indices, values, missing, shift,
            base + blocks[b], cursors[b], new_indices, new_data,
        )  # fmt: skip


@serial
def _unpack_block(
    bucket_ptr: In,
    shift: int,
    spare_indices: Out,
    spare_data: Out,
    ends: Out,
    indices: Out,
    data: Out,
) -> None:
    low_bits = (1 << shift) - 1
    for bucket in range(len(bucket_ptr) - 1):
        start, n_entries = bucket_ptr[bucket], bucket_ptr[bucket + 1] - bucket_ptr[bucket]
        cursors = ends[bucket << shift : (bucket + 1) << shift]
        cursors[:] = 0
        for k in range(n_entries):
            spare_indices[k], spare_data[k] = (
                indices[unsigned(start + k)],
                data[unsigned(start + k)],
            )
            cursors[unsigned(spare_indices[k] & low_bits)] += 1
        for j in range(len(cursors)):
            cursors[j], start = start, start + cursors[j]
        for k in range(n_entries):
            column = unsigned(spare_indices[k] & low_bits)
            at = cursors[column]
            cursors[column] = at + 1
            indices[unsigned(at)], data[unsigned(at)] = spare_indices[k] >> shift, spare_data[k]


@kernel
def unpack_buckets(
    bucket_ptr: In,
    blocks: In,
    shift: int,
    spare_indices: Out,
    spare_data: Out,
    ends: Out,
    indices: Out,
    data: Out,
) -> None:
    """Order each bucket by column, stably and in place, and write where each column ends.

    Block b owns its buckets, and a line of each spare array, as long as the largest bucket.
    """
    for b in prange(len(blocks) - 1):
        _unpack_block(
            bucket_ptr[blocks[b] : blocks[b + 1] + 1], shift, spare_indices[b], spare_data[b],
            ends[blocks[b] << shift :], indices, data,
        )  # fmt: skip
