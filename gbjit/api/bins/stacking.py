"""Joining the bins of batches of rows into those of one table."""

import numpy as np

from gbjit.api.bins.binned import Binned, Columns, Entries
from gbjit.api.bins.mapper import BinMappers, bin_dtype
from gbjit.api.bins.rearranging import (
    as_entries,
    bin_sizes,
    empty_columns,
    merge_entries,
    take_features,
)
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.common.spool import Shelf
from gbjit.kernels.binning.stacking import place_entries

ROW_BYTES = 4  # what an entry takes besides its bin


def as_chunk(binned: Binned) -> Binned:
    """Leave out the features without entries, so that a batch of wide data stays small."""
    features, indptr, rows, bins = binned.entries
    used = np.flatnonzero(np.diff(indptr))
    entries = Entries(features[used], np.append(0, indptr[used + 1]), rows, bins)
    return binned._replace(entries=entries)


class Stack:
    """Joins chunks from `as_chunk`, which are in row order, and frees each once it is copied.

    The list is emptied on the way. No step loses a bin, so after an error, such as a lack of
    memory, the constructor or `join` can be called again.
    """

    def __init__(
        self, chunks: Shelf[Binned], mappers: BinMappers, memory: Allocator = MEMORY
    ) -> None:
        self._chunks = chunks
        n_rows = sum(chunk.n_rows for chunk in chunks)
        n_bins = mappers.features["n_bins"]
        is_dense, has_gaps = _choose_dense(chunks, mappers, n_rows)
        counts = np.zeros(len(mappers), np.int64)
        for i, chunk in enumerate(chunks):
            if not all(is_dense[features].all() for features, _ in chunk.columns):
                chunks[i] = chunk = _keeping_columns(chunk, is_dense, mappers)
            counts[chunk.entries.features] += np.diff(chunk.entries.indptr)
        self._n_rows, self._counts = n_rows, counts  # of the chunks that are still to be copied

        columns = empty_columns(np.flatnonzero(is_dense), mappers, n_rows, memory)
        sparse = np.flatnonzero(~is_dense & (n_bins > 0))
        indptr = offsets_of(counts[sparse])
        rows = memory.empty(indptr[-1], np.int32)
        bins = memory.empty(indptr[-1], bin_dtype(int(n_bins[sparse].max(initial=0))))
        self._whole = Binned(n_rows, columns, Entries(sparse, indptr, rows, bins))
        self._places = np.zeros(len(mappers), np.int64)  # in its matrix, or among the entries
        self._sizes = np.where(is_dense, bin_sizes(n_bins), 0)  # of its matrix's bins; 0 if none
        self._places[sparse] = np.arange(len(sparse))
        for features, matrix in columns:
            self._places[features] = np.arange(len(features))
            gaps = has_gaps[features]
            matrix[gaps] = mappers.features["most_freq_bin"][features[gaps], None]

    def join(self) -> Binned:
        while len(self._chunks):
            chunk = self._chunks[-1]
            features = chunk.entries.features
            first_row = self._n_rows - chunk.n_rows
            n_earlier = self._counts[features] - np.diff(chunk.entries.indptr)
            for _, matrix in self._whole.columns:
                self._fill_matrix(chunk, matrix[:, first_row : self._n_rows])
            self._fill_entries(chunk.entries, first_row, n_earlier)
            self._chunks.pop()
            self._n_rows, self._counts[features] = first_row, n_earlier
        return self._whole

    def _fill_matrix(self, chunk: Binned, out: Array) -> None:
        for features, bins in chunk.columns:
            if bins.dtype == out.dtype:
                out[self._places[features]] = bins
        belongs = self._sizes[chunk.entries.features] == out.itemsize
        features, indptr, rows, bins = take_features(chunk.entries, belongs)
        out[self._places[features].repeat(np.diff(indptr)), rows] = bins

    def _fill_entries(self, entries: Entries, first_row: int, n_earlier: Array) -> None:
        belongs = self._sizes[entries.features] == 0
        out = self._whole.entries
        features, indptr, rows, bins = entries if belongs.all() else take_features(entries, belongs)
        if len(rows):
            starts = out.indptr[self._places[features]] + n_earlier[belongs]
            place_entries(indptr, rows, bins, int(first_row), starts, out.rows, out.bins)


def _choose_dense(chunks: Shelf[Binned], mappers: BinMappers, n_rows: int) -> tuple[Array, Array]:
    """Say which features become columns, and which have rows that no chunk holds as a column.

    A feature keeps its form if the chunks agree on it, and otherwise takes the smaller one.
    """
    n_bins = mappers.features["n_bins"]
    n_in_columns, n_entries = np.zeros((2, len(mappers)), np.int64)
    for chunk in chunks:
        n_entries[chunk.entries.features] += np.diff(chunk.entries.indptr)
        for features, _ in chunk.columns:
            n_in_columns[features] += chunk.n_rows
    has_gaps = n_in_columns < n_rows
    for chunk in chunks:
        for features, bins in chunk.columns:
            mixed = features[gaps := has_gaps[features]]
            n_entries[mixed] += (bins[gaps] != mappers.features["most_freq_bin"][mixed, None]).sum(
                1
            )
    sizes = bin_sizes(n_bins)
    is_smaller = (n_in_columns > 0) & (n_rows * sizes <= n_entries * (ROW_BYTES + sizes))
    return (n_bins > 0) & (~has_gaps | is_smaller), has_gaps


def _keeping_columns(chunk: Binned, is_dense: Array, mappers: BinMappers) -> Binned:
    """Turn the columns of all but the dense features into entries."""
    columns = []
    entries = [chunk.entries]
    for features, bins in chunk.columns:
        keep = is_dense[features]
        columns.append(Columns(features[keep], bins[keep]))
        entries.append(as_entries(Columns(features[~keep], bins[~keep]), mappers))
    return Binned(chunk.n_rows, columns, merge_entries(entries))
