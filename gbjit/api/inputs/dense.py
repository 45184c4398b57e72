"""Dense input: a 2-D array, or the columns of a frame."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from gbjit.api.common.arrays import Array
from gbjit.api.inputs.arrays import copy_as_floats, exact_float, is_native
from gbjit.api.inputs.schema import Schema

# What kernels cannot read in place is converted in chunks of this size, to bound the memory.
CHUNK_CELLS = 1_000_000
MIN_CHUNK_ROWS = 2_000


@dataclass(frozen=True)
class DenseBatch:
    source: Array | list[Array]  # either may be masked
    n_rows: int
    n_cols: int
    schema: Schema

    def chunks(self, dtype: DTypeLike | None = None) -> Iterator[tuple[int, Array]]:
        """Yield (first row, table) pairs that kernels can read; each table lasts for one step.

        Values that need converting become `dtype`, by default a float that loses nothing.
        """
        source = self.source
        if not isinstance(source, list) and is_native(source):
            yield 0, source
            return
        dtype = dtype or self._exact_float(slice(None))
        step = max(MIN_CHUNK_ROWS, CHUNK_CELLS // max(1, self.n_cols))
        for start in range(0, self.n_rows, step):
            rows = slice(start, min(start + step, self.n_rows))
            if isinstance(source, list):
                yield start, self._gather(rows, rows.stop - start, slice(None), dtype).T
            else:
                yield start, copy_as_floats(source[rows], np.empty(source[rows].shape, dtype))

    def block(self, rows: slice, columns: slice, dtype: DTypeLike) -> Array:
        """Return some cells as kernels can read them: a view, or if need be a `dtype` copy."""
        if not isinstance(self.source, list) and is_native(self.source):
            return self.source[rows, columns]
        return self._gather(rows, rows.stop - rows.start, columns, dtype).T

    def sample(self, rows: Array, columns: slice) -> Array:
        """Copy some cells as floats, with one row for each column."""
        source = self.source
        dtype = self._exact_float(columns)
        if type(source) is np.ndarray and source.dtype == dtype and np.isfortran(source):
            return source.T[columns].take(rows, axis=1)  # indexing would go row by row
        chosen = slice(None) if len(rows) == self.n_rows else rows
        return self._gather(chosen, len(rows), columns, dtype)

    def _gather(self, rows: slice | Array, n_rows: int, columns: slice, dtype: DTypeLike) -> Array:
        out = np.empty((len(range(self.n_cols)[columns]), n_rows), dtype)
        if not isinstance(self.source, list):
            return copy_as_floats(self.source[rows, columns].T, out)
        for column, copy in zip(self.source[columns], out, strict=True):
            copy_as_floats(column[rows], copy)
        return out

    def _exact_float(self, columns: slice) -> DTypeLike:
        arrays = self.source[columns] if isinstance(self.source, list) else [self.source]
        return np.result_type(np.float32, *{exact_float(array.dtype) for array in arrays})
