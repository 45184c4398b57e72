"""XGBoost's three layouts of bins, as plain arrays. A missing value has no bin in any of them.

A local bin counts from a feature's first; a global one is that plus the feature's `cut_ptr`.
"""

from typing import NamedTuple

import numpy as np

from gbjit.api.bins.binned import Binned
from gbjit.api.bins.cuts import Cuts, Presence
from gbjit.api.bins.mapper import bin_dtype
from gbjit.api.common.arrays import Array, offsets_of, spans
from gbjit.api.matrix.entries import Entries

SLOTS_AT_ONCE = 1 << 20  # packed into bits


class GradientIndex(NamedTuple):
    """GHistIndexMatrix: row i has bins[row_ptr[i]:row_ptr[i + 1]], in feature order."""

    row_ptr: Array
    bins: Array  # local ones in the narrowest type if nothing is missing, else global uint32 ones
    is_local: bool
    hit_count: Array  # the values in each global bin
    cut_ptr: Array
    cut_values: Array  # each global bin's exclusive upper edge, or its category

    def __repr__(self) -> str:
        bins = f"{len(self.bins):,} {'local' if self.is_local else 'global'} bins"
        return f"<GradientIndex: {len(self.row_ptr) - 1:,} rows, {bins} as {self.bins.dtype}>"


class ColumnMatrix(NamedTuple):
    """Feature j has the local bins[feature_offsets[j]:feature_offsets[j + 1]]."""

    feature_offsets: Array
    bins: Array
    missing: Array  # for each slot of `bins`; only a dense column has slots without a value
    is_sparse: Array  # a sparse column has a slot for each value, and a dense one for each row
    row_offsets: Array
    row_ind: Array  # a sparse column j has the rows row_ind[row_offsets[j]:row_offsets[j + 1]]

    def __repr__(self) -> str:
        columns = f"{len(self.is_sparse):,} columns, {self.is_sparse.sum():,} of them sparse"
        return f"<ColumnMatrix: {columns}, {len(self.bins):,} slots as {self.bins.dtype}>"


class Ellpack(NamedTuple):
    """`row_stride` slots for each row, packed into bytes at `n_bits` each, high bit first."""

    buffer: Array
    row_stride: int
    n_bits: int
    null_value: int  # in the slots without a value
    is_local: bool  # then slot j has feature j's local bin; else global bins come first

    def __repr__(self) -> str:
        slots = f"{self.row_stride:,} slots a row, {self.n_bits} bits each"
        return f"<Ellpack: {slots}, {self.buffer.nbytes:,} bytes>"


def count_values(binned: Binned, cuts: Cuts, presence: Presence) -> Array:
    """Count each feature's values that are not missing."""
    counts = np.where(presence.is_usable | ~presence.is_mostly_missing, binned.n_rows, 0)
    counts[binned.entries.features] = np.diff(binned.entries.indptr)
    missing_bins = _missing_bins(cuts)
    for features, bins in binned.columns:
        for i in np.flatnonzero(presence.has_missing_bin[features]).tolist():
            j = features[i]
            counts[j] = np.count_nonzero(bins[i] != int(missing_bins[j]))
    return counts


def by_column(binned: Binned, cuts: Cuts, presence: Presence) -> Entries:
    """Find each feature's rows that have a value, and their local bins, as exact float32."""
    counts = count_values(binned, cuts, presence)
    missing_bins = _missing_bins(cuts)
    indptr = offsets_of(counts)
    rows, local = np.empty(indptr[-1], np.int32), np.zeros(indptr[-1], np.float32)
    features, _, entry_rows, bins = binned.entries
    at = spans(indptr[features], counts[features])
    rows[at], local[at] = entry_rows, bins - cuts.is_categorical[features].repeat(counts[features])
    for j in np.flatnonzero(~presence.is_usable & (counts > 0)).tolist():
        rows[indptr[j] : indptr[j + 1]] = np.arange(binned.n_rows)
    for features, matrix in binned.columns:
        for j, bins in zip(features.tolist(), matrix, strict=True):
            own = np.flatnonzero(bins != int(missing_bins[j]))
            span = slice(*indptr[j : j + 2])
            rows[span], local[span] = own, bins[own] - cuts.is_categorical[j]
    return Entries.of(indptr, rows, local)


def global_bins(rows: Entries, cuts: Cuts) -> Array:
    return cuts.indptr[rows.indices] + rows.data.astype(np.int32)


def gradient_index(rows: Entries, cuts: Cuts) -> GradientIndex:
    bins = global_bins(rows, cuts)
    is_local = rows.nnz == rows.n_segments * len(cuts.sizes)
    index = rows.data.astype(_local_dtype(cuts)) if is_local else bins.astype(np.uint32)
    hit_count = np.bincount(bins, minlength=len(cuts.values))
    return GradientIndex(
        rows.indptr, index, is_local, hit_count, cuts.indptr.copy(), cuts.values.copy()
    )


def column_matrix(columns: Entries, cuts: Cuts, n_rows: int, sparse_thresh: float) -> ColumnMatrix:
    counts = np.diff(columns.indptr)
    is_sparse = counts < sparse_thresh * n_rows
    offsets = offsets_of(np.where(is_sparse, counts, n_rows))
    of_sparse = is_sparse.repeat(counts)
    slots = offsets[:-1].repeat(counts) + columns.indices
    slots[of_sparse] = spans(offsets[:-1][is_sparse], counts[is_sparse])
    index, missing = np.zeros(offsets[-1], _local_dtype(cuts)), np.ones(offsets[-1], bool)
    index[slots], missing[slots] = columns.data, False
    row_offsets = offsets_of(counts * is_sparse)
    return ColumnMatrix(offsets, index, missing, is_sparse, row_offsets, columns.indices[of_sparse])


def ellpack(rows: Entries, cuts: Cuts) -> Ellpack:
    lengths = np.diff(rows.indptr)
    stride = int(lengths.max(initial=0))
    is_local = stride == len(cuts.sizes)
    null = int(cuts.sizes.max(initial=0)) if is_local else len(cuts.values)
    needs_null = not is_local or rows.nnz < stride * len(lengths)
    n_bits = max(1, (null + needs_null - 1).bit_length())
    buffer = np.empty((len(lengths) * stride * n_bits + 7) // 8, np.uint8)
    symbols = rows.data if is_local else global_bins(rows, cuts)
    step = 8 * (SLOTS_AT_ONCE // 8 // max(1, stride) + 1)  # rows that end on a whole byte
    for first in range(0, len(lengths), step):
        sizes = lengths[first : first + step]
        span = slice(rows.indptr[first], rows.indptr[first + len(sizes)])
        places = rows.indices[span] if is_local else spans(np.zeros_like(sizes), sizes)
        slots = np.full((len(sizes), stride), null, ">u4")
        slots[np.arange(len(sizes)).repeat(sizes), places] = symbols[span]
        bits = np.unpackbits(slots.view(np.uint8)).reshape(-1, 32)[:, -n_bits:]
        packed = np.packbits(bits)
        buffer[first * stride * n_bits // 8 :][: len(packed)] = packed
    return Ellpack(buffer, stride, n_bits, null, is_local)


def _missing_bins(cuts: Cuts) -> Array:
    """A numerical feature has its missing bin after its cuts, or not at all."""
    return np.where(cuts.is_categorical, 0, cuts.sizes)


def _local_dtype(cuts: Cuts) -> np.dtype[np.generic]:
    return bin_dtype(int(cuts.sizes.max(initial=0)))
