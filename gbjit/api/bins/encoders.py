"""Running the kernels that turn some features of a batch into bins."""

from typing import Any

import numpy as np

from gbjit.api.bins.binned import Entries
from gbjit.api.bins.lookup import Lookups
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.errors import RowError
from gbjit.api.common.memory import Allocator
from gbjit.api.common.scalars import MAX_SIZE
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.schema import Schema
from gbjit.api.inputs.sparse import SparseBatch
from gbjit.kernels.binning import encoding, sparse_encoding
from gbjit.kernels.jit.threads import balanced_blocks, even_blocks, threads_for


def encode_dense(
    batch: DenseBatch, lookups: Lookups, features: Array, out: Array, n_threads: int
) -> None:
    """Fill one line of `out` for each of `features`."""
    # An int64 must round to float32 directly, not by way of float64.
    for first_row, table in batch.chunks(np.float32 if lookups.all_rounded else None):
        n_blocks = threads_for(4 * len(table) * len(features), n_threads)
        faults = np.empty(n_blocks, np.int64)
        encoding.encode_table(
            table, even_blocks(len(table), n_blocks), features, *lookups.grids,
            *_scratch(n_blocks), first_row, out, faults, n_threads=n_blocks,
        )  # fmt: skip
        if faults.max() >= 0:
            row, line = divmod(int(faults[faults >= 0][0]), len(features))
            column = int(features[line])
            raise _no_category(batch.schema, first_row + row, column, table[row, column])


class SparseEncoder:
    """Bins ascending `features` of a canonical batch."""

    def __init__(
        self, batch: SparseBatch, lookups: Lookups, features: Array, n_threads: int
    ) -> None:
        # Transposing costs more than anything else, so columns that are not needed go first.
        if batch.by_column:
            self._starts, self._stops = batch.indptr[features], batch.indptr[features + 1]
        else:
            batch = batch.to_columns(features)
            self._starts, self._stops = batch.indptr[:-1], batch.indptr[1:]
        self._batch, self._features, self._n_threads = batch, features, n_threads
        self._offsets = offsets_of(self._stops - self._starts)
        self._source = (
            self._starts, self._stops, batch.indices, batch.values, features,
            lookups.packed.features, lookups.absences(batch.schema.missing is not None).readings,
            *lookups.edges,
        )  # fmt: skip

    def fill(self, first_row: int, out: Array) -> None:
        """Fill each feature's line of `out` with the bins of the rows from `first_row` on."""
        n_entries = int(self._offsets[-1]) * out.shape[1] // max(1, self._batch.n_rows)
        n_blocks = threads_for(8 * n_entries + out.size // 16, self._n_threads)
        faults = np.empty(n_blocks, np.int64)
        sparse_encoding.encode_columns(
            *self._source, *_scratch(n_blocks), balanced_blocks(self._offsets, n_blocks),
            first_row, out, faults, n_threads=n_blocks,
        )  # fmt: skip
        self._check(faults)

    def entries(self, dtype: np.dtype[Any], memory: Allocator) -> Entries:
        """Leaves out absent entries, so they must belong in each feature's most frequent bin."""
        n_entries = int(self._offsets[-1])
        n_blocks = threads_for(8 * n_entries, self._n_threads)
        blocks, faults = balanced_blocks(self._offsets, n_blocks), np.empty(n_blocks, np.int64)
        firsts, counts = self._offsets[blocks], np.empty(len(self._features), np.int64)
        rows, bins = memory.empty(n_entries, np.int32), memory.empty(n_entries, dtype)
        sparse_encoding.encode_entries(
            *self._source, *_scratch(n_blocks), blocks, firsts, rows, bins, counts, faults,
            n_threads=n_blocks,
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
            batch, entry = self._batch, faults[faults >= 0][0]
            column = int(self._features[self._stops.searchsorted(entry, "right")])
            raise _no_category(batch.schema, batch.indices[entry], column, batch.values[entry])


def _scratch(n_blocks: int) -> tuple[Array, Array]:
    """For a batch of values, and for their places among the edges."""
    return np.empty((n_blocks, encoding.BATCH)), np.empty((n_blocks, encoding.BATCH), np.int64)


def _no_category(schema: Schema, row: int, column: int, value: Any) -> ValueError:
    return RowError(
        "", row, f", {schema.describe(column)} holds {value}, "
        f"but a category is a whole number up to {MAX_SIZE:,}",
    )  # fmt: skip
