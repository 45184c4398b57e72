"""Sparse input: SciPy's formats, checked and reduced to compressed rows or columns."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from gbjit.api.common.arrays import Array
from gbjit.api.common.scalars import check_shape
from gbjit.api.inputs.arrays import (
    as_floats,
    as_native_indices,
    as_numbers,
    exact_float,
    extremes,
    is_native,
)
from gbjit.api.inputs.schema import Schema
from gbjit.kernels.jit.threads import balanced_blocks, threads_for
from gbjit.kernels.pages.sorting import check_sorted


@dataclass(frozen=True)
class SparseBatch:
    """CSR arrays, or CSC arrays if `by_column`, that kernels may trust."""

    indptr: Array
    indices: Array
    values: Array
    by_column: bool
    n_rows: int
    n_cols: int
    n_indexed: int  # the greatest index plus one
    schema: Schema

    def cell(self, entry: int) -> tuple[int, int]:
        """Return the row and column of a stored entry."""
        segment = int(self.indptr.searchsorted(entry, "right")) - 1
        index = int(self.indices[entry])
        return (index, segment) if self.by_column else (segment, index)

    def to_columns(self, columns: Array | None = None) -> Self:
        """Return a canonical batch, or some of its columns, by column."""
        if self.by_column and columns is None:
            return self
        matrix = self._to_scipy()
        return self._holding((matrix if columns is None else matrix[:, columns]).tocsc())

    def with_floats(self, dtype: DTypeLike | None = None) -> Self:
        """Convert it as the encoders need it. By default, the floats lose nothing."""
        dtype = dtype or exact_float(self.values.dtype)
        values = self.values if self.values.dtype == dtype else as_floats(self.values, dtype)
        indptr, indices = self.indptr, self.indices
        if self.by_column:  # one type for each array, so that kernels compile once
            indptr, indices = np.asarray(indptr, np.int64), np.asarray(indices, np.int32)
        return replace(self, indptr=indptr, indices=indices, values=values)

    def _to_scipy(self) -> Any:
        """Shares the arrays, which may be the caller's."""
        from scipy.sparse import csc_array, csr_array  # slow to import

        arrays = self.values, self.indices, self.indptr
        return (csc_array if self.by_column else csr_array)(arrays, (self.n_rows, self.n_cols))

    def _holding(self, matrix: Any) -> Self:
        return replace(
            self, indptr=matrix.indptr, indices=matrix.indices, values=matrix.data,
            by_column=matrix.format == "csc", n_cols=matrix.shape[1],
            n_indexed=int(matrix.indices.max(initial=-1)) + 1,
        ).with_floats()  # fmt: skip


def canonical(batch: SparseBatch, n_threads: int, is_boolean: bool = False) -> SparseBatch:
    """Give each segment ascending and distinct indices, by summing duplicates."""
    if indices_ascend(batch.indptr, batch.indices, n_threads, strictly=True):
        return batch
    own = batch._to_scipy().copy()  # the caller's matrix may remember an order that no longer holds
    if is_boolean:  # SciPy's sum of those is "or"
        own.data = own.data.astype(bool)
    own.sum_duplicates()
    values = own.data.astype(batch.values.dtype, copy=False)
    return replace(batch, indptr=own.indptr, indices=own.indices, values=values)


def indices_ascend(indptr: Array, indices: Array, n_threads: int, *, strictly: bool) -> bool:
    n_threads = threads_for(len(indices), n_threads)
    blocks = balanced_blocks(indptr, n_threads)
    is_sorted = np.empty(n_threads, bool)
    check_sorted(indptr, indices, int(strictly), blocks, is_sorted, n_threads=n_threads)
    return bool(is_sorted.all())


