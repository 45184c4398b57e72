"""From a batch of raw values to its bins."""

from typing import Any

import numpy as np

from gbjit.api.bins.binned import Binned, Columns
from gbjit.api.bins.encoders import SparseEncoder, encode_dense
from gbjit.api.bins.lookup import Lookups
from gbjit.api.bins.mapper import bin_dtype
from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.common.arrays import Array
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.pieces import by_column
from gbjit.api.inputs.sparse import SparseBatch


def bin_batch(
    batch: Batch, mappers: MapperTable, n_threads: int, memory: Allocator = MEMORY
) -> Binned:
    """A sparse batch must be canonical. The result shares no memory with the batch.

    An unusable feature is not stored, but its values must still be valid categories.
    """
    batch = by_column(batch, memory)
    if isinstance(batch, SparseBatch):
        return _bin_sparse(batch, mappers.lookups, n_threads, memory)
    return _bin_dense(batch, mappers.lookups, n_threads, memory)


def _bin_dense(batch: DenseBatch, lookups: Lookups, n_threads: int, memory: Allocator) -> Binned:
    if len(unusable := lookups.unusable_categoricals):
        [(_, bins)] = _empty({bin_dtype(0): unusable}, batch.n_rows, memory)
        encode_dense(batch, lookups, unusable, bins, n_threads)
    columns = _empty(lookups.usable, batch.n_rows, memory)
    for features, bins in columns:
        encode_dense(batch, lookups, features, bins, n_threads)
    return Binned(batch.n_rows, columns)


def _bin_sparse(batch: SparseBatch, lookups: Lookups, n_threads: int, memory: Allocator) -> Binned:
    if len(unusable := lookups.unusable_categoricals):
        SparseEncoder(batch, lookups, unusable, n_threads).entries(bin_dtype(0), memory)
    _, mostly_absent, others = lookups.absences(batch.schema.missing is not None)
    dtype = bin_dtype(lookups.packed.n_bins[mostly_absent].max(initial=0))
    entries = SparseEncoder(batch, lookups, mostly_absent, n_threads).entries(dtype, memory)
    columns = _empty(others, batch.n_rows, memory)
    for features, bins in columns:
        SparseEncoder(batch, lookups, features, n_threads).fill(0, bins)
    return Binned(batch.n_rows, columns, entries)


def _empty(groups: dict[np.dtype[Any], Array], n_rows: int, memory: Allocator) -> list[Columns]:
    return [Columns(js, memory.empty((len(js), n_rows), dtype)) for dtype, js in groups.items()]
