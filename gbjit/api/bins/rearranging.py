"""New plain bins from old: some of the rows, some of the features, or two sets side by side."""

import numpy as np

from gbjit.api.bins.binned import NO_ENTRIES, Binned, Columns, Entries
from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.inputs.arrays import Array, offsets_of

BIN_DTYPES = np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.uint32)


def bin_sizes(n_bins: Array) -> Array:
    """The item size of each feature's `bin_dtype`."""
    return np.select([n_bins <= 1 << 8, n_bins <= 1 << 16], [1, 2], 4)


def empty_columns(features: Array, mappers: MapperTable, n_rows: int) -> list[Columns]:
    """Room for some ascending features, in one matrix for each type of bin."""
    sizes = bin_sizes(mappers.features["n_bins"][features])
    by_dtype = {dtype: features[sizes == dtype.itemsize] for dtype in BIN_DTYPES}
    return [
        Columns(js, np.empty((len(js), n_rows), dtype)) for dtype, js in by_dtype.items() if len(js)
    ]


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges start:start + length, one after another."""
    offsets = offsets_of(lengths)
    return (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])


def take_features(entries: Entries, lines: Array) -> Entries:
    """The features at some positions, or under a mask, of `entries.features`."""
    lengths = np.diff(entries.indptr)[lines]
    at = spans(entries.indptr[:-1][lines], lengths)
    return Entries(entries.features[lines], offsets_of(lengths), entries.rows[at], entries.bins[at])


def as_entries(columns: Columns, mappers: MapperTable) -> Entries:
    is_entry = columns.bins != mappers.features["most_frequent"][columns.features, None]
    rows = is_entry.nonzero()[1].astype(np.int32)
    return Entries(columns.features, offsets_of(is_entry.sum(1)), rows, columns.bins[is_entry])


def merge_entries(parts: list[Entries]) -> Entries:
    """One or more parts that have no feature in common, as one."""
    merged = Entries(
        np.concatenate([part.features for part in parts]),
        offsets_of(np.concatenate([np.diff(part.indptr) for part in parts])),
        np.concatenate([part.rows for part in parts]),
        np.concatenate([part.bins for part in parts]),
    )
    in_order = (np.diff(merged.features) > 0).all()
    return merged if in_order else take_features(merged, merged.features.argsort())


def take_rows(binned: Binned, rows: Array) -> Binned:
    """Checked row numbers, in any order and with repeats."""
    columns = [Columns(features, bins.take(rows, axis=1)) for features, bins in binned.columns]
    features, indptr, entry_rows, bins = binned.entries
    if not len(features):
        return Binned(len(rows), columns, NO_ENTRIES)
    from scipy.sparse import csc_array  # slow to import

    # With int64 indices, repeats cannot overflow SciPy's offsets. It keeps the stored zeros.
    shape = binned.n_rows, len(features)
    taken = csc_array((bins, entry_rows.astype(np.int64), indptr), shape=shape)[rows]
    taken.sort_indices()
    indptr, entry_rows = taken.indptr.astype(np.int64), taken.indices.astype(np.int32)
    return Binned(len(rows), columns, Entries(features, indptr, entry_rows, taken.data))


def side_by_side(left: Binned, right: Binned, n_left_features: int) -> Binned:
    columns = [Columns(features + n_left_features, bins) for features, bins in right.columns]
    entries = right.entries._replace(features=right.entries.features + n_left_features)
    return Binned(left.n_rows, [*left.columns, *columns], merge_entries([left.entries, entries]))
