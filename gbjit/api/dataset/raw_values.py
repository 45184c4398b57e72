"""The raw values that `free_raw_data=False` keeps: a float array, or a canonical `csr_array`."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from gbjit.api.common.arrays import Array, offsets_of, read_only
from gbjit.api.common.memory import MEMORY, Allocator
from gbjit.api.common.scalars import MAX_SIZE
from gbjit.api.common.spool import Shelf
from gbjit.api.inputs.arrays import as_floats, exact_float
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.pieces import ranges_of, row_pieces
from gbjit.api.inputs.sparse import SparseBatch


def copy_of(batch: DenseBatch | SparseBatch, memory: Allocator = MEMORY) -> Any:
    """Copy as floats that lose nothing. Missing cells are NaN, and categories are codes."""
    if isinstance(batch, SparseBatch):
        if memory.folder is None:
            return compressed_copy(batch).tocsr()
        return _stacked_rows((copy_of(rows) for _, rows in row_pieces(batch, memory)), memory)
    dtype = batch.sample(np.empty(0, np.int32), slice(None)).dtype
    raw = memory.empty((batch.n_rows, batch.n_cols), dtype)
    for first_row, table in batch.chunks():
        raw[first_row : first_row + len(table)] = table
    return raw


def compressed_copy(batch: SparseBatch) -> Any:
    """Return a canonical `csr_array` or `csc_array` of floats, whichever the batch is."""
    from scipy import sparse  # slow to import

    values = as_floats(batch.values, exact_float(batch.values.dtype))
    matrix = (sparse.csc_array if batch.by_column else sparse.csr_array)(
        (values, batch.indices.copy(), batch.indptr.copy()), shape=(batch.n_rows, batch.n_cols)
    )
    matrix.sum_duplicates()
    return matrix


def handed_out(raw: Any) -> Any:
    """Return a read-only view."""
    if raw is None:
        raise ValueError(
            "this dataset kept no raw values; build it, and any that it is made from, "
            "with free_raw_data=False"
        )
    if isinstance(raw, np.ndarray):
        return read_only(raw)
    view = type(raw)(raw.shape, dtype=raw.dtype)
    # SciPy's constructor may copy, and the copies would be writable.
    view.data, view.indices, view.indptr = map(read_only, (raw.data, raw.indices, raw.indptr))
    view.has_canonical_format = True
    return view


def take_rows(raw: Any, rows: Array, memory: Allocator = MEMORY) -> Any:
    if raw is None:
        return None
    if memory.folder is not None and len(rows):
        with memory.shelf() as parts:
            for some in ranges_of(offsets_of(_row_sizes(raw)[rows]), memory.at_once):
                parts.append(take_rows(raw, rows[some]))
            return stacked(parts, False, memory)
    if not isinstance(raw, np.ndarray) and np.diff(raw.indptr)[rows].sum(dtype=np.int64) > MAX_SIZE:
        # SciPy would count the repeats in int32, and write out of bounds.
        wide = raw.data, raw.indices.astype(np.int64), raw.indptr.astype(np.int64)
        raw = type(raw)(wide, shape=raw.shape)
    return raw[rows]


def side_by_side(left: Any, right: Any, keeps_zeros: bool, memory: Allocator = MEMORY) -> Any:
    """Return None unless both were kept; sparse if either is. Absent entries may not mean zero."""
    if left is None or right is None:
        return None
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        shape = len(left), left.shape[1] + right.shape[1]
        return np.concatenate([left, right], 1, memory.empty(shape, np.result_type(left, right)))
    from scipy.sparse import csr_array, hstack

    def both(rows: slice) -> Any:
        return csr_array(
            hstack([_as_sparse(raw[rows], keeps_zeros) for raw in (left, right)], "csr")
        )

    ranges = list(ranges_of(offsets_of(_row_sizes(left) + _row_sizes(right)), memory.at_once))
    return _stacked_rows(map(both, ranges or [slice(0)]), memory)


def stacked(parts: Shelf[Any], keeps_zeros: bool, memory: Allocator = MEMORY) -> Any:
    """Join the parts' rows, freeing the parts one by one. The result is sparse if any part is."""
    if not all(isinstance(part, np.ndarray) for part in parts):
        return _stacked_rows((_as_sparse(part, keeps_zeros) for part in parts), memory)
    stop = sum(map(len, parts))
    dtype = np.result_type(*{part.dtype for part in parts})
    shape = (stop, parts[0].shape[1])
    by_column = np.isfortran(parts[0])
    whole = memory.empty(shape[::-1], dtype).T if by_column else memory.empty(shape, dtype)
    while len(parts):
        part = parts.pop()
        whole[stop - len(part) : stop] = part
        stop = stop - len(part)
    return whole


def _stacked_rows(matrices: Iterable[Any], memory: Allocator) -> Any:
    """Join one or more `csr_array`s."""
    from scipy.sparse import csr_array

    with memory.shelf() as parts:
        for matrix in matrices:
            parts.append(matrix)
        indptr = offsets_of(np.concatenate([np.diff(part.indptr) for part in parts]))
        nnz = int(indptr[-1])
        at = 0
        # SciPy copies indices of any other type than the one that it would choose.
        indptr = indptr.astype(np.int32 if nnz <= MAX_SIZE else np.int64)
        indices = memory.empty(nnz, indptr.dtype)
        data = memory.empty(nnz, np.result_type(*{part.dtype for part in parts}))
        for part in parts:
            own = slice(at, at := at + part.nnz)
            indices[own], data[own] = part.indices, part.data
        return csr_array((data, indices, indptr), (len(indptr) - 1, parts[0].shape[1]))


def _row_sizes(raw: Any) -> Array:
    return np.full(len(raw), raw.shape[1]) if isinstance(raw, np.ndarray) else np.diff(raw.indptr)


def _as_sparse(raw: Any, keeps_zeros: bool) -> Any:
    from scipy import sparse

    if keeps_zeros and isinstance(raw, np.ndarray):
        raw = sparse.coo_array((raw.ravel(), np.indices(raw.shape).reshape(2, -1)), raw.shape)
    return sparse.csr_array(raw)
