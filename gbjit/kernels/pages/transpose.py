"""XGBoost's GetTranspose: count by column, turn the counts into cursors, scatter.

A segment is a row of the source and becomes an index of the result, or the reverse. Given a
`missing` value, the same passes are Push for column-major input. Indices are trusted.

Scattering to many columns at once misses the cache on every write. So some segments at a time go
to a stage that stays in cache, where each index lies beside its value, and leave it in runs. For
yet more columns, with a `shift`, the passes scatter to buckets of 2**shift columns, and keep the
column's low bits under each row number. `unpack_buckets` then sorts out one bucket at a time.
"""

import numpy as np
from numba import prange

from gbjit.kernels.jit.compiler import Const, In, Out, kernel, serial, signed, unsigned
from gbjit.kernels.jit.intrinsics import keep_apart, prefetch
from gbjit.kernels.jit.structs import Struct
from gbjit.kernels.pages.push import is_entry

PER_CACHE_LINE = 16  # indices or values
RUNS_AHEAD = 4


class Segments(Struct):
    indptr: In
    indices: In
    values: In


class Stages(Struct):
    """A line of each for every block. They may be empty."""

    ends: Out  # of each bucket's run
    indices: Out  # only every second place is used,
    data: Out  # since these two interleave in memory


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
def _to_starts(counts: Out, at: int) -> None:
    for j in range(len(counts)):
        counts[j], at = at, at + counts[j]


@serial
def _scatter_block(
    indptr: In,
    indices: In,
    values: In,
    missing: np.float32 | None,
    shift: int,
    first_segment: int,
    cursors: Out,
    step: Const,
    new_indices: Out,
    new_data: Out,
) -> None:
    keep_apart()
    low_bits = (1 << shift) - 1
    for segment in range(len(indptr) - 1):
        new_index = (first_segment + segment) << shift
        for k in range(unsigned(indptr[segment]), unsigned(indptr[segment + 1])):
            value = np.float32(values[k])
            if missing is None or is_entry(value, missing):
                index = signed(indices[k])
                at = cursors[unsigned(index >> shift)]
                cursors[unsigned(index >> shift)] = at + 1
                to = unsigned(at * step)
                new_indices[to] = new_index | index & low_bits
                new_data[to] = value


@serial
def _flush(ends: In, pairs: In, cursors: Out, new_indices: Out, new_data: Out) -> None:
    start, new_bits = 0, new_data.view(np.int32)  # a loop over one type vectorises
    for j in range(len(ends)):
        at, size = cursors[j], ends[j] - start
        ahead = cursors[min(j + RUNS_AHEAD, len(ends) - 1)]
        for k in range(0, size + PER_CACHE_LINE, PER_CACHE_LINE):
            prefetch(new_indices, ahead + k)
            prefetch(new_bits, ahead + k)
        run, run_indices, run_bits = pairs[2 * start :], new_indices[at:], new_bits[at:]
        for k in range(size):
            run_indices[k], run_bits[k] = run[unsigned(2 * k)], run[unsigned(2 * k + 1)]
        cursors[j], start = at + size, ends[j]


@serial
def _stage_block(
    source: Segments, blocks: In, b: int, missing: np.float32 | None, shift: int, base: int,
    cursors: Out, stages: Stages, new_indices: Out, new_data: Out,
) -> None:  # fmt: skip
    """Scatter as many segments as the stage holds to it, and copy each column's run from there."""
    indptr, indices, values = source.indptr, source.indices, source.values
    ends, staged_indices, staged_data = stages.ends[b], stages.indices[b], stages.data[b]
    first, end, room = blocks[b], blocks[b + 1], len(staged_data) // 2
    while first < end:
        stop = first + 1
        while stop < end and (not room or indptr[stop + 1] - indptr[first] <= room):
            stop += 1
        low, high = signed(indptr[first]), signed(indptr[stop])
        own, number = indptr[first : stop + 1], base + first
        if len(cursors) <= high - low <= room:
            ends[:] = 0
            _count_block(indices[low:high], values[low:high], missing, shift, ends)
            _to_starts(ends, signed(0))
            _scatter_block(
                own, indices, values, missing, shift, number, ends, 2, staged_indices, staged_data
            )
            _flush(ends, staged_indices, cursors, new_indices, new_data)
        else:
            _scatter_block(
                own, indices, values, missing, shift, number, cursors, 1, new_indices, new_data
            )
        first = stop


@kernel
def scatter_entries(
    source: Segments, blocks: In, missing: np.float32 | None, shift: int, base: int, cursors: Out,
    stages: Stages, new_indices: Out, new_data: Out,
) -> None:  # fmt: skip
    """Second pass: block b writes `base` + segment and the value at its own cursors."""
    for b in prange(len(blocks) - 1):
        _stage_block(
            source, blocks, signed(b), missing, shift, base, cursors[b], stages, new_indices,
            new_data,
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
        _to_starts(cursors, start)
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
