"""The rows that LightGBM samples, and their values, a few columns at a time."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from gbjit.api.bins.options import BinningOptions
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.memory import Allocator
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.pieces import joined, ranges_of, segments_of
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.kernels.jit.threads import even_blocks
from gbjit.kernels.objectives import sampling

COLUMNS_AT_ONCE = 16  # sampled together: a cache line of a row-major float32 table
CELLS_AT_ONCE = 1 << 18  # short columns come in greater numbers, to repay the calls

# Some columns, and a function that copies their sample: a row of floats for each, in any order.
# Rows may be shorter than the sample, by leaving out absent entries.
ColumnSample = tuple[Array, Callable[[], Array]]


def sampled_rows(n_rows: int, options: BinningOptions) -> Array:
    return pick(n_rows, options.bin_construct_sample_cnt, options.data_random_seed % 2**32)[0]


def pick(n_items: int, n_picked: int, state: int) -> tuple[Array, int]:
    """Return the items that LightGBM would sample, ascending, and its generator's next state."""
    if n_picked >= n_items:
        return np.arange(n_items), state
    picked = np.empty(n_picked, np.int64)
    if n_picked > 1 and n_picked > n_items / math.log2(n_picked):
        sampling.pick_by_scanning(n_items, state, picked)
        return picked, sampling.advance(state, n_items)
    sampling.pick_by_drawing(n_items, state, np.zeros(n_items // 8 + 1, np.uint8), picked)
    picked.sort()
    return picked, sampling.advance(state, n_picked)


def column_samples(
    batch: Batch, rows: Array, n_threads: int, memory: Allocator
) -> list[ColumnSample]:
    if isinstance(batch, SparseBatch):
        return _sparse_samples(batch.to_columns(), rows, memory)
    return _dense_samples(batch, rows, n_threads)


def column_ranges(n_cols: int, n_rows: int, n_threads: int) -> list[slice]:
    """Choose the columns of a dense table to copy together, in equal shares for the threads."""
    at_once = max(COLUMNS_AT_ONCE, CELLS_AT_ONCE // max(1, n_rows))
    n_groups = n_threads * math.ceil(n_cols / at_once / n_threads)
    ends = pairwise(even_blocks(n_cols, max(1, n_groups)).tolist())
    return [slice(start, stop) for start, stop in ends if stop > start]


def _dense_samples(batch: DenseBatch, rows: Array, n_threads: int) -> list[ColumnSample]:
    return [
        (np.arange(columns.start, columns.stop), partial(batch.sample, rows, columns))
        for columns in column_ranges(batch.n_cols, len(rows), n_threads)
    ]


def _sampled_values(batch: SparseBatch, rows: Array, memory: Allocator) -> tuple[Array, Array]:
    """Return each column's offset among the values of some rows, and those values."""
    lengths = np.empty(batch.n_cols, np.int64)
    is_sampled = np.zeros(batch.n_rows, bool)
    is_sampled[rows] = True

    def values_of(columns: slice) -> Array:
        own = segments_of(batch, columns)
        kept = np.flatnonzero(is_sampled[own.indices])
        lengths[columns] = np.diff(kept.searchsorted(own.indptr))
        return own.values[kept]

    pieces = map(values_of, ranges_of(batch.indptr, memory.at_once))
    values = joined(pieces, batch.values.dtype, memory)
    return offsets_of(lengths), values


def _sparse_samples(batch: SparseBatch, rows: Array, memory: Allocator) -> list[ColumnSample]:
    """Columns of about one length go together, padded as if absent, so NumPy can sort them."""
    indptr, values = batch.indptr, batch.values
    if len(rows) < batch.n_rows:
        indptr, values = _sampled_values(batch, rows, memory)
    lengths = np.diff(indptr)

    def padded(columns: Array) -> Array:
        places = np.arange(lengths[columns].max())
        samples = values.take(indptr[columns, None] + places, mode="clip")
        samples[places >= lengths[columns, None]] = 0 if batch.schema.missing is None else np.nan
        return samples

    groups: list[ColumnSample] = []
    bit_lengths = np.frexp(lengths)[1]
    for n_bits in np.flatnonzero(np.bincount(bit_lengths)).tolist():
        alike = np.flatnonzero(bit_lengths == n_bits)
        at_once = max(1, CELLS_AT_ONCE >> n_bits)
        for columns in np.split(alike, range(at_once, len(alike), at_once)):
            groups.append((columns, partial(padded, columns)))
    return groups
