"""The sampled values of a batch, a few columns at a time."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.memory import Allocator
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.pieces import joined, ranges_of, segments_of
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.kernels.jit.threads import even_blocks

COLUMNS_AT_ONCE = 16  # sampled together: a cache line of a row-major float32 table
CELLS_AT_ONCE = 1 << 18  # short columns come in greater numbers, to repay the calls

# Some columns, and a function that copies their sample: a line of floats for each, in any order.
# Lines may be shorter than the sample, by leaving out absent entries.
Group = tuple[Array, Callable[[], Array]]


def sample_groups(batch: Batch, rows: Array, n_threads: int, memory: Allocator) -> list[Group]:
    if isinstance(batch, SparseBatch):
        return _sparse_groups(batch.to_columns(), rows, memory)
    return _dense_groups(batch, rows, n_threads)


def column_ranges(n_cols: int, n_rows: int, n_threads: int) -> list[slice]:
    """The columns of a dense table to copy together, in equal shares for the threads."""
    at_once = max(COLUMNS_AT_ONCE, CELLS_AT_ONCE // max(1, n_rows))
    n_groups = n_threads * math.ceil(n_cols / at_once / n_threads)
    ends = pairwise(even_blocks(n_cols, max(1, n_groups)).tolist())
    return [slice(start, stop) for start, stop in ends if stop > start]


def _dense_groups(batch: DenseBatch, rows: Array, n_threads: int) -> list[Group]:
    return [
        (np.arange(columns.start, columns.stop), partial(batch.sample, rows, columns))
        for columns in column_ranges(batch.n_cols, len(rows), n_threads)
    ]


def _sampled_values(batch: SparseBatch, rows: Array, memory: Allocator) -> tuple[Array, Array]:
    """Each column's offset among the values of some rows, and those values."""
    is_sampled, lengths = np.zeros(batch.n_rows, bool), np.empty(batch.n_cols, np.int64)
    is_sampled[rows] = True

    def values_of(columns: slice) -> Array:
        own = segments_of(batch, columns)
        kept = np.flatnonzero(is_sampled[own.indices])
        lengths[columns] = np.diff(kept.searchsorted(own.indptr))
        return own.values[kept]

    pieces = map(values_of, ranges_of(batch.indptr, memory.at_once))
    values = joined(pieces, batch.values.dtype, memory)
    return offsets_of(lengths), values


def _sparse_groups(batch: SparseBatch, rows: Array, memory: Allocator) -> list[Group]:
    """Columns of about one length go together, padded as if absent, so NumPy can sort them."""
    indptr, values = batch.indptr, batch.values
    if len(rows) < batch.n_rows:
        indptr, values = _sampled_values(batch, rows, memory)
    lengths = np.diff(indptr)

    def padded(columns: Array) -> Array:
        places = np.arange(lengths[columns].max())
        lines = values.take(indptr[columns, None] + places, mode="clip")
        lines[places >= lengths[columns, None]] = 0 if batch.schema.missing is None else np.nan
        return lines

    groups: list[Group] = []
    bit_lengths = np.frexp(lengths)[1]
    for n_bits in np.flatnonzero(np.bincount(bit_lengths)).tolist():
        alike, at_once = np.flatnonzero(bit_lengths == n_bits), max(1, CELLS_AT_ONCE >> n_bits)
        for columns in np.split(alike, range(at_once, len(alike), at_once)):
            groups.append((columns, partial(padded, columns)))
    return groups
