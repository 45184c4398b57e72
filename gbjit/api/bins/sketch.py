"""The quantile summaries of some columns, which take in sorted values batch after batch."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of
from gbjit.kernels.binning import sketch


class Sketch(NamedTuple):
    """Column j has entries[indptr[j]:indptr[j + 1]], which `kernels.sketch` describes."""

    max_bin: int
    indptr: Array
    entries: Array

    @classmethod
    def empty(cls, n_cols: int, max_bin: int) -> "Sketch":
        return cls(max_bin, np.zeros(n_cols + 1, np.int64), np.empty((0, 3)))

    @classmethod
    def side_by_side(cls, parts: Sequence["Sketch"]) -> "Sketch":
        indptr = offsets_of(np.concatenate([np.diff(part.indptr) for part in parts]))
        return cls(parts[0].max_bin, indptr, np.concatenate([part.entries for part in parts]))

    def part(self, columns: slice) -> "Sketch":
        indptr = self.indptr[columns.start : columns.stop + 1]
        return Sketch(self.max_bin, indptr - indptr[0], self.entries[indptr[0] : indptr[-1]])

    def absorb(self, starts: Array, stops: Array, values: Array, weights: Array | None) -> "Sketch":
        """Add the sorted, finite values[starts[j]:stops[j]] to each column j, in a copy."""
        indptr = np.empty_like(self.indptr)
        # Most of this room is never touched, and so takes no memory.
        room = np.empty((len(self.entries) + int((stops - starts).sum()), 3))
        sketch.absorb(
            self.indptr, self.entries, starts, stops, values, weights, self.max_bin, indptr, room
        )
        return Sketch(self.max_bin, indptr, room[: indptr[-1]].copy())

    def quantiles(self) -> tuple[Array, Array]:
        """Return offsets and float32 values: each column's inner cuts, then its greatest or 0."""
        indptr = np.empty_like(self.indptr)
        values = np.empty(np.diff(self.indptr).clip(1, self.max_bin).sum(), np.float32)
        sketch.choose_cuts(self.indptr, self.entries, self.max_bin, indptr, values)
        return indptr, values[: indptr[-1]] + np.float32(0)  # -0.0 becomes 0.0
