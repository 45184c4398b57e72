"""Rows' bins as LightGBM stores them.

A store has one value for each row. 0 means that each of its features is in its most frequent bin;
the values from 1 are the features' *slots*, one after the other (`mappers.slot_counts`). A dense
store has every row's value, in 4, 8, 16 or 32 bits. A sparse one has the others than 0, each after
a one-byte gap from the row before; a longer gap is bridged by gaps of 255 with the value 0.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from gbjit.api.bins.binned import NO_ENTRIES, Binned, Columns, Entries
from gbjit.api.bins.mapper import bin_dtype
from gbjit.api.common.arrays import Array, offsets_of
from gbjit.api.common.memory import Allocator
from gbjit.api.dataset.files.lightgbm.layout import Cursor, field, interleave, padded
from gbjit.api.dataset.files.lightgbm.mappers import slot_counts

_NIBBLE_SLOTS = 15
_MAX_GAP = 255


def _value_size(n_slots: Any) -> Any:
    return 1 + (n_slots > 0xFF) + 2 * (n_slots > 0xFFFF)


def encode_dense(bins: Array, most_freq_bin: int, n_slots: int) -> bytes:
    """Return the store of one feature."""
    dtype = f"<u{_value_size(n_slots)}"
    values = bins.astype(dtype)
    if most_freq_bin:
        values += 1
        values *= bins != most_freq_bin
    if n_slots <= _NIBBLE_SLOTS:
        odd, values = values[1::2], values[::2]
        values[: len(odd)] |= odd << 4
    return field(values, dtype)


def encode_sparse(entries: Entries, records: Array) -> Array:
    """Encode a store for each feature in turn. `records` are those of the same features."""
    _, indptr, rows, bins = entries
    lengths = np.diff(indptr)
    steps = np.diff(rows, prepend=np.int32(0))
    firsts = indptr[:-1][lengths > 0]
    steps[firsts] = rows[firsts]
    n_bridges = np.maximum(steps - 1, 0) // _MAX_GAP
    ends = offsets_of(n_bridges + 1)
    gaps, values = np.full(ends[-1], _MAX_GAP, np.uint8), np.zeros(ends[-1], np.uint32)
    gaps[ends[1:] - 1] = steps - n_bridges * _MAX_GAP
    values[ends[1:] - 1] = bins + (records["most_freq_bin"] > 0).repeat(lengths).astype(np.uint32)

    counts = np.diff(ends[indptr]).astype("<i8")
    sizes = _value_size(slot_counts(records))
    by_size = [
        (values[(sizes == n).repeat(counts)].astype(f"<u{n}"), n * counts * (sizes == n))
        for n in (1, 2, 4)
    ]
    last_gap = None, padded(counts + 1) - counts
    return interleave(
        [(counts, 8), (gaps, counts), last_gap, *by_size, (None, -counts * sizes % 8)]
    )


class _SparseStores:
    """Stores whose values have one size, end to end."""

    def __init__(self) -> None:
        self.gaps, self.values = bytearray(), bytearray()
        self.spans: list[int] = []  # for each: its first slot, its slots, and its values


class Decoder:
    """Gathers the groups' stores. Sparse ones are converted together, as there can be millions.

    Features are in inner order, and slots are numbered through all of them.
    """

    def __init__(self, n_rows: int, records: Array, columns: Array) -> None:
        self._n_rows = n_rows
        self._columns = columns
        counts = slot_counts(records)
        offsets = offsets_of(counts)
        self._first_slots: list[int] = offsets.tolist()
        self._most_frequent = records["most_freq_bin"]
        self._n_bins = records["n_bins"]
        self._slot_columns = columns.astype(np.int32).repeat(counts)
        bins = np.arange(offsets[-1]) - (offsets[:-1] - (self._most_frequent == 0)).repeat(counts)
        self._slot_bins = bins.astype(bin_dtype(int(self._n_bins.max(initial=0))))
        self._slot_is_idle = bins == self._most_frequent.repeat(counts)
        self._plain: dict[int, Array] = {}  # by feature; views of the file
        self._bundles: list[tuple[int, int, Array]] = []
        self._sparse: defaultdict[int, _SparseStores] = defaultdict(_SparseStores)

    def gather(self, group: Cursor, start: int, stop: int, is_sparse: bool) -> None:
        """Take the next store, which holds the features start:stop."""
        first_slot = self._first_slots[start]
        n_slots = self._first_slots[stop] - first_slot
        size = _value_size(n_slots)
        if is_sparse:
            stores = self._sparse[size]
            count = group.count()
            stores.gaps += group.take(count, 8 - count % 8)
            stores.values += group.take(count * size, -count * size % 8)
            stores.spans += first_slot, n_slots, count
            return
        length = (self._n_rows + 1) // 2 if n_slots <= _NIBBLE_SLOTS else self._n_rows
        store = group.array(f"<u{size}", length)
        if stop - start == 1:
            self._plain[start] = store
        else:
            self._bundles.append((first_slot, n_slots, store))

    def binned(self, memory: Allocator) -> Binned:
        listed = np.sort(np.delete(self._columns, list(self._plain)))
        entries = self._entries(listed) if len(listed) else NO_ENTRIES
        return Binned(self._n_rows, list(self._plain_columns(memory)), entries)

    def _plain_columns(self, memory: Allocator) -> Iterator[Columns]:
        by_dtype = defaultdict(list)
        for feature in sorted(self._plain, key=self._columns.item):
            by_dtype[bin_dtype(self._n_bins.item(feature))].append(feature)
        for dtype, features in by_dtype.items():
            bins = memory.empty((len(features), self._n_rows), dtype)
            for column, feature in zip(bins, features, strict=True):
                first, stop = self._first_slots[feature : feature + 2]
                bin_of = np.append(self._most_frequent[feature], self._slot_bins[first:stop])
                values = self._dense_values(self._plain[feature], stop - first)
                bin_of.astype(dtype).take(values, out=column, mode="clip")  # "raise" would copy
            yield Columns(self._columns[features], bins)

    def _dense_values(self, store: Array, n_slots: int) -> Array:
        if n_slots <= _NIBBLE_SLOTS:
            store = np.column_stack([store & 15, store >> 4]).ravel()[: self._n_rows]
        _check_values(store.max(initial=0), n_slots)
        return store

    def _entries(self, features: Array) -> Entries:
        from scipy.sparse import coo_array  # slow to import

        parts = []
        for rows, slots in self._rows_and_slots():
            if self._slot_is_idle[slots].any():
                raise ValueError("a store lists a row in its feature's most frequent bin")
            parts.append((self._slot_bins[slots], rows.astype(np.int32), self._slot_columns[slots]))
        bins, rows, columns = map(np.concatenate, zip(*parts, strict=True))
        parts.clear()
        by_column = coo_array((bins, (rows, columns)), (self._n_rows, features[-1] + 1)).tocsc()
        indptr = np.append(by_column.indptr[features], len(bins)).astype(np.int64)
        rows = by_column.indices.astype(np.int32, copy=False)
        return Entries(features, indptr, rows, by_column.data)

    def _rows_and_slots(self) -> Iterator[tuple[Array, Array]]:
        for first_slot, n_slots, store in self._bundles:
            values = self._dense_values(store, n_slots)
            rows = np.flatnonzero(values)
            yield rows, values[rows] + np.int64(first_slot - 1)
        for size, stores in self._sparse.items():
            first_slots, slots, counts = np.reshape(stores.spans, (-1, 3)).T
            gaps, values = (
                np.frombuffer(stores.gaps, "u1"),
                np.frombuffer(stores.values, f"<u{size}"),
            )
            starts = offsets_of(counts)[:-1]
            reached = offsets_of(gaps)
            rows = reached[1:] - reached[starts].repeat(counts)
            firsts = starts[counts > 0]
            repeats_row = np.count_nonzero(gaps == 0) > np.count_nonzero(gaps[firsts] == 0)
            if repeats_row or rows.max(initial=-1) >= self._n_rows:
                raise ValueError("a sparse store has a row twice, or one beyond the last")
            _check_values(np.maximum.reduceat(values, firsts), slots[counts > 0])
            is_entry = values > 0
            yield rows[is_entry], (values + (first_slots - 1).repeat(counts))[is_entry]


def _check_values(greatest: Any, n_slots: Any) -> None:
    if np.any(greatest > n_slots):
        raise ValueError("a store has a bin that its mappers lack")
