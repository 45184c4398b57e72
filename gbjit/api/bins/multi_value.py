"""Features too sparse for a column, and too entangled for a bundle.

Their entries are kept twice: by feature, for Split, and by row, for histograms. So that threads can
share out features, the second copy comes in lines, each with a range of the features.
"""

from collections.abc import Mapping
from typing import Self

import numpy as np

from gbjit.api.bins.binned import Binned, Columns, Entries
from gbjit.api.bins.binned_checks import checked_entries
from gbjit.api.bins.mapper_table import MapperTable
from gbjit.api.bins.rearranging import feature_range, kept, row_blocks
from gbjit.api.bins.store import Store, Walk, share_slots
from gbjit.api.common.arrays import Array
from gbjit.api.common.memory import Allocator
from gbjit.api.common.scalars import MAX_SIZE
from gbjit.kernels.binning import stores as cells
from gbjit.kernels.jit.threads import balanced_blocks

ENTRIES_PER_LINE = 8  # at least, in the average row: finding a row in a line costs about as much
MAX_LINES = 16


class MultiValueStore(Store):
    def __init__(
        self, known: Array, line_ptr: Array, entries: Entries, row_ptr: Array, by_row: Array
    ) -> None:
        super().__init__(cells.ENTRIES, known, line_ptr, *share_slots(known, line_ptr))
        self.entries, self.row_ptr, self.by_row = entries, row_ptr, by_row
        self.cells_per_line = ENTRIES_PER_LINE + len(by_row) / row_ptr.size
        self.n_scratch_slots = int(self.n_slots.max()) + 16  # keeps threads a cache line apart
        n_lines, step = row_ptr.shape
        lines = self._lines(np.arange(n_lines) * step)
        self.plain_walk = Walk(by_row, row_ptr.ravel(), step, 0, 0, 1, 0, lines)

    @classmethod
    def of(cls, known: Array, entries: Entries, n_rows: int, memory: Allocator) -> Self:
        from scipy.sparse import csc_array  # slow to import

        _, indptr, rows, _ = entries = kept(entries, memory)
        most = min(MAX_LINES, max(1, len(rows) // (ENTRIES_PER_LINE * max(1, n_rows))))
        line_ptr = np.unique(balanced_blocks(indptr, 1 << most.bit_length() - 1))
        first_slots, n_slots = share_slots(known, line_ptr)
        by_row = memory.empty(len(rows), np.uint16 if n_slots.max() <= 1 << 16 else np.uint32)
        row_ptr, at = memory.empty((len(n_slots), n_rows + 1), np.int64), 0
        for line, offsets in enumerate(row_ptr):
            members = slice(*line_ptr[line : line + 2])
            whole = Binned(n_rows, [], feature_range(entries, members))
            for first_row, (height, _, block) in row_blocks(whole, memory.at_once):
                ptr = block.indptr
                slots = first_slots[members].astype(by_row.dtype).repeat(np.diff(ptr)) + block.bins
                # SciPy would widen the rows to the type of the offsets.
                starts = ptr.astype(np.int32 if len(slots) <= MAX_SIZE else np.int64)
                matrix = csc_array((slots, block.rows, starts), (height, len(ptr) - 1)).tocsr()
                offsets[first_row : first_row + height + 1] = matrix.indptr.astype(np.int64) + at
                by_row[at : at + len(slots)] = matrix.data
                at += len(slots)
        return cls(known, line_ptr, entries, row_ptr, by_row)

    def to_arrays(self) -> dict[str, Array]:
        _, indptr, rows, bins = self.entries
        by_feature = {"indptr": indptr, "rows": rows, "bins": bins}
        return by_feature | {"row_ptr": self.row_ptr, "by_row": self.by_row}

    @classmethod
    def from_arrays(
        cls,
        mappers: MapperTable,
        known: Array,
        line_ptr: Array,
        n_rows: int,
        arrays: Mapping[str, Array],
    ) -> Self:
        entries = Entries(known["column"], arrays["indptr"], arrays["rows"], arrays["bins"])
        entries = checked_entries(entries, n_rows, mappers)
        row_ptr, by_row = arrays["row_ptr"], arrays["by_row"]
        n_slots = share_slots(known, line_ptr)[1]
        if row_ptr.shape != (len(n_slots), n_rows + 1) or row_ptr.dtype != np.int64:
            raise ValueError("the multi-value store's offsets have the wrong shape or type")
        if by_row.shape != entries.rows.shape or by_row.dtype not in (np.uint16, np.uint32):
            raise ValueError("the multi-value store's cells have the wrong shape or type")
        for offsets, limit in zip(row_ptr, n_slots, strict=True):
            if offsets[0] < 0 or offsets[-1] > len(by_row) or (offsets[1:] < offsets[:-1]).any():
                raise ValueError("the multi-value store has an offset that is out of range")
            if by_row[offsets[0] : offsets[-1]].max(initial=0) >= limit:
                raise ValueError("the multi-value store has a cell that is out of range")
        return cls(known, line_ptr, entries, row_ptr, by_row)

    def read(self, places: Array, start: int, lines: Array, out: Array) -> None:
        members = places["member"].astype(np.int64)
        out[lines] = self.known["most_frequent"][members, None].astype(out.dtype)
        cells.spread_entries(*self.entries[1:], members, start, 0 * members, lines, out)

    def groups(self) -> list[tuple[str, tuple[int, ...]]]:
        return [("multi-value", tuple(self.features.tolist()))]

    def unpack(self, memory: Allocator) -> tuple[list[Columns], list[Entries]]:
        return [], [self.entries]
