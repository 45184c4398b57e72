"""New plain bins from old: some of the rows, some of the features, or two sets side by side."""

from collections.abc import Iterator

import numpy as np

from gbjit.api.bins.binned import NO_ENTRIES, Binned, Columns, Entries
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.common.arrays import Array, offsets_of, segment_range, spans
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.common.spool import Shelf
from gbjit.api.inputs.pieces import ranges_of
from gbjit.kernels.pages.slicing import find_index

BIN_DTYPES = np.dtype(np.uint8), np.dtype(np.uint16), np.dtype(np.uint32)


def bin_sizes(n_bins: Array) -> Array:
    """Find the item size of each feature's `bin_dtype`."""
    return 1 + (n_bins > 1 << 8) + 2 * (n_bins > 1 << 16)


def empty_columns(
    features: Array, mappers: BinMappers, n_rows: int, memory: Allocator = MEMORY
) -> list[Columns]:
    """Make room for some ascending features, in one matrix for each type of bin."""
    if not len(features):
        return []
    sizes = bin_sizes(mappers.n_bins[features])
    by_dtype = {dtype: features[sizes == dtype.itemsize] for dtype in BIN_DTYPES}
    return [
        Columns(js, memory.empty((len(js), n_rows), dtype))
        for dtype, js in by_dtype.items()
        if len(js)
    ]


def kept(entries: Entries, memory: Allocator) -> Entries:
    """Copy the entries to `memory`."""
    features, indptr, rows, bins = entries
    return Entries(features.copy(), indptr.copy(), memory.keep(rows), memory.keep(bins))


def take_features(entries: Entries, chosen: Array, memory: Allocator = MEMORY) -> Entries:
    """Return the features at some positions, or under a mask, of `entries.features`."""
    starts, lengths = entries.indptr[:-1][chosen], np.diff(entries.indptr)[chosen]
    return _take_spans(entries, entries.features[chosen], starts, lengths, memory)


def _take_spans(
    entries: Entries, features: Array, starts: Array, lengths: Array, memory: Allocator
) -> Entries:
    indptr = offsets_of(lengths)
    rows, bins = memory.empty(indptr[-1], np.int32), memory.empty(indptr[-1], entries.bins.dtype)
    for some in ranges_of(indptr, memory.at_once):
        at = spans(starts[some], lengths[some])
        own = slice(indptr[some.start], indptr[some.stop])
        entries.rows.take(at, out=rows[own], mode="clip")  # "raise" would copy
        entries.bins.take(at, out=bins[own], mode="clip")
    return Entries(features, indptr, rows, bins)


def feature_range(entries: Entries, some: slice) -> Entries:
    """Return a view."""
    indptr, own = segment_range(entries.indptr, some)
    return Entries(entries.features[some], indptr, entries.rows[own], entries.bins[own])


def row_blocks(binned: Binned, at_once: int) -> Iterator[tuple[int, Binned]]:
    """Yield each block's first row, and the block: up to so many cells and entries, or one row."""
    entries = binned.entries
    width = sum(len(part.features) for part in binned.columns)
    waiting = [(0, binned.n_rows, entries.indptr[:-1], entries.indptr[1:])]
    while waiting:
        first, end, starts, stops = waiting.pop()
        if end - first > 1 and (end - first) * width + int((stops - starts).sum()) > at_once:
            middle = (first + end) // 2
            places = np.empty_like(starts)
            find_index(entries.indptr, entries.rows, middle, np.array([0, len(starts)]), places)
            waiting += (middle, end, places, stops), (first, middle, starts, places)
        elif end - first == binned.n_rows:
            yield 0, binned
        else:
            own = _take_spans(entries, entries.features, starts, stops - starts, MEMORY)
            columns = [Columns(js, bins[:, first:end].copy()) for js, bins in binned.columns]
            yield first, Binned(end - first, columns, own._replace(rows=own.rows - first))


def as_entries(columns: Columns, mappers: BinMappers) -> Entries:
    is_entry = columns.bins != mappers.features["most_freq_bin"][columns.features, None]
    rows = is_entry.nonzero()[1].astype(np.int32)
    return Entries(columns.features, offsets_of(is_entry.sum(1)), rows, columns.bins[is_entry])


def merge_entries(parts: Shelf[Entries], memory: Allocator = MEMORY) -> Entries:
    """Join one or more parts that have no feature in common."""
    # Copies, so that no part of a shelf stays mapped.
    heads = [(part.features.copy(), np.diff(part.indptr), part.bins.dtype) for part in parts]
    features, lengths, dtypes = zip(*heads, strict=True)
    indptr = offsets_of(np.concatenate(lengths))
    at = 0
    rows = memory.empty(indptr[-1], np.int32)
    bins = memory.empty(indptr[-1], np.result_type(*set(dtypes)))
    for part in parts:
        own = slice(at, at := at + len(part.rows))
        rows[own], bins[own] = part.rows, part.bins
    merged = Entries(np.concatenate(features), indptr, rows, bins)
    in_order = (np.diff(merged.features) > 0).all()
    return merged if in_order else take_features(merged, merged.features.argsort(), memory)


def with_entries(entries: Entries, more: Iterator[Entries], memory: Allocator) -> Entries:
    """Add more entries, which wait in `memory` until all are known."""
    with memory.shelf() as parts:
        parts.extend(more)
        if not len(parts):
            return entries
        found = merge_entries(parts, memory) if len(parts) > 1 else kept(parts[0], memory)
    return merge_entries([entries, found], memory) if len(entries.features) else found


def take_rows(binned: Binned, rows: Array, memory: Allocator = MEMORY) -> Binned:
    """Select rows by checked numbers, in any order and with repeats."""
    columns = []
    entries = binned.entries
    for features, bins in binned.columns:
        out = memory.empty((len(features), len(rows)), bins.dtype)
        columns.append(Columns(features, bins.take(rows, 1, out, "clip")))  # "raise" would copy
    # Each range costs a pass over the rows anyway.
    ranges = ranges_of(entries.indptr, max(memory.at_once, binned.n_rows))
    taken = (_rows_of(feature_range(entries, some), rows, binned.n_rows) for some in ranges)
    return Binned(len(rows), columns, with_entries(NO_ENTRIES, taken, memory))


def _rows_of(entries: Entries, rows: Array, n_rows: int) -> Entries:
    from scipy.sparse import csc_array  # slow to import

    features, indptr, entry_rows, bins = entries
    # With int64 indices, repeats cannot overflow SciPy's offsets. It keeps the stored zeros.
    taken = csc_array((bins, entry_rows.astype(np.int64), indptr), (n_rows, len(features)))[rows]
    taken.sort_indices()
    indptr, entry_rows = taken.indptr.astype(np.int64), taken.indices.astype(np.int32)
    return Entries(features, indptr, entry_rows, taken.data)


def side_by_side(
    left: Binned, right: Binned, n_left_features: int, memory: Allocator = MEMORY
) -> Binned:
    columns = [Columns(features + n_left_features, bins) for features, bins in right.columns]
    entries = right.entries._replace(features=right.entries.features + n_left_features)
    entries = merge_entries([left.entries, entries], memory)
    return Binned(left.n_rows, [*left.columns, *columns], entries)