def read_sparse(matrix: Any, n_threads: int) -> SparseBatch:
    if matrix.ndim != 2:
        raise ValueError(f"X must have 2 dimensions, not {matrix.ndim}")
    n_rows, n_cols = matrix.shape
    check_shape(n_rows, n_cols)
    if matrix.format not in ("csr", "csc"):
        matrix = _to_csr(matrix, n_threads)
    by_column = matrix.format == "csc"
    n_segments, width = (n_cols, n_rows) if by_column else (n_rows, n_cols)
    values = as_numbers("X", matrix.data)
    if values.ndim != 1:
        raise ValueError("X is corrupt: its data is not 1-D")
    indptr, indices, n_indexed = check_compressed(
        matrix.indptr, matrix.indices, len(values), n_segments, width, n_threads
    )
    values = values[: len(indices)]
    if values.dtype.kind in "iu":  # int64 must round to float32 directly, not by way of float64
        values = np.require(values, values.dtype.newbyteorder("="), "A")
    if not is_native(values):
        values = as_floats(values, exact_float(values.dtype))
    values = np.ascontiguousarray(values)
    return SparseBatch(indptr, indices, values, by_column, n_rows, n_cols, n_indexed, Schema())


def check_compressed(
    indptr: Any, indices: Any, n_values: int, n_segments: int, width: int, n_threads: int
) -> tuple[Array, Array, int]:
    """Return native `indptr`, the `indices` in use and their greatest plus one, or raise."""
    indptr, indices = _index_array("indptr", indptr), _index_array("indices", indices)
    if len(indptr) != n_segments + 1 or indptr[0] != 0:
        raise ValueError(f"X is corrupt: its indptr must hold {n_segments + 1} offsets, from 0")
    falls = indptr[1:] < indptr[:-1]
    if falls.any():
        raise ValueError(f"X is corrupt: its indptr decreases after position {falls.argmax()}")
    if indptr[-1] > min(len(indices), n_values):
        raise ValueError(
            f"X is corrupt: its indptr ends at {indptr[-1]}, "
            f"but it has {len(indices)} indices and {n_values} values"
        )
    indices = indices[: indptr[-1]]
    return indptr, indices, _count_indexed("indices", indices, width, n_threads)


def _to_csr(matrix: Any, n_threads: int) -> Any:
    """Convert as XGBoost does, summing duplicates. SciPy trusts indices, so check them first."""
    if matrix.format == "coo":
        for name, size in zip(("row", "col"), matrix.shape, strict=True):
            _count_indexed(name, _index_array(name, getattr(matrix, name)), size, n_threads)
    elif matrix.format == "lil":
        lengths = [list(map(len, lists)) for lists in (matrix.rows, matrix.data)]
        if lengths[0] != lengths[1] or len(matrix.rows) != matrix.shape[0]:
            raise ValueError("X is corrupt: each row needs as many values as it has columns")
    elif matrix.format == "dia":
        offsets = _index_array("offsets", matrix.offsets)
        if matrix.data.ndim != 2 or len(matrix.data) != len(offsets):
            raise ValueError("X is corrupt: its data needs one line for each of its offsets")
    elif matrix.format == "bsr":
        block = matrix.data.shape[1:]
        if len(block) != 2 or 0 in block or np.remainder(matrix.shape, block).any():
            raise ValueError(f"X is corrupt: blocks of shape {block} do not tile it")
        height, width = np.floor_divide(matrix.shape, block).tolist()
        check_compressed(matrix.indptr, matrix.indices, len(matrix.data), height, width, n_threads)
    return matrix.tocsr()


def _index_array(name: str, value: Any) -> Array:
    array = np.asarray(value)
    if array.ndim != 1 or array.dtype.kind not in "iu":
        raise ValueError(f"X is corrupt: its {name} must be a 1-D array of integers")
    return as_native_indices(array)


def _count_indexed(name: str, indices: Array, size: int, n_threads: int) -> int:
    low, high = extremes(indices, n_threads)
    if low < 0 or high >= size:
        raise ValueError(
            f"X is corrupt: its {name} array holds {low if low < 0 else high}, "
            f"outside the {size:,} that its shape allows"
        )
    return high + 1
