"""From a table of raw values to its bins: LightGBM's ValueToBin."""

from typing import Any

import numpy as np

from gbjit.api.bins.binned import Binned, Entries
from gbjit.api.bins.mapper import BinMappers, bin_dtype
from gbjit.api.bins.rearranging import empty_columns
from gbjit.api.bins.search_tables import Absences
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.errors import RowError
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.common.scalars import MAX_SIZE
from gbjit.api.inputs.batches import Batch
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.pieces import by_column
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.kernels.binning import encoding, sparse_encoding
from gbjit.kernels.jit.threads import balanced_blocks, even_blocks, threads_for


def apply_bins(
    table: Batch, mappers: BinMappers, n_threads: int, memory: Allocator = MEMORY
) -> Binned:
    """Bin a table, which must be canonical if sparse. The result shares no memory with it."""
    table = by_column(table, memory)
    # An unusable feature is not stored, but its values must still be valid categories.
    only_checked = ((mappers.is_categorical > 0) & (mappers.n_bins == 0)).nonzero()[0]
    if isinstance(table, DenseBatch):
        for features, bins in empty_columns(only_checked, mappers, table.n_rows, memory):
            encode_dense(table, mappers, features, bins, n_threads)
        columns = empty_columns(mappers.n_bins.nonzero()[0], mappers, table.n_rows, memory)
        for features, bins in columns:
            encode_dense(table, mappers, features, bins, n_threads)
        return Binned(table.n_rows, columns)

    if len(only_checked):
        SparseEncoder(table, mappers, only_checked, n_threads).entries(memory)
    absences = _absences(table, mappers)
    entries = SparseEncoder(table, mappers, absences.as_entries, n_threads).entries(memory)
    columns = empty_columns(absences.as_columns, mappers, table.n_rows, memory)
    for features, bins in columns:
        SparseEncoder(table, mappers, features, n_threads).fill(0, bins)
    return Binned(table.n_rows, columns, entries)


def encode_dense(
    batch: DenseBatch, mappers: BinMappers, features: Array, out: Array, n_threads: int,
    places: Array | None = None,
) -> None:  # fmt: skip
    """Fill out[i] with the bins of features[i]. Its mapper is number places[i], if that differs."""
    places = features if places is None else places
    # An int64 must round to float32 directly, not by way of float64.
    for first_row, table in batch.chunks(np.float32 if mappers.all_rounded else None):
        n_blocks = threads_for(4 * len(table) * len(features), n_threads)
        faults = np.empty(n_blocks, np.int64)
        encoding.encode_table(
            table, even_blocks(len(table), n_blocks), features, places, mappers.grids,
            _scratch(n_blocks), first_row, out, faults, n_threads=n_blocks,
        )  # fmt: skip
        if faults.max() >= 0:
            row, i = divmod(int(faults[faults >= 0][0]), len(features))
            column = int(features[i])
            raise _no_category(batch.schema, first_row + row, column, table[row, column])


class SparseEncoder:
    """Bins ascending `features` of a canonical batch. `places` is as in `encode_dense`."""

    def __init__(
        self, batch: SparseBatch, mappers: BinMappers, features: Array, n_threads: int,
        places: Array | None = None,
    ) -> None:  # fmt: skip
        places = features if places is None else places
        # Transposing costs more than anything else, so columns that are not needed go first.
        if batch.by_column:
            self._starts = batch.indptr[features]
            self._stops = batch.indptr[features + 1]
        else:
            batch = batch.to_columns(features)
            self._starts = batch.indptr[:-1]
            self._stops = batch.indptr[1:]
        self._batch = batch
        self._mappers = mappers
        self._features = features
        self._n_threads = n_threads
        self._offsets = offsets_of(self._stops - self._starts)
        self._source = sparse_encoding.SparseColumns(
            places, self._starts, self._stops, batch.indices, batch.values
        )
        edges, edge_bins = mappers.sorted_edges
        readings = _absences(batch, mappers).readings
        self._lookup = sparse_encoding.Lookup(mappers.features, readings, edges, edge_bins)

    def fill(self, first_row: int, out: Array) -> None:
        """Fill each feature's row of `out` with the bins of the rows from `first_row` on."""
        n_entries = int(self._offsets[-1]) * out.shape[1] // max(1, self._batch.n_rows)
        n_blocks = threads_for(8 * n_entries + out.size // 16, self._n_threads)
        faults = np.empty(n_blocks, np.int64)
        blocks = balanced_blocks(self._offsets, n_blocks)
        sparse_encoding.encode_columns(
            self._source, self._lookup, _scratch(n_blocks), blocks, first_row, out, faults,
            n_threads=n_blocks,
        )  # fmt: skip
        self._check(faults)

    def entries(self, memory: Allocator) -> Entries:
        """Leave out absent entries, so they must belong in each feature's most frequent bin."""
        n_entries = int(self._offsets[-1])
        n_blocks = threads_for(8 * n_entries, self._n_threads)
        blocks = balanced_blocks(self._offsets, n_blocks)
        faults = np.empty(n_blocks, np.int64)
        firsts = self._offsets[blocks]
        counts = np.empty(len(self._features), np.int64)
        rows = memory.empty(n_entries, np.int32)
        dtype = bin_dtype(self._mappers.n_bins[self._features].max(initial=0))
        bins = memory.empty(n_entries, dtype)
        sparse_encoding.encode_entries(
            self._source, self._lookup, _scratch(n_blocks), blocks, firsts, rows, bins, counts,
            faults, n_threads=n_blocks,
        )  # fmt: skip
        self._check(faults)
        indptr = offsets_of(counts)
        if indptr[-1] < n_entries:
            written = list(map(slice, firsts, firsts[:-1] + np.diff(indptr[blocks])))
            rows, bins = (
                np.concatenate([a[part] for part in written], out=memory.empty(indptr[-1], a.dtype))
                for a in (rows, bins)
            )
        return Entries(self._features, indptr, rows, bins)

    def _check(self, faults: Array) -> None:
        if faults.max() >= 0:
            batch = self._batch
            entry = faults[faults >= 0][0]
            column = int(self._features[self._stops.searchsorted(entry, "right")])
            raise _no_category(batch.schema, batch.indices[entry], column, batch.values[entry])


def _absences(batch: SparseBatch, mappers: BinMappers) -> Absences:
    return mappers.absent_as_zero if batch.schema.missing is None else mappers.absent_as_missing


def _scratch(n_blocks: int) -> encoding.Scratch:
    shape = n_blocks, encoding.BATCH
    return encoding.Scratch(np.empty(shape), np.empty(shape, np.int64))


def _no_category(schema: Schema, row: int, column: int, value: Any) -> ValueError:
    advice = "; round the column, or leave it out of categorical_feature"
    return RowError(
        "", row, f", {schema.describe(column)} holds {value}, "
        f"but a category is a whole number up to {MAX_SIZE:,}"
        + (advice if abs(value) < MAX_SIZE else ""),
    )  # fmt: skip
