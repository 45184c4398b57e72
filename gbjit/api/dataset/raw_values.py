"""The raw values that `free_raw_data=False` keeps: a float array, or a canonical `csr_array`."""

from typing import Any

import numpy as np

from gbjit.api.inputs.arrays import Array, as_floats, exact_float, read_only
from gbjit.api.inputs.dense import DenseBatch
from gbjit.api.inputs.scalars import MAX_SIZE
from gbjit.api.inputs.sparse import SparseBatch


def copy_of(batch: DenseBatch | SparseBatch) -> Any:
    """As floats that lose nothing. Missing cells are NaN, and a frame's categories are codes."""
    if isinstance(batch, SparseBatch):
        return compressed_copy(batch).tocsr()
    dtype = batch.sample(np.empty(0, np.int32), slice(None)).dtype
    raw = np.empty((batch.n_rows, batch.n_cols), dtype)
    for first_row, table in batch.chunks():
        raw[first_row : first_row + len(table)] = table
    return raw


def compressed_copy(batch: SparseBatch) -> Any:
    """A canonical `csr_array` or `csc_array` of floats, whichever the batch is."""
    from scipy import sparse  # slow to import

    values = as_floats(batch.values, exact_float(batch.values.dtype))
    matrix = (sparse.csc_array if batch.by_column else sparse.csr_array)(
        (values, batch.indices.copy(), batch.indptr.copy()), shape=(batch.n_rows, batch.n_cols)
    )
    matrix.sum_duplicates()
    return matrix


def handed_out(raw: Any) -> Any:
    """A read-only view."""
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


def take_rows(raw: Any, rows: Array) -> Any:
    if raw is None:
        return None
    if not isinstance(raw, np.ndarray) and np.diff(raw.indptr)[rows].sum(dtype=np.int64) > MAX_SIZE:
        # SciPy would count the repeats in int32, and write out of bounds.
        wide = raw.data, raw.indices.astype(np.int64), raw.indptr.astype(np.int64)
        raw = type(raw)(wide, shape=raw.shape)
    return raw[rows]


def side_by_side(left: Any, right: Any, keeps_zeros: bool) -> Any:
    """None unless both were kept, and sparse if either is. An absent entry may not mean zero."""
    if left is None or right is None:
        return None
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        return np.hstack([left, right])
    return _joined([left, right], keeps_zeros, "hstack")


def stacked(parts: list[Any], keeps_zeros: bool) -> Any:
    """The rows of all the parts, which it frees one by one. It is sparse if any of them is."""
    if not all(isinstance(part, np.ndarray) for part in parts):
        return _joined(parts, keeps_zeros, "vstack")
    stop, dtype = sum(map(len, parts)), np.result_type(*{part.dtype for part in parts})
    whole = np.empty_like(parts[0], dtype, shape=(stop, parts[0].shape[1]))
    while parts:
        part = parts.pop()
        whole[stop - len(part) : stop], stop = part, stop - len(part)
    return whole


def _joined(raws: list[Any], keeps_zeros: bool, how: str) -> Any:
    from scipy import sparse

    parts = []
    for raw in raws:
        if keeps_zeros and isinstance(raw, np.ndarray):
            raw = sparse.coo_array((raw.ravel(), np.indices(raw.shape).reshape(2, -1)), raw.shape)
        parts.append(sparse.csr_array(raw))
    return sparse.csr_array(getattr(sparse, how)(parts, format="csr"))
