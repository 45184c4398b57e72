"""Features too sparse for a column, and too entangled for a bundle.

Their entries are kept twice: by feature, for Split, and by row, for histograms. So that threads can
share out features, the second copy comes in groups, each with a range of the features.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np

from gbjit.api.bins.binned import Binned, Columns, Entries
from gbjit.api.bins.binned_checks import checked_entries
from gbjit.api.bins.mapper import BinMappers
from gbjit.api.bins.rearranging import feature_range, kept, row_blocks
from gbjit.api.bins.storage.store import Store, group_offsets
from gbjit.api.common.arrays import Array
from gbjit.api.common.memory import Allocator
from gbjit.api.common.scalars import MAX_SIZE
from gbjit.kernels.binning import stores
from gbjit.kernels.histogram.layout import StoredBins
from gbjit.kernels.jit.threads import balanced_blocks

ENTRIES_PER_GROUP = 8  # at least, in the average row: finding a row in a group costs about as much
MAX_GROUPS = 16


class MultiValueStore(Store):
    def __init__(
        self, feature_info: Array, group_ptr: Array, entries: Entries, row_ptr: Array, by_row: Array
    ) -> None:
        super().__init__(stores.ENTRIES, feature_info, group_ptr)
        self.entries = entries
        self.row_ptr = row_ptr
        self.by_row = by_row
        self.row_cost = ENTRIES_PER_GROUP + len(by_row) // row_ptr.size
        self.n_scratch_bins = int(self.n_group_bins.max())
        self.group_info["column_start"] = np.arange(len(row_ptr)) * row_ptr.shape[1]
        self.stored_bins = StoredBins(by_row, by_row[:0], row_ptr.ravel(), 0, 0, 0, 0)

    @classmethod
    def of(cls, feature_info: Array, entries: Entries, n_rows: int, memory: Allocator) -> Self:
        from scipy.sparse import csc_array  # slow to import

        _, indptr, rows, _ = entries = kept(entries, memory)
        most = min(MAX_GROUPS, max(1, len(rows) // (ENTRIES_PER_GROUP * max(1, n_rows))))
        group_ptr = np.unique(balanced_blocks(indptr, 1 << most.bit_length() - 1))
        offsets, n_group_bins = group_offsets(stores.ENTRIES, feature_info, group_ptr)
        by_row = memory.empty(len(rows), np.uint16 if n_group_bins.max() <= 1 << 16 else np.uint32)
        row_ptr, at = memory.empty((len(n_group_bins), n_rows + 1), np.int64), 0
        for group, own_ptr in enumerate(row_ptr):
            members = slice(*group_ptr[group : group + 2])
            whole = Binned(n_rows, [], feature_range(entries, members))
            for first_row, (height, _, block) in row_blocks(whole, memory.at_once):
                ptr = block.indptr
                group_bins = offsets[members].astype(by_row.dtype).repeat(np.diff(ptr)) + block.bins
                # SciPy would widen the rows to the type of its pointers.
                starts = ptr.astype(np.int32 if len(group_bins) <= MAX_SIZE else np.int64)
                matrix = csc_array((group_bins, block.rows, starts), (height, len(ptr) - 1)).tocsr()
                own_ptr[first_row : first_row + height + 1] = matrix.indptr.astype(np.int64) + at
                by_row[at : at + len(group_bins)] = matrix.data
                at += len(group_bins)
        return cls(feature_info, group_ptr, entries, row_ptr, by_row)

    def to_arrays(self) -> dict[str, Array]:
        _, indptr, rows, bins = self.entries
        by_feature = {"indptr": indptr, "rows": rows, "bins": bins}
        return by_feature | {"row_ptr": self.row_ptr, "by_row": self.by_row}

    @classmethod
    def from_arrays(
        cls, mappers: BinMappers, feature_info: Array, n_rows: int, arrays: Mapping[str, Array]
    ) -> Self:
        entries = Entries(feature_info["column"], arrays["indptr"], arrays["rows"], arrays["bins"])
        entries = checked_entries(entries, n_rows, mappers)
        group_ptr, row_ptr, by_row = arrays["line_ptr"], arrays["row_ptr"], arrays["by_row"]
        n_group_bins = group_offsets(stores.ENTRIES, feature_info, group_ptr)[1]
        if row_ptr.shape != (len(n_group_bins), n_rows + 1) or row_ptr.dtype != np.int64:
            raise ValueError("the multi-value store's offsets have the wrong shape or type")
        if by_row.shape != entries.rows.shape or by_row.dtype not in (np.uint16, np.uint32):
            raise ValueError("the multi-value store's bins have the wrong shape or type")
        for offsets, limit in zip(row_ptr, n_group_bins, strict=True):
            if offsets[0] < 0 or offsets[-1] > len(by_row) or (offsets[1:] < offsets[:-1]).any():
                raise ValueError("the multi-value store has an offset that is out of range")
            if by_row[offsets[0] : offsets[-1]].max(initial=0) >= limit:
                raise ValueError("the multi-value store has a bin that is out of range")
        return cls(feature_info, group_ptr, entries, row_ptr, by_row)

    def read(self, places: Array, start: int, targets: Array, out: Array) -> None:
        chosen = places["index"].astype(np.int64)
        out[targets] = self.feature_info["most_freq_bin"][chosen, None].astype(out.dtype)
        _, indptr, rows, bins = self.entries
        stores.spread_entries(indptr, rows, bins, chosen, start, 0 * chosen, targets, out)

    def unpack(self, memory: Allocator) -> tuple[list[Columns], list[Entries]]:
        return [], [self.entries]
