"""GetTranspose: choosing between one scatter and two, within a small budget of memory."""

import numpy as np

from gbjit.api.common.arrays import Array
from gbjit.api.matrix.entries import Entries
from gbjit.kernels.jit.threads import balanced_blocks, threads_for
from gbjit.kernels.pages import transpose
from gbjit.kernels.pages.transpose import Segments, Stages

MAX_DIRECT = 8192  # columns that are reached in one scatter, through a stage if they are many
BUCKET_BITS = 9  # wider pages go through about 2**9 buckets
STAGE_ENTRIES = 1 << 16  # sorted in cache before they go to the result
MIN_STAGED_BUCKETS = 64  # writes to fewer are as fast without a stage
MIN_RUN = 8  # entries of a bucket in a stage, for its copy to pay
PADDING = 16  # empty buckets after the last, which keep the threads' cursors cache lines apart
WORKSPACE_SHARE = 1 / 12  # of the result's size, for cursors or for copies of buckets


def append_transposed(
    target: Entries,
    source: Segments,
    width: int,
    n_threads: int,
    *,
    base: int = 0,
    missing: np.float32 | None = None,
) -> Entries:
    """`target` plus one segment for each of the `width` indices of `source`."""
    indptr, indices, _ = source
    n_threads = threads_for(4 * len(indices), n_threads)
    budget = int(len(indices) * WORKSPACE_SHARE)
    widened = target.reserve(width, 0)
    ends = widened.indptr[target.n_segments + 1 :]

    spare_bits = 31 - (base + len(indptr)).bit_length()
    shift = max(0, min(width.bit_length() - BUCKET_BITS, spare_bits)) if width > MAX_DIRECT else 0
    if shift:
        cursors = np.empty((n_threads, ((width - 1) >> shift) + 1 + PADDING), np.int64)
        _count(source, missing, shift, cursors)
        largest = int(cursors.sum(axis=0).max())
        # A bucket too large to copy means a few hot columns, and those stay in cache anyway.
        shift = shift if largest <= budget else 0
    if not shift:
        n_blocks = min(n_threads, budget // max(1, width))
        cursors = np.empty((n_blocks, width + PADDING), np.int64) if n_blocks > 1 else ends[None]
        _count(source, missing, 0, cursors)

    result = widened.reserve(0, int(cursors.sum()))
    transpose.counts_to_cursors(cursors, target.nnz)
    transpose.scatter_entries(
        source, balanced_blocks(indptr, len(cursors)), missing, shift, base, cursors,
        _stages(*cursors.shape, budget), result.indices, result.data, n_threads=len(cursors),
    )  # fmt: skip
    # The last block's cursors have stopped where each column, or bucket, ends.
    if shift:
        n_blocks = min(n_threads, max(1, budget // max(1, largest)))
        bucket_ptr = np.append(target.nnz, cursors[-1, :-PADDING])
        spare_indices = np.empty((n_blocks, largest), np.int32)
        spare_data = np.empty((n_blocks, largest), np.float32)
        transpose.unpack_buckets(
            bucket_ptr, balanced_blocks(bucket_ptr, n_blocks), shift, spare_indices, spare_data,
            ends, result.indices, result.data, n_threads=n_blocks,
        )  # fmt: skip
    else:
        ends[:] = cursors[-1, :width]
    return result


def _stages(n_blocks: int, n_buckets: int, budget: int) -> Stages:
    size = min(STAGE_ENTRIES, budget // n_blocks)
    if not MIN_STAGED_BUCKETS <= n_buckets <= size // MIN_RUN:
        size = n_buckets = 0
    pairs = np.empty(2 * n_blocks * size + 1, np.int32)
    shape = (n_blocks, 2 * size)
    ends = np.empty((n_blocks, n_buckets), np.int64)
    return Stages(ends, pairs[:-1].reshape(shape), pairs[1:].view(np.float32).reshape(shape))


def _count(source: Segments, missing: np.float32 | None, shift: int, counts: Array) -> None:
    indptr, indices, values = source
    bounds = indptr[balanced_blocks(indptr, len(counts))].astype(np.int64)
    counts[:] = 0
    transpose.count_indices(indices, values, bounds, missing, shift, counts, n_threads=len(counts))
